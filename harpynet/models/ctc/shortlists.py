"""A CTC model's scores, kept as each frame's few likeliest labels.

Of a vocabulary's thousands of labels, nearly all are hopeless in any frame. A *shortlist* is a
row of the k best labels, best first, and then of their costs:

    ▁the  ▁The  <blank> … │ 0.2  1.9  3.4 …

The labels that it leaves out all get one cost, the frame's *floor*. A vocabulary of k labels or
fewer loses nothing.
"""

import math

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.jit.kernel import helper, kernel

WORST_COST = 1000.0  # nats, for a label of probability 0; some path must always be left
FEW_LABELS = 256
NEGLIGIBLE = 20.0  # nats under a probability, from which adding another leaves it as it is


def shortlists(scores: Float32Array, k: int, logarithmic: bool = True) -> Float32Array:
    """(frames, 2k) from (frames, labels) log-probabilities, or from probabilities."""
    rows = np.empty((len(scores), 2 * min(k, scores.shape[1])), np.float32)
    _choose(np.require(scores, np.float32, ["C", "W"]), logarithmic, rows)
    return rows


def labels_of(rows: Float32Array) -> Int32Array:
    return rows[:, : rows.shape[1] // 2].astype(np.int32)


def costs_of(rows: Float32Array) -> Float32Array:
    return rows[:, rows.shape[1] // 2 :]


@kernel
def _choose(scores: Float32Array, logarithmic: bool, rows: Float32Array) -> None:
    k = rows.shape[1] // 2
    for frame in range(len(scores)):
        labels, best = rows[frame, :k], rows[frame, k:]
        if k == scores.shape[1] <= FEW_LABELS:
            _rank_all(scores[frame], labels, best)
        else:
            _insert_best(scores[frame], labels, best)
        for place in range(k):
            cost = -best[place] if logarithmic else -np.log(best[place])
            best[place] = min(cost, WORST_COST)


@helper
def _insert_best(scores: Float32Array, labels: Float32Array, best: Float32Array) -> None:
    k, n_listed, last = len(best), 0, np.float32(0)
    for label, score in enumerate(scores):
        if n_listed < k or score > last:
            place = min(n_listed, k - 1)
            while place > 0 and best[place - 1] < score:
                labels[place], best[place] = labels[place - 1], best[place - 1]
                place -= 1
            labels[place], best[place] = label, score
            n_listed += 1
            last = best[k - 1]


@helper
def _rank_all(scores: Float32Array, labels: Float32Array, best: Float32Array) -> None:
    """For a small alphabet, since counting the labels that beat each one takes no branch."""
    places = best  # until the last loop
    places.fill(0)
    labels.fill(0)  # a NaN would leave a place empty
    for other in range(len(scores)):
        score = scores[other]
        for label in range(len(scores)):
            ties = (score == scores[label]) & (np.int32(other) < np.int32(label))
            places[label] += np.float32((score > scores[label]) | ties)
    for label in range(len(scores)):
        labels[np.uint32(places[label])] = label
    for place in range(len(scores)):
        best[place] = scores[np.uint32(labels[place])]


@kernel
def spread(
    rows: Float32Array, column_of_label: Int32Array, n_labels: int, costs: Float32Array
) -> None:
    """Fill (frames, columns) costs."""
    for frame in range(len(rows)):
        floor = _floor(rows[frame], n_labels)
        costs[frame].fill(floor)
        _add_listed(rows[frame], column_of_label, floor, costs[frame])


@kernel
def pick(
    rows: Float32Array,
    column_of_label: Int32Array,
    n_labels: int,
    columns: Int32Array,
    scratch: Float32Array,
    costs: Float32Array,
    best: Float32Array,
) -> None:
    """Fill only these columns' costs, and each frame's best. `scratch` has the worst cost in every
    column, of which the last is the cheaper of the two before it."""
    for frame in range(len(rows)):
        row = rows[frame]
        floor = _floor(row, n_labels)
        best[frame] = _add_listed(row, column_of_label, floor, scratch)
        scratch[-1] = min(scratch[-3], scratch[-2])
        for place in range(len(columns)):
            costs[frame, place] = min(scratch[columns[place]], floor)
        for place in range(len(row) // 2):
            scratch[column_of_label[np.int32(row[place])]] = WORST_COST


@kernel
def _floor(row: Float32Array, n_labels: int) -> np.float32:
    """As if the labels left out were together as likely as k of the last one listed."""
    k = len(row) // 2
    below_last = math.log(n_labels / k) if k < n_labels else WORST_COST
    return np.float32(min(row[-1] + below_last, WORST_COST))


@kernel
def _add_listed(
    row: Float32Array, column_of_label: Int32Array, floor: np.float32, costs: Float32Array
) -> np.float32:
    """The probabilities of labels that share a column add up. Returns the least cost."""
    k, least = len(row) // 2, floor
    for place in range(k):
        column, cost = column_of_label[np.int32(row[place])], row[k + place]
        if cost < min(floor, costs[column] + NEGLIGIBLE):
            costs[column] = -np.logaddexp(-costs[column], -cost) if costs[column] < floor else cost
            least = min(least, costs[column])
    return least
