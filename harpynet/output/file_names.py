"""The files whose names harpynet chooses: one for each input, in a folder or beside the input."""

import json
import logging
import os
import re
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from harpynet.corpus.utterance import Utterance, made_distinct, some_of
from harpynet.errors import OptionError
from harpynet.output.partial import is_partial, remove_partial
from harpynet.storage.file_watch import check_unread
from harpynet.storage.files import writing, written_whole

logger = logging.getLogger(__name__)

_MAX_NAME_BYTES = 200  # file systems allow 255, and a number and a suffix follow
_LONGEST_FAILURE = 1 << 14  # bytes in the JSON record of an input that failed

Stems = Mapping[str, Path]  # for each id, the path of its files without their suffixes


class FileEach:
    """A file for each id. Nobody chose these names, so what already has one may be precious."""

    def __init__(self, stems: Stems, suffix: str, overwrite: bool) -> None:
        self.paths = {key: Path(f"{stem}{suffix}") for key, stem in stems.items()}
        self._overwrite = overwrite

    def is_taken(self, key: str) -> bool:
        path = self.paths.get(key)
        if path is None or not os.path.lexists(path):
            return False
        return not (_records_a_failure(path) or is_partial(path))

    def lacks(self, key: str) -> bool:
        return key in self.paths and not self.is_taken(key)

    def prepare(self, ids: Iterable[str]) -> None:
        """Say now if the files of these ids cannot be written."""
        paths = [self.paths[key] for key in ids if key in self.paths]
        for folder in dict.fromkeys(path.parent for path in paths):
            with writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
        for path in paths:
            check_unread(path)

    def __call__(self, key: str, data: bytes) -> None:
        if not (path := self.paths.get(key)):
            return
        check_unread(path)  # a grammar or a list is read after the output is opened
        if self._overwrite or not self.is_taken(key):
            with written_whole(path) as file:
                file.write(data)
            remove_partial(path)
        elif not path.is_file() or path.read_bytes() != data:
            logger.warning("%r was kept, though it differs from the result", str(path))


def _records_a_failure(path: Path) -> bool:
    """Such a file of ours holds no work, and must not stop its input from being tried again."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if path.suffix == ".json" and path.is_file() and path.stat().st_size < _LONGEST_FAILURE:
            record = json.loads(path.read_bytes())
            return record["status"] == "error" and record["words"] == [] and "version" in record
    return False


def refuse_taken(files: Sequence[FileEach], ids: Iterable[str], remedy: str) -> None:
    if taken := [str(one.paths[key]) for key in ids for one in files if one.is_taken(key)]:
        exist = "exists" if len(taken) == 1 else "exist"
        raise OptionError(f"{some_of(taken)} already {exist}; {remedy}")


def stems_in(folder: Path, ids: Sequence[str]) -> Stems:
    return {key: folder / name for key, name in zip(ids, file_names(ids), strict=True)}


def stems_beside(utterances: Sequence[Utterance]) -> Stems:
    """Players look for subtitles under the video's own name. A part of a file goes by its id.

    An input that is not there gets none.
    """
    names, paths = file_names([one.id for one in utterances]), {}
    for one, name in zip(utterances, names, strict=True):
        path = Path(one.path)
        if os.path.isfile(path):  # noqa: PTH113 - Path raises if it may not look
            is_part = one.recording or one.cell or one.offset is not None
            paths[one.id] = path.with_name(name + path.suffix) if is_part else path
        elif not one.problem and (one.path == "-" or os.path.exists(path)):  # noqa: PTH110
            raise OptionError(f"{one.path}: is no file, so nothing lies beside it; give -o")
    counts = Counter(_folded(str(path.with_suffix(""))) for path in paths.values())
    stems = []
    for path in paths.values():
        stem = str(path.with_suffix(""))
        stems.append(stem if counts[_folded(stem)] == 1 else str(path))
    return dict(zip(paths, map(Path, made_distinct(stems, _folded)), strict=True))


def file_names(ids: Sequence[str]) -> list[str]:
    """A name for each id that is safe, and distinct, on Linux, macOS and Windows."""
    names = []
    for key in ids:
        name = re.sub(r'[\x00-\x1f\x7f\ud800-\udfff/\\:*?"<>|]|^[-. ]', "_", key)
        name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        reserved = re.match(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)|$", name, re.IGNORECASE)
        names.append(f"_{name}" if reserved else name)
    return made_distinct(names, _folded)


def _folded(name: str) -> str:
    """Some file systems take names for the same if these are."""
    return unicodedata.normalize("NFD", name).casefold()
