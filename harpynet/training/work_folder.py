"""The work folder of a run: inside the model's folder, and named for all that the run reads."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from harpynet.errors import InputError, OptionError
from harpynet.storage.file_watch import stamp_of
from harpynet.storage.files import sole_use
from harpynet.training.report import Job

UNFINISHED = ".unfinished"

_VERSION = 1  # of the work folder's files, and of the list of steps


@contextlib.contextmanager
def work_folder(job: Job, description: str, inputs: object) -> Iterator[Path]:
    """What a run on other inputs left is cleared away. If this run fails, its work is kept.

    `description` is the file by which the folder of an earlier model of this kind is known.
    """
    key = hashlib.sha256(ascii((_VERSION, inputs)).encode())
    for utterance in job.utterances:
        # A change of owner, or another mount of the same disk, must not clear the work away.
        stamp = stamp_of(utterance.path)
        key.update(ascii((utterance, stamp.size, stamp.modified) if stamp else utterance).encode())
    output = job.output
    work, is_new = output / UNFINISHED / key.hexdigest()[:16], not output.exists()
    with contextlib.ExitStack() as lock:
        try:
            output.mkdir(parents=True, exist_ok=True)
            lock.enter_context(sole_use(output))
            is_model = (output / description).exists() and any(output.glob("*.npz"))
            if not (is_model or work.parent.exists()) and any(output.iterdir()):
                raise OptionError(
                    f"{output}: holds files that are not such a model's; name a new folder"
                )
            if work.parent.exists() and not work.exists():
                shutil.rmtree(work.parent)
            work.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{output}: cannot be made a folder ({error.strerror})") from None
        try:
            yield work
        except InputError:
            if not any(work.rglob("*.npz")):  # there is nothing to resume
                shutil.rmtree(output if is_new else work.parent)
            raise
        shutil.rmtree(work.parent)
