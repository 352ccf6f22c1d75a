"""Gaussian mixtures: the parameters that give each senone (a tied HMM state) its density.

    p(x | senone) = Π over streams of Σ over densities of weight · N(x; mean, variance)

A senone draws its Gaussians from one codebook. A semi-continuous model has one codebook, a
phonetically tied model has one for each phone, and a continuous model has one for each senone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.jit.kernel import helper, kernel
from harpynet.models.gmm.simd import (
    SIMD_WIDTH,
    Vector,
    exponential,
    load,
    logarithm,
    maximum,
    repeated,
    store,
)

VARIANCE_FLOOR = 1e-4
NO_DENSITY = -1e30  # a log density that no sum notices, and that stays finite
MAX_STREAMS = 4  # more could underflow the product of their likelihoods


@dataclass(frozen=True, eq=False)
class Mixtures:
    means: Float32Array  # (codebooks, densities, dimensions), the streams side by side
    variances: Float32Array  # as the means
    stream_sizes: tuple[int, ...]
    weights: Float32Array  # (streams, densities, senones)
    codebook_of: Int32Array  # (senones,)

    def __post_init__(self) -> None:
        n_codebooks, n_densities, n_dimensions = self.means.shape
        consistent = (
            self.variances.shape == self.means.shape
            and 1 <= len(self.stream_sizes) <= MAX_STREAMS
            and min(self.stream_sizes) > 0
            and sum(self.stream_sizes) == n_dimensions
            and self.weights.shape == (len(self.stream_sizes), n_densities, self.n_senones)
            and self.weights.size > 0
            and 0 <= self.codebook_of.min() <= self.codebook_of.max() < n_codebooks
        )
        if not consistent:
            raise InputError("the means, variances and mixture weights do not fit each other")
        if not all(np.isfinite(part).all() for part in (self.means, self.variances)):
            raise InputError("the Gaussians hold values that are not finite")

    @property
    def n_senones(self) -> int:
        return len(self.codebook_of)

    @property
    def streams(self) -> list[slice]:
        """Each stream's dimensions."""
        ends = np.cumsum(self.stream_sizes).tolist()
        return [slice(end - size, end) for end, size in zip(ends, self.stream_sizes, strict=True)]

    @property
    def sizes(self) -> np.ndarray:
        """(senones,) how many densities each has, not counting those of no weight at its end."""
        return self.weights.shape[1] - np.flipud(self.weights.any(axis=0)).argmax(axis=0)

    def only(self, senones: Int32Array) -> "Mixtures":
        """These senones, each with a codebook of its own, and no more densities than they use."""
        size = self.sizes[senones].max()
        kept = self.codebook_of[senones], slice(size)
        weights, numbers = self.weights[:, :size, senones], np.arange(len(senones), dtype=np.int32)
        return Mixtures(self.means[kept], self.variances[kept], self.stream_sizes, weights, numbers)

    def log_peaks(self, stream: slice) -> Float32Array:
        """(codebooks, densities): each Gaussian's log density at its mean, in one stream.

        Training leaves a few Gaussians collapsed on a point, where digital silence would give
        them an enormous density. They get none, unless their codebook has no others.
        """
        variances = self.variances[:, :, stream]
        peaks = -0.5 * np.log(2 * np.pi * np.maximum(variances, VARIANCE_FLOOR)).sum(axis=2)
        collapsed = variances.min(axis=2) < VARIANCE_FLOOR
        collapsed &= ~collapsed.all(axis=1, keepdims=True)
        return np.where(collapsed, NO_DENSITY, peaks).astype(np.float32)


# ── Evaluates diagonal Gaussians, SIMD_WIDTH of them at a time ────────────────────────────────────
# ln N(x) = peak - Σ (x · scale - shift)²,   scale = 1 / √(2 variance),   shift = mean · scale

CACHE_LINE = 64  # bytes


