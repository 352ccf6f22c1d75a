"""Finds the speech that a decoded segment's words leave out, and has it heard again.

Every model passes over speech that is much quieter than its neighbours, or unlike them. Heard
alone, it gets a level and a mean of its own. What still gives no words is listed in the result.
Decoding is dear and breaths are many, so a stretch must first show that it holds a voice.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from harpynet.arrays import BoolArray, Float64Array
from harpynet.features.cepstra import decibel_of
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import moving_sum
from harpynet.results.result import Result, Word
from harpynet.segmentation.segments import Segment
from harpynet.segmentation.voicing import runs, voiced_frames

# In seconds:
SHORTEST_STRETCH = 0.5
EDGE = 0.25  # at each end of a stretch, in which it is cut from its neighbour
SLACK = 0.05  # in the times of a word
SYLLABLES = 0.5  # of voice, from which a sound is likely to be speech
WHISPERING = 1.0  # of sound with no voice, which may be speech too
LONGEST_WORD = 0.8
# In decibels:
SOUND = 11  # over a stretch's background, or of a lone vowel over the dips on each side
QUIET, QUIET_PEAK = 15, 20  # under a segment's peak: where a quiet stretch begins, and its own peak
SURE = 0.6  # the confidence that some word must have, if there are no more than a few
FEW = 3
UNVOICED = 2  # likely words that a sound with no voice must exceed: a click passes for "six"
FAIR, DOUBTFUL = 0.4, 0.7  # mean confidences: fair words heard alone replace as many doubtful ones

Decoded = TypeVar("Decoded")


@dataclass(frozen=True)
class SecondHearing(Generic[Decoded]):
    decode: Callable[[Segment], Decoded]
    result_of: Callable[[Decoded], Result]
    front_end: FrontEnd
    least_gain: float = 0.4  # in words that are likely to be right, against those made of a noise
    longest_gap: float = math.inf  # seconds between two words; a longer gap is cut out

    def parts(self, segment: Segment, whole: Decoded, rounds: int = 2) -> list[Decoded]:
        """The whole, or else the segment's parts, if some stretch gives more words alone."""

        def hear(part: Segment) -> list[Decoded]:
            return self.parts(part, self.decode(part), rounds - 1) if len(part) else []

        if not rounds:
            return [whole]
        result, sound = self.result_of(whole), Sound(segment, self.front_end)
        found: list[Decoded] = []
        done, tried = segment.start, segment
        for stretch in self._suspects(sound, result):
            if stretch.start < done or sound.are_alike(stretch, tried):
                continue
            alone, tried = hear(stretch), stretch
            words = [word for one in alone for word in self.result_of(one).words]
            before = sound.words_in(stretch, result.words)
            may_be_speech = sound.has_voice(stretch) or _expected(words) > UNVOICED
            is_better = may_be_speech and self._is_better(words, before)
            if is_better or self._is_cut_out(sound, stretch):
                found += hear(segment.remainder(done, stretch.start)) + (alone if is_better else [])
                done = stretch.end
        return [whole] if done == segment.start else found + hear(segment.remainder(done))

    def _suspects(self, sound: "Sound", result: Result) -> list[Segment]:
        gaps = [
            gap
            for gap in sound.gaps(result.words)
            if self._is_cut_out(sound, gap) or sound.overlaps(gap, result.untranscribed)
        ]
        return sorted([*gaps, *sound.quiet_stretches()], key=lambda one: (one.start, -one.end))

    def _is_better(self, alone: Sequence[Word], before: Sequence[Word]) -> bool:
        if alone and len(alone) == len(before) and _expected(before) < DOUBTFUL * len(before):
            return _expected(alone) >= FAIR * len(alone)  # its neighbours had blurred it
        is_credible = len(alone) > FEW or any((word.confidence or 0) >= SURE for word in alone)
        return is_credible and _expected(alone) - _expected(before) >= self.least_gain

    def _is_cut_out(self, sound: "Sound", stretch: Segment) -> bool:
        is_inside = sound.segment.start < stretch.start and stretch.end < sound.segment.end
        return is_inside and len(stretch) * sound.frame_seconds >= self.longest_gap


