import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harpynet.errors import InputError
from harpynet.lexicon.pronouncer import (
    MAX_PRONUNCIATIONS,
    MAX_TOKEN_LENGTH,
    Pronounced,
    Pronouncer,
    describe_guesses,
)

LEXICON = """\
a AH
a(2) EY
a. EY
b B IY
bat B AE T
boss B AA S
cafe K AE F EY
four F AO R
i'd AY D
nine N AY N
one W AH N
sit S IH T
t T IY
tab T AE B
twenty T W EH N T IY
two T UW
zoo Z UW
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HARPYNET_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def write(tmp_path):
    def run(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return run


@pytest.fixture
def base(write):
    return write("base.dict", LEXICON)


def said(pronouncer, word):
    return [" ".join(p) for p in pronouncer.pronounce([word]).pronunciations.get(word, [])]


@pytest.mark.parametrize(
    ("word", "phones"),
    [
        ("BAT", "B AE T"),
        ("I’d", "AY D"),
        ("café", "K AE F EY"),
        ("zoo.", "Z UW"),
        ("21", "T W EH N T IY W AH N"),
        ("94", "N AY N F AO R"),  # the lexicon lacks "ninety"
        ("A4", "EY F AO R"),
        ("bat's", "B AE T S"),
        ("tab's", "T AE B Z"),
        ("boss's", "B AA S IH Z"),
        ("20s", "T W EH N T IY Z"),
        ("bat-café", "B AE T K AE F EY"),
        ("Zoo 2", "Z UW T UW"),
    ],
)
def test_words_that_need_no_guess(base, word, phones):
    assert Pronouncer(base).pronounce([word]) == ({word: [tuple(phones.split())]}, [], [])


def test_guessed_words_are_reported_together(base):
    pronounced = Pronouncer(base).pronounce(["Tabat", "bat", "zoo-batab", "btb", "Tabat"])
    assert pronounced.guessed == ["Tabat", "zoo-batab", "btb"]
    firsts = [" ".join(pronounced.pronunciations[word][0]) for word in pronounced.guessed]
    assert firsts == ["T AE B AE T", "Z UW B AE T AE B", "B IY T IY B IY"]
    assert "Tabat, zoo-batab, btb;" in describe_guesses(pronounced)


def test_a_short_word_may_also_be_spelled_out(base):
    variants = said(Pronouncer(base), "tat")
    assert (variants[0], variants[-1]) == ("T AE T", "T IY EY T IY")


def test_a_warning_about_thousands_of_words_stays_short():
    words = [f"word{number}" for number in range(3000)]
    warning = describe_guesses(Pronounced({word: [("W",)] for word in words}, words, []))
    assert "word2 and 2,997 more" in warning and len(warning) < 80


@pytest.mark.parametrize(
    "word", ["", "...", "да", "bat😀", "<bat>", "[bat]", "7", "$2", "a" * (MAX_TOKEN_LENGTH + 1)]
)
def test_words_that_cannot_be_said_are_missing(base, word):
    assert Pronouncer(base).pronounce([word]) == ({}, [], [word])


def test_without_guessing_only_listed_words_are_found(base):
    pronounced = Pronouncer(base).pronounce(["Zoo", "tabat", "21"], guess=False)
    assert pronounced == ({"Zoo": [("Z", "UW")]}, [], ["tabat", "21"])


def test_pronunciations_are_limited(base):
    variants = said(Pronouncer(base), "-".join("a" * 40))
    assert len(variants) == MAX_PRONUNCIATIONS
    assert variants[0] == " ".join(["AH"] * 40)


def test_another_language_gets_no_english_number_words(write):
    pronouncer = Pronouncer(None, [write("de.dict", "tonne t o n @\nwenn v E n\n2 ts v aI\n")])
    assert said(pronouncer, "1") == []
    assert said(pronouncer, "22") == ["ts v aI ts v aI"]
    assert said(pronouncer, "wonne")[0] == "v o n @"


def test_added_pronunciations_join_the_models_own(base, write):
    extras = [write("1.dict", "ZOO z uw1\nzoo Z AA\n"), write("2.dict", "Abba AE B AH\n")]
    pronouncer = Pronouncer(base, extras)
    assert said(pronouncer, "zoo") == ["Z UW", "Z AA"]
    assert pronouncer.knows("ABBA")
    assert not pronouncer.knows("21")
    assert pronouncer.words() == sorted(["abba", *Pronouncer(base).words()])


def test_a_foreign_phone_is_skipped_in_the_base_and_an_error_in_an_added_file(base, write):
    phones = ["ae", "b", "t"]
    assert Pronouncer(base, [], phones).words() == ["bat", "tab"]
    assert said(Pronouncer(base, [], phones), "batab") == ["b ae t ae b"]
    with pytest.raises(InputError, match=r"my\.dict:1: 'zoo' has the phone 'Z'"):
        Pronouncer(base, [write("my.dict", "zoo Z UW")], phones).pronounce(["bat"])


def test_an_edit_changes_the_key_and_the_answer(base):
    before = Pronouncer(base)
    assert (before.key, said(before, "zoo")) == (Pronouncer(base).key, ["Z UW"])
    assert before.key != Pronouncer(base, [], ["Z", "UW"]).key
    base.write_text(LEXICON.replace("Z UW", "Z AA"))
    assert Pronouncer(base).key != before.key
    assert said(Pronouncer(base), "zoo") == ["Z AA"]


def test_spelling_is_learned_once(base, write, caplog):
    caplog.set_level(logging.INFO)
    pronouncers = [Pronouncer(base)] * 4 + [Pronouncer(base, [write("my.dict", "ab AE B")])]
    with ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(said, pronouncers, ["batab"] * 5))
    assert answers == [["B AE T AE B"]] * 5
    assert caplog.text.count("how words are spelled") == 1


@pytest.mark.slow
def test_guessing_imports_nothing_slow(base):
    program = (
        "import sys; from harpynet.lexicon.pronouncer import Pronouncer;"
        "assert Pronouncer(sys.argv[1]).pronounce(['batab']).guessed;"
        "print({'numba', 'scipy', 'num2words', 'pocketsphinx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, base], text=True) == "set()\n"


def test_the_plural_of_a_listed_word_is_the_first_guess(tmp_path):
    (tmp_path / "words").write_text(LEXICON + "latte L AA T EY\nit IH T\n")
    pronounced = Pronouncer(tmp_path / "words").pronounce(["lattes"])
    assert pronounced.pronunciations["lattes"][0] == ("L", "AA", "T", "EY", "Z")
    assert pronounced.guessed == ["lattes"]
