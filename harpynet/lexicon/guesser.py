"""Guesses pronunciations from spelling, with a model learned from a lexicon of any language.

This is a joint-sequence model. The lexicon is cut into graphones (graphones.py), an n-gram learns
which follow which (graphone_ngram.py), and a beam search finds the cheapest graphones that spell
a new word. Words are read from the end, since an ending decides how the vowels before it sound.
It needs numpy alone, so a guess never waits for a compiler.
"""

import itertools
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from harpynet.lexicon.graphone_ngram import END, FIRST_GRAPHONE, GraphoneNgram, estimate
from harpynet.lexicon.graphones import Entry, align
from harpynet.lexicon.reader import Pronunciation
from harpynet.storage.archive import Arrays, pack_strings, unpack_strings
from harpynet.text.words import without_accents

_BEAM = 10.0  # nats behind a word's best path
_MAX_PATHS = 20  # for each word
_RIVAL_ODDS = 0.25  # a second guess is given if it is this likely against the first
_WORDS_AT_ONCE = 4096


def learn_spelling(entries: Iterable[Entry]) -> Arrays:
    """The arrays of a Guesser, from words and their pronunciations."""
    graphones, batches = align([(_letters(word), phones[::-1]) for word, phones in entries])
    return {
        "letters": pack_strings(letter for letter, _ in graphones),
        "sounds": pack_strings(" ".join(phones[::-1]) for _, phones in graphones),
        **estimate(batches)._asdict(),
    }


def _letters(word: str) -> str:
    """Last letter first, with accents and the parts of Hangul syllables as letters of their own."""
    return unicodedata.normalize("NFD", word)[::-1]


class Guesser:
    def __init__(self, arrays: Arrays) -> None:
        self._ngram = GraphoneNgram(*(arrays[name] for name in GraphoneNgram._fields))
        sounds = [tuple(sound.split()) for sound in unpack_strings(arrays["sounds"])]
        self._sounds = [()] * FIRST_GRAPHONE + sounds  # by token
        self._tokens = {"\0": range(END, END + 1)}  # by letter; NUL closes a word
        for token, letter in enumerate(unpack_strings(arrays["letters"]), FIRST_GRAPHONE):
            first = self._tokens[letter].start if letter in self._tokens else token
            self._tokens[letter] = range(first, token + 1)

    def guess(self, words: Iterable[str]) -> dict[str, list[Pronunciation]]:
        """One or two pronunciations of each folded word, best first; none for a foreign script."""
        guesses: dict[str, list[Pronunciation]] = {word: [] for word in words}
        by_length = defaultdict(list)
        for word in guesses:
            if spelling := self._spelling(word):
                by_length[len(spelling)].append((word, spelling + "\0"))
        for group in by_length.values():
            for first in range(0, len(group), _WORDS_AT_ONCE):
                batch, spellings = zip(*group[first : first + _WORDS_AT_ONCE], strict=True)
                guesses.update(zip(batch, map(_likeliest, self._search(spellings)), strict=True))
        return guesses

    def _spelling(self, word: str) -> str:
        """`word` in letters that the lexicon has, or "" if it has nothing like one of them."""
        spelling = "".join(
            letter if letter in self._tokens else without_accents(letter).strip("'")[::-1]
            for letter in _letters(word)
        )
        return spelling if all(letter in self._tokens for letter in spelling) else ""

    def _search(self, spellings: Sequence[str]) -> list[dict[Pronunciation, float]]:
        """The odds of some pronunciations of each spelling. All have one length and go in step."""
        word = np.arange(len(spellings))  # this and the next three hold a row for each path
        state = np.full(len(word), self._ngram.start)
        cost = np.zeros(len(word), np.float32)
        history = np.zeros((len(word), 0), np.int32)
        for letters in zip(*spellings, strict=True):
            letter_of_path = np.array(list(map(ord, letters)))[word]
            successors = []
            for letter in set(letters):
                paths, tokens = np.flatnonzero(letter_of_path == ord(letter)), self._tokens[letter]
                costs, targets = self._ngram.follow(state[paths], tokens)
                costs += cost[paths, None]
                best = np.full(len(spellings), np.inf, np.float32)
                np.minimum.at(best, word[paths], costs.min(axis=1))
                costs -= best[word[paths], None]
                row, column = kept = np.nonzero(costs <= _BEAM)
                successors.append((paths[row], tokens.start + column, targets[kept], costs[kept]))
            path, token, state, cost = map(np.concatenate, zip(*successors, strict=True))
            order = np.lexsort((cost, word[path]))
            word = word[path[order]]
            survives = np.arange(len(word)) - np.searchsorted(word, word) < _MAX_PATHS
            word, order = word[survives], order[survives]
            state, cost = state[order], cost[order]
            history = np.column_stack([token[order], history[path[order]]])

        odds: list[dict[Pronunciation, float]] = [defaultdict(float) for _ in spellings]
        for index, path_cost, spoken in zip(word, cost.tolist(), history.tolist(), strict=True):
            if phones := tuple(itertools.chain(*map(self._sounds.__getitem__, spoken))):
                odds[index][phones] += math.exp(-path_cost)
        return odds


def _likeliest(odds: dict[Pronunciation, float]) -> list[Pronunciation]:
    ranked = sorted(odds, key=odds.__getitem__, reverse=True)
    return [phones for phones in ranked[:2] if odds[phones] >= _RIVAL_ODDS * odds[ranked[0]]]
