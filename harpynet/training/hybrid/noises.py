"""Synthesises what is not speech: steady noise, clatter, hum, tunes, and the echoes of rooms."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from harpynet.arrays import Float32Array, Float64Array
from harpynet.models.hybrid.log_mel import SAMPLE_RATE

CLIP = 6 * SAMPLE_RATE
RESPONSE = 8192  # samples of a room's impulse response
_SECONDS = np.arange(CLIP) / SAMPLE_RATE


def noise_track(n_clips: int, recorded: Sequence[Float32Array], random: Generator) -> Float32Array:
    """Clips of every kind end to end, each with an RMS of 1."""
    kinds = [_steady, _steady, _gusty, _clatter, _clatter, _tune, _tune, _hum]
    clips = []
    for index in range(n_clips):
        if recorded and index % 10 == 9:
            source = recorded[int(random.integers(len(recorded)))]
            places = random.integers(len(source)) + np.arange(CLIP) * random.uniform(0.7, 1.4)
            clip = np.interp(places % len(source), np.arange(len(source)), source)
        else:
            clip = _unit(kinds[random.integers(len(kinds))](random))
            if random.random() < 0.5:
                clip += _unit(_steady(random)) * 10 ** random.uniform(-1.5, 0)
        clips.append(_unit(clip).astype(np.float32))
    return np.concatenate(clips)


def room_responses(count: int, random: Generator) -> Float32Array:
    """(count, RESPONSE) of energy 1: the direct sound, a few reflections, and a diffuse tail."""
    responses = np.empty((count, RESPONSE), np.float32)
    seconds = _SECONDS[:RESPONSE]
    for response in responses:
        rate = np.log(1000) / random.uniform(0.12, 0.9)  # from the time to fall by 60 dB
        low = _unit(_filtered(random.normal(size=RESPONSE), [0, 0, -30], [50, 1500, 8000]))
        tail = low * np.exp(-rate * seconds)
        tail += random.normal(size=RESPONSE) * np.exp(-rate * random.uniform(1, 2.5) * seconds)
        tail[: random.integers(20, 300)] = 0
        tail[random.integers(10, 700, 8)] += random.normal(0, 10, 8)
        response[:] = tail / np.linalg.norm(tail) * 10 ** (random.uniform(-14, 5) / 20)
        response[0] = 1
    return responses / np.linalg.norm(responses, axis=1, keepdims=True)


def _unit(signal: Float64Array) -> Float64Array:
    return signal / (np.sqrt(np.mean(signal**2)) + 1e-12)


def _filtered(
    signal: Float64Array, decibels: Sequence[float], hertz: Sequence[float]
) -> Float64Array:
    bins = np.fft.rfftfreq(len(signal), 1 / SAMPLE_RATE)
    gains = 10 ** (np.interp(np.log(bins + 1), np.log(hertz), decibels) / 20)
    return np.fft.irfft(np.fft.rfft(signal) * gains, len(signal))


def _steady(random: Generator, length: int = CLIP) -> Float64Array:
    n_points = random.integers(3, 16)
    slope = np.linspace(0, random.uniform(-35, 10), n_points)
    decibels = slope + random.normal(0, random.uniform(0, 8), n_points)
    hertz = np.geomspace(60, 8000, n_points)
    return _filtered(random.normal(size=length), decibels.tolist(), hertz.tolist())


def _wandering(random: Generator, per_second: float) -> Float64Array:
    points = random.normal(size=int(_SECONDS[-1] * per_second) + 2)
    return np.interp(_SECONDS * per_second, np.arange(len(points)), points)


def _gusty(random: Generator) -> Float64Array:
    gusts = (_wandering(random, random.uniform(0.5, 12)) * random.uniform(0.3, 1.2) for _ in "ab")
    return np.sum([_steady(random) * np.exp(gust) for gust in gusts], axis=0)


def _clatter(random: Generator) -> Float64Array:
    """Knocks, clicks and things that ring."""
    clip, length = np.zeros(CLIP), 8000
    seconds = _SECONDS[:length]
    for _ in range(random.integers(2, 7)):
        if random.random() < 0.5:
            sound = _steady(random, length)
        else:
            modes = random.uniform(150, 7800, (random.integers(1, 8), 1))
            sound = (np.sin(2 * np.pi * modes * seconds) * random.random(modes.shape)).sum(axis=0)
        sound = _unit(sound) * np.exp(-seconds / 10 ** random.uniform(-2.6, -0.9))
        for start in random.integers(0, CLIP - length, random.integers(1, 9)):
            clip[start : start + length] += sound * 10 ** random.uniform(-1, 0)
    return clip


def _timbre(random: Generator, cycles: Float64Array, amplitudes: Float64Array) -> Float64Array:
    harmonics = np.arange(1, len(amplitudes) + 1)
    phases = 2 * np.pi * (np.outer(harmonics, np.arange(1024) / 1024) + random.random((1, 1)))
    return (amplitudes @ np.sin(phases))[(cycles * 1024).astype(np.int64) % 1024]


def _tune(random: Generator) -> Float64Array:
    """One to four voices, of notes that are held, plucked or gliding."""
    clip, beat = np.zeros(CLIP), 10 ** random.uniform(-1, 0.1)
    for _ in range(random.integers(1, 5)):
        notes, since = np.divmod(_SECONDS, beat * random.choice([1, 1, 2, 4]))
        notes = notes.astype(np.int64)
        semitones = random.integers(-26, 22) + random.integers(-7, 8, notes[-1] + 1)[notes]
        bend = random.choice([0, 0, 0.3]) * np.sin(2 * np.pi * random.uniform(4, 7) * _SECONDS)
        bend += random.choice([0, 0, 0, 3]) * _wandering(random, 2)
        hertz = 440 * 2 ** ((semitones + bend) / 12)
        count = max(1, min(random.choice([1, 3, 6, 30]), int(8000 / hertz.max())))
        amplitudes = random.uniform(0.3, 1, count) / np.arange(1, count + 1) ** random.uniform(0, 2)
        envelope = np.minimum(since / random.uniform(0.001, 0.06), 1)
        envelope *= np.exp(-since * random.choice([0, 2, 6, 15]))
        envelope *= np.append(True, random.random(notes[-1]) < 0.85)[notes]
        clip += _unit(_timbre(random, np.cumsum(hertz) / SAMPLE_RATE, amplitudes) * envelope)
    return clip


def _hum(random: Generator) -> Float64Array:
    hertz = random.choice([50, 60, 100, 120, random.uniform(30, 400), random.uniform(400, 4000)])
    count = random.integers(1, min(40, int(8000 / hertz)) + 1)
    return _timbre(random, hertz * _SECONDS, random.random(count) ** 3 + 1e-3)
