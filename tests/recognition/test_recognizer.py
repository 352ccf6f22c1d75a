import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from recordings import (
    COFFEE_GRAMMAR,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    hiss,
    melody,
    recognizer,
    samples_of,
    times,
)

from harpynet import Grammar, InputError, OptionError, Recognizer
from harpynet.recognition.saved_settings import write_settings

pytestmark = pytest.mark.slow

NUMBERS = "four two seven one"


def grammar(tmp_path, rule):
    (tmp_path / "g.jsgf").write_text(f"#JSGF V1.0; grammar g; public <g> = {rule};")
    return tmp_path / "g.jsgf"


def test_a_command_fills_its_slots(tmp_path):
    path = grammar(tmp_path, "can i have a (small | large) {size} latte [with soy milk {milk=soy}]")
    result = Recognizer(grammar=path).transcribe(ORDER)
    assert (result.status, result.slots) == ("ok", {"size": "large", "milk": "soy"})
    assert result.confidence > 0.7
    assert times(result) == sorted(times(result))


def test_speech_outside_the_grammar_is_no_match_unless_rejection_is_off(sample):
    for audio in sample, DIGITS:
        result = recognizer(grammar=COFFEE_GRAMMAR).transcribe(audio)
        assert (result.status, result.text, result.slots) == ("no-match", "", {})
    forcing = recognizer(grammar=COFFEE_GRAMMAR, min_confidence=0)
    assert forcing.parts.transcriber.task.grammar.accepts(forcing.transcribe(sample).text)


@pytest.mark.parametrize(
    ("rule", "word"), [("/9/ two | /1/ too", "two"), ("/1/ two | /9/ too", "too")]
)
def test_weights_choose_between_homophones(tmp_path, rule, word):
    path = grammar(tmp_path, f"four ({rule}) seven one nine")
    assert Recognizer(grammar=path).transcribe(DIGITS).words[1].word == word


def test_digits_and_invented_words_are_spoken(tmp_path, caplog):
    path = grammar(tmp_path, "4 2 (sevven | Zorblat) 1 9")
    assert Recognizer(grammar=path).transcribe(DIGITS).text == "4 2 sevven 1 9"
    (warning,) = [record.message for record in caplog.records if "guessed" in record.message]
    assert "sevven" in warning and "zorblat" in warning


def test_an_upper_case_ngram_meets_the_lexicon(tmp_path):
    words = ["<s>", "</s>", "<UNK>", *DIGITS_TEXT.upper().split(), "EIGHT"]
    rows = "".join(f"-1.0 {word}\n" for word in words)
    (tmp_path / "lm").write_text(f"\\data\\\nngram 1={len(words)}\n\n\\1-grams:\n{rows}\n\\end\\\n")
    assert Recognizer(lm=tmp_path / "lm").transcribe(DIGITS).text == DIGITS_TEXT


@pytest.mark.parametrize(
    "pruning", [{"beam": 0.5}, {"max_active": 1}, {"beam": 3, "max_active": 2}]
)
def test_a_beam_too_narrow_to_reach_the_end_is_widened(pruning):
    narrow = Recognizer(grammar=COFFEE_GRAMMAR, min_confidence=0, **pruning)
    assert narrow.parts.transcriber.task.grammar.accepts(narrow.transcribe(ORDER).text)


def test_pruning_does_not_change_what_a_path_costs():
    exact = Recognizer(grammar=COFFEE_GRAMMAR, beam=math.inf, max_active=0).transcribe(ORDER)
    assert exact.cost == recognizer(grammar=COFFEE_GRAMMAR).transcribe(ORDER).cost


@pytest.mark.parametrize("gap", [0.2, 3.0])
def test_a_long_recording_under_a_grammar_is_a_series_of_commands(gap):
    order = samples_of(ORDER)
    audio = np.concatenate(
        [order, hiss(gap), order, hiss(gap), samples_of(DIGITS), hiss(gap), order]
    )
    result = recognizer(grammar=COFFEE_GRAMMAR).transcribe(audio, RATE)
    assert [part.text for part in result.utterances] == [ORDER_TEXT, ORDER_TEXT, "", ORDER_TEXT]
    assert result.text == " ".join([ORDER_TEXT] * 3)


