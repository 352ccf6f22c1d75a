import random
import re

import numpy as np
import pytest

from harpynet.lexicon.guesser import END, FIRST_GRAPHONE, Guesser, align, estimate, learn_spelling
from harpynet.storage.bundled import bundled_lexicon_path

CYRILLIC = str.maketrans("abcehikostx", "абцехикостж")


def by_rule(word):
    """A made-up language with a digraph, a silent letter, a double sound and a soft c."""
    for pattern, sound in [("sh", "ʃ"), ("x", "ks"), ("c(?=[ei])", "s"), ("c", "k"), ("e$", "")]:
        word = re.sub(pattern, sound, word)
    return tuple(word.upper())


def made_up_words(count):
    rng = random.Random(0)
    syllables = [c + v for c in ["b", "c", "k", "s", "sh", "t", "x"] for v in "aeio"]
    words = {"".join(rng.choices(syllables, k=rng.randint(2, 4))): 0 for _ in range(2 * count)}
    return list(words)[:count]


@pytest.mark.slow
@pytest.mark.parametrize(("taught", "share"), [(100, 0.75), (1500, 0.98)])
@pytest.mark.parametrize("script", [{}, CYRILLIC], ids=["latin", "cyrillic"])
def test_the_rules_of_a_language_are_learned(taught, share, script):
    entries = [(word.translate(script), by_rule(word)) for word in made_up_words(taught + 200)]
    unseen = dict(entries[taught:])
    guesses = Guesser(learn_spelling(entries[:taught])).guess(unseen)
    assert sum(guesses[word][0] == unseen[word] for word in unseen) >= share * len(unseen)


def test_a_script_that_writes_whole_syllables():
    sounds = {"山": ("sh", "a", "n"), "光": ("g", "u", "a", "ng"), "马": ("m", "a")}
    entries = [(a + b, sounds[a] + sounds[b]) for a in sounds for b in sounds]
    (guess, *_) = Guesser(learn_spelling(entries)).guess(["光马山"])["光马山"]
    assert guess == ("g", "u", "a", "ng", "m", "a", "sh", "a", "n")


@pytest.mark.slow
def test_english_words_from_a_small_part_of_the_dictionary():
    lines = [line.split() for line in bundled_lexicon_path().read_text().splitlines()[::15]]
    entries = [(word, tuple(phones)) for word, *phones in lines if word.isalpha()]
    unseen = dict(entries[::20])
    guesses = Guesser(learn_spelling(e for e in entries if e[0] not in unseen)).guess(unseen)
    assert sum(guesses[word][0] == unseen[word] for word in unseen) > 0.4 * len(unseen)


def test_a_guess_does_not_depend_on_the_other_words():
    words = made_up_words(130)
    guesser = Guesser(learn_spelling((word, by_rule(word)) for word in words[:100]))
    assert guesser.guess(words[100:]) == {w: guesser.guess([w])[w] for w in words[100:]}


def test_unknown_accents_are_dropped_and_unknown_letters_give_no_guess():
    guesser = Guesser(learn_spelling([("bo", ("B", "O")), ("ob", ("O", "B"))]))
    assert guesser.guess(["bób", "bø", "bz", "да", ""]) == {
        "bób": [("B", "O", "B")],
        "bø": [("B", "O")],
        "bz": [],
        "да": [],
        "": [],
    }


@pytest.mark.parametrize("entries", [[], [("w", tuple("DABALYU"))]])
def test_a_lexicon_that_teaches_nothing_gives_no_guess(entries):
    assert Guesser(learn_spelling(entries)).guess(["w"]) == {"w": []}


def test_cuts_spell_their_entries():
    entries = [(word, by_rule(word)) for word in made_up_words(300)]
    graphones, batches = align(entries)
    cuts = [[graphones[token] for token in row] for batch in batches for row in batch]
    joined = [("".join(g[0] for g in cut), sum((g[1] for g in cut), ())) for cut in cuts]
    assert sorted(joined) == sorted(entries)


def test_probabilities_sum_to_one_in_every_state():
    rng = np.random.default_rng(0)
    ngram = estimate([rng.integers(4, size=(60, length), dtype=np.int32) for length in (1, 4, 9)])
    costs, _ = ngram.follow(np.arange(len(ngram.key)), range(END - 1, FIRST_GRAPHONE + 4))
    np.testing.assert_allclose(np.exp(-costs).sum(axis=1), 1, rtol=1e-5)
