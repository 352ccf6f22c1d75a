"""Forks: paths that choose their next phone among the children of a node.

Most choices come to nothing. The hopeless ones are told from the node alone, and only the rest
are proposed as newcomers.
"""

import numpy as np

from harpynet.jit.intrinsics import either, prefetch
from harpynet.jit.kernel import helper
from harpynet.network.network import Tables
from harpynet.search.newcomers import admit_newcomers, propose
from harpynet.search.paths import find_cutoff
from harpynet.search.tokens import cost_of, plus
from harpynet.search.tree import children_of, first_arc_of
from harpynet.search.workspace import NONE, Hmms, Rules, Shortage, Work

BATCH = 512  # choices that are weighed together
LEAD = 6  # how many forks ahead the children are fetched
CROWD = 2**14  # new paths beyond k, from which k is enforced in the middle of a frame


@helper
def room_for(work: Work, token: int, phone: int) -> int:
    """How much more a token could pay, and still begin the phone within the beam."""
    return work.tally.cutoff + work.tally.best - cost_of(token) - work.cheapest_entry[phone]


@helper
def add_fork(work: Work, token: int, node: int, context: int, spoken: int, ends_word: bool) -> None:
    if work.tally.n_forks == len(work.forks):
        work.tally.shortage = Shortage.FORKS
        return
    fork = work.forks[np.uint32(work.tally.n_forks)]
    fork.token, fork.node, fork.context = token, node, context
    fork.spoken, fork.ends_word = spoken, ends_word
    work.tally.n_forks += room_for(work, token, spoken) > 0
    prefetch(work.nodes, node)


@helper
def branch_out(tables: Tables, hmms: Hmms, rules: Rules, work: Work) -> None:
    """Propose what each fork may choose, and admit all the frame's newcomers."""
    tally, done = work.tally, np.uint32(0)
    while done < tally.n_forks or tally.n_newcomers > tally.n_settled:
        n_choices = 0
        while done < tally.n_forks and n_choices < BATCH:
            _fetch_children(tables, work, min(done + LEAD, tally.n_forks - 1))
            n_choices = _list_choices(tables, rules, work, done, n_choices)
            done = np.uint32(done + 1)
        for index in range(n_choices):
            choice = work.choices[index]
            fork, child = work.forks[choice.fork], work.nodes[choice.child]
            token, context, spoken = plus(fork.token, child.cost), fork.context, fork.spoken
            step = (child.place, choice.child, child.phone, child.position)
            propose(tables, hmms, rules, work, token, context, spoken, step, fork.ends_word)
        admit_newcomers(tables, hmms, rules, work)
        _thin_crowd(rules, work)


@helper
def _fetch_children(tables: Tables, work: Work, fork: int) -> None:
    node = work.nodes[work.forks[np.uint32(fork)].node]
    prefetch(work.nodes, node.first_child)
    prefetch(work.nodes, node.first_child + 2)
    prefetch(tables.arcs, either(node.first_child == NONE, first_arc_of(node.place), 0))


@helper
def _list_choices(tables: Tables, rules: Rules, work: Work, index: int, n_choices: int) -> int:
    """Add the children that a fork has room for to the choices, and return their new count."""
    fork, count = work.forks[np.uint32(index)], np.uint32(n_choices)
    room = room_for(work, fork.token, fork.spoken)
    children = children_of(tables, work, rules.lm_weight, fork.node)
    if n_choices + children.stop - children.start > len(work.choices):
        work.tally.shortage = Shortage.CHOICES
        return n_choices
    for number in children:  # cheapest first
        child = work.nodes[np.uint32(number)]
        if child.cost >= room:
            break
        has_room = child.cost + work.ahead[child.phone] < room
        work.choices[count].fork, work.choices[count].child = index, number
        count = np.uint32(count + has_room)
    return np.int64(count)  # type: ignore[return-value]


@helper
def _thin_crowd(rules: Rules, work: Work) -> None:
    """Any of thousands of word pieces may follow any other. Where a model is unsure, the pairs
    would fill the memory before the frame's end came to prune them."""
    if work.tally.n_new > CROWD + 4 * rules.max_active:
        work.tally.cutoff = min(work.tally.cutoff, find_cutoff(rules, work)[1])
