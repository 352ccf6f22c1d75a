import json

import numpy as np
import pytest
from recordings import (
    COFFEE_GRAMMAR,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    hiss,
    recognizer,
    samples_of,
)
from small_sets import write_set

pytestmark = pytest.mark.slow


@pytest.fixture
def explain(harpynet_cli, tmp_path):
    def run(entries, *options, status=0):
        result = harpynet_cli("explain", write_set(tmp_path, *entries), "--json", *options)
        assert result.exit_code == status
        return json.loads(result.stdout)

    return run


def test_each_cause_under_a_grammar(explain):
    said = [
        "Can I have a large latte, with soy milk?",
        ORDER_TEXT.replace("soy", "oat"),
        ORDER_TEXT.replace("latte", "frappuccino"),
        "can i have a latte large with soy milk",
        "can i have a large latte with",
        "",
    ]
    report = explain([(ORDER, text) for text in said], "--grammar", COFFEE_GRAMMAR)
    right, model, unknown, swapped, short, empty = report["details"]
    assert report["causes"] == {
        "search": 0,
        "model": 1,
        "vocabulary": 1,
        "grammar": 3,
        "rejected": 0,
    }
    assert sum(report["word_errors_by_cause"].values()) == report["errors"]
    assert (right["cause"], right["stretches"]) == (None, [])
    assert model["cost_difference"] == pytest.approx(model["acoustic_difference"], abs=0.01)
    assert model["cost_difference"] > 10
    soy = recognizer(grammar=COFFEE_GRAMMAR).transcribe(ORDER).words[-2]
    assert [(s["hypothesis"], s["start"], s["end"]) for s in model["stretches"]] == [
        ("soy", soy.start, soy.end)
    ]
    assert unknown["missing_words"] == list(report["missing_words"]) == ["frappuccino"]
    assert swapped["leaves_grammar_at"] == 5
    assert "no 'large' after 'i have a latte'" in swapped["explanation"]
    assert "cannot end after" in short["explanation"]
    assert "nothing is said" in empty["explanation"]
    assert any("'frappuccino'" in line for line in report["advice"])


def test_another_model_is_advised_where_the_model_makes_most_errors(explain, sample):
    def advice(audio, text, *options):
        return " ".join(explain([(audio, text)], "--model", "en-us", *options)["advice"])

    dictation = advice(sample, "the quick brown box jumps over the lazy dog")
    assert "try `--model granite` or `--model granite-fast` or `--model en-us-hybrid`" in dictation
    grammar = "--grammar", COFFEE_GRAMMAR
    commands = advice(ORDER, ORDER_TEXT.replace("soy", "oat"), *grammar)
    assert "`harpynet evaluate SET --model en-us --model en-us-hybrid`" in commands
    assert "--model" not in advice(ORDER, ORDER_TEXT.replace("latte", "frappuccino"), *grammar)


def test_the_threshold_that_is_advised_keeps_rejected_words(explain):
    entries, grammar = [(ORDER, ORDER_TEXT)], ("--grammar", COFFEE_GRAMMAR)
    report = explain(entries, *grammar, "--min-confidence", 1)
    assert report["causes"]["rejected"] == 1
    advised = report["advice"][0].split("`")[1].split()
    assert explain(entries, *grammar, *advised)["errors"] == 0


def test_no_threshold_is_advised_for_words_that_were_taken_for_a_noise(explain, monkeypatch):
    monkeypatch.setattr("harpynet.recognition.commands.NOISE_RATIO", 2)
    report = explain([(ORDER, ORDER_TEXT)], "--grammar", COFFEE_GRAMMAR)
    assert "taken for a noise" in report["details"][0]["explanation"]
    assert "--min-confidence" not in report["advice"][0]


@pytest.mark.parametrize("narrow", [("--beam", 25), ("--max-active", 3)])
def test_the_beam_that_is_advised_mends_a_search_error(explain, sample, narrow):
    entries = [(sample, "the quick brown fox jumps over the lazy dog")]
    (found,) = explain(entries, *narrow)["details"]
    assert found["cause"] == "search"
    assert 0 < found["lost_at"] < 3
    assert found["limit"].endswith(narrow[0][2:])
    wider = "--beam", found["advised_beam"], "--max-active", found["advised_max_active"]
    assert explain(entries, *wider)["details"][0]["cause"] != "search"


def test_the_advice_says_what_a_wider_search_will_give(explain, sample):
    fox = "the quick brown fox jumps over the lazy dog"
    entries = [(sample, fox), (sample, fox.replace("lazy", "hazy"))]
    report = explain(entries, "--beam", 25)
    (advice,) = (text for text in report["advice"] if text.startswith("Search"))
    wider = explain(entries, *advice.split("`")[1].split())
    n_right = 2 - wider["wrong_utterances"]
    assert f"WER of {wider['wer']:.1%} in place of {report['wer']:.1%}" in advice
    assert f"Of the 2 utterances with search errors, {n_right} came right" in advice
    assert report["wider_search"]["errors"] == wider["errors"] > 0
    for number, found in enumerate(report["details"]):
        own = "--beam", found["advised_beam"], "--max-active", found["advised_max_active"]
        left = explain(entries[number:][:1], *own)["errors"]
        assert found["advised_errors"] == left
        assert found["explanation"].endswith("finds it") == (left == 0)


