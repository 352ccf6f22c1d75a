"""A cursor over a binary file that refuses to read past its end."""

from pathlib import Path

import numpy as np

from harpynet.errors import InputError
from harpynet.storage.files import reading


class Cursor:
    def __init__(self, path: Path) -> None:
        with reading(path):
            self.data = path.read_bytes()
        self.path = path
        self.offset = 0
        self.byte_order = "<"

    def array(self, kind: str, count: int) -> np.ndarray:
        """The next `count` values of a numpy type such as "i4", in the machine's byte order."""
        dtype = np.dtype(kind).newbyteorder(self.byte_order)  # type: ignore[arg-type]
        if not 0 <= count * dtype.itemsize <= len(self.data) - self.offset:
            raise self.damaged("it is shorter than its header says")
        values = np.frombuffer(self.data, dtype, count, self.offset)
        self.offset += values.nbytes
        return values.astype(dtype.newbyteorder("="), copy=False)

    def integers(self, count: int) -> list[int]:
        return self.array("i4", count).tolist()

    def text(self, size: int) -> str:
        return self.array("u1", size).tobytes().decode(errors="replace")

    def text_until(self, end: bytes) -> str:
        """The text before the next `end`, which is passed too."""
        size = self.data.find(end, self.offset) - self.offset
        if size < 0:
            raise self.damaged("its header does not end")
        text = self.text(size)
        self.offset += len(end)
        return text

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path}: is damaged ({cause}); get the model again")
