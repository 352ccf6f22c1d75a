"""One frame of the beam search.

A path is one phone ahead of itself: while the HMM of a phone runs, the path has already chosen
the next. That is how each HMM gets both its neighbours, across word boundaries too.

    place (chosen):   K      AE       T       S       IH     ...
    unit (spoken):         K(·,AE) AE(K,T) T(AE,S) S(T,IH)
                                          ^ the word "cat" ends here, in the automaton

A path that leaves its HMM so has a phone to speak, and must choose the one after. In a word's
tail there is one choice. At a fork there are several. Each choice makes a newcomer (newcomers.py).
"""

import numpy as np

from harpynet.arrays import Float32Array, Int64Array, UInt32Array
from harpynet.jit.kernel import by_reference, either, helper, kernel, prefetch
from harpynet.models.units import ALONE, INTERNAL, WORD_FINAL
from harpynet.network.network import (
    END,
    FIRST_PRONUNCIATION,
    IN_PAUSE,
    OPENING_PAUSE,
    PAUSE_AHEAD,
    Tables,
)
from harpynet.search.hypothesis import BOUNDARY, PHONE, STATE, recombined, traced, traced_word
from harpynet.search.look_ahead import Block, fill_outlook, least_of_each_phone, quantise
from harpynet.search.newcomers import add_fork, branch_out, context_after, propose, room_for
from harpynet.search.paths import (
    WIDENING,
    bucket_of,
    end_frame,
    find_cutoff,
    find_exits,
    hash_survivors,
    new_side,
    old_side,
    step_hmms,
)
from harpynet.search.tokens import DEAD, OUT_OF_REACH, cost_of, plus, weighted
from harpynet.search.tree import (
    children_of,
    is_tail,
    root_of,
    tail_place,
    tail_spelling,
    tail_state,
)
from harpynet.search.workspace import NONE, Detail, Hmms, Rules, Shortage, Work

AFTER_PAUSE = -1  # the context of a word end that has no phone left to speak


@kernel
def advance(
    tables: Tables,
    hmms: Hmms,
    rules: Rules,
    work: Work,
    start: int,
    costs: Float32Array,
    block: Block,
    log: np.ndarray,
) -> int:
    """Consume a frame for each row of the log, and return how many.

    Fewer than all means that something ran short. The costs have one more row, to look ahead at,
    unless the audio ends.
    """
    tables, hmms, rules = by_reference(tables), by_reference(hmms), by_reference(rules)
    work, tally = by_reference(work), work.tally
    for frame in range(len(log)):
        n_traces, tally.shortage = tally.n_traces, Shortage.NOTHING

        load_frame(hmms, rules, work, costs, block, frame)
        step_hmms(hmms, work)
        tally.cutoff = _entry_cutoff(rules, work)
        hash_survivors(work)
        find_exits(work)
        _sort_exits(tables, work)
        _leave_pauses(tables, hmms, rules, work, start)
        _leave_phones(tables, hmms, rules, work)
        _begin_words(tables, hmms, rules, work)
        branch_out(tables, hmms, rules, work)
        if rules.detail == Detail.STATES:
            _trace_states(work)

        if tally.shortage != Shortage.NOTHING:
            tally.n_traces = n_traces
            return frame
        end_frame(rules, work)
        log[frame].best, log[frame].width = tally.best, tally.old_cutoff - tally.best
        log[frame].least, log[frame].active = block.least[frame], tally.n_live
    return len(log)


@kernel
def list_endings(
    paths: np.ndarray,
    live: UInt32Array,
    states: np.ndarray,
    matrices: np.ndarray,
    lm_weight: float,
    tokens: Int64Array,
) -> int:
    """Count and list the tokens with which live paths could end now, in a final state."""
    count = 0
    for index in live:
        path = paths[index]
        if not is_tail(path.place) or tail_spelling(path.place) >= FIRST_PRONUNCIATION:
            continue
        state, transitions = states[tail_state(path.place)], matrices[path.matrix].transitions
        if state.final_cost == np.inf:
            continue
        token = path.tokens[0] + transitions[0, -1]
        for last in range(1, len(path.tokens)):
            token = min(token, path.tokens[last] + transitions[last, -1])
        owed = weighted(state.final_cost, lm_weight) - weighted(state.least_cost, lm_weight)
        tokens[count] = plus(token, owed)
        count += cost_of(tokens[count]) < OUT_OF_REACH
    return count


@helper
def load_frame(
    hmms: Hmms, rules: Rules, work: Work, costs: Float32Array, block: Block, frame: int
) -> None:
    following = min(frame + 1, len(costs) - 1)
    quantise(costs[frame], block.least[frame], work.costs)
    fill_outlook(rules, work, costs[following], block.least[following])
    least_of_each_phone(work.outlook, hmms.entry_runs, work.cheapest_entry)
    for phone in range(len(work.ahead)):
        work.ahead[phone] = block.ahead[frame, phone] * rules.look_ahead
    work.tally.n_forks = work.tally.n_newcomers = work.tally.n_settled = 0


