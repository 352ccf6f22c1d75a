r"""Reads and writes ARPA files, the text form of back-off n-gram models.

    any preamble
    \data\
    ngram 1=COUNT                   a line for each order
    \1-grams:                       a section for each order
    LOG10_PROBABILITY WORD... [LOG10_BACKOFF]
    \end\

Files hold millions of lines, so both directions work on a block of lines at a time. Reading
leaves them as bytes, and decodes only the vocabulary.
"""

import codecs
import gzip
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harpynet.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from harpynet.errors import InputError
from harpynet.language.ngram.model import (
    MAX_ORDER,
    NATS_PER_LOG10,
    START,
    UNKNOWN,
    NgramModel,
    NgramTable,
    costs_from_log10,
)
from harpynet.storage.files import NGRAM, PathLike, blocks_of, decode_text, written_whole

_GZIP_LEVEL = 4  # higher levels take much longer and save little
_HEADING = re.compile(rb"^[ \t]*(\\(?:data\\|end\\|\d+-grams:))[ \t]*$", re.MULTILINE | re.I)
_COUNT = re.compile(rb"\s*ngram\s*(\d{1,9})\s*=\s*(\d{1,18})\s*", re.I)
_ROUNDING = 1e-3  # some toolkits write the logarithm of 1 as a little over 0


def read_arpa(file: io.BufferedReader, path: PathLike) -> NgramModel:
    is_wide = b"\0" in file.peek()[:4]  # UTF-16, whose bytes cannot be parsed as they are
    if is_wide:
        text = decode_text(b"".join(blocks_of(file, path, NGRAM)), path)
        file = io.BufferedReader(io.BytesIO(text.encode()))
    return NgramModel.from_tables(*_ArpaParser(path).parse(blocks_of(file, path, NGRAM)))


def write_arpa(model: NgramModel, path: PathLike) -> None:
    """Write `model` as an ARPA file, compressed if the name ends in .gz."""
    with written_whole(path) as file:
        if Path(path).suffix.lower() == ".gz":
            # No name or time goes in, so that equal models give equal files.
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as compressed:
                compressed.writelines(text.encode() for text in _arpa_text(model))
        else:
            file.writelines(text.encode() for text in _arpa_text(model))


def _arpa_text(model: NgramModel) -> Iterator[str]:
    yield "\\data\\\n"
    yield from (f"ngram {order}={count}\n" for order, count in enumerate(model.counts, 1))
    words = np.array(model.words, object)
    for order in range(1, model.order + 1):
        yield f"\n\\{order}-grams:\n"
        for _, nodes in model.blocks(order, order):
            columns = [_log10(model.cost[nodes]), words[model.rows(order, nodes)]]
            line = "%.6f\t" + " ".join(["%s"] * order)
            if order < model.order:
                columns.append(_log10(model.backoff[nodes]))
                line += "\t%.6f"
            fields = np.column_stack(columns)
            yield f"{line}\n" * len(fields) % tuple(fields.ravel().tolist())
    yield "\n\\end\\\n"


def _log10(cost: Float32Array) -> Float64Array:
    return np.maximum(0 - cost.astype(np.float64) / NATS_PER_LOG10, -99)


