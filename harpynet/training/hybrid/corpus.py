"""All the training speech end to end on the device, so that a batch is cut with no padding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from harpynet.arrays import Float32Array
from harpynet.models.hybrid.log_mel import FRAME_LENGTH
from harpynet.training.hybrid.examples import Example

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
