"""Intents, values and lists, from the audio to the JSON."""

import json

import pytest
from grammar_reference import jsgf
from recordings import ROOT

import harpynet
from harpynet.results.result import Result

ORDER = ROOT / "samples" / "order.wav"
GRAMMAR = jsgf(
    "public <order> = can i have a:1 {cups} large $drink {drink} with $milk {milk} milk;"
)
LISTS = {"drink": ["Latte", "tea"], "milk": ["soy", "oat"]}
VALUES = {"cups": 1, "drink": "Latte", "milk": "soy"}


@pytest.fixture(scope="module")
def recognizer():
    return harpynet.Recognizer(grammar=harpynet.Grammar.from_text(GRAMMAR), lists=LISTS)


def test_a_result_keeps_its_intent_and_values_through_json(recognizer):
    record = json.loads(json.dumps(recognizer.transcribe(ORDER).to_dict()))
    assert (record["intent"], record["values"], record["slots"]["cups"]) == ("order", VALUES, "1")
    assert Result.from_dict(record).to_dict() == record


def test_one_list_is_changed_and_the_change_reaches_workers_and_journals(recognizer):
    changed = recognizer.with_options(lists={"milk": ["soy:soya"]})
    assert (
        changed.model is recognizer.model
        and changed.parts.fingerprint != recognizer.parts.fingerprint
    )
    worker = harpynet.Recognizer(**dict(frozenset(changed.parts.portable().items())))
    assert worker.transcribe(ORDER).values == VALUES | {"milk": "soya"}
    assert recognizer.transcribe(ORDER).values == VALUES


@pytest.mark.parametrize("language", [{}, {"network": "a.net"}])
def test_lists_need_a_grammar(language):
    with pytest.raises(harpynet.OptionError, match="list"):
        harpynet.Recognizer(lists=LISTS, **language)


@pytest.mark.slow
def test_the_commands_take_lists_and_a_network_carries_them(harpynet_cli, tmp_path):
    (grammar := tmp_path / "a.jsgf").write_text(GRAMMAR)
    lists = []
    for name, values in LISTS.items():
        (tmp_path / name).write_text("\n".join(values))
        lists += ["--list", f"{name}={tmp_path / name}"]
    text = "can i have a large latte with soy milk"
    harpynet_cli("compile", "--grammar", grammar, *lists, "-o", tmp_path / "a.net")
    for arguments in (
        ["grammar", "accepts", grammar, text, "--json", *lists],
        ["transcribe", ORDER, "-f", "json", "--grammar", grammar, *lists],
        ["transcribe", ORDER, "-f", "json", "--network", tmp_path / "a.net"],
    ):
        record = json.loads(harpynet_cli(*arguments).stdout)
        assert (record["intent"], record["values"]) == ("order", VALUES)
    assert "needs the lists 'drink', 'milk'" in harpynet_cli("grammar", "check", grammar).stderr
    assert "room=rooms.txt" in harpynet_cli("grammar", "sample", grammar, "--list", "x").stderr
