"""A character CTC model's labels as HMM units. Letters take the place of phones:

    letter      (a)-->(blank)-->     Each state may repeat. The blank may be skipped,
    delimiter   (|)-->(gap)---->     unless the next letter is the same one.
    pause       (gap)---------->     A gap is the cheaper of a blank and a delimiter.

Every word ends with the delimiter, and transitions are free. So a sentence costs exactly what
the best string of labels that spells it costs.
"""

from collections.abc import Sequence

from harpynet.errors import InputError
from harpynet.models.ctc.labels import Labels, LabelSet
from harpynet.models.ctc.symbols import PAUSE, Symbols, symbol_of
from harpynet.models.units import DELIMITER, MAX_PHONES


class Alphabet(Symbols):
    """The arguments are those of LabelSet."""

    kind = "letters"
    closing_frames = 1  # a model need not close its last word

    def __init__(
        self, labels: Labels, blank: int | str | None = None, delimiter: int | str | None = None
    ) -> None:
        label_set = LabelSet(labels, blank, delimiter)
        names = [symbol_of(text).replace(" ", DELIMITER) or PAUSE for text in label_set.texts]
        if not (letters := sorted(set(names) - {PAUSE, DELIMITER})):
            raise InputError("the labels have no letters")
        super().__init__(label_set, (*letters, DELIMITER, PAUSE), names, len(letters))

    @staticmethod
    def fits(label_set: LabelSet) -> bool:
        """Dictation has an arc for each pair of letters, so thousands do better as word pieces."""
        n_letters = len(set(map(symbol_of, label_set.texts)) - {"", " "})
        return label_set.is_delimited and label_set.are_characters and n_letters <= MAX_PHONES - 2

    def text(self, phones: Sequence[str]) -> str:
        return "".join(phones).replace(DELIMITER, " ")
