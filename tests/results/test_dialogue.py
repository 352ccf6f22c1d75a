import numpy as np
import pytest
from recordings import (
    DICTATION,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    RATE,
    hiss,
    recognizer,
    samples_of,
)

from harpynet.output.writers import render
from harpynet.results.dialogue import SAME_CHANNELS, Crosstalk, dialogue
from harpynet.results.joining import join
from harpynet.results.result import Result, Tag, Word


def channel(*said, **more):
    """One utterance, of words that begin at these times."""
    words = tuple(Word(word, at, at + 0.3) for word, at in said)
    return join([Result(duration=9, words=words, cost=5.0, **more)] if said else [], 1, 9)


def lines(*channels):
    return render(dialogue(channels, 1), "text", bare=True).splitlines()


def test_an_answer_in_a_pause_splits_the_utterance():
    asking = channel(("how", 1), ("many", 2), ("thanks", 5))
    result = dialogue([asking, channel(), channel(("six", 3))], 1)
    assert [(u.channel, u.start, u.text) for u in result.utterances] == [
        (1, 1, "how many"),
        (3, 3, "six"),
        (1, 5, "thanks"),
    ]
    assert (result.text, result.cost, result.warnings) == ("how many six thanks", 10, ())


def test_talking_over_someone_or_a_command_leaves_it_whole():
    murmur = channel(("yes", 1.2))
    assert lines(channel(("go", 1), ("on", 1.4)), murmur) == ["Channel 1: go on", "Channel 2: yes"]
    command = channel(("go", 0), ("on", 3), tags=(Tag("a", "b"),))
    assert lines(command, murmur) == ["Channel 1: go on", "Channel 2: yes"]


def test_copies_of_one_channel_get_a_warning_and_silence_is_no_speech():
    assert dialogue([channel(("hi", 1))] * 2, 1).warnings == (SAME_CHANNELS,)
    assert not dialogue([channel(("hi", 1)), channel(("hi", 2))], 1).warnings
    silent = dialogue([channel(), channel()], 1)
    assert (silent.status, silent.cost, silent.duration) == ("no-speech", None, 9)


def call(second_at, second_gain=1.0):
    """The first channel speaks at once, and the second at this time."""
    frames = np.zeros((8 * RATE, 2), np.float32)
    first, second = samples_of(DICTATION), second_gain * samples_of(DIGITS)
    frames[: len(first), 0] = first
    frames[round(second_at * RATE) :][: len(second), 1] = second
    return frames


def leaking(frames, gain, delay=0.0):
    leak = gain * np.roll(frames[:, ::-1], round(delay * RATE), axis=0)
    return frames + leak + np.stack([hiss(8, 3e-5, seed) for seed in (0, 1)], axis=1)


def turns(frames, **options):
    told, one = [], recognizer(model="en-us", **options)
    result = one.transcribe(frames, RATE, channel="each", on_utterance=told.append)
    assert sum(len(part.words) for part in told) == len(result.words)
    return [(part.channel, part.text) for part in result.utterances]


@pytest.mark.slow
@pytest.mark.parametrize(("gain", "delay"), [(0.03, 0), (0.25, 0.004), (-0.05, 0.15)])
def test_a_voice_that_leaks_is_written_once_on_its_own_channel(gain, delay):
    alone = turns(leaking(call(4.5), 0))
    assert [channel for channel, _ in alone] == [1, 2]
    assert turns(leaking(call(4.5), gain, delay)) == alone


@pytest.mark.slow
@pytest.mark.parametrize(("second_gain", "gain"), [(1, 0.03), (0.1, 0.003), (0.03, 0)])
def test_both_are_kept_when_they_talk_at_once(second_gain, gain):
    frames, one = leaking(call(0, second_gain), gain), recognizer(model="en-us")
    apart = [(n, one.transcribe(frames, RATE, channel=n).text) for n in (1, 2)]
    assert sorted(turns(frames)) == apart


def test_a_command_that_leaks_is_obeyed_once():
    frames = leaking(call(4.5) * (0, 1), 0.03)
    assert turns(frames, grammar=DIGITS_GRAMMAR) == [(2, DIGITS_TEXT)]


def test_a_channel_and_its_copy_give_the_words_once():
    frames = np.outer(samples_of(DIGITS), (1, 1))
    assert turns(frames, grammar=DIGITS_GRAMMAR) == [(1, DIGITS_TEXT)]
    assert turns(frames[:9000], grammar=DIGITS_GRAMMAR) == [(1, "four")]


@pytest.mark.slow
def test_a_leak_is_found_in_a_call_that_is_mostly_silence():
    frames = np.pad(leaking(call(4.5), 0.03), ((0, 300 * RATE), (0, 0)))
    frames += np.stack([hiss(308, 3e-4, seed) for seed in (0, 1)], axis=1)
    crosstalk = Crosstalk(frames.T[:, None], RATE, start=60)
    (said,) = channel(("first", 61), ("second", 65.5)).utterances
    assert [crosstalk.own(said, n).text for n in (1, 2)] == ["first", "second"]
    assert not dialogue([join([said], 1, 368)] * 2, 1, crosstalk).warnings
