"""Acoustic look-ahead: a guess at what a path is about to pay, used only to prune.

A path's *rank* is its cost plus two guesses. Its state will go on fitting as it does in this
frame and the next. And the phone that it has chosen, but not begun, will fit no better than that
phone does anywhere in the next fraction of a second, with a price on waiting for it. On dictation
this keeps far fewer paths for the same search errors. Ranks never enter a path's cost.
"""

from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int32Array, Int64Array, UInt32Array
from harpynet.jit.kernel import helper, kernel
from harpynet.models.units import LookAhead
from harpynet.search.tokens import IMPOSSIBLE, LARGEST_STEP, PER_NAT, least_of
from harpynet.search.workspace import Rules, Work

PHONE_WEIGHT = 3
WORST_NEXT = 64 * PER_NAT  # a path can leave a state that is about to be impossible
NOT_A_NUMBER = -LARGEST_STEP - 1  # a frame's least cost, if it has a NaN


class Block(NamedTuple):
    """What the search knows of some frames besides their costs, in its units."""

    least: Int64Array  # (frames,) each frame's least cost
    fit: Int32Array  # (frames, phones) the least of each phone's columns, above that
    ahead: Int32Array  # (frames, phones) the guess for a path that has chosen the phone

    @classmethod
    def empty(cls, n_frames: int, n_fits: int, n_phones: int) -> "Block":
        tables = (np.empty((n_frames, size), np.int32) for size in (n_fits, n_phones))
        return cls(np.empty(n_frames, np.int64), *tables)

    def rows(self, start: int) -> "Block":
        return Block(self.least[start:], self.fit[start:], self.ahead[start:])


def held_frames(window: LookAhead) -> int:
    """How far the search runs behind its input."""
    return window.farthest + window.span - 1


@helper
def fill_outlook(rules: Rules, work: Work, next_costs: Float32Array, next_least: int) -> None:
    """Add to each column's cost a guess at what its state will cost in the frames to come."""
    now, later = np.float32(rules.this_frame), np.float32(rules.next_frame)
    costs, outlook, least = work.costs, work.outlook, np.float32(next_least)
    for column in range(len(costs)):
        coming = next_costs[column] * np.float32(PER_NAT) - least
        coming = min(max(coming, np.float32(0)), np.float32(WORST_NEXT))
        outlook[column] = costs[column] + np.int32(now * np.float32(costs[column]) + later * coming)


@kernel
def prepare(
    costs: Float32Array,
    runs: UInt32Array,
    silence: int,
    window: LookAhead,
    block: Block,
    row: Int32Array,
) -> None:
    """Fill the block's last rows from `costs`, and all its guesses that can be made.

    `row` is room for one frame's costs.
    """
    first_new, limit = len(block.least) - len(costs), window.limit * PER_NAT
    for frame in range(first_new, len(block.least)):
        quantise(costs[frame - first_new], 0, row)
        least = block.least[frame] = least_cost(row)
        fit = block.fit[frame]
        least_of_each_phone(row, runs, fit)
        for phone in range(len(fit)):
            fit[phone] = min(fit[phone] - least, limit)
        fit[silence] = 0  # a pause has not chosen what follows it

    # What each phone would cost if it began on each frame. A guess needs only later frames'
    # rows, so it can overwrite its own.
    fit, span = block.fit, window.span
    onsets = block.ahead[: max(0, len(fit) - span + 1)]
    onsets.fill(0)
    for frame in range(len(onsets)):
        onset = onsets[frame]
        for later in fit[frame : frame + span]:
            for phone in range(len(onset)):
                onset[phone] += PHONE_WEIGHT * later[phone]

    for frame in range(len(fit)):
        ahead = block.ahead[frame]
        ahead.fill(limit if frame + window.farthest + span <= len(fit) else 0)
        waited = 0
        for onset in onsets[frame + window.nearest : frame + window.farthest + 1]:
            for phone in range(len(ahead)):
                ahead[phone] = min(ahead[phone], np.int32(waited + onset[phone]))
            waited += int(window.wait * PER_NAT)


@helper
def quantise(costs: Float32Array, least: int, row: Int32Array) -> None:
    """Costs in the search's units, above `least`. One too large to hold is impossible."""
    limit = np.float32(LARGEST_STEP)
    for column in range(len(row)):
        steps = costs[column] * np.float32(PER_NAT)
        rounded = np.int32(np.rint(steps if steps > -limit else -limit))
        beyond = np.int32(IMPOSSIBLE) if steps >= limit else np.int32(NOT_A_NUMBER)
        row[column] = (rounded if steps < limit else beyond) - least


@helper
def least_cost(row: Int32Array) -> int:
    return min(least_of(row), LARGEST_STEP)


@helper
def least_of_each_phone(row: Int32Array, runs: UInt32Array, least: Int32Array) -> None:
    """`runs` has a row (phone, first column, end column) for each run of a phone's columns."""
    for phone in range(len(least)):
        least[phone] = IMPOSSIBLE
    for run in runs:
        least[run[0]] = min(least[run[0]], least_of(row[run[1] : run[2]]))


# ── Acoustic look-ahead for CTC, whose labels are spikes among blanks ─────────────────────────────
# A path that has chosen its next letter must wait in blanks until that letter begins. So the guess
# for the letter is the cheapest wait plus the letter's cost at the end of it. Letters that are
# not coming are then never chosen, which keeps a quarter as many paths for the same errors.
#
#     best label:   _ _ _ C _ A        guess for C: 0
#                   ^ now              guess for A: a blank where the C is, or an A out of place


@kernel
def prepare_ctc(
    costs: Float32Array,
    runs: UInt32Array,
    silence: int,
    window: LookAhead,
    block: Block,
    row: Int32Array,
) -> None:
    """As `prepare`. Column p is phone p's label, and the last column is the gap.
    The block's `fit` has all the columns."""
    rows, first_new = block.fit, len(block.least) - len(costs)
    for frame in range(first_new, len(rows)):
        quantise(costs[frame - first_new], 0, row)
        least = block.least[frame] = least_cost(row)
        for column in range(len(row)):
            rows[frame, column] = row[column] - least

    gap, limit = rows.shape[1] - 1, window.limit * PER_NAT
    for frame in range(len(rows)):
        current = 0  # the best label now, in which a path may also wait while it lasts
        while current < gap and rows[frame, current] > 0:
            current += 1
        ahead, waited, repeated = block.ahead[frame], 0, 0
        ahead.fill(limit)
        for later in rows[frame + 1 : frame + window.farthest + window.span]:
            for phone in range(len(ahead)):
                ahead[phone] = min(ahead[phone], np.int32(waited + later[phone]))
            repeated += later[current]
            waited = min(waited + later[gap], repeated, limit)
            if waited == limit:
                break
        for phone in range(len(ahead)):  # any letter may come just out of sight
            ahead[phone] = min(ahead[phone], np.int32(waited + window.unseen * PER_NAT))
        ahead[silence] = 0  # a pause has not chosen what follows it
