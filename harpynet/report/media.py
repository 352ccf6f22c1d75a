"""Audio and its spectrogram as data URLs, so that a page needs no other file."""

import base64
import io
import struct
import zlib

import librosa
import numpy as np
import soundfile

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
    window = rate // 32
    emphasised = np.diff(np.pad(samples, (1, max(0, window - len(samples)))))
    power = librosa.feature.melspectrogram(
        y=emphasised, sr=rate, n_fft=window, hop_length=rate // 100, n_mels=BANDS
    )
    quietness = -librosa.power_to_db(power, ref=max(power.max(), 1e-6), amin=1e-14) / RANGE
    shades = np.rint(np.clip(quietness[::-1], 0, 1) * (SHADES - 1)) * 255 // (SHADES - 1)
    return _url("image/png", _grey_png(shades.astype(np.uint8)))


def _grey_png(pixels: np.ndarray) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = struct.pack(">IIBBBBB", *pixels.shape[::-1], 8, 0, 0, 0, 0)
    rows = np.pad(pixels, [(0, 0), (1, 0)])  # each opens with its filter, which is none
    chunks = [(b"IHDR", header), (b"IDAT", zlib.compress(rows.tobytes())), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*parts) for parts in chunks)


def _url(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"
