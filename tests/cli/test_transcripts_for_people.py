"""Dialogues, folders of several formats, numerals and stretches, from the shell."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from platforms import needs_text2num
from praatio import textgrid
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, RATE, samples_of

from harpynet import Recognizer
from harpynet.batch.journal import Journal
from harpynet.results.result import said_by

GRAMMAR = ("--grammar", DIGITS_GRAMMAR)
EACH = (*GRAMMAR, "--channel", "each")
TURNS = [f"Channel {n}: {DIGITS_TEXT}" for n in (2, 1, 2)]


@pytest.fixture(autouse=True)
def call(tmp_path, monkeypatch):
    """The digits are said at 0 s and 12 s on the second channel, and at 6 s on the first."""
    monkeypatch.chdir(tmp_path)
    digits, samples = samples_of(DIGITS), np.zeros((18 * RATE, 2), np.float32)
    for at, column in (0, 1), (6, 0), (12, 1):
        samples[at * RATE :][: len(digits), column] = digits
    soundfile.write("call.wav", samples / max(1, np.abs(samples).max()), RATE)
    return samples


@pytest.mark.slow
def test_every_format_names_the_channel(harpynet_cli):
    formats = "TXT, srt,vtt,json,ctm,textgrid,kaldi,srt"
    run = harpynet_cli("transcribe", "call.wav", *EACH, "-f", formats, "-o", "out")
    assert (run.exit_code, run.stdout) == (0, "")
    assert len(list(Path("out").iterdir())) == 7
    assert Path("out/call.txt").read_text() == "\n\n".join(TURNS) + "\n"
    voices = [f"<v Channel {n}>{DIGITS_TEXT}" for n in (2, 1, 2)]
    for name, cues in ("out/call.srt", TURNS), ("out/call.vtt", voices):
        assert [line for line in Path(name).read_text().splitlines() if "four" in line] == cues
    parts = json.loads(Path("out/call.json").read_text())["utterances"]
    assert [(part["channel"], part["start"] // 6) for part in parts] == [(2, 0), (1, 1), (2, 2)]
    rows = [line.split() for line in Path("out/call.ctm").read_text().splitlines()]
    assert [row[1] for row in rows] == ["1"] * 5 + ["2"] * 10
    assert rows == sorted(rows, key=lambda row: (row[1], float(row[2])))
    grid = textgrid.openTextgrid("out/call.TextGrid", includeEmptyIntervals=False)
    assert {tier.name: len(tier.entries) for tier in grid.tiers} == {
        "Channel 1 - words": 5,
        "Channel 2 - words": 10,
    }
    assert Path("out/call.kaldi").read_text().split() == ["call", *DIGITS_TEXT.split() * 3]


@pytest.mark.slow
def test_a_dialogue_comes_through_a_pipe_and_from_samples(harpynet_cli, call):
    run = harpynet_cli("transcribe", "-", *EACH, stdin=Path("call.wav").read_bytes())
    assert run.stdout.splitlines() == TURNS
    late = harpynet_cli("transcribe", "-", *EACH, "--start", 99, stdin=DIGITS.read_bytes())
    assert "standard input: ends before 99 s" in late.stderr
    recognizer, told = Recognizer(grammar=DIGITS_GRAMMAR), []
    result = recognizer.transcribe(call, RATE, channel="each", on_utterance=told.append)
    assert [part.channel for part in told if part.words] == [1, 2, 2]
    alone = recognizer.transcribe(call, RATE, channel=1)
    assert result.utterances[1].words == said_by(alone, "Channel 1").words


def test_a_stretch_keeps_the_recordings_clock(harpynet_cli):
    stretch = "--start", "0:05.5", "--end", 11
    record = json.loads(harpynet_cli("transcribe", "call.wav", *EACH, *stretch, "-fjson").stdout)
    assert (record["start"], record["duration"], record["text"]) == (5.5, 5.5, DIGITS_TEXT)
    (part,) = record["utterances"]
    assert (part["channel"], part["end"]) == (1, record["words"][-1]["end"])
    assert 6 <= part["start"] < 7


def test_a_stretch_chooses_among_a_sets_segments(harpynet_cli):
    Path("wav.scp").write_text("call call.wav\n")
    Path("segments").write_text("a call 0 5\nb call 5 11\nc call 11 18\n")
    run = harpynet_cli("transcribe", ".", *GRAMMAR, "--start", 5.5, "--end", 17, "-fjson")
    records = map(json.loads, run.stdout.splitlines())
    assert [(r["id"], r["start"], r["duration"]) for r in records] == [
        ("b", 5.5, 5.5),
        ("c", 11, 6),
    ]


@pytest.mark.slow
def test_only_a_folders_text_has_paragraphs_unasked(harpynet_cli):
    for more in ["-o", "out/"], ["-o", "one.txt"], ["-o", "asked.txt", "--paragraphs"]:
        harpynet_cli("transcribe", "call.wav", *GRAMMAR, *more)
    assert Path("out/call.txt").read_text() == "\n\n".join([DIGITS_TEXT] * 3) + "\n"
    assert Path("asked.txt").read_text() == Path("out/call.txt").read_text()
    assert Path("one.txt").read_text() == " ".join([DIGITS_TEXT] * 3) + "\n"


@pytest.mark.slow
def test_a_long_turn_has_paragraphs_too(harpynet_cli, call):
    soundfile.write("monologue.wav", call * [0, 1], RATE)
    run = harpynet_cli("transcribe", "monologue.wav", *EACH, "--paragraphs")
    assert run.stdout == f"{TURNS[0]}\n\n{TURNS[2]}\n"


@pytest.mark.slow
@needs_text2num
def test_threads_and_resuming_give_the_same_files(harpynet_cli, monkeypatch):
    shutil.copy(DIGITS, "mono.wav")
    command = ["transcribe", "call.wav", "mono.wav", *EACH, "--numerals", "--end", 11]
    command += ["-f", "text,srt,json,ctm", "--line-length", 12, "--line-count", 3]
    with monkeypatch.context() as interrupted:
        interrupted.setattr(Journal, "close", lambda _: None)
        harpynet_cli(*command, "-j", 2, "-o", "first")
    assert "2 of 2 are done" in harpynet_cli(*command, "-j1", "--resume", "-o", "again").stderr
    first, again = ({p.name: p.read_text() for p in Path(d).iterdir()} for d in ("first", "again"))
    assert first == again
    assert first["mono.txt"] == "Channel 1: 4 2 7 1 9\n"
    assert "\nChannel 1:\n4 2 7 1 9\n" in first["mono.srt"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-f text,srt", "name a folder"),
        ("-f text,srt -o talk.txt", "name a folder"),
        ("-f text,doc -o out", "'doc'"),
        ("call.wav --paragraphs", "name a folder"),
        ("--start 5 --end 5", "after --start"),
        ("--start -1", "not a time"),
        ("--end 1:75", "not a time"),
        ("--end nan", "not a time"),
        ("--channel both", "or each"),
        ("--channel each --lattices lat", "one channel"),
        ("--line-count 0", "range"),
        ("--language pt", "only its own language"),
        ("--prompt hello", "goes with Whisper"),
        pytest.param("--numerals --language zh", "--numerals knows", marks=needs_text2num),
    ],
)
def test_a_wrong_call_is_refused_and_writes_nothing(harpynet_cli, tmp_path, arguments, cause):
    run = harpynet_cli("transcribe", "call.wav", *arguments.split())
    assert (run.exit_code, cause in run.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["call.wav"]


@pytest.mark.parametrize("command", ["align call.wav", "transcribe call.wav --grammar"])
def test_a_folders_file_never_replaces_an_input(harpynet_cli, command):
    Path("call.txt").write_text(DIGITS_TEXT.upper())
    run = harpynet_cli(*command.split(), "call.txt", "-f", "text", "-o", ".")
    assert (run.exit_code, Path("call.txt").read_text()) == (2, DIGITS_TEXT.upper())


@needs_text2num
def test_live_words_get_numerals():
    with Recognizer(grammar=DIGITS_GRAMMAR, numerals=True).stream(RATE) as stream:
        so_far = stream.feed(samples_of(DIGITS)).text
        assert (so_far[:3], stream.finish().text) == ("4 2", "4 2 7 1 9")


@pytest.mark.slow
def test_only_numerals_need_text2num():
    program = (
        "import sys; sys.modules['text_to_num'] = None; from harpynet.cli.main import run; run()"
    )
    command = [sys.executable, "-c", program, "transcribe", DIGITS, "--grammar", DIGITS_GRAMMAR]
    assert subprocess.check_output(command, text=True) == DIGITS_TEXT + "\n"
    run = subprocess.run([*command, "--numerals"], capture_output=True, text=True)
    assert (run.returncode, "pip install -U text2num" in run.stderr) == (2, True)
