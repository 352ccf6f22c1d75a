"""Turns text as people write it into the sentences that a model is built from or measured on."""

import array
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Float64Array, Int32Array, Int64Array
from harpynet.errors import InputError, OptionError
from harpynet.language.ngram.model import ABSENT, END, ROOT, START, UNKNOWN, NgramModel
from harpynet.storage.files import PathLike, read_text
from harpynet.text.words import split_words

_MARKS = (START, END, UNKNOWN)  # the first words of every encoded text
START_ID, END_ID, _UNKNOWN_ID = range(len(_MARKS))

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
_LEADING_ID = re.compile(r"\s*+((?=[\w-]*\d)[\w-]++)(?:\s|\||$)")  # as in Kaldi's text
_CLOSING_ID = re.compile(r"\(((?=[\w-]*\d)[\w-]++)\)\s*+$")  # as in a trn file
_AMOUNT = re.compile(r"(?!0)\d+(st|nd|rd|th)?")
_LINES_SAMPLED = 1000
_WIDEST_PAGE, _FULL_LINE = 120, 40  # characters


def read_lines(paths: Iterable[PathLike]) -> Iterator[str]:
    """The lines of text files, each of which must hold a word."""
    for path in paths:
        lines = _unwrapped(_without_ids(read_text(path).split("\n")))
        if next(split_sentences(lines), None) is None:
            raise InputError(f"{path}: holds no words; give text with one sentence on each line")
        yield from lines


def _without_ids(lines: list[str]) -> list[str]:
    """Transcript files, the likeliest text at hand, have a different id on every line."""
    sample = list(itertools.islice(filter(str.strip, lines), _LINES_SAMPLED))
    for find in _LEADING_ID.match, _CLOSING_ID.search:
        ids = [found[1] for line in sample if (found := find(line))]
        if len(set(ids)) == len(sample) > 1 and _are_ids(ids):
            return [line.replace(at[0], " ", 1) if (at := find(line)) else line for line in lines]
    return lines


def _are_ids(tokens: list[str]) -> bool:
    """Addresses and products have digits too. But they do not count up, nor have one shape."""
    if all(map(_AMOUNT.fullmatch, tokens)):
        return tokens == [str(number) for number in range(1, len(tokens) + 1)]
    shapes = {re.sub(r"\d+", "0", token) for token in tokens}
    return len(shapes) == 1 or all(re.search("[-_]", token) or len(token) > 7 for token in tokens)


def _unwrapped(lines: list[str]) -> list[str]:
    """Prose that was wrapped to fit a page has its paragraphs joined again.

    It shows by its sentences, which end inside lines, while its lines end inside sentences.
    """
    sample = list(itertools.islice(filter(str.strip, lines), _LINES_SAMPLED))
    if max(map(len, sample), default=0) > _WIDEST_PAGE:
        return lines
    inner_ends = sum(bool(re.search(r"\w\w[.!?]\W? +\W?[A-ZÀ-ÞА-Я]", line)) for line in sample)
    cut = sum(
        len(line) >= _FULL_LINE and line.rstrip()[-1] not in ".!?" and below.lstrip()[0].islower()
        for line, below in itertools.pairwise(sample)
    )
    if 10 * inner_ends < len(sample) or 3 * cut < len(sample):
        return lines
    ended = (line + (" " if len(line) >= _FULL_LINE else "\n") for line in lines)
    return "".join(ended).split("\n")


def split_sentences(lines: Iterable[str]) -> Iterator[list[str]]:
    """The words of each sentence. A sentence ends with its line, or at a mark such as ? or </s>."""
    for line in lines:
        yield from filter(None, map(split_words, _SENTENCE_END.split(line)))


def encode_text(lines: Iterable[str]) -> tuple[list[str], Int32Array]:
    """The vocabulary, and the text as indices into it with <s> and </s> around each sentence."""
    if isinstance(lines, str):
        raise OptionError("give the text as lines, such as a list or an open file, not one string")
    index: dict[str, int] = defaultdict(itertools.count().__next__)
    start, end, _ = (index[mark] for mark in _MARKS)
    tokens = array.array("i")
    for sentence in split_sentences(lines):
        tokens.append(start)
        tokens.extend(map(index.__getitem__, sentence))
        tokens.append(end)
    if not tokens:
        raise InputError("the text holds no words; give one sentence on each line")

    # Alphabetical order makes a model easy to read, and independent of the order of the text.
    words = [*_MARKS, *sorted(list(index)[len(_MARKS) :])]
    place = np.argsort([index[word] for word in words]).astype(np.int32)
    return words, place[np.frombuffer(tokens, np.intc)]


# ── Perplexity: how well a model predicts a text, by true back-off ────────────────────────────────

_BLOCK_SENTENCES = 2**14


@dataclass(frozen=True)
class Perplexity:
    perplexity: float  # exp(cost / scored)
    cost: float  # -ln P of all that was scored
    scored: int  # words and sentence ends, less the unknown and the impossible
    sentences: int
    words: int
    unknown: int  # words outside the model's vocabulary
    impossible: int  # known words and sentence ends to which the model gives no probability
    unknown_words: dict[str, int]  # how often each occurs, the commonest first


def perplexity(model: NgramModel, lines: Iterable[str]) -> Perplexity:
    """Unknown words are counted but not scored. In a history they are <unk>, if there is one."""
    words, tokens = encode_text(lines)
    own_word = np.array([model.word_index.get(word, ABSENT) for word in words], np.int32)
    is_unknown = own_word == ABSENT
    is_unknown[[START_ID, END_ID, _UNKNOWN_ID]] = False, False, True
    own_word[is_unknown] = model.word_index.get(UNKNOWN, ABSENT)

    starts = np.flatnonzero(tokens == START_ID)
    total, scored, impossible = 0.0, 0, 0
    for block in np.split(tokens, starts[_BLOCK_SENTENCES::_BLOCK_SENTENCES]):
        cost = _costs(model, own_word[block], np.flatnonzero(block == START_ID))
        cost = cost[(block != START_ID) & ~is_unknown[block]]
        total += float(cost[np.isfinite(cost)].sum())
        scored += int(np.isfinite(cost).sum())
        impossible += int(np.isinf(cost).sum())
    if scored == 0:
        raise InputError("the model gives no word of the text a probability; check both files")

    counts = np.bincount(tokens, minlength=len(_MARKS))
    unknown = np.flatnonzero(is_unknown & (counts > 0))
    unknown = unknown[np.argsort(-counts[unknown], kind="stable")]
    return Perplexity(
        perplexity=math.exp(min(total / scored, 700)),  # any more would overflow
        cost=total,
        scored=scored,
        sentences=len(starts),
        words=len(tokens) - 2 * len(starts),
        unknown=int(counts[unknown].sum()),
        impossible=impossible,
        unknown_words={words[word]: int(counts[word]) for word in unknown},
    )


def _costs(model: NgramModel, words: Int32Array, starts: Int64Array) -> Float64Array:
    """The cost of each word after those before it; NaN for an ABSENT one.

    All the words are scored at once, and each pass lets them see one word further back.
    """
    known = words != ABSENT
    cost, node = np.full(len(words), np.nan), np.full(len(words), ROOT, np.int32)
    for _ in range(model.order):
        history = np.roll(node, 1)
        history[starts] = ROOT
        cost[known], node[known] = model.step(history[known], words[known])
    return cost
