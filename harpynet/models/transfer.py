"""Asks the Hugging Face hub about a file, and transfers it whole. hub.py says which, and where.

huggingface_hub gives the addresses, the token and the connection. The transfer is done here, since
its own retries a silent hub for minutes, checks no hash, and cannot resume.
"""

import contextlib
import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import numpy as np

from harpynet.errors import HarpynetError, InputError
from harpynet.storage.cache import cached_arrays
from harpynet.storage.file_watch import stamp_of

_PORTAL = "something else answered in the hub's place, such as a network's sign-in page"

SHA1, _SHA256 = re.compile(r"[0-9a-f]{40}"), re.compile(r"[0-9a-f]{64}")
_LARGE = 2**26  # bytes; a larger file's hash is remembered until the file changes

_T = TypeVar("_T")
Show = Callable[[int], None]  # is told how many of a file's bytes have arrived


class UnreachableError(InputError):
    """A model is not on this machine, and cannot be had. The caller knows what else would do."""


class DiskError(UnreachableError):
    """The fault is that of the disk that holds the cache, and not the network's."""


class File(NamedTuple):
    sha256: str  # of a small file that is not pinned, the hub gives only git's SHA-1
    size: int  # bytes; 0 if it is not known


@dataclass(frozen=True)
class Remote:
    """One commit of a repository, as the hub serves it."""

    repository: str
    revision: str
    name: str = ""  # as users know it, if that is not by the repository's name

    def ask(self, name: str) -> tuple[str, File] | None:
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
        if not (SHA1.fullmatch(commit) and re.fullmatch(r"\w[\w.-]*", etag)):
            raise self.unreachable(_PORTAL)
        return commit, File(etag, found.size or 0)

    def transfer(self, name: str, file: File, partial: Path, show: Show) -> None:
        for _ in range(2):
            try:
                self._resume(name, file, partial, show)
            except OSError:
                partial.unlink(missing_ok=True)  # it may be what filled the disk
                raise
            if has_hash(partial, file.sha256):
                return
            partial.unlink(missing_ok=True)
        raise self.unreachable(f"{name} arrived damaged twice: its hash is not the right one")

    def _resume(self, name: str, file: File, partial: Path, show: Show) -> None:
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
                raise self.unreachable(_PORTAL)
            offset = start if response.status_code == 206 else 0
            for chunk in response.iter_bytes():
                yield offset, chunk
                offset += len(chunk)

    def _url(self, name: str) -> str:
        from huggingface_hub import hf_hub_url

        return hf_hub_url(self.repository, name, revision=self.revision)

    @contextlib.contextmanager
    def _reaching(self, seconds: float) -> Iterator[None]:
        from huggingface_hub import constants

        if constants.HF_HUB_OFFLINE:
            raise self.unreachable("HF_HUB_OFFLINE is set")
        # Otherwise it asks the hub for a list of programs, and tells it which of them are in use.
        constants.HF_HUB_DISABLE_TELEMETRY = True
        try:
            yield
        except HarpynetError:
            raise
        except Exception as error:  # its transports' errors have no base in common
            if isinstance(error, OSError) and error.filename:  # the token's, in HF_HOME
                raise self.disk_error(error) from None
            raise self.unreachable(_reason(error, seconds)) from error

    def disk_error(self, error: OSError) -> DiskError:
        return DiskError(
            f"{self.name or self.repository}: cannot be stored in {hub_cache()} "
            f"({error.strerror or error}); set {_cache_variable()} to a folder that can be "
            "written and has room"
        )

    def refuse_absent(self, name: str) -> Any:
        raise self.unreachable(f"{hub_host()} has no {name} for {self.repository}")

    def unreachable(self, reason: str) -> UnreachableError:
        return UnreachableError(f"{self.name or self.repository}: cannot be downloaded ({reason})")


def hub_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).expanduser()


def _cache_variable() -> str:
    return "HF_HUB_CACHE, which overrules HF_HOME," if os.getenv("HF_HUB_CACHE") else "HF_HOME"


def hub_host() -> str:
    from huggingface_hub import constants

    return urlsplit(constants.ENDPOINT).netloc.rpartition("@")[2]  # without any password


def has_hash(path: Path, digest: str) -> bool:
    """Whether the file is there and has this hash. What is no hash, any file matches."""
    if not path.is_file():
        return False
    if _SHA256.fullmatch(digest):
        return _sha256(path) == digest
    if SHA1.fullmatch(digest):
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
        return f"{hub_host()} was silent for {seconds:g} s"
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403):
        return f"{hub_host()} refused, with status {status}: the name may be wrong, or need a login"
    if status:
        return f"{hub_host()} refused, with status {status}"
    detail = re.sub(r"^\[(Errno|WinError) -?\d+\] ", "", str(error)).partition("\n")[0]
    return f"the connection to {hub_host()} failed: {detail or type(error).__name__}"
