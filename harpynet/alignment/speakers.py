"""Gives aligned words the speakers that their text names."""

import bisect
import collections
import dataclasses
import re
from collections.abc import Sequence

from harpynet.results.result import Result, Word
from harpynet.results.turns import by_speaker
from harpynet.text.documents import NUMBERED_SPEAKER
from harpynet.text.subtitles import Aside
from harpynet.text.visible import labels_in

_PARAGRAPH = re.compile(r"\s*(?:.+\n?)*")


def with_speakers(result: Result) -> Result:
    """A speaker goes on until the next is named."""
    labels = _of_speakers(result.written or "", result.words)
    if not labels:
        return result
    starts, words = [label.start for label in labels], []
    for word in result.words:
        if not (n_before := bisect.bisect(starts, _place(word))):
            words.append(word)
        elif _place(word) >= (label := labels[n_before - 1]).end:  # a name is heard only by chance
            words.append(dataclasses.replace(word, speaker=label.speaker))
    whole = Result(duration=result.duration, words=tuple(words), confidence=result.confidence)
    return by_speaker(dataclasses.replace(result, utterances=(whole,)))


def _of_speakers(text: str, words: Sequence[Word]) -> list[Aside]:
    """Not "Note:", which is read out, nor "Title:", after which nothing is."""
    places, labels = list(map(_place, words)), labels_in(text)

    def is_said(start: int, end: int) -> bool:
        return bisect.bisect_left(places, start) < bisect.bisect_left(places, end)

    votes: collections.Counter[str | None] = collections.Counter()
    answered = []
    for label, end in zip(labels, [*(one.start for one in labels[1:]), len(text)], strict=False):
        votes[label.speaker] += -1 if is_said(label.start, label.end) else 1
        speech = _PARAGRAPH.match(text, label.end, end)
        if speech and is_said(*speech.span()):
            answered.append(label)
    kept = [
        label
        for label in answered
        if votes[label.speaker] > 0 or NUMBERED_SPEAKER.fullmatch(label.speaker or "")
    ]
    is_stray = len(kept) == 1 and is_said(0, kept[0].start)
    return [] if is_stray else kept


def _place(word: Word) -> int:
    return word.span[0] if word.span else 0
