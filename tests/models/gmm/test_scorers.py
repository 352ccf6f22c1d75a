import math

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from harpynet.models.gmm.mixtures import ContinuousScorer, Mixtures
from harpynet.models.gmm.tied_scorer import STREAM_FLOOR, TiedScorer


def random_mixtures(rng, n_codebooks, n_senones):
    sizes = tuple(rng.integers(1, 6, size=rng.integers(1, 5)).tolist())
    n_densities = int(rng.integers(1, 70))
    shape = (n_codebooks, n_densities, sum(sizes))
    weights = rng.dirichlet(np.ones(n_densities), (len(sizes), n_senones)).swapaxes(1, 2)
    return Mixtures(
        means=rng.normal(size=shape).astype(np.float32),
        variances=rng.uniform(0.3, 3, shape).astype(np.float32),
        stream_sizes=sizes,
        weights=weights.astype(np.float32),
        codebook_of=(np.arange(n_senones) % n_codebooks).astype(np.int32),
    )


def textbook_costs(mixtures, features, senones, beam=math.inf, floor=math.inf):
    densities = norm.logpdf(features[:, None, None], mixtures.means, np.sqrt(mixtures.variances))
    total = 0
    for stream, weights in zip(mixtures.streams, mixtures.weights, strict=True):
        gaussians = densities[..., stream].sum(axis=3)
        least = gaussians.max(axis=(1, 2))[:, None] - floor
        gaussians[gaussians <= gaussians.max(axis=2, keepdims=True) - beam] = -np.inf
        mixed = logsumexp(gaussians[:, mixtures.codebook_of[senones]], 2, weights.T[senones])
        total -= np.logaddexp(mixed, least)
    return total


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_scorers_follow_the_textbook(seed):
    rng = np.random.default_rng(seed)
    senones = rng.permutation(90)[: rng.integers(1, 90)]
    for n_codebooks in 1, 4, 90:
        mixtures = random_mixtures(rng, n_codebooks, 90)
        features = 2 * rng.normal(size=(37, sum(mixtures.stream_sizes))).astype(np.float32)
        if n_codebooks == 90:
            scorer, rules = ContinuousScorer(mixtures, senones), ()
        else:
            rules = ([3.0, math.inf][seed % 2], STREAM_FLOOR)
            scorer = TiedScorer(mixtures, senones, rules[0])
        costs = scorer.costs(features)
        assert costs == pytest.approx(textbook_costs(mixtures, features, senones, *rules), abs=2e-3)
        assert np.array_equal(costs[5:9], scorer.costs(features[5:9]))


def test_a_cost_does_not_depend_on_which_other_senones_are_wanted():
    rng = np.random.default_rng(0)
    mixtures = random_mixtures(rng, 4, 90)
    features = rng.normal(size=(20, sum(mixtures.stream_sizes))).astype(np.float32)
    every = TiedScorer(mixtures, np.arange(90)).costs(features)
    assert np.array_equal(TiedScorer(mixtures, np.array([7])).costs(features), every[:, [7]])
