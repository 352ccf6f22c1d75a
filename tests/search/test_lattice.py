import itertools
import math

import numpy as np
import pytest
from slow_decoder import random_task, slow_viterbi

from harpynet.search.phone_loop import PHONE_COST, PhoneLoop
from harpynet.search.route import language_costs
from harpynet.search.word_graph import word_graph
from harpynet.settings import Pruning


def solvable_task(seed, n_frames):
    tasks = (random_task(other, n_frames) for other in itertools.count(seed, 100))
    return next(task for task in tasks if slow_viterbi(task) < math.inf)


def search(task, pruning=None, lattice_beam=8.0):
    running = task.decoder().start(pruning, lattice_beam=lattice_beam)
    running.advance(task.costs)
    return running.finish()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_alternatives_are_distinct_real_paths_in_order(seed):
    task = solvable_task(seed, n_frames=10)
    best, lattice, _ = search(task, lattice_beam=30.0)
    paths = list(itertools.islice(lattice.hypotheses(), 6))
    assert (paths[0].words, paths[0].cost) == (best.words, best.cost)
    assert len({path.text for path in paths}) == len(paths) > 1
    assert [path.cost for path in paths] == sorted(path.cost for path in paths)
    for path in paths:
        assert path.cost >= slow_viterbi(task, path.text.split()) - 0.02


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 4, 7])
def test_keeping_a_lattice_does_not_change_the_best_cost(seed):
    task, pruning = random_task(seed, n_frames=3000), Pruning(beam=20)
    assert search(task, pruning).best.cost == search(task, pruning, 0).best.cost


@pytest.mark.parametrize("seed", [1, 2, 4, 7, 8, 11, 13])
def test_the_word_graph_holds_each_alternative_at_its_cost(seed):
    task = solvable_task(seed, n_frames=12)
    lattice, objective = search(task).lattice, task.objective
    frames, links = word_graph(lattice, objective)
    assert all(frames[link.source] <= frames[link.target] for link in links)
    for path in itertools.islice(lattice.hypotheses(), 10):
        costs = {0: 0.0}
        for word in [*path.text.split(), None]:
            penalty, earlier, costs = objective.word_penalty if word else 0, costs, {}
            for source, target, label, acoustic, language in links:
                if label == word and source in earlier:
                    cost = earlier[source] + acoustic + objective.lm_weight * language + penalty
                    costs[target] = min(cost, costs.get(target, math.inf))
        assert costs[len(frames) - 1] == pytest.approx(path.cost, abs=1e-6)


def test_homophones_share_the_posterior_as_their_language_costs_say():
    task = random_task(2, n_frames=9)
    task.lexicon = {"two": [("a", "b")], "too": [("a", "b")]}
    task.arcs, task.finals = [(0, "two", 1, 1.0), (0, "too", 1, 2.0)], {1: 0.5}
    task.start, task.backoffs = 0, {}
    best, lattice, _ = search(task, lattice_beam=100.0)
    assert language_costs(lattice.network, best.route) == [1.0, 0.5]
    share = lattice.word_posteriors(best, temperature=task.objective.lm_weight)
    assert share == pytest.approx([1 / (1 + math.exp(-1))], abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_the_background_is_the_best_string_of_phones(seed):
    task = random_task(seed, n_frames=25)
    network, units = task.decoder().network, task.units
    background = PhoneLoop(network)
    for block in np.split(task.costs[:, network.columns], [7]):
        background.advance(np.ascontiguousarray(block))

    transitions = units.transitions[units.matrix[units.plain_units]]
    states, leaving, totals = np.full(transitions.shape[:2], np.inf), 0, [0]
    for frame in task.costs:
        states = (states[:, :, None] + transitions[:, :, :-1]).min(axis=1)
        states[:, 0] = np.minimum(states[:, 0], leaving + PHONE_COST)
        states += frame[units.columns[units.plain_units]]
        leaving = (states + transitions[:, :, -1]).min()
        totals.append(states.min())
    assert background.totals == pytest.approx(totals)
