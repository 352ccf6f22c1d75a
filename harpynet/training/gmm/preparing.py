"""Reads a data set's words and cepstra into shards, as recognition would make them."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from harpynet.alignment.aligner import Transcript
from harpynet.arrays import Float32Array
from harpynet.audio.recording import Recording, recording_from_samples
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.segmentation.segmenter import open_audio, segments
from harpynet.threads import ordered_map
from harpynet.training.gmm.shards import Shard, Shards, Take
from harpynet.training.transcripts import Script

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
    import librosa  # takes seconds

    blocks, rate = [np.empty(0, np.float32)], recording.sample_rate
    for block in recording.blocks():
        blocks.append(block)
        if sum(map(len, blocks)) > most_samples:
            raise InputError("it is too long to hold in memory")
    samples = librosa.resample(np.concatenate(blocks), orig_sr=rate * speed, target_sr=rate)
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
