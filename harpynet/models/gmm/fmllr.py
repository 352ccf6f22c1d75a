"""fMLLR: the affine map of a speaker's features under which a model finds them likeliest.

With ξ = [x, 1] and a transform W = [A, b], it maximises

    frames · ln |det A| + Σ over rows i of (wᵢ · kᵢ − wᵢ Gᵢ wᵢ / 2)

where Gᵢ = Σ ξ ξᵀ / σᵢ² and kᵢ = Σ ξ μᵢ / σᵢ², a row at a time (Gales, 1998). The real frames
are joined by imagined ones that fit the model as they are, so a little speech moves W a little.
"""

import numpy as np

from harpynet.arrays import Float32Array, Float64Array, Int32Array
from harpynet.models.gmm.mixtures import Mixtures
from harpynet.models.gmm.posteriors import Posteriors

IMAGINED_FRAMES = 200
SWEEPS = 8


def speaker_transform(
    mixtures: Mixtures, features: Float32Array, senones: Int32Array, rounds: int = 1
) -> Float32Array:
    """(dimensions, dimensions + 1). Each round shares the frames among the Gaussians anew."""
    n_frames, size = features.shape
    transform, extended = np.eye(size, size + 1), with_ones(features)
    for _ in range(rounds):
        precisions, pulls = _targets(mixtures, transformed(features, transform), senones)
        g, k = weighted_scatters(extended, precisions), (pulls.T @ extended).astype(np.float64)

        # The imagined frames are drawn from the Gaussians that the real ones use.
        some = slice(None, None, 1 + n_frames // 1000)
        precisions, pulls = precisions[some], pulls[some]
        centres, weight = with_ones(pulls / precisions), IMAGINED_FRAMES / len(pulls)
        g += weight * weighted_scatters(centres, precisions)
        g[:, range(size), range(size)] += weight * precisions.T @ (1 / precisions)
        k += weight * pulls.T @ centres
        transform = likeliest_rows(transform, g, k, n_frames + IMAGINED_FRAMES)
    return transform.astype(np.float32)


def transformed(features: Float32Array, transform: np.ndarray) -> Float32Array:
    return with_ones(features) @ transform.T.astype(np.float32)


def with_ones(vectors: np.ndarray) -> np.ndarray:
    return np.concatenate([vectors, np.ones_like(vectors[:, :1])], axis=1)


def weighted_scatters(vectors: np.ndarray, weights: np.ndarray) -> Float64Array:
    """Σ weight · v vᵀ, for each column of the weights."""
    rows = np.ascontiguousarray(vectors.T)
    return np.array([(rows * column) @ vectors for column in weights.T.copy()], np.float64)


def likeliest_rows(
    start: Float64Array, g: Float64Array, k: Float64Array, n_frames: float
) -> Float64Array:
    """Climbs the objective above. Given the others, a row's best value has a closed form."""
    transform, size, inverses = start.copy(), len(start), np.linalg.inv(g)
    for _ in range(SWEEPS):
        inverse = np.linalg.inv(transform[:, :size])  # its columns are the rows' cofactors
        for i in range(size):
            cofactors = inverse[:, i].copy()
            direction = inverses[i, :, :size] @ cofactors
            a, b = direction[:size] @ cofactors, direction @ k[i]
            # The root of a·step² + b·step = frames that keeps the determinant's sign.
            step = (np.sqrt(b * b + 4 * a * n_frames) - b) / (2 * a)
            row = step * direction + inverses[i] @ k[i]
            change = (row - transform[i])[:size] @ inverse
            inverse -= cofactors[:, None] * (change / (1 + change[i]))  # Sherman and Morrison
            transform[i] = row
    return transform


def _targets(
    mixtures: Mixtures, features: Float32Array, senones: Int32Array
) -> tuple[Float32Array, Float32Array]:
    """Each frame's expected 1 / σ² and μ / σ², as (frames, dimensions)."""
    precisions, pulls = np.empty_like(features), np.empty_like(features)
    for index, stream in enumerate(mixtures.streams):
        posteriors = Posteriors(mixtures, index, features, senones)
        precisions[:, stream] = posteriors.expected(posteriors.precisions)
        pulls[:, stream] = posteriors.expected(posteriors.precisions * posteriors.means)
    return precisions, pulls
