"""The language cost of each word along a route. A search keeps only its paths' totals."""

from collections.abc import Sequence

import numpy as np

from harpynet.arrays import Float64Array, Int64Array, UInt16Array
from harpynet.jit.kernel import helper, kernel
from harpynet.language.automaton import NO_STATE
from harpynet.network.network import END, Network


def language_costs(network: Network, route: Sequence[Sequence]) -> list[float]:
    """One cost for each (last spelling index, target state) step, and one for ending there."""
    states = [network.start, *(step[1] for step in route)]
    steps = [(state, step[0], step[1]) for state, step in zip(states, route, strict=False)]
    return [*_word_costs(network, steps), float(network.tables.states["final_cost"][states[-1]])]


def word_cost(network: Network, state: int, spelling: int, target: int) -> float:
    """The cheapest way from one state to another by a pronunciation, backing off as needed."""
    return _word_costs(network, [(state, spelling, target)])[0]


def _word_costs(network: Network, steps: Sequence[tuple[int, int, int]]) -> list[float]:
    tables, costs = network.tables, np.empty(len(steps))
    listed = np.array(steps, np.int64).reshape(-1, 3)
    _fill_costs(tables.states, tables.arcs, tables.spelling, listed, costs)
    return costs.tolist()


@kernel
def _fill_costs(
    states: np.ndarray,
    arcs: np.ndarray,
    spelling: UInt16Array,
    steps: Int64Array,
    costs: Float64Array,
) -> None:
    for index in range(len(steps)):
        state, place, target = steps[index, 0], steps[index, 1], steps[index, 2]
        while spelling[place - 1] != END:
            place -= 1
        least, paid = np.inf, 0.0
        while state != NO_STATE:
            own = states[state]
            arc = _first_arc_from(arcs, own.first_arc, own.end_arc, place)
            while arc < own.end_arc and arcs[arc].spelling == place:
                if arcs[arc].target == target:
                    least = min(least, paid + arcs[arc].cost)
                arc += 1
            state, paid = own.backoff_target, paid + own.backoff_cost
        costs[index] = least


@helper
def _first_arc_from(arcs: np.ndarray, low: int, high: int, place: int) -> int:
    """By bisection, since a state's arcs are in the order of their spellings."""
    while low < high:
        middle = (low + high) // 2
        if arcs[middle].spelling < place:
            low = middle + 1
        else:
            high = middle
    return low
