import gzip
import math
import random

import numpy as np
import pytest
from ngram_reference import LN10, arpa_text, load, log10_probability, random_ngrams

from harpynet.errors import InputError
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.model import ngram_automaton
from harpynet.language.ngram.reader import read_ngram

CLEAN = """\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99\t<s>\t-0.5
-0.7\t</s>
-0.4\tcafé\t-0.3
-0.6\ti'd

\\2-grams:
-0.2\t<s> café
-0.1\tcafé i'd

\\end\\
"""


def read(tmp_path, data):
    path = tmp_path / "my.arpa"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return read_ngram(path)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\t", "   ").replace("\n", " \n\n  ").replace("=", " = "),
        CLEAN.upper(),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("'", "’").replace("é", "e\u0301"),
        CLEAN.replace("-0.2", "-2E-1").replace("-99", "-inf").rstrip(),
        "Begins at \\data\\\nngram 1=nr\n\\1-grams:\np w\n\\end\\\n" + CLEAN + "a note\n",
        CLEAN.replace("2=2", "2=2\nngram 3=0"),
        CLEAN.replace("2=2", "2=2\nngram 3=0").replace("\\end", "\\3-grams:\n\\end"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_ways_of_saving_a_file_give_one_model(tmp_path, data):
    model = read(tmp_path, data)
    assert model.words == ["<s>", "</s>", "café", "i'd"]
    assert model.cost_of("café", ["<s>"]) == pytest.approx(0.2 * LN10)
    assert model.cost_of("i'd", ["<s>"]) == pytest.approx(1.1 * LN10)
    assert model.cost_of("<s>") == model.cost_of("tea") == math.inf


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", r"my.arpa: is not an ARPA.*lm build"),
        ("hello world\n", "is not an ARPA"),
        (CLEAN.replace("\\end\\", ""), "cut short"),
        (CLEAN[: CLEAN.index("-0.1")], r"my.arpa:11: 1 2-grams follow, but the header says 2"),
        (CLEAN[: CLEAN.index(" i'd")], r"my.arpa:13: expected a log probability, 2 word"),
        (CLEAN.replace("1=4", "1=3"), ":5: 4 1-grams follow, but the header says 3"),
        (CLEAN.replace("2=2", "2=99999999999999"), ":11: 2 2-grams follow"),
        (CLEAN.replace("2=2", "2=two"), ":3: expected 'ngram 2=COUNT'"),
        (CLEAN.replace("ngram 2=2\n", ""), r":10: found \\2-grams: where .* \\end"),
        (CLEAN.replace("2=2", "2=2\nngram 3=1"), r"calls for \\3-grams"),
        ("\\data\\\n\\end\\\n", "no words"),
        ("\\data\\\n" + "".join(f"ngram {n}=1\n" for n in range(1, 99)), "limit of 32"),
        (CLEAN.replace("-0.4", "nan"), ":8: expected a number such as -1.5, not 'nan'"),
        (CLEAN.replace("-0.3", "-0,3"), ":8: expected a number such as -1.5, not '-0,3'"),
        (CLEAN.replace("-0.6", "0.6"), ":9: the log probability is positive"),
        (CLEAN.replace("<s> café", "<s> tea"), ":12: 'tea' is not among the 1-grams"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "gzip"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-8] + bytes(8), "gzip"),
        (b"\x11\0\0\0Darpa Trigram LM\0", "sphinx_lm_convert"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0", "KenLM binary"),
    ],
)
def test_faults_are_named(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, data)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_hold_across_blocks(tmp_path, monkeypatch, end):
    monkeypatch.setattr("harpynet.storage.files._BLOCK_BYTES", 7)
    assert read(tmp_path, CLEAN).counts == [4, 2]
    with pytest.raises(InputError, match=":13: expected a number"):
        read(tmp_path, CLEAN.replace("-0.1", "x").replace("\n", end))


def test_words_may_look_like_numbers_or_hold_odd_spaces(tmp_path):
    words = ["-1.5", "nan", "\\end\\", "no\u00a0break"]
    ngrams = {(word,): (-1, 0) for word in words} | {("nan", "-1.5"): (-0.5, 0)}
    model = load(tmp_path, ngrams)
    assert model.words == words
    assert model.cost_of("-1.5", ["nan"]) == pytest.approx(0.5 * LN10)


def test_the_start_mark_need_not_be_a_unigram(tmp_path):
    model = load(tmp_path, {("a",): (-1, 0), ("<s>", "a"): (-0.5, 0)})
    assert model.cost_of("a", ["<s>"]) == pytest.approx(0.5 * LN10)


def test_the_last_listing_of_a_repeated_ngram_counts(tmp_path, caplog):
    text = CLEAN.replace("2=2", "2=3").replace("\n\\end", "-0.9 <s> café\n\\end")
    assert read(tmp_path, text).cost_of("café", ["<s>"]) == pytest.approx(0.9 * LN10)
    assert "repeat" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_reading_and_writing_keep_every_probability(seed, tmp_path):
    ngrams, rng = random_ngrams(seed), random.Random(seed)
    # A random positive back-off could give a missing history a probability over 1.
    ngrams = {ngram: (log10, -abs(backoff)) for ngram, (log10, backoff) in ngrams.items()}
    first = load(tmp_path, ngrams)
    path = tmp_path / rng.choice(["again.arpa", "again.arpa.gz"])
    write_arpa(first, path)
    assert path.read_bytes().startswith(b"\x1f\x8b") == (path.suffix == ".gz")
    second = read_ngram(path)
    for ngram in rng.choices(list(ngrams), k=15):
        *history, word = *ngram, *rng.choices(first.words, k=rng.randint(0, 2))
        expected = pytest.approx(-LN10 * log10_probability(ngrams, history, word), abs=1e-4)
        assert first.cost_of(word, history) == expected
        assert second.cost_of(word, history) == expected


@pytest.mark.slow
def test_damaged_files_load_or_get_a_clear_error(tmp_path):
    rng, refused = random.Random(0), 0
    for seed in range(300):
        data = bytearray(arpa_text(random_ngrams(seed)).encode())
        place = rng.randrange(len(data))
        data[place : place + rng.randint(0, 3)] = rng.choice(
            [b"", b"\n", b" ", b"A", b"\xff", b"9"]
        )
        try:
            assert not np.isnan(ngram_automaton(read(tmp_path, bytes(data))).final_cost).any()
        except InputError:
            refused += 1
    assert 100 < refused < 300
