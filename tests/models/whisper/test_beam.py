import itertools
import math

import numpy as np
import pytest
from scipy.special import log_softmax

from harpynet.errors import InputError, OptionError
from harpynet.models.whisper.beam import beam_search

END, N_TOKENS, MAX_LENGTH = 0, 4, 5
ALPHAS = [0, 0.7, 1]


class Toy:
    """Random next-token chances that depend on the last `memory` tokens."""

    def __init__(self, seed, memory=MAX_LENGTH):
        self.seed, self.memory, self.calls = seed, memory, []

    def row(self, prefix):
        random = np.random.default_rng([self.seed, len(prefix), *prefix[-self.memory :]])
        return log_softmax(2 * random.normal(size=N_TOKENS))

    def __call__(self, prefixes):
        self.calls.append(list(prefixes))
        return np.array([self.row(prefix) for prefix in prefixes])

    def everything(self, alpha, length_of=len):
        found = []
        for length in range(MAX_LENGTH):
            for tokens in itertools.product(range(1, N_TOKENS), repeat=length):
                cost = -sum(self.row(tokens[:n])[one] for n, one in enumerate((*tokens, END)))
                found.append((cost / (length_of(tokens) + 1) ** alpha, tokens))
        return sorted(found)


def search(model, **options):
    return beam_search(model, **{"end": END, "max_length": MAX_LENGTH, **options})


def table(rows):
    with np.errstate(divide="ignore"):
        logs = {prefix: np.log(row) for prefix, row in rows.items()}
    return lambda prefixes: [logs[prefix] for prefix in prefixes]


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("seed", range(15))
def test_a_beam_of_one_is_greedy_search(seed, alpha):
    model, tokens = Toy(seed), ()
    while len(tokens) < MAX_LENGTH - 1 and (best := model.row(tokens).argmax()) != END:
        tokens += (best,)
    assert [one.tokens for one in search(model, width=1, length_norm=alpha, nbest=3)] == [tokens]


@pytest.mark.slow
@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("seed", range(8))
def test_a_wide_beam_is_exhaustive(seed, alpha):
    expected = Toy(seed).everything(alpha)
    for nbest in 1, 7, 1000:
        found = search(Toy(seed), width=1000, length_norm=alpha, nbest=nbest)
        assert [one.tokens for one in found] == [tokens for _, tokens in expected[:nbest]]
        assert [one.score for one in found] == pytest.approx([s for s, _ in expected[:nbest]])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_it_is_exhaustive_too_when_only_some_tokens_count(seed):
    def distinct(tokens):
        return len(set(tokens))

    found = search(Toy(seed), width=1000, length_norm=1, nbest=2, length_of=distinct)
    assert [one.tokens for one in found] == [t for _, t in Toy(seed).everything(1, distinct)[:2]]


@pytest.mark.slow
@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize("seed", range(8))
def test_recombination_makes_a_place_for_each_state_exact(seed, alpha):
    model = Toy(seed, memory=1)
    room = 2 * (N_TOKENS - 1)  # each state goes on, and each may finish
    (best,) = search(model, width=room, length_norm=alpha, state_key=lambda prefix: prefix[-1])
    assert best.tokens == model.everything(alpha)[0][1]
    assert all(len({prefix[-1:] for prefix in call}) == len(call) for call in model.calls)


def test_places_freed_by_recombination_are_filled():
    def model(prefixes):
        calls.append(prefixes)
        return np.log([[0.01, 0.5, 0.4, 0.09]] * len(prefixes))

    calls = []
    search(model, width=2, state_key=lambda prefix: prefix[-1] == 3)
    assert calls[1] == [(1,), (3,)]


def test_a_finished_hypothesis_takes_a_place():
    model = table({(): [0.3, 0.5, 0.2], (1,): [0.1, 0.45, 0.45]})  # (2,) must not be asked about
    assert search(model, width=2)[0].tokens == ()


def test_it_stops_only_when_nothing_active_can_win():
    rows = {(): [0.6, 0.4]} | {(1,) * n: [0.0, 1.0] for n in range(1, 4)} | {(1,) * 4: [1.0, 0.0]}
    assert search(table({(): rows[()]}))[0].tokens == ()
    assert search(table(rows), length_norm=1)[0].tokens == (1, 1, 1, 1)


def test_the_threshold_drops_what_is_far_behind():
    model = table({(): [0, 0.9, 0.1], (1,): [0.01, 0.99, 0], (2,): [1, 0, 0]})
    assert search(model, max_length=2)[0].tokens == (2,)
    assert search(model, max_length=2, threshold=2)[0].tokens == (1,)


def test_ties_go_to_the_earlier_token():
    model = lambda prefixes: np.log([[0.1, 0.3, 0.3, 0.3]] * len(prefixes))  # noqa: E731
    assert search(model, width=1)[0].tokens == (1, 1, 1, 1)


def test_a_model_that_cannot_end_gives_nothing():
    assert search(lambda prefixes: [[-math.inf, 0.0]] * len(prefixes)) == []


@pytest.mark.parametrize(
    "options",
    [{"width": 0}, {"width": 2.5}, {"nbest": 0}, {"max_length": 0}, {"threshold": math.nan}],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        search(Toy(0), **options)


@pytest.mark.parametrize("output", [[[0.2, 0.8]], [[math.nan, -1]], [-1, -1], [[], []]])
def test_what_is_not_log_probabilities_is_refused(output):
    with pytest.raises(InputError, match="the model"):
        search(lambda prefixes: output)
