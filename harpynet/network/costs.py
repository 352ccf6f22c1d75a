"""The language cost of each word along a route through the network."""

import bisect
import math
from collections.abc import Sequence

from harpynet.language.automaton import NO_STATE
from harpynet.network.network import Network, first_place


def language_costs(network: Network, route: Sequence[Sequence]) -> list[float]:
    """One cost for each (last spelling index, target state) step, and one for ending there."""
    costs, state = [], network.start
    for spelling, target, *_ in route:
        costs.append(word_cost(network, state, spelling, target))
        state = target
    return [*costs, float(network.tables.states["final_cost"][state])]


def word_cost(network: Network, state: int, spelling: int, target: int) -> float:
    """The cheapest way from one state to another by a pronunciation, backing off as needed."""
    tables = network.tables
    spelling, spellings = first_place(tables, spelling), tables.arcs["spelling"].data
    least, paid = math.inf, 0.0
    while state != NO_STATE:
        first_arc, end_arc, state, backoff_cost, *_ = tables.states.item(state)
        arc = bisect.bisect_left(spellings, spelling, first_arc, end_arc)
        while arc < end_arc and spellings[arc] == spelling:
            _, arc_target, cost = tables.arcs.item(arc)
            if arc_target == target:
                least = min(least, paid + cost)
            arc += 1
        paid += backoff_cost
    return least
