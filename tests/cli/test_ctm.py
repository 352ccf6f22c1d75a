import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, RATE, samples_of

CTM = ("--grammar", DIGITS_GRAMMAR, "-f", "ctm")
# Listed by speaker, as Kaldi does, so in order of neither recording nor time.
SEGMENTS = [("s1-x", "rb", 4, 1), ("s1-y", "ra", 4, 0), ("s2-x", "ra", 0, 1), ("s2-y", "ra", 0, 0)]


@pytest.fixture
def calls(tmp_path):
    """Two stereo recordings, in which the digits are said at 0 s and at 4 s."""
    digits = samples_of(DIGITS)
    twice = np.tile(np.pad(digits, (0, 4 * RATE - len(digits))), 2)
    for name in "ra", "rb":
        soundfile.write(tmp_path / f"{name}.wav", np.stack([twice, twice], axis=1), RATE)
    (tmp_path / "wav.scp").write_text("ra ra.wav\nrb rb.wav\n")
    lines = [f"{key} {name} {at} {at + 4} {channel}\n" for key, name, at, channel in SEGMENTS]
    (tmp_path / "segments").write_text("".join(lines))
    (tmp_path / "text").write_text("".join(f"{key} {DIGITS_TEXT}\n" for key, *_ in SEGMENTS))
    rows = [f"{k},{name}.wav,{at},{at + 4},{c + 1},{DIGITS_TEXT}\n" for k, name, at, c in SEGMENTS]
    (tmp_path / "calls.csv").write_text("id,path,start,end,channel,text\n" + "".join(rows))
    return tmp_path


def tracks(ctm):
    return list(dict.fromkeys(" ".join(line.split()[:2]) for line in ctm.splitlines()))


@pytest.mark.slow
@pytest.mark.parametrize("name", [".", "calls.csv"])
def test_segments_are_written_under_their_recordings_as_sclite_needs(harpynet_cli, calls, name):
    harpynet_cli("transcribe", calls / name, *CTM, "-o", calls / "out.ctm")
    assert tracks((calls / "out.ctm").read_text()) == ["ra 1", "ra 2", "rb 2"]
    if not shutil.which("sctk"):
        pytest.skip("needs sctk")
    stm = sorted(f"{r} {c + 1} s {at} {at + 4} {DIGITS_TEXT}\n" for _, r, at, c in SEGMENTS)
    (calls / "ref.stm").write_text("".join(stm))
    command = "sctk sclite -r ref.stm stm -h out.ctm ctm -o sum stdout"
    report = subprocess.check_output(command.split(), cwd=calls, text=True)
    assert re.search(r"Sum/Avg *\| +4 +20 +\|100\.0 +0\.0 +0\.0 +0\.0 ", report)


@pytest.mark.slow
@pytest.mark.parametrize("reference", [".", "text", "calls.csv"])
def test_score_gives_the_words_back_to_their_segments(harpynet_cli, calls, reference):
    harpynet_cli("align", calls, "-o", calls / "out.ctm")
    run = harpynet_cli("score", calls / reference, calls / "out.ctm", "--json")
    assert json.loads(run.stdout)["wer"] == 0


def test_the_chosen_channel_is_written(harpynet_cli, calls):
    run = harpynet_cli("transcribe", calls / "ra.wav", *CTM, "--channel", 2)
    assert tracks(run.stdout) == ["ra 2"]


def test_kaldis_names_for_files_and_channels_are_used(harpynet_cli, calls):
    (calls / "reco2file_and_channel").write_text("ra call B\nrb call A\n")
    assert tracks(harpynet_cli("transcribe", calls, *CTM).stdout) == ["call A", "call B"]
