import itertools
import random

import pytest

from harpynet.output.cues import balanced_lines, cues_of
from harpynet.output.layout import Layout
from harpynet.results.result import Result, Word


def cues(words, *layout, attached=False):
    timed = (Word(w, n / 5, (n + 1) / 5, attached=attached) for n, w in enumerate(words))
    return [cue.text for cue in cues_of(Result(words=tuple(timed)), Layout(*layout))]


@pytest.mark.parametrize("seed", range(40))
def test_lines_are_the_fewest_and_the_most_even(seed):
    rng = random.Random(seed)
    words = ["x" * rng.randint(1, 9) for _ in range(rng.randint(1, 9))]
    length, count = rng.randint(8, 25), rng.randint(1, 4)
    ways = [
        [" ".join(words[a:b]) for a, b in itertools.pairwise([0, *cuts, len(words)])]
        for n in range(count)
        for cuts in itertools.combinations(range(1, len(words)), n)
    ]
    fitting = [lines for lines in ways if max(map(len, lines)) <= length]
    best = min(fitting, key=lambda lines: (len(lines), max(map(len, lines))), default=None)
    assert balanced_lines([f" {word}" for word in words], length, count) == best


@pytest.mark.parametrize(
    ("kept", "phrases"),
    [
        (["Dr.", "Jane", "Smith"], ()),
        (["Vincent", "van", "Gogh,"], ()),
        (["flat white coffee"], ()),
        (["flat", "white's"], ("latte", "Flat-White")),
    ],
)
def test_a_name_or_a_phrase_stays_on_one_line(kept, phrases):
    for before, length, count in itertools.product(range(12), (18, 25, 42), (1, 2, 3)):
        words = ["some"] * before + kept + ["more"] * (11 - before)
        texts = cues(words, length, count, phrases)
        lines = [line for text in texts for line in text.split("\n")]
        assert any(" ".join(kept) in line for line in lines)
        assert " ".join(lines) == " ".join(words)
        assert max(map(len, lines)) <= length
        assert max(text.count("\n") for text in texts) < count


def test_capitals_across_punctuation_and_the_pronoun_make_no_name():
    assert cues(["we", "saw", "Ann.", "Bob", "is", "out"], 12) == ["we saw Ann.\nBob is out"]
    assert cues(["we", "saw", "Ann", "I", "am", "sure"], 12) == ["we saw Ann\nI am sure"]


def test_a_name_too_long_for_a_line_is_broken():
    assert cues(["Royal Albert Hall"], 12) == ["Royal\nAlbert Hall"]
    assert cues(["Royal", "Albert", "Hall"], 6, 1) == ["Royal", "Albert", "Hall"]


def test_chinese_has_no_spaces_is_twice_as_wide_and_is_cut_after_a_clause():
    words = ["今天", "天气", "好，", "我们", "一起", "去", "公园", "散步。"]
    assert cues(words, 24, 1, attached=True) == ["今天天气好，", "我们一起去公园散步。"]


def test_cues_follow_sentences_and_a_long_one_breaks_at_its_clauses():
    first, second = "When all the guests had at last gone home,", "we sat by the fire and talked."
    words = f"It was late in the evening. {first} {second}".split()
    assert cues(words) == ["It was late in the evening.", f"{first}\n{second}"]
    assert cues(words, 42, 1) == ["It was late in the evening.", first, second]


def test_no_line_ends_in_an_article():
    words = "they took a long walk by the old canal at dusk".split()  # noqa: SIM905
    assert cues(words, 30) == ["they took a long walk\nby the old canal at dusk"]


def test_a_sentence_too_brief_to_read_shares_its_cue():
    assert cues(["Yes.", "I", "think", "so,", "in", "a", "way.", "No"]) == [
        "Yes. I think so, in a way.",
        "No",
    ]


@pytest.mark.parametrize(("next_start", "end"), [(9, 2.0), (1.5, 1.5)])
def test_a_cue_is_held_for_twenty_characters_a_second(next_start, end):
    words = Word("x" * 39 + ".", 0, 0.5), Word("y" * 42, next_start, 9.5, speaker="B")
    first, last = cues_of(Result(duration=10, words=words), labelled=False)
    assert (first.end, last.end) == (end, 10 if next_start == 9 else 9.5)
