"""One frame of the beam search.

A path is one phone ahead of itself: while the HMM of a phone runs, the path has already chosen
the next. That is how each HMM gets both its neighbours, across word boundaries too.

    place (chosen):   K      AE       T       S       IH     ...
    unit (spoken):         K(·,AE) AE(K,T) T(AE,S) S(T,IH)
                                          ^ the word "cat" ends here, in the automaton
"""

import numpy as np

from harpynet.acoustic.units import ALONE, INTERNAL, WORD_FINAL
from harpynet.kernel import helper, kernel
from harpynet.network.network import (
    END,
    FIRST_PRONUNCIATION,
    IN_PAUSE,
    OPENING_PAUSE,
    PAUSE_AHEAD,
    Tables,
)
from harpynet.search.look_ahead import Block, persistence
from harpynet.search.paths import (
    WIDENING,
    bucket_of,
    context_after,
    enter,
    find_cutoff,
    keep_survivors,
    new_side,
    old_side,
    step_hmms,
)
from harpynet.search.tokens import DEAD, IMPOSSIBLE, cost_of, plus, weighted
from harpynet.search.traces import BOUNDARY, PHONE, STATE, recombined, traced, traced_word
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
CROWD = 2**14  # new paths beyond k, from which k is enforced in the middle of a frame


@kernel
def advance(
    tables: Tables,
    hmms: Hmms,
    rules: Rules,
    work: Work,
    start: int,
    block: Block,
    log: np.ndarray,
) -> int:
    """Consume a frame for each row of the log, and return how many.

    Fewer than all means that something ran short.
    """
    tally = work.tally
    for frame in range(len(log)):
        n_traces, tally.shortage = tally.n_traces, Shortage.NOTHING

        load_frame(hmms, rules, work, block, frame)
        step_hmms(hmms, work)
        tally.cutoff = _entry_cutoff(rules, work)
        keep_survivors(work)
        _leave_pauses(tables, hmms, rules, work, start)
        _leave_phones(tables, hmms, rules, work)
        _begin_words(tables, hmms, rules, work)
        if rules.detail == Detail.STATES:
            _trace_states(work)

        if tally.shortage != Shortage.NOTHING:
            tally.n_traces = n_traces
            return frame
        tally.best, tally.old_cutoff = find_cutoff(rules, work)
        tally.frame, tally.n_old = tally.frame + 1, tally.n_new
        log[frame].best, log[frame].width = tally.best, tally.old_cutoff - tally.best
        log[frame].least, log[frame].active = block.least[frame], _count_active(work)
    return len(log)


@helper
def load_frame(hmms: Hmms, rules: Rules, work: Work, block: Block, frame: int) -> None:
    """Taking off the last frame's best keeps every cost small, however long the recording."""
    costs, best = block.costs[frame], work.tally.best
    for column in range(len(costs)):
        work.costs[column] = costs[column] - best
        work.guesses[column] = persistence(costs[column]) if rules.look_ahead else 0
    for phone in range(len(work.ahead)):
        work.ahead[phone] = block.ahead[frame, phone] if rules.look_ahead else 0
        cheapest = np.int32(IMPOSSIBLE)
        for column in hmms.entries[hmms.first_entry[phone] : hmms.first_entry[phone + 1]]:
            cheapest = min(cheapest, costs[column])
        guess = persistence(cheapest) if rules.look_ahead else 0
        work.cheapest_entry[phone] = cheapest + guess - best


@helper
def _entry_cutoff(rules: Rules, work: Work) -> int:
    """Where k has just tightened the beam, it would soon drop newcomers far beyond that."""
    best, cutoff = find_cutoff(rules, work)
    if work.tally.frame == 0:
        return cutoff
    return min(cutoff, best + work.tally.old_cutoff - work.tally.best + WIDENING)


@helper
def _leave_pauses(tables: Tables, hmms: Hmms, rules: Rules, work: Work, start: int) -> None:
    """After a pause no phone is waiting to be spoken, so a path chooses two in one frame."""
    silence = tables.spelling[IN_PAUSE]
    _clear_word_ends(work)
    if work.tally.frame == 0:
        _add_word_end(tables, rules, work, 0, start, AFTER_PAUSE)
    for exit in work.exits[: work.tally.n_exits]:
        place = work.paths[old_side(work), exit.path].place
        if _is_in_pause(place):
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
            context = context_after(tables, silence, child.phone, child.position)
            token = plus(end.token, child.cost)
            if _can_enter(tables, work, token, context):
                if rules.detail > Detail.WORDS:
                    token = traced(work, token, PHONE, child.phone)
                _go_on(tables, hmms, rules, work, token, child.place, index, context)
                _thin_crowd(rules, work)


