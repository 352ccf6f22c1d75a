"""Merges the results of a recording's channels into one, whose utterances are in time order."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harpynet.joining import join
from harpynet.results import Result, Word, between_pauses

TURN_PAUSE = 0.5  # seconds: a speaker who stops for this long can be answered
SAME_CHANNELS = (
    "the channels hold the same words, so they are no dialogue; leave out --channel each"
)


class _Phrase(NamedTuple):
    start: float
    utterance: Result
    words: Sequence[Word]


def dialogue(channels: Sequence[Result], nbest: int) -> Result:
    """An utterance is split where another channel speaks up in one of its pauses."""
    utterances = [
        dataclasses.replace(part, channel=number)
        for number, result in enumerate(channels, 1)
        for part in result.utterances
    ]
    phrases = sorted(itertools.chain(*map(_phrases, utterances)), key=lambda one: one.start)
    runs = itertools.groupby(phrases, lambda one: id(one.utterance))
    start, duration = channels[0].start, channels[0].duration
    merged = join([_turn(list(run)) for _, run in runs], nbest, start + duration)
    costs = [result.cost for result in channels if result.status == merged.status]
    texts = [result.text for result in channels if result.words]
    warnings = [warning for result in channels for warning in result.warnings]
    if len(texts) > 1 and len(set(texts)) == 1 and _begin_together(channels):
        warnings.append(SAME_CHANNELS)
    return dataclasses.replace(
        merged,
        start=start,
        duration=duration,
        cost=None if None in costs else sum(filter(None, costs)),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _phrases(utterance: Result) -> Iterator[_Phrase]:
    """A command is never split, since its slots belong to the whole of it."""
    words = utterance.words
    if not words or utterance.tags or utterance.intent or utterance.hits:
        yield _Phrase(words[0].start if words else utterance.start, utterance, words)
    else:
        yield from (
            _Phrase(run[0].start, utterance, run) for run in between_pauses(words, TURN_PAUSE)
        )


def _turn(phrases: Sequence[_Phrase]) -> Result:
    """It lasts from its first word to its last."""
    utterance, words = phrases[0].utterance, tuple(w for one in phrases for w in one.words)
    if not words:
        return utterance
    turn = dataclasses.replace(
        utterance, start=words[0].start, duration=words[-1].end - words[0].start
    )
    if len(words) == len(utterance.words):
        return turn
    words = (dataclasses.replace(words[0], attached=False), *words[1:])
    return dataclasses.replace(turn, words=words, cost=None, alternatives=())


def _begin_together(channels: Sequence[Result]) -> bool:
    starts = [result.words[0].start for result in channels if result.words]
    return max(starts) - min(starts) < TURN_PAUSE