def padded(count: Any) -> Any:
    return -(-count // SIMD_WIDTH) * SIMD_WIDTH


def aligned_zeros(*shape: int) -> Float32Array:
    """Vector that straddle cache lines take twice as long to load."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + CACHE_LINE // 4, np.float32)
    return buffer[-buffer.ctypes.data % CACHE_LINE // 4 :][:size].reshape(shape)


def pack(means: Float32Array, variances: Float32Array, peaks: Float32Array) -> Float32Array:
    """From (..., gaussians, dimensions) to (..., groups, 1 + 2 · dimensions, SIMD_WIDTH).

    A group's rows are its peaks, and then a scale and a shift for each dimension.
    """
    *outer, count, n_dimensions = means.shape
    scale = (2 * np.maximum(variances, VARIANCE_FLOOR)) ** -0.5
    rows = np.zeros((*outer, padded(count), 1 + 2 * n_dimensions), np.float32)
    rows[..., 0] = NO_DENSITY
    rows[..., :count, 0] = peaks
    rows[..., :count, 1::2], rows[..., :count, 2::2] = scale, scale * means
    return rows.reshape(*outer, -1, SIMD_WIDTH, 1 + 2 * n_dimensions).swapaxes(-1, -2)


def aligned(array: Float32Array) -> Float32Array:
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy


@helper
def log_densities(group: Float32Array, x: Float32Array) -> Vector:
    densities = load(group, 0)
    for d in range(len(x)):
        densities -= _squared_distances(group, d, x[d])
    return densities


@helper
def paired_log_densities(group: Float32Array, x: Float32Array, y: Float32Array) -> Any:
    """Of two frames, which share the loads and need not wait for each other."""
    of_x = of_y = load(group, 0)
    for d in range(len(x)):
        of_x -= _squared_distances(group, d, x[d])
        of_y -= _squared_distances(group, d, y[d])
    return of_x, of_y


@helper
def _squared_distances(group: Float32Array, d: int, value: np.float32) -> Vector:
    scale, shift = load(group, (2 * d + 1) * SIMD_WIDTH), load(group, (2 * d + 2) * SIMD_WIDTH)
    distances = scale * value - shift
    return distances * distances


# ── Scoring senones that each have Gaussians of their own, all of which are summed ────────────────


class ContinuousScorer:
    def __init__(self, mixtures: Mixtures, senones: Int32Array) -> None:
        self._n_senones = len(senones)
        codebooks = mixtures.codebook_of[senones]
        means = mixtures.means[codebooks].swapaxes(0, 1)  # each lane holds one senone
        variances = mixtures.variances[codebooks].swapaxes(0, 1)
        self._streams = []
        for stream, weights in zip(mixtures.streams, mixtures.weights, strict=True):
            log_weights = np.log(np.maximum(weights[:, senones], 1e-30))
            peaks = mixtures.log_peaks(stream)[codebooks].T + log_weights
            groups = pack(means[..., stream], variances[..., stream], peaks)
            self._streams.append((stream, aligned(groups.swapaxes(0, 1))))

    def costs(self, features: Float32Array) -> Float32Array:
        """-ln p(frame | senone), as (frames, senones)."""
        n_groups, n_densities = self._streams[0][1].shape[:2]
        costs = np.zeros((len(features), n_groups * SIMD_WIDTH), np.float32)
        densities = np.empty((n_densities, SIMD_WIDTH), np.float32)
        for stream, groups in self._streams:
            _add_stream(
                np.array(features[:, stream], np.float32, order="C"), groups, densities, costs
            )
        return np.ascontiguousarray(costs[:, : self._n_senones])


@kernel
def _add_stream(
    frames: Float32Array, groups: Float32Array, densities: Float32Array, costs: Float32Array
) -> None:
    for group in range(len(groups)):
        for frame in range(len(frames)):
            best = repeated(NO_DENSITY)
            for k in range(len(densities)):
                density = log_densities(groups[group, k], frames[frame])
                store(densities[k], 0, density)
                best = maximum(best, density)
            total = repeated(0)
            for k in range(len(densities)):
                total += exponential(load(densities[k], 0) - best)
            so_far = load(costs[frame], group * SIMD_WIDTH)
            store(costs[frame], group * SIMD_WIDTH, so_far - best - logarithm(total))
