"""A token is a path's cost and its trace, packed in one integer.

    token = cost << 32 | trace

Costs are whole numbers of 1/1024 nat. So adding a cost is one addition, and min(a, b) keeps
the cheaper path along with its history, without a branch. Whole numbers also add up the same
in any order, so a path's cost does not depend on how it was found.
"""

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.jit.kernel import helper

PER_NAT = 1024
LARGEST_STEP = 2**25  # finite costs are clipped to this
OUT_OF_REACH = 2**28  # a path this far behind the best is dropped, even with no beam
IMPOSSIBLE = 2**29  # three of these still fit the cost's 32 bits
DEAD = IMPOSSIBLE << 32


@helper
def cost_of(token: int) -> int:
    return token >> 32


@helper
def trace_of(token: int) -> int:
    return token & 0xFFFFFFFF


@helper
def plus(token: int, cost: int) -> int:
    return token + (np.int64(cost) << 32)  # type: ignore[return-value]


@helper
def with_trace(token: int, trace: int) -> int:
    return token - trace_of(token) + trace


@helper
def weighted(language_cost: float, lm_weight: float) -> int:
    """A finite language cost in the search's units."""
    return int(np.rint(max(-LARGEST_STEP, min(language_cost * lm_weight * PER_NAT, LARGEST_STEP))))


@helper
def least_of(values: Int32Array) -> int:
    least = np.int32(IMPOSSIBLE)
    for index in range(len(values)):
        least = min(least, values[index])
    return least  # type: ignore[return-value]


def to_steps(nats: np.ndarray | float) -> np.ndarray:
    """Costs in the search's units, for use outside kernels."""
    steps = np.asarray(nats, np.float64) * PER_NAT
    clipped = np.rint(np.minimum(np.maximum(steps, -LARGEST_STEP), LARGEST_STEP))
    return np.where(steps == np.inf, IMPOSSIBLE, clipped).astype(np.int64)
