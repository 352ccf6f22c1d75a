"""`--by` and `--max-wer`."""

import csv
import json

import pytest
from text_files import write_files

TABLE = """id,text,Accent,age,old,new
a,go left now,irish,9,go left now,go left now
b,go right,=scots,30,go,go right
c,stop,irish,,top,top
d,wait a bit please,,100,wait a bit please,wait a bit please
"""


@pytest.fixture
def run(harpynet_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"t.csv": TABLE}))
    return lambda arguments: harpynet_cli(*arguments.split())


def test_each_value_of_a_column_gets_its_figures(run):
    record = json.loads(run("score t.csv --hyp-column old --by accent --by age --json").stdout)
    groups = record["by"]["accent"]
    assert {value: (own["errors"], own["words"]) for value, own in groups.items()} == {
        "=scots": (1, 2),
        "irish": (1, 4),
        "(none)": (0, 4),
    }
    assert list(record["by"]["age"]) == ["9", "30", "100", "(none)"]
    lines = run("score t.csv --hyp-column old --by accent").stdout.splitlines()
    assert lines[-2].split()[:4] == ["irish", "2", "4", "25.00%"]


def test_systems_are_compared_within_each_value(run):
    printed = run("score t.csv --hyp-column old --hyp-column new --by accent --table csv").stdout
    rows = list(csv.DictReader(printed.splitlines()))
    assert [(r["value"], r["system"], r["wer_difference"]) for r in rows[:4]] == [
        ("", "old", ""),
        ("", "new", "-0.1"),
        ("'=scots", "old", ""),
        ("'=scots", "new", "-0.5"),
    ]


@pytest.mark.parametrize("reference", ["k", "k/text"])
def test_a_kaldi_folders_columns_are_its_files(run, tmp_path, reference):
    files = {
        "k/wav.scp": "u1 a.wav\nu2 b.wav\n",
        "k/text": "u1 go\nu2 stop\n",
        "k/utt2spk": "u1 ann\nu2 bob\n",
        "k/spk2gender": "ann f\nbob m\n",
        "k/utt2room": "u1 hall\nu2 hall\n",
        "hyp": "u1 go\nu2 top\n",
    }
    write_files(tmp_path, files)
    by = json.loads(run(f"score {reference} hyp --by gender --by room --by speaker --json").stdout)
    assert {name: {v: own["wer"] for v, own in one.items()} for name, one in by["by"].items()} == {
        "gender": {"f": 0, "m": 1},
        "room": {"hall": 0.5},
        "speaker": {"ann": 0, "bob": 1},
    }


def test_a_mistake_is_found_before_any_decoding(run, tmp_path):
    write_files(tmp_path, {"s.jsonl": '{"path": "a.wav", "slots": {"a": "b"}, "accents": "x"}'})
    wrong = run("evaluate s.jsonl --by accent --model no-such")
    assert (wrong.exit_code, "choose from 'path', 'accents'" in wrong.stderr) == (1, True)
    assert "only slots" in run("evaluate s.jsonl --max-wer 5 --model no-such").stderr


@pytest.mark.parametrize(
    ("limit", "status"),
    [("20", 0), ("20%", 0), ("19.99", 3), ("0", 3), ("nan", 2), ("-1", 2), ("few", 2)],
)
def test_the_limit_decides_the_status(run, limit, status):
    gated = run(f"score t.csv --hyp-column new --hyp-column old --json --max-wer {limit}")
    assert gated.exit_code == status
    if status == 3:
        assert json.loads(gated.stdout)["second"]["wer"] == 0.2
        assert "old: its WER of 20% is over" in gated.stderr


def test_a_wer_that_equals_the_limit_passes(run, tmp_path):
    write_files(tmp_path, {"ref": "u1" + " a" * 100, "hyp": "u1" + " a" * 93})
    assert run("score ref hyp --max-wer 7").exit_code == 0
