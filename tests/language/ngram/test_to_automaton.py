import gzip
import math
import random

import numpy as np
import pytest
from ngram_reference import LN10, load, parse_arpa, random_ngrams, sentence_cost

from harpynet.language.automaton import NO_STATE
from harpynet.language.ngram.model import ngram_automaton
from harpynet.language.ngram.reader import read_ngram
from harpynet.storage.bundled import bundled_ngram_path


def true_backoff_cost(automaton, words):
    """Backs off only where the state has no arc for the word, or no final cost."""
    state, cost = automaton.start, 0.0
    for word in [*words, None]:
        while state != NO_STATE:
            first, last = automaton.first_arc[state : state + 2]
            if word is None and np.isfinite(automaton.final_cost[state]):
                return cost + float(automaton.final_cost[state])
            arcs = [a for a in range(first, last) if automaton.words[automaton.arc_word[a]] == word]
            if arcs:
                (arc,) = arcs
                state, cost = automaton.arc_target[arc], cost + float(automaton.arc_cost[arc])
                break
            cost += float(automaton.backoff_cost[state])
            state = automaton.backoff_target[state]
    return math.inf


def assert_well_formed(automaton):
    source = np.repeat(np.arange(automaton.n_states), np.diff(automaton.first_arc))
    assert (np.diff(source * len(automaton.words) + automaton.arc_word) > 0).all()
    assert (automaton.backoff_target < np.arange(automaton.n_states)).all()
    assert ((automaton.arc_target >= 0) & (automaton.arc_target < automaton.n_states)).all()
    assert np.isfinite(automaton.arc_cost).all()
    assert not {"<s>", "</s>", "<unk>"} & set(automaton.words)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150))
def test_true_backoff_gives_the_models_probability(seed, tmp_path):
    ngrams, rng = random_ngrams(seed), random.Random(seed)
    model = load(tmp_path, ngrams)
    automaton = ngram_automaton(model)
    assert_well_formed(automaton)
    for _ in range(25):
        words = rng.choices(automaton.words, k=rng.randint(0, 7))
        expected = sentence_cost(ngrams, words)
        if math.isfinite(expected):  # a dead end has no arc, so the walk backs off past it
            assert true_backoff_cost(automaton, words) == pytest.approx(expected, abs=1e-4)


def test_other_toolkits_files(shared):
    paths = sorted((shared / "formats" / "arpa").iterdir())
    assert len(paths) >= 7
    for path in paths:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        ngrams, rng = parse_arpa(data.decode()), random.Random(0)
        automaton = ngram_automaton(read_ngram(path))
        assert_well_formed(automaton)
        for _ in range(20):
            pieces = rng.choices(list(ngrams), k=2)
            words = [word for piece in pieces for word in piece if word in automaton.words]
            expected = sentence_cost(ngrams, words)
            assert true_backoff_cost(automaton, words) == pytest.approx(expected, abs=1e-3), path


def test_a_history_without_successors_is_folded_into_its_arcs(tmp_path):
    ngrams = {
        ("<s>",): (-99, -0.25),
        ("</s>",): (-1, 0),
        ("a",): (-2, -0.5),
        ("<s>", "a"): (-0.1, 0),
    }
    automaton = ngram_automaton(load(tmp_path, ngrams))
    assert (automaton.n_states, automaton.start) == (2, 1)
    assert automaton.arc_target.tolist() == [0, 0]
    assert automaton.arc_cost / LN10 == pytest.approx([2.5, 0.6])
    assert automaton.final_cost / LN10 == pytest.approx([1, math.inf])


@pytest.mark.parametrize("never", [-99, -98.9998, 99.999])
def test_99_means_impossible(tmp_path, never):
    ngrams = {
        ("<s>",): (-99, never),
        ("</s>",): (-1, 0),
        ("a",): (-1, 0),
        ("b",): (-99, 0),
        ("c",): (-1, never),
        ("<s>", "a"): (0, 0),
    }
    automaton = ngram_automaton(load(tmp_path, ngrams))
    assert true_backoff_cost(automaton, ["a", "a"]) == pytest.approx(2 * LN10)
    for words in ([], ["a", "b"], ["a", "c"]):
        assert true_backoff_cost(automaton, words) == math.inf


def test_a_model_without_sentence_marks_starts_and_ends_anywhere(tmp_path):
    ngrams = {("a",): (-1, -0.5), ("b",): (-2, 0), ("a", "b"): (-0.25, 0)}
    automaton = ngram_automaton(load(tmp_path, ngrams))
    assert true_backoff_cost(automaton, ["a", "b", "a"]) == pytest.approx(2.25 * LN10)


@pytest.mark.slow
def test_the_bundled_trigram():
    model = read_ngram(bundled_ngram_path())
    automaton = ngram_automaton(model)
    assert_well_formed(automaton)
    assert len(automaton.words) == 72_545
    words = ["hello", "world", "one", "of", "the", "whips", "and", "bullhorns"]
    marked = ["<s>", *words, "</s>"]
    expected = sum(model.cost_of(marked[i], marked[:i]) for i in range(1, len(marked)))
    assert true_backoff_cost(automaton, words) == pytest.approx(expected)
