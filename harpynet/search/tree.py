"""The prefix trees of the network's states, made as paths reach them.

A *place* says what a path has chosen so far. While several arcs are still possible it is a
branch: their first arc and a depth. Once one is left it is a tail: the arc's target and an
index into the spelling. A tail forgets where the word began, so one word reached from several
histories recombines early, and its next place is simply the next number.

A node caches a branch's children, cheapest first. Each child costs the least of its arcs, less
what its parent has paid: this is language-model look-ahead, at the model's full order.
Paths are told apart by place and never by node, so the cache can be emptied between frames.
"""

import numpy as np

from harpynet.jit.kernel import helper, prefetch
from harpynet.models.units import WORD_FINAL, WORD_INITIAL
from harpynet.network.network import END, Tables
from harpynet.search.tokens import OUT_OF_REACH, weighted
from harpynet.search.workspace import NONE, Shortage, Work

_LEAD = 12  # how many arcs ahead their phones are fetched


@helper
def branch_place(first_arc: int, depth: int) -> int:
    return ~(np.int64(first_arc) << 16 | depth)  # type: ignore[return-value]


@helper
def first_arc_of(place: int) -> int:
    return ~place >> 16


@helper
def tail_place(state: int, spelling: int) -> int:
    return np.int64(state) << 32 | spelling  # type: ignore[return-value]


@helper
def is_tail(place: int) -> bool:
    return place >= 0


@helper
def tail_state(place: int) -> int:
    return place >> 32


@helper
def tail_spelling(place: int) -> int:
    return place & 0xFFFFFFFF


@helper
def root_of(tables: Tables, work: Work, state: int) -> int:
    """The state's root node, or NONE if the cache is full."""
    if work.roots[state] == NONE and _has_room(work, work.tally.n_nodes):
        root = work.nodes[work.tally.n_nodes]
        root.place = branch_place(tables.states[state].first_arc, 0)
        root.end_arc = tables.states[state].end_arc
        root.first_child = root.end_child = NONE
        work.roots[state] = work.tally.n_nodes
        work.tally.n_nodes += 1
    return work.roots[state]


@helper
def children_of(tables: Tables, work: Work, lm_weight: float, index: int) -> range:
    node = work.nodes[index]
    if node.first_child == NONE and index != NONE:
        _grow(tables, work, lm_weight, node)
    return range(np.int64(node.first_child), np.int64(node.end_child))


@helper
def _grow(tables: Tables, work: Work, lm_weight: float, parent: np.record) -> None:
    """Split the parent's arcs by their next phone."""
    arcs, spelling, nodes = tables.arcs, tables.spelling, work.nodes
    arc, depth = first_arc_of(parent.place), ~parent.place & 0xFFFF
    first = end = work.tally.n_nodes
    last_arc, cheapest = np.int64(parent.end_arc) - 1, OUT_OF_REACH
    for ahead in range(arc, min(arc + _LEAD, last_arc) + 1):
        prefetch(spelling, arcs[np.uint32(ahead)].spelling + depth)
    while arc < parent.end_arc:
        if not _has_room(work, end):
            return
        at = arcs[arc].spelling + depth
        phone, is_last = spelling[at], spelling[at + 1] == END
        least, end_arc = arcs[arc].cost, arc + 1
        while not is_last and end_arc < parent.end_arc:
            prefetch(spelling, arcs[np.uint32(min(end_arc + _LEAD, last_arc))].spelling + depth)
            following = arcs[np.uint32(end_arc)]
            if spelling[following.spelling + depth] != phone:
                break
            least, end_arc = min(least, following.cost), end_arc + 1

        cost, index = weighted(least, lm_weight), end
        cheapest = min(cheapest, cost)
        if phone == work.tally.unheard:
            arc = end_arc
            continue
        while index > first and nodes[index - 1].cost > cost:
            nodes[index] = nodes[index - 1]
            index -= 1
        child = nodes[index]
        is_one_arc = end_arc == arc + 1
        child.place = (
            tail_place(arcs[arc].target, at) if is_one_arc else branch_place(arc, depth + 1)
        )
        child.cost, child.end_arc, child.phone = cost, end_arc, phone
        child.position = WORD_INITIAL * (depth == 0) + WORD_FINAL * is_last
        child.first_child = child.end_child = NONE
        arc, end = end_arc, end + 1

    paid = cheapest if depth > 0 else 0
    for index in range(first, end):
        nodes[index].cost -= paid
    parent.first_child, parent.end_child = first, end
    work.tally.n_nodes = end


@helper
def _has_room(work: Work, index: int) -> bool:
    if index == len(work.nodes):
        work.tally.shortage = Shortage.NODES
    return index < len(work.nodes)


def empty_cache(work: Work, live_paths: np.ndarray) -> None:
    """Keep only the nodes that live paths point to, and those without their children."""
    at_branch = live_paths["place"] < 0
    kept, renumbered = np.unique(live_paths["node"][at_branch], return_inverse=True)
    nodes = work.nodes[kept]
    nodes["first_child"] = nodes["end_child"] = NONE
    work.nodes[1 : 1 + len(nodes)] = nodes
    live_paths["node"][at_branch] = 1 + renumbered
    work.roots.fill(NONE)
    work.tally["n_nodes"] = 1 + len(nodes)
