import textwrap

import pytest

from harpynet.errors import InputError
from harpynet.language.ngram.sentences import read_lines, split_sentences


@pytest.mark.parametrize(
    ("line", "sentences"),
    [
        ("Turn ON the light, please.", ["turn on the light please"]),
        ("Stop. Go!  Why?! “I’d not.” fine", ["stop", "go", "why", "i'd not", "fine"]),
        ("i don't. you do", ["i don't", "you do"]),
        ("So do I. You too.", ["so do i", "you too"]),
        ("Ask Dr. Okafor or J. S. Bach, e.g. today", ["ask dr okafor or j s bach e.g today"]),
        ("Take 3.5 mg. Then rest", ["take 3.5 mg", "then rest"]),
        ("<s> one two </s><S>three</S>", ["one two", "three"]),
        ("你好。再见", ["你好", "再见"]),
        (" ... ", []),
    ],
)
def test_sentences_of_a_line(line, sentences):
    assert [" ".join(words) for words in split_sentences([line])] == sentences


def test_files_as_windows_saves_them(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeffCafé one\r\n\r\ntwo".encode())
    (tmp_path / "b.txt").write_text("three\n")
    lines = read_lines([tmp_path / "a.txt", tmp_path / "b.txt"])
    assert list(split_sentences(lines)) == [["café", "one"], ["two"], ["three"]]


def test_an_empty_file_is_named(tmp_path):
    (tmp_path / "empty.txt").write_text("\n\n")
    with pytest.raises(InputError, match=r"empty.txt: holds no words"):
        list(read_lines([tmp_path / "empty.txt"]))


def sentences_in(tmp_path, text):
    (tmp_path / "text").write_text(text)
    return [" ".join(words) for words in split_sentences(read_lines([tmp_path / "text"]))]


@pytest.mark.parametrize(
    "pattern", ["utt-{} hello", "<s> hello </s> (an{}-b)", "{}\thello", "LJ00{}|hello"]
)
def test_utterance_ids_are_no_words(pattern, tmp_path):
    assert sentences_in(tmp_path, "\n".join(map(pattern.format, range(1, 31)))) == ["hello"] * 30


@pytest.mark.parametrize(
    "lines",
    [["dial 1 now", "dial 2 now"], ["12 high street", "7 elm road"], ["b12 tablets", "mp3 player"]],
)
def test_words_with_digits_are_no_ids(lines, tmp_path):
    assert sentences_in(tmp_path, "\n".join(lines)) == lines


def test_wrapped_prose_gives_the_sentences_of_its_paragraphs(tmp_path):
    paragraph = "The ferry left the harbour long before the sun was up over the hills. " * 5
    wrapped = f"Chapter One\n\n{textwrap.fill(paragraph, 60)}\n\n" * 2
    said = "the ferry left the harbour long before the sun was up over the hills"
    assert sentences_in(tmp_path, wrapped) == ["chapter one", *[said] * 5] * 2
    assert sentences_in(tmp_path, f"{said}\n" * 9) == [said] * 9
