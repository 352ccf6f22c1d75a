"""Opens a language model file of any supported kind, told by its contents and not its name."""

import dataclasses
import io
import logging
import math
from typing import IO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harpynet.arrays import Float32Array, Float64Array, Int32Array, Int64Array, UInt8Array
from harpynet.errors import InputError
from harpynet.language.ngram.arpa import read_arpa
from harpynet.language.ngram.model import (
    MAX_ORDER,
    ROOT,
    Indices,
    NgramModel,
    NgramTable,
    costs_from_log10,
    normalise,
)
from harpynet.storage.files import NGRAM, PathLike, decode_text, opened_unpacked
from harpynet.text.words import fold

_HEAD_BYTES = 32
_UNSUPPORTED = {
    b"Darpa Trigram LM": "an old Sphinx .DMP model; convert it to ARPA with sphinx_lm_convert",
    b"mmap lm http": "a KenLM binary model; give the ARPA file that it was built from",
}


def read_ngram(path: PathLike) -> NgramModel:
    """An ARPA or Sphinx .lm.bin file, plain or compressed, with its words case-folded."""
    with opened_unpacked(path, NGRAM) as file:
        return _read(file, path)


def _read(file: io.BufferedReader, path: PathLike) -> NgramModel:
    head = file.peek(_HEAD_BYTES)[:_HEAD_BYTES]
    for signature, advice in _UNSUPPORTED.items():
        if signature in head:
            raise InputError(f"{path}: is {advice}")
    return _fold_words((_read_sphinx_trie if head.startswith(_MAGIC) else read_arpa)(file, path))


# ── Folding case ──────────────────────────────────────────────────────────────────────────────────
# Folds the case of a model's words, so that they meet the lexicon's.
#
# Spellings that fold to one word, such as "US" and "us", sound alike, so they are merged. The word
# gets the sum of their probabilities. A history gets the average of its spellings' predictions,
# weighted by how likely each spelling is.

_RAREST = 30.0  # nats; keeps a history such as <s>, which is never predicted, from weighing nothing


def _fold_words(model: NgramModel) -> NgramModel:
    index: dict[str, int] = {}
    merged_word = np.array([index.setdefault(fold(word), len(index)) for word in model.words])
    if len(index) == len(model.words):
        return dataclasses.replace(model, words=list(index))
    logging.getLogger(__name__).info(
        "merged %d of the language model's words with others that differ only in case",
        len(model.words) - len(index),
    )
    return _merge(model, list(index), merged_word)


