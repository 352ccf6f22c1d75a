"""Reading and writing users' files, with errors that name the file."""

import functools
import hashlib
import importlib
import io
import json
import logging
import lzma
import math
import os
import re
import secrets
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from harpynet.errors import InputError, OptionError
from harpynet.storage.file_watch import note_reading

PathLike = str | os.PathLike[str]


class Limits(NamedTuple):
    """The most that a kind of file may hold, once it is unpacked. docs/text-files.md lists them."""

    kind: str
    size: int  # bytes
    line: int  # bytes


MB = 10**6
LIST = Limits("a list", 20 * MB, 10_000)
GRAMMAR = Limits("a grammar", 50 * MB, 50 * MB)  # JSON may be all on one line
SCRIPT = Limits("a recording's text", 50 * MB, 5 * MB)
LEXICON = Limits("a lexicon", 200 * MB, 10_000)
TEXT = Limits("a text file", 1000 * MB, 100 * MB)
NGRAM = Limits("an n-gram model", 20_000 * MB, MB)
ARRAYS = Limits("a model or a network", 20_000 * MB, 0)  # it has no lines

# Text packs to between a third and a twentieth. What packs far better is made to fill memory.
MAX_PACKING, ANY_PACKING_UP_TO = 100, 20 * MB

UNICODE = ("ascii", "utf_8", "utf_16", "utf_32")  # the last two only with a byte order mark
ENCODINGS = (*UNICODE, "cp1252")  # any more, and short texts in Windows-1252 are taken for those
_MAX_CHAOS = 0.75  # charset-normalizer's measure of how unlike writing a reading is

# Those that are not white space. A terminal's escape codes go whole.
CONTROLS = re.compile(r"[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f](?:(?<=\x1b)\[[0-9;?]*[A-Za-z])?")

_BLOCK_BYTES = 2**19
_PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh\d1AY)|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zip>PK\x03\x04)|(?P<zstd>\x28\xb5\x2f\xfd)"
)
_UNPACKERS = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma"}


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn a failure to read or decode `path` into an InputError, and let file_watch.py know."""
    note_reading(path)
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None


def read_text(path: PathLike, limits: Limits = TEXT) -> str:
    """The text of a file, plain or compressed, as `decode_text` gives it."""
    return decode_text(read_unpacked(path, limits), path)


def read_unpacked(path: PathLike, limits: Limits) -> bytearray:
    data = bytearray()
    with opened_unpacked(path, limits) as file:
        for block in blocks_of(file, path, limits):
            data += block
    return data


def decode_text(
    data: bytes | bytearray, source: PathLike, encodings: Sequence[str] = ENCODINGS
) -> str:
    """The one place where bytes become text: in the first of `encodings` that they can be in.

    It has no byte order mark and no control characters, and its lines end in line feeds.
    `source` names the bytes in a message.
    """
    from charset_normalizer import from_bytes  # --help does without
    from charset_normalizer.utils import iana_name

    # With no threshold, every possible reading comes back. Otherwise sound UTF-8 that is unlike
    # prose, such as a lexicon in IPA, could lose to Windows-1252.
    names = [iana_name(name, strict=False) for name in encodings]
    matches = from_bytes(
        data, steps=16, threshold=math.inf, cp_isolation=names, preemptive_behaviour=False
    )
    readings = {name: match for match in matches for name in match.could_be_from_charset}
    name = next((name for name in names if name in readings), None)
    is_guess = name == "cp1252"
    if not name or (is_guess and readings[name].chaos > _MAX_CHAOS) or "\0" in str(readings[name]):
        raise InputError(f"{source}: is not UTF-8 text, UTF-16 or Windows-1252; save it as UTF-8")
    if is_guess:
        logging.getLogger(__name__).warning(
            "%s: is read as Windows-1252; if its accents come out wrong, save it as UTF-8", source
        )
    text = str(readings[name]).replace("\r\n", "\n").replace("\r", "\n")
    return CONTROLS.sub("", text.removeprefix("\ufeff"))


@contextmanager
def opened_unpacked(path: PathLike, limits: Limits) -> Iterator[io.BufferedReader]:
    """The bytes of a file, whether plain or compressed, whatever its name."""
    with reading(path), Path(path).open("rb") as file:
        stored = _Counted(file)

        def check(size: int) -> None:
            check_size(path, limits, size, stored.count)

        if not (packed := _PACKED.match(file.peek())):
            size = os.fstat(file.fileno()).st_size
            check_size(path, limits, size, size)
            yield file if size else io.BufferedReader(_Counted(stored, check))  # a pipe has no size
            return
        if (method := packed.lastgroup) not in _UNPACKERS:
            raise InputError(f"{path}: is a {method} file; unpack it first")
        try:
            with importlib.import_module(_UNPACKERS[method]).open(stored) as unpacked:
                yield io.BufferedReader(_Counted(unpacked, check))
        except (EOFError, OSError, zlib.error, lzma.LZMAError):
            raise InputError(f"{path}: is a damaged or cut {method} file; copy it again") from None


def check_size(path: PathLike, limits: Limits, unpacked: int, stored: int) -> None:
    if unpacked > limits.size:
        raise InputError(
            f"{path}: is larger than the limit of {_amount(limits.size)} for {limits.kind}; "
            "check that it is the right file"
        )
    if unpacked > max(MAX_PACKING * stored, ANY_PACKING_UP_TO):
        raise InputError(
            f"{path}: unpacks to more than the limit of {MAX_PACKING} times its size; "
            "if it is sound, unpack it first"
        )


class _Counted(io.RawIOBase):
    """Counts the bytes that are read through it, since a pipe cannot tell."""

    def __init__(self, file: Any, check: Callable[[int], None] = lambda count: None) -> None:
        self._file, self._check, self.count = file, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self.count += size
        self._check(self.count)
        return size


def blocks_of(file: BinaryIO, path: PathLike, limits: Limits) -> Iterator[bytes]:
    """A file's bytes, a block at a time, until a line is too long."""
    length = 0  # of the line so far
    while block := file.read(min(_BLOCK_BYTES, limits.line)):
        # No line that lies inside a block can be too long.
        ends = [at for end in b"\n\r" for at in (block.find(end), block.rfind(end)) if at >= 0]
        if length + min(ends, default=len(block)) > limits.line:
            raise InputError(
                f"{path}: has a line longer than the limit of {_amount(limits.line)} for "
                f"{limits.kind}; check that it is the right file, or break the line up"
            )
        length = len(block) - max(ends) - 1 if ends else length + len(block)
        yield block


