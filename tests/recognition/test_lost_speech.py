"""Speech gives its words wherever it stands, or else the result says where it is."""

import numpy as np
import pytest
import soundfile
from recordings import (
    DICTATION,
    DICTATION_TEXT,
    DIGITS,
    RATE,
    hiss,
    melody,
    recognizer,
    samples_of,
)

from harpynet import Result, Word
from harpynet.confidence.dictation import is_speech
from harpynet.corpus.sets import read_set
from harpynet.evaluation.explain.explanation import explain_set
from harpynet.recognition.tasks import Dictation
from harpynet.results.joining import MISSED, join, shifted
from harpynet.segmentation.missed_speech import SecondHearing, Sound
from harpynet.segmentation.segmenter import whole_segment
from harpynet.segmentation.segments import SurroundedSegment, WaveformFrontEnd

bundled = pytest.mark.parametrize("model", ["en-us", "en-us-hybrid"])


def down(samples, decibels):
    return samples * 10 ** (-decibels / 20)


def joined(*parts):
    """Samples and seconds of pause, over a faint hiss."""
    whole = np.concatenate([np.zeros(round(p * RATE)) if np.isscalar(p) else p for p in parts])
    return (whole + hiss(len(whole) / RATE, 2e-5)).astype("f")


def said(path, word=None):
    """From its first word to its last, or just one."""
    words = recognizer().transcribe(path).words
    first, last = (words[0], words[-1]) if word is None else (words[word], words[word])
    return samples_of(path)[round(first.start * RATE) : round(last.end * RATE)]


def in_file_and_stream(one, samples):
    with one.stream(RATE) as stream:
        for chunk in np.array_split(samples, 13):
            stream.feed(chunk)
        return one.transcribe(samples, RATE), stream.finish()


def in_noise(speech):
    """At -6 dB."""
    return speech + hiss(len(speech) / RATE, 2 * speech.std(), seed=1)


@bundled
@pytest.mark.parametrize("pause", [0.3, 1, 2])
def test_a_sentence_far_under_its_neighbours(model, pause):
    loud = said(DICTATION)
    samples = joined(0.3, loud, pause, down(loud, 40), pause, loud, 0.3)
    for result in in_file_and_stream(recognizer(model=model), samples):
        assert (result.text, result.warnings) == (" ".join([DICTATION_TEXT] * 3), ())


@bundled
def test_a_quiet_word_close_to_loud_speech(model):
    samples = joined(0.3, said(DICTATION), 0.2, down(said(DIGITS, 2), 25), 0.5)
    for result in in_file_and_stream(recognizer(model=model), samples):
        assert result.text == f"{DICTATION_TEXT} seven"


