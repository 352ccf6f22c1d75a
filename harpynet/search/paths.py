"""The active-path table: stepping its HMMs, pruning them, and entering new ones.

There are two tables. A frame reads the old one and writes the new one, so a frame that runs
out of room can be run again. A hash on (place, unit) finds the path that a newcomer must beat.
"""

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.kernel import helper
from harpynet.network.network import Tables
from harpynet.search.tokens import DEAD, OUT_OF_REACH, PER_NAT, cost_of, least_of, plus
from harpynet.search.traces import recombined
from harpynet.search.workspace import HISTOGRAM_BINS, NONE, Hmms, Rules, Shortage, Work

WIDENING = 8 * PER_NAT  # how far past the last frame's cutoff a path may try its luck


@helper
def old_side(work: Work) -> int:
    return work.tally.frame & 1


@helper
def new_side(work: Work) -> int:
    return 1 - old_side(work)


@helper
def step_hmms(hmms: Hmms, work: Work) -> None:
    """Move every old path on by one frame (the Viterbi step), and note those that can leave."""
    old, old_ranks = work.paths[old_side(work)], work.ranks[old_side(work)]
    new, new_ranks = work.paths[new_side(work)], work.ranks[new_side(work)]
    cutoff, n_new, n_exits = work.tally.old_cutoff, np.uint32(1), np.uint32(0)
    exit_cutoff = min(cutoff + WIDENING, OUT_OF_REACH)
    for index in range(1, work.tally.n_old):
        if old_ranks[index] >= cutoff:
            continue
        new[n_new] = old[index]
        before, path = old[index].tokens, new[n_new]
        transitions, n_states = hmms.transitions[path.matrix], len(before)

        rank, leaving = OUT_OF_REACH, DEAD
        for state in range(n_states):
            token = DEAD
            for source in range(state + 1):
                token = min(token, before[source] + transitions[source, state])
            token = plus(token, work.costs[path.columns[state]])
            path.tokens[state] = token if cost_of(token) < OUT_OF_REACH else DEAD
            rank = min(rank, cost_of(token) + work.guesses[path.columns[state]])
            leaving = min(leaving, before[state] + transitions[state, n_states])

        new_ranks[n_new] = rank + work.ahead[path.phone]
        n_new = np.uint32(n_new + 1)
        # Always written and sometimes counted, because a branch here would be unpredictable.
        work.exits[n_exits].token, work.exits[n_exits].path = leaving, index
        n_exits = np.uint32(n_exits + (cost_of(leaving) < exit_cutoff))
    work.tally.n_new, work.tally.n_exits = n_new, n_exits


@helper
def find_cutoff(rules: Rules, work: Work) -> tuple[int, int]:
    """The new paths' best rank, and the rank from which they are pruned."""
    ranks = work.ranks[new_side(work), 1 : work.tally.n_new]
    best = min(least_of(ranks), OUT_OF_REACH)
    cutoff = min(best + rules.beam, OUT_OF_REACH)
    if len(ranks) > rules.max_active:
        cutoff = _cutoff_keeping(ranks, work.histogram, best, cutoff, rules.max_active)
    return best, cutoff


@helper
def _cutoff_keeping(ranks: Int32Array, histogram: Int32Array, best: int, high: int, k: int) -> int:
    """Lower the cutoff until at most k ranks are under it, or only those tied for best.

    A histogram finds the bin of the k-th rank. If much is in that bin, it is divided again.
    """
    low, room = best, k
    while True:
        shift = 0
        while (high - low - 1) >> shift >= HISTOGRAM_BINS:
            shift += 1
        histogram.fill(0)
        for rank in ranks:
            histogram[(rank - low) >> shift if low <= rank < high else HISTOGRAM_BINS] += 1
        full = 0
        while full < HISTOGRAM_BINS and histogram[full] <= room:
            room -= histogram[full]
            full += 1
        if full == HISTOGRAM_BINS:
            return high
        low += full << shift
        if shift == 0 or room <= k // 32:
            return max(low, best + 1)
        high = min(high, low + (1 << shift))


@helper
def keep_survivors(work: Work) -> None:
    """Close up the new table over its pruned paths, and hash the rest."""
    paths, ranks = work.paths[new_side(work)], work.ranks[new_side(work)]
    cutoff, count = work.tally.cutoff, np.uint32(1)
    for index in range(1, work.tally.n_new):
        paths[count], ranks[count] = paths[index], ranks[index]
        count = np.uint32(count + (ranks[index] < cutoff))
    work.tally.n_new = count

    bits = 9
    while 1 << bits < 4 * count:
        bits += 1
    work.tally.hash_shift = 64 - bits
    work.path_buckets[: 1 << bits].fill(NONE)
    for index in range(1, count):
        path = paths[index]
        bucket = bucket_of(path.place, path.unit, 64 - bits)
        path.chain, work.path_buckets[bucket] = work.path_buckets[bucket], index


@helper
def bucket_of(major: int, minor: int, shift: int) -> np.uint64:
    return np.uint64((major + minor * 0x2545F4914F6CDD1D) * 0x61C8864680B583EB) >> np.uint64(shift)


@helper
def context_after(tables: Tables, left: int, phone: int, position: int) -> int:
    return tables.context_of[position, tables.phone_class[left], phone]


@helper
def enter(
    tables: Tables,
    hmms: Hmms,
    rules: Rules,
    work: Work,
    token: int,
    context: int,
    step: tuple[int, int, int, int],
    ends_word: bool,
) -> None:
    """Start the HMM of the phone in `context`, now that `step` has chosen its right neighbour.

    `step` is that neighbour's (place, node, phone, position in its word). The token pays for
    this frame before it is tested, so most newcomers never reach the table.
    """
    place, node, phone, position = step
    spoken, repeat = tables.context_phone[context], hmms.entry_column.shape[1] - 1
    right = repeat if phone == spoken else tables.phone_class[phone]
    column = hmms.entry_column[context, right]
    token = plus(token, work.costs[column])
    rank = cost_of(token) + work.guesses[column] + work.ahead[phone]
    if rank >= work.tally.cutoff:
        return
    paths, ranks = work.paths[new_side(work)], work.ranks[new_side(work)]
    unit = tables.context_unit[context, right]
    bucket = bucket_of(place, unit, work.tally.hash_shift)
    index = work.path_buckets[bucket]
    while index != NONE:
        path = paths[index]
        if (path.place == place) & (path.unit == unit):
            path.tokens[0] = recombined(work, rules, path.tokens[0], token)
            ranks[index] = min(ranks[index], rank)
            return
        index = path.chain

    index = np.uint32(work.tally.n_new)
    if index == len(paths):
        work.tally.shortage = Shortage.PATHS
        return
    path = paths[index]
    path.place, path.node, path.unit, path.ends_word = place, node, unit, ends_word
    path.context = context_after(tables, spoken, phone, position)
    path.matrix, path.phone = tables.unit_matrix[unit], phone
    for state in range(len(path.tokens)):
        path.tokens[state] = token if state == 0 else DEAD
        path.columns[state] = hmms.columns[unit, state]
    ranks[index] = rank
    work.tally.cutoff = min(work.tally.cutoff, rank + rules.beam)
    path.chain, work.path_buckets[bucket] = work.path_buckets[bucket], index
    work.tally.n_new += 1
