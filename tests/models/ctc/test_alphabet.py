"""The CTC units, checked against every string of labels that a few frames can hold."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import log_softmax

from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.models.ctc.alphabet import Alphabet
from harpynet.models.ctc.speller import Speller
from harpynet.network.compiler import compile_network
from harpynet.network.open_vocabulary import joined_pieces, with_spelling
from harpynet.search.decoder import Decoder
from harpynet.settings import Objective

LABELS = ["<pad>", "A", "|", "B"]
ALPHABET = Alphabet(LABELS)
ENGLISH = Alphabet(["", " ", "'", *"abcdefghijklmnopqrstuvwxyz"])


def best_alignments(log_probs):
    """The least cost of each text, by the definition of CTC."""
    costs = {}
    for path in itertools.product(range(len(LABELS)), repeat=len(log_probs)):
        merged = "".join(LABELS[label] for label, _ in itertools.groupby(path) if label)
        text = " ".join(merged.lower().replace("|", " ").split())
        cost = -sum(row[label] for row, label in zip(log_probs, path, strict=True))
        costs[text] = min(cost, costs.get(text, math.inf))
    return costs


def random_scores(seed):
    random = np.random.default_rng(seed)
    return log_softmax(3 * random.normal(size=(random.integers(1, 7), 4)), axis=1).tolist()


def word_loop(words):
    automaton = WordAutomaton.from_arcs([(0, word, 0, 1.0) for word in words], {0: 0.0})
    return automaton, Speller(ALPHABET).pronounce(words).pronunciations


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_a_sentence_costs_what_its_best_alignment_costs(seed):
    words, scores = ["a", "aa", "ab", "bab", "bb"], random_scores(seed)
    network = compile_network(*word_loop(words), ALPHABET.units)
    search = Decoder(network).start(lattice_beam=500)
    search.advance(ALPHABET.costs(scores))
    found = {path.text: path.cost for path in search.finish().lattice.hypotheses()}
    expected = {
        text: cost + len(text.split())
        for text, cost in best_alignments(scores).items()
        if set(text.split()) <= set(words)
    }
    best = min(expected, key=expected.get)
    assert next(iter(found.items())) == (best, pytest.approx(expected[best], abs=0.01))
    assert all(cost > expected[text] - 0.01 for text, cost in found.items())


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_with_free_spelling_the_search_is_greedy_decoding(seed):
    scores = random_scores(seed)
    opened = with_spelling(*word_loop(["ab"]), ALPHABET.letters)
    network = compile_network(*opened, ALPHABET.units)
    best = Decoder(network, Objective(lm_weight=0)).decode(ALPHABET.costs(scores))
    costs = best_alignments(scores)
    text = joined_pieces(best.text)
    assert text == min(costs, key=costs.get) == ALPHABET.greedy(scores)
    assert best.cost == pytest.approx(costs[text], abs=0.01)


def test_cases_are_one_letter_and_marks_are_blanks():
    alphabet = Alphabet(["a", "A", ",", "[UNK]", " ", "[PAD]"], blank=-1)
    assert alphabet.letters == ("a",)
    assert alphabet.greedy(np.log(np.eye(6)[[0, 1, 2, 0, 3, 4, 1]] + 1e-9)) == "aA,a A"


@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        (["-", "|", "A", "B"], [2, 0, 2, 1, 3]),
        (["a", "b", " ", "[PAD]"], [0, 3, 0, 2, 1]),
        ([" ", "a", "b", ""], [1, 3, 1, 0, 2]),
        ({"a": 3, "b": 2, "|": 1, "<pad>": 0}, [3, 0, 3, 1, 2]),
    ],
)
def test_labels_are_understood_as_toolkits_list_them(labels, columns):
    assert Alphabet(labels).greedy(np.log(np.eye(4)[columns] + 1e-9)) == "aa b"


@pytest.mark.parametrize("first", [[], ["<unk>"], [","]])
@pytest.mark.parametrize("blank", [None, -1, "its column"])
def test_the_blank_may_be_last_and_unlisted(first, blank):
    labels = [*first, " ", "a", "b", "'"]
    alphabet = Alphabet(labels, len(labels) if blank == "its column" else blank)
    columns = len(first) + np.array([1, 4, 1, 0, 2, 3, 4])
    assert alphabet.greedy(np.log(np.eye(len(labels) + 1)[columns] + 1e-9)) == "aa b'"


@pytest.mark.parametrize(
    ("labels", "columns", "cause"),
    [
        (["a", "b", "|"], np.eye(3), "3 labels and a blank"),
        (["<pad>", "a", "|"], np.eye(4), "list a label for each column"),
        (["a", "b", "|"], np.eye(4)[[0, 0, 1, 0, 2] * 3], "seems to be the first"),
    ],
)
def test_a_missing_label_is_not_guessed_at(labels, columns, cause):
    with pytest.raises(InputError, match=cause):
        Alphabet(labels).greedy(np.log(columns + 1e-9))


def test_the_blank_cannot_be_the_delimiter():
    with pytest.raises(InputError, match="are both"):
        Alphabet(["|", "a"], blank=0)


@pytest.mark.parametrize(
    ("word", "spellings"),
    [
        ("Café", ["cafe|"]),
        ("I’d", ["i'd|"]),
        ("well-known", ["well|known|"]),
        ("7", ["seven|"]),
        ("b.", ["b|"]),
        ("<unk>", []),
        ("привет", []),
    ],
)
def test_words_are_spelled_as_they_are_said(word, spellings):
    found = Speller(ENGLISH).pronounce([word]).pronunciations.get(word, [])
    assert ["".join(letters) for letters in found] == spellings


def test_a_lexicon_adds_spellings(tmp_path):
    (path := tmp_path / "more.dict").write_text("latte L A | T A Y\n")
    found = Speller(ENGLISH, [path]).pronounce(["latte"]).pronunciations["latte"]
    assert ["".join(letters) for letters in found] == ["la|tay|", "latte|"]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["", "a", "b"], "no word delimiter"),
        ({"": 0, "|": 1, "a": 5}, "columns 0 to 2"),
        (["", "|"], "no letters"),
        (["", "|", 3], "must be strings"),
    ],
)
def test_labels_that_cannot_work_are_refused(labels, cause):
    with pytest.raises(InputError, match=cause):
        Alphabet(labels)


@pytest.mark.parametrize(
    "scores", [np.zeros((4, 9)), np.zeros(4), [[0.25] * 4], [[math.nan] * 4], "text"]
)
def test_what_is_not_log_probabilities_is_refused(scores):
    with pytest.raises(InputError, match="the scores"):
        ALPHABET.costs(scores)
