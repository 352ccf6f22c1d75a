import io
import re
import sys

import numpy as np
import pytest
from recordings import (
    COFFEE_GRAMMAR,
    DICTATION,
    DICTATION_TEXT,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    ROOT,
    hiss,
    recognizer,
    samples_of,
    streamed,
)

from harpynet import Grammar, Recognizer, Result
from harpynet.confidence.commands import word_chances
from harpynet.models.calibration import bundled_calibration
from harpynet.recognition.frame_transcriber import FrameTranscriber

pytestmark = pytest.mark.slow


def grammar(rule):
    return Grammar.from_text(f"#JSGF V1.0; grammar g; public <g> = {rule};")


def under(rule, **options):
    return recognizer().with_options(grammar=grammar(rule), **options)


def talked_over(samples):
    """A second voice, 20 dB down, that never pauses for long."""
    return samples + 0.1 * np.resize(samples_of(DICTATION)[5000:-5000], len(samples))


def test_a_rustle_before_a_command_is_not_scored_but_a_faint_command_before_a_bang_is():
    one, order = recognizer(model="en-us-hybrid", grammar=COFFEE_GRAMMAR), samples_of(ORDER)
    audio = np.concatenate([hiss(2, 1e-5), hiss(0.3, 1e-4), hiss(1, 1e-5), order])
    with one.parts.pipeline.open(audio, RATE) as source:
        assert next(iter(source.segments)).start * one.parts.model.frame_seconds < 2
    (heard,) = one.transcribe(audio, RATE).utterances
    assert heard.text == ORDER_TEXT
    assert heard.start > 2.5

    audio = np.concatenate([hiss(1, 1e-5), order / 100, hiss(0.8, 1e-5), hiss(0.4, 0.25)])
    assert one.transcribe(audio, RATE).text == ORDER_TEXT


def test_commands_are_found_amid_other_speech(sample):
    order, other = samples_of(ORDER), samples_of(sample)
    audio = np.concatenate([other, order, other, order, samples_of(DICTATION)])
    result = recognizer(grammar=COFFEE_GRAMMAR).transcribe(audio, RATE)
    assert [one.text for one in result.utterances if one.words] == [ORDER_TEXT] * 2


def test_talk_is_decoded_again_in_parts_only_if_it_may_hold_a_command(monkeypatch):
    one, talk = recognizer(model="en-us-hybrid", grammar=COFFEE_GRAMMAR), samples_of(DICTATION)
    decode, decoded = FrameTranscriber.decode, []
    monkeypatch.setattr(
        FrameTranscriber, "decode", lambda *given: decoded.append(given) or decode(*given)
    )
    assert one.transcribe(np.tile(np.append(talk, hiss(0.5)), 4), RATE).status == "no-match"
    assert len(decoded) == 1

    audio = np.concatenate([talk, hiss(0.5), samples_of(ORDER) / 8, hiss(0.5), talk])
    assert one.transcribe(audio, RATE).text == ORDER_TEXT


def test_a_live_command_ends_though_the_room_is_never_quiet():
    audio = np.concatenate([hiss(12), samples_of(ORDER), hiss(2), samples_of(ORDER), hiss(2)])
    taken, _ = streamed(under(f"{ORDER_TEXT} [and sugar]"), talked_over(audio))
    orders = [(at, one) for at, one in taken if one.words]
    assert [one.text for _, one in orders] == [ORDER_TEXT] * 2
    assert all(at - one.words[-1].end < 1.3 for at, one in orders)


@pytest.mark.parametrize("quiet", [hiss(2), np.zeros(2 * RATE, np.float32)])
def test_a_sentence_that_cannot_go_on_ends_sooner(quiet):
    audio, waits = np.append(samples_of(ORDER), quiet), []
    for rule in ORDER_TEXT, f"{ORDER_TEXT} [please]":
        ((at, utterance),), final = streamed(under(rule), audio)
        assert (utterance.text, final.status) == (ORDER_TEXT, "no-speech")
        waits.append(at - utterance.words[-1].end)
    assert waits[0] < 0.55 < 0.95 < waits[1] < 1.2


@pytest.mark.parametrize(
    "rule",
    [
        "can i have a large (espresso | americano) with soy milk",
        "can i have a [small] [espresso] with soy milk",
    ],
)
def test_a_near_miss_is_rejected(rule):
    assert under(rule).transcribe(ORDER).status == "no-match"


def heard_both_ways(one, *parts):
    """The utterances of a file, and those of a stream."""
    audio = np.concatenate([hiss(0.5), *parts, hiss(2)])
    taken, rest = streamed(one, audio)
    return one.transcribe(audio, RATE).utterances, (*(u for _, u in taken), *rest.utterances)


def spoken(path, text, first=0, last=-1):
    """A sample from one word to another, with no silence around them."""
    words = recognizer().align(path, text).words
    return samples_of(path)[round(words[first].start * RATE) : round(words[last].end * RATE)]


