"""Downloads models from the Hugging Face hub into its cache. This needs no torch.

The hub is never asked about a file that the cache holds, and every file is checked against its
hash. huggingface_hub gives the addresses, the token, the connection and the locks. The transfer
is done here, since its own retries a silent hub for minutes, checks no hash, and cannot resume.

The cache keeps huggingface_hub's layout, so that other programs share it:

    models--OWNER--NAME/blobs/HASH                a file's contents
    models--OWNER--NAME/snapshots/COMMIT/FILE     a link to a blob; without links, the file itself
    models--OWNER--NAME/refs/main                 the commit that the bare name stands for
"""

import contextlib
import errno
import functools
import hashlib
import logging
import os
import re
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import numpy as np

from harpynet.errors import HarpynetError, InputError
from harpynet.storage.cache import cached_arrays
from harpynet.storage.file_watch import stamp_of
from harpynet.storage.files import PathLike

logger = logging.getLogger(__name__)

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_SHA1, _SHA256 = re.compile(r"[0-9a-f]{40}"), re.compile(r"[0-9a-f]{64}")
_LARGE = 2**26  # bytes; a larger file's hash is remembered until the file changes
_PORTAL = "something else answered in the hub's place, such as a network's sign-in page"

_T = TypeVar("_T")
_Show = Callable[[int], None]  # is told how many of a file's bytes have arrived


class UnreachableError(InputError):
    """A model is not on this machine, and cannot be had. The caller knows what else would do."""


class DiskError(UnreachableError):
    """The fault is that of the disk that holds the cache, and not the network's."""


class File(NamedTuple):
    sha256: str  # of a small file that is not pinned, the hub gives only git's SHA-1
    size: int  # bytes; 0 if it is not known


def is_hub_name(name: PathLike) -> bool:
    return bool(_NAME.fullmatch(str(name)))


@dataclass(frozen=True)
class Pinned:
    """A model whose revision and hashes are known beforehand."""

    name: str  # as users know it
    repository: str
    revision: str  # a commit
    files: Mapping[str, File]

    @property
    def is_here(self) -> bool:
        """Judged by the files' sizes alone."""
        folder = Snapshot(self.repository, self.revision).folder
        try:
            return all((folder / name).stat().st_size == f.size for name, f in self.files.items())
        except OSError:
            return False

    def fetch(self) -> Path:
        """The folder of the files. Those that are missing or damaged are downloaded."""
        snapshot = Snapshot(self.repository, self.revision, self.name)
        return snapshot.fetch(self.files, pins=self.files)


