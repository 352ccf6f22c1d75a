"""The training data: short conversations, and Granite's lower states for each of their frames.

Granite attends across a change of speaker, so the turns are short. The voices of a scene share its
room, so that the room cannot tell them apart.
"""

import collections
import csv
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.signal
import soxr

from common.conversations import by_telephone, in_a_room, in_turn, levelled
from common.speech_sets import RATE
from harpynet.audio.recording import read_audio
from harpynet.models.ctc.granite.embeddings import N_BLOCKS, side_by_side
from hybrid_recipe import corpora

FRAME = 1280  # samples
SECONDS, N_VOICES = 15, 3  # of a scene
SPEEDS = 0.9, 1.0, 1.1  # each makes another voice
APART = 150  # in Common Voice's numbering: nearer clips are often one speaker's


class Scene(NamedTuple):
    states: np.ndarray  # (frames, N_BLOCKS · width)
    turns: np.ndarray  # (frames,) the number of each frame's turn, or -1 where nobody speaks
    voices: np.ndarray  # (turns,) of len(SPEEDS) · speaker + speed


def speakers_of(librispeech: list[Path], common_voice: Path, speechocean: Path) -> list[list[str]]:
    """The files of each speaker."""
    files = collections.defaultdict(list)
    read = [one for folder in librispeech for one in corpora.librispeech(folder)]
    for one in [*read, *corpora.speechocean(speechocean)]:
        files[one.speaker].append(one.path)
    owners = {}
    for table in "validated", "invalidated", "other":
        if (path := common_voice / f"{table}.tsv").exists():
            with path.open(encoding="utf-8", newline="") as file:
                rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
                owners |= {row["path"]: row["client_id"] for row in rows}
    last = -APART
    for clip in sorted((common_voice / "clips").glob("*.mp3")):
        number = int(clip.stem.rpartition("_")[2])
        if clip.name in owners:
            files[owners[clip.name]].append(str(clip))
        elif number >= last + APART:  # a speaker of whom nothing else is known
            files[clip.name].append(str(clip))
        last = number
    return list(files.values())


def scene(network, speakers: list[list[str]], seed: int) -> Scene:
    random = np.random.default_rng(seed)
    weights = np.where([len(own) == 1 and own[0].endswith(".mp3") for own in speakers], 0.4, 1)
    # Neighbours come from one corpus, and are the harder to tell apart.
    middle = random.choice(len(speakers), p=weights / weights.sum())
    near = np.abs(np.arange(len(speakers)) - middle) < random.choice([40, len(speakers)])
    chosen = random.choice(len(speakers), N_VOICES, False, weights * near / (weights @ near))
    sources = {}
    for speaker in chosen:
        speed = random.choice(len(SPEEDS), p=[0.25, 0.5, 0.25])
        sources[len(SPEEDS) * speaker + speed] = _phrases(speakers[speaker], SPEEDS[speed], random)

    speech = []
    while sources and sum(len(samples) for _, samples in speech) < 0.9 * SECONDS * RATE:
        others = [voice for voice in sources if not speech or voice != speech[-1][0]]
        voice = random.choice(others or list(sources))
        if (phrase := next(sources[voice], None)) is None:
            del sources[voice]
        else:
            speech.append((voice, phrase))
    dry, turns = in_turn(speech, random)
    blocks = network.lower_states(_recorded(dry, random))
    states = side_by_side(list(itertools.islice(blocks, N_BLOCKS)))

    levels = _levels(dry, FRAME)[: len(states)]
    numbers = np.full(len(states), -1)
    for number, turn in enumerate(turns):
        own = slice(*(round(time * RATE / FRAME) for time in turn[1:]))
        numbers[own] = np.where(levels[own] > levels[own].max(initial=-99) - 22, number, -1)
    return Scene(states.astype(np.float16), numbers, np.array([turn.speaker for turn in turns]))


def _phrases(files: list[str], speed: float, random) -> Iterator[np.ndarray]:
    """Stretches of 0.3 to 3 seconds, cut at quiet moments. None comes twice."""
    gain = random.normal(0, 3)
    for path in random.permutation(files):
        if not (samples := read_audio(path, RATE)).any():
            continue
        samples = levelled(soxr.resample(samples, RATE * speed, RATE), gain)
        levels = _levels(samples, 320)
        loud = np.flatnonzero(levels > np.quantile(levels, 0.95) - 18)
        cuts = [max(0, loud[0] - 3)]
        while (aim := cuts[-1] + int(15 * 10 ** random.random())) < loud[-1] - 20:
            cuts.append(aim + levels[aim : aim + 15].argmin())
        spans = list(itertools.pairwise([*cuts, loud[-1] + 4]))
        # A file's speech is shared with the speaker's others, where there are any.
        for first, end in random.permutation(spans)[: 2 if len(files) > 2 else None]:
            if ((loud >= first) & (loud < end)).sum() >= 8:
                yield samples[320 * first : 320 * end] * np.float32(10 ** random.normal(0, 0.1))


def _recorded(dry: np.ndarray, random) -> np.ndarray:
    """In some room, by some microphone, and perhaps over a telephone."""
    colour = 10 ** (random.normal(0, 3, 7) / 20)
    microphone = scipy.signal.firwin2(65, [0, 0.03, 0.08, 0.16, 0.3, 0.6, 1], colour)
    heard = in_a_room(np.convolve(dry, microphone, "same"), random, echo=random.random() < 0.7)
    if random.random() < 0.3:
        heard = by_telephone(heard, random.choice(["ULAW", "GSM610"]))
    return (heard * 10 ** random.uniform(-1, 0.4)).astype(np.float32)


def _levels(samples: np.ndarray, size: int) -> np.ndarray:
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    return 10 * np.log10(np.square(frames).mean(axis=1) + 1e-10)
