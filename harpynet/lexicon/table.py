"""A model's own lexicon in a form that loads quickly: sorted words, searched by bisection.

Parsing a large lexicon takes longer than decoding a command, so it is parsed once and cached.
"""

import bisect
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from harpynet.lexicon.reader import Lexicon, Pronunciation, read_lexicon
from harpynet.storage.archive import Arrays, pack_strings, unpack_strings
from harpynet.storage.cache import cached_arrays, fingerprint

_VERSION = 2  # of these arrays, of the reader and of text.words.fold


class LexiconTable:
    """The entries of the lexicon at `path` that need no phone outside `phones`."""

    def __init__(self, path: Path | None, phones: Sequence[str] | None) -> None:
        if path is None:
            arrays = _pack({})
        else:
            arrays = cached_arrays(
                "lexicon",
                (_VERSION, fingerprint(path), phones and sorted(phones)),
                lambda: _pack(read_lexicon(path, phones, skip_misfits=True)),
            )
        self.words = unpack_strings(arrays["words"])
        self.phones = unpack_strings(arrays["phones"])  # those in use
        (self.digest,) = unpack_strings(arrays["digest"])  # equal for equal entries
        self._variants = unpack_strings(arrays["variants"])

    def look_up(self, word: str) -> list[Pronunciation]:
        row = bisect.bisect_left(self.words, word)
        return self._row(row) if row < len(self.words) and self.words[row] == word else []

    def entries(self) -> Iterator[tuple[str, Pronunciation]]:
        return ((word, phones) for row, word in enumerate(self.words) for phones in self._row(row))

    def _row(self, row: int) -> list[Pronunciation]:
        return [tuple(variant.split()) for variant in self._variants[row].split("\t")]


def _pack(lexicon: Lexicon) -> Arrays:
    words = sorted(lexicon)
    variants = ["\t".join(map(" ".join, lexicon[word])) for word in words]
    digest = hashlib.sha256(pack_strings(words + variants).tobytes()).hexdigest()
    return {
        "words": pack_strings(words),
        "variants": pack_strings(variants),
        "phones": pack_strings(sorted(set(" ".join(variants).split()))),
        "digest": pack_strings([digest]),
    }
