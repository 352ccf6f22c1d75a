"""The alignment of a hypothesis with its reference. Every word measure is read from it."""

from collections.abc import Sequence
from itertools import count
from typing import Literal, NamedTuple, cast

from rapidfuzz.distance import Levenshtein

from harpynet.evaluation.wer.sclite import Edit, sclite_edits

Kind = Literal["correct", "substitution", "deletion", "insertion"]


class Pair(NamedTuple):
    """One column of an alignment. A deletion has no hypothesis word, an insertion no reference."""

    kind: Kind
    reference: str | None
    hypothesis: str | None


class Alignment(NamedTuple):
    reference: Sequence[str]
    hypothesis: Sequence[str]
    edits: Sequence[Edit]  # the errors alone, in order
    excused: Sequence[Edit] = ()  # optional words that the other side lacks, which count as right

    @property
    def words(self) -> int:
        """What the errors are a share of."""
        return len(self.reference) + sum(edit[0] == "insert" for edit in self.excused)

    @property
    def errors(self) -> int:
        return len(self.edits)

    def mistakes(self) -> list[Pair]:
        """The columns that are errors."""
        return [self._pair(*edit) for edit in self.edits]

    def pairs(self) -> list[Pair]:
        """Every column, in order."""
        pairs: list[Pair] = []
        done, excused = 0, set(self.excused)
        for operation, i, j in sorted([*self.edits, *excused], key=lambda edit: edit[1:]):
            pairs += [Pair("correct", word, word) for word in self.reference[done:i]]
            pair = self._pair(operation, i, j)
            pairs.append(pair._replace(kind="correct") if (operation, i, j) in excused else pair)
            done = i if operation == "insert" else i + 1
        return pairs + [Pair("correct", word, word) for word in self.reference[done:]]

    def _pair(self, operation: str, i: int, j: int) -> Pair:
        if operation == "insert":
            return Pair("insertion", None, self.hypothesis[j])
        if operation == "delete":
            return Pair("deletion", self.reference[i], None)
        return Pair("substitution", self.reference[i], self.hypothesis[j])


def align_words(
    reference: Sequence[str], hypothesis: Sequence[str], *, sclite: bool = False
) -> Alignment:
    """Align two lists of words with the fewest edits, or as NIST's sclite does.

    >>> align_words("a b c".split(), "a c".split()).mistakes()
    [Pair(kind='deletion', reference='b', hypothesis=None)]
    """
    if isinstance(reference, str) or isinstance(hypothesis, str):
        raise TypeError("align_words takes lists of words, not strings")
    if reference == hypothesis:
        return Alignment(reference, hypothesis, ())
    if sclite:
        return Alignment(reference, hypothesis, sclite_edits(reference, hypothesis))
    # rapidfuzz would compare words by their hashes. Small numbers are exact, and faster.
    numbers: dict[str, int] = {}
    fresh = count()
    edits = Levenshtein.editops(
        list(map(numbers.setdefault, reference, fresh)),
        list(map(numbers.setdefault, hypothesis, fresh)),
    )
    return Alignment(reference, hypothesis, cast(list[Edit], edits.as_list()))
