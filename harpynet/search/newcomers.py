"""Newcomers: paths about to start an HMM. Each is proposed, and later admitted to the table.

A newcomer pays for its first frame before it is tested, so most never get that far. Those that
do are admitted together, which lets the processor fetch their units side by side.
"""

import numpy as np

from harpynet.jit.intrinsics import either, prefetch
from harpynet.jit.kernel import helper
from harpynet.network.network import Tables
from harpynet.search.paths import bucket_of, new_side
from harpynet.search.tokens import DEAD, OUT_OF_REACH, cost_of, plus, trace_of
from harpynet.search.traces import recombined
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