@helper
def _entry_cutoff(rules: Rules, work: Work) -> int:
    """Where k has just tightened the beam, it would soon drop newcomers far beyond that."""
    best, cutoff = find_cutoff(rules, work)
    if work.tally.frame == 0:
        return cutoff
    return min(cutoff, best + work.tally.old_cutoff - work.tally.best + WIDENING)


@helper
def _sort_exits(tables: Tables, work: Work) -> None:
    """Set the exits from pauses apart. Of the others, keep those that can afford their chosen
    phone, and start fetching what they will read."""
    paths, n_exits, n_pause_exits = work.paths[old_side(work)], np.uint32(0), np.uint32(0)
    for index in range(work.tally.n_exits):
        token, source = work.exits[index].token, work.exits[index].path
        path, kept, apart = paths[source], work.exits[n_exits], work.pause_exits[n_pause_exits]
        prefetch(work.nodes, path.node)
        tail = either(is_tail(path.place), path.place, 0)
        prefetch(tables.spelling, tail_spelling(tail))
        prefetch(tables.states, tail_state(tail))
        kept.token, kept.path = apart.token, apart.path = token, source
        in_pause, affords = _is_in_pause(path.place), room_for(work, token, path.phone) > 0
        n_exits = np.uint32(n_exits + (affords > in_pause))
        n_pause_exits = np.uint32(n_pause_exits + in_pause)
    work.tally.n_exits, work.tally.n_pause_exits = n_exits, n_pause_exits


@helper
def _leave_pauses(tables: Tables, hmms: Hmms, rules: Rules, work: Work, start: int) -> None:
    """After a pause no phone is waiting to be spoken, so a path chooses two in one frame."""
    silence = tables.spelling[IN_PAUSE]
    _clear_word_ends(work)
    if work.tally.frame == 0:
        _add_word_end(tables, rules, work, 0, start, AFTER_PAUSE)
    for exit in work.pause_exits[: work.tally.n_pause_exits]:
        place = work.paths[old_side(work), exit.path].place
        token = plus(exit.token, -_advance_payment(tables, rules, tail_state(place)))
        token = plus(token, rules.pause_cost if tail_spelling(place) == IN_PAUSE else 0)
        token = traced(work, token, BOUNDARY, silence)
        _add_word_end(tables, rules, work, token, tail_state(place), AFTER_PAUSE)
    _pause(tables, hmms, rules, work)
    _back_off(tables, rules, work)

    n_ends = work.tally.n_pause_ends = work.tally.n_ends
    for end in work.ends[1:n_ends]:
        for index in children_of(tables, work, rules.lm_weight, root_of(tables, work, end.state)):
            child = work.nodes[index]
            token = plus(end.token, child.cost)
            if cost_of(token) >= work.tally.cutoff + work.tally.best:
                break
            if room_for(work, token, child.phone) > 0:
                if rules.detail > Detail.WORDS:
                    token = traced(work, token, PHONE, child.phone)
                context = context_after(tables, silence, child.phone, child.position)
                _go_on(tables, hmms, rules, work, token, child.place, index, context, child.phone)


@helper
def _leave_phones(tables: Tables, hmms: Hmms, rules: Rules, work: Work) -> None:
    paths = work.paths[old_side(work)]
    for index in range(work.tally.n_exits):
        token, path = work.exits[index].token, paths[work.exits[index].path]
        if path.ends_word or rules.detail > Detail.WORDS:
            token = traced(work, token, BOUNDARY if path.ends_word else PHONE, path.phone)
        _go_on(tables, hmms, rules, work, token, path.place, path.node, path.context, path.phone)


@helper
def _go_on(
    tables: Tables,
    hmms: Hmms,
    rules: Rules,
    work: Work,
    token: int,
    place: int,
    node: int,
    context: int,
    phone: int,
) -> None:
    """Choose the phone after the one at `place`, or end the word if that was its last."""
    if not is_tail(place):
        add_fork(work, token, node, context, phone, False)
        return
    state, at = tail_state(place), tail_spelling(place)
    if at == PAUSE_AHEAD:
        _enter_pause(tables, hmms, rules, work, token, state)
    elif tables.spelling[at + 1] != END:
        position = WORD_FINAL if tables.spelling[at + 2] == END else INTERNAL
        step = (place + 1, NONE, tables.spelling[at + 1], position)
        propose(tables, hmms, rules, work, token, context, phone, step, False)
    elif cost_of(token) + min(rules.word_penalty, 0) < work.tally.best + rules.word_beam:
        token = token if tables.states[state].mid_word else plus(token, rules.word_penalty)
        if cost_of(token) < work.tally.best + rules.word_beam:
            token = traced_word(work, token, at, tables.word_at[at], state)
            _add_word_end(tables, rules, work, token, state, context)


