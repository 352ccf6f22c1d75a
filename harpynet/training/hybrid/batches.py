"""Cuts batches from a corpus, and makes each row sound as if it were recorded somewhere else.

Everything is done for the whole batch at once on the device, and draws on torch's own generator.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from harpynet.arrays import Float32Array
from harpynet.models.hybrid.log_mel import (
    BIN_FREQUENCIES,
    FLOOR,
    FRAME_LENGTH,
    HOP,
    SAMPLE_RATE,
    WINDOW,
    mel_filters,
)
from harpynet.training.hybrid.examples import Example
from harpynet.training.hybrid.noises import RESPONSE, noise_track, room_responses

# ── All the speech end to end on the device, so that a batch is cut with no padding ───────────────

SHORTEST_PAUSE = 3  # frames
PHRASE_MARGIN = 10  # frames of its pauses that a phrase keeps, at most
_USUAL_LEVEL = 1600.0  # the RMS of speech in 16-bit samples, for a recording that has none


class Corpus:
    """An example with no labels counts as silence."""

    def __init__(self, examples: Sequence[Example], silence: int, device: torch.device) -> None:
        self.silence, self.device = silence, device
        self.starts = np.cumsum([0, *(example.n_frames for example in examples)])
        self.n_frames = int(self.starts[-1])
        depth = max(1 if one.senones is None else one.senones.shape[1] for one in examples)
        samples = np.zeros((self.n_frames, FRAME_LENGTH), np.int16)
        senones = np.full((self.n_frames, depth), silence, np.int32)
        posteriors = np.zeros((self.n_frames, depth), np.float32)
        gains = np.empty(self.n_frames, np.float32)
        for example, start in zip(examples, self.starts, strict=False):
            frames = slice(start, start + example.n_frames)
            samples[frames].reshape(-1)[: len(example.samples)] = example.samples
            gains[frames] = 1 / _speech_level(samples[frames])
            if example.senones is not None:
                own = frames, slice(example.senones.shape[1])
                senones[own] = example.senones
                posteriors[own] = 1 if example.posteriors is None else example.posteriors
        self._samples, self._gains = self._tensor(samples), self._tensor(gains)
        self.senones, self.posteriors = self._tensor(senones), self._tensor(posteriors)
        self.phrases = self._tensor(_phrases(senones[:, 0] != silence))

    def frames(self, starts: Tensor, n_frames: int) -> Tensor:
        """(rows, frames) indices from each start on. The corpus is a ring."""
        return (starts[:, None] + torch.arange(n_frames, device=self.device)) % self.n_frames

    def audio(self, frames: Tensor) -> Tensor:
        """(rows, frames, samples), at a level where each utterance's speech has an RMS of 1."""
        return self._samples[frames] * self._gains[frames][..., None]

    def log_priors(self, n_senones: int) -> Float32Array:
        senones, posteriors = self.senones.cpu().numpy(), self.posteriors.cpu().numpy()
        counts = np.bincount(senones.ravel(), posteriors.ravel(), n_senones)
        # Dividing by a prior near zero would favour the senones that were never heard.
        counts += 1 + 0.01 * counts.mean()
        return np.log(counts / counts.sum()).astype(np.float32)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _speech_level(frames: np.ndarray) -> float:
    """The RMS of the frames that are within 20 dB of the loud ones."""
    floats = frames.astype(np.float32)
    powers = np.einsum("ij,ij->i", floats, floats) / FRAME_LENGTH
    if not powers.any():
        return _USUAL_LEVEL
    loud = np.sort(powers)[len(powers) * 95 // 100]
    return float(np.sqrt(powers[powers > loud / 100].mean()))


def _phrases(is_speech: np.ndarray) -> np.ndarray:
    """(phrases, 2) the first frame and the length of each stretch between pauses, shortest first.

    Short ones are the nearest that read speech comes to commands.
    """
    speech = np.flatnonzero(is_speech)
    if not len(speech):
        return np.array([[0, len(is_speech)]])
    breaks = np.flatnonzero(np.diff(speech) > SHORTEST_PAUSE)
    starts, ends = speech[np.append(0, breaks + 1)], speech[np.append(breaks, -1)] + 1
    pauses = np.append(starts, len(is_speech)) - np.append(0, ends)
    margins = np.minimum(pauses * 2 // 3, PHRASE_MARGIN)
    phrases = np.stack([starts - margins[:-1], ends - starts + margins[:-1] + margins[1:]], axis=1)
    return phrases[np.argsort(phrases[:, 1], kind="stable")]


# ── The log-mel front end in torch, which can also change each row's tempo and vocal tract ────────

WARPS = np.geomspace(1 / 1.18, 1.18, 33)  # factors on the frequency axis
NO_WARP = len(WARPS) // 2
_KNEE = 5600  # Hz, above which a warp tapers off, so that the top of the band stays there


class LogMel:
    def __init__(self, n_bands: int, device: torch.device) -> None:
        top = BIN_FREQUENCIES[-1]
        axes = [np.interp(BIN_FREQUENCIES, [0, _KNEE, top], [0, _KNEE * w, top]) for w in WARPS]
        filters = np.stack([mel_filters(n_bands, hertz).T for hertz in axes])
        self._filters = torch.tensor(filters, device=device)
        self._window = torch.hann_window(WINDOW, device=device)

    def __call__(self, audio: Tensor, n_frames: int, tempos: Tensor, warps: Tensor) -> Tensor:
        """(rows, 2 · frames + 3, bands) of (rows, samples), with zeros for margins.

        A row is read `tempos` times as fast, and `warps` are indices into WARPS.
        """
        windows = functional.pad(audio, (2 * WINDOW, 2 * WINDOW)).unfold(1, WINDOW, 1)
        steps = torch.arange(-1, 2 * n_frames + 2, device=audio.device) * HOP
        starts = (steps * tempos[:, None]).long() + 2 * WINDOW - WINDOW // 2
        rows = torch.arange(len(audio), device=audio.device)[:, None]
        spectra = torch.fft.rfft(windows[rows, starts] * self._window)
        power = spectra.real.square() + spectra.imag.square()
        return (power @ self._filters[warps]).clamp(min=FLOOR).log10() / 4 + 1


# ── Batches ───────────────────────────────────────────────────────────────────────────────────────

TEMPOS = 0.78, 1.2
SHORT_ROW = 128  # frames

# The share of rows that get each treatment.
LONE_PHRASE_IF_SHORT, LONE_PHRASE_IF_LONG, NO_SPEECH = 0.35, 0.04, 0.03
ROOM, NOISE, TALKER, BABBLE = 0.3, 0.5, 0.1, 0.07
EQUALISED, TELEPHONE, LOW_PASS, HIGH_PASS, CLIPPED, MASKED = 0.6, 0.1, 0.1, 0.15, 0.05, 0.7


class Batch(NamedTuple):
    mels: Tensor  # (rows, 2 · frames + 3, bands)
    senones: Tensor  # (rows, frames, k)
    posteriors: Tensor  # (rows, frames, k)


class Batches:
    def __init__(
        self,
        corpus: Corpus,
        n_bands: int,
        *,
        strength: float,
        variety: int,
        noises: Sequence[Float32Array],
        seed: int,
    ) -> None:
        """`strength` scales the shares of rows that are degraded. `variety` is the number of
        noises and of rooms to synthesise, and `noises` are recorded ones."""
        self._corpus, self._device, self._strength = corpus, corpus.device, strength
        random = np.random.default_rng(seed)
        self._noise = torch.tensor(noise_track(variety, noises, random), device=self._device)
        self._rooms = torch.tensor(room_responses(4 * variety, random), device=self._device)
        self._log_mel = LogMel(n_bands, self._device)
        self._phrase_lengths = corpus.phrases[:, 1].cpu().numpy().copy()

    def draw(self, n_rows: int, n_frames: int) -> Batch:
        corpus = self._corpus
        tempos = self._uniform(n_rows, *map(math.log, TEMPOS)).exp()
        frames, kept = self._stretches(n_frames, tempos[:, 0])
        senones = torch.where(kept, corpus.senones[frames, 0], corpus.silence)
        speaks = (senones != corpus.silence).float().mean(1, keepdim=True)
        levels = kept * _amplitude(self._curves(n_rows, 2 + n_frames // 100, kept.shape[1]) * 3)
        audio = self._recorded((corpus.audio(frames) * levels[..., None]).flatten(1), speaks)
        audio *= (
            torch.arange(audio.shape[1], device=self._device) < tempos * n_frames * FRAME_LENGTH
        )
        warps = (self._uniform(n_rows, 0, NO_WARP) + self._uniform(n_rows, 0, NO_WARP)).round()
        mels = self._masked(self._log_mel(audio, n_frames, tempos[:, 0], warps[:, 0].long()))

        places = ((torch.arange(n_frames, device=self._device) + 0.5) * tempos).long()
        frames, kept = frames.gather(1, places), kept.gather(1, places)[..., None]
        senones = torch.where(kept, corpus.senones[frames], corpus.silence)
        posteriors = torch.where(kept, corpus.posteriors[frames], 1 / senones.shape[2])
        return Batch(mels, senones.long(), posteriors)

    def _stretches(self, n_frames: int, tempos: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's frames in the corpus, and which of them are kept; the rest fall silent."""
        corpus, n_rows = self._corpus, len(tempos)
        n_source = math.ceil(n_frames * TEMPOS[1])
        starts = self._choice(n_rows, corpus.n_frames)
        kept = torch.ones(n_rows, n_source, dtype=torch.bool, device=self._device)
        if n_fitting := int(np.searchsorted(self._phrase_lengths, n_frames, side="right")):
            share = LONE_PHRASE_IF_SHORT if n_frames <= SHORT_ROW else LONE_PHRASE_IF_LONG
            alone = self._uniform(n_rows, 0, 1) < share
            first, length = corpus.phrases[self._choice(n_rows, n_fitting)].unbind(1)
            before = ((n_frames * tempos - length) * torch.rand_like(tempos)).long()
            places = torch.arange(n_source, device=self._device) - before[:, None]
            starts = torch.where(alone[:, 0], first - before, starts)
            kept = ~alone | (places >= 0) & (places < length[:, None])
        return corpus.frames(starts, n_source), kept & (self._uniform(n_rows, 0, 1) >= NO_SPEECH)

    def _recorded(self, speech: Tensor, speaks: Tensor) -> Tensor:
        """Speech with an RMS of 1, in a room, among other sounds, through a microphone."""
        n_rows, length = speech.shape
        size = next_fast_len(length + RESPONSE, real=True)
        rooms = torch.fft.rfft(self._rooms[self._choice(n_rows, len(self._rooms))], size)
        near = torch.fft.rfft(speech, size) * torch.where(self._some(n_rows, ROOM), rooms, 1)
        # With no voice in front, a voice behind is just quiet speech, and must not be silence.
        far = torch.fft.rfft(self._voices(n_rows, length) * (speaks > 0.25), size)
        far *= torch.where(self._uniform(n_rows, 0, 1) < 0.5, rooms.roll(1, 0), 1)
        mixed = near + far + torch.fft.rfft(self._noises(length, speaks == 0), size)
        audio = torch.fft.irfft(mixed * self._channels(n_rows, size), size)[:, :length]

        limits = torch.where(self._some(n_rows, CLIPPED), self._uniform(n_rows, 1, 4), math.inf)
        decibels = self._uniform(n_rows, -28, -6) + self._uniform(n_rows, -22, -6)
        audio = (audio.clamp(-limits, limits) * _amplitude(decibels)).clamp(-1, 1)
        return (audio * 32768).round() / 32768

    def _voices(self, n_rows: int, length: int) -> Tensor:
        corpus = self._corpus
        frames = corpus.frames(self._choice(n_rows, corpus.n_frames), length // FRAME_LENGTH)
        talker = corpus.audio(frames).flatten(1)
        babble = sum(talker.roll((n, n * length // 5), (0, 1)) for n in range(1, 5)) / 2
        talker *= self._some(n_rows, TALKER) * _amplitude(self._uniform(n_rows, -26, -9))
        babble *= self._some(n_rows, BABBLE) * _amplitude(self._uniform(n_rows, -26, -7))
        return talker + babble

    def _noises(self, length: int, is_speechless: Tensor) -> Tensor:
        n_rows, clips = len(is_speechless), self._noise.unfold(0, length, 1)
        loud = is_speechless & (self._uniform(n_rows, 0, 1) < 0.7)
        decibels = self._uniform(n_rows, -32, -2) + 10 * loud
        gains = (self._some(n_rows, NOISE) | loud) * _amplitude(decibels)
        return clips[self._choice(n_rows, len(clips))] * gains

    def _channels(self, n_rows: int, size: int) -> Tensor:
        """(rows, bins) the gains of microphones and lines."""
        hertz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE, device=self._device)
        curves = self._curves(n_rows, 10, 512)[:, (511 * (hertz / hertz[-1]).sqrt()).long()]
        gains = _amplitude(curves * self._uniform(n_rows, 1, 7) * self._some(n_rows, EQUALISED))
        top = torch.where(self._some(n_rows, LOW_PASS), self._uniform(n_rows, 3000, 7800), math.inf)
        top = torch.where(self._some(n_rows, TELEPHONE), self._uniform(n_rows, 3400, 3950), top)
        bottom = self._some(n_rows, HIGH_PASS) * self._uniform(n_rows, 60, 400)
        gains *= torch.sigmoid((top - hertz) / self._uniform(n_rows, 15, 100))
        return gains / (1 + (bottom / (hertz + 1)) ** 4)

    def _masked(self, mels: Tensor) -> Tensor:
        """SpecAugment (Park and others, 2019)."""
        n_rows, n_steps, n_bands = mels.shape
        bands = self._spans(n_rows, n_bands, 2, n_bands / 6 * self._strength)
        steps = self._spans(n_rows, n_steps, round(n_steps / 120 * self._strength), 14)
        hidden = (bands[:, None] | steps[..., None]) & self._some(n_rows, MASKED)[..., None]
        return torch.where(hidden, mels.mean((1, 2), keepdim=True), mels)

    def _spans(self, n_rows: int, size: int, count: int, widest: float) -> Tensor:
        centres, widths = torch.rand(2, n_rows, count, 1, device=self._device)
        distances = (torch.arange(size, device=self._device) - centres * size).abs()
        return (distances < widths * widest / 2).any(1)

    def _curves(self, n_rows: int, n_points: int, size: int) -> Tensor:
        points = torch.randn(n_rows, 1, n_points, device=self._device)
        return functional.interpolate(points, size, mode="linear", align_corners=True)[:, 0]

    def _some(self, n_rows: int, share: float) -> Tensor:
        return self._uniform(n_rows, 0, 1) < share * self._strength

    def _uniform(self, n_rows: int, low: float, high: float) -> Tensor:
        return torch.empty(n_rows, 1, device=self._device).uniform_(low, high)

    def _choice(self, n_rows: int, count: int) -> Tensor:
        return torch.randint(count, (n_rows,), device=self._device)


def _amplitude(decibels: Tensor) -> Tensor:
    return 10 ** (decibels / 20)
