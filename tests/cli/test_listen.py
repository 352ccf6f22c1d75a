import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from recordings import COFFEE_GRAMMAR, ORDER, ORDER_TEXT, hiss, samples_of

from harpynet.audio import live_input
from harpynet.audio.formats import format_named_by
from harpynet.audio.live_input import watched_for_muting
from harpynet.cli.main import main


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


@pytest.mark.slow
def test_a_file_is_played_whatever_its_rate(harpynet_cli, tmp_path):
    order = soxr.resample(np.concatenate([samples_of(ORDER), hiss(2)] * 2), 16000, 44100)
    soundfile.write(path := tmp_path / "orders.flac", np.column_stack([order, order]), 44100)
    run = harpynet_cli("listen", path, "--grammar", COFFEE_GRAMMAR, "-f", "json", "--partial")
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert [line["text"] for line in lines if "text" in line] == [ORDER_TEXT] * 2
    assert sum("partial" in line for line in lines) > 6
    assert not warnings_of(run)


@pytest.mark.slow
def test_a_files_fault_is_told_once(harpynet_cli, tmp_path):
    order = soxr.resample(samples_of(ORDER), 16000, 8000)
    soundfile.write(path := tmp_path / "order.wav", (12 * order).clip(-1, 1), 8000)
    told = warnings_of(harpynet_cli("listen", path, "--grammar", COFFEE_GRAMMAR))
    assert [sum(fault in line for line in told) for fault in ("narrow-band", "clipped")] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "message"), [(["lost.wav"], "lost.wav"), ([ORDER, "--input", "3"], "not both")]
)
def test_a_wrong_source_is_refused(harpynet_cli, arguments, message):
    run = harpynet_cli("listen", *arguments)
    assert run.exit_code
    assert message in run.stderr


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_service_with_no_input_gets_the_microphone(is_closed, monkeypatch, capsys):
    monkeypatch.setattr(live_input, "microphone_chunks", lambda *_: iter([samples_of(ORDER)]))
    with Path(os.devnull).open() as nothing:
        monkeypatch.setattr(sys, "stdin", None if is_closed else nothing)
        main(["listen", "--grammar", str(COFFEE_GRAMMAR)], standalone_mode=False)
    assert capsys.readouterr().out == f"{ORDER_TEXT}\n"


@pytest.mark.timeout(30)
def test_a_recorder_can_write_while_the_decoder_is_busy(monkeypatch):
    pcm, (reading, writing) = bare(hiss(30)), os.pipe()
    with os.fdopen(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        chunks = live_input.piped_chunks(16000)
        with os.fdopen(writing, "wb") as recorder:
            recorder.write(pcm)
        assert b"".join(chunks) == pcm
