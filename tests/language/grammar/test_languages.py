"""Grammars in languages other than English, and what Home Assistant needs of their results."""

import json
import random
from importlib.resources import files

import hassil
import pytest

from harpynet import Grammar, InputError, OptionError, read_grammar

RANGE = "#JSGF V1.0; grammar g; public <g> = (-5..200) {n};"
NAMES = {"light": ["Hall A/C", "Lamp (Left)", "Lamp - Right", "Lamp [2]"], "cover": ["écran"]}


@pytest.mark.parametrize(
    ("language", "said", "number"),
    [
        ("de", "einundzwanzig", 21),
        ("de", "hundert", 100),
        ("de", "eine", 1),
        ("es", "veintiún", 21),
        ("es", "menos tres", -3),
        ("fr", "vingt et une", 21),
        ("fr", "quatre-vingt-dix-sept", 97),
        ("it", "ventotto", 28),
        ("pt", "vinte e duas", 22),
        ("pt", "dezesseis", 16),
        ("ja", "百二十", 120),
    ],
)
def test_a_range_is_said_in_the_language(language, said, number):
    grammar = Grammar.from_text(RANGE, language=language)
    stored = Grammar.from_json(grammar.to_json())
    for text in said, str(number):
        assert grammar.match(text).values == stored.match(text).values == {"n": number}
    assert not grammar.accepts("twenty one")


@pytest.mark.parametrize(
    "text", ["台所の音量を二十三にして。", "台所の音量を23にして", "台所 の 音量を 23 に して"]
)
def test_japanese_is_matched_wherever_its_spaces_are(text):
    rule = "#JSGF V1.0; grammar g; public <g> = (台所 | 寝室) {room} の音量を (0..30) {n} にして;"
    grammar = Grammar.from_text(rule, language="ja")
    assert grammar.match(text).values == {"room": "台所", "n": 23}
    assert not grammar.accepts(text.replace("台所", "台"))


def test_the_language_outlasts_a_change_of_lists():
    text = "#JSGF V1.0; grammar g; public <g> = $room (1..3);"
    grammar = Grammar.from_text(text).in_language("de").with_lists({"room": ["Flur"]})
    assert grammar.accepts("Flur zwei")


def test_english_rules_and_unknown_languages_are_refused():
    with pytest.raises(InputError, match="only for English"):
        Grammar.from_text("#JSGF V1.0; grammar g; public <g> = um <TIME>;", language="de")
    with pytest.raises(OptionError, match="one of de, en"):
        Grammar.from_text(RANGE, language="xx")


@pytest.mark.parametrize("language", ["en", "de", "es", "fr"])
def test_home_assistants_sentences_agree_with_hassil(language):
    pytest.importorskip("home_assistant_intents")
    path = files("home_assistant_intents") / "speech_to_phrase" / f"{language}.json"
    places = {"area": ["entrée"], "floor": ["attic"]}
    grammar = read_grammar(path, {f"name.{key}": own for key, own in NAMES.items()} | places)
    named = [(name, name, {"domain": key}) for key, own in NAMES.items() for name in own]
    slots = {key: hassil.TextSlotList.from_strings(own) for key, own in places.items()}
    slots["name"] = hassil.TextSlotList.from_tuples(named, allow_template=False)
    intents, rng = hassil.Intents.from_dict(json.loads(path.read_bytes())), random.Random(0)
    for text in (grammar.sample(rng) for _ in range(40)):
        found = hassil.recognize_best(text, intents, slots, intent_context={"area": "-"})
        values = {key: one.value for key, one in found.entities.items() if one.value != "-"}
        parse = grammar.match(text)
        assert (parse.intent, parse.values) == (found.intent.name, values), text


@pytest.mark.parametrize("name", NAMES["light"])
def test_a_name_keeps_its_marks(name):
    text = 'language: en\nintents:\n  On:\n    data:\n      - sentences: ["turn on {name}"]\n'
    grammar = Grammar.from_text(text, {"name": [name]})
    assert grammar.sample(random.Random(0)) == f"turn on {name.lower()}"
    assert grammar.match(f"Turn on {name}").values == {"name": name}


def test_a_source_file_of_the_intents_repository_names_the_file_that_works():
    text = '---\nlanguage: "en"\ndata:\n  # lamps\n  - sentences:\n      - "<turn> on {name}"\n'
    with pytest.raises(InputError, match=r"speech_to_phrase/LANGUAGE\.json"):
        Grammar.from_text(text)