def test_a_short_command_is_not_swallowed_by_the_pause_after_another(tmp_path):
    digits = samples_of(DIGITS)
    words = recognizer(grammar=DIGITS_GRAMMAR).transcribe(DIGITS).words
    four, nine = (digits[round(w.start * RATE) : round(w.end * RATE)] for w in words[::4])
    audio = np.concatenate([hiss(0.7), four, hiss(0.7), nine, hiss(0.7), four, hiss(0.7)])
    one = Recognizer(grammar=grammar(tmp_path, "four | nine | seven"))
    assert [part.text for part in one.transcribe(audio, RATE).utterances] == [
        "four",
        "nine",
        "four",
    ]


def test_a_pause_to_think_does_not_end_a_command():
    order, one = samples_of(ORDER), recognizer(grammar=COFFEE_GRAMMAR)
    cut = round(one.transcribe(order, RATE).words[6].start * RATE)
    result = one.transcribe(np.concatenate([order[:cut], hiss(1), order[cut:]]), RATE)
    assert [part.text for part in result.utterances] == [ORDER_TEXT]


def test_alternatives_are_distinct_and_the_first_is_the_result(sample):
    twice = np.concatenate([samples_of(sample), hiss(2), samples_of(ORDER)])
    result = recognizer(nbest=7).transcribe(twice, RATE)
    assert result.text == recognizer().transcribe(twice, RATE).text
    assert (result.alternatives[0].text, result.alternatives[0].cost) == (result.text, result.cost)
    assert len({other.text for other in result.alternatives}) == 7
    assert sorted(result.alternatives, key=lambda other: other.cost) == list(result.alternatives)


def test_length_normalisation_forgives_the_language_cost_of_long_sentences(tmp_path):
    path = grammar(tmp_path, f"/1/ {DIGITS_TEXT} | /1000000000/ {NUMBERS}")
    options = {"grammar": path, "lm_weight": 50, "beam": 3000, "min_confidence": 0}
    assert Recognizer(**options).transcribe(DIGITS).text == NUMBERS
    assert Recognizer(**options, length_norm=2).transcribe(DIGITS).text == DIGITS_TEXT


def test_eight_threads_return_what_one_does(sample):
    one, files = recognizer(), [sample, ORDER, DIGITS] * 5
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(one.transcribe, files)) == list(
            map(one.with_options(jobs=1).transcribe, files)
        )


def test_a_stretch_of_a_file_keeps_the_recording_clock():
    one = recognizer(grammar=DIGITS_GRAMMAR)
    whole = one.transcribe(DIGITS)
    part = one.transcribe(DIGITS, start=whole.words[2].start)
    assert part.text == "seven one nine"
    assert times(part)[2:5] == pytest.approx(times(whole)[6:9], abs=0.05)


def test_flags_override_saved_settings(tmp_path):
    write_settings({"beam": math.inf, "lm_weight": 3}, tmp_path / "s.json")
    one = Recognizer(grammar=DIGITS_GRAMMAR, settings=tmp_path / "s.json", lm_weight=4)
    settings = one.parts.transcriber.settings
    assert (settings.beam, settings.lm_weight) == (math.inf, 4)


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"bean": 3}', '{"beam": "wide"}', '{"beam": -1}', '{"version": 99}']
)
def test_bad_settings_files_are_named(tmp_path, text):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(InputError, match=r"s\.json"):
        Recognizer(settings=tmp_path / "s.json")


@pytest.mark.parametrize(
    "options", [{"grammar": "a", "lm": "b"}, {"nbest": 0}, {"min_confidence": 2}, {"jobs": 0}]
)
def test_wrong_calls(options):
    with pytest.raises(OptionError):
        Recognizer(**options)


