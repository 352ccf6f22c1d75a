"""The searches of `tune`, on made-up error surfaces whose best points are known."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from harpynet.evaluation.tune import trials as trials_module
from harpynet.evaluation.tune.trials import Trial
from harpynet.evaluation.tune.tuning import best_threshold, best_weights, cheapest, try_beams
from harpynet.models.costs import Costs
from harpynet.settings import Settings

START = Settings(beam=100, max_active=3200, lm_weight=10, word_penalty=0, pause_cost=0)


def bench(errors):
    def run(settings):
        work = min(settings.beam**3 / 400, settings.max_active)
        return Trial(settings, [round(errors(settings))], [], work, 0.0)

    return SimpleNamespace(run=run)


@pytest.mark.parametrize(("weight", "penalty"), [(10, 0), (14, -12), (5, 20), (0, 0)])
def test_the_weights_reach_the_bottom_of_a_bowl(weight, penalty):
    bowl = bench(lambda s: 9 + 50 * (s.lm_weight - weight) ** 2 + (s.word_penalty - penalty) ** 2)
    best = best_weights(bowl, bowl.run(START), ()).settings
    assert (best.lm_weight, best.word_penalty) == (weight, penalty)
    held = best_weights(bowl, bowl.run(START), ["lm_weight"]).settings
    assert (held.lm_weight, held.word_penalty) == (10, penalty)


@pytest.mark.parametrize(
    ("enough", "loss", "expected"),
    [(60, 0, (65.8, 400)), (60, 0.1, (57.2, 400)), (125, 0, (132, 400))],
)
def test_the_beam_is_the_cheapest_within_the_loss(enough, loss, expected):
    slope = bench(lambda s: 1000 + 20 * max(0, enough - s.beam) + max(0, 400 - s.max_active))
    chosen = cheapest(try_beams(slope, slope.run(START), loss, ()), loss).settings
    assert (chosen.beam, chosen.max_active) == expected


def test_a_beam_whose_gains_and_losses_only_happen_to_cancel_is_not_chosen():
    wide = Trial(START, 20 * [5], [], 1000, 0.0)
    steady = wide._replace(errors_of=[6, *19 * [5]], work=500)
    lucky = wide._replace(errors_of=10 * [4, 6], work=100)
    assert cheapest([wide, steady, lucky], loss=0.02) is steady


def test_the_threshold_is_the_middle_of_the_best_and_moves_only_for_a_gain():
    valley = bench(lambda s: not 0.3 <= s.min_confidence <= 0.7)
    for start, expected in (0, 0.5), (0.35, 0.35):
        trial = valley.run(START.changed(min_confidence=start))
        assert best_threshold(valley, trial).settings.min_confidence == expected


@pytest.mark.parametrize(("free", "scorings"), [(10**9, 2), (2 * 2400, 3), (0, 4)])
def test_costs_are_scored_again_only_when_the_disk_is_short(monkeypatch, free, scorings):
    monkeypatch.setattr(trials_module.shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    inputs, scored = np.random.default_rng(0).random((2, 300, 2), np.float32), []

    def score(features):
        scored.append(features)
        return Costs([features[:7], features[7:]], lambda rows: 2 * rows, is_slow=True)

    store = trials_module.CostFile()
    for key in 0, 1, 0, 1:
        assert np.array_equal(
            store.costs(key, partial(score, inputs[key])).matrix(), 2 * inputs[key]
        )
    store.close()
    assert len(scored) == scorings
