import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from harpynet.errors import InputError, OptionError
from harpynet.output.file_names import file_names
from harpynet.output.writers import open_output, render
from harpynet.results.result import Alternative, Phone, Result, Tag, Word

GO = Word("go", 0.1, 0.3, 0.9, (Phone("G", 0.1, 0.2), Phone("OW", 0.2, 0.3)))
FIRST = Result(id="s_a b", path="a.wav", duration=1.0, words=(GO, Word("on", 0.3, 0.75, 0.5)))
SILENT = Result(id="s_c", status="no-speech", duration=1.0)
FAILED = Result(id="s_d", status="error", message="unreadable")
RESULTS = [FIRST, SILENT, FAILED]


def write(format, destination, results=RESULTS, bare=False):
    with open_output(format, destination, [result.id for result in results], bare) as output:
        for result in results:
            output.write(result)


@pytest.mark.parametrize(
    ("format", "bare", "expected"),
    [
        (None, True, "go on\n\n"),
        ("text", False, "s_a b: go on\ns_c: \n"),
        ("kaldi", True, "s_a%20b go on\ns_c\n"),
        ("trn", False, "go on (s_a%20b)\n(s_c)\n"),
        ("ctm", False, "s_a%20b 1 0.100 0.200 go 0.900\ns_a%20b 1 0.300 0.450 on 0.500\n"),
    ],
)
def test_line_formats(capsys, format, bare, expected):
    write(format, None, bare=bare)
    assert capsys.readouterr().out == expected


def test_json_follows_the_suffix_and_keeps_errors(tmp_path):
    odd = Result(id="a\u2028\udcff")
    write(None, tmp_path / "out.JSONL", [*RESULTS, odd])
    lines = (tmp_path / "out.JSONL").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line) for line in lines] == [one.to_dict() for one in [*RESULTS, odd]]


def test_a_result_survives_its_json():
    full = replace(
        FIRST,
        cost=12.5,
        confidence=0.75,
        tags=(Tag("a", "1"), Tag("a", "2")),
        alternatives=(Alternative("go on", 12.5),),
        warnings=("clipped",),
    )
    for result in (full, SILENT, FAILED):
        assert Result.from_dict(json.loads(render(result, "json"))) == result
    record = replace(full, utterances=(FIRST, replace(SILENT, start=7.3))).to_dict()
    assert Result.from_dict(record).to_dict() == record


@pytest.mark.parametrize("change", [{"words": 3}, {"status": "fine"}, {"id": 1}, {"tags": [{}]}])
def test_a_foreign_record_is_refused(change):
    with pytest.raises(InputError, match="not a result"):
        Result.from_dict(FIRST.to_dict() | change)


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
@pytest.mark.parametrize(
    ("format", "kind", "reference"),
    [
        ("trn", "trn", "go home (s_a%20b)\nstop (s_c)\n"),
        ("ctm", "stm", "s_a%20b 1 s 0 1 go home\ns_c 1 s 0 1 stop\n"),
    ],
)
def test_sclite_reads_trn_and_ctm(tmp_path, format, kind, reference):
    write(format, tmp_path / "hyp")
    (tmp_path / "ref").write_text(reference)
    command = f"sctk sclite -r ref {kind} -h hyp {format} -i spu_id -o pralign stdout"
    report = subprocess.run(
        command.split(), cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    assert re.findall(r"\(#C #S #D #I\) (.*)", report) == ["1 1 0 0", "0 0 1 0"]


def test_documents_go_in_a_folder(tmp_path):
    write("textgrid", tmp_path / "new" / "grids")
    names = sorted(path.name for path in (tmp_path / "new" / "grids").iterdir())
    assert names == ["s_a b.TextGrid", "s_c.TextGrid"]
    write("srt", tmp_path, [FIRST])
    write(None, tmp_path / "one.srt", [FIRST])
    assert (tmp_path / "s_a b.srt").read_text() == (tmp_path / "one.srt").read_text() != ""


def test_file_names_are_safe_and_distinct():
    ids = ["../x", "/x", "_x", "X/y", "x_Y", "NUL", "", "-rf", "é" * 300, "é" * 301, "café"]
    names = file_names(ids)
    assert names[:8] == ["_._x", "_x", "_x-2", "X_y", "x_Y-2", "_NUL", "_", "_rf"]
    assert names[8:] == ["é" * 100, "é" * 100 + "-2", "café"]


@pytest.mark.parametrize(
    ("format", "name", "error"),
    [
        ("srt", None, OptionError),
        (None, "all.vtt", OptionError),
        ("srt", "file", OptionError),
        (None, "all.CSV", OptionError),
        ("srt", "all.docx", OptionError),
        ("yaml", "out", OptionError),
        ("text", "no/such/out.txt", InputError),
        ("srt", "file/below", InputError),
    ],
)
def test_a_bad_destination_is_refused_before_any_work(tmp_path, format, name, error):
    (tmp_path / "file").touch()
    with pytest.raises(error), open_output(format, name and tmp_path / name, ["a", "b"], False):
        pytest.fail("the output was opened")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.parametrize(
    ("results", "stop", "expected"),
    [
        ([FIRST], KeyboardInterrupt, "go on\n"),
        ([], KeyboardInterrupt, "old"),
        ([FIRST], OSError, "old"),
    ],
)
def test_a_file_is_whole_or_untouched(tmp_path, results, stop, expected):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(stop), open_output(None, path, ["a", "b"], True) as output:
        for result in results:
            output.write(result)
        assert path.read_text() == "old"
        raise stop
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.txt": expected}


def test_nothing_but_failures_leaves_no_file(tmp_path):
    write("kaldi", tmp_path / "out", [FAILED])
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_failed_write_names_the_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with (
        pytest.raises(InputError, match="pipe: cannot be written"),
        open_output("text", pipe, ["a"], False) as output,
    ):
        os.close(reader)
        output.write(FIRST)


def test_render_names_the_formats_that_it_has():
    with pytest.raises(OptionError, match="no format 'docx'; give one of text, json"):
        render(Result(), "docx")
