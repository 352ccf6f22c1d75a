"""The ways to cut a text into a vocabulary's pieces, likeliest first.

A model nearly always writes a word as its tokenizer cut it in training, and the order of a
vocabulary says how that was. A BPE lists its pieces in the order of their merges, so those can be
made again. A unigram model lists them by falling probability, which Zipf's law then estimates.
"""

import itertools
import math
import re
from collections.abc import Sequence

Segmentation = tuple[bytes, ...]
_ZIPF_OFFSET = 10  # ranks; the first few pieces are about as frequent as each other


class Segmenter:
    def __init__(self, pieces: Sequence[bytes]) -> None:
        self._ranks = {piece: rank for rank, piece in enumerate(pieces)}
        self._costs = {piece: math.log(_ZIPF_OFFSET + rank) for piece, rank in self._ranks.items()}
        self._longest = max(map(len, pieces))

    def likeliest(self, text: str, most: int) -> list[Segmentation]:
        """The BPE's, and the `most` likeliest. Where there is room for many, the finest as well,
        which is how a model may write a word that it has never met."""
        letters = self._letters(text)
        found = [
            self._merged(letters),
            *self._cheapest(text.encode(), most),
            *[letters] * (most > 4),
        ]
        return [cut for cut in dict.fromkeys(found) if all(piece in self._ranks for piece in cut)]

    def _letters(self, text: str) -> Segmentation:
        """A character that is no piece goes into bytes, and a space joins its neighbour."""
        if " " in text and b" " not in self._ranks:
            return tuple(map(str.encode, re.findall(" ?." if text[0] == " " else ". ?", text)))
        letters: list[bytes] = []
        for letter in map(str.encode, text):
            letters += [letter] if letter in self._ranks else [bytes([byte]) for byte in letter]
        return tuple(letters)

    def _merged(self, letters: Segmentation) -> Segmentation:
        pieces, never = list(letters), len(self._ranks)
        while len(pieces) > 1:
            ranks = [self._ranks.get(a + b, never) for a, b in itertools.pairwise(pieces)]
            if (earliest := min(ranks)) == never:
                break
            at = ranks.index(earliest)
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        return tuple(pieces)

    def _cheapest(self, text: bytes, most: int) -> list[Segmentation]:
        """By dynamic programming, which keeps the `most` cheapest ways to each byte."""
        ways: list[list[tuple[float, Segmentation]]] = [[(0.0, ())]]
        for end in range(1, len(text) + 1):
            longer = [
                (paid + self._costs[piece], (*before, piece))
                for start in range(max(0, end - self._longest), end)
                if (piece := text[start:end]) in self._costs
                for paid, before in ways[start]
            ]
            ways.append(sorted(longer)[:most])
        return [pieces for _, pieces in ways[-1]]
