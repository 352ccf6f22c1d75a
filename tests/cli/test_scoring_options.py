"""`evaluate`, `explain` and `tune` count errors alike, under any normaliser."""

import hashlib
import json
import random
import shutil
from importlib import metadata

import pytest
from recordings import DIGITS, DIGITS_GRAMMAR
from text_files import write_files

from harpynet.corpus.markup import first_reading, parse_markup
from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.explain.findings import Finding, Reason, aligned, as_scored, find_stretches
from harpynet.evaluation.wer.normaliser import Normaliser
from harpynet.results.result import Result, Word

pytestmark = pytest.mark.slow

HELD = "--beam 90 --max-active 500 --lm-weight 2 --word-penalty 0 --min-confidence 0"


@pytest.fixture
def run(harpynet_cli, tmp_path, monkeypatch):
    """The recordings a and b say "four two seven one nine"."""
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        shutil.copy(DIGITS, f"{name}{DIGITS.suffix}")

    def command(arguments, **files):
        write_files(tmp_path, files)
        return harpynet_cli(*arguments.split(), "--grammar", DIGITS_GRAMMAR, "-j1", "--json")

    return command


def manifest(*texts):
    rows = (f"{name}{DIGITS.suffix},{text}\n" for name, text in zip("abc", texts, strict=False))
    return {"set.csv": "path,text\n" + "".join(rows)}


STM = (
    "a 1 s 0 2.6 (uh) four { to / two } seven one nine\nb 1 s 0 2.6 four { two / @ } six one nine\n"
)


@pytest.mark.parametrize(
    ("arguments", "files", "errors", "words"),
    [
        ("set.csv", manifest("42719", "4 2 7 1 six"), 1, 6),
        ("set.csv --normaliser english", manifest("42719", "4 2 7 1 6"), 5, 6),
        ("set.csv --map map", manifest("for two seven one nine", "er for two six one nine"), 1, 10),
        ("set.stm", {"set.stm": STM}, 1, 11),
    ],
)
def test_the_commands_agree(run, arguments, files, errors, words):
    evaluated = json.loads(run(f"evaluate {arguments}", map="for => four\ner\n", **files).stdout)
    explained = json.loads(run(f"explain {arguments} --html page.html").stdout)
    tuned = json.loads(run(f"tune {arguments} {HELD} -o tuned.json").stdout)
    for record in evaluated, explained:
        assert (record["errors"], record["words"]) == (errors, words)
    assert explained["word_errors_by_cause"]["model"] or "english" in arguments
    assert sum(explained["word_errors_by_cause"].values()) == errors
    assert (explained["details"][0]["cause"], tuned["out_of_grammar_utterances"]) == (None, 0)
    assert tuned["after"]["error_rate"] == errors / words
    assert evaluated["scoring"] == explained["scoring"] == tuned["scoring"]


@pytest.mark.parametrize("output", ["hyp.ctm", "hyp.json"])
def test_what_is_transcribed_from_stm_is_scored_against_it(run, harpynet_cli, output):
    evaluated = json.loads(run("evaluate set.stm", **{"set.stm": STM}).stdout)
    harpynet_cli("transcribe", "set.stm", "--grammar", DIGITS_GRAMMAR, "-j1", "-o", output)
    scored = json.loads(harpynet_cli("score", "set.stm", output, "--json").stdout)
    assert scored["confusions"] == evaluated["confusions"] != []


@pytest.mark.parametrize("command", ["evaluate", "explain"])
def test_common_ids_leaves_out_what_cannot_be_read(run, command):
    files = manifest(*["four two seven one nine"] * 3)
    assert json.loads(run(f"{command} set.csv", **files).stdout)["deletions"] == 5
    common = run(f"{command} set.csv --common-ids")
    assert (json.loads(common.stdout)["wer"], common.exit_code) == (0, 1)


@pytest.mark.parametrize("command", ["evaluate", "explain", f"tune {HELD} -o tuned.json"])
def test_the_english_normaliser_is_suggested(run, command):
    files = manifest("four two seven one nine", "uh four two um seven one nine")
    assert "--normaliser english" in run(f"{command} set.csv", **files).stderr


def test_json_says_what_gave_the_figures(run, tmp_path):
    files = manifest("four two seven one nine") | {"saved": '{"lm_weight": 3}'}
    printed = run("evaluate set.csv --beam inf --settings saved", **files).stdout
    record = json.loads(printed, parse_constant=pytest.fail)
    assert (record["harpynet_version"], record["version"]) == (metadata.version("harpynet"), 1)
    assert (record["model"], record["language"]) == ("en-us", {"grammar": str(DIGITS_GRAMMAR)})
    assert (record["settings"]["beam"], record["settings"]["lm_weight"]) == ("inf", 3)
    assert record["options"]["settings"] == "saved"
    digest = hashlib.sha256(DIGITS_GRAMMAR.read_bytes()).hexdigest()
    assert record["sha256"][str(DIGITS_GRAMMAR)] == digest

    tuned = json.loads(run(f"tune set.csv {HELD} -o tuned.json").stdout)
    saved = json.loads((tmp_path / "tuned.json").read_text())
    assert saved == {"version": 2, "model": "en-us", **tuned["settings"]}
    assert [(beam["beam"], beam["chosen"]) for beam in tuned["beams"]] == [(90, True)]


def explained(reference, heard, normaliser, marked=None):
    """Each plain error gets a cause of its own, which names its words."""
    utterance = Utterance("u", "", reference, marked=marked)
    words = tuple(Word(word, at, at + 1) for at, word in enumerate(heard.split()))
    result = Result(words=words, duration=len(words))
    plain = aligned(utterance, result, normaliser)
    reasons = {n: Reason("model", note=f"{p[1]}>{p[2]}") for n, p in enumerate(plain.pairs())}
    stretches = find_stretches(result, plain, reasons)
    return as_scored(Finding(utterance, result, plain, None, stretches), normaliser)


def test_causes_are_sought_only_where_the_normaliser_sees_errors():
    heard = "mister hale paid twenty five dollars for the cat today"
    found = explained("Mr. Hale paid $25 for the hat today", heard, Normaliser("english"))
    assert [(s.said, s.heard, s.start, s.end, s.reason.note) for s in found.stretches] == [
        ("hat", "cat", 8, 9, "hat>cat")
    ]


@pytest.mark.parametrize("name", ["spoken", "basic", "english", "none"])
def test_every_scored_error_gets_a_cause(name):
    rng, normaliser = random.Random(0), Normaliser(name, {"er": "", "ok": "all right"})
    words = ["uh", "er", "ok", "don't", "do", "twenty", "five", "25", "Mr.", "a", "(b)", "[c]", "-"]
    for _ in range(400):
        reference, heard = (" ".join(rng.choices(words, k=rng.randint(0, 6))) for _ in range(2))
        marked = parse_markup("", f"{reference} {{ a / @ }}") if rng.random() < 0.3 else None
        found = explained(first_reading(marked or reference), heard, normaliser, marked)
        assert found.alignment == normaliser.align(marked or reference, heard)
        assert sum(stretch.errors for stretch in found.stretches) == found.alignment.errors
        assert all(0 <= s.start <= s.end <= len(heard.split()) for s in found.stretches)
