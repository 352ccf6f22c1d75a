"""Gives subtitles that were aligned the times at which their words are said."""

import bisect
import itertools
from collections.abc import Sequence

from harpynet.output.cues import Cue, lengthened
from harpynet.results.result import Result
from harpynet.text import subtitles

INSTANT = 0.002  # seconds: a cue must end after it starts, once both are rounded


def retimed(cues: Sequence[subtitles.Cue], result: Result) -> list[Cue]:
    """One for each. A cue in which nothing is said keeps its place between its neighbours."""
    starts = [word.span[0] for word in result.words if word.span]
    if not starts:
        return [Cue(cue.start, cue.end, cue.text) for cue in cues]

    def spoken(cue: subtitles.Cue) -> Cue | None:
        first, end = (bisect.bisect_left(starts, edge) for edge in cue.span)
        words = result.words[first:end]
        return Cue(words[0].start, words[-1].end, cue.text) if words else None

    timed, placed = [spoken(cue) for cue in cues], list[Cue]()
    for is_spoken, group in itertools.groupby(timed, bool):
        first = len(placed)
        end = first + len(found := list(group))
        if is_spoken:
            placed += filter(None, found)
            continue
        following = timed[end] if end < len(cues) else None
        high = following.start if following else result.start + result.duration
        low = max(0, min(placed[-1].end if placed else 0, high - INSTANT * len(found)))
        if placed:
            shift = placed[-1].start - cues[first - 1].start
            placed[-1] = placed[-1]._replace(end=max(low, placed[-1].start + INSTANT))
        else:
            shift = high - cues[end].start
        placed += _between(cues[first:end], shift, low, high)
    return lengthened(placed, result)


def _between(cues: Sequence[subtitles.Cue], shift: float, low: float, high: float) -> list[Cue]:
    """They move as far as a neighbour did. If that leaves one no room, they share what there is."""
    moved = [Cue(max(low, cue.start + shift), min(high, cue.end + shift), cue.text) for cue in cues]
    if all(cue.end - cue.start >= INSTANT for cue in moved):
        return moved
    share = max((high - low) / len(cues), INSTANT)
    lengths = [min(share, max(cue.end - cue.start, INSTANT)) for cue in cues]
    return [
        Cue(low + number * share, low + number * share + length, cue.text)
        for number, (cue, length) in enumerate(zip(cues, lengths, strict=True))
    ]
