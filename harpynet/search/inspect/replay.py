"""Replays one path against a finished search, to see where pruning would have dropped it.

The path's HMMs go one at a time through the search's own helpers, alone in a table with no beam,
and its words through the search's own prefix trees. That gives the rank that it would have had
in each frame, to compare with the best rank and the cutoff in the search's log. In the search,
other paths can share its HMM and keep it alive, so a path may have lasted longer than it says.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Float64Array, Int64Array, UInt16Array
from harpynet.jit.kernel import by_reference, kernel
from harpynet.language.automaton import NO_STATE
from harpynet.models.units import ALONE, WORD_FINAL, WORD_INITIAL
from harpynet.network.network import Tables, first_place
from harpynet.search import workspace
from harpynet.search.decoder import WORD_BEAM, Decoder
from harpynet.search.frame import load_frame
from harpynet.search.hypothesis import Hypothesis, Step
from harpynet.search.look_ahead import Block
from harpynet.search.newcomers import admit_newcomers, propose
from harpynet.search.paths import WIDENING, hash_survivors, step_hmms
from harpynet.search.tokens import OUT_OF_REACH, PER_NAT, cost_of, to_steps
from harpynet.search.tree import children_of, is_tail, root_of
from harpynet.search.workspace import NONE, Hmms, Rules, Work
from harpynet.settings import Pruning

_TREE_CACHE = 2**19  # nodes, for one word at a time; a root can have one for each word piece


class Replay(NamedTuple):
    """All are (frames,) nats."""

    behind: Float64Array  # the path's rank less the best
    needed: Float64Array  # the Δ that keeps it, which is more where a word ends
    width: Float64Array  # Δ, or less where k tightened the beam


class _Phone(NamedTuple):
    phone: int
    position: int
    start: int
    end: int
    paid: int  # the costs other than acoustic, look-ahead included, once it has been chosen
    at_word_end: int | None  # the same as its word ends, if it is a word's last


def replay(
    decoder: Decoder,
    costs: Sequence[Float32Array],
    path: Hypothesis,
    log: np.ndarray,
    forgiven: Float64Array,
) -> Replay:
    """`path` is complete and has its phones. `log` is of a search of these blocks of costs.
    `forgiven` has the nats to take off the path's cost in each frame."""
    network, hmms = decoder.network, decoder.hmms
    # Each other layout in memory would compile the kernels again.
    whole = np.ascontiguousarray(np.concatenate(costs), np.float32)
    block = decoder.look_ahead(whole)
    rules, work = decoder.rules(Pruning()), workspace.allocate(network.tables, hmms, _TREE_CACHE)

    # Each frame's least cost is left out of both the best and the path.
    best = np.cumsum(log["best"], dtype=np.int64) + PER_NAT * forgiven
    ranks, (word_ends, exits) = np.zeros(len(log)), np.full((2, len(log)), -np.inf)
    phones, left, acoustic = list(_phones(decoder, work, path, len(log))), network.silence, 0
    for spoken, chosen in itertools.pairwise(phones):
        if spoken.at_word_end is not None:
            last_best = best[spoken.start - 1] if spoken.start else 0
            before = max(spoken.start - 1, 0)
            word_ends[before] = max(word_ends[before], acoustic + spoken.at_word_end - last_best)
        is_pause = spoken.phone == network.silence and spoken.at_word_end is None
        around = (network.silence,) * 2 if is_pause else (left, chosen.phone)
        left_class = network.tables.phone_class[around[0]]
        context = network.tables.context_of[spoken.position, left_class, spoken.phone]
        frames = slice(spoken.start, spoken.end)
        hmm = int(context), around[1]
        rows = whole[spoken.start :], block.rows(spoken.start)
        cost = _step_alone(network.tables, hmms, rules, work, *rows, hmm, ranks[frames])
        paid = spoken.paid if is_pause else chosen.paid
        ranks[frames] += acoustic + paid
        left, acoustic = spoken.phone, acoustic + cost
        if spoken.end < len(log):  # the state that it leaves by need not be its HMM's best
            exits[spoken.end - 1] = acoustic + paid - WIDENING
    behind = np.maximum(ranks, exits) - best
    needed = np.maximum(behind, word_ends / WORD_BEAM)
    return Replay(behind / PER_NAT, needed / PER_NAT, log["width"] / PER_NAT)


