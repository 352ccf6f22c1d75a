"""Work in progress: an output's hidden draft, and a folder that one run has to itself.

An output is written to its draft until it is complete and takes its own name.
A writer holds a lock on its draft, which the system lets go when the process dies. So a draft
without one was left by a killed run. On Windows, being open is the lock.
"""

import functools
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from harpynet.errors import OptionError

if sys.platform != "win32":
    import fcntl

_NAME_DIGITS = 16


@contextmanager
def new_draft(folder: Path) -> Iterator[Path]:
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
