"""The test sets that the scripts measure, in a folder laid out as docs/accuracy.md says."""

import itertools
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harpynet.audio.recording import read_audio
from harpynet.corpus.sets import read_set
from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.wer.alignment import align_words
from harpynet.results.result import Result
from harpynet.text.words import split_words

RATE = 16000
CHUNK = 1600  # samples of live audio
COMMANDS = ["yes", "up", "left", "stop", "no", "down", "right", "go"]
WAKE_WORDS = ["alexa", "computer", "jarvis", "smart mirror", "snowboy", "view glass"]
READ_SETS = ["libri-dev", "libri-other-dev", "voice-dev"]
DRINKS = ["americano", "cappuccino", "espresso", "latte", "mocha", "coffee"]


@dataclass(frozen=True)
class Clip:
    utterance: Utterance
    samples: np.ndarray


def load(data: Path, name: str, step: int = 1) -> list[Clip]:
    utterances = read_set(data / "speech" / name)[::step]
    return [Clip(utterance, read_audio(utterance.path, RATE)) for utterance in utterances]


def segments(recognizer, clip: Clip) -> list:
    with recognizer.parts.pipeline.open(clip.samples, RATE) as source:
        return list(source.segments)


def mixed(clips: list[Clip], noise: np.ndarray, decibels: Sequence[float]) -> list[Clip]:
    """As in Picovoice's speech-to-intent benchmark, at each of these ratios in turn."""
    found = []
    for index, (clip, level) in enumerate(zip(clips, itertools.cycle(decibels))):
        size = len(clip.samples)
        stretch = noise[RATE * index % (len(noise) - size) :][:size]
        ratio = _loudest_block(clip.samples) / _loudest_block(stretch)
        total = clip.samples + stretch * np.sqrt(ratio / 10 ** (level / 10))
        found.append(Clip(clip.utterance, (0.5 * total / np.abs(total).max()).astype(np.float32)))
    return found


def in_kitchen_noise(
    data: Path, clips: list[Clip], decibels: Sequence[float] = range(6, 25, 3)
) -> list[Clip]:
    return mixed(clips, read_audio(data / "speech" / "kitchen-noise.flac", RATE), decibels)


def under_a_talker(data: Path, clips: list[Clip]) -> list[Clip]:
    talker = np.concatenate([clip.samples for clip in load(data, "libri-other-dev")])
    return mixed(clips, talker, (15, 20, 25))


def kitchen_clips(data: Path) -> list[Clip]:
    """Four seconds of noise alone, from each second of the recording."""
    noise = read_audio(data / "speech" / "kitchen-noise.flac", RATE)
    starts = range(0, len(noise) - 4 * RATE + 1, RATE)
    return [Clip(Utterance(str(at), "", ""), noise[at : at + 4 * RATE]) for at in starts]


def tunes(count: int) -> list[Clip]:
    """Synthetic: ten plucked notes each, with up to five overtones, over faint noise."""
    rng, found = np.random.default_rng(0), []
    for index in range(count):
        notes, overtones = [np.zeros(RATE // 2)], np.arange(1, 2 + index % 5)[:, None]
        for pitch in 440 * 2 ** (rng.integers(-15, 15, 10) / 12):
            time = np.arange(round(rng.uniform(0.2, 0.5) * RATE)) / RATE
            waves = np.sin(2 * np.pi * pitch * overtones * time) / overtones
            notes.append(0.2 * waves.sum(axis=0) * np.exp(-4 * time))
        tune = np.concatenate([*notes, notes[0]])
        tune += rng.normal(0, 3e-4, len(tune))
        found.append(Clip(Utterance(str(index), "", ""), tune.astype(np.float32)))
    return found


def room_tone(clip: Clip, seconds: float) -> np.ndarray:
    """Noise with the spectrum of the clip's quietest moment that is not digital silence."""
    size, count = 800, round(seconds * RATE)
    blocks = clip.samples[: len(clip.samples) // size * size].reshape(-1, size)
    levels, window = blocks.std(axis=1), np.hanning(size)
    quietest = blocks[np.where(levels > 1e-5, levels, np.inf).argmin()]
    gains = np.abs(np.fft.rfft(quietest * window)) / np.linalg.norm(window)
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=count))
    spectrum *= np.interp(np.fft.rfftfreq(count), np.fft.rfftfreq(size), gains)
    return np.fft.irfft(spectrum, count).astype(np.float32)


def chunks(samples: np.ndarray) -> list[np.ndarray]:
    return np.split(samples, range(CHUNK, len(samples), CHUNK))


def _loudest_block(samples: np.ndarray) -> float:
    blocks = samples[: len(samples) // 2048 * 2048].reshape(-1, 2048).astype(np.float64)
    return float((blocks**2).sum(axis=1).max())


def phrase_list(folder: Path, phrases: list[str]) -> Path:
    path = folder / f"{phrases[0][:40]}-{len(phrases)}.txt"
    path.write_text("\n".join(phrases))
    return path


def coffee_without(data: Path, folder: Path, *drinks: str) -> Path:
    grammar = (data / "grammars" / "coffee.jsgf").read_text()
    for drink in drinks:
        grammar = re.sub(rf"(?m)^(<drink>.*)\b{drink}\b", r"\1<VOID>", grammar)
    path = folder / f"without-{'-'.join(drinks)}.jsgf"
    path.write_text(grammar)
    return path


def drink_of(clip: Clip) -> str:
    return clip.utterance.slots["coffeeDrink"].split()[-1]


def says(clip: Clip, phrase: str) -> bool:
    return f" {phrase} " in f" {' '.join(split_words(clip.utterance.text or ''))} "


def cut_phrases(clips: list[Clip], count: int, seed: int) -> list[str]:
    """Phrases of one or two words and 7 to 14 letters, each from another transcript."""
    rng, phrases = random.Random(seed), set()
    for clip in rng.sample(clips, len(clips)):
        words = split_words(clip.utterance.text)
        runs = [words[at : at + n] for n in (1, 2) for at in range(len(words) - n + 1)]
        fitting = [r for r in runs if 7 <= len("".join(r)) <= 14 and min(map(len, r)) > 3]
        if fitting and len(phrases) < count:
            phrases.add(" ".join(rng.choice(fitting)))
    return sorted(phrases)


def seconds(clips: list[Clip]) -> float:
    return sum(len(clip.samples) for clip in clips) / RATE


def hours(clips: list[Clip]) -> float:
    return seconds(clips) / 3600


def pcm(samples: np.ndarray) -> bytes:
    return np.round(samples * 32768).clip(-32768, 32767).astype("<i2").tobytes()


def errors(reference: str, text: str) -> int:
    return align_words(split_words(reference), split_words(text)).errors


def wer(clips: list[Clip], texts: list[str]) -> float:
    references = [clip.utterance.text for clip in clips]
    return sum(map(errors, references, texts)) / len(split_words(" ".join(references)))


def is_right(clip: Clip, text: str, slots: dict[str, str]) -> bool:
    if clip.utterance.text is not None:
        return text == clip.utterance.text.lower()
    return slots == {name: value.strip() for name, value in clip.utterance.slots.items()}


def accepted(results: Sequence[Result]) -> float:
    return np.mean([result.status == "ok" for result in results])
