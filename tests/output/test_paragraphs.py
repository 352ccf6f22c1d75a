import random

import pytest

from harpynet import Result, Word, paragraphs, render


def spoken(text):
    """Each word lasts 0.3 s, and a number is a pause of that many seconds."""
    words, now = [], 0.0
    for token in text.split():
        if token[0].isdigit():
            now += float(token)
        else:
            words.append(Word(token, now, now := now + 0.3))
    return Result(duration=now, words=tuple(words))


def texts(text):
    return [paragraph.text for paragraph in paragraphs(spoken(text))]


def test_a_pause_ends_a_paragraph_between_sentences_and_only_a_silence_inside_one():
    assert texts("We saw Dr. 2.5 Hale. 1 Then 2.5 we left. 2 So 4 what?") == [
        "We saw Dr. Hale. Then we left.",
        "So",
        "what?",
    ]
    assert texts("we saw 1.5 him 2 then we left") == ["we saw him", "then we left"]


def random_talk(seed, marks):
    rng = random.Random(seed)
    ends = [f"{mark} {rng.uniform(0.05, 0.8):.2f}" for mark in rng.choices(marks, k=300)]
    return " ".join("word " * rng.randint(2, 14) + f"end{end}" for end in ends)


@pytest.mark.parametrize("marks", [[".", ",", "?"], [","], [""]])
def test_a_long_talk_has_paragraphs_of_a_readable_size(marks):
    result = spoken(random_talk(0, marks))
    *found, last = paragraphs(result)
    assert " ".join(one.text for one in [*found, last]) == result.text
    assert all(60 <= len(one.words) <= 230 for one in found)
    endings = {one.words[-1].word for one in found}
    assert endings == ({"end.", "end?"} if "." in marks else {f"end{marks[0]}"})


@pytest.mark.parametrize("marks", [[".", ",", ""], [""]])
def test_later_words_never_move_a_break(marks):
    words, done, pending = spoken(random_talk(1, marks)).words, [], ()
    for first in range(0, len(words), 37):
        *complete, last = paragraphs(Result(words=(*pending, *words[first : first + 37])))
        done, pending = [*done, *complete], last.words
    assert [*done, last] == paragraphs(Result(words=words))


def test_only_a_long_recording_has_paragraphs_unasked():
    short, long = spoken("go 50 on"), spoken("go 70 on")
    assert render(short, "text", bare=True) == "go on\n"
    assert render(long, "text", bare=True) == render(short, "text", paragraphs=True) == "go\n\non\n"
    assert render(long, "text", bare=True, paragraphs=False) == "go on\n"
    assert render(long, "text") == ": go on\n"


def test_a_word_may_hold_a_line_break():
    words = Word("New\nYork.", 0, 1), Word("Yes", 4, 5)
    assert [one.text for one in paragraphs(Result(words=words))] == ["New York.", "Yes"]
