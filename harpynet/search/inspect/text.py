"""A trace as plain text: a small table for each frame."""

import math
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from harpynet.search.inspect.table import Fate, Frame, Path
from harpynet.settings import Pruning

FATE_NAMES: dict[Fate, str] = {
    "kept": "kept",
    "max-active": "dropped by k",
    "beam": "dropped by Δ",
    "recombined": "recombined",
}
LAST_WORDS = 5  # of a path, in a table
NO_ENDING = "No path is complete: each was dropped, or is still short of a sentence's end."
RETRIED = "The search was then run again with a wider beam, and the result is from that."
_HEADINGS = ("#", "words", "phone", "state", "next", "towards", "cost", "behind", "fate")
_NUMBERS = {"#", "state", "cost", "behind"}


def frame_lines(frame: Frame) -> Iterator[str]:
    """The table leaves out the column of states if all its paths are in their first."""
    time = "" if frame.time is None else f" at {frame.time:.2f} s"
    counts = (f"{count:,} {FATE_NAMES[fate]}" for fate, count in frame.counts.items() if count)
    cutoff = f"; cutoff {frame.cutoff:.1f} behind" if frame.cutoff < math.inf else ""
    yield f"Frame {frame.frame}{time}: {', '.join(counts) or 'no path is left'}{cutoff}"
    if frame.paths:
        rows = [_HEADINGS, *(_cells(*pair) for pair in enumerate(frame.paths))]
        has_states = frame.time is not None or any(path.state for path in frame.paths)
        columns = (one for one in zip(*rows, strict=True) if has_states or one[0] != "state")
        for row in zip(*map(_padded, columns), strict=True):
            yield f"  {'  '.join(row)}".rstrip()


def ending_lines(frame: Frame, is_retried: bool) -> Iterator[str]:
    """Of an utterance's last frame."""
    if frame.endings:
        yield "Complete: " + ", ".join(f'"{one.text}" at {one.cost:.1f}' for one in frame.endings)
    else:
        yield NO_ENDING
        if is_retried:
            yield RETRIED


def pruning_text(pruning: Pruning) -> str:
    beam = f"Δ = {pruning.beam:g}" if pruning.beam < math.inf else "no Δ"
    return f"{beam}, " + (f"k = {pruning.max_active:,}" if pruning.max_active else "no k")


def _cells(index: int, path: Path) -> tuple[str, ...]:
    words = ("… " if len(path.words) > LAST_WORDS else "") + " ".join(path.words[-LAST_WORDS:])
    fate = FATE_NAMES[path.fate] + ("" if path.into is None else f" into {path.into}")
    place = path.phone, str(path.state), path.next, "|".join(path.towards) or "-"
    return str(index), words or "-", *place, f"{path.cost:.1f}", f"{path.behind:.1f}", fate


def _padded(column: Sequence[str]) -> list[str]:
    widths = [*map(cell_len, column)]
    gaps = (" " * (max(widths) - width) for width in widths)
    pairs = zip(column, gaps, strict=True)
    return [gap + cell if column[0] in _NUMBERS else cell + gap for cell, gap in pairs]
