"""Reading and writing users' files, with errors that name the file."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from harpynet.drafts import new_draft
from harpynet.errors import InputError, OptionError

PathLike = str | os.PathLike[str]

_reserved: list[Path] = []
_read: set[tuple[int, int] | None] = set()  # the files that were read while any was reserved
# Is told of each file that is about to be read.
on_reading: ContextVar[Callable[[PathLike], None] | None] = ContextVar("on_reading", default=None)


@contextmanager
def reserved_for_output(path: Path) -> Iterator[None]:
    """While this lasts, reading the file is an error: it would be lost when it is written over.

    The files of a folder are not named yet, so each goes through `check_unread` when it is.
    """
    _reserved.append(path)
    try:
        yield
    finally:
        _reserved.remove(path)
        if not _reserved:
            _read.clear()


def check_unread(output: Path) -> None:
    if (identity := _identity(output)) and identity in _read:
        raise _would_be_lost(output)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn a failure to read or decode `path` into an InputError."""
    if any(_is_same_file(output, path) for output in _reserved):
        raise _would_be_lost(path)
    if _reserved:
        _read.add(_identity(path))
    if tell := on_reading.get():
        tell(path)
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def _would_be_lost(path: PathLike) -> OptionError:
    return OptionError(f"{path}: is an input, and would be lost; give the output another name")


def _identity(path: PathLike) -> tuple[int, int] | None:
    with suppress(OSError, ValueError):
        status = Path(path).stat()
        return status.st_dev, status.st_ino
    return None


def _is_same_file(output: Path, path: PathLike) -> bool:
    with suppress(OSError, ValueError):
        return output.is_file() and output.samefile(path)
    return False


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file, without its BOM and with every line ending as a line feed."""
    with reading(path):
        text = Path(path).read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise InputError(f"{path}: is not UTF-8 text (it holds NUL bytes); save it as UTF-8")
    return text


def sha256_of(path: PathLike) -> str:
    with reading(path), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def writing(path: PathLike) -> Iterator[None]:
    """Turn a failure to write `path` into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}); choose another place"
        ) from None


def is_taken(path: Path) -> bool:
    """Whether something has this name. Unlike `Path.exists`, it raises on a loop of links."""
    with writing(path), suppress(FileNotFoundError):
        path.stat()
        return True
    return False


@contextmanager
def written_whole(path: PathLike) -> Iterator[BinaryIO]:
    """Open `path` for writing so that it appears complete or not at all."""
    target = Path(path)
    with writing(path):
        if is_taken(target):
            # Opening it finds out if it is protected. A pipe or a device cannot be replaced, and
            # /dev/stdout may be a file that the shell is adding to.
            with target.open("ab") as file:
                if not target.is_file() or target.parent in (Path("/dev"), Path("/dev/fd")):
                    yield file
                    return
        target = target.resolve()
        with new_draft(target.parent) as draft:
            with draft.open("wb") as file:
                with suppress(OSError):
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
