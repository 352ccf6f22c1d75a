"""The same speech, as people bring it, gives the same words."""

import shutil
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
from recordings import (
    COFFEE_GRAMMAR,
    DICTATION,
    DICTATION_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    hiss,
    recognizer,
    samples_of,
    times,
)

from harpynet import InputError

pytestmark = pytest.mark.slow


@pytest.fixture(params=["dictation", "grammar"])
def case(request):
    """A recogniser, samples, and what it makes of them."""
    if request.param == "grammar":
        one, speech = recognizer(grammar=COFFEE_GRAMMAR), samples_of(ORDER)
    else:
        one, speech = recognizer(), samples_of(DICTATION)
    clean = one.transcribe(speech, RATE)
    assert clean.text in (DICTATION_TEXT, ORDER_TEXT)
    return one, speech, clean


@pytest.mark.parametrize(
    ("name", "rate", "options"),
    [
        ("a.wav", 22050, {"subtype": "PCM_24"}),
        ("a.wav", 44100, {"subtype": "PCM_32", "format": "WAVEX"}),
        ("a.wav", 48000, {"subtype": "FLOAT", "format": "RF64"}),
        ("a.flac", 44100, {}),
        ("a.ogg", 44100, {}),
        ("a.mp3", 44100, {}),
        ("a.aiff", 16000, {}),
        ("a.sph", 16000, {"format": "NIST"}),
    ],
)
def test_formats_and_rates(case, tmp_path, name, rate, options):
    one, speech, clean = case
    stereo = np.column_stack([soxr.resample(speech, RATE, rate)] * 2)
    soundfile.write(tmp_path / name, stereo, rate, **options)
    result = one.transcribe(tmp_path / name)
    assert (result.text, result.warnings) == (clean.text, ())


@pytest.mark.parametrize(
    "change",
    [
        lambda x: np.column_stack([0 * x, x]),
        lambda x: np.column_stack([x, -x]),
        lambda x: x / 100,
        lambda x: np.round(x / 100 * 32768).astype(np.int16),
        lambda x: x + 0.3,
    ],
    ids=["dead channel", "opposite phase", "quiet", "quiet in 16 bits", "offset"],
)
def test_levels_and_channels(case, change):
    one, speech, clean = case
    assert one.transcribe(change(speech), RATE).text == clean.text


@pytest.mark.parametrize("before", [np.zeros(10 * RATE), np.zeros(163_517), hiss(1800.04)])
def test_silence_shifts_the_times_and_nothing_else(case, before):
    one, speech, clean = case
    result = one.transcribe(np.concatenate([before, speech, np.zeros(10 * RATE)]), RATE)
    assert result.text == clean.text
    assert times(result, len(before) / RATE) == pytest.approx(times(clean), abs=0.0301)


def test_speech_that_runs_from_the_first_sample_to_the_last(case):
    one, speech, clean = case
    cut = speech[round(clean.words[0].start * RATE) : round((clean.words[-1].end - 0.02) * RATE)]
    result = one.transcribe(cut, RATE)
    assert result.text == clean.text
    assert result.words[-1].end <= result.duration


@pytest.mark.parametrize(
    "samples",
    [np.zeros(3 * RATE), hiss(3, 0.1), hiss(3), np.zeros(0), hiss(0.005, 0.1), hiss(0.6, 0.05)],
    ids=["zeros", "loud noise", "faint noise", "empty", "5 ms", "short noise"],
)
def test_no_speech(case, samples):
    result = case[0].transcribe(samples, RATE)
    assert (result.status, result.text) == ("no-speech", "")


def test_narrow_band_and_clipped_audio_are_decoded_with_a_warning(tmp_path):
    one, speech = recognizer(grammar=COFFEE_GRAMMAR, min_confidence=0), samples_of(ORDER)
    soundfile.write(tmp_path / "phone.wav", soxr.resample(speech, RATE, 8000), 8000, "ULAW")
    soundfile.write(tmp_path / "clipped.wav", np.clip(8 * speech, -1, 1), RATE)
    for name, cause in ("phone.wav", "narrow-band"), ("clipped.wav", "clipp"):
        result = one.transcribe(tmp_path / name)
        assert result.text.endswith("large latte with soy milk")
        assert cause in " ".join(result.warnings)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_formats_that_need_ffmpeg(tmp_path):
    subprocess.run(["ffmpeg", "-v", "error", "-i", ORDER, tmp_path / "a.m4a"], check=True)
    assert recognizer(grammar=COFFEE_GRAMMAR).transcribe(tmp_path / "a.m4a").text == ORDER_TEXT


def test_samples_that_are_not_numbers_are_refused():
    with pytest.raises(InputError, match="NaN"):
        recognizer(grammar=COFFEE_GRAMMAR).transcribe(np.full(RATE, np.nan), RATE)
