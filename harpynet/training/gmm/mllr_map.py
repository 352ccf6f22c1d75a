"""Adapts a model to transcribed speech: MLLR, and then MAP.

MLLR moves all the means by one affine map a stream, so that a little speech reaches the sounds
that it does not hold (Leggetter and Woodland, 1995). MAP then moves each Gaussian and weight as
far as its own frames warrant (Gauvain and Lee, 1994). The units stay, so networks still fit.
"""

import dataclasses

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.lexicon.reader import Lexicon
from harpynet.models.gmm.fmllr import weighted_scatters, with_ones
from harpynet.models.gmm.mixtures import VARIANCE_FLOOR, Mixtures
from harpynet.models.gmm.model import is_spoken
from harpynet.models.gmm.native import NativeModel
from harpynet.models.gmm.posteriors import Posteriors, sum_by
from harpynet.training.gmm.shards import Shard, Shards
from harpynet.training.gmm.trainer import Run, Step

# How many frames the old model counts for.
MLLR_PRIOR = 500  # in all
MEAN_PRIOR, VARIANCE_PRIOR = 10, 30  # in each Gaussian
WEIGHT_PRIOR = 20  # in each senone


class Adapter(Run):
    def __init__(self, shards: Shards, model: NativeModel, lexicon: Lexicon) -> None:
        # Speaker-adaptive mixtures would not know what these learn, and `--adapt` prefers them.
        super().__init__(shards, dataclasses.replace(model, canonical=None), lexicon)
        self._original = model.mixtures

    def steps(self) -> list[Step]:
        steps = [self.make_features, self.align, *[self.estimate] * 2]
        steps += [self.align, *[self.estimate] * 6]
        return [("adapting", step) for step in steps]

    def estimate(self) -> None:
        """Frames are shared out by the latest model, but the prior is always the original."""
        old = self._original
        means, variances, weights = old.means.copy(), old.variances.copy(), old.weights.copy()
        senones = np.arange(old.n_senones, dtype=np.int32)
        speaks = np.isin(range(len(means)), old.codebook_of[is_spoken(self.model, senones)])
        for index, stream in enumerate(old.streams):
            sums, by_senone = self._sums(index)
            counts, (firsts, seconds) = sums[..., :1], np.split(sums[..., 1:], 2, axis=2)
            mean, variance = means[..., stream], variances[..., stream]  # views
            mean[speaks] = _mllr(mean[speaks], variance[speaks], counts[speaks], firsts[speaks])
            mean[...] = (firsts + MEAN_PRIOR * mean) / (counts + MEAN_PRIOR)
            scatter = np.maximum(seconds - 2 * mean * firsts + counts * mean**2, 0)
            updated = (scatter + VARIANCE_PRIOR * variance) / (counts + VARIANCE_PRIOR)
            variance[...] = np.where(variance < VARIANCE_FLOOR, variance, updated)
            heard = by_senone.sum(axis=0)
            weights[index] = (by_senone + WEIGHT_PRIOR * weights[index]) / (heard + WEIGHT_PRIOR)
        self.change(mixtures=Mixtures(means, variances, old.stream_sizes, weights, old.codebook_of))

    def _sums(self, stream: int) -> tuple[Float64Array, Float64Array]:
        """Each Gaussian's share of [1, x, x²], and (densities, senones) of the frames."""
        mixtures = self.model.mixtures

        def work(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
            features, senones = shard.aligned()
            posteriors = Posteriors(mixtures, stream, features, senones)
            return posteriors.sums(), sum_by(senones, posteriors.values, mixtures.n_senones).T

        sums, counts = next(parts := self.shards.map(work))
        for more_sums, more_counts in parts:
            sums, counts = sums + more_sums, counts + more_counts
        return sums, counts


def _mllr(
    means: np.ndarray, variances: np.ndarray, counts: Float64Array, firsts: Float64Array
) -> Float64Array:
    """The means under the likeliest affine map. Imagined frames lie on the old means."""
    size = means.shape[-1]
    imagined = MLLR_PRIOR / counts.size
    precisions = np.where(variances < VARIANCE_FLOOR, 0, 1 / np.maximum(variances, VARIANCE_FLOOR))
    extended = with_ones(means.reshape(-1, size).astype(np.float64))
    g = weighted_scatters(extended, ((counts + imagined) * precisions).reshape(-1, size))
    k = ((firsts + imagined * means) * precisions).reshape(-1, size).T @ extended
    transform = np.einsum("iab,ib->ia", np.linalg.pinv(g, hermitian=True), k)
    return (extended @ transform.T).reshape(means.shape)