def _amount(size: int) -> str:
    return f"{size // MB:,} MB" if size >= MB else f"{size:,} bytes"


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


def is_device(path: Path) -> bool:
    """Or a pipe: it cannot be replaced. /dev/stdout may be a file that the shell is adding to."""
    return not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))


@contextmanager
def written_whole(path: PathLike) -> Iterator[BinaryIO]:
    """Open `path` for writing so that it appears complete or not at all."""
    target = Path(path)
    with writing(path):
        if is_taken(target):
            with target.open("ab") as file:  # which finds out if it is protected
                if is_device(target):
                    yield file
                    return
        target = target.resolve()
        with _new_draft(target.parent) as draft:
            with draft.open("wb") as file:
                with suppress(OSError):
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)


# ── Versions: every stored format carries one, and a release reads all those up to its own ────────


def check_version(version: object, newest: int, place: PathLike | None = None) -> None:
    """The message begins with `place`, unless the caller is to add that."""
    if version in range(1, newest + 1):
        return
    fault = f"{place}: " * (place is not None) + f"has format version {version!r:.40}"
    if isinstance(version, int | float) and version > newest:
        raise InputError(f"{fault}; upgrade harpynet to read it")
    raise InputError(f"{fault}, which harpynet never wrote; make the file again")


def read_description(path: Path, newest: int, subject: str) -> dict[str, Any]:
    """The JSON object that describes a folder. `subject` is as in "a hybrid model"."""
    text = read_text(path)
    try:
        description = json.loads(text)
        version = description["version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path}: does not describe {subject}; check the path") from None
    check_version(version, newest, path)
    return description


def write_description(path: PathLike, description: dict[str, Any]) -> None:
    with written_whole(path) as file:
        file.write(json.dumps(description, indent=2, ensure_ascii=False).encode() + b"\n")


# ── Atomic writes ─────────────────────────────────────────────────────────────────────────────────
# Work in progress: an output's hidden draft, and a folder that one run has to itself.
#
# An output is written to its draft until it is complete and takes its own name.
# A writer holds a lock on its draft, which the system lets go when the process dies. So a draft
# without one was left by a killed run. On Windows, being open is the lock.

if sys.platform != "win32":
    import fcntl

_NAME_DIGITS = 16


@contextmanager
def _new_draft(folder: Path) -> Iterator[Path]:
    """An empty file, which is removed at the end unless it was renamed."""
    _clear_abandoned(folder)
    with ExitStack() as cleanup:
        while True:
            draft = folder / f".{secrets.token_hex(_NAME_DIGITS // 2)}.part"
            draft.touch(exist_ok=False)
            cleanup.callback(draft.unlink, missing_ok=True)
            if sys.platform != "win32":
                with suppress(OSError):  # where nothing can be locked, nothing is cleared
                    fcntl.flock(cleanup.enter_context(draft.open("r+b")), fcntl.LOCK_EX)
            if draft.exists():  # another run may have cleared it before it was locked
                break
        yield draft


@functools.cache  # listing a folder for each of its thousands of outputs would be slow
def _clear_abandoned(folder: Path) -> None:
    for draft in folder.glob(f".{'[0-9a-f]' * _NAME_DIGITS}.part"):
        with suppress(OSError), ExitStack() as lock:
            if sys.platform != "win32":
                descriptor = os.open(draft, os.O_RDONLY | os.O_NONBLOCK)
                lock.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Refuses a second run for as long as this one lasts, and leaves nothing in the folder."""
    with ExitStack() as held:
        try:
            if sys.platform == "win32":  # it deletes such a file when the process ends
                status = folder.stat()
                mark = Path(tempfile.gettempdir(), f"harpynet-{status.st_dev}-{status.st_ino}")
                held.callback(os.close, os.open(mark, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY))
            else:
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, FileExistsError):
            raise OptionError(
                f"{folder}: another run is writing there; wait for it, or name another folder"
            ) from None
        except OSError:
            pass  # some file systems have no locks
        yield
