"""Linear maps that make features suit diagonal Gaussians.

LDA picks, from each frame and its neighbours, the directions that best tell senones apart.
MLLT then turns them so that, within a Gaussian, they are as uncorrelated as can be (Gales, 1999).
"""

import itertools

import numpy as np
import scipy.linalg

from harpynet.arrays import Float32Array
from harpynet.features.vectors import normalised
from harpynet.models.gmm.fmllr import (
    likeliest_rows,
    speaker_transform,
    transformed,
    weighted_scatters,
    with_ones,
)
from harpynet.models.gmm.mixtures import Mixtures
from harpynet.models.gmm.native import NativeModel, spliced
from harpynet.models.gmm.posteriors import Posteriors, sum_by
from harpynet.models.gmm.speaker import LEAST_FRAMES, Speaker, is_spoken
from harpynet.training.gmm.shards import Shard, Shards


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
