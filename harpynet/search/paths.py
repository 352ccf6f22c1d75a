"""The active-path table: stepping its HMMs, and pruning them.

There are two tables. A frame reads the old one and writes the new one, so a frame that runs
out of room can be run again. A hash on (place, unit) finds the path that a newcomer must beat.
"""

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.jit.kernel import either, helper, prefetch
from harpynet.search.tokens import DEAD, OUT_OF_REACH, PER_NAT, cost_of, least_of, plus
from harpynet.search.workspace import HISTOGRAM_BINS, NONE, Hmms, Rules, Work

WIDENING = 8 * PER_NAT  # how far past the last frame's cutoff a path may try its luck
_LEAD = 8  # how many paths ahead they are fetched


@helper
def old_side(work: Work) -> int:
    return work.tally.frame & 1


@helper
def new_side(work: Work) -> int:
    return 1 - old_side(work)


@helper
def step_hmms(hmms: Hmms, work: Work) -> None:
    """Move every live path on by one frame (the Viterbi step), and note what leaving costs.

    Taking off the last frame's best keeps every cost small, however long the recording.
    """
    old, new, tally = work.paths[old_side(work)], work.paths[new_side(work)], work.tally
    best, n_live = tally.best, tally.n_live
    for index in range(n_live):
        source = work.live[index]
        prefetch(old, work.live[np.uint32(min(index + _LEAD, n_live - 1))])
        new[index + 1] = old[source]
        before, columns, path = old[source].tokens, old[source].columns, new[index + 1]
        transitions, n_states = hmms.matrices[old[source].matrix].transitions, len(before)

        rank, leaving = OUT_OF_REACH, before[0] + transitions[0, n_states]
        for state in range(n_states):
            token = before[0] + transitions[0, state]
            for earlier in range(1, state + 1):
                token = min(token, before[earlier] + transitions[earlier, state])
            rank = min(rank, cost_of(token) - best + work.outlook[columns[state]])
            token = plus(token, work.costs[columns[state]] - best)
            path.tokens[state] = either(cost_of(token) < OUT_OF_REACH, token, DEAD)
            leaving = min(leaving, before[state] + transitions[state, n_states])

        work.ranks[index + 1] = rank + work.ahead[path.phone]
        work.leaving[index] = leaving
    tally.n_new = n_live + 1


@helper
def find_exits(work: Work) -> None:
    """List the old paths that can leave their HMMs."""
    cutoff, n_exits = min(work.tally.old_cutoff + WIDENING, OUT_OF_REACH), np.uint32(0)
    for index in range(work.tally.n_live):
        token, source = work.leaving[index], work.live[index]
        # Always written and sometimes counted, because a branch here would be unpredictable.
        work.exits[n_exits].token, work.exits[n_exits].path = token, source
        n_exits = np.uint32(n_exits + (cost_of(token) < cutoff))
    work.tally.n_exits = n_exits


@helper
def find_cutoff(rules: Rules, work: Work) -> tuple[int, int]:
    """The new paths' best rank, and the rank from which they are pruned."""
    ranks = work.ranks[1 : work.tally.n_new]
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
            is_counted = (low <= rank) & (rank < high)
            histogram[np.uint32(either(is_counted, (rank - low) >> shift, HISTOGRAM_BINS))] += 1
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
def hash_survivors(work: Work) -> None:
    """Let newcomers find the stepped paths that are within the beam. The rest are dropped, by
    adding OUT_OF_REACH to their ranks, and hashed to a spare bucket."""
    paths, ranks, cutoff = work.paths[new_side(work)], work.ranks, work.tally.cutoff
    bits = 6
    while 1 << bits < 4 * work.tally.n_new:
        bits += 1
    work.tally.hash_shift, spare = 64 - bits, 1 << bits
    for bucket in range(spare):
        work.path_buckets[bucket] = NONE
    for index in range(1, work.tally.n_new):
        path, survives = paths[index], ranks[index] < cutoff
        ranks[index] += either(survives, 0, OUT_OF_REACH)
        slot = np.uint32(either(survives, bucket_of(path.place, path.unit, 64 - bits), spare))
        path.chain, work.path_buckets[slot] = work.path_buckets[slot], index


@helper
def end_frame(rules: Rules, work: Work) -> None:
    """Prune the new paths, newcomers included, and make them the old ones."""
    tally, n_live = work.tally, np.uint32(0)
    best, cutoff = find_cutoff(rules, work)
    for index in range(1, tally.n_new):
        work.live[n_live] = index
        n_live = np.uint32(n_live + (work.ranks[index] < cutoff))
    tally.best, tally.old_cutoff = best, cutoff
    tally.frame, tally.n_old, tally.n_live = tally.frame + 1, tally.n_new, n_live


@helper
def bucket_of(major: int, minor: int, shift: int) -> np.uint64:
    return np.uint64((major + minor * 0x2545F4914F6CDD1D) * 0x61C8864680B583EB) >> np.uint64(shift)
