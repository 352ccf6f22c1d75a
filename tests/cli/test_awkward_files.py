"""Pipes, links, closed streams and names that are written alike."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import soundfile
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, RATE, samples_of

from harpynet.errors import InputError
from harpynet.recognition.saved_settings import read_settings

GRAMMAR = ("--grammar", DIGITS_GRAMMAR)
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's special files")


@pytest.mark.slow
@needs_linux
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("command", [("transcribe", *GRAMMAR), ("align",)])
def test_a_named_pipe_is_reported_and_the_rest_decoded(harpynet_cli, tmp_path, command, listed):
    shutil.copy(DIGITS, tmp_path / "y.wav")
    (tmp_path / "y.txt").write_text(DIGITS_TEXT)
    for name in "x.wav", "x.txt":
        os.mkfifo(tmp_path / name)
    if listed:
        (tmp_path / "wav.scp").write_text("x x.wav\ny y.wav\n")
        (tmp_path / "text").write_text(f"x one\ny {DIGITS_TEXT}\n")
    run = harpynet_cli(*command, tmp_path, "-f", "kaldi")
    assert (run.exit_code, run.stdout) == (1, f"y {DIGITS_TEXT}\n")
    assert "x.wav: is a named pipe" in run.stderr


def test_bare_samples_in_a_folder_are_not_skipped_in_silence(harpynet_cli, tmp_path):
    shutil.copy(DIGITS, tmp_path)
    (tmp_path / "talk.pcm").write_bytes(bytes(100))
    run = harpynet_cli("transcribe", tmp_path, *GRAMMAR)
    assert run.exit_code == 0
    assert "skipped 'talk.pcm', with no header" in run.stderr


@needs_linux
@pytest.mark.parametrize("name", ["loop", "loop/out.txt", "loop/"])
@pytest.mark.parametrize("command", [("transcribe", DIGITS), ("compile",)])
def test_a_loop_of_links_as_the_output_is_one_line(harpynet_cli, tmp_path, command, name):
    (tmp_path / "loop").symlink_to("loop")
    run = harpynet_cli(*command, *GRAMMAR, "-o", f"{tmp_path}/{name}")
    assert (run.exit_code, run.stderr.count("\n")) == (1, 1)
    assert "cannot be written" in run.stderr


def in_a_shell(redirection, *arguments):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-m", "harpynet"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)


@pytest.mark.slow
@needs_linux
@pytest.mark.parametrize(
    ("redirection", "arguments"),
    [
        (">&-", ("transcribe", DIGITS)),
        (">&-", ("--help",)),
        (">&-", ("lexicon", "cat")),
        (">/dev/full", ("--version",)),
        (">/dev/full", ("lexicon", "cat")),
    ],
)
def test_standard_output_that_takes_nothing_is_one_line(redirection, arguments):
    run = in_a_shell(redirection, *arguments)
    (line,) = (line for line in run.stderr.splitlines() if "compiling" not in line)
    assert (run.returncode, "standard output: cannot be written" in line) == (1, True)


@pytest.mark.slow
@needs_linux
def test_a_run_that_writes_a_file_needs_no_standard_stream(tmp_path):
    run = in_a_shell("<&- >&- 2>&-", "transcribe", DIGITS, *GRAMMAR, "-o", tmp_path / "out.txt")
    assert (run.returncode, (tmp_path / "out.txt").read_text()) == (0, f"{DIGITS_TEXT}\n")


@pytest.mark.slow
@pytest.mark.parametrize("command", [("transcribe", *GRAMMAR), ("align",)])
def test_ids_stay_distinct_when_they_are_escaped(harpynet_cli, tmp_path, command):
    for name in "a b", "a%20b":
        shutil.copy(DIGITS, tmp_path / f"{name}.wav")
        (tmp_path / f"{name}.txt").write_text(DIGITS_TEXT)
    harpynet_cli(*command, tmp_path, "-f", "kaldi", "-o", tmp_path / "out")
    ids = [line.split()[0] for line in (tmp_path / "out").read_text().splitlines()]
    assert ids == ["a%20b", "a%20b-2"]
    run = harpynet_cli("score", tmp_path, tmp_path / "out", "--json")
    assert json.loads(run.stdout)["wer"] == 0


def test_one_huge_sample_costs_no_words(harpynet_cli, tmp_path):
    samples = samples_of(DIGITS)
    samples[len(samples) // 3] = 1e9
    soundfile.write(tmp_path / "spike.wav", samples, RATE, "FLOAT")
    run = harpynet_cli("transcribe", tmp_path / "spike.wav", *GRAMMAR)
    assert run.stdout == f"{DIGITS_TEXT}\n"
    assert "spikes" in run.stderr


def test_settings_may_spell_their_numbers_in_any_way(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text('{"version": "1", "max_active": 3e3, "nbest": "2.0", "beam": "Infinity"}')
    assert repr(read_settings(path).values) == "{'max_active': 3000, 'nbest': 2, 'beam': inf}"
    for wrong in (
        '"max_active": 30.5',
        '"beam": "wide"',
        '"beam": "nan"',
        '"version": "3"',
        '"model": 3',
    ):
        path.write_text(f"{{{wrong}}}")
        with pytest.raises(InputError, match=wrong.split('"')[1]):
            read_settings(path)
    for again in "beam", "Beam":
        path.write_text(f'{{"beam": 10, "{again}": 20}}')
        with pytest.raises(InputError, match="'beam' is repeated"):
            read_settings(path)