@pytest.mark.parametrize("model", ["en-us", "en-us-hybrid"])
@pytest.mark.parametrize("rule", ["a large latte with soy milk", "can i have a large latte"])
def test_words_that_run_into_a_command_make_it_no_match(model, rule):
    exact = recognizer(model=model).with_options(grammar=grammar(rule))
    for utterances in heard_both_ways(exact, samples_of(ORDER)):
        assert [one.status for one in utterances] == ["no-match"] * len(utterances)
        assert "just before or after the command" in utterances[0].to_dict()["reason"]
    lenient = exact.with_options(grammar=grammar(f"[<GARBAGE>] {rule} [<GARBAGE>]"))
    for (one,) in heard_both_ways(lenient, samples_of(ORDER)):
        assert (one.text, one.reason) == (rule, None)


@pytest.mark.parametrize("model", ["en-us", "en-us-hybrid"])
def test_an_optional_word_does_not_hide_the_words_that_follow_it(model):
    rule = "[can] a large latte with soy milk"
    exact = recognizer(model=model).with_options(grammar=grammar(rule))
    for utterances in heard_both_ways(exact, samples_of(ORDER)):
        assert not any(one.words for one in utterances)


def test_commands_may_run_into_each_other():
    parts = spoken(DIGITS, DIGITS_TEXT), hiss(0.1), spoken(ORDER, ORDER_TEXT)
    for utterances in heard_both_ways(under(f"{DIGITS_TEXT} | {ORDER_TEXT}"), *parts):
        assert [one.text for one in utterances] == [DIGITS_TEXT, ORDER_TEXT]


def test_a_number_outside_its_range_is_no_match(harpynet_cli, tmp_path):
    source, network = tmp_path / "code.txt", tmp_path / "code.net"
    source.write_text("four two (10..20) one nine")
    assert harpynet_cli("compile", "-m", "en-us", "--grammar", source, "-o", network).exit_code == 0
    for one in recognizer(grammar=source), Recognizer(network=network):
        result = one.transcribe(DIGITS)
        assert result.status == "no-match"
        assert "outside the grammar's range" in result.reason
    result = under("four two (5..7) {n} one (9..9)", nbest=20).transcribe(DIGITS)
    assert result.values == {"n": 7}
    assert {one.text.split()[2] for one in result.alternatives} <= {"five", "six", "seven"}


def test_every_result_without_words_has_a_reason():
    quiet, order = hiss(1), samples_of(ORDER)
    for options, audio, reason in [
        ({}, quiet, "No speech was found."),
        ({"grammar": DIGITS_GRAMMAR}, quiet, "No speech was found."),
        ({"grammar": grammar("open the window")}, order, "The speech does not match the grammar."),
        ({"keywords": ("lazy dog",)}, order, "No keyword was found."),
        ({"wake": ("lazy dog",)}, order, "No wake phrase was found."),
        ({"wake": ("soy milk",)}, order, "Nothing was recognised after the wake phrase."),
    ]:
        assert recognizer(**options).transcribe(audio, RATE).to_dict()["reason"] == reason


def test_the_slot_that_was_not_said_is_the_doubtful_one():
    rule = "can i have a large {size} espresso {drink} with (soy milk) {milk}"
    result = under(rule, min_confidence=0).transcribe(ORDER)
    chances = result.to_dict()["slot_confidence"]
    assert chances["drink"] == round(result.confidence, 3) < chances["milk"] / 5


def test_words_that_fit_worse_than_silence_are_unlikely_under_any_calibration():
    sure = {"intercept": 9}
    trusting = bundled_calibration()._replace(covered=sure, chosen=sure, speech=sure)

    def chance(gain):
        return word_chances({"gain": gain}, trusting)

    assert chance(-1) < 0.1 < 0.99 < chance(0)


def test_free_text_is_dictated_and_garbage_is_left_out():
    result = under("we are <DICTATION> {what}", nbest=2).transcribe(DICTATION)
    assert result.slots == {"what": "going to the market this afternoon"}
    assert result.text == result.alternatives[0].text == DICTATION_TEXT
    assert 0 < result.slot_confidence["what"] <= 1
    result = under("can i have <GARBAGE> with (soy milk) {milk}").transcribe(ORDER)
    assert (result.text, result.slots) == ("can i have with soy milk", {"milk": "soy milk"})


def test_a_long_note_goes_on_over_its_pauses():
    sentences = [part for _ in range(7) for part in (samples_of(DICTATION), hiss(0.7))]
    audio = np.concatenate([samples_of(DIGITS), *sentences, hiss(2)])
    assert len(audio) > 25 * RATE
    taker = under("four two seven one nine <DICTATION> {note}")
    ((_, live),), _ = streamed(taker, audio)
    for result in taker.transcribe(audio, RATE), live:
        assert result.slots["note"].count("market") == 7


