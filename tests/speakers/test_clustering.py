"""Clustering, on made-up embeddings whose speakers are known."""

import itertools

import numpy as np
import pytest

from harpynet.speakers.clustering import Words, _cheapest_path, cluster


def conversation(n_speakers, n_words, seed):
    """Each word is further from its own voice than the voices are from each other."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 30, n_words)
    speakers = np.repeat(np.arange(n_words) % n_speakers, lengths)[:n_words]
    voices = random.normal(0, 0.8, (n_speakers, 160))
    embeddings = voices[speakers] + random.normal(0, 1.1, (n_words, 160))
    return Words(embeddings, np.full(n_words, 4.0), np.full(n_words, 9.0)), speakers


def share_right(found, speakers):
    """Under the best one-to-one naming."""
    namings = itertools.permutations(range(max(found.max(), speakers.max()) + 1))
    return max(np.mean(np.array(naming)[found] == speakers) for naming in namings)


@pytest.mark.parametrize("seed", range(30))
def test_the_path_is_the_cheapest_of_all(seed):
    random = np.random.default_rng(seed)
    n_words, n_speakers = random.integers(1, 7), random.integers(1, 4)
    costs = random.integers(0, 5, (n_words, n_speakers)).astype(float)
    changes = random.integers(0, 4, n_words).astype(float)

    def total(path):
        return costs[range(n_words), path].sum() + changes[1:] @ (np.diff(path) != 0)

    _cheapest_path(costs.copy(), changes, found := np.empty(n_words, np.int64))
    assert total(found) == min(map(total, itertools.product(range(n_speakers), repeat=n_words)))


@pytest.mark.parametrize("n_words", [200, 12_000])
@pytest.mark.parametrize("n_speakers", [1, 2, 4])
def test_voices_are_found_and_counted_at_any_length(n_speakers, n_words):
    words, speakers = conversation(n_speakers, n_words, seed=n_speakers)
    for given in n_speakers, None:
        found = cluster(words, given)
        assert len(found.voices) == n_speakers
        assert share_right(found.of_word, speakers) > 0.98


def test_a_rare_sound_of_both_speakers_is_no_speaker_however_long_they_talk():
    words, speakers = conversation(2, 12_000, seed=0)
    words.embeddings[::60] = np.random.default_rng(1).normal(0.8, 1.1, (200, 160))
    for given in 2, None:
        assert share_right(cluster(words, given).of_word, speakers) > 0.98


@pytest.mark.parametrize(("words_a_turn", "n_speakers"), [(20, 2), (200, 1)])
def test_like_voices_are_two_people_if_they_take_turns(words_a_turn, n_speakers):
    random = np.random.default_rng(0)
    voices = random.normal(0, 0.8, 160) + random.normal(0, 0.47, (2, 160))
    embeddings = voices[np.arange(400) // words_a_turn % 2] + random.normal(0, 1.1, (400, 160))
    words = Words(embeddings, np.full(400, 4.0), np.full(400, 9.0))
    assert len(cluster(words).voices) == n_speakers
    assert len(cluster(words, 2).voices) == 2


@pytest.mark.parametrize("n_words", [1, 2, 3, 7, 300])
def test_one_voice_is_not_split_to_make_up_a_number(n_words):
    words, _ = conversation(1, n_words, seed=0)
    assert len(cluster(words, 3).voices) == len(cluster(words).voices) == 1


def test_words_that_are_all_alike_are_one_voice():
    assert len(cluster(Words(np.ones((50, 8)), np.full(50, 4.0), np.ones(50))).voices) == 1
