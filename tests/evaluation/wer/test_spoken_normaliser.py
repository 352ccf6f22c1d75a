"""The default normaliser forgives ways of writing, and no error of hearing."""

import itertools
import random

import pytest
from num2words import num2words
from rapidfuzz.distance import Levenshtein

import harpynet
from harpynet.corpus.markup import parse_markup
from harpynet.evaluation.wer import respelling
from harpynet.evaluation.wer.normaliser import BASIC, DEFAULT, Normaliser

SAME = """
mister hale paid twenty five dollars | Mr. Hale paid $25.
MISSUS SMITH AND DOCTOR JONES OF SAINT LOUIS | Mrs. Smith and Dr. Jones of St. Louis
in fourteen fifty five | In 1455,
one hundred and five and six | 105 and 6
a thousand | 1,000
1000 | 1,000
two thousand and nine | 2009
the nineteen eighties | the 1980s
the twenty first century | the 21st century
on march third | On March 3
three point one four | 3.14
fifty per cent | 50%
50 percent | 50%
five dollars and fifty cents | $5.50
five million dollars | $5 million
a five dollar bill | a $5 bill
ten thirty p m | 10:30 p.m.
seven p m | 7pm
seven pm | 7 p.m.
seven o'clock | 7:00
minus five degrees | -5°
five kilometers | 5 km
four two one eight eight six oh | 421-8860
four twelve two sixty eight | 412268
one zero oh seven | 1007
4 2 7 | 427
forty-two lines | 42 lines
a twenty-five-year-old | a 25-year-old
a well known man | a well-known man
email | e-mail
the f b i | the FBI
the u s a | the U.S.A.
b twelve | B12
henry the eighth | Henry VIII
in world war one | in World War I
okay | OK
es kostet fünfundzwanzig euro | Es kostet 25 €.
im jahr neunzehnhundertvierundachtzig | im Jahr 1984
am dritten mai | am 3. Mai
zwei komma fünf prozent | 2,5 %
doktor müller | Dr. Müller
il a quatre-vingt-dix ans | Il a 90 ans.
il a vingt et un ans | Il a 21 ans.
dix mille euros | 10 000 euros
le premier mai | le 1er mai
el señor tiene once años | El Sr. tiene 11 años.
ventitré anni | 23 anni
duas casas | 2 casas
二十五歳です | 25歳です
"""
DIFFERENT = """
twenty six | 25 | 1
fifty | 15 | 1
in 1455 | in fourteen fifty six | 1
in 1455 | in fourteen fifty five or so | 2
twenty five | 205 | 2
four two seven | 426 | 1
fifteen | 1.5 | 1
15 | 1.5 | 1
5:50 | $5.50 | 1
five | -5 | 1
five | 5% | 1
five euros | $5 | 1
five | 5th | 1
the fifth man | the 5 man | 1
nineteen eighty | 1980s | 1
missus hale | Mr. Hale | 1
it is | it's | 2
uh yes | yes | 1
give us that | give U.S. that | 1
w o o d | wood | 4
then one went | Then I went | 1
it was once | it was 11 | 1
a casa dos pais é bela | a casa 2 pais é bela | 1
il a un vol | il a un volume | 1
es sind sechsundzwanzig | es sind 25 | 1
très déçu | tres decu | 2
"""


def cases(table):
    return [line.split(" | ") for line in table.strip().splitlines()]


@pytest.mark.parametrize(("spoken", "written"), cases(SAME))
def test_a_way_of_writing_is_no_error_on_either_side(spoken, written):
    assert BASIC.align(spoken, written).errors
    assert DEFAULT.align(spoken, written).errors == DEFAULT.align(written, spoken).errors == 0


@pytest.mark.parametrize(("reference", "hypothesis", "errors"), cases(DIFFERENT))
def test_a_real_error_is_counted(reference, hypothesis, errors):
    assert DEFAULT.align(reference, hypothesis).errors == int(errors)
    assert DEFAULT.align(hypothesis, reference).errors >= 1


@pytest.mark.parametrize("language", ["en", "de", "es", "fr", "it", "pt"])
def test_a_number_equals_its_own_words_alone(language):
    rng = random.Random(0)
    for number in [*range(0, 120, 7), *rng.sample(range(120, 100_000), 15)]:
        said = num2words(number, lang=language)
        assert not DEFAULT.align(said, str(number)).errors, said
        for other in number + 1, number + 10, 10 * number + 1:
            assert DEFAULT.align(said, str(other)).errors, (said, other)


def test_the_references_words_stay_and_errors_never_grow():
    rng = random.Random(0)
    words = "one two twenty five hundred and mister mr 25 2 105 $5 dollars a-b a b 1,000 x1".split()  # noqa: SIM905
    for _ in range(500):
        texts = [" ".join(rng.choices(words, k=rng.randint(0, 20))) for _ in range(2)]
        basic, spoken = BASIC.align(*texts), DEFAULT.align(*texts)
        assert spoken.reference == basic.reference
        assert spoken.errors <= basic.errors


def test_the_best_paths_are_those_that_trying_all_finds():
    rng = random.Random(0)

    def errors(taken):
        words = list(found)
        for start, end, others in reversed(taken):
            words[start:end] = others
        return Levenshtein.distance(wanted, words)

    for _ in range(300):
        wanted, found = rng.choices("abc", k=rng.randint(0, 8)), rng.choices("abx", k=5)
        paths = sorted(
            respelling._Path(
                at, at + rng.randint(1, 2), tuple(rng.choices("abc", k=rng.randint(1, 3)))
            )
            for at in rng.choices(range(4), k=5)
        )
        subsets = (s for n in range(6) for s in itertools.combinations(paths, n))
        apart = [s for s in subsets if all(a.end <= b.start for a, b in itertools.pairwise(s))]
        for choose in respelling._best_paths, respelling._best_of_few:
            assert errors(choose(wanted, found, paths)) == min(map(errors, apart))


def test_a_long_text_with_nothing_but_figures():
    numbers = random.Random(0).sample(range(1000), 120)
    said = " ".join(map(num2words, numbers)).replace("-", " ")
    assert not DEFAULT.align(said, " ".join(map(str, numbers))).errors


def test_it_goes_with_sclite_alternatives_and_a_map():
    assert not harpynet.score("twenty five men", "25 men", sclite=True).errors
    assert not DEFAULT.align(parse_markup("", "(uh) { five / six } men"), "6 men").errors
    assert not Normaliser(word_map={"uh": ""}).align("twenty uh five", "25").errors


@pytest.mark.parametrize(
    "token",
    ["9" * 5000, "²", "٣٤", "1-" * 150 + "1", "$.", "0.0.0", "1e", "$1,", "5²nd", "½", "００"],
)
def test_an_odd_figure_is_just_a_wrong_word(token):
    assert DEFAULT.align("may words", f"may {token}").errors == 1
    assert DEFAULT.align(f"{token} 000 million", "words").errors >= 2
