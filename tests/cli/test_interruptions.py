"""Ctrl-C in the middle of a recording, and what a terminal shows until then."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, RATE, samples_of

from harpynet.audio.recording import stated_size
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.text.documents import PARTIAL

pytestmark = pytest.mark.slow

TRANSCRIBE = ("transcribe", "--grammar", DIGITS_GRAMMAR, "-j", "1")


@pytest.fixture(autouse=True)
def talk(tmp_path, monkeypatch):
    """The digits are said at 0, 6 and 12 s."""
    monkeypatch.chdir(tmp_path)
    for module in "batch.journal", "output.partial":
        monkeypatch.setattr(f"harpynet.{module}.cache_folder", lambda: tmp_path / ".cache")
    once = np.pad(samples_of(DIGITS), (0, 6 * RATE))[: 6 * RATE]
    soundfile.write("talk.wav", samples := np.tile(once, 3), RATE)
    return samples


@pytest.fixture
def run(harpynet_cli, monkeypatch):
    """Ctrl-C comes once `stop` segments are decoded. The run has their number as `decoded`."""
    transcribe = FrameTranscriber.transcribe

    def run(arguments, stop=None):
        def counted(self, segment):
            if len(starts) == stop:
                raise KeyboardInterrupt
            starts.append(segment.start)
            return transcribe(self, segment)

        starts = []
        monkeypatch.setattr(FrameTranscriber, "transcribe", counted)
        ran = harpynet_cli(*TRANSCRIBE, *arguments.split())
        assert ran.exit_code == (0 if stop is None else 130), ran.stderr
        ran.decoded = len(starts)
        return ran

    return run


def files():
    return sorted(path.name for path in Path().glob("[!.]*") if path.suffix != ".wav")


@pytest.mark.parametrize("more", ["", "--channel each --start 0.1 --nbest 3"])
def test_resuming_ends_with_the_result_of_an_unbroken_run(run, talk, more):
    if more:
        soundfile.write("talk.wav", np.column_stack([talk, np.roll(talk, 3 * RATE) / 2]), RATE)
    command = f"talk.wav -f json {more}"
    whole = run(command)
    part = json.loads(run(command, stop=1).stdout)
    assert (part["status"], part["text"]) == ("partial", DIGITS_TEXT)
    assert "--resume" in run(f"{command} --resume", stop=1).stderr
    resumed = run(f"{command} --resume")
    assert (resumed.stdout, resumed.decoded) == (whole.stdout, whole.decoded - 2)
    assert "1 in part" in resumed.stderr
    assert not list(Path(".cache/batches").iterdir())


def test_a_changed_recording_is_decoded_afresh(run, talk):
    assert run("talk.wav", stop=2).stdout == f"{DIGITS_TEXT}\n\n{DIGITS_TEXT}\n\n{PARTIAL}\n"
    soundfile.write("talk.wav", talk[: 12 * RATE], RATE)
    assert run("talk.wav --resume").decoded == 2


@pytest.mark.parametrize("place", ["-f srt --beside", "-o talk.srt"])
def test_a_part_is_never_taken_for_the_whole(run, place):
    command = f"talk.wav {place} --skip-existing"
    assert "talk.partial.srt" in run(command, stop=2).stderr
    assert files() == ["talk.partial.srt"]
    part = Path("talk.partial.srt").read_text()
    assert (part.count(DIGITS_TEXT), "Partial transcript" in part) == (2, True)
    assert run(f"{command} --resume").decoded == 1
    assert files() == ["talk.srt"]
    assert Path("talk.srt").read_text().count(DIGITS_TEXT) == 3


def test_nor_is_the_file_of_a_batch_that_was_interrupted(run):
    command = f"{DIGITS} talk.wav -o all.tsv --skip-existing"
    run(command, stop=2)
    assert files() == ["all.partial.tsv", "all.tsv"]
    assert "talk" not in Path("all.tsv").read_text()
    assert run(f"{command} --resume").decoded == 2
    assert (files(), run(command).decoded) == (["all.tsv"], 0)


def test_a_part_that_was_corrected_is_kept(run):
    run("talk.wav -o talk.txt", stop=1)
    Path("talk.partial.txt").write_text("corrected")
    run("talk.wav -o talk.txt --resume", stop=1)
    assert Path("talk.partial-2.txt").read_text().count(DIGITS_TEXT) == 2
    run("talk.wav -o talk.txt --resume")
    assert files() == ["talk.partial.txt", "talk.txt"]
    assert Path("talk.partial.txt").read_text() == "corrected"


def test_lines_that_cannot_be_marked_are_not_printed(run):
    assert not run("talk.wav -f kaldi", stop=2).stdout


@pytest.mark.parametrize("name", ["talk.wav", "talk.mp3", "talk.mp4"])
def test_a_recordings_length_is_known_beforehand(name):
    if name != "talk.wav":
        try:
            subprocess.run(
                ["ffmpeg", "-nostdin", "-v", "error", "-i", "talk.wav", name], check=True
            )
        except FileNotFoundError:
            pytest.skip("needs ffmpeg")
    assert stated_size(name) == (pytest.approx(18, abs=0.3), 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_each_paragraph_while_the_bar_is_still_there():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "harpynet", *TRANSCRIBE, "talk.wav", "--timestamps"]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while data := terminal.read(4096):
                shown += data
    # What is printed for good stands between the erasing of the bar and the start of the next.
    printed = re.findall(
        rf"\x1b\[2K\[(\S+)\] {DIGITS_TEXT}\r\n(?:\r\n)?\x1b\[\?25l", shown.decode()
    )
    assert printed == ["00:00:00", "00:00:06", "00:00:12"]
    assert re.search(rb" [1-9]\d%", shown.partition(b"\r\n\r\n")[2])
