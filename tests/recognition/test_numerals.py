import random
import re

import pytest
from num2words import num2words
from platforms import needs_text2num

from harpynet.recognition.stages.numerals import with_numerals
from harpynet.results.result import Alternative, Result, Word

pytestmark = needs_text2num


def spoken(text, **more):
    words = (Word(w, n, n + 1, 1 - n / 16) for n, w in enumerate(text.split()))
    return Result(words=tuple(words), **more)


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("Twenty-five, (thirty) or twenty, five.", "25, (30) or 20, 5."),
        ("a hundred and five of the two thousand and nine", "105 of the 2009"),
        ("nineteen eighty four or nineteen oh five", "1984 or 1905"),
        ("eighteen nineteen twenty", "18 19 20"),
        ("five five oh one two", "5 5 0 1 2"),
        ("two point five million on the twenty second", "2.5 million on the 22nd"),
        ("a thirty second timer at ten o clock", "a 30 second timer at 10 o clock"),
        ("oh no one of them took a second", None),
        ("two thirds of millions or a few hundred or one third", None),
        ("- 25 %", None),
        ("between one hundred and two hundred", "between 100 and 200"),
        ("between a hundred and fifty and two hundred", "between 150 and 200"),
        ("ages twenty and five", "ages 20 and 5"),
        ("room two oh one", "room 2 0 1"),
        ("by twenty thirty, not twenty twenty one", "by 2030, not 2021"),
        ("one point two five six billion", "1.256 billion"),
        ("Three people came. Twenty-five left.", "3 people came. 25 left."),
        ("TWENTY FIVE PEOPLE", "25 PEOPLE"),
    ],
)
def test_english(said, written):
    assert with_numerals(spoken(said), "en").text == (written or said)


DOUBTFUL = {
    "en": """between one hundred and fifty people; from two hundred and five hundred;
        five hundred six hundred dollars; five to ten thousand; five, ten thousand;
        twenty thirty people; in twenty thirty minutes; sixteen seventeen years old;
        nineteen ninety nine dollars; the nineteen eighties; at seven thirty; one twenty five;
        one eight hundred five five five; this one five times; twenty two thirds; five eighth inch;
        three quarters; a fifth; three and a half; two and a half thousand; half a million;
        a quarter of a million; point five; three point fourteen; at one point five people left;
        twenty first graders; the thirty second ad; a few hundred thousand; tens of thousands;
        It cost $5 million in 2020.; About 2.5 million, or 3 hundred.; Fifth Avenue is shut.;
        The Three Musketeers won.""",
    "fr": """cent deux cents; quatre cents et cent cinquante mille;
        un livre neuf; deux virgule cinq millions; des millions;
        trois cinquièmes; deux millions et demi; entre soixante et onze; 3 millions""",
    "de": """zwischen zwei und dreißig; gib acht; wir achten darauf; eine halbe million;
        ein paar hundert; zwei bis dreitausend; 3 Millionen""",
    "es": "medio millón; tres cuartos; el cuarto de baño; miles de millones; dos o tres mil",
    "pt": "entre mil e quinhentos; quinta feira; dois vírgula cinco milhões",
    "it": "tu sei qui; due terzi; due virgola cinque milioni",
    "nl": "tussen twee en twintig; een half miljoen; twee derde",
    "da": "mellem to og tyve; tohundrede og titusind; en halv million",
}


@pytest.mark.parametrize("language", DOUBTFUL)
def test_what_may_be_read_in_two_ways_stays_as_it_was_said(language):
    texts = [text.strip() for text in DOUBTFUL[language].split(";")]
    assert [with_numerals(spoken(text), language).text for text in texts] == texts


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "frame"),
    [
        ("en", "between {} and {}"),
        ("en", "from {} to {}"),
        ("fr", "entre {} et {}"),
        ("de", "zwischen {} und {}"),
        ("es", "entre {} y {}"),
        ("pt", "entre {} e {}"),
        ("it", "tra {} e {}"),
        ("nl", "tussen {} en {}"),
    ],
)
def test_a_range_gives_no_number_but_its_ends(language, frame):
    draw, converted = random.Random(1), 0
    for _ in range(300):
        low, high = sorted(draw.randint(1, 99) * 10 ** draw.randint(0, 4) for _ in "ab")
        said = frame.format(*(num2words(end, lang=language) for end in (low, high)))
        written = with_numerals(spoken(said.replace(",", "")), language).text
        assert set(re.findall(r"\d+", written)) <= {str(low), str(high)}, said
        converted += written == frame.format(low, high)
    assert converted > 150


def test_a_number_lasts_as_long_as_its_words_wherever_they_are_listed():
    text = "add twenty five now"
    rivals = [Alternative(one, n) for n, one in enumerate([text, "add 25 now", "add forty now"])]
    result = with_numerals(spoken(text, alternatives=rivals, utterances=(spoken(text),)), "en")
    assert result.words == (
        Word("add", 0, 1, 1),
        Word("25", 1, 3, 0.875),
        Word("now", 3, 4, 0.8125),
    )
    assert result.utterances[0].words == result.words
    assert result.alternatives == (Alternative("add 25 now", 0), Alternative("add 40 now", 2))


def test_a_pause_a_phrase_and_the_language_are_heeded():
    assert (
        with_numerals(Result(words=(Word("twenty", 0, 1), Word("five", 2, 3))), "en").text == "20 5"
    )
    shop = with_numerals(spoken("ten at Seven Eleven"), "en", ("seven eleven",))
    assert shop.text == "10 at Seven Eleven"
    assert with_numerals(spoken("vinte e cinco", language="pt"), "en").text == "25"
    assert with_numerals(spoken("ten dom", language="pl"), "en").text == "ten dom"
