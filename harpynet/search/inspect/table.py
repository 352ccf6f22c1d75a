"""What a trace holds: the active-path table of each frame, and its text. Costs are in nats."""

import collections
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rich.cells import cell_len

from harpynet.arrays import Float32Array
from harpynet.network.network import Network
from harpynet.results.result import Alternative, Result
from harpynet.search.hypothesis import Hypothesis
from harpynet.settings import Pruning

FORMAT_VERSION = 1  # of the JSON form

Fate = Literal["kept", "max-active", "beam", "recombined"]
FATES: tuple[Fate, ...] = ("kept", "max-active", "beam", "recombined")  # in a table's order


class Place(NamedTuple):
    """Where a path is in the network, by which a drawing finds it."""

    state: int  # of the automaton, after the path's words
    target: int  # of an arc that has the phone chosen next
    spelling: int  # the index of that phone


class Winner(NamedTuple):
    """The path that took a state of an HMM from another. The HMM's row may show a better state."""

    words: tuple[str, ...]
    state: int
    cost: float


@dataclass(frozen=True, slots=True)
class Path:
    """A row of the table: an HMM at a place in the network, shown by its best state."""

    words: tuple[str, ...]  # a word is added as its last phone begins
    phone: str  # the one being spoken
    state: int  # of that phone's HMM, from 0
    next: str  # the phone that it has chosen to speak after this one
    towards: tuple[str, ...]  # the likeliest few words that the next phone may be part of
    cost: float
    behind: float  # its rank less the frame's best; a rank is a cost with look-ahead added
    fate: Fate
    into: int | None  # if it was recombined, the index of its HMM's row
    winner: Winner | None  # and the path that it lost to there
    is_rival: bool = field(repr=False)  # it lost to other words, and not only to other timing
    place: Place = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        winner = self.winner
        return {
            "words": list(self.words),
            "phone": self.phone,
            "state": self.state,
            "next": self.next,
            "towards": list(self.towards),
            "cost": round(self.cost, 3),
            "behind": round(self.behind, 3),
            "fate": self.fate,
            "into": self.into,
            "winner": winner
            and {"words": list(winner.words), "state": winner.state, "cost": round(winner.cost, 3)},
        }


@dataclass(frozen=True, slots=True)
class Frame:
    frame: int
    time: float | None  # seconds into the recording; a matrix of costs has none
    cutoff: float  # a path this far behind is dropped: Δ, or less where k has tightened it
    counts: Mapping[Fate, int]  # of all its paths, listed or not
    paths: tuple[Path, ...]  # the best few of each fate
    endings: tuple[Alternative, ...] | None = None  # the complete paths, if an utterance ends here
    retry: Pruning | None = None  # that gave its result, if no path was complete

    def shows_winner(self, path: Path) -> bool:
        """Whether the row that a path was recombined into is the very path that it lost to."""
        return path.into is not None and self.paths[path.into].state == path.state

    def shortened(self, most: int) -> "Frame":
        """With at most this many paths of each fate."""
        paths: list[Path] = []
        moved: dict[int | None, int | None] = {None: None}
        counts: collections.Counter[Fate] = collections.Counter()
        for index, path in enumerate(self.paths):
            if counts[path.fate] < most and path.into in moved:
                counts[path.fate] += 1
                moved[index], into = len(paths), moved[path.into]
                paths.append(path if into == path.into else dataclasses.replace(path, into=into))
        return dataclasses.replace(self, paths=tuple(paths))

    def to_dict(self) -> dict[str, Any]:
        """The frame as `trace --json` prints it."""
        record: dict[str, Any] = {
            "frame": self.frame,
            "time": None if self.time is None else round(self.time, 3),
            "cutoff": round(self.cutoff, 3) if self.cutoff < math.inf else None,
            "counts": dict(self.counts),
            "paths": [path.to_dict() for path in self.paths],
        }
        if self.endings is not None:
            record["endings"] = [{"text": e.text, "cost": round(e.cost, 3)} for e in self.endings]
        if self.retry:
            beam = self.retry.beam if self.retry.beam < math.inf else None
            record["retry"] = {"beam": beam, "max_active": self.retry.max_active}
        return record | {"version": FORMAT_VERSION}

    def __str__(self) -> str:
        return "\n".join(frame_lines(self))


class Sound(NamedTuple):
    samples: Float32Array
    rate: int
    start: float  # seconds into the recording