@dataclass(frozen=True)
class Snapshot:
    """One commit of a repository, of which the cache may hold any part."""

    repository: str
    revision: str
    name: str = ""  # as users know it, if that is not by the repository's name

    @classmethod
    def cached(cls, repository: str) -> "Snapshot | None":
        """The commit that was the newest when the hub was last asked."""
        with contextlib.suppress(OSError, ValueError):
            revision = (_storage(repository) / "refs" / "main").read_text().strip()
            if _SHA1.fullmatch(revision):
                return cls(repository, revision)
        return None

    @classmethod
    def newest(cls, repository: str) -> "Snapshot":
        main, ref = cls(repository, "main"), _storage(repository) / "refs" / "main"
        revision, _ = main._ask("config.json") or main._refuse_absent("config.json")
        with main._storing(), _replacing(ref) as draft:
            draft.write_text(revision)
        return cls(repository, revision)

    @property
    def folder(self) -> Path:
        return _storage(self.repository) / "snapshots" / self.revision

    def holds(self, name: str) -> bool:
        """Whether the file was downloaded, though it may have been damaged since."""
        return os.path.lexists(self.folder / name)

    def offers(self, name: str) -> bool:
        return self.holds(name) or self._ask(name) is not None

    def fetch(
        self,
        names: Iterable[str],
        optional: Iterable[str] = (),
        *,
        pins: Mapping[str, File] | None = None,
        quietly: bool = False,
    ) -> Path:
        """The folder, with these files whole in it. They arrive in the order given, and the
        `optional` ones, which the repository may lack, last. `pins` overrule the hub."""
        required, pins = list(names), pins or {}
        wanted: dict[str, File] = {}
        with self._storing():
            for name in *required, *optional:
                path = self.folder / name
                if _matches(path, pins[name].sha256 if name in pins else _blob_name(path)):
                    continue
                if path.exists():
                    logger.warning("%s: is damaged, and must be downloaded again", path)
                if found := self._ask(name):
                    _, offered = found
                    file = pins.get(name, offered)
                    wanted[name] = File(file.sha256, file.size or offered.size)
                elif name in required:
                    self._refuse_absent(name)
            if wanted:
                self._download_all(wanted, quietly)
        return self.folder

    def _download_all(self, files: Mapping[str, File], quietly: bool) -> None:
        blobs = _storage(self.repository) / "blobs"
        blobs.mkdir(parents=True, exist_ok=True)
        total = sum(file.size for file in files.values())
        begun = sum(_size(p) for file in files.values() for p in blobs.glob(f"{file.sha256}*"))
        if shutil.disk_usage(blobs).free < total - begun:
            raise OSError(errno.ENOSPC, f"the disk is too full for its {_in_words(total)}")
        title = self.name or self.repository
        if not quietly:
            source = f"{_host()}/{self.repository}"
            logger.info("downloading %s (%s) from %s", title, _in_words(total), source)
        with _progress_bar(total, not quietly) as show:
            done = 0
            for name, file in files.items():
                self._download(name, file, functools.partial(show, done))
                done += file.size

    def _download(self, name: str, file: File, show: _Show) -> None:
        path, blob = self.folder / name, _storage(self.repository) / "blobs" / file.sha256
        partial = blob.with_name(f"{blob.name}.incomplete")
        with self._locked(file, partial, show):
            if _matches(path, file.sha256):  # another process has just fetched it
                return
            if path.is_symlink() and (damaged := path.resolve()).is_relative_to(_cache().resolve()):
                damaged.unlink(missing_ok=True)
            if not _matches(blob, file.sha256):
                self._transfer_checked(name, file, partial, show)
                partial.replace(blob)
            with _replacing(path) as draft:
                try:
                    draft.symlink_to(os.path.relpath(blob, path.parent))
                except OSError:  # as on Windows
                    blob.replace(draft)

    @contextlib.contextmanager
    def _locked(self, file: File, partial: Path, show: _Show) -> Iterator[None]:
        """Waits for another process that is downloading the file, for as long as that gets on."""
        from huggingface_hub import constants
        from huggingface_hub.utils import WeakFileLock

        lock = _cache() / ".locks" / _storage(self.repository).name / f"{file.sha256}.lock"
        lock.parent.mkdir(parents=True, exist_ok=True)
        size, since = 0, time.monotonic()
        with contextlib.ExitStack() as held:
            while True:
                with contextlib.suppress(TimeoutError):
                    held.enter_context(WeakFileLock(lock, timeout=0.2))
                    break
                if _size(partial) != size:
                    size, since = _size(partial), time.monotonic()
                    show(size)
                # It may also be hashing the file, which takes seconds.
                elif time.monotonic() - since > 3 * constants.HF_HUB_DOWNLOAD_TIMEOUT:
                    raise self._unreachable("another process began the download, and has stalled")
            yield

    def _transfer_checked(self, name: str, file: File, partial: Path, show: _Show) -> None:
        for _ in range(2):
            try:
                self._transfer(name, file, partial, show)
            except OSError:
                partial.unlink(missing_ok=True)  # it may be what filled the disk
                raise
            if _matches(partial, file.sha256):
                return
            partial.unlink(missing_ok=True)
        raise self._unreachable(f"{name} arrived damaged twice: its hash is not the right one")

    def _transfer(self, name: str, file: File, partial: Path, show: _Show) -> None:
        """Goes on from where an earlier try stopped, and again after each broken connection."""
        with partial.open("ab" if file.size else "wb") as output:
            while not 0 < file.size <= (start := output.tell()):
                try:
                    for offset, chunk in self._chunks(name, start):
                        if offset < output.tell():  # the server cannot resume
                            output.seek(output.truncate(offset))
                        output.write(chunk)
                        show(output.tell())
                        if 0 < file.size < output.tell():
                            break
                    return
                except UnreachableError as error:
                    if output.tell() <= start or _is_timeout(error.__cause__):
                        raise

    def _chunks(self, name: str, start: int) -> Iterator[tuple[int, bytes]]:
        """The file's bytes, from `start` or before it, and the offset of each piece."""
        import huggingface_hub

        seconds = huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT

        def get() -> Any:
            headers = huggingface_hub.utils.build_hf_headers(library_name="harpynet")
            headers["Accept-Encoding"] = "identity"
            if start:
                headers["Range"] = f"bytes={start}-"
            client = huggingface_hub.get_session()
            request = client.build_request("GET", self._url(name), headers=headers, timeout=seconds)
            return client.send(request, stream=True, follow_redirects=True)

        with self._reaching(seconds), contextlib.closing(_within(seconds, get)) as response:
            response.raise_for_status()
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise self._unreachable(_PORTAL)
            offset = start if response.status_code == 206 else 0
            for chunk in response.iter_bytes():
                yield offset, chunk
                offset += len(chunk)

    def _ask(self, name: str) -> tuple[str, File] | None:
        """The commit and the file, as the hub describes them. None if it has no such file."""
        import huggingface_hub
        from huggingface_hub.errors import HfHubHTTPError

        seconds = huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT

        def head() -> Any:
            url = self._url(name)
            return huggingface_hub.get_hf_file_metadata(url, None, seconds, "harpynet")

        with self._reaching(seconds):
            try:
                found = _within(seconds, head)
            except HfHubHTTPError as error:
                if error.response.status_code == 404:
                    return None
                raise
        # Both become names of files.
        commit, etag = found.commit_hash or "", found.etag or ""
        if not (_SHA1.fullmatch(commit) and re.fullmatch(r"\w[\w.-]*", etag)):
            raise self._unreachable(_PORTAL)
        return commit, File(etag, found.size or 0)

    def _url(self, name: str) -> str:
        from huggingface_hub import hf_hub_url

        return hf_hub_url(self.repository, name, revision=self.revision)

    @contextlib.contextmanager
    def _reaching(self, seconds: float) -> Iterator[None]:
        from huggingface_hub import constants

        if constants.HF_HUB_OFFLINE:
            raise self._unreachable("HF_HUB_OFFLINE is set")
        # Otherwise it asks the hub for a list of programs, and tells it which of them are in use.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            yield
        except HarpynetError:
            raise
        except Exception as error:  # its transports' errors have no base in common
            if isinstance(error, OSError) and error.filename:  # the token's, in HF_HOME
                raise self._disk_error(error) from None
            raise self._unreachable(_reason(error, seconds)) from error

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._disk_error(error) from None

    def _disk_error(self, error: OSError) -> DiskError:
        return DiskError(
            f"{self.name or self.repository}: cannot be stored in {_cache()} "
            f"({error.strerror or error}); set {_cache_variable()} to a folder that can be "
            "written and has room"
        )

    def _refuse_absent(self, name: str) -> Any:
        raise self._unreachable(f"{_host()} has no {name} for {self.repository}")

    def _unreachable(self, reason: str) -> UnreachableError:
        return UnreachableError(f"{self.name or self.repository}: cannot be downloaded ({reason})")


