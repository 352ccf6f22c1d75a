"""Writes a hypothesis's figures and abbreviations as its reference does, where they say the same.

"1455" may be said in several ways, so neither side can be normalised alone. Instead each reading
is a further path through the hypothesis, and the path with the fewest errors is taken:

    reference     in   fourteen fifty five   mister   hale
                       ┌ fourteen fifty five ┐ ┌ mister ┐
    hypothesis    in ──┼──────── 1455 ───────┼─┴── mr ──┴── hale
                       └ one four five five ─┘

The reference is never changed, so every system is measured on the same words.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from harpynet.evaluation.wer.alignment import Alignment, Edit
from harpynet.evaluation.wer.readings import (
    Readings,
    are_plain,
    is_mixed_case,
    languages_of,
    may_be_readings,
)

Split = Callable[[str], list[str]]

_CONTEXT = 3  # right words on each side of errors, since "and" or "five" may be paired wrongly
_FEW_PATHS = 4  # for which trying every choice is quicker than a table
_MOST_ERRORS = 2000  # in one stretch; the time goes with the square of this


class _Path(NamedTuple):
    """Other words for those of the hypothesis from `start` to `end`."""

    start: int
    end: int
    words: tuple[str, ...]


def respelled(plain: Alignment, reference: str, hypothesis: str, split: Split) -> list[str] | None:
    """The hypothesis's words, or None if no other spelling of them has fewer errors.

    `plain` aligns the two texts' words as `split` gives them.
    """
    said, heard = plain.reference, plain.hypothesis
    if are_plain(wrong := _wrong_words(plain, plain.edits)):
        return None
    capitals = is_mixed_case(reference) or is_mixed_case(hypothesis)
    if not may_be_readings(wrong, capitals):
        return None
    languages = languages_of(said)
    ours, theirs = Readings(reference, languages), Readings(hypothesis, languages)
    words, done = list[str](), 0
    for in_said, in_heard, edits in _stretches(plain):
        if not may_be_readings(wrong := _wrong_words(plain, edits), capitals):
            continue
        wanted, found, doubted = said[in_said], heard[in_heard], set(wrong)
        paths = {
            *_spelled_out(found, theirs, wanted, doubted, split),
            *_written_like(wanted, ours, found, doubted, split),
        }
        choose = _best_paths if len(paths) > _FEW_PATHS else _best_of_few
        for start, end, others in choose(wanted, found, sorted(paths)):
            words += [*heard[done : in_heard.start + start], *others]
            done = in_heard.start + end
    return [*words, *heard[done:]] if done else None


def _wrong_words(plain: Alignment, edits: Sequence[Edit]) -> list[str]:
    said, heard = plain.reference, plain.hypothesis
    wrong = [said[i] for operation, i, _ in edits if operation != "insert"]
    return wrong + [heard[j] for operation, _, j in edits if operation != "delete"]


def _stretches(plain: Alignment) -> Iterator[tuple[slice, slice, list[Edit]]]:
    """Each run of errors with the right words around it, in the reference and the hypothesis."""
    runs: list[list[Edit]] = []
    for edit in plain.edits:
        is_near = runs and edit[1] - runs[-1][-1][1] <= 2 * _CONTEXT
        if not is_near or len(runs[-1]) == _MOST_ERRORS:
            runs.append([])
        runs[-1].append(edit)
    lasts = (run[-1] for run in runs)
    ends = [(i + (kind != "insert"), j + (kind != "delete")) for kind, i, j in lasts]
    # Neighbours share the right words between them.
    gaps = [(run[0][1] - end[0]) // 2 for end, run in zip(ends, runs[1:], strict=False)]
    room = [min(n, _CONTEXT) for n in (runs[0][0][1], *gaps, len(plain.reference) - ends[-1][0])]
    for run, (end_i, end_j), (before, after) in zip(runs, ends, pairwise(room), strict=True):
        _, i, j = run[0]
        yield slice(i - before, end_i + after), slice(j - before, end_j + after), run


def _spelled_out(
    words: Sequence[str],
    readings: Readings,
    others: Sequence[str],
    doubted: Collection[str],
    split: Split,
) -> Iterator[_Path]:
    """The readings of `words` that share a word with the `others`, and hyphenated as those are."""
    known = set(others)
    compounds = sorted((word for word in known if "-" in word[1:]), key=len, reverse=True)
    for place, word in enumerate(words):
        for length, reading in readings.at(words, place) if word in doubted else ():
            forms = [_words_of(reading, split)]
            if compounds:
                text = f" {' '.join(forms[0])} "
                for compound in compounds:
                    text = text.replace(f" {compound.replace('-', ' ')} ", f" {compound} ")
                forms.append(tuple(text.split()))
            for form in forms:
                if not known.isdisjoint(form):
                    yield _Path(place, place + length, form)


@functools.lru_cache(maxsize=2**16)
def _words_of(reading: str, split: Split) -> tuple[str, ...]:
    return tuple(" ".join(split(reading)).replace("-", " ").split())


def _written_like(
    wanted: Sequence[str],
    readings: Readings,
    found: Sequence[str],
    doubted: Collection[str],
    split: Split,
) -> Iterator[_Path]:
    """Words that were `found`, and are a reading of one of the reference's, become that word. If
    only half or more of them fit, they become one wrong word, as a wrong figure would be."""
    places = defaultdict(list)
    for place, word in enumerate(found):
        places[word].append(place)
    spoken = _spelled_out(wanted, readings, found, doubted, split)
    for written, words in dict.fromkeys((tuple(wanted[a:b]), words) for a, b, words in spoken):
        fits = Counter(place - n for n, word in enumerate(words) for place in places[word])
        for start, n_fitting in fits.items():
            end = start + len(words)
            if n_fitting == len(words):
                yield _Path(start, end, written)
            elif 2 * n_fitting >= len(words) and start >= 0 and end <= len(found):
                yield _Path(start, end, ("_".join(found[start:end]),))


def _best_of_few(
    wanted: Sequence[str], found: Sequence[str], paths: Sequence[_Path]
) -> list[_Path]:
    """Those to take for the fewest errors."""

    def errors(taken: Sequence[_Path]) -> int:
        words = list(found)
        for start, end, others in reversed(taken):
            words[start:end] = others
        return Levenshtein.distance(wanted, words)

    choices = (taken for n in range(len(paths) + 1) for taken in combinations(paths, n))
    apart = (taken for taken in choices if all(a.end <= b.start for a, b in pairwise(taken)))
    return list(min(apart, key=errors))


def _best_paths(wanted: Sequence[str], found: Sequence[str], paths: Sequence[_Path]) -> list[_Path]:
    """The same for any number. It is the usual table of edit distances, with a row for each place
    in the hypothesis, which is the best of the rows that paths bring there.

    A cell counts its errors in units of `error`. The rest of it says which path it took last, and
    in which column that ended.
    """
    error, columns = 1 << 40, np.arange(len(wanted) + 1)
    deletions, said = error * columns, np.array(wanted, dtype=object)
    ending = defaultdict(list)
    for path in paths:
        ending[path.end].append(path)

    @functools.cache
    def substitutions(word: str) -> np.ndarray:
        return error * (said != word)

    def after(row: np.ndarray, words: Sequence[str]) -> np.ndarray:
        for word in words:
            diagonal, row = row[:-1] + substitutions(word), row + error
            np.minimum(row[1:], diagonal, out=row[1:])
            row = np.minimum.accumulate(row - deletions) + deletions
        return row

    taken: list[tuple[_Path, np.ndarray]] = []  # each with what its columns took before it
    rows = [deletions]
    for place, word in enumerate(found, 1):
        row = after(rows[-1], [word])
        for path in ending[place]:
            errors, before = np.divmod(after(rows[path.start], path.words), error)
            if (is_better := errors < row // error).any():
                taken.append((path, before))
                row = np.where(is_better, errors * error + len(taken) * len(columns) + columns, row)
        rows.append(row)
    best, last = [], rows[-1][-1] % error
    while last:
        number, column = divmod(last, len(columns))
        path, before = taken[number - 1]
        best.append(path)
        last = before[column]
    return best[::-1]
