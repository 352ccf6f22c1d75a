"""Text files as people save them, and those that are too large."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import harpynet
from harpynet import InputError
from harpynet.corpus.utterance import ids_for_paths, plain_id
from harpynet.language.grammar.lists import checked_lists
from harpynet.language.hotwords import checked_hotwords
from harpynet.language.keywords import checked_phrases
from harpynet.storage.archive import read_arrays
from harpynet.storage.files import Limits, decode_text, read_text

AUDIO = Path(__file__).parents[2] / "samples" / "dictation.wav"
WESTERN = ["é", "Zoë", "où\n", "sì\n", "Öl\n", "señor\n", "don’t", "“Stop”…\n", "été\nélève\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", [*WESTERN, "yes\n" * 50_000 + "café\n"], ids=range(10))
def test_windows_encodings(text, encoding):
    assert decode_text(text.replace("\n", "\r\n").encode(encoding), "a.txt") == text


@pytest.mark.parametrize("text", ["ðə ð ə\nθɪŋ θ ɪ ŋ\n", "€€ §§ ¿¿", "è", "да", "はい", "🙂"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_unicode_is_read_however_unlike_prose_it_is(text, encoding):
    mark = "\ufeff" * (encoding != "utf-8")
    assert decode_text((mark + text).encode(encoding), "a.txt") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("включи свет на кухне\nвыключи телевизор\n", "cp1251"),
        ("άναψε το φως στην κουζίνα\nκλείσε την πόρτα\n", "cp1253"),
        ("台所の電気をつけて。\n", "cp932"),
        ("打开厨房的灯\n关闭客厅的电视\n", "gbk"),
        ("yes\nno\n", "utf-16-le"),  # with no byte order mark
    ],
)
def test_other_encodings_are_refused(text, encoding):
    with pytest.raises(InputError, match=r"a.txt: is not UTF-8.*save it as UTF-8"):
        decode_text(text.encode(encoding), "a.txt")


def test_only_a_guess_gets_a_warning(caplog):
    decode_text("café".encode("utf-16"), "a.txt")
    assert not caplog.text
    decode_text("café".encode("cp1252"), "a.txt")
    assert "a.txt: is read as Windows-1252" in caplog.text


def test_control_characters_are_dropped():
    assert decode_text(b"\x1b[1;31mred\x1b[0m\x07\tlamp\r\x1a", "a.txt") == "red\tlamp\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("end", ["\n", "\r"])
def test_limits_are_exact(tmp_path, pack, end):
    def read(*lengths):
        (tmp_path / "a").write_bytes(pack(end.join("x" * n for n in lengths).encode()))
        return read_text(tmp_path / "a", Limits("a test", 30, 10))

    assert len(read(8, 10, 10)) == 30
    with pytest.raises(InputError, match="larger than the limit of 30 bytes for a test"):
        read(9, 10, 10)
    for lengths in [11], [3, 11], [9, 11, 2]:
        with pytest.raises(InputError, match="a line longer than the limit of 10 bytes"):
            read(*lengths)


# The cap is on what a reader adds to the memory of its imports.
CAPPED = """
import pathlib, resource, sys
import harpynet
from harpynet.storage.archive import read_arrays
from harpynet.corpus.sets import read_set
from harpynet.language.grammar.lists import ValueList
from harpynet.language.grammar.grammar import read_grammar
from harpynet.language.hotwords import checked_hotwords
from harpynet.language.keywords import checked_phrases
from harpynet.language.ngram.reader import read_ngram
from harpynet.language.ngram.sentences import read_lines
from harpynet.lexicon.reader import read_lexicon

held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 300 * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
short = [read_grammar, read_lexicon, read_ngram, ValueList.from_file, checked_hotwords,
         lambda path: checked_phrases("keywords", path)]
every = [*short, read_set, lambda path: list(read_lines([path]))]
for path, readers in zip(sys.argv[1:], [every, short, [read_arrays], short[1:]]):
    for read in readers:
        try:
            read(pathlib.Path(path))
        except harpynet.InputError as error:
            print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_huge_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    bomb, line, arrays = tmp_path / "bomb.jsonl", tmp_path / "line.txt", tmp_path / "bomb.npz"
    bomb.write_bytes(gzip.compress(b"a AH\n" * 800_000) * 1000)  # 4 GB
    line.write_text("go on " * 1_400_000)
    np.savez_compressed(arrays, a=np.zeros(320 * 10**6, np.uint8))
    command = [sys.executable, "-c", CAPPED, bomb, line, arrays, "/dev/zero"]
    messages = subprocess.check_output(command, text=True).splitlines()
    assert len(messages) == 8 + 6 + 1 + 5
    assert [message for message in messages if "the limit of" not in message] == []


