"""A path's words, phones and states, and the traces that they are read from. Times are frame
numbers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Int32Array, Int64Array
from harpynet.jit.kernel import either, helper, kernel
from harpynet.network.network import Network
from harpynet.search.tokens import OUT_OF_REACH, PER_NAT, cost_of, trace_of, with_trace
from harpynet.search.workspace import NONE, Rules, Shortage, Work

# ── Traces: the records from which a path's words and times are read back ─────────────────────────
# Each trace points to an earlier one. A word is known one phone before it ends, so it leaves two
# traces: WORD when its last phone is chosen, and BOUNDARY when that phone is over. A pause leaves
# a BOUNDARY too. Where two paths with different words meet, a RIVAL trace remembers the loser.
# Those make the traces a lattice.

# The kinds of trace, with what the label of each holds.
START = 0
WORD = 1  # the index of the word's last phone in the spelling
BOUNDARY = 2  # the phone that begins here
PHONE = 3  # likewise, inside a word
STATE = 4  # the column that scored this frame
RIVAL = 5  # the loser's trace


@helper
def traced(work: Work, token: int, kind: int, label: int) -> int:
    """The token, with a new trace at the end of its history."""
    index = np.uint32(work.tally.n_traces)
    if index == len(work.traces):
        work.tally.shortage = Shortage.TRACES
        return with_trace(token, NONE)
    trace = work.traces[index]
    trace.kind, trace.label, trace.previous = kind, label, trace_of(token)
    trace.frame, trace.cost = work.tally.frame, cost_of(token)
    trace.history = work.traces[trace_of(token)].history
    work.tally.n_traces += 1
    return with_trace(token, index)


@helper
def traced_word(work: Work, token: int, spelling: int, word: int, state: int) -> int:
    token = traced(work, token, WORD, spelling)
    trace = work.traces[trace_of(token)]
    trace.state, trace.history = state, (trace.history + word + 1) * 0x9E3779B1
    return token


@helper
def recombined(work: Work, rules: Rules, one: int, other: int) -> int:
    """The cheaper of two tokens that have the same future."""
    winner, loser = min(one, other), max(one, other)
    margin = cost_of(loser) - cost_of(winner)
    are_rivals = work.traces[trace_of(winner)].history != work.traces[trace_of(loser)].history
    if either(are_rivals, margin, OUT_OF_REACH) < rules.lattice_beam:
        winner = traced(work, winner, RIVAL, trace_of(loser))
        work.traces[trace_of(winner)].cost = margin
    return winner


@kernel
def compact(traces: np.ndarray, slack: Int32Array, lattice_beam: int) -> int:
    """Drop the traces that no wanted path can use, and return how many are left.

    `slack` comes in as each wanted trace's distance from the best path, and OUT_OF_REACH for
    the others. It goes out as the kept traces' new indices. Their order does not change.
    """
    slack[NONE] = 0
    for index in range(len(slack) - 1, 0, -1):
        trace = traces[index]
        if slack[index] < OUT_OF_REACH:
            slack[trace.previous] = min(slack[trace.previous], slack[index])
            if trace.kind == RIVAL and slack[index] + trace.cost < lattice_beam:
                slack[trace.label] = min(slack[trace.label], slack[index] + trace.cost)
            elif trace.kind == RIVAL:
                trace.label = NONE

    new_index, count = slack, 1
    for index in range(1, len(slack)):
        trace = traces[index]
        if slack[index] == OUT_OF_REACH:
            new_index[index] = NONE
        elif trace.kind == RIVAL and trace.label == NONE:
            new_index[index] = new_index[trace.previous]
        else:
            trace.previous = new_index[trace.previous]
            if trace.kind == RIVAL:
                trace.label = new_index[trace.label]
            traces[count] = traces[index]
            new_index[index] = count
            count += 1
    return count


# ── Reading them back ─────────────────────────────────────────────────────────────────────────────


class Span(NamedTuple):
    """A word or a phone, over the frames from start up to end."""

    label: str
    start: int
    end: int


class Step(NamedTuple):
    """A word's arc through the automaton, taken as the word's last phone begins."""

    spelling: int  # the index of that phone
    state: int  # the arc's target
    frame: int
    cost: float  # of the path so far, with no look-ahead in it


@dataclass(frozen=True, eq=False)
class Hypothesis:
    words: tuple[Span, ...]
    cost: float
    complete: bool  # it ends in a final state; otherwise its cost includes look-ahead
    route: tuple[Step, ...]  # one for each word
    n_frames: int
    n_pauses: int  # those paid for: not the ones at the ends
    phones: tuple[Span, ...]  # pauses included; with Detail.PHONES or more
    phone_costs: tuple[float, ...]  # of the path as each begins, with language look-ahead in it
    columns: Int32Array  # (frames,) the model's column for each frame; with Detail.STATES

    @property
    def text(self) -> str:
        return " ".join(word.label for word in self.words)


def path_to(traces: np.ndarray, last: int) -> np.ndarray:
    """The traces of the best path to one of them, earliest first."""
    previous, chain = traces["previous"].data, []
    while last != NONE:
        chain.append(last)
        last = previous[last]
    return traces.take(chain[::-1])


def read_back(
    network: Network, path: np.ndarray, offsets: Int64Array, cost: float, complete: bool
) -> Hypothesis:
    """`offsets` has what the search had taken off the costs by each frame, and by the end."""
    n_frames, taken_off = len(offsets) - 1, offsets.data
    boundaries, passed, route, columns = [0], [], [], []
    begins, has_phones = {0: (network.silence, 0.0)}, False
    for kind, _, label, frame, steps, state, _ in path.tolist():
        if kind == STATE:
            columns.append(label)
        elif kind == WORD:
            route.append(Step(label, state, frame, (steps + taken_off[frame]) / PER_NAT))
            passed.append(len(boundaries) - 1)
        elif kind != RIVAL:
            # Of two phones said to begin on one frame, the first only marked the end of a pause.
            begins[frame] = label, (steps + taken_off[frame]) / PER_NAT if frame else 0.0
            has_phones |= kind == PHONE
            if kind == BOUNDARY:
                boundaries.append(frame)
    boundaries.append(n_frames)
    if route and not has_phones:
        begins = {}

    # A word runs from the last boundary before its trace to the first one after it.
    word_at = network.tables.word_at.data
    words = (
        Span(network.words[word_at[step.spelling]], boundaries[count], boundaries[count + 1])
        for step, count in zip(route, passed, strict=True)
    )
    phones = [network.phones[phone] for phone, _ in begins.values()]
    return Hypothesis(
        words=tuple(words),
        cost=cost,
        complete=complete,
        route=tuple(route),
        n_frames=n_frames,
        n_pauses=len(set(range(1, len(boundaries) - 2)).difference(passed)),
        phones=tuple(map(Span, phones, begins, [*begins, n_frames][1:])),
        phone_costs=tuple(paid for _, paid in begins.values()),
        columns=network.columns.take(np.array(columns, np.intp)),
    )
