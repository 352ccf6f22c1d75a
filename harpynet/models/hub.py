"""Downloads models from the Hugging Face hub into its cache. This needs no torch.

The hub is never asked about a file that the cache holds, and every file is checked against its
hash. transfer.py speaks to the hub.

The cache keeps huggingface_hub's layout and locks, so that other programs share it:

    models--OWNER--NAME/blobs/HASH                a file's contents
    models--OWNER--NAME/snapshots/COMMIT/FILE     a link to a blob; without links, the file itself
    models--OWNER--NAME/refs/main                 the commit that the bare name stands for
"""

import contextlib
import errno
import functools
import logging
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harpynet.models.transfer import SHA1, File, Remote, Show, has_hash, hub_cache, hub_host
from harpynet.storage.files import PathLike

logger = logging.getLogger(__name__)

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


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
    def folder(self) -> Path:
        return Snapshot(self.repository, self.revision).folder

    @property
    def is_here(self) -> bool:
        """Judged by the files' sizes alone."""
        folder = self.folder
        try:
            return all((folder / name).stat().st_size == f.size for name, f in self.files.items())
        except OSError:
            return False

    def fetch(self) -> Path:
        """The folder of the files. Those that are missing or damaged are downloaded."""
        snapshot = Snapshot(self.repository, self.revision, self.name)
        return snapshot.fetch(self.files, pins=self.files)


@dataclass(frozen=True)
class Snapshot(Remote):
    """One commit of a repository, of which the cache may hold any part."""

    @classmethod
    def cached(cls, repository: str) -> "Snapshot | None":
        """The commit that was the newest when the hub was last asked."""
        with contextlib.suppress(OSError, ValueError):
            revision = (_storage(repository) / "refs" / "main").read_text().strip()
            if SHA1.fullmatch(revision):
                return cls(repository, revision)
        return None

    @classmethod
    def newest(cls, repository: str) -> "Snapshot":
        main, ref = cls(repository, "main"), _storage(repository) / "refs" / "main"
        revision, _ = main.ask("config.json") or main.refuse_absent("config.json")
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
        return self.holds(name) or self.ask(name) is not None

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
                if has_hash(path, pins[name].sha256 if name in pins else _blob_name(path)):
                    continue
                if path.exists():
                    logger.warning("%s: is damaged, and must be downloaded again", path)
                if found := self.ask(name):
                    _, offered = found
                    file = pins.get(name, offered)
                    wanted[name] = File(file.sha256, file.size or offered.size)
                elif name in required:
                    self.refuse_absent(name)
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
            source = f"{hub_host()}/{self.repository}"
            logger.info("downloading %s (%s) from %s", title, _in_words(total), source)
        with _progress_bar(total, not quietly) as show:
            done = 0
            for name, file in files.items():
                self._download(name, file, functools.partial(show, done))
                done += file.size

    def _download(self, name: str, file: File, show: Show) -> None:
        path, blob = self.folder / name, _storage(self.repository) / "blobs" / file.sha256
        partial = blob.with_name(f"{blob.name}.incomplete")
        with self._locked(file, partial, show):
            if has_hash(path, file.sha256):  # another process has just fetched it
                return
            if path.is_symlink() and (damaged := path.resolve()).is_relative_to(
                hub_cache().resolve()
            ):
                damaged.unlink(missing_ok=True)
            if not has_hash(blob, file.sha256):
                self.transfer(name, file, partial, show)
                partial.replace(blob)
            with _replacing(path) as draft:
                try:
                    draft.symlink_to(os.path.relpath(blob, path.parent))
                except OSError:  # as on Windows
                    blob.replace(draft)

    @contextlib.contextmanager
    def _locked(self, file: File, partial: Path, show: Show) -> Iterator[None]:
        """Waits for another process that is downloading the file, for as long as that gets on."""
        from huggingface_hub import constants
        from huggingface_hub.utils import WeakFileLock

        lock = hub_cache() / ".locks" / _storage(self.repository).name / f"{file.sha256}.lock"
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
                    raise self.unreachable("another process began the download, and has stalled")
            yield

    @contextlib.contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.disk_error(error) from None


def _storage(repository: str) -> Path:
    return hub_cache() / f"models--{repository.replace('/', '--')}"


def _blob_name(path: Path) -> str:
    return path.readlink().name if path.is_symlink() else ""


def _size(path: Path) -> int:
    with contextlib.suppress(OSError):
        return path.stat().st_size
    return 0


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


def _in_words(size: int) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


@contextlib.contextmanager
def _progress_bar(total: int, wanted: bool) -> Iterator[Callable[[int, int], None]]:
    """Gives a function that takes the bytes of the finished files, and those of the next."""
    is_quiet = not logger.isEnabledFor(logging.WARNING)
    if is_quiet or not (wanted and sys.stderr and sys.stderr.isatty()):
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
