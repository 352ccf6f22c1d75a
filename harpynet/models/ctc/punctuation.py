"""Turns written words into sentences, by forbidding what no writer would write.

A model's best labels alone give doubled full stops, marks with no word, and small letters after
a stop. In quick talk they can run on for a minute with no mark at all, though the marks are still
in the shortlists, as second choices. So each word gets one closing mark at most, by its chance
over all the frames up to the next word, and a run that is too long gets its likeliest ones.
"""

import dataclasses
import functools
import re
from collections.abc import Sequence

import numpy as np

from harpynet.arrays import Float32Array, Float64Array
from harpynet.models.ctc.formatting import Written, parts_of
from harpynet.models.ctc.shortlists import costs_of, labels_of
from harpynet.models.ctc.symbols import Symbols
from harpynet.results.result import Word
from harpynet.segmentation.segments import Pause
from harpynet.text.words import is_unspaced
from harpynet.text.written import STOPS, capitalised, ends_sentence, is_short_form

MARKS = STOPS + ",:;、"
LIKELY = 0.6  # the summed chance from which a mark is written; a long spike counts twice
LONGEST_RUN, SHORTEST_CLAUSE = 18, 3  # words with no mark
FAINT = 0.02  # the least chance of a mark that may break a long run
# The chance that a stop needs at a live pause. The lower serves after a long one, unless the word
# is as small as articles and prepositions are.
SURE_STOP, LIKELY_STOP, SMALL_WORD = 0.97, 0.85, 3

_CLOSING = re.compile(rf" ?(?:\.{{3,}}|[{MARKS}])")
_ENGLISH = frozenset(
    {"the", "and", "that", "you", "it", "to", "of", "was", "have", "think", "know"}
)
_FULL_WIDTH = str.maketrans(".,", "。、")
_ORDINAL = re.compile(r"\d\d?\.")
_FIRST_PERSON = re.compile(r"i(?:'(?:m|d|ll|ve))?")


def in_sentences(
    written: Sequence[Written],
    symbols: Symbols,
    rows: Float32Array,
    goes_on: bool,
    pause: Pause | None = None,
) -> list[Word]:
    """`rows` are the utterance's shortlists. It ends a sentence, unless it was cut from speech
    that `goes_on`, or is in doubt at a live `pause`. Whether it begins one is for the utterance
    before it to say."""
    written = _without_lone_marks(written)
    if not written:
        return []
    chances = _chances(written, symbols, rows)
    is_marked = chances.sum(axis=1) >= LIKELY
    _break_long_runs(is_marked, chances.sum(axis=1))
    if pause or not goes_on:
        is_marked[-1] = not pause or _is_whole(written[-1], symbols, rows, pause)
        chances[-1, len(STOPS) :] = 0

    parts = [parts_of(one.word.word) for one in written]
    is_english = any(inside.lower() in _ENGLISH for _, inside, _ in parts)
    words: list[Word] = []
    for index, (before, inside, after) in enumerate(parts):
        is_first_person = _FIRST_PERSON.fullmatch(inside) and (is_english or inside != "i")
        if is_first_person or (words and _begins_sentence(words[-1].word, is_english)):
            inside = capitalised(inside)
        mark = _likeliest(chances[index], inside) if is_marked[index] else ""
        text = before + inside + _closed(inside, after, mark)
        words.append(dataclasses.replace(written[index].word, word=text))
    return words


def _is_whole(last: Written, symbols: Symbols, rows: Float32Array, pause: Pause) -> bool:
    """A model ends whatever it hears with a stop, even after "the", but is then less sure of it."""
    stop = _chances([last], symbols, rows)[0, : len(STOPS)].sum()
    is_small = len(parts_of(last.word.word)[1]) <= SMALL_WORD
    return bool(stop >= (SURE_STOP if pause == "short" or is_small else LIKELY_STOP))


def _begins_sentence(previous: str, is_english: bool) -> bool:
    """After what may be a German ordinal, as in "am 3. dieses Monats", the model knows best."""
    return ends_sentence(previous) and (is_english or not _ORDINAL.fullmatch(previous))


def _without_lone_marks(written: Sequence[Written]) -> list[Written]:
    """A hyphen and an apostrophe are letters to the search, so a path may have one by itself."""
    return [one for one in written if parts_of(one.word.word)[1]]


def _chances(written: Sequence[Written], symbols: Symbols, rows: Float32Array) -> Float64Array:
    """(words, marks) that each mark closes each word. A spike may be split over two frames."""
    has_mark = _marks_of_labels(symbols)[labels_of(rows)]
    by_frame = np.einsum("fl,flm->fm", np.exp(-costs_of(rows)), has_mark)
    totals = np.vstack([np.zeros(len(MARKS)), by_frame.cumsum(axis=0, dtype=np.float64)])
    ends = [*(one.first for one in written[1:]), len(rows)]
    return totals[ends] - totals[[one.last for one in written]]


@functools.lru_cache(maxsize=2)
def _marks_of_labels(symbols: Symbols) -> Float32Array:
    """(labels, marks) 1 for the first mark after each label's letters."""
    table = np.zeros((len(symbols.written_texts), len(MARKS)), np.float32)
    ends_in_mark = re.compile(rf"([{MARKS}])\W*$")
    for label, text in enumerate(symbols.written_texts):
        if found := ends_in_mark.search(text.decode(errors="replace")):
            table[label, MARKS.index(found[1])] = 1
    return table


def _break_long_runs(is_marked: np.ndarray, chances: Float64Array) -> None:
    ends = [*np.flatnonzero(is_marked[:-1]).tolist(), len(is_marked) - 1]
    runs = list(zip([-1, *ends], ends, strict=False))
    while runs:
        before, last = runs.pop()
        if last - before > LONGEST_RUN:
            first = before + SHORTEST_CLAUSE
            best = first + int(chances[first : last - SHORTEST_CLAUSE + 1].argmax())
            if chances[best] >= FAINT:
                is_marked[best] = True
                runs += [(before, best), (best, last)]


def _likeliest(chances: Float64Array, word: str) -> str:
    mark = MARKS[int(chances.argmax())] if chances.max() >= FAINT / len(MARKS) else "."
    return mark.translate(_FULL_WIDTH) if is_unspaced(word) else mark


def _closed(word: str, after: str, mark: str) -> str:
    """What follows a word's letters, with this as its only closing mark. Quotation marks and signs
    keep their places."""
    found = list(_CLOSING.finditer(after))
    marks = [match[0] for match in found]
    at = found[0].start() if found else len(after)
    signs, rest = after[:at], _CLOSING.sub("", after[at:])
    if is_short_form(word) and not signs and marks[:1] == ["."]:
        return "." + next((one for one in marks[1:] if "." not in one), "") + rest
    if mark == "." and any(len(one.strip()) > 1 for one in marks):
        mark = "..."
    elif mark in tuple("?!:;") and f" {mark}" in marks:  # as in French
        mark = f" {mark}"
    return signs + mark + rest
