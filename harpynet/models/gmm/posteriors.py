"""The posterior of each Gaussian of an aligned frame's senone: the E step of every estimate."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse

from harpynet.arrays import Float32Array, Float64Array, Int32Array
from harpynet.jit.kernel import kernel
from harpynet.models.gmm.mixtures import (
    NO_DENSITY,
    VARIANCE_FLOOR,
    Mixtures,
    aligned,
    log_densities,
    pack,
    padded,
)
from harpynet.models.gmm.simd import (
    SIMD_WIDTH,
    exponential,
    largest,
    load,
    maximum,
    repeated,
    store,
)

NEGLIGIBLE = 1e-5  # of a frame's likeliest Gaussian; a posterior under it is skipped


class _Stream(NamedTuple):
    means: Float32Array  # (codebooks, densities, dimensions)
    precisions: Float32Array
    gaussians: Float32Array  # the same, packed for SIMD
    log_weights: Float32Array  # (senones, padded densities)


# Preparing takes longer than scoring one speaker's frames, so it is done once.
_prepared: WeakKeyDictionary[Mixtures, list[_Stream]] = WeakKeyDictionary()


def _prepare(mixtures: Mixtures, stream: int) -> _Stream:
    part, weights = mixtures.streams[stream], mixtures.weights[stream].T
    means, variances = mixtures.means[..., part], mixtures.variances[..., part]
    log_weights = np.full((len(weights), padded(weights.shape[1])), NO_DENSITY, np.float32)
    np.log(weights, out=log_weights[:, : weights.shape[1]], where=weights > 0)
    gaussians = aligned(pack(means, variances, mixtures.log_peaks(part)))
    precisions = np.reciprocal(np.maximum(variances, VARIANCE_FLOOR))
    return _Stream(means, precisions, gaussians, log_weights)


class Posteriors:
    """The posteriors of one stream's Gaussians, given each frame and its senone."""

    def __init__(
        self, mixtures: Mixtures, stream: int, features: Float32Array, senones: Int32Array
    ) -> None:
        if mixtures not in _prepared:
            _prepared[mixtures] = [_prepare(mixtures, i) for i in range(len(mixtures.streams))]
        self.means, self.precisions, gaussians, log_weights = _prepared[mixtures][stream]
        self.codebooks = mixtures.codebook_of[senones].astype(np.int32)
        self.frames = np.array(features[:, mixtures.streams[stream]], np.float32, order="C")
        n_densities = self.means.shape[1]
        self._padded = log_weights[senones]
        _normalise(self.frames, self.codebooks, gaussians, n_densities, self._padded)
        self.values = self._padded[:, :n_densities]  # (frames, densities)

    def sums(self, frames: Float32Array | None = None) -> Float64Array:
        """(codebooks, densities, 1 + 2 · dimensions): [1, x, x²], summed by posterior.

        x is the stream, or these other vectors for the same frames.
        """
        frames = self.frames if frames is None else np.array(frames, np.float32, order="C")
        sums = np.zeros((*self.means.shape[:2], 1 + 2 * frames.shape[1]))
        _add_moments(frames, self.codebooks, self._padded, sums)
        return sums

    def expected(self, by_gaussian: np.ndarray) -> Float32Array:
        """From (codebooks, densities, n) to (frames, n): each frame's weighted average."""
        averages = np.zeros((len(self.frames), by_gaussian.shape[2]), np.float32)
        _average(
            np.array(by_gaussian, np.float32, order="C"), self.codebooks, self._padded, averages
        )
        return averages


def moments(frames: Float32Array) -> Float32Array:
    """[1, x, x²] for each frame."""
    return np.concatenate([np.ones_like(frames[:, :1]), frames, frames**2], axis=1)


def sum_by(groups: np.ndarray, rows: np.ndarray, n_groups: int) -> Float64Array:
    """(n_groups, columns): the total of the rows in each group."""
    count = len(groups)
    members = (np.ones(count), groups, np.arange(count + 1))
    return scipy.sparse.csc_array(members, (n_groups, count)) @ rows


@kernel
def _normalise(
    frames: Float32Array,
    codebooks: Int32Array,
    gaussians: Float32Array,
    n_densities: int,
    posteriors: Float32Array,
) -> None:
    """Turn each frame's log weights into weight · density, over the sum of those."""
    for frame in range(len(frames)):
        row, groups, bests = posteriors[frame], gaussians[codebooks[frame]], repeated(-np.inf)
        for group in range(len(groups)):
            scores = load(row, group * SIMD_WIDTH) + log_densities(groups[group], frames[frame])
            store(row, group * SIMD_WIDTH, scores)
            bests = maximum(bests, scores)
        best, total = largest(bests), np.float32(0)
        for first in range(0, len(row), SIMD_WIDTH):
            store(row, first, exponential(load(row, first) - best))
        for k in range(n_densities):
            row[k] *= row[k] >= NEGLIGIBLE
            total += row[k]
        for k in range(n_densities):
            row[k] /= total


@kernel
def _add_moments(
    frames: Float32Array, codebooks: Int32Array, posteriors: Float32Array, sums: Float64Array
) -> None:
    size = frames.shape[1]
    for frame in range(len(frames)):
        for k in range(sums.shape[1]):
            posterior = np.float64(posteriors[frame, k])
            if posterior > 0:
                x, total = frames[frame], sums[codebooks[frame], k]
                firsts, seconds = total[1:], total[1 + size :]
                total[0] += posterior
                for d in range(size):
                    firsts[d] += posterior * x[d]
                    seconds[d] += posterior * x[d] * x[d]


@kernel
def _average(
    by_gaussian: Float32Array,
    codebooks: Int32Array,
    posteriors: Float32Array,
    averages: Float32Array,
) -> None:
    for frame in range(len(averages)):
        for k in range(by_gaussian.shape[1]):
            posterior = posteriors[frame, k]
            if posterior > 0:
                average, own = averages[frame], by_gaussian[codebooks[frame], k]
                for d in range(len(average)):
                    average[d] += posterior * own[d]
