"""Makes a result of aligned windows, on the recording's clock and in the text's own form."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from harpynet.alignment.confidence import confidences
from harpynet.alignment.frames import Frames
from harpynet.alignment.timing import SHORTEST_SPEECH, Path, Said, Stretch, Timed
from harpynet.alignment.vocabulary import Vocabulary
from harpynet.corpus.ids import some_of
from harpynet.results.result import Phone, Result, Word

POOR_STRETCH = 100  # frames' worth of the model's `poor_fit`, by which a stretch must exceed it
WORDS_A_SECOND = 2.5  # that speech without a text counts for, in the confidence of the whole
LISTED = 10


@dataclass(frozen=True)
class Report:
    written: str
    text: Vocabulary
    frames: Frames
    duration: float

    def result(self, windows: Iterable[Timed]) -> Result:
        calibration = self.frames.model.calibration
        words, said, untranscribed, poor = [], [], [], list[tuple[float, float]]()
        enough = calibration.poor_fit * min(POOR_STRETCH, self.frames.edges[-1] / 10)
        cost = 0.0
        for timed in windows:
            path, chances = timed.path, confidences(timed, calibration)
            words += [
                self._word(one, *chance) for one, chance in zip(path.words, chances, strict=True)
            ]
            said += [word.position for word in path.words]
            untranscribed += [self._seconds(stretch) for stretch in path.speech.values()]
            poor += map(self._seconds, poor_stretches(path, calibration.poor_fit, enough))
            cost += path.cost
        if not words:
            return Result()
        untranscribed = [(a, b) for a, b in untranscribed if b - a >= SHORTEST_SPEECH]
        unspoken = list(self._unspoken(said))
        n_missing = sum(map(len, unspoken)) + WORDS_A_SECOND * sum(b - a for a, b in untranscribed)
        return Result(
            duration=self.duration,
            words=tuple(words),
            cost=cost,
            confidence=sum(word.confidence or 0 for word in words) / (len(words) + n_missing),
            written=self.written,
            unspoken=self._spans(unspoken),
            untranscribed=tuple(untranscribed),
            warnings=(*self.text.warnings(said), *self._warnings(unspoken, untranscribed, poor)),
        )

    def of_silence(self) -> Result:
        unspoken = self._spans(self._unspoken([]))
        return Result(
            status="no-speech", duration=self.duration, written=self.written, unspoken=unspoken
        )

    def _spans(self, gaps: Iterable[Sequence[int]]) -> tuple[tuple[int, int], ...]:
        tokens = self.text.tokens
        return tuple((tokens[gap[0]].span[0], tokens[gap[-1]].span[1]) for gap in gaps)

    def _word(self, word: Said, confidence: float, of_phones: Sequence[float]) -> Word:
        token, frames = self.text.tokens[word.position], self.frames
        phones = [phone for phone in word.phones if phone.start < word.end]
        starts = [self._rounded(frames.time(phone.start)) for phone in phones]
        # Counted from its start, since a pause may have been cut out of the last phone.
        length = (word.end - phones[-1].start) * frames.model.frame_seconds
        ends = [*starts[1:], self._rounded(starts[-1] + length)]
        timed = tuple(map(Phone, (phone.label for phone in phones), starts, ends, of_phones))
        return Word(
            token.word,
            starts[0],
            ends[-1],
            confidence,
            timed,
            written=token.written,
            span=token.span,
        )

    def _seconds(self, stretch: Stretch) -> tuple[float, float]:
        end = self.frames.time(stretch[1] - 1) + self.frames.model.frame_seconds
        return self._rounded(self.frames.time(stretch[0])), self._rounded(end)

    def _rounded(self, time: float) -> float:
        """The last frame is padded, so it can reach past the end of the audio."""
        return round(min(float(time), self.duration), 6)

    def _unspoken(self, said: Sequence[int]) -> Iterator[list[int]]:
        """The positions in each gap. Asides are not expected to be said."""
        tokens = self.text.tokens
        for before, after in itertools.pairwise([-1, *said, len(tokens)]):
            if gap := [at for at in range(before + 1, after) if not tokens[at].aside]:
                yield gap

    def _warnings(
        self,
        unspoken: Sequence[Sequence[int]],
        untranscribed: Sequence[tuple[float, float]],
        poor: Sequence[tuple[float, float]],
    ) -> Iterator[str]:
        if untranscribed:
            yield f"the text lacks what is heard at {_places(untranscribed)}"
        if unspoken:
            passages = some_of(map(self._quoted, unspoken), LISTED, str)
            yield f"left out text that nobody says: {passages}"
        if poor:
            yield f"the text fits the audio poorly at {_places(poor)}; check what is said there"

    def _quoted(self, positions: Sequence[int]) -> str:
        words = [self.text.tokens[at].written[:12] for at in (*positions[:3], *positions[3:][-2:])]
        if len(positions) <= 5:
            return repr(" ".join(words))
        return f"{' '.join([*words[:3], '...', *words[3:]])!r} ({len(positions):,} words)"


def poor_stretches(path: Path, allowance: float, enough: float) -> Iterator[Stretch]:
    """Where the path costs `enough` more than the baseline and an allowance for each frame."""
    excess = (path.excess - allowance * path.edges).tolist()
    low = high = 0
    for index in range(1, len(excess) + 1):
        if index == len(excess) or excess[index] < max(excess[low], excess[high] - enough):
            if excess[high] - excess[low] > enough:
                yield int(path.edges[low]), int(path.edges[high])
            low = high = index
        elif excess[index] > excess[high]:
            high = index


def _places(stretches: Iterable[tuple[float, float]]) -> str:
    def place(start: float, end: float) -> str:
        digits = 0 if end - start > 2 else 1 if end - start > 0.2 else 2
        return f"{start:.{digits}f}-{end:.{digits}f} s"

    return some_of(itertools.starmap(place, stretches), LISTED, str)
