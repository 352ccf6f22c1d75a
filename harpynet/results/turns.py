"""Turns: the parts of utterances in which one person speaks."""

import bisect
import collections
import dataclasses
import itertools
from collections.abc import Sequence

from harpynet.results.result import Result, Word, said_by


def by_speaker(result: Result) -> Result:
    """Takes a result whose utterances' words have been given speakers. Returns it with those
    words as its own, and with each utterance split into turns."""
    turns = tuple(turn for utterance in result.utterances for turn in _turns(utterance))
    words = tuple(word for turn in turns for word in turn.words)
    return dataclasses.replace(result, words=words, utterances=turns) if turns else result


def is_command(utterance: Result) -> bool:
    """One is never split, since its slots belong to the whole of it."""
    return bool(utterance.tags or utterance.intent)


def turn_of(utterance: Result, words: Sequence[Word]) -> Result:
    """The part that has these of its words. It lasts from the first of them to the last."""
    if not words:
        return utterance
    turn = dataclasses.replace(
        utterance, start=words[0].start, duration=words[-1].end - words[0].start
    )
    if len(words) == len(utterance.words):
        return turn
    chances = [word.confidence for word in words if word.confidence is not None]
    return dataclasses.replace(
        turn,
        words=(dataclasses.replace(words[0], attached=False), *words[1:]),
        confidence=sum(chances) / len(chances) if chances else utterance.confidence,
        cost=None,
        alternatives=(),
        lattice=utterance.lattice if words[0] is utterance.words[0] else None,
    )


def _turns(utterance: Result) -> list[Result]:
    if not any(word.speaker for word in utterance.words):
        return [utterance]
    if is_command(utterance):
        return [said_by(turn_of(utterance, utterance.words), _main_speaker(utterance.words))]
    runs = itertools.groupby(utterance.words, lambda word: word.speaker)
    turns = [said_by(turn_of(utterance, list(run)), speaker) for speaker, run in runs]
    changes = [turn.start for turn in turns[1:]]
    return [
        dataclasses.replace(
            turn, hits=tuple(h for h in turn.hits if bisect.bisect(changes, h.start) == place)
        )
        for place, turn in enumerate(turns)
    ]


def _main_speaker(words: Sequence[Word]) -> str:
    seconds: dict[str, float] = collections.defaultdict(float)
    for word in words:
        if word.speaker:
            seconds[word.speaker] += word.end - word.start
    return max(seconds, key=seconds.__getitem__)
