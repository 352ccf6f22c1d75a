"""Parquet and Arrow files, in which Hugging Face keeps a set with the audio inside its rows.

Listing a set reads every column but the audio's. That is read when it is decoded, a row group at a
time. A group can be read only from its start, and may be the whole file, so it is unpacked once to
a temporary file. From there any thread takes any row, and memory does not grow with the set.
"""

import contextlib
import functools
import io
import itertools
import json
import mmap
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from harpynet.errors import InputError, MissingExtraError
from harpynet.storage.file_watch import Stamp, stamp_of
from harpynet.storage.files import ANY_PACKING_UP_TO, MAX_PACKING, MB, reading

COLUMNAR_SUFFIXES = frozenset({".parquet", ".arrow"})

MAX_PACKING_OF_COLUMN = 10 * MAX_PACKING  # a column of repeated values packs far better than text
_BATCH_ROWS = 16
_KEPT_GROUPS = 8
_ROW_BYTES = 500  # about what a listed row takes in memory
_RATES = ("sampling_rate", "sample_rate")

_lock = threading.Lock()


class AudioCell(NamedTuple):
    column: str
    group: int
    row: int  # in its group


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The rows, counted from 1. Audio is `{"path": its name, "cell": an AudioCell or None}`."""
    with _reading(path):
        shard = _shard(*_version(path))
        audio = next((field for field in shard.schema if _audio_part(field)), None)
        columns = [field.name for field in shard.schema if _is_plain(field)]
        if audio and "path" in _parts(audio):
            columns.append(f"{audio.name}.path")
        labels, number, size = _class_labels(shard.schema), 0, 0
        for group in range(shard.n_groups):
            rows = (row for batch in shard.batches(group, columns) for row in batch.to_pylist())
            if not columns:
                rows = ({} for _ in range(shard.n_rows(group)))
            lacking = shard.lacking(group, audio) if audio else set()
            for index, row in enumerate(rows):
                if audio:
                    name = (row.pop(audio.name, None) or {}).get("path")
                    cell = None if index in lacking else AudioCell(audio.name, group, index)
                    row["audio"] = {"path": name, "cell": cell}
                for column in labels.keys() & row.keys():
                    row[column] = labels[column].get(row[column], row[column])
                number += 1
                size += sum(len(cell) for cell in row.values() if isinstance(cell, str))
                shard.check_size(size)
                yield number, row


def _class_labels(schema: Any) -> dict[str, dict[int, str]]:
    """Hugging Face stores a column such as `gender` as numbers, and their names in the schema."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"].items()
        named = {column: own["names"] for column, own in features if "names" in own}
        return {column: dict(enumerate(map(str, names))) for column, names in named.items()}
    except (LookupError, TypeError, ValueError, AttributeError):
        return {}


def open_cell(path: str, cell: AudioCell) -> BinaryIO:
    with _lock, _reading(Path(path)):
        version = _version(Path(path))
        group = _unpacked(*version, cell.column, cell.group)
        audio = io.BytesIO(group.read(cell.row))
        audio.name = f"{path}:{_shard(*version).first_rows[cell.group] + cell.row + 1}"
    return audio


class _Shard:
    """A Parquet file by its row groups, or an Arrow stream by its record batches."""

    def __init__(self, path: Path) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self._path, self._parquet, self._arrow = path, None, []
        self._room = max(MAX_PACKING_OF_COLUMN * path.stat().st_size, 5 * ANY_PACKING_UP_TO)
        if path.suffix.lower() == ".arrow":
            with path.open("rb") as file:
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            stream = pa.ipc.open_stream(pa.py_buffer(self._map))  # no rows are read yet
            self.schema, self._arrow = stream.schema, list(stream)
            sizes = [batch.num_rows for batch in self._arrow]
        else:
            self._parquet = pq.ParquetFile(path, buffer_size=MB, pre_buffer=False)
            self.schema, self._about = self._parquet.schema_arrow, self._parquet.metadata
            sizes = [self._about.row_group(n).num_rows for n in range(self._about.num_row_groups)]
        self.n_groups, self.first_rows = len(sizes), [0, *itertools.accumulate(sizes)]
        self.check_size(self.first_rows[-1] * _ROW_BYTES)

    def n_rows(self, group: int) -> int:
        return self.first_rows[group + 1] - self.first_rows[group]

    def batches(self, group: int, columns: Sequence[str]) -> Iterator[Any]:
        """A column may be named as `audio.path`, for that part alone."""
        if self._parquet:
            self.check_size(self._about.row_group(group).total_byte_size)
            size = 0
            for batch in self._parquet.iter_batches(_BATCH_ROWS, [group], columns, False):
                size += batch.nbytes
                self.check_size(size)
                yield batch
            return
        import pyarrow as pa

        whole = self._arrow[group]
        whole.validate(full=True)
        arrays = {}
        for name in columns:
            if name in whole.schema.names:
                arrays[name] = whole[name]
            else:
                name, _, part = name.rpartition(".")
                arrays[name] = pa.StructArray.from_arrays([whole[name].field(part)], [part])
        yield from pa.table(arrays).to_batches(_BATCH_ROWS)
        if hasattr(mmap, "MADV_DONTNEED"):  # the pages that were read need not stay in memory
            self._map.madvise(mmap.MADV_DONTNEED)

    def lacking(self, group: int, audio: Any) -> set[int]:
        """The rows that hold no audio, and so name a file. A Parquet file mostly says if any do."""
        part = _audio_part(audio)
        if part != "bytes" or not _parts(audio):
            return set()
        column = f"{audio.name}.{part}"
        if self._parquet and self._is_whole(group, column):
            return set()
        flags = (batch[0].flatten()[0].is_null() for batch in self.batches(group, [column]))
        return {n for n, flag in enumerate(itertools.chain.from_iterable(flags)) if flag.as_py()}

    def _is_whole(self, group: int, column: str) -> bool:
        """Whether the footer says that the column has no nulls.

        pyarrow ends the process if asked about a column whose entry there is damaged, so this is
        the only place that asks, and of one column.
        """
        schema = self._about.schema
        index = [schema.column(n).path for n in range(len(schema))].index(column)
        counts = self._about.row_group(group).column(index).statistics
        return bool(counts and counts.has_null_count and not counts.null_count)

    def check_size(self, size: int) -> None:
        if size > self._room:
            raise InputError(
                f"{self._path}: unpacks to more than the limit of {MAX_PACKING_OF_COLUMN:,} times "
                "its size; if it is sound, save it without compression"
            )