@dataclass(frozen=True, eq=False)
class TraceTables:
    """All that a trace holds. `print` shows the table of each frame."""

    frames: tuple[Frame, ...] = field(repr=False)
    result: Result | Hypothesis  # as `Recognizer.transcribe` or `Decoder.decode` gives it
    pruning: Pruning
    network: Network = field(repr=False)
    sound: Sound | None = field(default=None, repr=False)

    @property
    def retry_note(self) -> str:
        """Says which search gave the result, if it was not the one that is shown."""
        retries = [frame.retry for frame in self.frames if frame.retry]
        if not retries:
            return ""
        n_utterances = sum(frame.endings is not None for frame in self.frames)
        where = f" in {len(retries)} of {n_utterances} utterances" if n_utterances > 1 else ""
        wider = " or ".join(dict.fromkeys(map(pruning_text, retries)))
        return (
            f"The search that is shown, with {pruning_text(self.pruning)}, left no complete "
            f"path{where}. It was run again with {wider}, and the result is from that."
        )

    def lines(self) -> Iterator[str]:
        for frame in self.frames:
            yield from frame_lines(frame)
            if frame.endings is not None:
                yield from ending_lines(frame)

    def __str__(self) -> str:
        return "\n".join(self.lines())


# ── As plain text ─────────────────────────────────────────────────────────────────────────────────

FATE_NAMES: dict[Fate, str] = {
    "kept": "kept",
    "max-active": "dropped by k",
    "beam": "dropped by Δ",
    "recombined": "recombined",
}
LAST_WORDS = 5  # of a path, in a table
NO_ENDING = "No path is complete: each was dropped, or is still short of a sentence's end."
_HEADINGS = ("#", "words", "phone", "state", "next", "towards", "cost", "behind", "fate")
_NUMBERS = {"#", "state", "cost", "behind"}


def frame_lines(frame: Frame) -> Iterator[str]:
    """The table leaves out the column of states if all its paths are in their first."""
    time = "" if frame.time is None else f" at {frame.time:.2f} s"
    counts = (f"{count:,} {FATE_NAMES[fate]}" for fate, count in frame.counts.items() if count)
    cutoff = f"; cutoff {frame.cutoff:.1f} behind" if frame.cutoff < math.inf else ""
    yield f"Frame {frame.frame}{time}: {', '.join(counts) or 'no path is left'}{cutoff}"
    if frame.paths:
        rows = [_HEADINGS, *(_cells(frame, index) for index in range(len(frame.paths)))]
        has_states = frame.time is not None or any(path.state for path in frame.paths)
        columns = (one for one in zip(*rows, strict=True) if has_states or one[0] != "state")
        for row in zip(*map(_padded, columns), strict=True):
            yield f"  {'  '.join(row)}".rstrip()


def ending_lines(frame: Frame) -> Iterator[str]:
    """Of an utterance's last frame."""
    if frame.endings:
        yield "Complete: " + ", ".join(f'"{one.text}" at {one.cost:.1f}' for one in frame.endings)
    else:
        yield NO_ENDING
    if frame.retry:
        yield f"The search was run again with {pruning_text(frame.retry)}, which gave the result."


def pruning_text(pruning: Pruning) -> str:
    beam = f"Δ = {pruning.beam:g}" if pruning.beam < math.inf else "no Δ"
    return f"{beam}, " + (f"k = {pruning.max_active:,}" if pruning.max_active else "no k")


def _last_words(words: Sequence[str]) -> str:
    return ("… " if len(words) > LAST_WORDS else "") + " ".join(words[-LAST_WORDS:])


def _cells(frame: Frame, index: int) -> tuple[str, ...]:
    path = frame.paths[index]
    words, fate = _last_words(path.words), FATE_NAMES[path.fate]
    if frame.shows_winner(path):
        fate += f" into {path.into}"
    elif winner := path.winner:
        fate += f' into "{_last_words(winner.words)}" at {winner.cost:.1f}'
        fate += f", in state {winner.state} of row {path.into}"
    place = path.phone, str(path.state), path.next, "|".join(path.towards) or "-"
    return str(index), words or "-", *place, f"{path.cost:.1f}", f"{path.behind:.1f}", fate


def _padded(column: Sequence[str]) -> list[str]:
    widths = [*map(cell_len, column)]
    gaps = (" " * (max(widths) - width) for width in widths)
    pairs = zip(column, gaps, strict=True)
    return [gap + cell if column[0] in _NUMBERS else cell + gap for cell, gap in pairs]
