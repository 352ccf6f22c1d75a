"""Holds an encoder-decoder to given words, and leaves it free to write them its own way.

References come without case or punctuation, and Whisper charges dearly for leaving those out.
So a reference costs what its cheapest written form does, which the same beam search finds.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.whisper.beam import Prefix
from harpynet.models.whisper.encoded import Encoded, EncoderDecoder
from harpynet.text.words import is_unspaced, split_words

ENDINGS = ("", ",", ".", "?", "!", ";", ":")
WIDE_ENDINGS = tuple("，。、？！")
_Place = tuple[int, Prefix]  # the words said once these tokens, which are still owed, are written


class ForcedWords:
    """A model of the next token that rules out all but the written forms of `words`.

    Each word may be in lower case, capitalised or in capitals, before a punctuation mark. It may
    also be written as it is anywhere in the text `like`.
    """

    def __init__(
        self, model: EncoderDecoder, encoded: Encoded, words: Sequence[str], like: str = ""
    ) -> None:
        self._encoded, self._end = encoded, model.end
        written = [(form, split_words(form)) for form in dict.fromkeys(like.split())]
        self._ways_on = [
            {
                (said + count, tuple(model.tokens(space + form)))
                for form, count in _forms(words, said, written)
                for space in ([" ", ""] if is_unspaced(form) else [" "])
            }
            for said in range(len(words) + 1)
        ]
        self._ways_on[-1].add((len(words), (model.end,)))
        self._places: dict[Prefix, set[_Place]] = {(): self._ways_on[0]}

    def __call__(self, prefixes: Sequence[Prefix]) -> Float32Array:
        log_probs = self._encoded(prefixes)
        self._places = {prefix: self._places_after(prefix) for prefix in prefixes}
        allowed = np.full_like(log_probs, -np.inf)
        for row, places in enumerate(self._places.values()):
            tokens = [owed[0] for _, owed in places]
            allowed[row, tokens] = log_probs[row, tokens]
        return allowed

    def _places_after(self, prefix: Prefix) -> set[_Place]:
        if not prefix:
            return self._ways_on[0]
        places: set[_Place] = set()
        for said, (token, *owed) in self._places[prefix[:-1]]:
            if token == prefix[-1]:
                places |= {(said, tuple(owed))} if owed else self._ways_on[said]
        return places


def _forms(
    words: Sequence[str], said: int, written: Sequence[tuple[str, list[str]]]
) -> Iterator[tuple[str, int]]:
    """The ways to write what comes next, each with the number of words that it says."""
    for word in words[said : said + 1]:
        endings = ENDINGS + WIDE_ENDINGS * is_unspaced(word)
        for cased in word, word.capitalize(), word.upper():
            yield from ((cased + ending, 1) for ending in endings)
    for form, its_words in written:
        if its_words == list(words[said : said + len(its_words)]):
            yield form, len(its_words)
