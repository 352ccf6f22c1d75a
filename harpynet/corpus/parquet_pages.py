"""Copies a Parquet column of audio to a file, without holding any page of it in memory.

pyarrow writes 1,024 rows to a page, whatever their size, and reads a page by holding it three
times over. For audio that is most of a gigabyte. So the usual kind of column is streamed here:
bytes with no nulls, stored as they are or in a dictionary. Any other is left to pyarrow, and so is
one that seems damaged. The format is in parquet-format's Encodings.md and parquet.thrift.
"""

import io
import os
from pathlib import Path
from typing import Any, BinaryIO

from harpynet.storage.files import MB

_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_2 = 0, 2, 3
_PLAIN, _PLAIN_DICTIONARY, _RLE_DICTIONARY = 0, 2, 8

Span = tuple[int, int]  # where a value starts in the copy, and its length


def copy_column(path: Path, chunk: Any, column: Any, copy: BinaryIO) -> list[Span] | None:
    """Each row's place in `copy`, or None. `chunk` and `column` are pyarrow's descriptions."""
    import pyarrow as pa

    counts = chunk.statistics
    has_no_nulls = counts is not None and counts.has_null_count and not counts.null_count
    if column.physical_type != "BYTE_ARRAY" or column.max_repetition_level or not has_no_nulls:
        return None
    try:
        with path.open("rb") as file, pa.OSFile(str(path)) as same_file:
            return _copy_pages(file, same_file, chunk, column.max_definition_level > 0, copy)
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _copy_pages(
    file: BinaryIO, same_file: Any, chunk: Any, has_levels: bool, copy: BinaryIO
) -> list[Span]:
    """A page's header is a Thrift struct, whose fields have numbers."""
    rows, dictionary = list[Span](), list[Span]()
    file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
    while len(rows) < chunk.num_values:
        header, codec = _struct(file), chunk.compression
        kind, size, stored = header[1], header[2], header[3]
        own = header[{_DATA_PAGE: 5, _DICTIONARY_PAGE: 7, _DATA_PAGE_2: 8}[kind]]
        n_values, encoding = own[1], own[4 if kind == _DATA_PAGE_2 else 2]
        if kind == _DATA_PAGE_2:  # its levels, which mark nulls, come first and are not compressed
            file.seek(levels := own[5] + own[6], os.SEEK_CUR)
            size, stored = size - levels, stored - levels
            codec = codec if own.get(7, True) else "UNCOMPRESSED"
        start = copy.seek(0, os.SEEK_END)
        _check(stored > 0 and start + size <= chunk.total_uncompressed_size)
        _check(0 < n_values <= chunk.num_values)
        _unpack(same_file.get_stream(file.tell(), stored), codec, size, copy)
        file.seek(stored, os.SEEK_CUR)

        copy.seek(start)
        if kind == _DATA_PAGE and has_levels:
            copy.seek(_integer(copy, 4), os.SEEK_CUR)
        if kind == _DICTIONARY_PAGE:
            dictionary = _values(copy, n_values, start + size)
        elif encoding == _PLAIN:
            rows += _values(copy, n_values, start + size)
        else:
            _check(encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY))
            rows += [dictionary[index] for index in _indices(copy, n_values)]
    _check(len(rows) == chunk.num_values)
    return rows


def _values(page: BinaryIO, count: int, end: int) -> list[Span]:
    """Each is its length and then its bytes."""
    spans = []
    for _ in range(count):
        length = _integer(page, 4)
        spans.append((page.tell(), length))
        page.seek(length, os.SEEK_CUR)
    _check(page.tell() == end)
    return spans


def _indices(page: BinaryIO, count: int) -> list[int]:
    """Runs of one number, and groups of eight numbers of `width` bits."""
    width, indices = _integer(page, 1), list[int]()
    while len(indices) < count:
        length, is_groups = divmod(_varint(page), 2)
        _check(0 < length <= count)
        if not is_groups:
            indices += [_integer(page, (width + 7) // 8)] * length
            continue
        for _ in range(length):
            group = _integer(page, width)
            indices += [group >> (n * width) & ((1 << width) - 1) for n in range(8)]
    return indices[:count]


def _unpack(stream: Any, codec: str, size: int, copy: BinaryIO) -> None:
    import pyarrow as pa

    if codec == "SNAPPY":  # pyarrow has no stream for it
        return _unpack_snappy(io.BufferedReader(stream, MB), size, copy)
    if codec != "UNCOMPRESSED":
        stream = pa.CompressedInputStream(stream, codec.lower())
    while size:
        _check(bool(block := stream.read(min(size, MB))))
        size -= copy.write(block)


def _unpack_snappy(stream: BinaryIO, size: int, copy: BinaryIO) -> None:
    """Each tag is followed by new bytes, or by how far back to find some that are repeated."""
    _check(_varint(stream) == size)
    recent = bytearray()
    while len(recent) < size:
        length, kind = divmod(stream.read(1)[0], 4)
        if kind == 0:
            length = 1 + (length if length < 60 else _integer(stream, length - 59))
            recent += stream.read(min(length, size))
        else:
            if kind == 1:
                length, back = 4 + length % 8, length // 8 * 256 + stream.read(1)[0]
            else:
                length, back = 1 + length, _integer(stream, 2 if kind == 2 else 4)
            _check(0 < back <= len(recent))
            repeated = recent[-back : length - back or None] if length <= back else recent[-back:]
            recent += (repeated * (1 + length // back))[:length]
        if len(recent) > 2 * MB:  # writers look back 64 kB at most
            size -= copy.write(recent[:-MB])
            del recent[:-MB]
    _check(copy.write(recent) == size)


def _struct(file: BinaryIO) -> dict[int, Any]:
    """In Thrift's compact protocol, with only the types that a page's header has."""
    fields: dict[int, Any] = {}
    number = 0
    while byte := _integer(file, 1):
        step, kind = divmod(byte, 16)
        _check(step > 0)
        number += step
        if kind in (1, 2):
            fields[number] = kind == 1
        elif kind in (5, 6):  # only a checksum is negative, so the sign's bit is dropped
            fields[number] = _varint(file) >> 1
        elif kind == 8:  # bytes, such as the least value
            file.seek(_varint(file), os.SEEK_CUR)
        else:
            _check(kind == 12)
            fields[number] = _struct(file)
    return fields


def _varint(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 63, 7):
        number |= ((byte := _integer(file, 1)) & 127) << shift
        if byte < 128:
            return number
    raise ValueError


def _integer(file: BinaryIO, size: int) -> int:
    _check(len(data := file.read(size)) == size)
    return int.from_bytes(data, "little")


def _check(is_usual: bool) -> None:
    if not is_usual:
        raise ValueError