@helper
def _leave_phones(tables: Tables, hmms: Hmms, rules: Rules, work: Work) -> None:
    for exit in work.exits[: work.tally.n_exits]:
        path, token = work.paths[old_side(work), exit.path], exit.token
        if _is_in_pause(path.place):
            continue
        if not _can_enter(tables, work, token, path.context):
            continue
        if path.ends_word or rules.detail > Detail.WORDS:
            kind = BOUNDARY if path.ends_word else PHONE
            token = traced(work, token, kind, tables.context_phone[path.context])
        _go_on(tables, hmms, rules, work, token, path.place, path.node, path.context)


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
) -> None:
    """Choose the phone after the one at `place`, or end the word if that was its last."""
    if not is_tail(place):
        _branch_out(tables, hmms, rules, work, token, node, context, False)
        return
    state, at = tail_state(place), tail_spelling(place)
    if at == PAUSE_AHEAD:
        _enter_pause(tables, hmms, rules, work, token, state)
    elif tables.spelling[at + 1] != END:
        position = WORD_FINAL if tables.spelling[at + 2] == END else INTERNAL
        step = (place + 1, NONE, tables.spelling[at + 1], position)
        enter(tables, hmms, rules, work, token, context, step, False)
    else:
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
        root = root_of(tables, work, end.state)
        _branch_out(tables, hmms, rules, work, end.token, root, end.context, True)
        _thin_crowd(rules, work)


@helper
def _thin_crowd(rules: Rules, work: Work) -> None:
    """Any of thousands of word pieces may follow any other. Where a model is unsure, the pairs
    would fill the memory before the frame's end came to prune them."""
    if work.tally.n_new > CROWD + 4 * rules.max_active:
        work.tally.cutoff = min(work.tally.cutoff, find_cutoff(rules, work)[1])


@helper
def _branch_out(
    tables: Tables,
    hmms: Hmms,
    rules: Rules,
    work: Work,
    token: int,
    node: int,
    context: int,
    ends_word: bool,
) -> None:
    room = work.tally.cutoff - cost_of(token) - work.cheapest_entry[tables.context_phone[context]]
    for index in children_of(tables, work, rules.lm_weight, node):
        child = work.nodes[index]
        if child.cost >= room:
            break
        step = (child.place, index, child.phone, child.position)
        enter(tables, hmms, rules, work, plus(token, child.cost), context, step, ends_word)


@helper
def _can_enter(tables: Tables, work: Work, token: int, context: int) -> bool:
    return cost_of(token) + work.cheapest_entry[tables.context_phone[context]] < work.tally.cutoff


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
            enter(tables, hmms, rules, work, token, end.context, step, True)


@helper
def _enter_pause(
    tables: Tables, hmms: Hmms, rules: Rules, work: Work, token: int, state: int
) -> None:
    silence = tables.spelling[IN_PAUSE]
    context = context_after(tables, silence, silence, ALONE)
    place = tail_place(state, IN_PAUSE if work.tally.frame else OPENING_PAUSE)
    enter(tables, hmms, rules, work, token, context, (place, NONE, silence, ALONE), True)


@helper
def _is_in_pause(place: int) -> bool:
    return is_tail(place) and IN_PAUSE <= tail_spelling(place) < FIRST_PRONUNCIATION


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
    work.end_buckets.fill(NONE)
    work.tally.n_ends = work.tally.n_pause_ends = 1


@helper
def _add_word_end(
    tables: Tables, rules: Rules, work: Work, token: int, state: int, context: int
) -> None:
    bucket = bucket_of(state, context, 64 - 10)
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


@helper
def _trace_states(work: Work) -> None:
    for path in work.paths[new_side(work), 1 : work.tally.n_new]:
        for state in range(len(path.tokens)):
            if path.tokens[state] < DEAD:
                path.tokens[state] = traced(work, path.tokens[state], STATE, path.columns[state])


@helper
def _count_active(work: Work) -> int:
    count = 0
    for index in range(1, work.tally.n_old):
        count += work.ranks[old_side(work), index] < work.tally.old_cutoff
    return count
