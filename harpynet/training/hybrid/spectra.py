"""The log-mel front end in torch, which can also change each row's tempo and vocal tract."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from harpynet.models.hybrid.log_mel import BIN_FREQUENCIES, FLOOR, HOP, WINDOW, mel_filters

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
