"""The alignment that NIST's sclite chooses.

sclite charges 3 for an insertion or a deletion and 4 for a substitution. Aligning n words with m
therefore costs 3 (n + m) - 2 gain, where the gain is 3 for each match and 1 for each substitution.

Spell each word w as three symbols, "$ w w". Two equal words then share three symbols and two
different words share one, so the best gain is the length of the longest common subsequence of the
two spellings (Tiskin's "blow-up"). A whole row of that table fits in one integer, with a zero bit
wherever the row steps up, and the next row takes four operations (Hyyrö's bit-parallel LCS).
"""

from collections.abc import Sequence

from harpynet.errors import InputError

# "replace", "delete" or "insert", and how many reference and hypothesis words come before it.
Edit = tuple[str, int, int]

MAX_WORDS = 100_000  # memory grows with the length times the vocabulary
_BLOCK = 256  # one row in so many is kept; tracing back computes the others again


def sclite_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Edit]:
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