def test_free_text_may_hold_another_sentence_and_does_not_hide_one(sample):
    both = under("four two seven one nine <DICTATION> {note} | " + DICTATION_TEXT)
    note = np.concatenate([samples_of(DIGITS), samples_of(DICTATION), hiss(3)])
    assert both.transcribe(note, RATE).slots == {"note": DICTATION_TEXT}
    assert [one.slots for _, one in streamed(both, note)[0]] == [{"note": DICTATION_TEXT}]
    talk = np.append(0.4 * samples_of(sample), samples_of(DICTATION))
    assert both.transcribe(talk, RATE).text == DICTATION_TEXT


def test_free_text_is_kept_where_its_command_is_heard_only_by_itself(monkeypatch):
    """As a neural model may take a softer first word for background."""
    noting, audio = under("four two seven one nine <DICTATION> {note}"), samples_of(DIGITS)
    audio = np.concatenate([audio, hiss(0.5), samples_of(DICTATION)])
    usual = FrameTranscriber.decode

    def deaf(self, segment, cut=0):
        found = usual(self, segment, cut)
        is_masked = not cut and len(segment) > 0.8 * len(audio) / 160
        return found._replace(result=Result(status="no-match")) if is_masked else found

    monkeypatch.setattr(FrameTranscriber, "decode", deaf)
    assert noting.transcribe(audio, RATE).slots == {"note": DICTATION_TEXT}


def test_a_short_pause_does_not_end_a_sentence_that_can_go_on():
    order = samples_of(ORDER)
    at = round(recognizer().align(order, ORDER_TEXT, RATE).words[-3].start * RATE)
    audio = np.concatenate([order[:at], hiss(0.75), order[at:], hiss(2)])
    taken, _ = streamed(under("can i have a large latte [with soy milk]"), audio)
    assert [one.text for _, one in taken] == [ORDER_TEXT]


def test_doubtful_free_text_does_not_cost_its_command(monkeypatch):
    monkeypatch.setattr("harpynet.recognition.tasks.chance", lambda e, _: 0 * e["log_odds"] + 0.01)
    result = under("can i have a large latte with <DICTATION> {what}").transcribe(ORDER)
    assert result.status == "ok"
    assert result.slot_confidence == {"what": 0.01}


@pytest.mark.parametrize("pause", [0.05, 1])
def test_a_wake_phrase_starts_afresh(pause, sample):
    call = spoken(sample, "the quick brown fox jumps over the lazy dog", first=-2)
    begun, order = spoken(ORDER, ORDER_TEXT, last=3), spoken(ORDER, ORDER_TEXT)
    woken = under("can i have a <DICTATION> {what} with soy milk", wake=["lazy dog"])
    for utterances in heard_both_ways(woken, call, begun, hiss(pause), call, order):
        assert [len(one.hits) for one in utterances] == [1, 1]
        assert [one.status for one in utterances] == ["no-match", "ok"]
        assert utterances[1].words[0].start >= utterances[1].hits[0].end


def test_a_command_may_hold_its_wake_phrase():
    call, woken = spoken(ORDER, ORDER_TEXT, first=-2), under(ORDER_TEXT, wake=["soy milk"])
    for (one,) in heard_both_ways(woken, call, samples_of(ORDER)):
        assert one.text == ORDER_TEXT


def test_free_text_that_is_needed_must_be_said():
    audio = np.append(samples_of(ORDER), hiss(1))
    assert under(f"{ORDER_TEXT} <DICTATION>").transcribe(audio, RATE).status == "no-match"
    assert under(f"{ORDER_TEXT} [<DICTATION>]").transcribe(audio, RATE).text == ORDER_TEXT


def test_a_compiled_network_keeps_its_free_text(harpynet_cli, tmp_path):
    source, network = tmp_path / "note.jsgf", tmp_path / "note.net"
    source.write_text("#JSGF V1.0; grammar g; public <g> = we are <DICTATION> {what};")
    assert harpynet_cli("grammar", "check", source).exit_code == 0
    assert harpynet_cli("compile", "--grammar", source, "-o", network).exit_code == 0
    assert Recognizer(network=network).transcribe(DICTATION).text == DICTATION_TEXT


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("play Blue Monday in the den", {"song": "blue monday", "room": "den"}),
        ("play the news", {"show": "news"}),
        ("um, could you wait 21 minutes", {"n": "21"}),
    ],
)
def test_typed_text_fills_free_speech_only_where_it_must(text, slots):
    rule = (
        "play (<DICTATION> {song} [in the den {room}] | the news {show})"
        " | [<GARBAGE>] wait (1..30) {n} minutes"
    )
    assert grammar(rule).match(text).slots == slots
    assert not grammar(rule).accepts("play")


def test_the_assistant_of_the_docs(sample, monkeypatch, capsys):
    page = (ROOT / "docs" / "voice-control.md").read_text(encoding="utf-8")
    program = re.search(r"(?s)```python\n(.*?)```", page)[1]
    assert program.count("\n") <= 20
    order, call = samples_of(ORDER), samples_of(sample)
    audio = np.concatenate([order, hiss(2), call, order, hiss(2)])
    pcm = io.BytesIO(np.round(audio * 32767).astype("<i2").tobytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(pcm))
    exec(program, {})
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("order")
    assert f"`{line}`" in page
