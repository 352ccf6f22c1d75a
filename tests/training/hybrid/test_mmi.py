"""MMI's gradient equals that of its definition, summed over every sequence."""

import itertools
from collections import Counter

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from harpynet.models.hybrid.model import PRIOR_SCALE
from harpynet.training.hybrid import mmi

N_SENONES, N_FRAMES = 4, 4


def runs(sequence):
    return [senone for senone, _ in itertools.groupby(sequence)]


def loss(log_posteriors, log_priors, labels, corpus):
    scores = mmi.ACOUSTIC_SCALE * (log_posteriors - PRIOR_SCALE * torch.tensor(log_priors))
    pairs, befores = Counter(itertools.pairwise(runs(corpus))), Counter(runs(corpus)[:-1])

    def likelihood(sequence):
        return scores[range(N_FRAMES), list(sequence)].sum().exp()

    def chance(sequence):
        steps = itertools.pairwise(sequence)
        return np.prod([(a == b) + pairs[a, b] / befores[a] + mmi.LEAK / 4 for a, b in steps])

    run_of = [len(runs(labels[: frame + 1])) - 1 for frame in range(N_FRAMES)]
    near = [sorted(set(run_of[max(frame - 1, 0) : frame + 2])) for frame in range(N_FRAMES)]
    numerator = sum(
        likelihood([runs(labels)[run] for run in path])
        for path in itertools.product(*near)
        if set(np.diff(path)) <= {0, 1}
    )
    every = itertools.product(range(N_SENONES), repeat=N_FRAMES)
    return (
        sum(chance(sequence) * likelihood(sequence) for sequence in every).log() - numerator.log()
    )


@pytest.mark.slow
def test_the_gradient_is_that_of_the_sums_over_all_sequences(monkeypatch):
    monkeypatch.setattr(mmi, "TOLERANCE", 1)
    monkeypatch.setattr(mmi, "PIECE", N_FRAMES)
    random = np.random.default_rng(0)
    corpus, labels = random.integers(N_SENONES, size=24), random.integers(N_SENONES, size=(2, 8))
    log_priors = np.log(random.dirichlet(np.ones(N_SENONES))).astype(np.float32)
    given = torch.tensor(random.normal(0, 5, (2, 8, N_SENONES))).float().log_softmax(-1)
    given.requires_grad_()
    for piece, own in zip(given.view(4, N_FRAMES, -1), labels.reshape(4, -1), strict=True):
        loss(piece, log_priors, own.tolist(), corpus.tolist()).backward()
    criterion = mmi.Mmi(torch.tensor(corpus), log_priors, N_SENONES)
    gradient = criterion.gradient(given, torch.tensor(labels))
    assert torch.allclose(gradient * mmi.ACOUSTIC_SCALE, given.grad, atol=1e-5)
