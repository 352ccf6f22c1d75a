import itertools
import random

import pytest
from rapidfuzz.distance import Levenshtein

from harpynet import Grammar
from harpynet.language.grammar.sentences import find_sound_alikes

PHONES = {
    "two": ["T UW"],
    "too": ["T UW"],
    "i": ["AY"],
    "ice": ["AY S"],
    "cream": ["K R IY M"],
    "scream": ["S K R IY M"],
    "the": ["DH AH", "DH IY"],
    "go": ["G OW"],
    "no": ["N OW"],
    "stop": ["S T AA P"],
}
LEXICON = {word: [phones.split() for phones in variants] for word, variants in PHONES.items()}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("stop (two | too) stop", [("stop too stop", "stop two stop", 0)]),
        ("go | no | ice cream | i scream", [("i scream", "ice cream", 0), ("go", "no", 1)]),
        ("(go | no | stop)+", [("go", "no", 1)]),
        ("two stop | too cream", []),
        ("the stop", []),
    ],
)
def test_pairs(from_rules, body, expected):
    assert find_sound_alikes(from_rules(f"public <a> = {body};").automaton, LEXICON) == (
        expected,
        True,
    )


def test_a_search_that_stops_early_says_so(from_text):
    automaton = from_text("two\ntoo\ngo\nno").automaton
    assert find_sound_alikes(automaton, LEXICON, limit=1) == ([("too", "two", 0)], False)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150))
def test_the_closest_pair_is_that_of_comparing_all_sentences(from_text, seed):
    rng = random.Random(seed)
    lexicon = {
        word: ["".join(rng.choices("PTK", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 2))]
        for word in "vwxyz"
    }
    phrases = {" ".join(rng.choices("vwxyz", k=rng.randint(1, 3))) for _ in range(4)}

    def distance(*sentences):
        sounds = [map("".join, itertools.product(*map(lexicon.get, s.split()))) for s in sentences]
        return min(Levenshtein.distance(*pair) for pair in itertools.product(*sounds))

    pairs, _ = find_sound_alikes(from_text("\n".join(phrases)).automaton, lexicon)
    for first, second, apart in pairs:
        assert first != second and {first, second} <= phrases
        assert distance(first, second) == apart
    closest = min(distance(*pair) for pair in itertools.combinations(phrases, 2))
    assert (pairs[0].phones_apart if pairs else 2) == min(closest, 2)


def test_those_within_a_built_in_rule_are_left_out():
    grammar = Grammar.from_text("#JSGF V1.0; grammar g; public <g> = (go | no) <TIME>;")
    lexicon = {word: [list(word)] for word in grammar.automaton.words}
    assert len(find_sound_alikes(grammar.automaton, lexicon).pairs) > 1
    found, _ = find_sound_alikes(grammar.automaton, lexicon, 20, grammar.differ_in_a_built_in)
    assert [(first[:2], second[:2]) for first, second, _ in found] == [("go", "no")]
