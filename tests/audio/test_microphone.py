import builtins
import sys
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from harpynet.audio import live_input
from harpynet.audio.live_input import microphone_chunks
from harpynet.errors import InputError, MissingExtraError


def tone(rate):
    return np.sin(2 * np.pi * 440 * np.arange(rate) / rate, dtype=np.float32) / 2


class MockSounddevice:
    """Has one device, number 3 and the default, which hears a second of a tone at 48 kHz."""

    class PortAudioError(Exception):
        pass

    is_open = overflows = False

    def query_devices(self, device, kind):
        if device not in (None, 3):
            raise ValueError(f"No input device matching {device!r}")
        return {"default_samplerate": 48000.0}

    @contextmanager
    def InputStream(self, *, samplerate, blocksize, callback, **others):
        buffer = np.empty((blocksize, 1), np.float32)  # reused, as PortAudio's is
        for chunk in tone(samplerate).reshape(-1, blocksize, 1):
            buffer[:] = chunk
            callback(buffer, blocksize, None, SimpleNamespace(input_overflow=self.overflows))
        self.is_open = True
        try:
            yield
        finally:
            self.is_open = False


@pytest.fixture
def sounddevice(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", MockSounddevice())
    return sys.modules["sounddevice"]


def test_chunks_come_at_the_wanted_rate(sounddevice, caplog):
    chunks = microphone_chunks(16000, "3")
    samples = np.concatenate(list(islice(chunks, 8)))
    np.testing.assert_allclose(samples[500:], tone(16000)[500 : len(samples)], atol=1e-3)
    assert sounddevice.is_open
    chunks.close()
    assert not sounddevice.is_open
    assert not caplog.records


def test_lost_audio_is_reported_once(sounddevice, caplog):
    sounddevice.overflows = True
    list(islice(microphone_chunks(16000), 5))
    assert caplog.text.count("audio was lost") == 1


def test_a_device_that_falls_silent(sounddevice, monkeypatch):
    monkeypatch.setattr(live_input, "_PATIENCE_SECONDS", 0.01)
    with pytest.raises(InputError, match="sends no audio"):
        list(microphone_chunks(16000))


def test_no_such_device(sounddevice):
    with pytest.raises(InputError, match="microphone 'usb' cannot be used"):
        next(microphone_chunks(16000, "usb"))


def test_the_extra_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(MissingExtraError, match=r"\[sounddevice\]"):
        next(microphone_chunks(16000))


def test_a_device_that_cannot_be_opened(sounddevice, monkeypatch):
    def refuse(**options):
        raise sounddevice.PortAudioError("Error opening InputStream:\nDevice unavailable")

    monkeypatch.setattr(sounddevice, "InputStream", refuse)
    with pytest.raises(InputError, match=r"cannot be used .* Device unavailable"):
        next(microphone_chunks(16000))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError("PortAudio library not found"), "libportaudio2"),
        (MockSounddevice.PortAudioError("Error initializing PortAudio"), "cannot start"),
    ],
)
def test_portaudio_is_missing_or_cannot_start(monkeypatch, error, message):
    real_import = builtins.__import__

    def failing_import(name, *arguments, **options):
        if name == "sounddevice":
            raise error
        return real_import(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", failing_import)
    with pytest.raises(InputError, match=message):
        next(microphone_chunks(16000))