class _UnpackedGroup:
    def __init__(self, shard: _Shard, column: str, group: int) -> None:
        import pyarrow as pa

        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as this does
        weakref.finalize(self, self._file.close)
        self._offsets = [0]
        rates = [name for name in _RATES if name in shard.schema.names]
        for batch in shard.batches(group, [column, *rates]):
            for row in range(batch.num_rows):
                rate = batch[rates[0]][row].as_py() if rates else None
                self._file.write(_as_file(batch[column][row], rate))
                self._offsets.append(self._file.tell())
        pa.default_memory_pool().release_unused()

    def read(self, index: int) -> bytes:
        self._file.seek(self._offsets[index])
        return self._file.read(self._offsets[index + 1] - self._offsets[index])


def _as_file(value: Any, rate: int | None) -> bytes:
    """A cell holds a file's bytes, or else bare samples, which are given a header."""
    import pyarrow as pa
    import soundfile

    if value.is_valid and pa.types.is_struct(value.type):
        rate = next((value[name].as_py() for name in _RATES if name in value), rate)
        value = value["bytes" if "bytes" in value else "array"]
    if not value.is_valid or not _is_list(value.type):
        return value.as_py() or b""
    if not rate:
        raise ValueError("its samples have no sampling_rate")
    file = io.BytesIO()
    samples = value.values.to_numpy(zero_copy_only=False)
    is_float = samples.dtype.kind == "f"
    samples = samples.astype("float32" if is_float else "int16")
    soundfile.write(file, samples, int(rate), "FLOAT" if is_float else "PCM_16", format="WAV")
    return file.getvalue()


def _version(path: Path) -> tuple[Path, Stamp | None]:
    """A worker outlives a batch, and the file may be written again."""
    return path.absolute(), stamp_of(path)


@functools.lru_cache(maxsize=_KEPT_GROUPS)
def _shard(path: Path, stamp: Stamp | None) -> _Shard:
    return _Shard(path)


@functools.lru_cache(maxsize=_KEPT_GROUPS)
def _unpacked(path: Path, stamp: Stamp | None, column: str, group: int) -> _UnpackedGroup:
    return _UnpackedGroup(_shard(path, stamp), column, group)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        import pyarrow as pa
    except ImportError:
        raise MissingExtraError("parquet", f"{path}: reading it") from None
    with reading(path):
        with path.open("rb") as file:
            if file.read(40).startswith(b"version https://git-lfs"):
                raise InputError(f"{path}: is only a pointer to its data; run: git lfs pull")
        try:
            yield
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError, IndexError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            cause = str(error).partition("\n")[0][:200]
            raise InputError(f"{path}: is damaged or cut ({cause}); copy it again") from None


def _parts(field: Any) -> list[str]:
    import pyarrow as pa

    return [part.name for part in field.type] if pa.types.is_struct(field.type) else []


def _audio_part(field: Any) -> str | None:
    """What the column's audio is kept as, if it holds any: "bytes" or an "array" of samples."""
    import pyarrow as pa

    name = field.name.lower()
    if "image" in name or "photo" in name:  # Hugging Face keeps those in the same way
        return None
    if parts := _parts(field):
        return next((part for part in ("bytes", "array") if part in parts), None)
    if pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type):
        return "bytes" if any(word in name for word in ("audio", "bytes", "wav", "flac")) else None
    is_samples = _is_list(field.type) and name in ("audio", "speech", "waveform", "array")
    return "array" if is_samples else None


def _is_list(kind: Any) -> bool:
    import pyarrow as pa

    return pa.types.is_list(kind) or pa.types.is_large_list(kind)


def _is_plain(field: Any) -> bool:
    """Whether it is small enough to list: a text, a number, slots, or a pair of times."""
    import pyarrow as pa

    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if pa.types.is_nested(kind):
        return field.name.lower() in ("slots", "timestamp", "timestamps", "span")
    return "binary" not in str(kind)
