"""Partial words for a model that is too slow to hear an open utterance again and again.

They come from a quicker model, and never affect the final words. English goes to a small
model that scores audio as it arrives. Other languages go to the slow model's own lighter form,
which hears the last two seconds at each step. The words so far say which it is.
"""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, cast

from harpynet.models.transcriber import OpenSegment
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.live.cuts import Seam
from harpynet.recognition.live.search import LiveDictation
from harpynet.results.result import Word
from harpynet.segmentation.segments import Segment, WaveformSegment
from harpynet.text.words import split_words
from harpynet.text.written import without_stop

# In seconds:
STEP = 0.48  # between two windows
EARLIEST, LATEST = 1.2, 0.7  # before a window's end, between which its words are settled
OVERLAP = 0.64  # of the settled words, that the next window hears again
SAMPLE = 2.0  # of a stream's first words, that are heard to tell their language

JUDGED, FEWEST = 16, 3  # the last words by which the language is told
KNOWN = 0.8  # the share of them that the English model must know


class English(NamedTuple):
    transcriber: FrameTranscriber
    vocabulary: Collection[str]


class Partials:
    """Of one stream. `english` loads that model; without it, `lighter` hears everything."""

    def __init__(self, lighter: FrameTranscriber, english: Callable[[], English] | None) -> None:
        self._lighter, self._english = lighter, english
        self._recent: list[str] = []
        self._search: _Running | _Windows | None = None  # of the open segment
        self._is_sampled = False

    def words(self, heard: Segment) -> tuple[Word, ...]:
        """`heard` is all of the open segment."""
        n_sampled = round(SAMPLE / self._lighter.model.frame_seconds)
        is_unknown = self._english and len(self._recent) < FEWEST and not self._is_sampled
        if is_unknown and len(heard) >= n_sampled:
            self._is_sampled = True
            sample = self._lighter.decode(heard.part(0, n_sampled)).result.words
            if not self._is_english(_spelled(sample)):
                self._begin(is_english=False)
        return (self._search or self._begin(self._is_english(self._recent))).words(heard)

    def end(self, final: Sequence[Word]) -> None:
        """The open segment has ended, with these words."""
        self._close()
        self._recent, self._is_sampled = (self._recent + _spelled(final))[-JUDGED:], False

    def _is_english(self, words: Sequence[str]) -> bool:
        if not self._english:
            return False
        vocabulary = self._english().vocabulary
        return len(words) < FEWEST or sum(w in vocabulary for w in words) >= KNOWN * len(words)

    def _begin(self, is_english: bool) -> "_Running | _Windows":
        self._close()
        if self._english and is_english:
            self._search = _Running(self._english().transcriber)
        else:
            self._search = _Windows(self._lighter)
        return self._search

    def _close(self) -> None:
        if isinstance(self._search, _Running):
            self._search.live.close()
        self._search = None


def _spelled(words: Sequence[Word]) -> list[str]:
    """Figures belong to no language."""
    return [one for word in words for one in split_words(word.word) if one[0].isalpha()]


class _Running:
    """One search keeps up with the segment, in frames that divide the segment's own."""

    def __init__(self, transcriber: FrameTranscriber) -> None:
        self.live, self._hop = LiveDictation(transcriber), transcriber.model.front_end.hop_length

    def words(self, heard: Segment) -> tuple[Word, ...]:
        samples = cast(WaveformSegment, heard).samples
        ratio = samples.shape[1] // self._hop
        levels, rows = heard.levels.repeat(ratio), samples.reshape(-1, self._hop)
        finer = WaveformSegment(ratio * heard.start, levels, rows)
        return self.live.update(OpenSegment(finer, finer, 0))


class _Windows:
    """Each window is decoded afresh, and joined to the words before it at a seam."""

    def __init__(self, transcriber: FrameTranscriber) -> None:
        self._transcriber, self._seconds = transcriber, transcriber.model.frame_seconds
        self._seam, self._n_heard = Seam(0.0), 0
        self._settled: tuple[Word, ...] = ()
        self._words: tuple[Word, ...] = ()

    def words(self, heard: Segment) -> tuple[Word, ...]:
        step = round(STEP / self._seconds)
        while self._n_heard + step <= len(heard):
            self._n_heard += step
            self._hear(heard.part(0, self._n_heard))
        return self._words

    def _hear(self, heard: Segment) -> None:
        window = heard.between(round((self._seam.time - OVERLAP) / self._seconds))
        words = self._transcriber.decode(window).result.words
        if new := words[self._seam.place_in(words) :]:
            new = *new[:-1], dataclasses.replace(new[-1], word=without_stop(new[-1].word))
        self._words, end = self._settled + new, heard.end * self._seconds
        self._seam = Seam.among(self._words, end - EARLIEST, end - LATEST)
        self._settled = self._words[: self._seam.place_in(self._words)]
