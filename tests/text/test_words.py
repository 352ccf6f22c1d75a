import random

import pytest

from harpynet.text.words import fold, split_words, without_accents


@pytest.mark.parametrize(
    ("written", "folded"),
    [
        ("Turn", "turn"),
        ("I’d", "i'd"),
        ("CAFE\N{COMBINING ACUTE ACCENT}", "café"),
        ("well\N{NON-BREAKING HYPHEN}known", "well-known"),
        ("hy\N{SOFT HYPHEN}phen", "hyphen"),
        ("ΟΔΟΣ", "οδος"),
        ("Straße", "straße"),
        ("İstanbul", "istanbul"),
        ("I\N{COMBINING DOT ABOVE}zmir", "izmir"),
        ("İstanbul".lower(), "istanbul"),
    ],
)
def test_fold(written, folded):
    assert fold(written) == folded


@pytest.mark.parametrize(
    ("word", "plain"), [("café", "cafe"), ("søren", "soren"), ("ﬁn", "fin"), ("हिन्दी", "हिन्दी")]
)
def test_without_accents(word, plain):
    assert without_accents(word) == plain


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("“Turn ON the light,” I’d say.", "turn on the light i'd say"),
        ("(3.5), 1,000; -5 or −6: $5! 50%? 5€ .5", "3.5 1,000 -5 or -6 $5 50% 5€ .5"),
        ("at 3:30 p.m., 1/2 done", "at 3:30 p.m 1/2 done"),
        ("a well-known fact--or so—it seems...5 times", "a well-known fact or so it seems 5 times"),
        ("get 'em, 'quoted words' and the dogs' bowls", "get 'em quoted words and the dogs bowls"),
        ("red,green and/or blue - yes", "red green and or blue yes"),
        ("R&B & C++, C# _snake_case_", "r&b & c++ c# snake_case"),
        ("<s> a <unk> </s>", "<s> a <unk> </s>"),
        ("¿Qué tal? «Привет», мир!", "qué tal привет мир"),
        ("हिन्दी, भाषा। مَرْحَبًا، 你好，世界。", "हिन्दी भाषा مَرْحَبًا 你好 世界"),
        ("nice❤️ ... !", "nice"),
        ("no\N{NO-BREAK SPACE}break\r\n", "no break"),
    ],
)
def test_split_words(text, words):
    assert split_words(text) == words.split()


def test_splitting_twice_changes_nothing():
    rng = random.Random(0)
    for _ in range(3000):
        words = split_words("".join(rng.choices("ac15 .,-'$%&+:/_é’", k=rng.randint(1, 9))))
        assert split_words(" ".join(words)) == words
