"""Acoustic look-ahead for CTC, whose labels are spikes among blanks.

A path that has chosen its next letter must wait in blanks until that letter begins. So the guess
for the letter is the cheapest wait plus the letter's cost at the end of it. Letters that are
not coming are then never chosen, which keeps a quarter as many paths for the same errors.

    best label:   _ _ _ C _ A        guess for C: 0
                  ^ now              guess for A: a blank where the C is, or an A out of place
"""

import numpy as np

from harpynet.arrays import Float32Array, Int32Array, UInt32Array
from harpynet.jit.kernel import kernel
from harpynet.models.units import LookAhead
from harpynet.search.look_ahead import Block, least_cost, quantise
from harpynet.search.tokens import PER_NAT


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
