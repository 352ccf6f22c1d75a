"""Reads CMU Sphinx's binary language models (.lm.bin).

The file holds a header with the count of each order, tables of quantised values, the unigrams,
a block of bit-packed records for each higher order, and the words. The trie is reversed: a
record's children each put one word in *front* of it. Values are logarithms in base 1.0001.

Header counts only size the blocks. An order's real count is where the order below it says that
its last children end. Nothing is allocated until the file is known to hold the block.
"""

import math
from typing import IO

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harpynet.arrays import Float32Array, Int32Array, UInt8Array
from harpynet.errors import InputError
from harpynet.language.ngram.model import (
    MAX_ORDER,
    Indices,
    NgramModel,
    NgramTable,
    costs_from_log10,
)
from harpynet.storage.files import PathLike, decode_text

MAGIC = b"Trie Language Model"
_INDEX_BITS = 16
_UNIGRAM = np.dtype([("probability", "<f4"), ("backoff", "<f4"), ("first_child", "<u4")])


def read_sphinx_trie(file: IO[bytes], path: PathLike) -> NgramModel:
    return NgramModel.from_tables(*_TrieFile(file.read(), path).read())


class _TrieFile:
    def __init__(self, data: bytes, path: PathLike) -> None:
        self.path, self.data, self.position = path, np.frombuffer(data, np.uint8), len(MAGIC)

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
