"""Cuts live dictation into utterances, without harm to a word or a sentence.

An utterance ends at a pause. A model that hears sentences is asked at a short one already, and if
the sentence seems unfinished, the utterance goes on until a long one.

Speech that never pauses has no safe place for a cut, until it has been decoded. So all of it is
decoded, and a *seam* is chosen between two words. The words before the seam are final. The next
utterance begins a little earlier, and the words that it hears again are left out.

    first hearing    … went to the market, │ where we bou
    second hearing          o the market, │ where we bought …
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from harpynet.features.front_end import FrontEnd
from harpynet.models.transcriber import Ending, LiveUtterance, OpenSegment, Transcriber
from harpynet.results.result import Alternative, Result, Word, text_of
from harpynet.segmentation.segments import Pause, Segment, SurroundedSegment
from harpynet.text.words import split_words
from harpynet.text.written import ends_sentence

# All in seconds.
SHORT_PAUSE = 0.56  # after which a sentence may be over
LEAD, TRAIL = 0.24, 0.64  # of a pause, that an utterance has before its sound and after it
LONGEST = 16.0  # without a pause, after which a seam is made
EARLIEST, LATEST = 4.8, 2.4  # before the end of what was heard, between which it lies
OVERLAP = 1.6  # before a seam, that is heard again
SENTENCE_END = 0.3  # of a gap between two words, that a full stop is worth
SAME_WORD = 0.5  # of distance from a seam, that each word which is spelled alike makes up for


class Seam(NamedTuple):
    time: float
    before: Sequence[list[str]] = ()  # two words on each side, without their capitals and marks
    after: Sequence[list[str]] = ()

    @classmethod
    def among(cls, words: Sequence[Word], earliest: float, latest: float) -> "Seam":
        """In the widest gap between these times."""
        ends = [-math.inf, *(word.end for word in words)]
        starts = [*(word.start for word in words), math.inf]

        def width(place: int) -> float:
            gap = min(starts[place], latest) - max(ends[place], earliest)
            is_stop = gap >= 0 and place > 0 and ends_sentence(words[place - 1].word)
            return gap + SENTENCE_END * is_stop

        place = max(reversed(range(len(ends))), key=width)
        time = (max(ends[place], earliest) + min(starts[place], latest)) / 2
        return cls(time, _plain(words[:place][-2:]), _plain(words[place:][:2]))

    def place_in(self, words: Sequence[Word]) -> int:
        """How many of the words come before it. Their times may differ a little from those by
        which it was chosen, so it goes by their spelling too."""
        middles = [-math.inf, *((word.start + word.end) / 2 for word in words), math.inf]
        plain = _plain(words)

        def misfit(place: int) -> float:
            distance = max(0, middles[place] - self.time, self.time - middles[place + 1])
            back = zip(reversed(self.before), reversed(plain[:place]), strict=False)
            forth = zip(self.after, plain[place:], strict=False)
            return distance - SAME_WORD * sum(one == other for one, other in (*back, *forth))

        return min(range(len(words) + 1), key=misfit)

    def split(self, results: Sequence[Result]) -> tuple[list[Result], list[Result]]:
        """The utterances before it, and those after it. One may be in part on each side."""
        place = self.place_in(_words_of(results))
        before, after = [], []
        for result in results:
            own, end = min(max(place, 0), len(result.words)), result.start + result.duration
            if own or result.start < self.time:
                before.append(_part(result, 0, own, result.start, min(end, self.time)))
            if own < len(result.words) or end > self.time:
                after.append(_part(result, own, None, max(result.start, self.time), end))
            place -= len(result.words)
        return before, after


class Cuts:
    """Ends one stream's utterances, and holds what carries over from one to the next."""

    def __init__(self, transcriber: Transcriber, front_end: FrontEnd) -> None:
        self._frame_seconds = front_end.hop_length / front_end.sample_rate
        in_a_file = transcriber.cutting()
        self._hears_sentences = any(in_a_file.context)
        self.cutting = transcriber.cutting(live=True)
        if self._hears_sentences:
            self.cutting = in_a_file._replace(keeps_long=True)
        self._seam: Seam | None = None  # within the open segment
        self._unfinished: tuple[Any, Sequence[Word]] | None = None  # a sentence's end so far
        self._tried, self._n_wasted = -1, 0  # the last pause that ended nothing, and all's frames

    def finish(self, live: LiveUtterance, segment: Segment, is_last: bool) -> list[Result]:
        """The results of a segment that a long pause has ended, or else the end of the audio."""
        results = self._hear(live, segment, None if is_last else "long")
        if words := _words_of(results):
            goes_on = self._hears_sentences and not ends_sentence(words[-1].word)
            self._unfinished = (segment, words) if goes_on else None
        self._seam, self._n_wasted = None, 0
        return results

    def ended_early(self, live: LiveUtterance, heard: OpenSegment, pause: slice) -> Ending | None:
        """`pause` is the frames since the last sound."""
        is_paused = pause.stop - pause.start >= self._frames(SHORT_PAUSE)
        if self._hears_sentences and is_paused:
            return self._at_sentence_end(live, heard.latest, pause)
        is_long = len(heard.so_far) >= self._frames(LONGEST)
        return self._at_seam(live, heard.so_far) if is_long and not heard.quiet_seconds else None

    def new_words(self, words: tuple[Word, ...]) -> tuple[Word, ...]:
        """Those of the open segment's that are not final already."""
        return words[self._seam.place_in(words) :] if self._seam else words

    def _at_sentence_end(self, live: LiveUtterance, heard: Segment, pause: slice) -> Ending | None:
        """A halting speaker's sentence is not decoded at every pause."""
        if pause.start == self._tried or self._n_wasted > len(heard):
            return None
        end = pause.stop - self._frames(LEAD)
        results = self._hear(live, heard.between(0, pause.stop), "short")
        if (words := _words_of(results)) and not ends_sentence(words[-1].word):
            self._tried, self._n_wasted = pause.start, self._n_wasted + len(heard)
            return None
        self._seam, self._n_wasted = None, 0
        self._unfinished = None if words else self._unfinished
        return Ending([_until(result, end * self._frame_seconds) for result in results], end)

    def _at_seam(self, live: LiveUtterance, heard: Segment) -> Ending:
        results, end = self._hear(live, heard, None), heard.end * self._frame_seconds
        self._seam = Seam.among(_words_of(results), end - EARLIEST, end - LATEST)
        self._unfinished, self._n_wasted = None, 0
        final, _ = self._seam.split(results)
        return Ending(final, self._frames(self._seam.time - OVERLAP))

    def _hear(self, live: LiveUtterance, segment: Any, pause: Pause | None) -> list[Result]:
        """An unfinished sentence's last words are put before it, without the pause between."""
        seam = self._seam
        if self._hears_sentences:
            start, levels, samples = segment.start, segment.levels, segment.samples
            if self._unfinished:
                earlier, words = self._unfinished
                seam = Seam(start * self._frame_seconds, _plain(words[-2:]))
                tail = earlier.part(max(0, len(earlier) - self._frames(OVERLAP + TRAIL)))
                start, levels = start - len(tail), np.concatenate([tail.levels, levels])
                samples = np.concatenate([tail.samples, samples])
            segment = SurroundedSegment(start, levels, samples, samples[:0], samples[:0], pause)
        results = live.finish(segment)
        return seam.split(results)[1] if seam else results

    def _frames(self, seconds: float) -> int:
        return round(seconds / self._frame_seconds)