def _cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).expanduser()


def _cache_variable() -> str:
    return "HF_HUB_CACHE, which overrules HF_HOME," if os.getenv("HF_HUB_CACHE") else "HF_HOME"


def _storage(repository: str) -> Path:
    return _cache() / f"models--{repository.replace('/', '--')}"


def _host() -> str:
    from huggingface_hub import constants

    return urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]  # without any password


def _blob_name(path: Path) -> str:
    return path.readlink().name if path.is_symlink() else ""


def _size(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_size
    return 0


def _matches(path: Path, digest: str) -> bool:
    """Whether the file is there and has this hash. What is no hash, any file matches."""
    if not path.is_file():
        return False
    if _SHA256.fullmatch(digest):
        return _sha256(path) == digest
    if _SHA1.fullmatch(digest):
        content = path.read_bytes()
        git_header = b"blob %d\0" % len(content)  # which some mirrors of the hub leave out
        return any(hashlib.sha1(head + content).hexdigest() == digest for head in (git_header, b""))
    return True


def _sha256(path: Path) -> str:
    def compute() -> dict[str, np.ndarray]:
        with path.open("rb") as file:
            return {"sha256": np.array(hashlib.file_digest(file, "sha256").hexdigest())}

    if (stamp := stamp_of(path)) and stamp.size > _LARGE:
        key = str(path.resolve()), stamp.size, stamp.modified, stamp.changed
        return str(cached_arrays("hash", key, compute)["sha256"])
    return str(compute()["sha256"])


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A free name beside `path`, whose place it then takes in one step."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _within(seconds: float, request: Callable[[], _T]) -> _T:
    """A socket's own time limit leaves out looking up the host, and starts anew for each of the
    host's dozen addresses."""
    answer: Future[_T] = Future()

    def run() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer.result(min(seconds, threading.TIMEOUT_MAX))


def _is_timeout(error: BaseException | None) -> bool:
    return "Timeout" in type(error).__name__  # the HTTP library differs between hub versions


def _reason(error: Exception, seconds: float) -> str:
    if _is_timeout(error):
        return f"{_host()} was silent for {seconds:g} s"
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403):
        return f"{_host()} refused, with status {status}: the name may be wrong, or need a login"
    if status:
        return f"{_host()} refused, with status {status}"
    detail = re.sub(r"^\[(Errno|WinError) -?\d+\] ", "", str(error)).partition("\n")[0]
    return f"the connection to {_host()} failed: {detail or type(error).__name__}"


def _in_words(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


@contextlib.contextmanager
def _progress_bar(total: int, wanted: bool) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes the bytes of the finished files, and those of the next."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda done, more: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, more: bar.update(task, completed=done + more)
