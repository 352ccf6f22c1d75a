"""The work folder of a training run: speech in shards of a few minutes, and a checkpoint.

Every pass reads one shard at a time on each thread, so memory does not grow with the corpus.
A shard has parts (its speech, features and alignment), and a pass that changes one writes a new
version beside the old. The old goes at the next checkpoint, so a kill at any moment loses one
step at most, and the resumed run gives the same model.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.models.gmm.native import NativeModel, put_together, taken_apart
from harpynet.storage.archive import Arrays, pack_strings, read_arrays, unpack_strings, write_arrays
from harpynet.threads import ordered_map

Answer = TypeVar("Answer")

UNALIGNED = -1


class Take(NamedTuple):
    """One utterance at one speed."""

    id: str
    speaker: str
    words: list[str]
    segments: list[Float32Array]  # cepstra

    @property
    def n_frames(self) -> int:
        return sum(map(len, self.segments))


class Shard:
    def __init__(self, folder: Path, index: int, versions: dict[str, int]) -> None:
        self._folder, self._index, self._versions = folder, index, versions

    def path(self, part: str, ahead: int = 0) -> Path:
        return self._folder / f"{part}-{self._versions.get(part, 0) + ahead}-{self._index}.npz"

    def write_takes(self, takes: list[Take], notes: Any = None) -> None:
        labels = [(*take[:3], len(take.segments)) for take in takes]
        segments = [segment for take in takes for segment in take.segments]
        arrays: Arrays = {
            "labels": pack_strings([json.dumps(labels), json.dumps(notes)]),
            "cepstra": np.concatenate(segments),
            "ends": np.cumsum([len(segment) for segment in segments]),
        }
        write_arrays(self.path("speech"), arrays)

    def notes(self) -> Any:
        return json.loads(unpack_strings(read_arrays(self.path("speech"))["labels"])[1])

    def takes(self) -> list[Take]:
        arrays = read_arrays(self.path("speech"))
        segments = iter(np.split(arrays["cepstra"], arrays["ends"][:-1]))
        return [
            Take(key, speaker, words, [next(segments) for _ in range(count)])
            for key, speaker, words, count in json.loads(unpack_strings(arrays["labels"])[0])
        ]

    def features(self) -> Float32Array:
        """Of all its takes, end to end."""
        return read_arrays(self.path("features"))["features"]

    def alignment(self) -> tuple[Int32Array, Int32Array]:
        """Each frame's senone or UNALIGNED, and its phone's flat index into `Units.unit_of`."""
        arrays = read_arrays(self.path("alignment"))
        return arrays["senones"], arrays["contexts"]

    def aligned(self) -> tuple[Float32Array, Int32Array]:
        """The features and senones of the frames that are aligned."""
        senones, _ = self.alignment()
        return self.features()[senones != UNALIGNED], senones[senones != UNALIGNED]


class Shards:
    def __init__(self, folder: Path, jobs: int) -> None:
        self.folder, self.jobs = folder, jobs
        self.limit: int | None = None  # passes see only this many shards
        self._versions: dict[str, int] = {}

    def __getitem__(self, index: int) -> Shard:
        return Shard(self.folder, index, self._versions)

    def __len__(self) -> int:
        return len(list(self.folder.glob("speech-*.npz")))

    def map(self, work: Callable[[Shard], Answer]) -> Iterator[Answer]:
        """In order, so that sums are the same on any number of threads."""
        shards = (self[index] for index in range(len(self))[: self.limit])
        return ordered_map(work, shards, self.jobs, ahead=2)

    def total(self, work: Callable[[Shard], Any]) -> Any:
        return sum(self.map(work))

    def rewrite(self, part: str, work: Callable[[Shard], tuple[Arrays, Answer]]) -> list[Answer]:
        def write(shard: Shard) -> Answer:
            arrays, answer = work(shard)
            write_arrays(shard.path(part, ahead=1), arrays)
            return answer

        answers = list(self.map(write))
        self._versions[part] = self._versions.get(part, 0) + 1
        return answers

    def rewrite_features(self, work: Callable[[Shard], Float32Array]) -> None:
        self.rewrite("features", lambda shard: ({"features": work(shard)}, None))

    def save(self, model: NativeModel, state: Any) -> None:
        arrays, description = taken_apart(model)
        notes = pack_strings([json.dumps([description, self._versions, state])])
        write_arrays(self.folder / "checkpoint.npz", {**arrays, "notes": notes})
        for part, version in self._versions.items():
            for path in self.folder.glob(f"{part}-*.npz"):
                if not path.name.startswith(f"{part}-{version}-"):
                    path.unlink()

    def restore(self) -> tuple[NativeModel, Any] | None:
        if not (path := self.folder / "checkpoint.npz").exists():
            return None
        arrays = read_arrays(path)
        description, self._versions, state = json.loads(unpack_strings(arrays.pop("notes"))[0])
        return put_together(arrays, description), state
