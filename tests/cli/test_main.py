"""Help, suggestions, -q, completion and `harpynet cache`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
import soundfile
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, samples_of

from harpynet.cli.main import COMMANDS, main
from harpynet.storage.cache import cached_arrays


def sections(help):
    blocks = re.findall(r"(?m)^(\w[^\n]*):\n((?:  .*\n)+)", help)
    return {title: re.findall(r"(?m)^  (?:-\w, )?([-\w]+)", rows) for title, rows in blocks}


def test_commands_are_grouped_and_fit_a_screen(harpynet_cli):
    help = harpynet_cli("--help").stdout
    *groups, options = sections(help).values()
    assert len(groups) > 2 and groups[0][0] == "transcribe" and "--quiet" in options
    assert [name for group in groups for name in group] == list(COMMANDS)
    assert help.count("\n") <= 45


def test_everyday_options_come_first_and_the_search_last(harpynet_cli):
    first, second, *_, last = sections(harpynet_cli("transcribe", "--help").stdout).values()
    assert (first[:2], second[0], last[0]) == (["--format", "--output"], "--model", "--beam")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_listed_once(harpynet_cli, name):
    command = main.get_command(click.Context(main), name)
    options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
    groups = sections(harpynet_cli(name, "--help").stdout).values()
    listed = [flag for group in groups for flag in group if flag.startswith("-")]
    assert len({*listed}) == len(listed) == len(options) + 1  # and --help


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("trasncribe a.wav", "`harpynet transcribe`"),
        ("eval set", "`harpynet evaluate`"),
        ("wer a b", "`harpynet score`"),
        ("model", "`harpynet models`"),
        ("grammar chek a.jsgf", "`harpynet grammar check`"),
        ("talk.m4a -o talk.srt", "`harpynet transcribe talk.m4a -o talk.srt`"),
        ("train.wav", "`harpynet transcribe train.wav`"),
        ("zzz", "The commands are transcribe, "),
        ("--model granite transcribe a.wav", "Options go after the command"),
        ("transcribe a.wav --fromat srt", "Did you mean --format?"),
        ("transcribe a.wav --lang de", "Did you mean --language?"),
        ("transcribe a.wav --max_active 9", "Did you mean --max-active?"),
        ("transcribe a.wav --output_dir out", "Did you mean --output?"),
        ("transcribe a.wav --threads=2", "Did you mean --jobs?"),
        ("transcribe a.wav --json", "Did you mean --format?"),
        ("trace a.wav --wake jarvis", "`harpynet trace --help` lists"),
        ("explain set --nbest 2", "No such option: --nbest"),
        ("tune set --common-ids", "No such option: --common-ids"),
    ],
)
def test_what_is_mistyped_gets_the_right_suggestion(harpynet_cli, typed, told):
    run = harpynet_cli(*typed.split())
    assert run.exit_code == 2 and told in run.stderr


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("-m granit", "did you mean granite?"),
        ("-m granite --adapt", "--model en-us"),
        ("-m en-us-hybrid --adapt", "--model en-us"),
        ("-m granite --pause-cost 1", "--model en-us-hybrid"),
        ("-m granite --prompt Hello", "--model openai/whisper-small"),
    ],
)
def test_an_error_names_the_model_to_type(harpynet_cli, options, model):
    assert model in harpynet_cli("transcribe", DIGITS, *options.split()).stderr


@pytest.mark.parametrize("command", ["spot --keyword seven", "features -o a.ark"])
def test_a_split_is_chosen_wherever_a_set_is_taken(harpynet_cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    Path("set.csv").write_text(f"id,path,split\nu1,{DIGITS},test\nu2,gone.wav,train\n")
    assert harpynet_cli(*command.split(), "set.csv", "--split", "test").exit_code == 0
    assert "gone.wav" in harpynet_cli(*command.split(), "set.csv", "--split", "train").stderr


def test_quiet_leaves_results_and_errors(harpynet_cli, tmp_path):
    soundfile.write(clipped := tmp_path / "a.wav", np.clip(30 * samples_of(DIGITS), -1, 1), 16000)
    command = "transcribe", clipped, DIGITS, tmp_path / "gone.wav", "--grammar", DIGITS_GRAMMAR
    for quiet in harpynet_cli(*command, "-q"), harpynet_cli("--quiet", *command):
        (line,) = quiet.stderr.splitlines()
        assert quiet.exit_code == 1 and "gone.wav" in line and DIGITS_TEXT in quiet.stdout
    usual = harpynet_cli(*command)
    assert usual.stdout == quiet.stdout and "clipped" in usual.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tra", ["transcribe", "train", "trace"]),
        ("transcribe a.wav -o out/ --hot", ["--hotwords"]),
        ("transcribe -f v", ["vtt"]),
        ("transcribe -m gr", ["granite", "granite-fast"]),
        ("models get en-us-", ["en-us-hybrid"]),
        ("transcribe ta", ["-o default"]),
        ("transcribe --grammar co", ["-o default"]),
        ("cache c", ["clear"]),
    ],
)
def test_bash_completes(tmp_path, typed, offered):
    """`compopt -o default` is how bash is told to offer files."""
    script = f"""eval "$(_HARPYNET_COMPLETE=bash_source harpynet)"
    compopt() {{ echo "$1 $2"; }}
    COMP_WORDS=(harpynet {typed}) COMP_CWORD={len(typed.split())}
    _harpynet_completion harpynet
    for word in "${{COMPREPLY[@]}}"; do echo "$word"; done"""
    bash = shutil.which("bash") or pytest.skip("needs bash")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    said = subprocess.check_output([bash, "-c", script], cwd=tmp_path, env=os.environ | path)
    assert said.decode().splitlines() == offered
    assert not any(tmp_path.iterdir())


def test_the_cache_is_measured_and_emptied_of_its_own_files(harpynet_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HARPYNET_CACHE", str(folder := tmp_path / "cache"))
    assert harpynet_cli("cache").stdout.startswith(f"{folder}: 0.0 MB\n")
    cached_arrays("network", 1, lambda: {"zeros": np.zeros(250_000)})
    ours = [f"kernels/{'a' * 16}/search/frame.npz", f"batches/{'b' * 32}-{'c' * 16}.jsonl"]
    others = ["notes.txt", "kernels/mine.cu", "batches/orders.jsonl"]
    for name in *ours, *others:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(bytes(100_000))
    shown = harpynet_cli("cache").stdout
    assert shown.startswith(f"{folder}: 2.2 MB\n") and "2.0 MB  Compiled networks" in shown
    assert "freed 2.2 MB" in harpynet_cli("cache", "clear").stdout
    assert {one for one in folder.rglob("*") if one.is_file()} == {folder / n for n in others}
