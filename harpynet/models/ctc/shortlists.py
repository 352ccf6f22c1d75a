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
from harpynet.jit.kernel import kernel

WORST_COST = 1000.0  # nats, for a label of probability 0; some path must always be left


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
        labels, best, n_listed = rows[frame, :k], rows[frame, k:], 0
        last = np.float32(0)
        for label, score in enumerate(scores[frame]):
            if n_listed < k or score > last:
                place = min(n_listed, k - 1)
                while place > 0 and best[place - 1] < score:
                    labels[place], best[place] = labels[place - 1], best[place - 1]
                    place -= 1
                labels[place], best[place] = label, score
                n_listed += 1
                last = best[k - 1]
        for place in range(k):
            cost = -best[place] if logarithmic else -np.log(best[place])
            best[place] = min(cost, WORST_COST)


@kernel
def spread(
    rows: Float32Array, column_of_label: Int32Array, n_labels: int, costs: Float32Array
) -> None:
    """Fill (frames, columns) costs. The probabilities of labels that share a column add up.

    The floor is as if the labels left out were together as likely as k of the last one listed.
    """
    k = rows.shape[1] // 2
    below_last = math.log(n_labels / k) if k < n_labels else WORST_COST
    for frame in range(len(rows)):
        labels, listed, row = rows[frame, :k], rows[frame, k:], costs[frame]
        floor = np.float32(min(listed[k - 1] + below_last, WORST_COST))
        row.fill(floor)
        for place in range(k):
            column, cost = column_of_label[np.int32(labels[place])], listed[place]
            if cost < floor:
                row[column] = -np.logaddexp(-row[column], -cost) if row[column] < floor else cost