class Sound:
    """What a segment's loudness and voicing say of its words."""

    def __init__(self, segment: Segment, front_end: FrontEnd) -> None:
        self.segment, self._front_end = segment, front_end
        self.frame_seconds = front_end.hop_length / front_end.sample_rate

    @functools.cached_property
    def _decibels(self) -> Float64Array:
        reach = round(0.02 / self.frame_seconds)
        levels = moving_sum(self.segment.levels, reach) / (2 * reach + 1)
        return levels / decibel_of(self._front_end)

    def with_untranscribed(self, result: Result) -> Result:
        """The result, with the times of what may be speech and has no words."""
        if not self.segment.levels.any():  # scores that came without their sound
            return result
        possible, likely = [], []
        for gap in self.gaps(result.words):
            voiced, levels = self._voiced(gap), self._levels_of(gap)
            sounding = levels > _quantile(levels, 0.1) + SOUND
            if voiced.any() or self._seconds(sounding) >= WHISPERING:
                first, last = gap.start + np.flatnonzero(voiced | sounding)[[0, -1]]
                possible.append((self._time(first), self._time(last + 1)))
                if self._seconds(voiced) >= SYLLABLES:
                    likely.append(possible[-1])
        return dataclasses.replace(result, untranscribed=(*possible,), missed=(*likely,))

    def gaps(self, words: Sequence[Word]) -> Iterator[Segment]:
        """The stretches before, between and after the words."""
        return self._stretches(~self._within(words)) if words else iter([self.segment])

    def quiet_stretches(self) -> Iterator[Segment]:
        """Those that hold a voice."""
        peak = _quantile(self._decibels, 0.98)
        for stretch in self._stretches(self._decibels < peak - QUIET):
            if self._levels_of(stretch).max() < peak - QUIET_PEAK and self.has_voice(stretch):
                yield stretch

    def share_in(self, words: Sequence[Word]) -> float:
        """Of the loud frames."""
        return float(self._within(words)[self._loud()].mean())

    def is_one_word(self) -> bool:
        """Whether it could be: a single short sound, with a vowel."""
        length = np.ptp(np.flatnonzero(self._loud())) * self.frame_seconds
        return bool(length <= LONGEST_WORD and self.has_voice(self.segment))

    def has_voice(self, stretch: Segment) -> bool:
        return bool(self._voiced(stretch).any())

    def voice_in(self, words: Sequence[Word]) -> float:
        """In seconds."""
        return self._seconds(self._voiced(self.segment) & self._within(words))

    def words_in(self, stretch: Segment, words: Sequence[Word]) -> list[Word]:
        """With those that its ends cut through, which would be heard on both sides."""
        start, end = self._time(stretch.start) + SLACK, self._time(stretch.end) - SLACK
        return [word for word in words if word.end > start and word.start < end]

    def are_alike(self, one: Segment, other: Segment) -> bool:
        return (
            max(abs(one.start - other.start), abs(one.end - other.end)) * self.frame_seconds < EDGE
        )

    def overlaps(self, stretch: Segment, times: Sequence[tuple[float, float]]) -> bool:
        """With the middle of any of them."""
        return any(
            stretch.start <= (a + b) / 2 / self.frame_seconds < stretch.end for a, b in times
        )

    def _stretches(self, chosen: BoolArray) -> Iterator[Segment]:
        """Each long run of frames, from the quietest moment near one end to that near the other."""
        edge, levels = round(EDGE / self.frame_seconds), self._decibels
        for first, last in runs(chosen, SHORTEST_STRETCH / self.frame_seconds):
            start = first + int(levels[first : first + edge].argmin()) if first else 0
            end = (
                last - int(levels[last - edge : last][::-1].argmin())
                if last < len(levels)
                else last
            )
            if end - start >= edge:
                yield self.segment.part(start, end)

    def _voiced(self, stretch: Segment) -> BoolArray:
        """The frames of its vowels. One that an end cuts short belongs to a neighbour, and a
        little voice counts only if it stands out."""
        voiced, levels = voiced_frames(stretch, self._front_end), self._levels_of(stretch)
        if len(stretch) == len(self.segment) or not voiced.any():
            return voiced
        for first, last in runs(voiced):
            is_cut = first == 0 and stretch.start > self.segment.start
            is_cut |= last == len(stretch) and stretch.end < self.segment.end
            voiced[first:last] = not is_cut
        top = int(np.where(voiced, levels, -np.inf).argmax())
        around = max(levels[: top + 1].min(), levels[top:].min(), levels.max() - 2 * SOUND)
        return voiced & (self._seconds(voiced) >= SYLLABLES or levels[top] > around + SOUND)

    def _loud(self) -> BoolArray:
        return self._decibels >= (self._decibels.max() + _quantile(self._decibels, 0.1)) / 2

    def _within(self, words: Sequence[Word]) -> BoolArray:
        within = np.zeros(len(self.segment), bool)
        for word in words:
            first, last = (round(time / self.frame_seconds) for time in (word.start, word.end))
            within[max(0, first - self.segment.start) : last - self.segment.start] = True
        return within

    def _levels_of(self, stretch: Segment) -> Float64Array:
        return self._decibels[stretch.start - self.segment.start : stretch.end - self.segment.start]

    def _seconds(self, frames: BoolArray) -> float:
        return int(frames.sum()) * self.frame_seconds

    def _time(self, frame: int) -> float:
        return round(int(frame) * self.frame_seconds, 6)


def _expected(words: Sequence[Word]) -> float:
    """How many of them are likely to be right."""
    return sum(word.confidence or 0 for word in words)


def _quantile(values: Float64Array, share: float) -> float:
    return float(np.sort(values)[int(share * len(values))])  # np.quantile takes far longer
