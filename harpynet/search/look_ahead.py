"""Acoustic look-ahead: a guess at what a path is about to pay, used only to prune.

A path's *rank* is its cost plus two guesses. Its state will go on fitting as badly as it does
now, for a frame or two. And the phone that it has chosen, but not begun, will fit no better
than that phone does anywhere in the next fraction of a second. On dictation this keeps a
quarter as many paths for the same search errors. Ranks never enter a path's cost.
"""

from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int32Array, Int64Array, UInt32Array
from harpynet.kernel import helper, kernel
from harpynet.search.tokens import IMPOSSIBLE, LARGEST_STEP, PER_NAT, least_of

NEAREST, FARTHEST = 3, 16  # frames ahead at which the chosen phone may begin
SPAN = 3  # frames over which its fit is summed
HELD_FRAMES = FARTHEST + SPAN - 1  # the search runs this far behind its input
PHONE_WEIGHT = 2
PHONE_LIMIT = 28 * PER_NAT  # a long vowel can put the next phone out of sight


class Block(NamedTuple):
    """Frames made ready for the search, in its units."""

    least: Int64Array  # (frames,) each frame's least cost
    costs: Int32Array  # (frames, columns) above that least
    phone_fit: Int32Array  # (frames, phones) the least of each phone's columns
    ahead: Int32Array  # (frames, phones) the guess for a path that has chosen the phone

    @classmethod
    def empty(cls, n_frames: int, n_columns: int, n_phones: int) -> "Block":
        shapes = [(n_frames, size) for size in (n_columns, n_phones, n_phones)]
        return cls(np.empty(n_frames, np.int64), *(np.empty(shape, np.int32) for shape in shapes))

    def rows(self, start: int) -> "Block":
        return Block(*(part[start:] for part in self))  # type: ignore[arg-type]


@helper
def persistence(cost: int) -> int:
    """What a state that costs this much now is guessed to cost in the frames to come."""
    return cost + (cost >> 1)


@kernel
def prepare(costs: Float32Array, runs: UInt32Array, silence: int, block: Block) -> None:
    """Fill the block's last rows from `costs`, and all its guesses that can be made.

    `runs` has a row (phone, first column, end column) for each run of a phone's columns.
    """
    first_new = len(block.least) - len(costs)
    for frame in range(first_new, len(block.least)):
        row, fit = block.costs[frame], block.phone_fit[frame]
        block.least[frame] = _quantise(costs[frame - first_new], row)
        fit.fill(PHONE_LIMIT)
        for run in runs:
            fit[run[0]] = min(fit[run[0]], least_of(row[run[1] : run[2]]))
        fit[silence] = 0  # a pause has not chosen what follows it

    fit = block.phone_fit
    for frame in range(len(fit)):
        ahead = block.ahead[frame]
        ahead.fill(PHONE_LIMIT if frame + HELD_FRAMES < len(fit) else 0)
        for begin in range(frame + NEAREST, min(frame + FARTHEST, len(fit) - SPAN) + 1):
            for phone in range(len(ahead)):
                misfit = 0
                for offset in range(SPAN):
                    misfit += fit[begin + offset, phone]
                ahead[phone] = min(ahead[phone], PHONE_WEIGHT * misfit)


@helper
def _quantise(costs: Float32Array, row: Int32Array) -> int:
    """A cost too large to hold makes its column impossible."""
    limit = np.float32(LARGEST_STEP)
    for column in range(len(row)):
        steps = costs[column] * np.float32(PER_NAT)
        rounded = np.int32(np.rint(steps if steps > -limit else -limit))
        row[column] = rounded if steps < limit else np.int32(IMPOSSIBLE)
    least = np.int32(min(least_of(row), LARGEST_STEP))
    for column in range(len(row)):
        row[column] -= least
    return least  # type: ignore[return-value]
