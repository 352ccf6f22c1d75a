import contextlib
import random

import pytest
from text_files import write_files

from harpynet.corpus.pairing import read_transcripts
from harpynet.corpus.sets import read_set
from harpynet.errors import InputError
from harpynet.output.writers import render
from harpynet.results.result import Result, Word

FILES = {
    "kaldi": "u1 go left\nu2 a\n",
    "windows": "\ufeff# takes\r\nu1\tgo left \r\n\r\nu2   a",
    "text": "u1: go left\nu2: a\n",
    "trn": ";; comment\ngo left (u1)\na (u2)\n",
    "sphinx": "<s> go left </s> (u1 -4312)\na (u2 -12)\n",
    "ctm": ";; comment\nu1 A 0.50 0.2 left 0.9\nu1 A 0.1 0.3 go\nu2 1 0 1 a\n",
    "json": '{"id": "u1", "text": "go left"}\n{"id": "u2", "text": "a"}\n',
    "nemo": '{"audio_filepath": "x/u1.wav", "text": "go left"}\n{"path": "u2.wav", "text": "a"}',
    "table": "Results\nID;Text\nu1;go left\nu2;a\n",
}


@pytest.fixture
def read(tmp_path):
    def texts(reference, hypothesis, **options):
        write_files(tmp_path, {"ref": reference, "hyp": hypothesis})
        return [
            one.texts for one in read_transcripts(tmp_path / "ref", tmp_path / "hyp", **options)
        ]

    return texts


@pytest.mark.slow
@pytest.mark.parametrize("reference", FILES)
def test_every_format_meets_every_other(read, reference):
    for hypothesis in FILES.values():
        assert read(FILES[reference], hypothesis) == [{"u1": "go left", "u2": "a"}] * 2


@pytest.mark.parametrize("format", ["text", "json", "kaldi", "trn", "ctm"])
def test_what_harpynet_writes_is_read_back(read, format):
    ids = ["my take (1)", "my_take_(1)", "café/ü", "100% sure", ";; x", "# 1", "a\nb", "a: b"]
    results = [Result(id=key, words=(Word(f"w{n}", 0.1, 0.4),)) for n, key in enumerate(ids)]
    reference = "".join(render(result, "json") for result in results)
    wanted, heard = read(reference, "".join(render(result, format) for result in results))
    assert wanted == heard == {key: f"w{n}" for n, key in enumerate(ids)}


def test_plain_lines_keep_empty_and_one_letter_transcripts(read):
    assert read("the cat\n\nb\n\nc\n\n\n", "\nuh\nb\n\nd") == [
        {"1": "the cat", "2": "", "3": "b", "5": "c"},
        {"1": "", "2": "uh", "3": "b", "5": "d"},
    ]


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [("a b c d e", "d e x y z"), ("yes\nno", "yes\nno"), ("1 4 7\n1 2", "1 4 7\n2 2")],
)
def test_first_words_are_not_mistaken_for_ids(read, reference, hypothesis):
    wanted, _ = read(reference, hypothesis)
    assert list(wanted.values()) == reference.split("\n")


@pytest.mark.parametrize("ids", [("1", "2"), ("a", "b"), ("017", "004"), ("x/one", "x/two")])
def test_ids_are_known_by_their_shape_or_by_counting(read, ids):
    lines = "{} go left\n{} stop\n".format(*ids)
    assert tuple(read(lines, lines)[0]) == ids


@pytest.mark.parametrize("lines", ["7 apples\n12 pears\n", "1 4 7\n2 5 5\n"])
def test_a_leading_number_is_not_silently_dropped(read, lines):
    with pytest.raises(InputError, match="could be an id or a word"):
        read(lines, lines)


def test_a_very_long_trn_line_is_still_trn(read):
    assert list(read("word " * 50_000 + "(talk)", "word (talk)")[0]) == ["talk"]


def test_spoken_digits_are_not_mistaken_for_ctm(read):
    assert read("u1 1 2 3 4\n", "u1 1 2 3 5\n")[0] == {"u1": "1 2 3 4"}


def test_ids_that_could_be_words_need_the_format_named(read):
    files = "order a latte\nintro hello\n", "order a mocha\nintro hello\n"
    with pytest.raises(InputError, match="ref:1: 'order' could be an id or a word"):
        read(*files)
    assert read(*files, format="kaldi")[1] == {"order": "a mocha", "intro": "hello"}
    assert read(*files, format="lines")[1] == {"1": "order a mocha", "2": "intro hello"}
    assert read(files[0], "intro hi\n")[1] == {"intro": "hi"}
    assert read("a latte (order)\n", "order a mocha\n")[1] == {"order": "a mocha"}


