"""Makes conversations of read speech: voices take turns, in one room and on one microphone."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.signal
import soundfile
import soxr

from common.speech_sets import RATE
from harpynet.training.hybrid.noises import CLIP, noise_track, room_responses

TELEPHONE = scipy.signal.butter(4, (300, 3400), "bandpass", fs=RATE // 2, output="sos")


class Turn(NamedTuple):
    speaker: str
    start: float
    end: float


def in_turn(speech: Sequence[tuple[str, np.ndarray]], random) -> tuple[np.ndarray, list[Turn]]:
    """Most gaps between turns are a fifth of a second or so, and some are none."""
    pieces, turns, time = [], [], 0.0
    for speaker, samples in speech:
        gap = np.zeros(int(RATE * max(0, random.exponential(0.35) - 0.05)), np.float32)
        pieces += [gap, samples]
        turns.append(Turn(speaker, start := time + len(gap) / RATE, start + len(samples) / RATE))
        time = turns[-1].end
    return np.concatenate([*pieces, np.zeros(RATE // 4, np.float32)]), turns


def levelled(samples: np.ndarray, decibels: float = 0.0) -> np.ndarray:
    """By its louder half, so that pauses do not count."""
    energies = np.square(samples[: len(samples) // 320 * 320]).reshape(-1, 320).mean(axis=1)
    loudness = np.sqrt(energies[energies >= np.median(energies)].mean())
    return samples * np.float32(0.05 * 10 ** (decibels / 20) / loudness)


def in_a_room(samples: np.ndarray, random, echo: bool = True) -> np.ndarray:
    """With synthetic noise, 15 to 35 dB under the speech."""
    if echo:
        samples = scipy.signal.oaconvolve(samples, room_responses(1, random)[0])[: len(samples)]
    noise = np.resize(noise_track(2, [], random)[:CLIP], len(samples))
    return levelled(samples) + noise * np.float32(0.05 * 10 ** (-random.uniform(15, 35) / 20))


def by_telephone(samples: np.ndarray, codec: str = "ULAW") -> np.ndarray:
    narrow = scipy.signal.sosfilt(TELEPHONE, soxr.resample(samples, RATE, RATE // 2))
    soundfile.write(line := io.BytesIO(), narrow.clip(-1, 1), RATE // 2, codec, format="WAV")
    heard, _ = soundfile.read(io.BytesIO(line.getvalue()), dtype="float32")
    return soxr.resample(heard[: len(narrow)], RATE // 2, RATE)
