"""Times a text that may leave out speech, or hold passages that nobody says.

A short recording is first tried as plain forced alignment: the search through a network that allows
one sentence. If that fits badly, or the recording is long, it is heard twice: once to find anchors
(anchors.py), and once to time the words, a window at a time (windows.py).
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from harpynet.alignment.anchors import find_anchors
from harpynet.alignment.frames import Frames
from harpynet.alignment.known_text import Vocabulary, read_script
from harpynet.alignment.speakers import with_speakers
from harpynet.alignment.windows import (
    FASTEST,
    REACH,
    SHORTEST_SPEECH,
    Path,
    Said,
    Stretch,
    Timed,
    Timer,
    Window,
    windows_between,
)
from harpynet.arrays import Float64Array
from harpynet.corpus.utterance import some_of
from harpynet.errors import InputError
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.calibration import Calibration, Evidence, chance
from harpynet.network.sources import listed
from harpynet.results.result import Phone, Progress, Result, Word
from harpynet.search.hypothesis import Span
from harpynet.segmentation.endpointer import Cutting
from harpynet.settings import Settings
from harpynet.text.subtitles import as_subrip
from harpynet.threads import ordered_map

SHORT = 60.0  # seconds of sound
SUSPECT = 1.5  # gaps' costs by which a stretch of it must fit poorly, for gaps to be sought
FEW_WORDS = 2 * REACH  # one zone can hold them, so they need no anchors
# Characters of text: a long novel for any recording, and then 600 times what a second can hold.
ANY_TEXT, TEXT_PER_SECOND = 1_000_000, 10_000


@dataclass(frozen=True)
class Transcript:
    """The task of timing words that are known."""

    cutting: ClassVar[Cutting] = Cutting(pause=1.0)

    text: str
    pronouncer: Pronouncer
    settings: Settings

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", as_subrip(self.text))

    def align(
        self, frames: Frames, duration: float, progress: Progress | None = None, jobs: int = 1
    ) -> Result:
        if len(self.text) > (most := ANY_TEXT + round(TEXT_PER_SECOND * duration)):
            raise InputError(
                f"the text passes the limit of {most:,} characters for {duration:.0f} s of audio; "
                "give only the part that is read"
            )
        timer, progress = self.timer(frames), progress or _ignore
        report = _Report(self.text, timer.text, frames, duration)
        if not frames.parts:
            return report.of_silence()
        if (seconds := frames.seconds(frames.parts)) > SHORT:
            result = report.result(with_gaps(timer, progress, jobs))
        else:
            result = _short(timer, report, jobs)
            progress(seconds)
        if not result.words:
            raise InputError("the text does not fit the audio; check that it is what is said")
        return with_speakers(result)

    def timer(self, frames: Frames) -> Timer:
        if not (tokens := read_script(self.text, self.pronouncer.knows)):
            raise InputError("the text has no words; give the words that are said")
        vocabulary = Vocabulary.of(tokens, self.pronouncer)
        if all(token.aside for token in vocabulary.tokens):
            unknown = listed(vocabulary.missing)
            raise InputError(f"there is no pronunciation for {unknown}; give a --lexicon")
        return Timer.of(vocabulary, frames, self.settings)


def _short(timer: Timer, report: "_Report", jobs: int) -> Result:
    frames, calibration = timer.frames, timer.frames.model.calibration
    n_words, exact = sum(not token.aside for token in timer.text.tokens), None
    if n_words <= FEW_WORDS + 2 * FASTEST * frames.seconds(frames.parts):
        exact = timer.align(Window.exact(frames, len(timer.text.keys)))
    limits = min(calibration.poor_fit, calibration.alignment_filler), SUSPECT * calibration.gap
    if exact and not any(_poor_stretches(exact.path, *limits)):
        return report.result([exact])
    if _is_likely(result := report.result(with_gaps(timer, _ignore, jobs))):
        return result
    # A few wrong words cannot be told from a hard recording, so they are forced, with a warning.
    forced = report.result([exact] if exact else [])
    return forced if n_words < FEW_WORDS or _is_likely(forced) else Result()


def _is_likely(result: Result) -> bool:
    """Whether most of the words that it times are right."""
    return 2 * sum(word.confidence or 0 for word in result.words) > len(result.words)


def with_gaps(timer: Timer, progress: Progress, jobs: int) -> Iterator[Timed]:
    """Nothing, if no part of the text is found."""
    text, frames = timer.text, timer.frames
    body = [at for at, token in enumerate(text.tokens) if not token.aside]
    anchors = []
    if len(body) >= FEW_WORDS or frames.seconds(frames.parts) > SHORT:
        keys = [text.keys[at] for at in body]
        anchors = find_anchors(keys, text.pronunciations, frames, lambda s: progress(s / 2), jobs)
        if not anchors:
            return
    windows = list(windows_between(anchors, body, len(text.keys), frames))
    aligned = ordered_map(timer.align, windows, jobs, ahead=2)
    for window, timed in zip(windows, aligned, strict=True):
        progress(frames.seconds(window.parts) / 2)
        if timed:
            yield timed


def _ignore(seconds: float) -> None:
    return


# ── The result, on the recording's clock and in the text's own form ───────────────────────────────

POOR_STRETCH = 100  # frames' worth of the model's `poor_fit`, by which a stretch must exceed it
WORDS_A_SECOND = 2.5  # that speech without a text counts for, in the confidence of the whole
LISTED = 10


@dataclass(frozen=True)
class _Report:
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
            path, chances = timed.path, _confidences(timed, calibration)
            words += [
                self._word(one, *chance) for one, chance in zip(path.words, chances, strict=True)
            ]
            said += [word.position for word in path.words]
            untranscribed += [self._seconds(stretch) for stretch in path.speech.values()]
            poor += map(self._seconds, _poor_stretches(path, calibration.poor_fit, enough))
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
        phones: Sequence[Span] = [
            phone for phone in word.phones if phone.start < word.end
        ] or word.phones[:1]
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


def _poor_stretches(path: Path, allowance: float, enough: float) -> Iterator[Stretch]:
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


# ── Confidence ────────────────────────────────────────────────────────────────────────────────────
# The chance that an aligned word, or a phone of it, is what was said.
#
# A wrong word fits badly, but it also pushes its neighbours aside. So each word is judged both
# where it ended up and on the free path, which could pass over the wrong one.

NOTABLE = 5.0  # nats of a phone's excess


def _confidences(timed: Timed, calibration: Calibration) -> Iterator[tuple[float, list[float]]]:
    """Of each word, and of its phones."""
    for of_word, of_phones in alignment_evidence(timed):
        word = chance(of_word, calibration.aligned_word)
        yield float(word), chance(of_phones, calibration.aligned_phone).tolist()


def alignment_evidence(timed: Timed) -> Iterator[tuple[Evidence, Evidence]]:
    """About each word, and about its phones."""
    on_free_path = {word.position: word for word in timed.free.words}
    for word in timed.path.words:
        free, phones = on_free_path.get(word.position), _phone_evidence(word)
        free_phones = _phone_evidence(free or word)
        of_word = {
            "passed_over": free is None,
            "free_excess_rate": free_phones["excess_rate"].mean(),
            "free_excess": free_phones["excess"].mean(),
            "excess_rate": phones["excess_rate"].mean(),
        }
        yield of_word, phones


def _phone_evidence(word: Said) -> dict[str, Float64Array]:
    """Each phone's excess for a frame, and in all: under CTC most of its frames are free blanks.
    The inverse sinh keeps one dreadful phone from outweighing the rest."""
    lengths = [phone.end - phone.start for phone in word.phones]
    return {
        "excess_rate": np.arcsinh(word.excesses / lengths),
        "excess": np.arcsinh(word.excesses / NOTABLE),
    }
