"""The E step's kernels, against Bayes's rule written out with scipy."""

import numpy as np
import pytest
from scipy.stats import norm

from harpynet.models.gmm.mixtures import Mixtures
from harpynet.models.gmm.posteriors import Posteriors


@pytest.mark.parametrize("n_densities", [1, 5, 32, 70])
def test_shares_and_their_sums_follow_bayes_rule(n_densities):
    chance = np.random.default_rng(n_densities)
    means = chance.normal(0, 1, (3, n_densities, 7)).astype(np.float32)
    variances = chance.uniform(0.5, 2, means.shape).astype(np.float32)
    weights = chance.uniform(0.1, 1, (2, n_densities, 6)).astype(np.float32)
    weights[:, 1::3] = 0
    codebook_of = np.array([2, 0, 0, 1, 2, 2], np.int32)
    features = chance.normal(0, 2, (50, 7)).astype(np.float32)
    senones = chance.integers(6, size=50)
    posteriors = Posteriors(
        Mixtures(means, variances, (3, 4), weights, codebook_of), 1, features, senones
    )

    x, own = features[:, 3:], codebook_of[senones]
    densities = norm.pdf(x[:, None], means[own, :, 3:], np.sqrt(variances[own, :, 3:])).prod(axis=2)
    wanted = weights[1].T[senones] * densities
    wanted /= wanted.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(posteriors.values, wanted, atol=1e-4)

    sums = np.einsum("fc,fk,fm->ckm", np.eye(3)[own], wanted, np.c_[np.ones(50), x, x**2])
    np.testing.assert_allclose(posteriors.sums(), sums, atol=1e-2)
    averages = np.einsum("fk,fkd->fd", wanted, means[own])
    np.testing.assert_allclose(posteriors.expected(means), averages, atol=1e-3)