@bundled
def test_quiet_speech_after_a_bang(model):
    bang = (hiss(0.25, 0.7) * np.exp(-np.arange(RATE // 4) / 900)).clip(-1, 1)
    samples = joined(0.5, bang, 1, down(said(DICTATION), 40), 0.5)
    for result in in_file_and_stream(recognizer(model=model), samples):
        assert result.text.endswith(DICTATION_TEXT)


@bundled
def test_each_sentence_under_noise_has_words_or_is_listed(model):
    clean = said(DICTATION)
    length = len(clean) / RATE
    samples = joined(clean, 1, in_noise(joined(clean, 0.4, clean, 0.4, clean)), 1, clean)
    for result in in_file_and_stream(recognizer(model=model), samples):
        for start in length + 1 + np.arange(3) * (length + 0.4):
            times = [*((word.start, word.end) for word in result.words), *result.untranscribed]
            covered = sum(max(0, min(b, start + length) - max(a, start)) for a, b in times)
            assert covered > length / 2


def test_speech_with_no_words_is_listed_and_named_on_the_clock_of_its_file(tmp_path, monkeypatch):
    one, speech = recognizer(), said(DICTATION)
    monkeypatch.setattr(Dictation, "accepts", lambda *_: False)
    soundfile.write(path := tmp_path / "a.wav", samples := joined(5, speech, 2), RATE)
    for result in *in_file_and_stream(one, samples), one.transcribe(path, start=3):
        ((start, end),) = result.untranscribed
        assert (start, end) == pytest.approx((5, 5 + len(speech) / RATE), abs=0.2)
        assert result.warnings == (f"{MISSED}, at {start:.1f}-{end:.1f} s",)
        record = result.to_dict()
        assert record["untranscribed"] == [[round(start, 3), round(end, 3)]]
        assert Result.from_dict(record).to_dict() == record


def test_a_leak_that_gives_no_words_is_not_listed(tmp_path, monkeypatch):
    speech = joined(1, said(DICTATION), 1)
    soundfile.write(path := tmp_path / "a.wav", np.column_stack([speech, down(speech, 30)]), RATE)
    monkeypatch.setattr(Dictation, "accepts", lambda *_: False)
    result = recognizer().transcribe(path, channel="each")
    assert (len(result.untranscribed), len(result.warnings)) == (1, 1)


@bundled
def test_silence_hum_and_ordinary_speech_list_nothing(model):
    hum = 0.1 * np.sin(2 * np.pi * np.outer(np.arange(9 * RATE) / RATE, [100, 200, 300])).sum(1)
    for samples in joined(3), hiss(30, 0.1), joined(hum), samples_of(DICTATION):
        result = recognizer(model=model).transcribe(samples, RATE)
        assert not result.warnings
        assert "untranscribed" not in result.to_dict()


def test_many_stretches_are_summed_up():
    parts = [Result(status="no-speech", missed=((at, at + 2.0),)) for at in range(0, 50, 10)]
    assert shifted(join(parts, 1, 60), 100).warnings == (
        f"{MISSED}, at 100.0-102.0 s, 110.0-112.0 s, 120.0-122.0 s and 2 more, 10 s in all",
    )


def test_doubtful_words_are_kept_on_speech_and_not_on_a_tune():
    one = recognizer(model="en-us-hybrid")
    front_end, words = one.model.front_end, one.transcribe(DICTATION).words
    speech, tune = (
        Sound(whole_segment(x, front_end), front_end) for x in (samples_of(DICTATION), melody(1))
    )
    assert is_speech(words, 0.1, speech, least=0.3)
    assert not is_speech([Word("i", 0.5, 0.6)], 0.4, tune, least=0.3)


@pytest.mark.parametrize("is_voiced", [True, False])
def test_a_lone_word_heard_again_needs_a_voice(is_voiced):
    """Granite is sure that a click or a rustle, heard alone, is "six"."""
    front_end = recognizer(model="en-us-hybrid").model.front_end
    sound = said(DIGITS, 1) if is_voiced else hiss(0.3, 0.05)
    segment = whole_segment(joined(1, said(DICTATION)[:RATE], 1, sound, 1), front_end)
    whole = Result(words=(Word("we", 0.2, 2.0, 1.0),), untranscribed=((3.0, 3.3),))

    def decode(part):
        is_last = part.end == segment.end
        return Result(words=(Word("six", 3.0, 3.3, 0.9),)) if is_last else whole

    parts = SecondHearing(decode, lambda result: result, front_end).parts(segment, whole, rounds=1)
    assert [part.words[0].word for part in parts] == ["we", "six"][: 1 + is_voiced]


@pytest.mark.parametrize("name", ["digits-test", "commands-dev"])
def test_lone_words_are_dictated(name, shared):
    results = [
        recognizer(model="en-us-hybrid").transcribe(u.path)
        for u in read_set(shared / "speech" / name)[::5]
    ]
    assert np.mean([result.status == "ok" for result in results]) >= 0.9
    assert min(result.confidence for result in results if result.words) < 0.3


def test_a_word_that_silence_outscored_can_be_explained(shared):
    digits = read_set(shared / "speech" / "digits-test")[::10]
    findings = explain_set(recognizer(model="en-us-hybrid"), digits).findings
    assert all(one.reason for one in findings if one.alignment.errors)


def test_everyday_sound_seldom_gives_words(shared):
    one = recognizer(model="en-us-hybrid")
    assert (
        sum(bool(one.transcribe(u.path).words) for u in read_set(shared / "speech" / "sounds-dev"))
        <= 3
    )


def test_what_is_left_around_a_stretch_still_hears_the_neighbours():
    """Or a sentence that goes on in the next segment would get a full stop."""

    def decode(part):
        heard.append((part.start, *map(len, part.context)))
        return Result(words=())

    heard, frames = [], np.zeros((75, 1280), "f")
    segment = SurroundedSegment(0, frames[:, 0], frames, frames[:20], frames[:30])
    whole = Result(words=(Word("we", 0, 1.6), Word("go", 4.8, 6)))
    hearing = SecondHearing(decode, lambda one: one, WaveformFrontEnd.at(RATE, 0.08), longest_gap=3)
    hearing.parts(segment, whole, rounds=1)
    assert heard == [(20, 0, 0), (0, 20, 0), (60, 0, 30)]