def _words_of(results: Sequence[Result]) -> list[Word]:
    return [word for result in results for word in result.words]


def _plain(words: Sequence[Word]) -> list[list[str]]:
    return [split_words(word.word) for word in words]


def _until(result: Result, time: float) -> Result:
    return _part(result, 0, None, result.start, min(time, result.start + result.duration))


def _part(result: Result, first: int, last: int | None, start: float, end: float) -> Result:
    """Some of an utterance's words, and a stretch of its time. Its cost is that of the whole."""

    def within(times: Sequence[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
        return tuple((max(a, start), min(b, end)) for a, b in times if a < end and b > start)

    def clamped(word: Word) -> Word:
        its_start, its_end = (min(max(time, start), end) for time in (word.start, word.end))
        return dataclasses.replace(word, start=its_start, end=its_end)

    words, end = tuple(map(clamped, result.words[first:last])), max(start, end)
    part = dataclasses.replace(
        result,
        start=start,
        duration=end - start,
        words=words,
        untranscribed=within(result.untranscribed),
        missed=within(result.missed),
    )
    if not words:
        return dataclasses.replace(part, status="no-speech", confidence=None, alternatives=())
    head, tail = text_of(result.words[:first]), text_of(result.words[first + len(words) :])
    return dataclasses.replace(
        part,
        confidence=sum(word.confidence or 0 for word in words) / len(words),
        alternatives=tuple(
            Alternative(one.text.removeprefix(head).removesuffix(tail).strip(), one.cost)
            for one in result.alternatives
            if one.text.startswith(head) and one.text.endswith(tail)
        ),
        warnings=() if tail else result.warnings,  # which are of its last word
    )
