"""Estimates mixtures and transitions from aligned frames: the M step, and mixture splitting.

A trained model is continuous: each senone has Gaussians of its own, in one stream. Senones
with fewer Gaussians than the most have the rest at weight 0. The first senones are the *plain*
ones, STATES for each phone, which learn from that phone's frames in every context.
"""

import dataclasses
import itertools

import numpy as np
import scipy.linalg

from harpynet.arrays import Float32Array, Float64Array, Int32Array
from harpynet.features.vectors import normalised
from harpynet.models.gmm.fmllr import (
    likeliest_rows,
    speaker_transform,
    transformed,
    weighted_scatters,
    with_ones,
)
from harpynet.models.gmm.mixtures import VARIANCE_FLOOR, Mixtures
from harpynet.models.gmm.model import LEAST_FRAMES, Speaker, is_spoken
from harpynet.models.gmm.native import NativeModel, spliced
from harpynet.models.gmm.posteriors import Posteriors, sum_by
from harpynet.models.units import Units
from harpynet.training.gmm.shards import Shard, Shards

STATES = 3
LEAST_VARIANCE = 0.3  # of the average Gaussian's, in each dimension
LEAST_COUNT = 3.0  # frames, under which a Gaussian keeps its mean and variance
FRAMES_SQUARED = 15  # a senone of n frames gets √(n / this) Gaussians
MOST_GAUSSIANS = 32
SPLIT = 0.2  # standard deviations by which the halves of a Gaussian move apart
LEAST_TRANSITION = 0.05


