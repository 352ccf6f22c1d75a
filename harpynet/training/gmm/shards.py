"""The work folder of a training run: speech in shards of a few minutes, and a checkpoint.

Every pass reads one shard at a time on each thread, so memory does not grow with the corpus.
A shard has parts (its speech, features and alignment), and a pass that changes one writes a new
version beside the old. The old goes at the next checkpoint, so a kill at any moment loses one
step at most, and the resumed run gives the same model.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import soxr

from harpynet.alignment.aligner import Transcript
from harpynet.arrays import Float32Array, Int32Array
from harpynet.audio.recording import Recording, recording_from_samples
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.models.gmm.native import NativeModel, put_together, taken_apart
from harpynet.segmentation.segmenter import open_audio, segments
from harpynet.storage.archive import Arrays, pack_strings, read_arrays, unpack_strings, write_arrays
from harpynet.threads import ordered_map
from harpynet.training.job import Script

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


# ── Reading a data set's words and cepstra into shards, as recognition would make them ────────────

SHARD_FRAMES = 30_000  # a shard ends with the speaker who passes this, or at twice this
LONGEST_TAKE = 180_000  # frames
SPEEDS = (1.0, 0.9, 1.1)
SMALL_SET = 1_800_000  # frames (five hours), under which perturbing is worth its time


def prepare(
    shards: Shards,
    utterances: Sequence[Utterance],
    script: Script,
    front_end: FrontEnd,
    perturb: bool | None,
    progress: Callable[[float], object],
) -> dict[str, str]:
    """Carries on after the shards that are there. Returns why each unreadable utterance is so."""
    by_speaker = sorted(utterances, key=_speaker_key)
    wanted = [(one, speed) for speed in SPEEDS for one in by_speaker]
    total = len(by_speaker) if perturb is False else len(wanted)

    def read(place: int) -> Take | InputError:
        progress(place / total)
        try:
            return _take(*wanted[place], script, front_end)
        except InputError as error:
            return error

    def own_frames(shard: Shard) -> int:
        return sum(take.n_frames for take in shard.takes() if take.id)

    problems = _fill(shards, read, len(by_speaker))
    unread = {by_speaker[at].id: cause for at, cause in problems if at < len(by_speaker)}
    if not len(shards):
        first, cause = next(iter(unread.items()))
        raise InputError(f"none of the utterances can be used; the first is {first}: {cause}")
    if perturb or (perturb is None and shards.total(own_frames) < SMALL_SET):
        _fill(shards, read, len(wanted))
    return unread


def _speaker_key(utterance: Utterance) -> bytes:
    """Shuffles the speakers, so that the first shards are a fair sample of them."""
    return hashlib.sha256(ascii(utterance.speaker or Path(utterance.path).name).encode()).digest()


def _fill(
    shards: Shards, read: Callable[[int], Take | InputError], count: int
) -> list[tuple[int, str]]:
    """A shard notes how far the reading had come, and the places that failed on the way."""
    notes = list(shards.map(Shard.notes))
    index, done = len(notes), notes[-1][0] if notes else 0
    problems = [problem for _, noted in notes for problem in noted]
    held: list[Take] = []
    n_frames, n_noted = 0, len(problems)
    for place, take in enumerate(ordered_map(read, range(done, count), shards.jobs), done):
        if isinstance(take, InputError):
            problems.append((place, str(take)))
            continue
        if held and n_frames >= SHARD_FRAMES * (1 + (take.speaker == held[-1].speaker)):
            shards[index].write_takes(held, (place, problems[n_noted:]))
            index, held, n_frames, n_noted = index + 1, [], 0, len(problems)
        held.append(take)
        n_frames += take.n_frames
    if held:
        shards[index].write_takes(held, (count, problems[n_noted:]))
    return problems


def _take(utterance: Utterance, speed: float, script: Script, front_end: FrontEnd) -> Take:
    if utterance.problem:
        raise InputError(utterance.problem)
    if not (words := script.words(utterance)):
        raise InputError("its transcript has no words")

    def opened() -> Recording:
        stretch = utterance.channel, utterance.start, utterance.end
        return open_audio(utterance.audio(), front_end, None, *stretch)

    with opened() as recording:
        if speed != 1:
            recording = _at_speed(recording, speed, LONGEST_TAKE * front_end.hop_length)
        parts = _speech(recording, front_end)
    # Another speed makes another voice, and its failures are not the utterance's.
    speaker = f"{speed} {utterance.voice}"
    return Take(utterance.id if speed == 1 else "", speaker, words, parts)


def _at_speed(recording: Recording, speed: float, most_samples: int) -> Recording:
    blocks, rate = [np.empty(0, np.float32)], recording.sample_rate
    for block in recording.blocks():
        blocks.append(block)
        if sum(map(len, blocks)) > most_samples:
            raise InputError("it is too long to hold in memory")
    samples = soxr.resample(np.concatenate(blocks), rate * speed, rate)
    return recording_from_samples(samples, rate, rate)


def _speech(recording: Recording, front_end: FrontEnd) -> list[Float32Array]:
    parts, n_frames = [], 0
    for segment in segments(recording.blocks(), front_end, Transcript.cutting):
        parts.append(segment.observations)
        if (n_frames := n_frames + len(segment)) > LONGEST_TAKE:
            raise InputError("it holds over half an hour of speech; cut it into utterances")
    if not parts:
        raise InputError("no speech was found in it; check the recording")
    return parts
