import pytest
from platforms import needs_text2num

from harpynet.recognition.numerals import with_numerals
from harpynet.results import Alternative, Result, Word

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
    ],
)
def test_english(said, written):
    assert with_numerals(spoken(said), "en").text == (written or said)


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
