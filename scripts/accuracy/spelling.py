"""Measures guessed pronunciations on a tenth of a lexicon's words that the model never saw.

A guess is right when it equals one of the word's pronunciations. Times are CPU times.
"""

import random
import time
from collections.abc import Iterator
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from harpynet.lexicon.guesser import Guesser, learn_spelling
from harpynet.lexicon.reader import read_lexicon
from harpynet.storage.bundled import bundled_lexicon_path


def spelling(lexicon: Path | None = None, seed: int = 0) -> Iterator[str]:
    known = read_lexicon(lexicon or bundled_lexicon_path())
    held_out = set(random.Random(seed).sample(sorted(known), max(len(known) // 10, 1)))
    taught = [(word, p) for word in known if word not in held_out for p in known[word]]

    started = time.process_time()
    guesser = Guesser(learn_spelling(taught))
    learned = time.process_time()
    guesses = guesser.guess(sorted(held_out))
    guessed = time.process_time()

    first_right = any_right = phone_errors = phones = 0
    for word, variants in guesses.items():
        first = variants[0] if variants else ()
        errors, nearest = min((Levenshtein.distance(first, p), p) for p in known[word])
        first_right += errors == 0
        any_right += any(variant in known[word] for variant in variants)
        phone_errors, phones = phone_errors + errors, phones + len(nearest)
    yield f"learned from {len(known) - len(held_out):,} words in {learned - started:.1f} s"
    yield f"guessed {len(held_out):,} words in {guessed - learned:.1f} s"
    yield f"first guess exactly right  {first_right / len(held_out):.1%}"
    yield f"either guess exactly right {any_right / len(held_out):.1%}"
    yield f"guesses a word             {sum(map(len, guesses.values())) / len(held_out):.2f}"
    yield f"phone error rate           {phone_errors / phones:.1%}"
