import logging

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
        SUBRIP.replace(" --> ", "\xa0-->\xa0"),
        SUBRIP.replace("-->", "–>", 1).replace("-->", "—>", 1).replace("-->", "→"),
        SUBRIP.replace(":0", ": 0").replace("-->", "->"),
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


@pytest.mark.parametrize(
    "saved",
    [
        WEBVTT.replace("\n\n", "\n \n"),
        WEBVTT.replace("start\n", "start\n\n").replace("04.000\n", "04.000\n\n"),
        WEBVTT.replace("NOTE nobody says this\n\nthe end", "2").replace("\n", "\n\n"),
        WEBVTT.replace("NOTE nobody says this\n\n", ""),
        WEBVTT.replace("\nNOTE nobody says this", "\ufeffWEBVTT\nKind: captions"),
    ],
)
def test_empty_lines_in_webvtt_lose_no_words_and_add_none(saved):
    assert [cue.text for cue in read_cues(saved)] == ["Fish & chips please", "Thanks."]


def test_times_may_pass_two_digits():
    assert read_cues("100:00:01,000 --> 100:00:02,0005\na")[0][:2] == (360_001, 360_002)
    assert read_cues("WEBVTT\n\n75:01.000 --> 125:02.000\na")[0][:2] == (4501, 7502)


def test_an_endless_entity_stays_text():
    entity = f"&#{'9' * 5000};"
    assert read_cues(f"0:01 --> 0:02\n{entity} &#233;")[0].text == f"{entity} é"


@pytest.mark.parametrize(
    "times",
    [
        "01:00:03,000 --> soon\nb",
        "-00:00:03,000 --> 01:00:04,000\nb",
        "01:00:03,000 - 01:00:04,000\nb",
        "01:00:03:12 --> 01:00:04:00\nb",
        "01:00:03,0",
    ],
)
def test_broken_times_are_named(times):
    with pytest.raises(InputError, match=rf"film\.srt:6: '{times[:10]}.*is not a cue's times"):
        read_cues(f"1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n{times}", "film.srt")


SUBSTATION = r"""[Script Info]
Title: My film
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,20

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,this\hafternoon.
Comment: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,check this line
Dialogue: 0,0:00:01.00,0:00:02.00,Sign,,0,0,0,,{\p1}m 0 0 l 100 0{\p0}
Dialogue: 0,0:00:01.00,0:00:02.00,Default,Anna,0,0,0,,{\i1}We are{a note} going,\Nto the market
Dialogue: 1,0:00:01.00,0:00:02.00,Default,Anna,0,0,0,,{\bord2}We are going,\Nto the market
"""
TTML = """<?xml version="1.0"?>
<tt xmlns="http://www.w3.org/ns/ttml"><body><div>
<p begin="00:00:01.000" end="00:00:02.000">We are going,<br/>to the market</p>
<p begin="00:00:03.000" end="00:00:04.000">this afternoon.</p>
</div></body></tt>"""
SAMI = """<SAMI><BODY>
<SYNC Start=1000><P>We are going,<br>to the market
<SYNC Start=3000><P>this afternoon.
</BODY></SAMI>"""


@pytest.mark.parametrize(
    "saved",
    [
        SUBSTATION,
        "\ufeff" + SUBSTATION.replace("\n", "\r\n"),
        SUBSTATION.replace("V4+", "V4")
        .replace(": 0,", ": Marked=0,")
        .replace(": 1,", ": Marked=0,"),
        SUBSTATION[SUBSTATION.index("[Events]") :],
        TTML,
        SAMI,
        "{25}{50}We are going,|to the market\n{75}{100}{y:i}this afternoon.\n",
        "0:00:01.000,0:00:02.000\nWe are going,\nto the market\n\n"
        "0:00:03.000,0:00:04.000\nthis afternoon.\n",
    ],
    ids=["ass", "windows", "ssa", "events", "ttml", "sami", "microdvd", "sbv"],
)
def test_other_formats_give_their_cues_words_in_order(saved):
    assert subtitle_format(saved) == "other"
    cues = [(cue.start, cue.text) for cue in read_cues(saved)]
    assert cues == [(1, "We are going,\nto the market"), (3, "this afternoon.")]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (SUBSTATION.replace("0:00:03.00", "soon"), "cannot be read as subtitles .*soon"),
        (SUBSTATION[: SUBSTATION.index("Dialogue")], "has no cue with words"),
        (SUBSTATION.replace("this", "{" * 20_000, 1), "a cue passes the limit"),
    ],
    ids=["time", "empty", "long"],
)
def test_faults_in_other_formats_are_named(saved, message):
    with pytest.raises(InputError, match=f"film.ass: {message}"):
        read_cues(saved, "film.ass")


def test_reading_substation_leaves_the_programs_logging_alone(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    (cue,) = read_cues("[Events]\nDialogue: 0,0:00:01.00,0:00:02.50,A,,0,0,0,,Go\n")
    assert (cue.text, logging.root.handlers) == ("Go", [])
