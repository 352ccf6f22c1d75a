"""Turns text as people write it into the sentences that a model is built from or measured on."""

import array
import itertools
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.errors import InputError, OptionError
from harpynet.files import PathLike, read_text
from harpynet.language.ngram.model import END, START, UNKNOWN
from harpynet.text.words import split_words

MARKS = (START, END, UNKNOWN)  # the first words of every encoded text
START_ID, END_ID, UNKNOWN_ID = range(len(MARKS))

_ABBREVIATIONS = ("mr", "mrs", "ms", "dr", "prof", "st", "mt", "jr", "sr", "vs", "fig")
_NOT_ABBREVIATION = "".join(rf"(?<!\b{short}\.)" for short in _ABBREVIATIONS)
_SENTENCE_END = re.compile(
    rf"""
    \. {_NOT_ABBREVIATION} (?<! (?<![\w'’]) [^\W\di] \. )   # nor an initial, as in J. S. or e.g.
        ["'”’»)\]]* \s
    | [!?] ["'”’»)\]]* \s | [。！？।؟] | </?s>
    """,
    re.VERBOSE | re.IGNORECASE,
)
_UTTERANCE_ID = re.compile(r"^\s*([\w-]*\d[\w-]*)\s|\(([\w-]*\d[\w-]*)\)\s*$")
_LINES_SAMPLED = 20


def read_lines(paths: Iterable[PathLike]) -> Iterator[str]:
    """The lines of text files, each of which must hold a word."""
    for path in paths:
        lines = read_text(path).split("\n")
        if next(split_sentences(lines), None) is None:
            raise InputError(f"{path}: holds no words; give text with one sentence on each line")
        if _has_utterance_ids(lines):
            logging.getLogger(__name__).warning(
                "%s: its lines seem to carry ids, which count as words; remove them if so", path
            )
        yield from lines


def _has_utterance_ids(lines: list[str]) -> bool:
    """Transcript files, the likeliest text at hand, have a different id on every line."""
    sample = list(itertools.islice(filter(str.strip, lines), _LINES_SAMPLED))
    matches = [_UTTERANCE_ID.search(f"{line[:100]} {line[-100:]}") for line in sample]
    return len({match[0] for match in matches if match}) == len(sample) > 2


def split_sentences(lines: Iterable[str]) -> Iterator[list[str]]:
    """The words of each sentence. A sentence ends with its line, or at a mark such as ? or </s>."""
    for line in lines:
        yield from filter(None, map(split_words, _SENTENCE_END.split(line)))


def encode_text(lines: Iterable[str]) -> tuple[list[str], Int32Array]:
    """The vocabulary, and the text as indices into it with <s> and </s> around each sentence."""
    if isinstance(lines, str):
        raise OptionError("give the text as lines, such as a list or an open file, not one string")
    index: dict[str, int] = defaultdict(itertools.count().__next__)
    start, end, _ = (index[mark] for mark in MARKS)
    tokens = array.array("i")
    for sentence in split_sentences(lines):
        tokens.append(start)
        tokens.extend(map(index.__getitem__, sentence))
        tokens.append(end)
    if not tokens:
        raise InputError("the text holds no words; give one sentence on each line")

    # Alphabetical order makes a model easy to read, and independent of the order of the text.
    words = [*MARKS, *sorted(list(index)[len(MARKS) :])]
    place = np.argsort([index[word] for word in words]).astype(np.int32)
    return words, place[np.frombuffer(tokens, np.intc)]
