"""Writing a result never costs the user a file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT

HARPYNET = [sys.executable, "-m", "harpynet"]
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DIGITS, "a.wav")
    shutil.copy(DIGITS, "unnamed")
    shutil.copy(DIGITS_GRAMMAR, "g.jsgf")
    Path("a.txt").write_text(DIGITS_TEXT)
    Path("wav.scp").write_text("a a.wav\n")
    Path("text").write_text(f"a {DIGITS_TEXT}\n")
    Path("set.jsonl").write_text('{"path": "a.wav"}')
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "align a.wav a.txt -o ./a.txt",
        "transcribe set.jsonl -o set.jsonl",
        "transcribe a.wav --grammar g.jsgf -o g.jsgf",
        "transcribe a.wav unnamed --grammar g.jsgf -o unnamed",
        "transcribe unnamed --grammar g.jsgf -o a.wav",
        "align unnamed a.txt -o a.wav",
        "evaluate . --save-hyp a.wav",
        "evaluate . --save-hyp text",
        "explain . --html text",
        "tune . -o wav.scp",
        "compile --grammar g.jsgf -o g.jsgf",
        "compile --grammar g.jsgf -o a.wav",
    ],
)
def test_an_input_is_never_written_over(harpynet_cli, folder, command):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert harpynet_cli(*command.split()).exit_code == 2
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(("source", "output"), [("a.wav", "out/"), (".", "out")])
def test_one_recording_can_have_a_folder_of_results(harpynet_cli, source, output):
    harpynet_cli("transcribe", source, "--grammar", "g.jsgf", "-f", "srt", "-o", output)
    assert DIGITS_TEXT in Path("out/a.srt").read_text()


@needs_linux
def test_a_private_file_stays_private(harpynet_cli):
    Path("out").touch(0o600)
    harpynet_cli("transcribe", "a.wav", "--grammar", "g.jsgf", "-o", "out")
    assert (Path("out").read_text(), Path("out").stat().st_mode & 0o777) == (
        DIGITS_TEXT + "\n",
        0o600,
    )


@needs_linux
def test_standard_output_by_name_is_added_to():
    with Path("text").open("a") as log:
        subprocess.run([*HARPYNET, "lm", "build", "a.txt", "-o", "/dev/stdout"], stdout=log)
    assert Path("text").read_text().startswith(f"a {DIGITS_TEXT}\n\\data")


@needs_linux
def test_a_full_standard_output_gets_one_line():
    with Path("/dev/full").open("w") as full:
        command = [*HARPYNET, "grammar", "sample", "g.jsgf"]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode
    assert "No space" in run.stderr
    assert "Traceback" not in run.stderr


def test_output_is_utf_8_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "Δ" in subprocess.check_output([*HARPYNET, "transcribe", "--help"]).decode()