def test_a_long_recording_has_a_cause_for_each_stretch(explain):
    audio = np.concatenate([part for _ in range(3) for part in (samples_of(DIGITS), hiss(3))])
    said = [DIGITS_TEXT.replace("two", "zebra"), DIGITS_TEXT, DIGITS_TEXT.replace("one", "six")]
    (found,) = explain([(audio, " ".join(said))], "--grammar", DIGITS_GRAMMAR)["details"]
    first, second = found["stretches"]
    assert (found["cause"], first["cause"], second["cause"]) == ("vocabulary",) * 2 + ("model",)
    assert first["end"] < 2 < 10 < second["start"]


def test_a_pause_that_cuts_a_sentence_in_two_is_named(explain):
    order = samples_of(ORDER)
    cut = round(16000 * recognizer(grammar=COFFEE_GRAMMAR).transcribe(ORDER).words[-3].start)
    audio = np.concatenate([order[:cut], hiss(4), order[cut:]])
    (found,) = explain([(audio, ORDER_TEXT)], "--grammar", COFFEE_GRAMMAR)["details"]
    assert found["cause"] == "grammar"
    assert "long pause" in found["explanation"]


def test_audio_that_does_not_match_or_cannot_be_read(explain, tmp_path):
    entries = [(np.zeros(8000), "one"), (DIGITS, "seven " * 300), (tmp_path / "gone.wav", "one")]
    page = tmp_path / "page.html"
    report = explain(entries, "--grammar", DIGITS_GRAMMAR, "--html", page, status=1)
    silent, crowded, gone = report["details"]
    assert "no speech" in silent["explanation"]
    assert "too short" in crowded["explanation"]
    assert (gone["status"], gone["cause"], report["missing"]) == ("error", None, ["u2"])
    assert page.read_text().count("<figure>") == 2


def test_times_are_on_the_clock_of_the_whole_recording(harpynet_cli, tmp_path):
    write_set(tmp_path, (np.concatenate([hiss(5), samples_of(DIGITS)]), ""))
    (tmp_path / "part.csv").write_text("path,start,text\n0.wav,5,four two seven six nine\n")
    result = harpynet_cli("explain", tmp_path / "part.csv", "--grammar", DIGITS_GRAMMAR, "--json")
    one = recognizer(grammar=DIGITS_GRAMMAR).transcribe(DIGITS).words[3]
    (stretch,) = json.loads(result.stdout)["details"][0]["stretches"]
    assert stretch["start"] == pytest.approx(5 + one.start, abs=0.03)


@pytest.mark.parametrize("options", [("-j", 1), ("-j", 2), ("--adapt",)])
def test_it_hears_what_evaluate_hears(harpynet_cli, shared, tmp_path, options):
    folder = shared / "speech" / "an4-test"
    for name in "wav.scp", "text", "utt2spk":
        lines = (folder / name).read_text().splitlines(keepends=True)[:8]
        (tmp_path / name).write_text("".join(lines).replace(" audio/", f" {folder}/audio/"))
    arguments = tmp_path, "--lm", shared / "grammars" / "an4.arpa", "--json", *options
    ours, theirs = (json.loads(harpynet_cli(c, *arguments).stdout) for c in ("explain", "evaluate"))
    assert ours["confusions"] == theirs["confusions"] != []
    assert sum(ours["causes"].values()) == theirs["wrong_utterances"]


def test_the_text_names_the_worst_and_ends_with_advice(harpynet_cli, tmp_path):
    data = write_set(tmp_path, (DIGITS, "four two seven six nine"), (DIGITS, "zebra"))
    lines = harpynet_cli("explain", data, "--grammar", DIGITS_GRAMMAR, "--worst", 1).stdout
    assert lines.startswith("u1  vocabulary: the network has no 'zebra'\n")
    assert "u0" not in lines
    assert "Vocabulary, 5 of 6 word errors" in lines
    assert lines.endswith("may find a cheaper beam.\n")


@pytest.mark.parametrize(
    ("wanted", "options", "status", "message"),
    [
        ({"number": "four"}, (), 1, "no transcripts"),
        ("four", ("--length-norm", 1), 2, "leave out --length-norm"),
        ("four", ("--html", "no/such/folder/page.html"), 1, "cannot be written"),
    ],
)
def test_refusals(harpynet_cli, tmp_path, wanted, options, status, message):
    data = write_set(tmp_path, (DIGITS, wanted))
    result = harpynet_cli("explain", data, "--grammar", DIGITS_GRAMMAR, *options)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
