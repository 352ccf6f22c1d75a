"""Times a text that may leave out speech, or hold passages that nobody says.

A short recording is first tried as plain forced alignment: the search through a network that allows
one sentence. If that fits badly, or the recording is long, it is heard twice: once to find anchors
(anchors.py), and once to time the words, a window at a time (windows.py, timing.py).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from harpynet.alignment.anchors import find_anchors
from harpynet.alignment.frames import Frames
from harpynet.alignment.known_text import read_script
from harpynet.alignment.report import Report, poor_stretches
from harpynet.alignment.timing import Timed, Timer
from harpynet.alignment.vocabulary import Vocabulary
from harpynet.alignment.windows import FASTEST, REACH, Window, windows_between
from harpynet.errors import InputError
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.network.sources import listed
from harpynet.results.result import Progress, Result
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
        report = Report(self.text, timer.text, frames, duration)
        if not frames.parts:
            return report.of_silence()
        if (seconds := frames.seconds(frames.parts)) > SHORT:
            result = report.result(with_gaps(timer, progress, jobs))
        else:
            result = _short(timer, report, jobs)
            progress(seconds)
        if not result.words:
            raise InputError("the text does not fit the audio; check that it is what is said")
        return result

    def timer(self, frames: Frames) -> Timer:
        if not (tokens := read_script(self.text, self.pronouncer.knows)):
            raise InputError("the text has no words; give the words that are said")
        vocabulary = Vocabulary.of(tokens, self.pronouncer)
        if all(token.aside for token in vocabulary.tokens):
            unknown = listed(vocabulary.missing)
            raise InputError(f"there is no pronunciation for {unknown}; give a --lexicon")
        return Timer.of(vocabulary, frames, self.settings)


def _short(timer: Timer, report: Report, jobs: int) -> Result:
    frames, calibration = timer.frames, timer.frames.model.calibration
    n_words, exact = sum(not token.aside for token in timer.text.tokens), None
    if n_words <= FEW_WORDS + 2 * FASTEST * frames.seconds(frames.parts):
        exact = timer.align(Window.exact(frames, len(timer.text.keys)))
    limits = min(calibration.poor_fit, calibration.alignment_filler), SUSPECT * calibration.gap
    if exact and not any(poor_stretches(exact.path, *limits)):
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