def test_whole_files(read):
    assert read("one\ntwo\n", "one two", format="whole") == [{"1": "one\ntwo\n"}, {"1": "one two"}]


def test_ctm_channels_stay_apart(read):
    wanted, _ = read("call A 0.0 1.0 hello\ncall B 0.5 1.0 hi\n", "call-A hello\n")
    assert wanted == {"call-A": "hello", "call-B": "hi"}


def test_a_failed_decoding_is_a_missing_hypothesis(read):
    failed = render(Result(id="u2", status="error", message="unreadable"), "json")
    assert read(FILES["kaldi"], failed)[1] == {}
    assert read(FILES["kaldi"], "")[1] == {}


@pytest.mark.parametrize(
    ("reference", "hypothesis", "message"),
    [
        ("u1 a\n", "u1 a\nu9 b\n", "hyp: the reference has no utterance 'u9'"),
        ("u1 a\n", "u1 a\nu1 b\n", "hyp:2: the id 'u1' is repeated"),
        ("u1 a\nu1 b\n", "u1 a\n", "ref:2: the id 'u1' is repeated"),
        ("u1 the cat\n", "the cat\n", "hyp: no line starts with an id"),
        ("the cat\nthe dog\n", "the cat\n", "hyp: ends at line 1"),
        ("a (u1)\nb (u2)\nc\n", "a (u1)\n", "ref:3: the line has no"),
        ("u1 ha (laughs)\n", "u1 ha\n", "both ends"),
        ("u1,go left\nu2,go on\n", "u1,go left\n", "add a header"),
        ("{ a / b (u1)\n", "a (u1)\n", "ref:1: a { is never closed"),
        ("{ a / } (u1)\n", "a (u1)\n", "ref:1: an alternative is empty"),
        ("{ " * 30 + "a / b" + " }" * 30 + " (u1)\n", "a (u1)\n", "20 deep"),
        ("a (u1)\n", "u1 1 0.0 1.0 a\nu1 1 0.0 1.0 a\nu1 1 * * <ALT_BEGIN>", "not in ctm"),
        ("t A s 0.5 2.0 a\nt A s 3.5 1.0 b\n", "t A 0.5 1.0 a\n", "ref:2: it starts at 3.5"),
        ("t A s 0.5 2.0 a\n", "x A 0.5 1.0 a\n", "has no utterance 'x A'"),
        ("t A s 0.5 2.0 a\n", "t A 0.5 1.0 a\nt B 0.5 1.0 a\n", "has no utterance 't B'"),
        ("u1 a\n", "u1 1 0.0 1.0 two words\n", "hyp:1: write an id"),
        ("u1 a\n", '{"id": "u1", "output": "a"}\n', "hyp: has no 'text'"),
        ("", "u1 a\n", "ref: holds no transcripts"),
        ("\n", "\n", "ref: holds no transcripts"),
    ],
)
def test_what_could_be_misread_is_refused(read, reference, hypothesis, message):
    with pytest.raises(InputError, match=message):
        read(reference, hypothesis)


@pytest.mark.slow
def test_damaged_files_raise_nothing_but_input_errors(read, tmp_path):
    rng = random.Random(0)
    seeds = [*FILES.values(), "a { b / @ } (c) (u1)\n", "u1 A s 0.0 2.5 <o> { go / no } left\n"]
    seeds += ["1\n00:00:01,000 --> 00:00:02,000\ngo\n", "u1|Go|go\nu2|A|a\n"]
    seeds += ['path,text,start,end,channel\nu1.wav,"go",0:01,2.5,1\n']
    pieces = [*'\n\t "(),;:|{}[]%.-/\\9é²\r', "", "null", "\\u0000", "\\ud800", "1e99"]

    def damaged():
        text = list(rng.choice(seeds))
        for _ in range(rng.randint(0, 3)):
            text[rng.randrange(len(text))] = rng.choice(pieces)
        return "".join(text)

    readable = 0
    for _ in range(500):
        with contextlib.suppress(InputError):
            wanted, heard = read(damaged(), damaged())
            assert heard.keys() <= wanted.keys()
            readable += 1
        with contextlib.suppress(InputError):
            assert all(one.id for one in read_set(tmp_path / "ref"))
    assert readable > 50
