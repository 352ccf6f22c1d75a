import shutil

import pytest
from recordings import DICTATION, DIGITS, DIGITS_TEXT, ORDER, ORDER_TEXT

SUBTITLES = """WEBVTT

first
01:00.000 --> 01:01.000 align:start
<v Anna>We are <01:00.500>going

01:02.000 --> 01:03.000
to the market this afternoon.
"""


@pytest.mark.slow
def test_subtitles_are_timed_afresh(harpynet_cli, tmp_path):
    (late := tmp_path / "late.txt").write_bytes(
        SUBTITLES.encode("utf-8-sig").replace(b"\n", b"\r\n")
    )
    words = [line.split() for line in harpynet_cli("align", DICTATION, late).stdout.splitlines()]
    lines = harpynet_cli("align", DICTATION, late, "-f", "vtt").stdout.splitlines()
    assert len(words) == 8
    assert lines[2:5:2] == ["first", "<v Anna>We are going"]
    assert lines[3] == f"00:00:0{words[0][2]} --> 00:00:0{words[3][2]} align:start"

    late.write_text(SUBTITLES.replace("01:03.000", "01:0x"))
    assert "late.txt:7: " in harpynet_cli("align", DICTATION, late).stderr


@pytest.mark.slow
def test_the_worst_fits_of_a_set_are_listed(harpynet_cli, tmp_path):
    for name, audio, text in [
        ("right", ORDER, ORDER_TEXT),
        ("slip", DIGITS, DIGITS_TEXT.replace("seven", "twelve")),
        ("swapped", DIGITS, ORDER_TEXT),
    ]:
        shutil.copy(audio, tmp_path / f"{name}.wav")
        (tmp_path / f"{name}.txt").write_text(text)
    listed = harpynet_cli("align", tmp_path, "--worst", 2)
    rows = [line.split("\t") for line in listed.stdout.splitlines()]
    assert ([row[0] for row in rows], listed.exit_code) == (["swapped", "slip"], 0)
    assert rows[1][2] == "doubted: twelve"
    assert "leave out -f" in harpynet_cli("align", tmp_path, "--worst", 2, "-f", "json").stderr


def test_the_texts_of_a_folder_keep_their_labels_and_cues(harpynet_cli, tmp_path):
    for name, text in (
        ("a.txt", "ANNA: We are going\nBOB: to the market this afternoon."),
        (
            "b.vtt",
            SUBTITLES,
        ),
    ):
        shutil.copy(DICTATION, tmp_path / f"{name[0]}.wav")
        (tmp_path / name).write_text(text)
    harpynet_cli("align", tmp_path, "-f", "vtt", "-o", tmp_path / "out")
    script, subtitles = ((tmp_path / "out" / f"{name}.vtt").read_text() for name in "ab")
    assert script.splitlines()[3::3] == [
        "<v ANNA>We are going",
        "<v BOB>to the market this afternoon.",
    ]
    assert " align:start\n<v Anna>We are going\n" in subtitles
