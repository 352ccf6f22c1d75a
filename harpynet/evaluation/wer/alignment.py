"""The alignment of a hypothesis with its reference. Every word measure is read from it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count, pairwise, product
from typing import Any, Literal, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from harpynet.arrays import Float32Array
from harpynet.corpus.markup import Alternatives, Marked, OptionalWord, joined
from harpynet.errors import InputError

Kind = Literal["correct", "substitution", "deletion", "insertion"]


class Pair(NamedTuple):
    """One column of an alignment. A deletion has no hypothesis word, an insertion no reference."""

    kind: Kind
    reference: str | None
    hypothesis: str | None


class Alignment(NamedTuple):
    reference: Sequence[str]
    hypothesis: Sequence[str]
    edits: "Sequence[Edit]"  # the errors alone, in order
    excused: "Sequence[Edit]" = ()  # optional words that the other side lacks, which count as right

    @property
    def words(self) -> int:
        """What the errors are a share of."""
        if not self.excused:
            return len(self.reference)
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
        return Alignment(reference, hypothesis, _sclite_edits(reference, hypothesis))
    # rapidfuzz compares words by their 64-bit hashes. For a long text, small numbers are faster.
    sides: Sequence[Sequence[Hashable]] = reference, hypothesis
    if len(reference) > 64:
        numbers: dict[str, int] = {}
        fresh = count()
        sides = [list(map(numbers.setdefault, side, fresh)) for side in (reference, hypothesis)]
    edits: Any = Levenshtein.editops(sides[0], sides[1]).as_list()
    return Alignment(reference, hypothesis, edits)


# ── sclite's choice ───────────────────────────────────────────────────────────────────────────────
# The alignment that NIST's sclite chooses.
#
# sclite charges 3 for an insertion or a deletion and 4 for a substitution. Aligning n words with m
# therefore costs 3 (n + m) - 2 gain, where the gain is 3 for each match and 1 for each
# substitution.
#
# Spell each word w as three symbols, "$ w w". Two equal words then share three symbols and two
# different words share one, so the best gain is the length of the longest common subsequence of the
# two spellings (Tiskin's "blow-up"). A whole row of that table fits in one integer, with a zero bit
# wherever the row steps up, and the next row takes four operations (Hyyrö's bit-parallel LCS).

# "replace", "delete" or "insert", and how many reference and hypothesis words come before it.
Edit = tuple[str, int, int]

MAX_WORDS = 100_000  # memory grows with the length times the vocabulary
_BLOCK = 256  # one row in so many is kept; tracing back computes the others again


def _sclite_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Edit]:
    if (longest := max(len(reference), len(hypothesis))) > MAX_WORDS:
        raise InputError(
            f"a transcript of {longest:,} words is over sclite alignment's limit of {MAX_WORDS:,}; "
            "split it into several utterances"
        )
    ones = (1 << 3 * len(hypothesis)) - 1
    dollars = ones // 0b111
    places = dict.fromkeys(reference, 0)  # a word's symbols in the spelled hypothesis
    for j, word in enumerate(hypothesis):
        if word in places:
            places[word] |= 0b110 << 3 * j

    def rows_from(row: int, top: int) -> list[int]:
        rows = [row]
        for word in reference[top : top + _BLOCK]:
            matches = row & dollars
            row = (row + matches) | (row ^ matches)
            if symbols := places[word]:
                for _ in range(2):
                    matches = row & symbols
                    row = (row + matches) | (row ^ matches)
            rows.append(row := row & ones)
        return rows

    kept = {0: ones}
    for top in range(_BLOCK, len(reference), _BLOCK):
        kept[top] = rows_from(kept[top - _BLOCK], top - _BLOCK)[-1]

    # Where moves tie, sclite traces back along the diagonal, then by insertion, then by deletion.
    edits: list[Edit] = []
    i, j = len(reference), len(hypothesis)
    for top in reversed(kept):
        rows = rows_from(kept[top], top)
        while i > top and j:
            if reference[i - 1] == hypothesis[j - 1]:
                i, j = i - 1, j - 1
                continue
            gain = _gain(rows[i - top], j)
            if gain == _gain(rows[i - top - 1], j - 1) + 1:
                operation, i, j = "replace", i - 1, j - 1
            elif gain == _gain(rows[i - top], j - 1):
                operation, j = "insert", j - 1
            else:
                operation, i = "delete", i - 1
            edits.append((operation, i, j))
    edits += [("delete", k, 0) for k in reversed(range(i))]
    edits += [("insert", 0, k) for k in reversed(range(j))]
    return edits[::-1]


def _gain(row: int, words: int) -> int:
    """The table's value in `row`, after so many hypothesis words."""
    return 3 * words - (row & ((1 << 3 * words) - 1)).bit_count()


