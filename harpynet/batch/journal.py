"""Keeps a batch's results as they finish, so that an interrupted batch can be resumed.

Each run writes a file in the cache, whose name begins with a digest of the task and its options.
Resuming reads all such files, so the inputs need not be the same as before. A line is a checksum
and the results of one group or of one segment. They are used again only if none of the group's
audio has changed.

A recording that was half done is read and cut again, which is quick. Only the segments that have no
line are decoded, so it ends with the very result of an unbroken run.
"""

import base64
import contextlib
import functools
import hashlib
import json
import os
import secrets
import stat
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harpynet.corpus.utterance import Utterance
from harpynet.recognition.pipeline import Transcribe
from harpynet.results.result import Alternative, Hit, Result, Tag, Word
from harpynet.segmentation.segments import Segment
from harpynet.storage.bundled import cache_folder

KEPT_DAYS = 30
FORMAT_VERSION = 1  # is in the files' names, so that work noted in another format is done again

Group = Sequence[Utterance]


class Journal:
    def __init__(self, key: object, groups: Sequence[Group]) -> None:
        self._folder, self._name = cache_folder() / "batches", _digest((FORMAT_VERSION, key))
        self._path = self._folder / f"{self._name}-{secrets.token_hex(8)}.jsonl"
        self._lock = threading.Lock()
        self._groups = groups
        # Taken now: a file that grows while it is decoded must not pass for done.
        self._stamps = {one.path: _stamp(one.path) for group in groups for one in group}
        self._group_of = {group[0].id: group for group in groups}
        self._segments: dict[tuple[str, str], list[dict[str, Any]]] = {}  # by work and sound
        for path in self._files("*"):
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > KEPT_DAYS * 86400:
                    path.unlink()

    def resume(self) -> dict[str, Result]:
        """What earlier runs finished, under the ids of this one."""
        entries: dict[str, list[dict[str, Any]]] = {}
        for path in self._files(f"{self._name}-*"):
            for entry in _entries(path):
                entries.setdefault(entry["work"], []).append(entry)
        results = {}
        for group in self._groups:
            for entry in entries.get(work := _work(group), ()):
                stamps = zip(group, entry["stamps"], strict=True)
                if not all(self._stamps[one.path] in (stamp, None) for one, stamp in stamps):
                    continue
                if "sound" in entry:
                    self._segments[work, entry["sound"]] = entry["results"]
                    continue
                for one, record in zip(group, entry["results"], strict=True):
                    results[one.id] = Result.from_dict({**record, "id": one.id, "path": one.path})
        return results

    @property
    def begun(self) -> set[str]:
        """The ids of which `resume` has found segments."""
        works = {work for work, _ in self._segments}
        return {group[0].id for group in self._groups if works and _work(group) in works}

    def add(self, results: Sequence[Result]) -> None:
        """Note one group's results."""
        if all(result.status != "error" for result in results):
            self._note(self._group_of[results[0].id], results=[one.to_dict() for one in results])

    def of_segments(self, group: Group) -> Callable[[Transcribe], Transcribe]:
        """For a pipeline's `journalled`. A segment is noted when another begins, so a short
        recording has only the line of its whole result."""

        def recalled(transcribe: Transcribe, segment: Segment) -> list[Result]:
            with contextlib.suppress(IndexError):  # threads share the list
                while True:
                    self._note(group, **unnoted.pop())
            sound = _sound(segment)
            if (kept := self._segments.get((work, sound))) is not None:
                return list(map(_restored, kept))
            results = transcribe(segment)
            unnoted.append({"sound": sound, "results": results})
            return results

        work = _work(group)
        unnoted: list[dict[str, Any]] = []
        return lambda transcribe: functools.partial(recalled, transcribe)

    def _note(self, group: Group, **findings: Any) -> None:
        stamps = [self._stamps[one.path] for one in group]
        if not all(stamps):
            return
        entry = {"work": _work(group), "file": _absolute(group[0]), "stamps": stamps, **findings}
        data = json.dumps(entry, default=_plain).encode()
        with self._lock, contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"%08x %s\n" % (zlib.crc32(data), data))

    def close(self) -> None:
        """The batch is done. Remove the files that hold nothing for any other batch."""
        with contextlib.suppress(OSError):
            self._path.unlink()
        if earlier := self._files(f"{self._name}-*"):
            done = {_work(group) for group in self._groups}
            for path in earlier:
                if not any(e["work"] not in done and _stamp(e["file"]) for e in _entries(path)):
                    with contextlib.suppress(OSError):
                        path.unlink()

    def _files(self, pattern: str) -> list[Path]:
        with contextlib.suppress(OSError):
            return sorted(self._folder.glob(f"{pattern}.jsonl"))
        return []


def _entries(path: Path) -> Iterator[dict[str, Any]]:
    with contextlib.suppress(OSError), path.open("rb") as file:
        for line in file:
            checksum, _, data = line.removesuffix(b"\n").partition(b" ")
            if data and checksum == b"%08x" % zlib.crc32(data):
                yield json.loads(data)


def _work(group: Group) -> str:
    """Leaves out the ids, which depend on a folder's other files."""
    return _digest(
        [
            (
                _absolute(u),
                u.cell or u.offset,
                u.track,
                "each" if u.each_channel else u.channel,
                u.start,
                u.end,
                u.document or u.text,
            )
            for u in group
        ]
    )


def _absolute(utterance: Utterance) -> str:
    return os.path.abspath(utterance.path)  # noqa: PTH100 - a link may be pointed elsewhere


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _stamp(path: str) -> list[int] | None:
    """None if the file has gone, and empty for a pipe, whose audio is new each time."""
    try:
        status = None if path == "-" else Path(path).stat()
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns] if status and stat.S_ISREG(status.st_mode) else []


# ── A segment's results ───────────────────────────────────────────────────────────────────────────
# They are yet to be staged and joined, so every field is kept as it is. `to_dict` rounds.


def _sound(segment: Segment) -> str:
    """Tells it from the group's other segments, also those of other channels."""
    return f"{segment.start} {hashlib.sha256(segment.observations.tobytes()).hexdigest()[:32]}"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [len(value), base64.b64encode(value.astype("<f4").tobytes()).decode()]
    return value.item() if isinstance(value, np.generic) else vars(value)


def _restored(fields: dict[str, Any]) -> Result:
    kinds = {"tags": Tag, "hits": Hit, "alternatives": Alternative}
    tuples: dict[str, Any] = {}
    for name, kind in kinds.items():
        tuples[name] = tuple(kind(**one) for one in fields[name])
    tuples["words"] = tuple(Word(**one | {"phones": ()}) for one in fields["words"])
    tuples["utterances"] = tuple(map(_restored, fields["utterances"]))
    tuples["warnings"] = tuple(fields["warnings"])
    for name in "unspoken", "untranscribed", "missed":
        tuples[name] = tuple(map(tuple, fields[name]))
    if fields["embeddings"]:
        n_rows, packed = fields["embeddings"]
        tuples["embeddings"] = np.frombuffer(base64.b64decode(packed), "<f4").reshape(n_rows, -1)
    return Result(**fields | tuples)
