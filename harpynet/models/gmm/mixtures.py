"""Gaussian mixtures: the parameters that give each senone (a tied HMM state) its density.

    p(x | senone) = Π over streams of Σ over densities of weight · N(x; mean, variance)

A senone draws its Gaussians from one codebook. A semi-continuous model has one codebook, a
phonetically tied model has one for each phone, and a continuous model has one for each senone.
"""

from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError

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