def _merge(model: NgramModel, words: list[str], merged_word: Int64Array) -> NgramModel:
    keys, costs, first_node = [], [], [0, 1]
    merged_node = np.full(len(model.key), ROOT)
    chain_cost = np.zeros(len(model.key))  # of all of a node's words
    for order in range(1, model.order + 1):
        nodes, histories = model.level(order), model.level(order - 1)
        history, word = model.split(nodes)
        key, place = np.unique(
            merged_node[history] * len(words) + merged_word[word], return_inverse=True
        )
        merged_node[nodes] = first_node[-1] + place
        chain_cost[nodes] = chain_cost[history] + np.minimum(model.cost[nodes], _RAREST)

        # Score every spelling of each merged n-gram, whether it is stored or backs off.
        groups = merged_node[histories] - first_node[-2]
        share = _shares(groups, chain_cost[histories])
        ngram, spelled_history = _members(groups, key // len(words) - first_node[-2])
        pair, spelled_word = _members(merged_word, key[ngram] % len(words))
        ngram, spelled_history = ngram[pair], spelled_history[pair]
        cost, _ = model.step(histories.start + spelled_history, spelled_word)
        with np.errstate(divide="ignore"):
            costs.append(-np.log(np.bincount(ngram, share[spelled_history] * np.exp(-cost))))
        keys.append(key)
        first_node.append(first_node[-1] + len(key))

    merged = NgramModel.from_keys(words, keys)
    merged.cost[1:] = np.concatenate(costs)
    normalise(merged)
    return merged


def _shares(groups: Indices, cost: Float64Array) -> Float64Array:
    """Each item's share of the probability of its group."""
    total = np.full(len(groups), -np.inf)
    np.logaddexp.at(total, groups, -cost)
    return np.exp(-cost - total[groups])


def _members(groups: Indices, wanted: Indices) -> tuple[Int64Array, Int64Array]:
    """All pairs (i, item) for which groups[item] is wanted[i]."""
    items, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    counts = sizes[wanted]
    owner = np.repeat(np.arange(len(wanted)), counts)
    from_end = np.cumsum(counts)[owner] - np.arange(len(owner))
    return owner, items[np.cumsum(sizes)[wanted][owner] - from_end]


# ── Sphinx's binary format ────────────────────────────────────────────────────────────────────────
# Reads CMU Sphinx's binary language models (.lm.bin).
#
# The file holds a header with the count of each order, tables of quantised values, the unigrams,
# a block of bit-packed records for each higher order, and the words. The trie is reversed: a
# record's children each put one word in *front* of it. Values are logarithms in base 1.0001.
#
# Header counts only size the blocks. An order's real count is where the order below it says that
# its last children end. Nothing is allocated until the file is known to hold the block.

_MAGIC = b"Trie Language Model"
_INDEX_BITS = 16
_UNIGRAM = np.dtype([("probability", "<f4"), ("backoff", "<f4"), ("first_child", "<u4")])


def _read_sphinx_trie(file: IO[bytes], path: PathLike) -> NgramModel:
    return NgramModel.from_tables(*_TrieFile(file.read(), path).read())


class _TrieFile:
    def __init__(self, data: bytes, path: PathLike) -> None:
        self.path, self.data, self.position = path, np.frombuffer(data, np.uint8), len(_MAGIC)

    def require(self, condition: object, fault: str) -> None:
        if not condition:
            raise InputError(f"{self.path}: is a damaged Sphinx model ({fault}); copy it again")

    def take(self, dtype: DTypeLike, count: int) -> NDArray:
        start, self.position = self.position, self.position + np.dtype(dtype).itemsize * count
        self.require(self.position <= len(self.data), "it ends too soon")
        return self.data[start : self.position].view(dtype)

    def costs(self, values: Float32Array) -> Float32Array:
        self.require(not np.isnan(values).any(), "a value is not a number")
        return costs_from_log10(values.astype(np.float64) * math.log10(1.0001))

    def read(self) -> tuple[list[str], list[NgramTable]]:
        order = int(self.take("u1", 1)[0])
        self.require(1 <= order <= MAX_ORDER, f"its order is {order}")
        counts = self.take("<u4", order).tolist()
        n_words = counts[0]
        self.take("<i4", int(order > 1))  # the kind of quantisation, of which there is one
        values = [self.take("<f4", 2**_INDEX_BITS) for _ in range(2 * order - 3)]
        unigrams = self.take(_UNIGRAM, n_words + 1)
        rows = np.arange(n_words, dtype=np.int32)[:, None]
        cost, backoff = (self.costs(unigrams[name][:-1]) for name in ("probability", "backoff"))
        tables = [NgramTable(rows, cost, backoff)]
        first_child: Indices = unigrams["first_child"].astype(np.int64)

        for level in range(1, order):
            highest = level == order - 1
            widths = [n_words.bit_length(), _INDEX_BITS]
            if not highest:
                widths += [_INDEX_BITS, counts[level + 1].bit_length()]
            block = self.take("u1", ((counts[level] + 1) * sum(widths) + 7) // 8 + 8)
            count, children = int(first_child[-1]), np.diff(first_child)
            in_order = first_child[0] == 0 and (children >= 0).all() and count <= counts[level]
            self.require(in_order, f"its {level + 1}-grams are out of place")

            parents, rows = rows, np.empty((count, level + 1), np.int32)
            rows[:, 0] = _field(block, widths, 0, count)
            self.require((rows[:, 0].view(np.uint32) < n_words).all(), "a word is out of range")
            for column in range(level):
                rows[:, column + 1] = np.repeat(parents[:, column], children)
            probabilities = values[2 * level - 2]
            cost = self.costs(probabilities[_field(block, widths, 1 if highest else 2, count)])
            if highest:
                backoff = np.zeros(count, np.float32)
            else:
                backoff = self.costs(values[2 * level - 1][_field(block, widths, 1, count)])
                first_child = _field(block, widths, 3, count + 1)
            tables.append(NgramTable(rows, cost, backoff))

        self.require(all((table.cost > -0.01).all() for table in tables), "a probability is over 1")
        text = self.take("u1", int(self.take("<u4", 1)[0])).tobytes()
        words = decode_text(text.replace(b"\0", b"\n"), self.path).split("\n")[:-1]
        self.require(len(words) == n_words > 0 and all(words), "its word list is incomplete")
        return words, tables


def _field(block: UInt8Array, widths: list[int], field: int, count: int) -> Int32Array:
    """One field of the first `count` records, which are packed low bit first.

    Eight records fill a whole number of bytes, so every eighth record has the field at the same
    bit of its byte, and one strided view reads them all.
    """
    values, record_bits = np.empty(count, np.int32), sum(widths)
    for record in range(min(8, count)):
        byte, bit = divmod(record * record_bits + sum(widths[:field]), 8)
        spans: NDArray = np.ndarray(len(values[record::8]), "<u8", block.data, byte, [record_bits])
        values[record::8] = (spans >> bit) & (2 ** widths[field] - 1)
    return values
