"""What the audio costs when any phone may follow any other.

This is the baseline for confidence: words that were really said fit about as well as the best
string of phones, and words that a grammar forced on other speech fit much worse. The phones
have no contexts and only the cost is wanted, so this is plain Viterbi, with no table or traces.
"""

import numpy as np

from harpynet.arrays import Float32Array, Float64Array, UInt16Array
from harpynet.jit.kernel import kernel
from harpynet.network.network import Network

PHONE_COST = 5.0


class PhoneLoop:
    def __init__(self, network: Network) -> None:
        tables = network.tables
        self._columns = tables.unit_columns[tables.plain_unit]
        self._transitions = tables.transitions[tables.unit_matrix[tables.plain_unit]]
        self._states = np.full(self._columns.shape, np.inf)
        self._leaving = 0.0
        self._totals = [np.zeros(1)]

    @property
    def totals(self) -> Float64Array:
        """(frames + 1,) the least cost of the frames up to each."""
        return np.concatenate(self._totals)

    def advance(self, costs: Float32Array) -> None:
        totals = np.empty(len(costs))
        self._leaving = _loop(
            costs, self._columns, self._transitions, self._states, self._leaving, totals
        )
        self._totals.append(totals)


class GreedyPath:
    """The same for each frame's best column, which under CTC is the best free string of labels."""

    def __init__(self) -> None:
        self._least = [np.zeros(1, np.float32)]

    @property
    def totals(self) -> Float64Array:
        return np.concatenate(self._least).cumsum(dtype=np.float64)

    def advance(self, costs: Float32Array) -> None:
        self._least.append(costs.min(axis=1))


@kernel
def _loop(
    costs: Float32Array,
    columns: UInt16Array,
    transitions: Float32Array,
    states: Float64Array,
    leaving: float,
    totals: Float64Array,
) -> float:
    n_phones, n_states = states.shape
    for frame in range(len(costs)):
        entering, leaving, best = leaving + PHONE_COST, np.inf, np.inf
        for phone in range(n_phones):
            for state in range(n_states - 1, -1, -1):
                cost = entering if state == 0 else np.inf
                for source in range(state + 1):
                    cost = min(cost, states[phone, source] + transitions[phone, source, state])
                cost += costs[frame, columns[phone, state]]
                states[phone, state], best = cost, min(best, cost)
                leaving = min(leaving, cost + transitions[phone, state, n_states])
        totals[frame] = best
    return leaving
