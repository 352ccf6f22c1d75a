"""Samples as live clients send them: bare, or as WAV files in messages of any size."""

import io
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soundfile

from harpynet.server.limits import HIGHEST_RATE, LOWEST_RATE, MOST_CHANNELS, Refusal

_INTEGERS = {1: "PCM_U8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}
# libsndfile's name for each of WAV's format tags, at each width in bytes.
_CODINGS = {1: _INTEGERS, 3: {4: "FLOAT", 8: "DOUBLE"}, 6: {1: "ALAW"}, 7: {1: "ULAW"}}
_EXTENSIBLE = 0xFFFE  # the tag then comes later; writers use this past 16 bits or 48 kHz
_WAV = re.compile(rb"RIFF|RF64|BW64")
_METADATA = re.compile(rb"\0?(LIST|id3 |ID3 |cue |smpl|bext|iXML|_PMX|JUNK)")
_FIELDS = {b"fmt ": struct.Struct("<HHI6xH8xH"), b"ds64": struct.Struct("<8xQ")}  # that are read


class PcmFormat(NamedTuple):
    """Little-endian. Integers are unsigned if they are one byte wide."""

    rate: int
    width: int = 2  # bytes
    channels: int = 1
    tag: int = 1  # as in WAV: integers, floats, A-law or µ-law

    def checked(self) -> "PcmFormat":
        ranges = {"rate": (LOWEST_RATE, HIGHEST_RATE), "channels": (1, MOST_CHANNELS)}
        if self.tag == 1:
            ranges["width"] = 1, max(_INTEGERS)
        for name, (low, high) in ranges.items():
            if not isinstance(value := getattr(self, name), int) or not low <= value <= high:
                raise Refusal(400, f"the audio's {name} must be {low} to {high}, not {value!r:.20}")
        if self.width not in _CODINGS.get(self.tag, ()):
            raise Refusal(400, "the WAV file is compressed; send plain samples, or upload it")
        return self

    def n_bytes(self, seconds: float) -> int:
        return round(seconds * self.rate) * self.width * self.channels

    def samples(self, data: bytes) -> bytes | np.ndarray:
        coding = _CODINGS[self.tag][self.width]
        if (coding, self.channels) == ("PCM_16", 1):
            return data  # a Stream checks that bytes are what they are said to be
        layout = {"samplerate": self.rate, "channels": self.channels, "endian": "LITTLE"}
        file = io.BytesIO(data)
        return soundfile.read(file, dtype="float32", format="RAW", subtype=coding, **layout)[0]


class WavStream:
    """Finds the samples in bytes that may be WAV files, or else are bare and in `format`.

    A program that records as it sends cannot know its length. So what follows the stated length
    counts as samples too, unless it is plainly metadata or another file.
    """

    def __init__(self, format: PcmFormat) -> None:
        self._format, self._held = format, bytearray()
        self._state = "unknown"  # or at a "chunk", or in "samples" or "metadata"
        self._left: float = 0  # bytes of those last two
        self._long_length = 0  # RF64 gives that of its samples in a chunk of its own
        self._has_format = self._is_past_header = False

    def feed(self, data: bytes) -> Iterator[tuple[bytes, PcmFormat]]:
        held = self._held
        held += data
        while held:
            if self._state in ("samples", "metadata"):
                part = bytes(held[: int(min(self._left, len(held)))])
                del held[: len(part)]
                self._left -= len(part)
                if self._state == "samples":
                    yield part, self._format
                if not self._left:
                    self._state = "unknown" if self._is_past_header else "chunk"
            elif not (self._identify() if self._state == "unknown" else self._read_chunk()):
                return

    # Each of these says whether enough bytes have come.

    def _identify(self) -> bool:
        held = self._held
        if len(held) < len(b"RIFF....WAVE"):
            return False
        if _WAV.match(held):
            if held[8:12] != b"WAVE":
                raise Refusal(400, "the audio has no WAV header, though it begins as one does")
            del held[:12]
            self._state, self._long_length = "chunk", 0
            self._has_format = self._is_past_header = False
        elif self._is_past_header and (name := _METADATA.match(held)):
            del held[: name.start(1)]  # a chunk of odd length is padded
            self._state = "chunk"
        else:
            self._state, self._left = "samples", float("inf")
        return True

    def _read_chunk(self) -> bool:
        held = self._held
        fields = _FIELDS.get(bytes(held[:4]), struct.Struct(""))
        if len(held) < 8 + fields.size:
            return False
        name, length = struct.unpack_from("<4sI", held)
        del held[:8]
        if name == b"ds64":
            (self._long_length,) = fields.unpack_from(held)
        elif name == b"fmt ":
            tag, channels, rate, bits, later_tag = fields.unpack_from(held)
            tag = later_tag if tag == _EXTENSIBLE else tag
            self._format = PcmFormat(rate, (bits + 7) // 8, channels, tag).checked()
            self._has_format = True
        if name != b"data":
            self._state, self._left = "metadata", length + length % 2
        elif self._has_format:
            self._state, self._left = "samples", self._long_length or length
            self._is_past_header = True
        else:
            raise Refusal(400, "the WAV header gives no format; save the file again")
        return True
