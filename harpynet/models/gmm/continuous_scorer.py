"""Scores senones that each have Gaussians of their own. Every one of them is summed."""

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.jit.kernel import kernel
from harpynet.models.gmm.gaussians import aligned, log_densities, pack
from harpynet.models.gmm.mixtures import NO_DENSITY, Mixtures
from harpynet.models.gmm.simd import (
    SIMD_WIDTH,
    exponential,
    load,
    logarithm,
    maximum,
    repeated,
    store,
)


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
