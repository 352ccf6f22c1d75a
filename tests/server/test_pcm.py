"""WAV files in a live client's messages, against libsndfile's reading of the whole file."""

import io
import struct

import numpy as np
import pytest
import soundfile
from damage import damaged_copies
from serving import encoded, pieces

from harpynet.audio.samples import ChunkReader
from harpynet.errors import InputError
from harpynet.server.limits import Refusal
from harpynet.server.pcm import PcmFormat, WavStream

SAMPLES = np.random.default_rng(0).uniform(-0.5, 0.5, (101, 2))
TAGS = b"LIST" + struct.pack("<I", 33) + b"INFO" + bytes(30)


def heard(data, size):
    """Each format, and its samples."""
    stream, parts = WavStream(PcmFormat(8000)), {}
    for piece in pieces(data, size):
        for samples, format in stream.feed(piece):
            parts[format] = parts.get(format, b"") + samples
    return {one.rate: ChunkReader().read(one.samples(data)) for one, data in parts.items()}


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize(
    "coding", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
)
def test_every_plain_coding_in_messages_of_any_size(container, coding):
    for samples in SAMPLES, SAMPLES[:, :1]:
        data = encoded(samples, 96000, container, coding)
        expected, _ = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)
        for size in 1, 7, len(data):
            assert np.array_equal(heard(data, size)[96000], expected)


def test_tags_are_not_heard_and_another_file_may_follow():
    first, second = encoded(SAMPLES[:, 0], 16000, subtype="PCM_U8"), encoded(SAMPLES, 44100)
    for size in 5, 10**6:
        found = heard(first + TAGS + second + TAGS, size)
        assert {rate: len(samples) for rate, samples in found.items()} == {16000: 101, 44100: 101}


@pytest.mark.parametrize("length", [0, 40, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_recorder_need_not_know_its_length(length):
    data = encoded(SAMPLES, 16000)
    assert len(heard(data[:40] + struct.pack("<I", length) + data[44:], 9)[16000]) == 101


def test_compressed_sound_is_refused():
    with pytest.raises(Refusal, match="compressed"):
        heard(encoded(SAMPLES, 16000, subtype="IMA_ADPCM"), 100)


@pytest.mark.parametrize("container", ["WAVEX", "RF64"])
def test_a_damaged_header_is_read_or_refused(container):
    soundfile.write(file := io.BytesIO(), SAMPLES[:6], 96000, "PCM_24", format=container)
    n_refused = 0
    for copy in damaged_copies(file.getvalue() + TAGS, 150):
        try:
            assert all(np.isfinite(samples).all() for samples in heard(copy, 7).values())
        except (Refusal, InputError):
            n_refused += 1
    assert 0 < n_refused < 150
