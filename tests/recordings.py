"""The synthetic samples and the example grammars, for tests that decode."""

import functools
from pathlib import Path

import numpy as np
import soundfile

from harpynet import Recognizer

ROOT = Path(__file__).resolve().parents[1]
RATE = 16000
ORDER, DIGITS = ROOT / "samples" / "order.wav", ROOT / "samples" / "digits.wav"
ORDER_TEXT, DIGITS_TEXT = "can i have a large latte with soy milk", "four two seven one nine"
DICTATION = ROOT / "samples" / "dictation.wav"
DICTATION_TEXT = "we are going to the market this afternoon"
COFFEE_GRAMMAR = ROOT / "lexicons" / "coffee" / "coffee.jsgf"
DIGITS_GRAMMAR = ROOT / "lexicons" / "digits" / "digits.jsgf"


@functools.cache
def recognizer(**options):
    return Recognizer(**{"model": "en-us", **options})


def samples_of(path):
    return soundfile.read(path, dtype="float32")[0]


def hiss(seconds, level=3e-4, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def melody(seed, n_notes=10):
    """Plucked notes with a few overtones, over faint noise."""
    random, notes = np.random.default_rng(seed), []
    for step in random.integers(-9, 15, n_notes):
        time = np.arange(round(random.uniform(0.2, 0.5) * RATE)) / RATE
        overtones = np.arange(1, 2 + 2 * (seed % 3))[:, None]
        waves = np.sin(2 * np.pi * 440 * 2 ** (step / 12) * overtones * time) / overtones
        notes.append(0.2 * waves.sum(axis=0) * np.exp(-4 * time))
    tune = np.concatenate([np.zeros(RATE // 2), *notes, np.zeros(RATE // 2)])
    return (tune + hiss(len(tune) / RATE)).astype(np.float32)


def times(result, offset=0.0):
    return [time - offset for word in result.words for time in (word.start, word.end)]


def streamed(one, samples, size=1600):
    """Each utterance with the time at which it came, and the result of what was left."""
    stream, taken = one.stream(RATE), []
    for start in range(0, len(samples), size):
        heard = stream.feed(samples[start : start + size]).duration
        taken += [(heard, utterance) for utterance in stream.take_utterances()]
    return taken, stream.finish()
