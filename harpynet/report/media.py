"""Audio and its spectrogram as data URLs, so that a page needs no other file."""

import base64
import io
import struct
import zlib

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from harpynet.arrays import Float32Array

BANDS = 64
RANGE = 65  # decibels from black to white
SHADES = 32


def audio_url(samples: Float32Array, rate: int) -> str:
    """At full volume. FLAC would be smaller, but Chromium fails to seek in some short clips."""
    file, peak = io.BytesIO(), max(float(np.abs(samples).max()), 1e-4)
    soundfile.write(file, samples * (0.9 / peak), rate, "PCM_16", format="WAV")
    return _url("audio/wav", file.getvalue())


def spectrogram_url(samples: Float32Array, rate: int) -> str:
    """Mel bands from the bottom up, a column for each 10 ms, and darker where louder."""
    power = _mel_power(np.diff(samples, prepend=0), rate)  # the difference lifts the high bands
    quietness = -10 * np.log10(np.maximum(power, 1e-14) / max(power.max(), 1e-6)) / RANGE
    shades = np.rint(np.clip(quietness[::-1], 0, 1) * (SHADES - 1)) * 255 // (SHADES - 1)
    return _url("image/png", _grey_png(shades.astype(np.uint8)))


def _mel_power(samples: np.ndarray, rate: int) -> np.ndarray:
    """(bands, frames) the mean of each band's bins."""
    size = rate // 32
    frames = sliding_window_view(np.pad(samples, (size // 2, size - size // 2)), size)
    power = np.abs(np.fft.rfft(frames[:: rate // 100] * np.hanning(size)).T) ** 2
    hertz = np.geomspace(700, 700 + rate / 2, BANDS + 1) - 700  # even steps on the mel scale
    edges = np.rint(hertz * size / rate).astype(int)
    return np.add.reduceat(power, edges[:-1]) / np.maximum(np.diff(edges), 1)[:, None]


def _grey_png(pixels: np.ndarray) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = struct.pack(">IIBBBBB", *pixels.shape[::-1], 8, 0, 0, 0, 0)
    rows = np.pad(pixels, [(0, 0), (1, 0)])  # each opens with its filter, which is none
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows.tobytes())), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*parts) for parts in chunks)


def _url(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"
