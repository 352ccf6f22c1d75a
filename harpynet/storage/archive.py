"""Named arrays in one .npz file: the container of networks, models and cache entries.

Nothing in it is pickled, and the zip format's checksums reveal damage.
"""

import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from harpynet.arrays import UInt8Array
from harpynet.errors import InputError
from harpynet.storage.files import ARRAYS, PathLike, check_size, reading, written_whole

Arrays = dict[str, np.ndarray]

_COUNT_FROM_END = 12  # bytes from a zip's count of members to the end of its closing record


def write_arrays(path: PathLike, arrays: Mapping[str, np.ndarray], compress: bool = False) -> None:
    with written_whole(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)  # type: ignore[arg-type]


def read_arrays(path: PathLike, only: Iterable[str] | None = None) -> Arrays:
    with reading(path), Path(path).open("rb") as file:
        try:
            return _checked_arrays(file, path, only)
        except InputError:
            raise
        except Exception:  # damaged bytes make zipfile and numpy raise errors of every kind
            raise InputError(
                f"{path}: is damaged, or was not written by harpynet; make it again"
            ) from None


def _checked_arrays(file: BinaryIO, path: PathLike, only: Iterable[str] | None) -> Arrays:
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # zipfile holds a member to the size that it claims, but only with these two methods.
        if {one.compress_type for one in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise zipfile.BadZipFile
        unpacked = sum(one.file_size for one in members)
        check_size(path, ARRAYS, unpacked, os.fstat(file.fileno()).st_size)
        for name in archive.namelist() if only is None else [f"{one}.npy" for one in only]:
            with archive.open(name) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
                # The checksum is tested at a member's end, which a damaged shape stops short of.
                if member.read(1):
                    raise zipfile.BadZipFile
            arrays[name.removesuffix(".npy")] = array
        # The list of members has no checksum, and a damaged length in it hides those that follow.
        file.seek(-_COUNT_FROM_END - len(archive.comment), os.SEEK_END)
        if int.from_bytes(file.read(2), "little") != len(set(archive.namelist())):
            raise zipfile.BadZipFile
    return arrays


def pack_strings(strings: Iterable[str]) -> UInt8Array:
    """Strings as one array of UTF-8 bytes, each closed by a NUL."""
    return np.frombuffer("".join(f"{string}\0" for string in strings).encode(), np.uint8)


def unpack_strings(packed: UInt8Array) -> list[str]:
    return packed.tobytes().decode().split("\0")[:-1]
