import io
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from recordings import COFFEE_GRAMMAR, ORDER, ORDER_TEXT, hiss, samples_of

from harpynet.audio.formats import format_named_by
from harpynet.audio.live_input import watched_for_muting


@pytest.fixture
def listen(harpynet_cli):
    return lambda data: harpynet_cli("listen", "--grammar", COFFEE_GRAMMAR, stdin=data)


def bare(samples, subtype="PCM_16", endian="LITTLE"):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, subtype, endian, "RAW")
    return file.getvalue()


def warnings_of(run):
    return [line for line in run.stderr.splitlines() if "warning: the " in line]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("-f webm", "WebM"),
        ("-f wav", "WAV"),
        ("-f mp3", "MP3"),
        ("-id3v2_version 0 -f mp3", "MP3"),
        ("-f adts", "AAC"),
        ("-f mpegts", "MPEG-TS"),
        ("-movflags empty_moov -f mp4", "MP4"),
        ("-f au", "AU"),
    ],
)
def test_a_file_with_a_header_is_refused_by_name(listen, options, name):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", ORDER, *options.split(), "-"]
    run = listen(subprocess.check_output(command))
    assert run.exit_code == 1
    assert name in run.stderr
    assert "transcribe -" in run.stderr


def test_bare_samples_are_not_taken_for_a_format():
    speech, tone = samples_of(ORDER), np.sin(np.arange(4000) * 2 * np.pi / 16)
    openings = [bare(speech[start : start + 2048]) for start in range(0, len(speech), 37)]
    openings += [bare(level * tone) for level in np.linspace(0, 1, 300)]
    assert not any(map(format_named_by, openings))


@pytest.mark.slow
@pytest.mark.parametrize(
    "coding", [("FLOAT",), ("DOUBLE",), ("PCM_32",), ("PCM_24",), ("PCM_U8",), ("PCM_16", "BIG")]
)
def test_another_coding_gets_one_warning_that_suspects_it(listen, coding):
    (warning,) = warnings_of(listen(bare(samples_of(ORDER), *coding)))
    assert "do not sound like 16-bit" in warning


@pytest.mark.slow
def test_clipping_gets_one_warning_though_its_share_changes(listen):
    speech = samples_of(ORDER)
    run = listen(bare(np.concatenate([12 * speech, hiss(2), 6 * speech]).clip(-1, 1)))
    (warning,) = warnings_of(run)
    assert "clipped" in warning


@pytest.mark.parametrize("seconds", [1, 10])
def test_zeros_suggest_a_muted_microphone(listen, seconds):
    run = listen(bytes(32000 * seconds))
    (warning,) = warnings_of(run)
    assert "muted" in warning
    assert f"no speech was found in {seconds}.0 s" in run.stderr


def test_a_muted_microphone_is_reported_while_it_is_still_open(caplog):
    chunks = watched_for_muting([np.zeros(1600, np.float32)] * 100, 16000)
    assert next(n for n, _ in enumerate(chunks) if "muted" in caplog.text) == 30


@pytest.mark.slow
def test_zeros_around_speech_are_no_fault(listen):
    run = listen(bytes(32000) + bare(samples_of(ORDER)) + bytes(5 * 32000))
    assert (run.stdout, warnings_of(run)) == (f"{ORDER_TEXT}\n", [])


def test_an_empty_pipe_is_an_error(listen):
    run = listen(b"")
    assert run.exit_code == 1
    assert "standard input: is empty" in run.stderr
