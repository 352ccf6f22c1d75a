import itertools
import math
import random

import pytest

from harpynet.alignment.anchors import Substrings, best_chain
from harpynet.search.hypothesis import Span


def places_of(run, words):
    return [at for at in range(len(words)) if words[at : at + len(run)] == run]


@pytest.mark.parametrize("seed", range(20))
def test_the_language_model_gives_each_run_its_share_of_the_text(seed):
    rng = random.Random(seed)
    words = rng.choices("abc", k=rng.randrange(1, 30))
    text = Substrings(words)
    automaton = text.automaton("?")
    assert automaton.n_states <= 2 * len(words)
    for run in map(list, itertools.product("abc", repeat=4)):
        state, cost = automaton.start, 0.0
        for word in run:
            arcs = range(*automaton.first_arc[state : state + 2])
            if not (arc := [a for a in arcs if automaton.words[automaton.arc_word[a]] == word]):
                assert not places_of(run, words)
                break
            state, cost = automaton.arc_target[arc[0]], cost + automaton.arc_cost[arc[0]]
        else:
            assert text.places(run, 100, 0) == places_of(run, words)
            assert math.exp(-cost) * len(words) == pytest.approx(len(places_of(run, words)), 1e-4)


@pytest.mark.parametrize("seed", range(60))
def test_the_chain_covers_as_many_words_as_any_placing_of_the_runs(seed):
    rng = random.Random(seed)
    words = rng.choices("abcd", k=25)
    runs = [words[at : at + rng.randrange(2, 6)] for at in rng.choices(range(23), k=4)]
    labels = [word for run in runs for word in [*run, "?"]]
    chain = best_chain(Substrings(words), [Span(w, n, n + 1) for n, w in enumerate(labels)], 2)

    def covered(places):
        done = count = 0
        for first, run in zip(places, runs, strict=True):
            if first is not None and first + len(run) > done:
                count, done = count + first + len(run) - max(first, done), first + len(run)
        return count

    choices = ([None, *places_of(run, words)] for run in runs)
    assert sum(len(one.words) for one in chain) == max(map(covered, itertools.product(*choices)))
    assert all(words[one.first : one.end] == [w.label for w in one.words] for one in chain)
    for one, other in itertools.pairwise(chain):
        assert one.end <= other.first and one.words[-1].end <= other.words[0].start
