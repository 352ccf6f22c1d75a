"""Keeps a recording's segments in a temporary file, for work that must hear it more than once."""

import dataclasses
import tempfile
import threading
from typing import NamedTuple, Self

import numpy as np

from harpynet.segmentation.segments import Segment
from harpynet.storage.files import writing

IN_MEMORY = 2**22  # bytes, up to which no file is made


class _Entry(NamedTuple):
    kind: type[Segment]
    offset: int


class SegmentFile:
    """Segments by their first frames. Threads may share one."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115 - __exit__ closes it
        self._entries: dict[int, _Entry] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, segment: Segment) -> None:
        with self._lock, writing(tempfile.gettempdir()):
            offset = self._file.seek(0, 2)
            for field in dataclasses.fields(segment)[1:]:
                np.save(self._file, getattr(segment, field.name), allow_pickle=False)
            self._entries[segment.start] = _Entry(type(segment), offset)

    def __contains__(self, start: int) -> bool:
        return start in self._entries

    def __getitem__(self, start: int) -> Segment:
        kind, offset = self._entries[start]
        with self._lock:
            self._file.seek(offset)
            return kind(start, *(np.load(self._file) for _ in dataclasses.fields(kind)[1:]))
