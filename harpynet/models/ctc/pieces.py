"""The labels of a CTC model over word pieces, as HMM units. Pieces take the place of phones:

    piece   (▁ca)-->(blank)-->     The blank may be skipped, unless the same piece comes next.
    pause   (gap)------------>     A gap is the cheaper of a blank and a space by itself.

There is no delimiter: a word's first piece has its space, or in some vocabularies its last.
"""

import re
from collections.abc import Sequence

from harpynet.errors import InputError
from harpynet.models.ctc.alphabet import Alphabet
from harpynet.models.ctc.labels import Labels, LabelSet
from harpynet.models.ctc.symbols import PAUSE, Symbols, symbol_of
from harpynet.models.units import MAX_SYMBOLS, SPACE, name_of, text_of

_SPACES = re.compile("  +")


class WordPieces(Symbols):
    """The arguments are those of LabelSet."""

    kind = "pieces"
    # Otherwise a pause would tie with a path for each of the pieces, and might be pruned.
    look_ahead = Symbols.look_ahead._replace(unseen=12)

    def __init__(
        self, labels: Labels, blank: int | str | None = None, delimiter: int | str | None = None
    ) -> None:
        label_set = LabelSet(labels, blank, delimiter)
        symbols = [_SPACES.sub(" ", symbol_of(text)) for text in label_set.texts]
        texts = [symbol.encode(errors="surrogateescape") for symbol in symbols]
        names = [name_of(text) or PAUSE for text in texts]
        # In the vocabulary's order, which is that of a BPE's merges, or of falling frequency.
        self.texts = tuple(dict.fromkeys(filter(None, texts)))
        self.first_word_is_bare = label_set.first_word_is_bare
        # What the model can write, though the search does not see it.
        self.marks = frozenset(b"".join(label_set.texts).decode(errors="ignore"))
        known = {b"", *self.texts}
        self.more_texts = tuple(
            t for t in dict.fromkeys(self._more_texts(label_set)) if t not in known
        )
        pieces = sorted({*names, *map(name_of, self.more_texts)} - {PAUSE, SPACE})
        if not 0 < len(pieces) <= MAX_SYMBOLS - 2:
            raise InputError(
                f"the labels have {len(pieces):,} word pieces; 1 to {MAX_SYMBOLS - 2:,} can be used"
            )
        super().__init__(label_set, (*pieces, SPACE, PAUSE), names, len(pieces) + 1)

    def _more_texts(self, label_set: LabelSet) -> Sequence[bytes]:
        """Of the symbols that only `for_phrases` gives."""
        return ()

    def text(self, phones: Sequence[str]) -> str:
        return text_of("".join(phones))


def symbols_for(
    labels: Labels, blank: int | str | None = None, delimiter: int | str | None = None
) -> Symbols:
    kind = Alphabet if Alphabet.fits(LabelSet(labels, blank, delimiter)) else WordPieces
    return kind(labels, blank, delimiter)
