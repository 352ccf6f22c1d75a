import math
import os
import weakref

import numpy as np
import pytest
from recordings import DICTATION, DICTATION_TEXT, samples_of
from slow_decoder import random_task, slow_viterbi

from harpynet import Recognizer
from harpynet.errors import InputError, OptionError
from harpynet.search.workspace import Detail
from harpynet.settings import Objective, Pruning

ROUNDING = 0.02


def run(decoder, costs, pruning=None, block=1000, **options):
    search = decoder.start(pruning, **options)
    for start in range(0, len(costs), block):
        search.advance(costs[start : start + block])
    return search.finish()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(120))
def test_the_unpruned_search_finds_the_best_path(seed):
    task = random_task(seed)
    best, exact = task.decoder().decode(task.costs), slow_viterbi(task)
    assert best.complete == math.isfinite(exact)
    if best.complete:
        assert best.cost == pytest.approx(exact, abs=ROUNDING)
        assert slow_viterbi(task, best.text.split()) == pytest.approx(exact, abs=ROUNDING)


@pytest.mark.parametrize(
    "pruning", [Pruning(beam=2), Pruning(beam=8), Pruning(max_active=1), Pruning(max_active=6)]
)
def test_pruning_never_finds_less_than_the_exact_cost(pruning):
    tasks = [random_task(seed, n_frames=14) for seed in range(40)]
    found = [(task, task.decoder().decode(task.costs, pruning)) for task in tasks]
    complete = [(task, best) for task, best in found if best.complete]
    assert len(complete) >= 5
    for task, best in complete:
        assert best.cost >= task.decoder().decode(task.costs).cost
        assert best.cost >= slow_viterbi(task, best.text.split()) - ROUNDING


@pytest.mark.slow
def test_look_ahead_keeps_fewer_paths_for_the_same_result():
    recognizer = Recognizer()
    stream, decoder = recognizer.model.start(), recognizer.parts.transcriber.engine.decoder
    costs = np.concatenate([stream.feed(samples_of(DICTATION)), stream.finish()])
    exact = decoder.decode(costs, Pruning(beam=150, max_active=30_000))

    def paths_needed(look_ahead):
        """At the narrowest beam that finds the same path."""
        for beam in range(30, 200, 5):
            outcome = run(decoder, costs, Pruning(beam=beam, look_ahead=look_ahead))
            if (outcome.best.words, outcome.best.cost) == (exact.words, exact.cost):
                return outcome.log["active"].mean()

    assert exact.text == DICTATION_TEXT
    assert paths_needed(True) < 0.7 * paths_needed(False)


def test_idle_workspaces_are_bounded():
    decoder = random_task(1).decoder()
    searches = [decoder.start() for _ in range(os.cpu_count() + 10)]
    workspaces = [weakref.ref(search._work.nodes) for search in searches]
    while searches:
        searches.pop().close()
    assert 1 <= sum(alive() is not None for alive in workspaces) <= os.cpu_count() + 1


@pytest.mark.parametrize("k", [1, 3, 20, 100])
def test_the_fixed_width_beam_keeps_k_paths(k):
    task = random_task(7, n_frames=60)
    assert run(task.decoder(), task.costs).log["active"].max() > 100
    active = run(task.decoder(), task.costs, Pruning(max_active=k)).log["active"]
    assert 0.9 * k <= np.median(active) <= k


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_neither_blocks_nor_the_size_of_the_tree_cache_change_the_result(seed):
    task, pruning = random_task(seed, n_frames=200), Pruning(beam=15, max_active=40)
    whole = run(task.decoder(), task.costs, pruning)
    for decoder, block in (task.decoder(), 1), (task.decoder(tree_cache=2), 7):
        for _ in range(2):  # the second time, on a used workspace
            other = run(decoder, task.costs, pruning, block)
            assert (other.best.words, other.best.cost) == (whole.best.words, whole.best.cost)
            assert np.array_equal(other.log, whole.log)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 30, 3))
def test_phones_tile_the_frames_and_spell_the_words(seed):
    task = random_task(seed, n_frames=3000)  # long enough for traces to be compacted
    best = run(task.decoder(), task.costs, detail=Detail.STATES).best
    assert best.cost == task.decoder().decode(task.costs).cost
    assert [phone.start for phone in best.phones] == [0, *(p.end for p in best.phones[:-1])]
    assert best.phones[-1].end == len(best.columns) == 3000
    for word in best.words:
        phones = [phone for phone in best.phones if word.start <= phone.start < word.end]
        assert tuple(phone.label for phone in phones) in task.lexicon[word.label]
        assert (phones[0].start, phones[-1].end) == (word.start, word.end)


def test_a_planted_path_comes_back_with_its_times_and_states():
    task = random_task(4, n_frames=40)
    planted = run(task.decoder(), task.costs, detail=Detail.STATES).best
    costs = np.full_like(task.costs, np.inf)
    costs[np.arange(40), planted.columns] = task.costs[np.arange(40), planted.columns]
    again = task.decoder().decode(costs)
    assert (again.words, again.cost) == (planted.words, planted.cost)


def test_impossible_frames_leave_no_path():
    task = random_task(1, n_frames=5)
    best = task.decoder().decode(np.full_like(task.costs, np.inf))
    assert (best.complete, best.cost, best.words) == (False, math.inf, ())


def test_costs_of_the_wrong_shape_are_refused():
    with pytest.raises(InputError, match="costs must be"):
        random_task(1).decoder().decode(np.zeros((4, 2)))


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (Pruning, {"beam": 0}),
        (Pruning, {"beam": math.nan}),
        (Pruning, {"max_active": -1}),
        (Objective, {"lm_weight": -1}),
        (Objective, {"word_penalty": math.inf}),
    ],
)
def test_impossible_settings_are_refused(kind, values):
    with pytest.raises(OptionError):
        kind(**values)


def test_misuse_is_refused():
    task = random_task(1, n_frames=5)
    with pytest.raises(InputError, match="NaN"):
        task.decoder().decode(task.costs * np.nan)
    search = task.decoder().start()
    with pytest.raises(InputError, match="NaN"):
        search.advance(task.costs * np.nan)
    search.finish()
    for call in search.partial, search.finish, lambda: search.advance(task.costs):
        with pytest.raises(OptionError, match="finished"):
            call()