@pytest.mark.parametrize("name", ["model", "grammar", "lm", "network", "settings", "lexicon"])
def test_files_are_given_by_their_paths(name):
    with pytest.raises(OptionError, match=f"{name} must be a path"):
        Recognizer(**{name: {"yes": [("Y", "EH", "S")]}})


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs /dev/fd")
@pytest.mark.parametrize("name", ["lexicon", "lm"])
def test_a_pipe_that_would_be_read_twice_is_refused(name):
    reader, writer = os.pipe()
    with os.fdopen(reader), os.fdopen(writer, "w"), pytest.raises(InputError, match="is a pipe"):
        Recognizer(**{name: f"/dev/fd/{reader}"})


def test_samples_need_their_rate():
    with pytest.raises(OptionError, match="sample_rate"):
        recognizer().transcribe(samples_of(ORDER))


def test_with_options_shares_what_has_not_changed(tmp_path):
    first = Recognizer(grammar=COFFEE_GRAMMAR, beam=150, lm_weight=4)
    wider = first.with_options(beam=300, lm_weight=None)
    assert wider.network is first.network
    assert (
        wider.parts.transcriber.settings
        == Recognizer(grammar=COFFEE_GRAMMAR, beam=300).parts.transcriber.settings
    )
    assert first.parts.transcriber.settings.beam == 150

    (path := tmp_path / "phrases.txt").write_text("four two seven one nine")
    digits = first.with_options(grammar=path)
    assert digits.model is first.model
    assert (digits.transcribe(DIGITS).text, first.transcribe(ORDER).text) == (
        DIGITS_TEXT,
        ORDER_TEXT,
    )
    path.write_text(ORDER_TEXT)
    assert digits.with_options(grammar=path).transcribe(ORDER).text == ORDER_TEXT
    for dictation in first.with_options(lm="en-us"), first.with_options(grammar=None):
        assert dictation.parts.transcriber.task.name == "dictation"
    with pytest.raises(OptionError, match="'bean' is not an option"):
        first.with_options(bean=3)


def test_a_grammar_needs_no_file():
    from_text = Grammar.from_text(COFFEE_GRAMMAR.read_text())
    wanted = Recognizer(grammar=COFFEE_GRAMMAR).transcribe(ORDER)
    assert Recognizer(grammar=from_text).transcribe(ORDER) == wanted
    phrases = Grammar.from_phrases(iter(["Four (two), seven | one nine", "stop"]))
    assert Recognizer(grammar=phrases).transcribe(DIGITS).text == DIGITS_TEXT


@pytest.mark.parametrize("retries", [3, 0])
def test_a_cost_is_always_that_of_a_complete_path(monkeypatch, retries):
    """The audio is cut off at many places, most of them inside a word."""
    clips = [samples_of(ORDER)[: round(seconds * RATE)] for seconds in np.arange(1, 2.2, 0.08)]
    exact = [recognizer(beam=160, max_active=20_000).transcribe(clip, RATE) for clip in clips]
    monkeypatch.setattr("harpynet.search.engine.RETRIES", retries)
    narrow = [recognizer(beam=40).transcribe(clip, RATE) for clip in clips]
    for found, best in zip(narrow, exact, strict=True):
        assert found.cost is None or found.cost >= best.cost
        is_warned = any("a last word may be missing" in warning for warning in found.warnings)
        assert is_warned == (found.cost is None and found.status == "ok")
        assert bool(found.alternatives) == (found.cost is not None)
    assert any(found.cost is None for found in narrow) == (retries == 0)


def test_a_tune_is_seldom_a_command():
    commands = recognizer().with_options(grammar=Grammar.from_text("yes\nno\nup\ndown\ngo\nstop"))
    assert sum(bool(commands.transcribe(melody(seed), RATE).words) for seed in range(30, 50)) <= 2
