"""Ties the states of triphones with decision trees (Young, Odell and Woodland, 1994).

Each state of each phone has a tree, whose questions ask about the left neighbour, the right one
or the position in the word. Its leaves are senones, so a triphone that was never heard gets
senones too. The sets of phones to ask about come from clustering, so no phonetics is needed.
"""

import dataclasses
import heapq
import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, Float64Array, Int32Array, Int64Array
from harpynet.models.gmm.posteriors import moments, sum_by
from harpynet.models.units import Units
from harpynet.training.gmm.estimating import STATES, mean_and_variance

LEAST_FRAMES = 60  # in a leaf
LEAST_GAIN = 100.0  # nats that a question must add to the likelihood
LEAVES = 0.65  # for each square root of the frames
MOST_LEAVES = 8000

_POSITIONS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], *np.eye(4)], bool)  # first, last, exactly so


class Triphones(NamedTuple):
    """The sums of [1, x, x²] for each state that was heard in each context."""

    keys: Int64Array  # context · STATES + state
    sums: Float64Array

    @classmethod
    def of(cls, features: Float32Array, contexts: Int32Array, states: Int32Array) -> "Triphones":
        return cls._merged(contexts.astype(np.int64) * STATES + states, moments(features))

    @classmethod
    def total(cls, parts: Iterable["Triphones"]) -> "Triphones":
        total = next(parts := iter(parts))
        for part in parts:
            total = cls._merged(
                np.append(total.keys, part.keys), np.vstack([total.sums, part.sums])
            )
        return total

    @classmethod
    def _merged(cls, keys: Int64Array, sums: np.ndarray) -> "Triphones":
        keys, rows = np.unique(keys, return_inverse=True)
        return cls(keys, sum_by(rows, sums, len(keys)))


class _Leaf(NamedTuple):
    root: int  # its plain senone
    rows: Int64Array  # of the Triphones
    allowed: tuple[BoolArray, ...]  # the positions, left neighbours and right neighbours


def tied(units: Units, triphones: Triphones) -> tuple[Units, Float64Array]:
    """From monophones, the triphone units and the sums of the senones after the plain ones."""
    n_phones, sums = len(units.phones), triphones.sums
    shape = (*units.unit_of.shape, STATES)
    position, left, phone, right, state = np.unravel_index(triphones.keys, shape)
    roots, answers = phone * STATES + state, (position, left, right)
    phone_sets = _phone_sets(sum_by(roots, sums, n_phones * STATES).reshape(n_phones, STATES, -1))
    questions = (_POSITIONS, phone_sets, phone_sets)

    queue: list[tuple[float, int, _Leaf, int, BoolArray]] = []  # the best split first
    order = itertools.count()

    def add(leaf: _Leaf) -> None:
        best = (0.0, 0, _POSITIONS[0])
        for topic, asked in enumerate(questions):
            by_answer = sum_by(answers[topic][leaf.rows], sums[leaf.rows], asked.shape[1])
            yes, whole = asked @ by_answer, by_answer.sum(axis=0)
            gains = _likelihood(yes) + _likelihood(whole - yes) - _likelihood(whole)
            gains[np.minimum(yes[:, 0], whole[0] - yes[:, 0]) < LEAST_FRAMES] = 0
            if gains.max() > best[0]:
                best = (gains.max(), topic, asked[gains.argmax()])
        heapq.heappush(queue, (-best[0], next(order), leaf, *best[1:]))

    anything = tuple(np.ones(asked.shape[1], bool) for asked in questions)
    for root in np.unique(roots[phone != units.silence]):
        add(_Leaf(root, np.flatnonzero(roots == root), anything))
    most = min(MOST_LEAVES, LEAVES * sums[:, 0].sum() ** 0.5)
    while 0 < len(queue) < most and -queue[0][0] > LEAST_GAIN:
        _, _, leaf, topic, chosen = heapq.heappop(queue)
        for side in chosen, ~chosen:
            allowed = tuple(a & side if at == topic else a for at, a in enumerate(leaf.allowed))
            add(_Leaf(leaf.root, leaf.rows[side[answers[topic][leaf.rows]]], allowed))

    # A tree that was never split needs no senone but the plain one.
    leaves = [entry[2] for entry in queue if entry[2].allowed is not anything]
    leaves.sort(key=lambda leaf: leaf.root)
    leaf_sums = np.array([sums[leaf.rows].sum(axis=0) for leaf in leaves])
    return _units(units, leaves), leaf_sums.reshape(len(leaves), sums.shape[1])


def _units(monophones: Units, leaves: list[_Leaf]) -> Units:
    n_phones = len(monophones.phones)
    unit_of = np.empty(monophones.unit_of.shape, np.int32)
    columns, matrix = [monophones.columns], list(range(n_phones))
    for phone in range(n_phones):
        senones = np.tile(monophones.columns[phone], (4, n_phones, n_phones, 1))
        for senone, leaf in enumerate(leaves, n_phones * STATES):
            if leaf.root // STATES == phone:
                senones[..., leaf.root % STATES][np.ix_(*leaf.allowed)] = senone
        distinct, numbers = np.unique(senones.reshape(-1, STATES), axis=0, return_inverse=True)
        if len(distinct) == 1:
            unit_of[:, :, phone] = phone
        else:
            unit_of[:, :, phone] = len(matrix) + numbers.reshape(senones.shape[:-1])
            columns.append(distinct)
            matrix += [phone] * len(distinct)
    return dataclasses.replace(
        monophones,
        unit_of=unit_of,
        columns=np.concatenate(columns),
        matrix=np.array(matrix, np.int32),
    )


def _phone_sets(sums: Float64Array) -> BoolArray:
    """(sets, phones): every cluster on the way from single phones to one, merging the most alike.

    It is done for the whole phone and for each edge, since a neighbour hears mostly the edge.
    """
    found = [np.eye(len(sums), dtype=bool)]
    heard = sums[:, :, 0].all(axis=1)
    for states in slice(None), slice(1), slice(-1, None):
        members, clusters = found[0][heard], sums[heard, states]
        while len(clusters) > 2:
            alone = _likelihood(clusters).sum(axis=1)
            losses = alone[:, None] + alone - _likelihood(clusters[:, None] + clusters).sum(axis=2)
            np.fill_diagonal(losses, np.inf)
            kept, merged = np.unravel_index(losses.argmin(), losses.shape)
            members[kept] |= members[merged]
            clusters[kept] += clusters[merged]
            found.append(members[[kept]])
            members, clusters = np.delete(members, merged, 0), np.delete(clusters, merged, 0)
    return np.unique(np.concatenate(found), axis=0)


def _likelihood(sums: Float64Array) -> Float64Array:
    """Of frames under their own Gaussian, less a constant for each frame."""
    return -0.5 * sums[..., 0] * np.log(mean_and_variance(sums)[1]).sum(axis=-1)
