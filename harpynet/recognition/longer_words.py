"""Tells a keyword from a longer word that holds it: "computer" from "computerized".

The filler takes in the rest of such a word, so the keyword fits as well as ever. A model that
spells shows where its words end. For a model of phones, the lexicon's longer words compete with the
keyword in a second search, which is made only once the keyword has been heard.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.costs import Costs
from harpynet.models.units import DELIMITER, Units, text_of
from harpynet.text.words import is_unspaced, split_words

MOST_RIVALS = 200  # of a word, the shortest first
FEWEST_LETTERS = 4  # of a phrase's word that has rivals: any sound before "a" makes some word of it


def longer_phrases(phrase: str, pronouncer: Pronouncer) -> list[str]:
    """The phrase, with a longer word in place of its first or its last."""
    words = split_words(phrase)
    if len(words) == 1:
        return _longer_words(words[0], pronouncer)
    first, last = (
        _longer_words(word, pronouncer) if len(word) >= FEWEST_LETTERS else []
        for word in (words[0], words[-1])
    )
    starts = [[word, *words[1:]] for word in first if word.endswith(words[0])]
    ends = [[*words[:-1], word] for word in last if word.startswith(_stem(words[-1]))]
    return [" ".join(longer) for longer in starts + ends]


def _longer_words(word: str, pronouncer: Pronouncer) -> list[str]:
    holding = sorted(filter(str.isalpha, pronouncer.words_holding(_stem(word))), key=len)
    found = pronouncer.pronounce([word, *holding[:MOST_RIVALS]]).pronunciations
    n_phones = {one: min(map(len, ways)) for one, ways in found.items()}
    return [one for one, count in n_phones.items() if count > n_phones[word]]


def _stem(word: str) -> str:
    """What an ending leaves of it, as in "computing" and "batteries"."""
    return word[:-1] if len(word) > 3 and word[-1] in "ey" else word


def is_spelled_on(phrase: str, frames: slice, costs: Costs, units: Units) -> bool:
    """Whether the likeliest symbols make a longer word of the phrase's first or last one. `costs`
    have all the columns of a model that spells."""
    if is_unspaced(phrase):
        return False
    words = [*filter(str.isalpha, split_words(phrase.replace("-", " ")))]
    return any(
        _stem(word) in spelled and len(spelled) > len(word) and spelled not in "".join(words)
        for spelled in _spelled_words(frames, costs, units)
        for word in words[:1] + words[-1:]
    )


def _spelled_words(frames: slice, costs: Costs, units: Units) -> Iterator[str]:
    """Those that have a symbol in these frames, without an ending such as "'s"."""
    best = np.concatenate([block[:, : len(units.phones)].argmin(axis=1) for block in costs])
    spikes = np.flatnonzero((np.diff(best, prepend=-1) != 0) & (best != units.silence))
    letters = [
        (letter, frame)
        for frame in spikes.tolist()
        for letter in text_of(units.phones[best[frame]]).replace(DELIMITER, " ")
    ]
    for is_word, run in itertools.groupby(letters, lambda pair: pair[0] not in " '-"):
        spelled, times = zip(*run, strict=True)
        if is_word and times[0] < frames.stop and times[-1] >= frames.start:
            yield "".join(spelled)