class _Block(NamedTuple):
    line: int  # the number of the first line
    text: bytes  # whole lines


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The same bytes, cut at the ends of lines, which become line feeds."""
    rest = b""
    for chunk in chunks:
        text = (rest + chunk).removeprefix(codecs.BOM_UTF8)
        if b"\r" in text:  # one at the very end may yet be followed by a line feed
            text = text.replace(b"\r\n", b"\n")
            text = text[:-1].replace(b"\r", b"\n") + text[-1:]
        lines, end, rest = text.rpartition(b"\n")
        yield lines + end
    yield rest.rstrip()


def _blocks(chunks: Iterator[bytes]) -> Iterator[tuple[tuple[int, str], _Block]]:
    """The file in blocks, each with the line number and text of the heading that it is under."""
    heading, line = (0, ""), 1
    for text in _whole_lines(chunks):
        for index, piece in enumerate(_HEADING.split(text) if b"\\" in text else [text]):
            if index % 2:
                heading = (line, piece.decode().lower())
            else:
                yield heading, _Block(line, piece)
                line += piece.count(b"\n")


class _ArpaParser:
    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.word_index: dict[bytes, int] = {}

    def fault(self, line: int, message: str) -> InputError:
        return InputError(f"{self.path}:{line}: {message}")

    def parse(self, chunks: Iterator[bytes]) -> tuple[list[str], list[NgramTable]]:
        counts: list[int] | None = None
        tables: list[NgramTable] = []
        for (line, heading), group in itertools.groupby(_blocks(chunks), lambda pair: pair[0]):
            blocks = (block for _, block in group)
            if counts is None:
                if heading == "\\data\\":
                    counts = self.counts(line, blocks)
                continue
            order = len(tables) + 1
            if heading == "\\end\\" and not any(counts[order - 1 :]):
                next(chunks, None)  # gzip checks its checksum only at the very end
                return self.finish(tables)
            expected = f"\\{order}-grams:" if order <= len(counts) else "\\end\\"
            if heading != expected:
                raise self.fault(line, f"found {heading} where the header calls for {expected}")
            tables.append(NgramTable.joined([self.ngrams(order, block) for block in blocks]))
            if len(tables[-1].rows) != counts[order - 1]:
                raise self.fault(
                    line,
                    f"{len(tables[-1].rows)} {order}-grams follow, but the header says "
                    f"{counts[order - 1]}; if the file was not cut short, correct the header",
                )
        if counts is None:
            raise InputError(
                f"{self.path}: is not an ARPA or Sphinx .lm.bin language model (no \\data\\ line); "
                "to make one from text, run: harpynet lm build"
            )
        raise InputError(f"{self.path}: ends before its \\end\\ line; it may have been cut short")

    def counts(self, heading_line: int, blocks: Iterator[_Block]) -> list[int]:
        counts: list[int] = []
        for block in blocks:
            for line, text in enumerate(block.text.split(b"\n"), block.line):
                if not text.strip():
                    continue
                match = _COUNT.fullmatch(text)
                if not match or int(match[1]) != len(counts) + 1:
                    raise self.fault(
                        line, f"expected 'ngram {len(counts) + 1}=COUNT' or \\1-grams:"
                    )
                if len(counts) == MAX_ORDER:
                    raise self.fault(line, f"the order is over the limit of {MAX_ORDER}")
                counts.append(int(match[2]))
        if not counts or counts[0] == 0:
            raise self.fault(heading_line, "the header counts no 1-grams, so there are no words")
        return counts

    def ngrams(self, order: int, block: _Block) -> NgramTable:
        fields = np.array(block.text.split(), object)
        widths = _fields_per_line(block.text)
        lines = block.line + np.flatnonzero(widths)
        widths = widths[widths > 0]
        has_backoff = widths == order + 2
        wrong = ~has_backoff & (widths != order + 1)
        if wrong.any():
            raise self.fault(
                lines[wrong][0],
                f"expected a log probability, {order} word(s) and an optional back-off weight; "
                "the line is damaged or the file was cut short",
            )
        first = np.cumsum(widths) - widths
        probability, backoff = self.numbers(fields[first], lines), np.zeros(len(first))
        if (probability > _ROUNDING).any():
            line = lines[probability > _ROUNDING][0]
            raise self.fault(line, "the log probability is positive; it must be 0 or less")
        backoff[has_backoff] = self.numbers(
            fields[first[has_backoff] + order + 1], lines[has_backoff]
        )
        rows = self.words(fields[first[:, None] + np.arange(1, order + 1)], lines)
        return NgramTable(
            rows, costs_from_log10(np.minimum(probability, 0)), costs_from_log10(backoff)
        )

    def numbers(self, fields: NDArray, lines: Int64Array) -> Float64Array:
        try:
            values = np.fromiter(map(float, fields.tolist()), np.float64, len(fields))
        except ValueError:
            values = np.array([_number_or_nan(field) for field in fields])
        for bad in np.flatnonzero(np.isnan(values))[:1]:
            raise self.fault(
                lines[bad], f"expected a number such as -1.5, not {_show(fields[bad])}"
            )
        return values

    def words(self, fields: NDArray, lines: Int64Array) -> Int32Array:
        words, order = fields.ravel().tolist(), fields.shape[1]
        if order == 1:
            for word in words:
                self.word_index.setdefault(word, len(self.word_index))
        while True:
            try:
                indices = map(self.word_index.__getitem__, words)
                return np.fromiter(indices, np.int32, len(words)).reshape(fields.shape)
            except KeyError as error:
                (word,) = error.args
            if word not in (START.encode(), UNKNOWN.encode()):  # these may be only a history
                line = lines[words.index(word) // order]
                raise self.fault(line, f"{_show(word)} is not among the 1-grams; add it there")
            self.word_index[word] = len(self.word_index)

    def finish(self, tables: list[NgramTable]) -> tuple[list[str], list[NgramTable]]:
        unlisted = np.arange(tables[0].rows.max() + 1, len(self.word_index), dtype=np.int32)
        tables[0] = tables[0].with_rows(unlisted[:, None], np.inf)
        return decode_text(b"\n".join(self.word_index), self.path).split("\n"), tables


def _fields_per_line(text: bytes) -> Int64Array:
    """len(line.split()) for every line."""
    codes = np.frombuffer(b" " + text + b"\n", np.uint8)
    space = (codes == ord(" ")) | ((codes >= ord("\t")) & (codes <= ord("\r")))
    field_starts = np.flatnonzero(space[:-1] & ~space[1:])
    return np.diff(np.searchsorted(field_starts, np.flatnonzero(codes == ord("\n"))), prepend=0)


def _number_or_nan(field: bytes) -> float:
    try:
        return float(field)
    except ValueError:
        return np.nan


def _show(field: bytes) -> str:
    return repr(field.decode(errors="replace")[:40])
