"""Training on frames drawn from an HMM whose parameters are known."""

import math

import numpy as np
import pytest

from harpynet.features.front_end import FrontEnd
from harpynet.training.gmm.shards import Shards, Take
from harpynet.training.gmm.trainer import Trainer, flat_model

pytestmark = pytest.mark.slow

PHONES = ["SIL", "a", "b", "c"]
LEXICON = {"ab": [("a", "b")], "cb": [("c", "b")], "ca": [("c", "a")], "bac": [("b", "a", "c")]}
KNOWN = np.random.default_rng(0)
MEANS = KNOWN.normal(0, 2.5, (4, 3, 6)) + KNOWN.normal(0, 3, (4, 1, 6))
DEVIATIONS = KNOWN.uniform(0.8, 1.25, (4, 3, 6))
MOVING = KNOWN.uniform(0.2, 0.4, (4, 3))


def sampled(chance, shift_after_c=0.0):
    """A take, whose first cepstrum only says where the speech is, and its features."""
    words = chance.choice(list(LEXICON), 3).tolist()
    phones = [0, *(PHONES.index(phone) for word in words for phone in LEXICON[word][0]), 0]
    frames, loud = [], []
    for before, phone in zip([0, *phones], phones, strict=False):
        for state in range(3):
            count = chance.geometric(MOVING[phone, state])
            mean = MEANS[phone, state] + shift_after_c * ((before, phone, state) == (3, 2, 0))
            frames.append(chance.normal(mean, DEVIATIONS[phone, state], (count, 6)))
            loud += [[phone > 0, 0]] * count
    return Take("id", "", words, [np.array(loud, np.float32)]), np.concatenate(frames, dtype="f")


def trained(folder, **oddities):
    chance, shards = np.random.default_rng(1), Shards(folder, 1)
    takes, features = zip(*(sampled(chance, **oddities) for _ in range(200)), strict=True)
    shards[0].write_takes(list(takes))
    shards.rewrite_features(lambda shard: np.concatenate(features))
    trainer = Trainer(shards, flat_model(FrontEnd(n_cepstra=2), PHONES, "SIL"), LEXICON)
    trainer.settings = trainer.settings.changed(beam=math.inf, max_active=0)
    trainer.start_flat()
    return trainer, costs_of_rounds(trainer, 8)


def costs_of_rounds(trainer, count):
    costs = []
    for _ in range(count):
        trainer.align(math.inf)
        costs.append(trainer.fit.cost / trainer.fit.n_frames)
        trainer.estimate()
    return costs


@pytest.fixture(scope="module")
def monophones(tmp_path_factory):
    trainer, costs = trained(tmp_path_factory.mktemp("hmm"))
    return trainer, trainer.model, costs


def test_means_variances_and_transitions_are_recovered(monophones):
    _, model, _ = monophones
    np.testing.assert_allclose(model.mixtures.means.reshape(MEANS.shape), MEANS, atol=0.15)
    deviations = np.sqrt(model.mixtures.variances).reshape(MEANS.shape)
    np.testing.assert_allclose(deviations, DEVIATIONS, rtol=0.1)
    moving = np.exp(-model.units.transitions[:, [0, 1, 2], [1, 2, 3]])
    np.testing.assert_allclose(moving, MOVING, atol=0.04)


def test_likelihood_never_falls_at_a_fixed_size(monophones):
    trainer, _, single = monophones
    trainer.estimate(1)
    assert trainer.model.mixtures.sizes.min() > 1
    mixed = costs_of_rounds(trainer, 5)
    for costs in single, mixed:
        assert (np.diff(costs) < 1e-4).all()  # the search rounds each cost
        assert costs[-1] < costs[0]


def test_trees_split_the_one_state_that_depends_on_its_neighbour(tmp_path):
    trainer, _ = trained(tmp_path, shift_after_c=2.0)
    trainer.tie()
    units, means = trainer.model.units, trainer.model.mixtures.means[:, 0]
    after_a, after_c = (units.columns[units.unit_of[2, left, 2, 0]] for left in (1, 3))
    assert units.n_columns == 12 + 2
    assert (after_a != after_c).tolist() == [True, False, False]
    np.testing.assert_allclose(means[after_c[0]] - means[after_a[0]], 2, atol=0.3)
