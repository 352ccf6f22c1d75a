import pytest

from harpynet import InputError
from harpynet.text.subtitles import read_cues, subtitle_format

SUBRIP = """1
00:00:01,000 --> 00:00:02,500
<i>It began</i> in
1984

2
01:00:03,000 --> 01:00:04,000 X1:40 X2:600
{\\an8}Tom & Jerry: 1 < 2

3
01:00:05,000 --> 01:00:06,000

4
01:00:07,000 --> 01:00:08,000
42
"""
SUBRIP_CUES = [
    (1, 2.5, "It began in\n1984"),
    (3603, 3604, "Tom & Jerry: 1 < 2"),
    (3605, 3606, ""),
    (3607, 3608, "42"),
]
WEBVTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

opening
00:01.000 --> 00:02.500 align:start
<v Anna>Fish &amp; <00:01.500><c>chips</c><00:02.000> please

NOTE nobody says this

the end
00:00:03.000 --> 00:00:04.000
Thanks.
"""


@pytest.mark.parametrize(
    "saved",
    [
        SUBRIP,
        SUBRIP.replace("\n", "\r\n"),
        "\ufeff\n\n" + SUBRIP.rstrip(),
        "My film\n\n" + SUBRIP,
        SUBRIP.replace("\n", " \n\n"),
        SUBRIP.replace("\n\n", "\n"),
        SUBRIP.replace(",000", ".000").replace(" --> ", "->"),
        SUBRIP.replace(",000", "").replace("00:00:02,500", "0:0:2,5"),
    ],
)
def test_subrip_as_people_save_it(saved):
    assert subtitle_format(saved) == "srt"
    assert [cue[:3] for cue in read_cues(saved)] == SUBRIP_CUES


@pytest.mark.parametrize("saved", [WEBVTT, WEBVTT.replace("\n", "\r\n")])
def test_only_the_cues_of_webvtt_have_words(saved):
    first, last = read_cues(saved)
    assert subtitle_format(saved) == "vtt"
    assert [first[:3], last[:3]] == [(1, 2.5, "Fish & chips please"), (3, 4, "Thanks.")]
    assert saved[slice(*last.span)] == "Thanks."
    assert saved[slice(*first.times_span)] == "00:01.000 --> 00:02.500"


@pytest.mark.parametrize("text", ["", "1\nIn the beginning", "a 00:01 --> 00:02", "WEBVTTs are"])
def test_other_texts_are_not_subtitles(text):
    assert subtitle_format(text) is None


def test_broken_times_are_named():
    with pytest.raises(InputError, match=r"film\.srt:7: '01:00:03,000 --> soon"):
        read_cues(SUBRIP.replace("01:00:04,000", "soon"), "film.srt")