# ── Alternatives and optional words ───────────────────────────────────────────────────────────────
# The alignment that NIST's sclite chooses when transcripts have alternatives or optional words.
#
# Each transcript becomes a network with a word on every arc. The table of edit costs then has a row
# for each arc of the reference and a column for each arc of the hypothesis, and a cell looks back
# at every arc that can come just before its own.
#
# sclite adds its costs in single precision and charges 0.001 for passing an @, so rounding decides
# between paths that would otherwise tie. The same sums are made here, to get the same counts.

SUBSTITUTION, GAP, OPTIONAL_GAP, NO_WORD = np.array([4, 3, 2, 0.001], np.float32)

MAX_MARKED_WORDS = 50_000
MAX_STEPS = 1_000_000  # rows, times the straight runs of the hypothesis

_Rows = dict[int, Float32Array]


class Arc(NamedTuple):
    word: str | None
    gap: np.float32  # the cost of passing it with no word on the other side
    before: tuple[int, ...]  # the arcs that lead to it, in the order written


class WordNetwork:
    """Arc 0 is the start, and every arc is numbered after those that lead to it."""

    def __init__(self, text: Marked, split: Callable[[str], list[str]]) -> None:
        self.arcs, self._split = [Arc(None, NO_WORD, ())], split
        self.last = self._add(text, (0,))
        self.is_plain = len(self.last) == 1 and all(
            arc.gap is GAP and arc.before == (number,) for number, arc in enumerate(self.arcs[1:])
        )

    @property
    def words(self) -> list[str]:
        return [arc.word for arc in self.arcs if arc.word]

    def _add(self, text: Marked, last: tuple[int, ...]) -> tuple[int, ...]:
        # Without the optional words that the normaliser drops, it sees their neighbours as one run.
        kept = (p for p in text if not isinstance(p, OptionalWord) or self._split(p.word))
        for part in joined(kept):
            if isinstance(part, Alternatives):
                last = tuple(end for one in part.choices for end in self._add_choice(one, last))
                continue
            run, gap = (part, GAP) if isinstance(part, str) else (part.word, OPTIONAL_GAP)
            for word in self._split(run):
                self.arcs.append(Arc(word, gap, last))
                last = (len(self.arcs) - 1,)
        return last

    def _add_choice(self, choice: Marked, last: tuple[int, ...]) -> tuple[int, ...]:
        if (ends := self._add(choice, last)) != last:
            return ends
        self.arcs.append(Arc(None, NO_WORD, last))
        return (len(self.arcs) - 1,)


def align_networks(reference: WordNetwork, hypothesis: WordNetwork) -> Alignment:
    """The alignment holds the words that lie on the best path through each."""
    said: list[str] = []
    heard: list[str] = []
    edits: list[Edit] = []
    excused: list[Edit] = []
    for ours, theirs in reversed(list(_Table(reference, hypothesis).trace_back())):
        place = len(said), len(heard)
        if ours and theirs:
            if ours.word != theirs.word:
                edits.append(("replace", *place))
        elif (passed := ours or theirs) and passed.word:
            gaps = excused if passed.gap is OPTIONAL_GAP else edits
            gaps.append(("delete" if ours else "insert", *place))
        said += [ours.word] if ours and ours.word else []
        heard += [theirs.word] if theirs and theirs.word else []
    return Alignment(said, heard, edits, excused)