@helper
def _begin_words(tables: Tables, hmms: Hmms, rules: Rules, work: Work) -> None:
    """Each word end chooses what follows it, and so can speak its last phone."""
    _pause(tables, hmms, rules, work)
    _back_off(tables, rules, work)
    for end in work.ends[work.tally.n_pause_ends : work.tally.n_ends]:
        root, phone = root_of(tables, work, end.state), tables.context_phone[end.context]
        add_fork(work, end.token, root, end.context, phone, True)


@helper
def _pause(tables: Tables, hmms: Hmms, rules: Rules, work: Work) -> None:
    """A pause may follow any word or pause, and leaves the automaton's state as it is."""
    for end in work.ends[work.tally.n_pause_ends : work.tally.n_ends]:
        state = tables.states[end.state]
        if state.mid_word or state.least_cost == np.inf:
            continue
        token = plus(end.token, _advance_payment(tables, rules, end.state))
        if end.context == AFTER_PAUSE:
            _enter_pause(tables, hmms, rules, work, token, end.state)
        else:
            step = (tail_place(end.state, PAUSE_AHEAD), NONE, tables.spelling[IN_PAUSE], ALONE)
            spoken = tables.context_phone[end.context]
            propose(tables, hmms, rules, work, token, end.context, spoken, step, True)


@helper
def _enter_pause(
    tables: Tables, hmms: Hmms, rules: Rules, work: Work, token: int, state: int
) -> None:
    silence = tables.spelling[IN_PAUSE]
    context = context_after(tables, silence, silence, ALONE)
    place = tail_place(state, IN_PAUSE if work.tally.frame else OPENING_PAUSE)
    propose(tables, hmms, rules, work, token, context, silence, (place, NONE, silence, ALONE), True)


@helper
def _is_in_pause(place: int) -> bool:
    at = tail_spelling(place)
    return is_tail(place) & (at >= IN_PAUSE) & (at < FIRST_PRONUNCIATION)


@helper
def _advance_payment(tables: Tables, rules: Rules, state: int) -> int:
    """What a pausing path pays in advance, to compete fairly with those inside a word."""
    return weighted(tables.states[state].least_cost, rules.lm_weight)


@helper
def _back_off(tables: Tables, rules: Rules, work: Work) -> None:
    """Add the word ends that backing off reaches. Longest histories go first, so that all who
    meet in a shorter one have recombined before it backs off in its turn."""
    first, top = work.tally.n_pause_ends, 0
    for end in work.ends[first : work.tally.n_ends]:
        top = max(top, end.level)
    for level in range(top, 0, -1):
        for end in work.ends[first : work.tally.n_ends]:
            if end.level == level:
                state = tables.states[end.state]
                token = plus(end.token, weighted(state.backoff_cost, rules.lm_weight))
                _add_word_end(tables, rules, work, token, state.backoff_target, end.context)


@helper
def _clear_word_ends(work: Work) -> None:
    for end in work.ends[1 : work.tally.n_ends]:
        work.end_buckets[_end_bucket(end.state, end.context)] = NONE
    work.tally.n_ends = work.tally.n_pause_ends = 1


@helper
def _end_bucket(state: int, context: int) -> np.uint64:
    return bucket_of(state, context, 64 - 10)


@helper
def _add_word_end(
    tables: Tables, rules: Rules, work: Work, token: int, state: int, context: int
) -> None:
    bucket = _end_bucket(state, context)
    index = work.end_buckets[bucket]
    while index != NONE:
        end = work.ends[index]
        if end.state == state and end.context == context:
            end.token = recombined(work, rules, end.token, token)
            return
        index = end.chain
    if work.tally.n_ends == len(work.ends):
        work.tally.shortage = Shortage.WORD_ENDS
        return
    end = work.ends[work.tally.n_ends]
    end.token, end.state, end.context = token, state, context
    end.level = tables.states[state].level
    end.chain, work.end_buckets[bucket] = work.end_buckets[bucket], work.tally.n_ends
    work.tally.n_ends += 1
    prefetch(work.roots, state)
    prefetch(tables.states, tables.states[state].backoff_target)


@helper
def _trace_states(work: Work) -> None:
    for index in range(1, work.tally.n_new):
        path = work.paths[new_side(work), index]
        for state in range(len(path.tokens)):
            if work.ranks[index] < OUT_OF_REACH and path.tokens[state] < DEAD:
                path.tokens[state] = traced(work, path.tokens[state], STATE, path.columns[state])
