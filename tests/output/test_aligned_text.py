"""Documents, subtitles and TextGrids of aligned texts. Each word is made to last 0.3 s."""

import pysubs2
import pytest

from harpynet import Result, Word
from harpynet.alignment.known_text import read_script
from harpynet.alignment.speakers import with_speakers
from harpynet.output.writers import render

SUBRIP = """7
00:01:00,000 --> 00:01:02,000
[door opens]

8
00:01:03,000 --> 00:01:05,000
<i>Good morning to you,
Mr. Hale.</i>

9
00:01:06,000 --> 00:01:07,000
♪

10
00:01:08,000 --> 00:01:09,000 X1:40
Tom & I are late.
"""


def aligned(text, pauses=None, unspoken=(), said=()):
    words, now = [], 0.0
    for token in read_script(text):
        if token.word in unspoken or (token.aside and token.word not in said):
            continue
        now += (pauses or {}).get(token.word, 0)
        words.append(
            Word(token.word, now, now := now + 0.3, written=token.written, span=token.span)
        )
    return with_speakers(Result(words=tuple(words), duration=now + 5, written=text))


def events(result, format="srt"):
    return pysubs2.SSAFile.from_string(render(result, format), format)


@pytest.mark.parametrize(
    "sentences",
    [
        [
            "Mr. J. Hale came.",
            '"Really?" she said.',
            "So did I.",
            "Yes—no - maybe!",
            "Bon !",
            "Oui",
        ],
        ["one sentence.", "and another"],
    ],
)
def test_cues_are_the_sentences_as_they_are_written(sentences):
    result = aligned(" ".join(sentences), {"came": 0.8})
    assert [event.plaintext for event in events(result)] == sentences


def test_a_heading_or_a_speaker_ends_a_cue_and_the_edge_of_the_page_does_not():
    line = "It was the kind of morning on which nobody would have"
    text = f"Chapter 1\n\n{line}\ngone out.\nANNA: Not even\nBOB: you [laughs] now"
    cues = [event.plaintext.replace("\n", " ") for event in events(aligned(text))]
    assert cues == ["Chapter 1", f"{line} gone out.", "ANNA: Not even", "BOB: you now"]


def test_a_long_sentence_is_cut_at_a_comma():
    first, second = (
        "When all of the guests had at last gone home,",
        "we sat by the fire and talked of old times.",
    )
    cues = events(aligned(f"{first} {second}", {"fire": 0.1}))
    assert [event.plaintext.replace("\n", " ") for event in cues] == [first, second]


def test_a_textgrid_has_the_written_form():
    assert 'text = """Hello,"""' in render(aligned('"Hello," he said'), "textgrid")


def test_subtitles_come_back_with_nothing_changed_but_their_times():
    expected = SUBRIP
    for old, new in [
        ("01:00,000 --> 00:01:02,000", "00:02,000 --> 00:00:04,000"),
        ("01:03,000 --> 00:01:05,000", "00:05,000 --> 00:00:06,800"),
        ("01:06,000 --> 00:01:07,000", "00:08,000 --> 00:00:09,000"),
        ("01:08,000 --> 00:01:09,000", "00:10,800 --> 00:00:12,300"),
    ]:
        expected = expected.replace(old, new)
    assert render(aligned(SUBRIP, {"good": 5, "tom": 4}), "srt") == expected


def test_cues_without_speech_are_kept_in_order_where_there_is_no_room():
    cues = events(aligned(SUBRIP, {"good": 0.5}), "vtt")
    texts = ["[door opens]", "Good morning to you,\nMr. Hale.", "♪", "Tom &amp; I are late."]
    edges = [edge for cue in cues for edge in (cue.start, cue.end)]
    assert [cue.plaintext for cue in cues] == texts
    assert edges == sorted(edges) and all(cue.duration > 0 for cue in cues)


CORRECTED = """[00:09:00] Dr. Roth: Good morning [coughs],
Mr. O'Neil.  Is it 5 * 3?

It is.
[00:09:30] Speaker 2: My knee_cap hurts.
"""
AS_MARKDOWN = """[00:00:00] **Dr. Roth:** Good morning \\[coughs\\], Mr. O'Neil. Is it 5 \\* 3?

[00:00:02] **Dr. Roth:** It is.

[00:01:03] **Speaker 2:** My knee\\_cap hurts.
"""


def test_a_corrected_text_comes_back_as_it_was_written():
    result = aligned(CORRECTED, {"my": 60.1})
    assert render(result, "text", bare=True) == CORRECTED
    timed = CORRECTED.replace("09:00", "00:00").replace("09:30", "01:03")
    assert render(result, "text", bare=True, timestamps=True) == timed.replace(
        "It is.", "[00:00:02] It is."
    )
    assert render(result, "md", timestamps=True) == AS_MARKDOWN


def test_our_markdown_aligns_as_its_text_does():
    document = f"# My talk\n\n{AS_MARKDOWN}"
    result = aligned(document, {"my": 60.1})
    plain = aligned(CORRECTED.replace("\nMr.", " Mr."), {"my": 60.1})
    assert render(result, "md", timestamps=True) == document
    for format in "srt", "vtt", "tsv", "rttm":
        assert render(result, format) == render(plain, format)
    assert render(result, "text", bare=True).splitlines()[::2] == [
        "My talk",
        "Dr. Roth: Good morning [coughs], Mr. O'Neil. Is it 5 * 3?",
        "Dr. Roth: It is.",
        "Speaker 2: My knee_cap hurts.",
    ]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_subtitles_keep_their_speakers_through_another_alignment(format):
    first = aligned("Anna: Good day to you.\n\nBob & Co: Hello there, Anna.")
    again = aligned(render(first, format))
    assert [word.speaker for word in again.words] == ["Anna"] * 4 + ["Bob & Co"] * 3
    assert render(again, "srt") == render(first, "srt")
    assert render(again, "text", bare=True) == f"{first.written}\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Title: Emma\nLanguage: English\n\nShe was rich.", {"unspoken": ("emma", "english")}),
        ("Note: it is late.\nNote: go home.", {"said": ("note",)}),
        ("CHAPTER ONE\nIt was late.", {}),
        ("It was late.\n\nFigure 1: a clock", {}),
    ],
)
def test_not_every_label_is_a_speaker(text, options):
    result = aligned(text, **options)
    assert {word.speaker for word in result.words} == {None}
    assert render(result, "md").split() == text.split()


def test_a_name_in_small_letters_counts_if_it_recurs_and_a_remark_is_kept():
    result = aligned("the doctor: Yes?\nBOB (softly): No.\nthe doctor: Good.")
    assert render(result, "md").split("\n\n") == [
        "**the doctor:** Yes?",
        "**BOB:** (softly) No.",
        "**the doctor:** Good.\n",
    ]