class _Table:
    def __init__(self, reference: WordNetwork, hypothesis: WordNetwork) -> None:
        self._reference, self._hypothesis = reference, hypothesis
        columns = hypothesis.arcs
        self._joins = [b for b, arc in enumerate(columns) if b and arc.before != (b - 1,)]
        self._runs = list(pairwise([0, *self._joins, len(columns)]))
        if max(len(reference.arcs), len(columns)) > MAX_MARKED_WORDS + 1 or (
            len(reference.arcs) * len(self._runs) > MAX_STEPS
        ):
            raise InputError(
                "with alternatives or optional words, a transcript is limited to "
                f"{MAX_MARKED_WORDS:,} words, and to fewer if a hypothesis has many; split it "
                "into several utterances"
            )
        self._numbers = {word: number for number, word in enumerate(hypothesis.words)}
        self._words = np.array([self._numbers.get(arc.word or "", -1) for arc in columns])
        self._gaps = np.array([arc.gap for arc in columns])
        self._gaps_so_far = self._gaps.cumsum(dtype=np.float64)
        self._last_use = {a: row for row, arc in enumerate(reference.arcs) for a in arc.before}
        self._last_use |= dict.fromkeys(reference.last, len(reference.arcs))

    def trace_back(self) -> Iterator[tuple[Arc | None, Arc | None]]:
        """The columns of the alignment, from its end."""
        first = np.full(len(self._words), np.inf, np.float32)
        first[0] = 0
        rows, entering = {0: self._with_insertions(first)}, {}
        for top in range(1, len(self._reference.arcs), _BLOCK):
            entering[top] = {a: row for a, row in rows.items() if self._last_use[a] >= top}
            rows = self._block(entering[top], top)

        def best(cells: Iterator[tuple[int, int]]) -> tuple[int, int]:
            return min(cells, key=lambda cell: rows[cell[0]][cell[1]])

        a, b = best(product(self._reference.last, self._hypothesis.last))
        top = max(entering, default=0)
        while a or b:
            if 0 < a < top:
                top = a - (a - 1) % _BLOCK
                rows = self._block(entering[top], top)
            ours, theirs = self._reference.arcs[a], self._hypothesis.arcs[b]
            same = ours.word is not None and ours.word == theirs.word
            # Where moves tie, sclite prefers the diagonal, then an insertion, then a deletion.
            for from_rows, from_columns, cost, column in (
                (ours.before, theirs.before, SUBSTITUTION * (not same), (ours, theirs)),
                ((a,), theirs.before, theirs.gap, (None, theirs)),
                (ours.before, (b,), ours.gap, (ours, None)),
            ):
                if from_rows and from_columns:
                    i, j = best(product(from_rows, from_columns))
                    if rows[i][j] + cost == rows[a][b]:
                        yield column
                        break
            a, b = i, j

    def _block(self, entering: _Rows, top: int) -> _Rows:
        rows = dict(entering)
        for a, arc in enumerate(self._reference.arcs[top : top + _BLOCK], top):
            above = rows[arc.before[0]]
            for other in arc.before[1:]:
                above = np.minimum(above, rows[other])
            diagonal = np.concatenate([[np.float32(np.inf)], above[:-1]])
            for b in self._joins:
                diagonal[b] = above.take(self._hypothesis.arcs[b].before).min()
            diagonal += SUBSTITUTION * (self._words != self._numbers.get(arc.word or "", -2))
            rows[a] = self._with_insertions(np.minimum(diagonal, above + arc.gap))
        return rows

    def _with_insertions(self, row: Float32Array) -> Float32Array:
        """Lowers each cell that is better reached from its left.

        A running minimum does that for a whole run at once, but rounds once where sclite rounds
        at each step. So it is checked a step at a time, and begun again where it strays.
        """
        for start, end in self._runs:
            if start:
                entered = row.take(self._hypothesis.arcs[start].before).min() + self._gaps[start]
                row[start] = min(row[start], entered)
            while start < end - 1:
                paid, rest = self._gaps_so_far[start:end], slice(start + 1, end)
                guess = (np.minimum.accumulate(row[start:end] - paid) + paid).astype(np.float32)
                guess[0] = row[start]
                stepped = np.minimum(row[rest], guess[:-1] + self._gaps[rest])
                strays = (stepped != guess[1:]).nonzero()[0]
                sure = int(strays[0]) + 1 if len(strays) else len(stepped)
                row[start + 1 : start + 1 + sure] = stepped[:sure]
                start += sure
        return row
