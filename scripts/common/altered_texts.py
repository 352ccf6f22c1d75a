"""Long recordings made from a test set, and texts for them that are wrong in known ways."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import numpy as np
import soundfile

from common.speech_sets import RATE, load
from harpynet import Result, Word
from harpynet.corpus.sets import read_set
from harpynet.text.words import split_words


def joined(data: Path, name: str, step: int, path: Path) -> list[str]:
    """Writes every `step`th utterance, end to end, as one file. Returns its words."""
    clips = load(data, name, step)
    soundfile.write(path, np.concatenate([clip.samples for clip in clips]), RATE)
    return split_words(" ".join(clip.utterance.text for clip in clips))


def unrelated_words(data: Path, name: str) -> list[str]:
    """Those of another set than this one."""
    other = "libri-other-dev" if name == "libri-dev" else "libri-dev"
    return split_words(" ".join(one.text for one in read_set(data / "speech" / other)))


@dataclass
class Altered:
    words: list[str] = field(default_factory=list)
    origins: list[int | None] = field(default_factory=list)  # each one's number in the true text
    gaps: list[range] = field(default_factory=list)  # left out of the true words, or added to these

    def add(self, words: Sequence[str], first: int | None) -> None:
        self.words += words
        self.origins += [None if first is None else first + n for n in range(len(words))]

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def starts(self) -> list[int]:
        """Of the words, in characters."""
        return list(accumulate((len(word) + 1 for word in self.words), initial=0))

    def aligned(self, result: Result) -> list[Word | None]:
        """What the result has for each word."""
        found = {word.span[0]: word for word in result.words}
        return [found.get(start) for start in self.starts[:-1]]


def _places(n_words: int, n_pieces: int, size: int, seed: int) -> list[int]:
    """One at random in each equal part of the text, so that most are in mid-sentence."""
    part, rng = n_words // n_pieces, random.Random(seed)
    return [n * part + rng.randrange(part // 10, part - size) for n in range(n_pieces)]


def left_out(words: Sequence[str], n_pieces: int, seed: int) -> Altered:
    """A quarter of the words."""
    altered, size, done = Altered(), len(words) // 4 // n_pieces, 0
    for place in _places(len(words), n_pieces, size, seed):
        altered.add(words[done:place], done)
        altered.gaps.append(range(place, done := place + size))
    altered.add(words[done:], done)
    return altered


def added(words: Sequence[str], others: Sequence[str], n_pieces: int, seed: int) -> Altered:
    """A quarter as many words again, from another text."""
    altered, size, done = Altered(), len(words) // 4 // n_pieces, 0
    for number, place in enumerate(_places(len(words), n_pieces, 0, seed)):
        altered.add(words[done:place], done)
        altered.gaps.append(range(len(altered.words), len(altered.words) + size))
        altered.add(others[number * size :][:size], None)
        done = place
    altered.add(words[done:], done)
    return altered


def replaced(words: Sequence[str], seed: int) -> Altered:
    """One word in twenty, by another that is drawn from the same running text."""
    altered, rng = Altered(), random.Random(seed)
    wrong = set(rng.sample(range(len(words)), len(words) // 20))
    for number, word in enumerate(words):
        other = word
        while number in wrong and other == word:
            other = rng.choice(words)
        altered.add([other], number if other == word else None)
    return altered
