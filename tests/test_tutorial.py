"""Runs the tutorial's commands in a shell, as they are written, on one of AN4's test speakers."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
from recordings import DICTATION, DICTATION_TEXT, ROOT

import harpynet

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")]

CLONING = "git clone https://github.com/cmusphinx/an4\n"


def lay_out_an4(shared, folder, speaker=None):
    """As its repository has it."""
    (folder / "etc").mkdir(parents=True)
    lines = {"test.fileids": [], "test.transcription": [], "train.transcription": []}
    for part in "train", "test":
        for one in harpynet.read_set(shared / "speech" / f"an4-{part}"):
            name = f"{one.id.partition('-')[2]}-{one.speaker}-b"
            if part == "train":
                lines["train.transcription"].append(f"<s> {one.text} </s> ({name})\n")
            elif speaker in (None, one.speaker):
                path = folder / "wav" / "an4test_clstk" / one.speaker / f"{name}.wav"
                path.parent.mkdir(parents=True, exist_ok=True)
                soundfile.write(path, *soundfile.read(one.path, dtype="int16"))
                lines["test.fileids"].append(f"an4test_clstk/{one.speaker}/{name}\n")
                lines["test.transcription"].append(f"{one.text} ({name})\n")
    for name, own in lines.items():
        (folder / "etc" / f"an4_{name}").write_text("".join(own))
    (folder / "my-recordings").mkdir()
    shutil.copy(DICTATION, folder / "my-recordings" / "memo.wav")
    (folder / "my-recordings" / "memo.txt").write_text(DICTATION_TEXT)


def test_every_command_works_and_the_gate_opens_and_closes(shared, tmp_path):
    lay_out_an4(shared, tmp_path / "an4", "fjlp")
    page = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", page))
    assert script.startswith(CLONING)
    # With no model at hand and no network, the hybrid stands in for the default.
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run = subprocess.run(
        ["bash", "-e", "-c", script.removeprefix(CLONING)],
        cwd=tmp_path,
        env=os.environ | offline | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "second.jsonl is better" in run.stdout
    assert re.search(r"(?m)^first\.jsonl .*\nen-us .* MB\nen-us-hybrid .* MB$", run.stdout)
    assert run.stdout.endswith("status 3\n")
    assert '"wer"' in (tmp_path / "an4" / "wer.json").read_text()