def test_an_archive_packed_in_a_way_that_has_no_bound_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_BZIP2) as archive:
        np.save(member := io.BytesIO(), np.zeros(3))
        archive.writestr("a.npy", member.getvalue())
    with pytest.raises(InputError, match="not written by harpynet"):
        read_arrays(tmp_path / "a.npz")


def values_in(path, text):
    path.write_text(text, "utf-8")
    ((_, values),) = checked_lists({"room": path})
    return [value for _, value in values.meanings()]


@pytest.mark.parametrize(
    "text",
    [
        "Room\nden\nhall",
        "Name\nden\nhall",
        "den,\nhall",
        '"den";\n;\n"hall";',
        "Up:\nden\nDown:\nhall",
    ],
)
def test_a_lists_headers_and_commas_are_no_values(tmp_path, text):
    assert values_in(tmp_path / "a.txt", text) == ["den", "hall"]


def test_a_value_may_have_a_comma(tmp_path):
    assert values_in(tmp_path / "a.txt", '"Smith, Jo"') == ["Smith, Jo"]
    assert values_in(tmp_path / "a.txt", "Hey\nHello, Dolly\nHelp")[1] == "Hello, Dolly"


@pytest.mark.parametrize(
    "text",
    ["kitchen, hall, living room", "Rooms:\nden; hall; loft", "a, b, c,\nd, e", "厨房、客厅、卧室"],
)
def test_entries_on_one_line_are_not_taken_for_one(tmp_path, text):
    path = tmp_path / "a.txt"
    with pytest.raises(InputError, match="several entries"):
        values_in(path, text)
    for read in harpynet.read_grammar, checked_hotwords, lambda file: checked_phrases("it", file):
        with pytest.raises(InputError, match="several"):
            read(path)


def test_a_message_quotes_only_the_start_of_a_long_token():
    for rules in "public <a> = <{}>;", "public <a> = {} | /2/ b;", "import <{}.*>;":
        with pytest.raises(InputError) as refusal:
            harpynet.Grammar.from_text("#JSGF V1.0; grammar g;" + rules.format("x" * 100_000))
        assert len(str(refusal.value)) < 400
    assert len(str(harpynet.Grammar.from_text("go").match("go " + "x" * 100_000))) < 400


def test_a_name_that_is_not_utf8_has_one_id_in_every_format():
    (key,) = ids_for_paths(["caf\udce9.wav"])
    result = harpynet.Result(id=key)
    in_json = json.loads(harpynet.render(result, "json"))["id"]
    assert in_json == harpynet.render(result, "kaldi").strip() == "caf%E9"
    assert plain_id("caf\udce9") == plain_id(r"caf\udce9") == plain_id(key) != plain_id("caf\udce8")


@pytest.mark.slow
class TestAligning:
    @pytest.fixture(scope="class")
    @classmethod
    def recognizer(cls):
        return harpynet.Recognizer(model="en-us")

    @pytest.mark.parametrize("before", ["", "1\n00:00:01,000 --> 00:00:02,000\n"])
    def test_no_escape_reaches_an_output(self, recognizer, before):
        text = before + "We are \x1b[31mgoing\x1b[0m to the mar\x1bket\x07 this afternoon.\n"
        result = recognizer.align(AUDIO, text)
        assert result.text == "we are going to the market this afternoon"
        assert text[slice(*result.words[2].span)] == "going"
        for format in "srt", "vtt", "textgrid", "ctm", "text":
            assert not {"\x1b", "\x07"} & set(harpynet.render(result, format))

    def test_substation_gives_its_cues(self, recognizer):
        cue = r"Dialogue: 0,0:00:09.00,0:00:12.00,A,,0,0,0,,{\i1}We are going\Nto the market"
        result = recognizer.align(
            AUDIO, f"[Script Info]\nTitle: Film\n[Events]\n{cue} this afternoon"
        )
        assert result.text == "we are going to the market this afternoon"
        assert not result.unspoken
        assert "\nWe are going\nto the market this afternoon\n" in harpynet.render(result, "srt")

    def test_a_long_word_is_named_by_its_start(self, recognizer):
        result = recognizer.align(AUDIO, f"We are going {'x' * 100_000} to the market")
        assert 0 < len("".join(result.warnings)) < 500

    @pytest.mark.parametrize("end", [" ", "\n"])
    def test_a_text_far_too_long_for_its_audio_is_refused(self, recognizer, end):
        with pytest.raises(InputError, match="passes the limit of 1,0"):
            recognizer.align(AUDIO, f"go on{end}" * 1_400_000)