@kernel
def _step_alone(
    tables: Tables,
    hmms: Hmms,
    rules: Rules,
    work: Work,
    costs: Float32Array,
    block: Block,
    hmm: tuple[int, int],
    ranks: Float64Array,
) -> int:
    """Enter the HMM of a (context, next phone), fill in its rank on each frame from then, and
    return the cost of leaving it after the last."""
    tables, hmms, rules = by_reference(tables), by_reference(hmms), by_reference(rules)
    work, tally, (context, phone) = by_reference(work), work.tally, hmm
    tally.best, tally.n_live, work.live[0] = 0, 0, 1
    tally.cutoff = tally.old_cutoff = OUT_OF_REACH
    for frame in range(len(ranks)):
        load_frame(hmms, rules, work, costs, block, frame)
        step_hmms(hmms, work)
        if frame == 0:
            hash_survivors(work)
            spoken, step = tables.context_phone[context], (0, NONE, phone, ALONE)
            propose(tables, hmms, rules, work, 0, context, spoken, step, False)
            admit_newcomers(tables, hmms, rules, work)
        ranks[frame] = work.ranks[1]
        tally.frame, tally.n_live = tally.frame + 1, tally.n_new - 1
    step_hmms(hmms, work)
    return cost_of(work.leaving[0])


def _phones(decoder: Decoder, work: Work, path: Hypothesis, n_frames: int) -> Iterator[_Phone]:
    """The path's phones and pauses, and then a pause of no length, which the last has chosen."""
    network, objective = decoder.network, decoder.objective
    spans = [(span.start, span.end) for span in path.phones] or [(0, n_frames)]
    starts = [start for start, _ in spans]
    state, paid, done = network.start, 0, 0

    def pauses(until: int) -> Iterator[_Phone]:
        nonlocal paid
        least = float(network.tables.states["least_cost"][state])
        for start, end in spans[done:until]:
            in_advance = int(to_steps(objective.lm_weight * least))
            yield _Phone(network.silence, ALONE, start, end, paid + in_advance, None)
            paid += int(to_steps(objective.pause_cost)) if start else 0

    for word, step in zip(path.words, path.route, strict=True):
        first = bisect.bisect_left(starts, word.start)
        yield from pauses(first)
        spelled, prices = _word_prices(network.tables, work, state, step, objective.lm_weight)
        is_piece = network.tables.states["mid_word"][step.state]
        total = paid + prices[-1] + (0 if is_piece else int(to_steps(objective.word_penalty)))
        for depth, (phone, price) in enumerate(zip(spelled, prices, strict=True)):
            is_last = depth == len(spelled) - 1
            position = WORD_INITIAL * (depth == 0) + WORD_FINAL * is_last
            yield _Phone(
                phone, position, *spans[first + depth], paid + price, total if is_last else None
            )
        state, paid, done = step.state, total, first + len(spelled)
    spans.append((n_frames, n_frames))
    yield from pauses(len(spans))


def _word_prices(
    tables: Tables, work: Work, state: int, step: Step, weight: float
) -> tuple[list[int], list[int]]:
    """A word's phones, and what a path has paid for the word on choosing each."""
    arcs, spelling = tables.arcs, tables.spelling
    start = first_place(tables, step.spelling)
    spelled = spelling[start : step.spelling + 1].copy()

    ways, backed_off = [], 0
    while state != NO_STATE:
        first, end, backoff_target, backoff_cost, *_ = tables.states[state].item()
        arc = bisect.bisect_left(arcs["spelling"], start, first, end)
        while arc < end and arcs["spelling"][arc] == start:
            if arcs["target"][arc] == step.state:
                price = backed_off + int(to_steps(weight * arcs["cost"].item(arc)))
                ways.append((price, backed_off, state))
            arc += 1
        state, backed_off = backoff_target, backed_off + int(to_steps(weight * backoff_cost))
    price, backed_off, state = min(ways, key=lambda way: way[0])

    paid = np.zeros(len(spelled) - 1, np.int64)
    _walk_tree(tables, work, float(weight), state, spelled, paid)
    return spelled.tolist(), [*(backed_off + paid).tolist(), price]


@kernel
def _walk_tree(
    tables: Tables, work: Work, lm_weight: float, state: int, phones: UInt16Array, paid: Int64Array
) -> None:
    """Fill in the language look-ahead that is paid by each phone of a word but its last."""
    work.tally.n_nodes, work.roots[state] = 1, NONE
    node, total = root_of(tables, work, state), 0
    for depth in range(len(paid)):
        if not is_tail(work.nodes[node].place):
            for index in children_of(tables, work, lm_weight, node):
                child = work.nodes[index]
                if child.phone == phones[depth] and not child.position & WORD_FINAL:
                    node, total = index, total + child.cost
                    break
        paid[depth] = total
