"""Writing a result never costs the user a file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT

from harpynet.recognition.pipeline import Pipeline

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
        "align a.wav a.txt -f text --beside --overwrite",
        "align a.wav a.txt -f text -o . --overwrite",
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


@pytest.mark.slow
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


@pytest.mark.slow
@needs_linux
def test_standard_output_by_name_is_added_to():
    with Path("text").open("a") as log:
        subprocess.run([*HARPYNET, "lm", "build", "a.txt", "-o", "/dev/stdout"], stdout=log)
    assert Path("text").read_text().startswith(f"a {DIGITS_TEXT}\n\\data")


@pytest.mark.slow
@needs_linux
def test_a_full_standard_output_gets_one_line():
    with Path("/dev/full").open("w") as full:
        command = [*HARPYNET, "grammar", "sample", "g.jsgf"]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode
    assert "No space" in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.slow
def test_output_is_utf_8_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "Δ" in subprocess.check_output([*HARPYNET, "transcribe", "--help"]).decode()


TRANSCRIBE = "transcribe set --model en-us --grammar g.jsgf -j 1"
BY_HAND = "written by hand"


@pytest.fixture
def decoded(monkeypatch):
    """The stems of the files that were decoded. Ctrl-C comes when `stop` is reached."""
    stems, transcribe = [], Pipeline.transcribe

    def counting(self, path, *arguments, **options):
        if Path(path).stem == "stop" and "interrupted" not in stems:
            stems.append("interrupted")
            raise KeyboardInterrupt
        stems.append(Path(path).stem)
        return transcribe(self, path, *arguments, **options)

    monkeypatch.setattr(Pipeline, "transcribe", counting)
    return stems


def recordings(*names):
    for name in names:
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(DIGITS, Path("set", name))


def written(pattern):
    return sorted(path.relative_to("set").as_posix() for path in Path("set").rglob(pattern))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "name"),
    [
        (f"{TRANSCRIBE} -f text,srt -o set/", "memo.srt"),
        (f"{TRANSCRIBE} -o set", "memo.txt"),
        (f"{TRANSCRIBE} -f json --beside", "memo.json"),
        (f"{TRANSCRIBE} -f vtt --beside --resume", "memo.vtt"),
        (f"{TRANSCRIBE} --lattices set", "memo.slf"),
        ("spot set --model en-us --keyword seven -f ctm -o set/", "memo.ctm"),
        ("align set/memo.wav a.txt --model en-us -f textgrid --beside", "memo.TextGrid"),
    ],
)
def test_a_derived_name_that_is_taken(harpynet_cli, decoded, command, name):
    recordings("first.wav", "memo.wav")
    (mine := Path("set", name)).write_text(BY_HAND)
    run = harpynet_cli(*command.split())
    assert (run.exit_code, decoded, mine.read_text()) == (2, [], BY_HAND)
    assert all(part in run.stderr for part in (name, "--overwrite", "--skip-existing"))

    assert harpynet_cli(*command.split(), "--skip-existing").exit_code == 0
    assert (mine.read_text(), decoded) == (BY_HAND, [] if "align" in command else ["first"])
    assert harpynet_cli(*command.split(), "--overwrite").exit_code == 0
    assert "seven" in mine.read_text()


@pytest.mark.slow
def test_a_tree_is_subtitled_in_place_and_again_as_it_grows(harpynet_cli, decoded):
    command = f"{TRANSCRIBE} -f srt --beside --skip-existing".split()
    recordings("x/-day 1.5.wav", "y/-day 1.5.wav", "y/talk.wav", "y/Talk.flac")
    assert harpynet_cli(*command).exit_code == 0
    assert written("*.srt") == [
        *("x/-day 1.5.srt", "y/-day 1.5.srt", "y/Talk.flac.srt", "y/talk.wav.srt")
    ]
    decoded.clear()
    assert (harpynet_cli(*command).exit_code, decoded) == (0, [])
    recordings("new.wav")
    assert (harpynet_cli(*command).exit_code, decoded) == (0, ["new"])
    assert DIGITS_TEXT in Path("set/new.srt").read_text()


def test_segments_go_beside_their_recording_by_id(harpynet_cli):
    recordings("call.wav")
    Path("set/wav.scp").write_text("call call.wav\n")
    Path("set/segments").write_text("one.a call 0 1\none.b call 1 2\n")
    assert harpynet_cli(*TRANSCRIBE.split(), "--beside").exit_code == 0
    assert written("*.txt") == ["one.a.txt", "one.b.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], ["--skip-existing"]])
def test_resuming_keeps_edits_and_fills_in_the_rest(harpynet_cli, decoded, more):
    recordings("memo.wav", "stop.wav")
    command = [*f"{TRANSCRIBE} -f text,srt --beside".split(), *more]
    assert harpynet_cli(*command).exit_code == 130
    Path("set/memo.txt").write_text(BY_HAND)
    Path("set/memo.srt").unlink()
    assert harpynet_cli(*command, "--resume").exit_code == 0
    assert decoded == ["memo", "interrupted", "stop"]
    assert Path("set/memo.txt").read_text() == BY_HAND
    assert written("*.srt") == ["memo.srt", "stop.srt"]


def test_an_input_that_failed_is_tried_again(harpynet_cli):
    recordings("memo.wav")
    Path("set/bad.wav").touch()
    command = f"{TRANSCRIBE} -f json --beside --skip-existing".split()
    assert harpynet_cli(*command).exit_code == 1
    recordings("bad.wav")
    assert harpynet_cli(*command).exit_code == 0
    assert DIGITS_TEXT in Path("set/bad.json").read_text()


def test_a_file_that_appears_during_the_run_is_kept(harpynet_cli, monkeypatch):
    transcribe = Pipeline.transcribe

    def meanwhile(*arguments, **options):
        Path("set/memo.txt").write_text(BY_HAND)
        return transcribe(*arguments, **options)

    monkeypatch.setattr(Pipeline, "transcribe", meanwhile)
    recordings("memo.wav")
    assert "was kept" in harpynet_cli(*TRANSCRIBE.split(), "--beside").stderr
    assert Path("set/memo.txt").read_text() == BY_HAND


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("a.wav -o a.txt --skip-existing", 0),
        ("a.wav --beside -o other.txt", 2),
        ("a.wav --beside --overwrite --skip-existing", 2),
        ("- --beside", 2),
        ("gone/a.wav --beside -f json", 1),
    ],
)
def test_calls_that_write_nothing(harpynet_cli, folder, arguments, status):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = harpynet_cli("transcribe", "--model", "en-us", "--grammar", "g.jsgf", *arguments.split())
    assert run.exit_code == status
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
