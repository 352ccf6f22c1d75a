import random

import pytest

from harpynet.alignment.known_text import Vocabulary, read_script
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.text.spoken import roman_readings
from harpynet.text.subtitles import without_evident_asides
from harpynet.text.words import split_words


def body(text):
    return " ".join(token.word for token in read_script(text) if not token.aside)


@pytest.mark.parametrize("seed", range(20))
def test_the_words_are_those_that_are_scored_and_each_knows_its_place(seed):
    parts = [
        "’Tis",
        "İ",
        "e\u0301",
        "Co\u00adop",
        "$3.50",
        "—",
        "“",
        "”",
        ",",
        "/",
        " ",
        " ",
        "\r\n",
    ]
    text = "".join(random.Random(seed).choices(parts, k=60))
    tokens = read_script(text)
    assert [token.word for token in tokens] == split_words(text)
    assert all(text[slice(*token.span)] == token.written for token in tokens)


def test_punctuation_goes_with_the_word_that_it_belongs_to():
    written = [token.written for token in read_script('He said—"yes/no," - twice.')]
    assert written == ["He", "said—", '"yes/', 'no,"', "twice."]


@pytest.mark.parametrize(
    "text",
    [
        "ANNA: Go [laughs] home (applause)",
        "Speaker 1:Go home.",
        "Dr. Jane O'Neil: Go *sighs* home",
        "[00:01:02] ANNA (softly): Go {cough} home <noise>",
        ">> ANNA: Go\r\n- BOB: home",
        "**Anna:** Go home[12]",
        "00:15\nGo home",
        "    ANNA\n  (to Bob,\n  softly)\nGo home.",
    ],
)
def test_labels_and_marks_are_asides(text):
    assert body(text) == "go home"


@pytest.mark.parametrize(
    "text",
    ["He said: go", "At 10:30 we go", "10:30 is late", "GO HOME\nNOW", "(go home)", "a) b ("],
)
def test_what_only_looks_like_one_is_not(text):
    assert body(text) == " ".join(split_words(text))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (">> ANNA: Go [laughs] home (applause)", "Go home"),
        ("- MR. HALE: Go\n- BOB (softly): home", "Go home"),
        ("ANNA: GO HOME", "GO HOME"),
        ("MR.\xa0HALE\xa0: Go", "Go"),
        ("HE SAID: GO", "HE SAID: GO"),
        ("Note: go *now*", "Note: go *now*"),
        ("A: one", "A: one"),
        ("NASA\nis here", "NASA is here"),
    ],
)
def test_without_audio_only_the_evident_ones_are_dropped(text, kept):
    assert without_evident_asides(text).split() == kept.split()


def test_of_subtitles_only_the_words_of_the_cues_count():
    text = (
        "WEBVTT\n\nNOTE no\n\n1\n00:01.000 --> 00:02.000 line:0\n<v Anna><i>Don&#39;t</i>, Bob\n\n"
        "00:02.000 --> 00:03.000\nDon&#39;t, Bob\nfish &amp; chips\n"
    )
    tokens = [token for token in read_script(text) if not token.aside]
    assert [token.written for token in tokens] == ["Don't,", "Bob", "fish", "&", "chips"]
    assert [text[slice(*token.span)] for token in tokens[:2]] == ["Don&#39;t</i>,", "Bob"]


@pytest.mark.parametrize(
    ("written", "previous", "reading"),
    [
        ("XIV", "", "fourteen"),
        ("VIII's", "Henry", "the eighth's"),
        ("I", "Charles", "the first"),
        ("iv", "chapter", "four"),
        ("MCMLXXXIV", "in", "nineteen eighty four"),
        ("I", "and", None),
        ("mix", "a", None),
        ("IIX", "", None),
    ],
)
def test_roman_numerals(written, previous, reading):
    readings = roman_readings(written, previous, alone=False)
    assert reading in readings if reading else not readings


def test_capitals_are_spelled_out_unless_all_the_text_has_them():
    lexicon = {"led": [("L", "EH", "D")], "l.": [("EH", "L")], "e.": [("IY",)], "d.": [("D", "IY")]}

    def ways(text):
        words = Vocabulary.of(read_script(text), Pronouncer(lexicon))
        return [[" ".join(way) for way in words.pronunciations[key]] for key in words.keys]

    assert ways("led (LED)") == [["L EH D"], ["L EH D", "EH L IY D IY"]]
    assert ways("LED") == [["L EH D"]]
