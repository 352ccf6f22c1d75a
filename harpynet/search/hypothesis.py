"""Reads a path's words, phones and states back from its traces. Times are frame numbers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Int32Array, Int64Array
from harpynet.network.network import Network
from harpynet.search.tokens import PER_NAT
from harpynet.search.traces import BOUNDARY, PHONE, STATE, WORD
from harpynet.search.workspace import NONE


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
    previous, chain = traces["previous"], []
    while last != NONE:
        chain.append(last)
        last = previous.item(last)
    return traces.take(chain[::-1])


def read_back(
    network: Network, path: np.ndarray, offsets: Int64Array, cost: float, complete: bool
) -> Hypothesis:
    """`offsets` has what the search had taken off the costs by each frame, and by the end."""
    kinds, frames, labels = path["kind"], path["frame"], path["label"]
    n_frames = len(offsets) - 1

    # A word runs from the last boundary before its trace to the first one after it.
    words = path.compress(kinds == WORD)
    boundaries = np.concatenate([[0], frames[kinds == BOUNDARY], [n_frames]])
    passed = np.cumsum(kinds == BOUNDARY)[kinds == WORD]
    names = [network.words[word] for word in network.tables.word_at[words["label"]].tolist()]
    costs = (words["cost"] + offsets[words["frame"]]) / PER_NAT
    arcs = (words[field].tolist() for field in ("label", "state", "frame"))

    # Of two phones said to begin on one frame, the first only marked the end of a pause.
    begins: dict[int, int] = {}
    paid: dict[int, float] = {}
    if PHONE in kinds or not names:
        marks = (kinds == BOUNDARY) | (kinds == PHONE)
        starts, so_far = frames[marks].tolist(), path["cost"][marks] + offsets[frames[marks]]
        begins = {0: network.silence} | dict(zip(starts, labels[marks].tolist(), strict=True))
        paid = dict(zip(starts, (so_far / PER_NAT).tolist(), strict=True)) | {0: 0.0}
    phones = [network.phones[phone] for phone in begins.values()]
    return Hypothesis(
        words=tuple(map(Span, names, boundaries[passed].tolist(), boundaries[passed + 1].tolist())),
        cost=cost,
        complete=complete,
        route=tuple(map(Step, *arcs, costs.tolist())),
        n_frames=n_frames,
        n_pauses=len(set(range(1, len(boundaries) - 2)).difference(passed.tolist())),
        phones=tuple(map(Span, phones, begins, [*begins, n_frames][1:])),
        phone_costs=tuple(paid[frame] for frame in begins),
        columns=network.columns[labels[kinds == STATE]],
    )