def continuous(means: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> Mixtures:
    """From (senones, densities, dimensions) arrays and (senones, densities) weights."""
    return Mixtures(
        means.astype(np.float32),
        variances.astype(np.float32),
        means.shape[2:],
        np.ascontiguousarray(weights.T[None], np.float32),
        np.arange(len(means), dtype=np.int32),
    )


def plain_senones(units: Units) -> Int32Array:
    """For each senone, the plain one of the same phone and state."""
    plain = np.empty(units.n_columns, np.int32)
    plain[units.columns] = units.columns[units.plain_units[units.matrix]]  # a matrix a phone
    return plain


def gaussian_sums(
    units: Units,
    mixtures: Mixtures,
    features: Float32Array,
    senones: Int32Array,
    summed: Float32Array | None = None,
) -> Float64Array:
    """(senones, densities, 1 + 2 · dimensions): each Gaussian's share of [1, x, x²].

    With `summed`, x is taken from there: the same frames under a new transform.
    """
    plain = plain_senones(units)[senones]
    frames = np.append(np.arange(len(senones)), np.flatnonzero(plain != senones))
    posteriors = Posteriors(
        mixtures, 0, features[frames], np.append(senones, plain[plain != senones])
    )
    return posteriors.sums(None if summed is None else summed[frames])


def mean_and_variance(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, squares = np.split(sums[..., 1:] / np.maximum(sums[..., :1], 1e-10), 2, axis=-1)
    return means, np.maximum(squares - means**2, 2 * VARIANCE_FLOOR)


def estimated(sums: Float64Array, old: Mixtures | None = None) -> Mixtures:
    """The likeliest mixtures. Given the `old` ones, they are never less likely than those."""
    counts = sums[..., :1]
    means, variances = mean_and_variance(sums)
    floor = LEAST_VARIANCE * (counts * variances).sum(axis=(0, 1)) / counts.sum()
    if old:
        spare_means, spare_variances = old.means, old.variances
        floor = np.minimum(floor, old.variances)
    else:
        spare_means, spare_variances = mean_and_variance(sums.sum(axis=(0, 1)))
    weights = counts[..., 0].copy()
    weights[weights < 1e-6] = 0
    weights[weights.sum(axis=1) == 0, 0] = 1
    return continuous(
        np.where(counts < LEAST_COUNT, spare_means, means),
        np.where(counts < LEAST_COUNT, spare_variances, np.maximum(variances, floor)),
        weights / weights.sum(axis=1, keepdims=True),
    )


def split(mixtures: Mixtures, counts: Float64Array, share: float) -> Mixtures:
    """Split each senone's heaviest Gaussians, up to a `share` of those that its frames earn."""
    earned = np.sqrt(counts / FRAMES_SQUARED)
    # Every senone is scored as if it were the largest, so a few must not be far ahead.
    earned = np.minimum(earned, min(MOST_GAUSSIANS, 2 * earned.mean() + 2))
    wanted = np.maximum(1, np.round(share * earned)).astype(int)
    more = [(0, 0), (0, max(0, wanted.max() - mixtures.means.shape[1]))]
    means, variances = (np.pad(a, [*more, (0, 0)], "edge") for a in _gaussians(mixtures))
    weights = np.pad(mixtures.weights[0].T, more)
    random = np.random.default_rng(0)
    while len(short := np.flatnonzero((weights > 0).sum(axis=1) < wanted)):
        heaviest = short, weights[short].argmax(axis=1)
        unused = short, weights[short].argmin(axis=1)
        step = SPLIT * np.sqrt(variances[heaviest]) * random.choice([-1, 1], means[unused].shape)
        means[unused], means[heaviest] = means[heaviest] + step, means[heaviest] - step
        variances[unused] = variances[heaviest]
        weights[unused] = weights[heaviest] = weights[heaviest] / 2
    return continuous(means, variances, weights)


def _gaussians(mixtures: Mixtures) -> tuple[Float32Array, Float32Array]:
    return mixtures.means, mixtures.variances


def transition_counts(units: Units, senones: Int32Array) -> np.ndarray:
    """(plain senones, 2): how often a path stays in each state, and how often it moves on."""
    moves = np.diff(senones, append=-1) != 0
    events = 2 * plain_senones(units)[senones] + moves
    return np.bincount(events, minlength=2 * STATES * len(units.phones)).reshape(-1, 2)


def with_transitions(units: Units, counts: np.ndarray) -> Units:
    counts = np.where(counts.any(axis=1, keepdims=True), counts, 1)
    moving = np.clip(counts[:, 1] / counts.sum(axis=1), LEAST_TRANSITION, 1 - LEAST_TRANSITION)
    return dataclasses.replace(units, transitions=transition_costs(moving.reshape(-1, STATES)))


def transition_costs(moving: Float64Array) -> Float32Array:
    """From each (phone, state)'s chance of moving on."""
    costs, states = np.full((len(moving), STATES, STATES + 1), np.inf, np.float32), range(STATES)
    costs[:, states, states] = -np.log1p(-moving)
    costs[:, states, range(1, STATES + 1)] = -np.log(moving)
    return costs


# ── Transforms ────────────────────────────────────────────────────────────────────────────────────
# Linear maps that make features suit diagonal Gaussians.
#
# LDA picks, from each frame and its neighbours, the directions that best tell senones apart.
# MLLT then turns them so that, within a Gaussian, they are as uncorrelated as can be (Gales, 1999).


def lda(shards: Shards, model: NativeModel) -> Float32Array:
    """A projection of spliced cepstra, with unit variance within senones."""
    n_senones, _, n_dimensions = model.mixtures.means.shape

    def sums(shard: Shard) -> np.ndarray:
        """With ξ = [x, 1], each senone's Σ ξ, and under them the Σ ξ ξᵀ of all."""
        parts = [part for take in shard.takes() for part in take.segments]
        frames = np.concatenate([spliced(normalised(model.front_end, p)) for p in parts])
        senones, _ = shard.alignment()
        spoken = is_spoken(model, senones)
        frames = with_ones(frames[spoken]).astype(np.float64)
        by_senone = sum_by(senones[spoken], frames, n_senones)
        return np.concatenate([by_senone, frames.T @ frames])

    by_senone, scatter = np.split(shards.total(sums), [n_senones])
    totals, count = by_senone[:, :-1], scatter[-1, -1]
    of_means = totals.T @ (totals / np.maximum(by_senone[:, -1:], 1)) / count
    within = scatter[:-1, :-1] / count - of_means
    within += 1e-6 * np.trace(within) / len(within) * np.eye(len(within))
    between = of_means - np.outer(scatter[-1, :-1], scatter[-1, :-1]) / count**2
    _, directions = scipy.linalg.eigh(between, within)
    return np.ascontiguousarray(directions.T[::-1][:n_dimensions], np.float32)


def mllt(shards: Shards, model: NativeModel) -> Float32Array:
    """A square matrix to apply to the features. It is fMLLR's objective, with the means moving."""
    size = model.mixtures.means.shape[2]

    def scatters(shard: Shard) -> np.ndarray:
        features, senones = shard.aligned()
        spoken = is_spoken(model, senones)
        posteriors = Posteriors(model.mixtures, 0, features[spoken], senones[spoken])
        best = posteriors.codebooks, posteriors.values.argmax(axis=1)
        residuals = with_ones(features[spoken] - posteriors.means[best])
        return weighted_scatters(residuals, with_ones(posteriors.precisions[best]))

    sums = shards.total(scatters)
    count, g = sums[-1, -1, -1], sums[:-1, :-1, :-1] + np.eye(size)
    return likeliest_rows(np.eye(size), g, np.zeros((size, size)), count).astype(np.float32)


def without_speakers(shard: Shard, model: NativeModel, mixtures: Mixtures) -> Float32Array:
    """The shard's features as `--adapt` would make them, each speaker's moved to `mixtures`."""
    (senones, _), pieces, end = shard.alignment(), [], 0
    for _, takes in itertools.groupby(shard.takes(), lambda take: take.speaker):
        parts = [part for take in takes for part in take.segments]
        speaker = model.for_speaker(Speaker.of(model.front_end, parts))
        features = np.concatenate([speaker.features(part) for part in parts])
        own = senones[end : (end := end + len(features))]
        if (spoken := is_spoken(model, own)).sum() >= LEAST_FRAMES:
            transform = speaker_transform(mixtures, features[spoken], own[spoken], rounds=2)
            features = transformed(features, transform)
        pieces.append(features)
    return np.concatenate(pieces)
