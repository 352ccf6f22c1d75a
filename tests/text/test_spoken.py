import random

import pytest

from harpynet.text.spoken import MAX_FORMS, likeliest_joins, spoken_forms


def said(token):
    return [" ".join(form) for form in spoken_forms(token)]


@pytest.mark.parametrize(
    ("token", "usual", "also"),
    [
        ("0", "zero", "oh"),
        ("101", "one hundred one", "a hundred and one"),
        ("250", "two hundred fifty", "two fifty"),
        ("911", "nine hundred eleven", "nine one one"),
        ("1984", "nineteen eighty four", "one thousand nine hundred and eighty four"),
        ("2005", "two thousand five", "twenty oh five"),
        ("1,000,000", "one million", "a million"),
        ("90210", "nine zero two one zero", "nine oh two one oh"),
        ("007", "zero zero seven", "oh oh seven"),
        ("3.14", "three point one four", "three point fourteen"),
        ("0.5", "zero point five", "point five"),
        ("100th", "one hundredth", "hundredth"),
        ("-5", "minus five", "negative five"),
        ("$1", "one dollar", "a dollar"),
        ("$-2", "minus two dollars", "negative two dollars"),
        ("$5.50", "five dollars and fifty cents", "five fifty"),
        ("£2.5m", "two point five million pounds", "two and a half million pounds"),
        ("3:30", "three thirty", "half past three"),
        ("12:45", "twelve forty five", "a quarter to one"),
        ("9:05", "nine oh five", "five past nine"),
        ("18:00", "six o'clock", "eighteen hundred"),
        ("3/4", "three quarters", "three over four"),
        ("5-10", "five ten", "five to ten"),
        ("555-0123", "five five five zero one two three", "five five five oh one two three"),
        ("5kg", "five kilograms", "five k. g."),
        ("80s", "eighty's", "eighty s."),
        ("win10", "w. i. n. ten", "win ten"),
        ("example.org", "example dot org", "example org"),
    ],
)
def test_tokens_with_several_readings(token, usual, also):
    assert said(token)[0] == usual
    assert also in said(token)


@pytest.mark.parametrize(
    ("token", "reading"),
    [
        ("hello", "hello"),
        ("i'd", "i'd"),
        ("stop.", "stop"),
        ("21", "twenty one"),
        ("٢١", "twenty one"),
        ("21st", "twenty first"),
        ("50%", "fifty percent"),
        ("£0.01", "one penny"),
        ("5€", "five euros"),
        ("1.2.3", "one point two point three"),
        ("b12", "b. twelve"),
        ("r&b", "r. and b."),
        ("a.m", "a. m."),
        ("well-known", "well known"),
        ("snake_case", "snake case"),
        ("new york 21", "new york twenty one"),
        ("हिन्दी-भाषा", "हिन्दी भाषा"),
        ("5½", "five ½"),
    ],
)
def test_tokens_with_one_reading(token, reading):
    assert said(token) == [reading]


def test_a_very_long_number_is_read_digit_by_digit():
    assert said("7" * 400) == [" ".join(["seven"] * 400)]
    assert said("7" * 5000) == ["7" * 5000]


def test_joins_come_in_order_of_summed_rank():
    assert likeliest_joins([["a", "b", "c"], ["x", "y"]], 3) == [("a", "x"), ("a", "y"), ("b", "x")]


@pytest.mark.slow
def test_any_token_has_few_forms_and_leaves_no_digit_unsaid():
    rng = random.Random(0)
    pieces = [*"0011259٢.,:/-$€%&'_ °kmsaé", "th", "000", "bn"]
    for _ in range(3000):
        forms = said("".join(rng.choices(pieces, k=rng.randint(1, 10))))
        assert len(forms) <= MAX_FORMS
        assert not any(character.isdecimal() for form in forms for character in form)
