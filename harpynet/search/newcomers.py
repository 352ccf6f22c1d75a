"""Newcomers: paths about to start an HMM. Each is proposed, and later admitted to the table.

A newcomer pays for its first frame before it is tested, so most never get that far. Those that
do are admitted together, which lets the processor fetch their units side by side.
"""

import numpy as np

from harpynet.jit.kernel import either, helper, prefetch
from harpynet.network.network import Tables
from harpynet.search.hypothesis import recombined
from harpynet.search.paths import bucket_of, find_cutoff, new_side
from harpynet.search.tokens import DEAD, OUT_OF_REACH, cost_of, plus, trace_of
from harpynet.search.tree import children_of, first_arc_of
from harpynet.search.workspace import NONE, Hmms, Rules, Shortage, Work


@helper
def context_after(tables: Tables, left: int, phone: int, position: int) -> int:
    return tables.context_of[position, tables.phone_class[left], phone]


@helper
def propose(
    tables: Tables,
    hmms: Hmms,
    rules: Rules,
    work: Work,
    token: int,
    context: int,
    spoken: int,
    step: tuple[int, int, int, int],
    ends_word: bool,
) -> None:
    """Offer to start the HMM of the phone `spoken` in `context`, now that `step` has chosen its
    right neighbour. `step` is that neighbour's (place, node, phone, position in its word)."""
    tally, (place, node, phone, position) = work.tally, step
    repeat = hmms.entry_column.shape[1] - 1
    right = np.uint16(either(phone == spoken, repeat, tables.phone_class[phone]))
    column = hmms.entry_column[np.uint32(context), right]
    rank = min(cost_of(token) - tally.best + work.outlook[column] + work.ahead[phone], OUT_OF_REACH)
    token = plus(token, work.costs[column] - tally.best)

    count = np.uint32(tally.n_newcomers)
    if count == len(work.newcomers):
        tally.shortage = Shortage.NEWCOMERS
        return
    newcomer = work.newcomers[count]
    newcomer.token, newcomer.rank, newcomer.ends_word = token, rank, ends_word
    newcomer.context, newcomer.spoken, newcomer.right = context, spoken, right
    newcomer.place, newcomer.node, newcomer.phone, newcomer.position = place, node, phone, position
    tally.n_newcomers = count + 1


@helper
def admit_newcomers(tables: Tables, hmms: Hmms, rules: Rules, work: Work) -> None:
    """Each one recombines with the path that has its place and unit, or else becomes that path."""
    tally, paths, ranks = work.tally, work.paths[new_side(work)], work.ranks
    for index in range(_select(tables, hmms, work)):
        newcomer = work.newcomers[work.admitted[index]]
        if newcomer.rank >= tally.cutoff:
            continue
        bucket = bucket_of(newcomer.place, newcomer.unit, tally.hash_shift)
        found = _find(paths, work.path_buckets[bucket], newcomer)
        if found != NONE:
            paths[found].tokens[0] = recombined(work, rules, paths[found].tokens[0], newcomer.token)
            ranks[found] = min(ranks[found], newcomer.rank)
        elif tally.n_new == len(paths):
            tally.shortage = Shortage.PATHS
        else:
            added = np.uint32(tally.n_new)
            _start_hmm(tables, hmms, paths[added], newcomer)
            paths[added].chain, work.path_buckets[bucket] = work.path_buckets[bucket], added
            ranks[added], tally.n_new = newcomer.rank, added + 1
            tally.cutoff = min(tally.cutoff, newcomer.rank + rules.beam)
    tally.n_settled = tally.n_newcomers = tally.n_newcomers * rules.keeps_newcomers


@helper
def _select(tables: Tables, hmms: Hmms, work: Work) -> int:
    """Count and list the newcomers within the beam, and start fetching what each will need."""
    cutoff, shift, count = work.tally.cutoff, work.tally.hash_shift, np.uint32(0)
    for index in range(work.tally.n_settled, work.tally.n_newcomers):
        rank = work.newcomers[np.uint32(index)].rank
        work.admitted[count] = index
        count = np.uint32(count + (rank < cutoff))
    paths = work.paths[new_side(work)]
    for index in range(count):
        one = work.newcomers[work.admitted[index]]
        unit = one.unit = tables.context_unit[one.context, one.right]
        one.context = context_after(tables, one.spoken, one.phone, one.position)
        prefetch(paths, work.path_buckets[bucket_of(one.place, unit, shift)])
        prefetch(hmms.columns, unit)
        prefetch(tables.unit_matrix, unit)
        prefetch(work.traces, trace_of(one.token))
    return np.int64(count)  # type: ignore[return-value]


@helper
def _find(paths: np.ndarray, first: int, newcomer: np.record) -> np.uint32:
    """The path in a bucket's chain that has the newcomer's place and unit, or NONE."""
    index = np.uint32(first)
    while index != NONE:
        if (paths[index].place == newcomer.place) & (paths[index].unit == newcomer.unit):
            break
        index = paths[index].chain
    return index


@helper
def _start_hmm(tables: Tables, hmms: Hmms, path: np.record, newcomer: np.record) -> None:
    path.place, path.node, path.phone = newcomer.place, newcomer.node, newcomer.phone
    path.unit, path.matrix = newcomer.unit, tables.unit_matrix[newcomer.unit]
    path.context, path.ends_word = newcomer.context, newcomer.ends_word
    columns = hmms.columns[newcomer.unit]
    for state in range(len(path.tokens)):
        path.tokens[state] = newcomer.token if state == 0 else DEAD
        path.columns[state] = columns[state]


# ── Forks: paths that choose their next phone among the children of a node ────────────────────────
# Most choices come to nothing. The hopeless ones are told from the node alone, and only the rest
# are proposed as newcomers.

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
