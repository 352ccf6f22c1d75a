"""Python gives what the commands give, from every layout of a set, alone or beside others."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, RATE, recognizer, samples_of
from text_files import write_files

import harpynet

pytestmark = pytest.mark.slow

# Every clip says DIGITS_TEXT, or its end. So there are three errors in thirteen words.
ROWS = [
    ("a", "Four two seven, one nine.", "irish"),
    ("b", "four two six one nine", "irish"),
    ("c", "seven one nine", "scots"),
]
OPTIONS = ("--grammar", DIGITS_GRAMMAR, "-j1")
FIGURES = ("wer", "cer", "wer_interval", "errors", "words", "confusions", "by")


@pytest.fixture(scope="module")
def digits():
    return recognizer(grammar=DIGITS_GRAMMAR, jobs=1)


@pytest.fixture
def layouts(tmp_path, monkeypatch):
    def lines(form, header=""):
        return header + "".join(form.format(*row) + "\n" for row in ROWS)

    files = {
        "kaldi/wav.scp": lines("{0} ../cv/clips/{0}.wav"),
        "kaldi/text": lines("{0} {1}"),
        "kaldi/utt2accent": lines("{0} {2}"),
        "nemo.json": lines(
            '{{"audio_filepath": "cv/clips/{0}.wav", "text": "{1}", "accent": "{2}"}}'
        ),
        "cv/test.tsv": lines("x\t{0}.wav\t{1}\t{2}", "client_id\tpath\tsentence\taccent\n"),
        "hub/test/metadata.csv": lines('{0}.wav,"{1}",{2}', "file_name,transcription,accent\n"),
    }
    monkeypatch.chdir(write_files(tmp_path, files))
    Path("cv/clips").mkdir()
    for key, *_ in ROWS:
        for folder in "cv/clips", "hub/test":
            shutil.copy(DIGITS, f"{folder}/{key}.wav")
    return ["kaldi", "nemo.json", "cv", "hub"]


def as_parquet_shards(folder):
    pa = pytest.importorskip("pyarrow", reason="needs the parquet extra")
    pq = pytest.importorskip("pyarrow.parquet")
    rows = [
        {"audio": {"bytes": DIGITS.read_bytes(), "path": f"{key}.wav"}, "text": text, "accent": own}
        for key, text, own in ROWS
    ]
    Path(folder, "data").mkdir(parents=True)
    for n, shard in enumerate([rows[:2], rows[2:]]):
        pq.write_table(pa.Table.from_pylist(shard), f"{folder}/data/test-0000{n}-of-00002.parquet")
    return folder


def figures(record):
    return {key: record[key] for key in FIGURES}


def test_every_layout_gives_the_same_in_the_shell_in_python_and_on_dask(
    layouts, digits, harpynet_cli
):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    found = []
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        for data in [*layouts, as_parquet_shards("packed")]:
            for scheduler in None, cluster.scheduler_address:
                more = ["--scheduler", scheduler] if scheduler else []
                run = harpynet_cli("evaluate", data, *OPTIONS, "--by", "accent", "--json", *more)
                score = harpynet.evaluate(harpynet.read_set(data), digits, scheduler=scheduler)
                found += [json.loads(run.stdout), harpynet.compare([score]).to_dict(by=["accent"])]
    assert (found[0]["errors"], found[0]["words"], len(found)) == (3, 13, 20)
    assert found[0]["by"]["accent"]["scots"]["insertions"] == 2
    assert all(figures(record) == figures(found[0]) for record in found)


def test_explain_and_tune_give_what_their_commands_print(layouts, digits, harpynet_cli):
    analysis = harpynet.explain("kaldi", digits)
    printed = json.loads(harpynet_cli("explain", "kaldi", *OPTIONS, "--json").stdout)
    assert json.loads(json.dumps(analysis.to_dict())) == printed
    assert analysis.wer == harpynet.evaluate("kaldi", digits).wer == 3 / 13
    assert analysis.score.by("accent")["irish"].errors == 1
    assert "<td" in analysis._repr_html_()

    held = {"beam": 90, "max_active": 500, "lm_weight": 2, "word_penalty": 0}
    tuning = harpynet.tune("kaldi", digits.with_options(**held), output="python.json")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in held.items()]
    harpynet_cli("tune", "kaldi", *OPTIONS, *flags, "-o", "shell.json")
    assert json.loads(Path("python.json").read_text()) == json.loads(Path("shell.json").read_text())
    assert harpynet.evaluate("kaldi", digits.with_options(**tuning.after)).wer == tuning.rates[1]
    assert "lm-weight" in tuning._repr_html_()


def test_transcribe_all_keeps_the_order_and_goes_on_after_a_bad_input(layouts, digits):
    seen, utterances = [], harpynet.read_set("cv")
    inputs = [DIGITS, "gone.wav", "hub/test", utterances[1]]
    results = digits.with_options(jobs=2).transcribe_all(inputs, on_result=seen.append)
    assert [one.id for one in results] == ["digits", "gone", "a", "b", "c", "b-2"]
    assert [one.text for one in results] == [DIGITS_TEXT, "", *[DIGITS_TEXT] * 4]
    assert (results[1].status, seen) == ("error", results)
    assert harpynet.score(utterances, digits.transcribe_all(utterances)).errors == 3
    assert "no such file" in results._repr_html_()
    with pytest.raises(harpynet.OptionError, match="give samples to transcribe"):
        digits.transcribe_all([samples_of(DIGITS)])


def test_each_model_has_its_own_speed_and_memory_and_others_join_them(layouts, harpynet_cli):
    earlier = harpynet_cli("evaluate", "kaldi", *OPTIONS, "--json").stdout
    write_files(Path(), {"earlier.json": earlier, "other.txt": "a 42719\nb 42619\nc 719\n"})
    ballast = np.ones(150_000_000)  # this process's 1.2 GB are no part of a model's memory
    models = "--model", "en-us-hybrid", "--model", "en-us"
    run = harpynet_cli(
        "evaluate", "kaldi", "earlier.json", "other.txt", *models, *OPTIONS, "--table", "csv"
    )
    rows = {row["system"]: row for row in csv.DictReader(run.stdout.splitlines())}
    assert list(rows) == ["earlier.json:en-us", "other.txt", "en-us-hybrid", "en-us"]
    assert [row["errors"] for row in rows.values()] == ["3", "0", "3", "3"]
    assert rows["other.txt"]["peak_megabytes"] == rows["other.txt"]["real_time_factor"] == ""
    for name in models[1::2]:
        assert 50 < float(rows[name]["peak_megabytes"]) < ballast.nbytes / 2e6
        assert float(rows[name]["real_time_factor"]) > 0
    assert float(rows["en-us"]["peak_megabytes"]) < float(rows["en-us-hybrid"]["peak_megabytes"])
    stored = json.loads(earlier)["peak_megabytes"]
    assert float(rows["earlier.json:en-us"]["peak_megabytes"]) == stored
    assert json.loads(harpynet_cli("score", "cv", "earlier.json", "--json").stdout)["errors"] == 3


def test_a_report_with_no_hypotheses_is_refused(layouts, harpynet_cli):
    stored = Path(__file__).parents[1] / "stored" / "outputs-1" / "evaluate.json"
    assert "--save-hyp" in harpynet_cli("score", "kaldi", stored).stderr


def test_another_engines_whole_recording_joins_a_set_of_segments(tmp_path, harpynet_cli):
    soundfile.write(tmp_path / "talk.wav", np.tile(samples := samples_of(DIGITS), 2), RATE)
    middle = len(samples) / RATE
    table = f"path,start,end,text\ntalk.wav,0,{middle},42719\ntalk.wav,{middle},,42718\n"
    write_files(tmp_path, {"set.csv": table, "other": "talk 42719 42718\n"})
    run = harpynet_cli("evaluate", tmp_path / "set.csv", tmp_path / "other", *OPTIONS, "--json")
    other, ours = json.loads(run.stdout)["systems"]
    assert (other["errors"], other["words"], ours["words"], ours["missing"]) == (0, 2, 2, [])
    assert [one["reference"] for one in ours["confusions"]] == ["42718"]


def test_the_gate_of_evaluate_and_a_recording_that_cannot_be_read(layouts, harpynet_cli):
    statuses = [
        harpynet_cli("evaluate", "cv", *OPTIONS, "--max-wer", p).exit_code for p in (23, 24)
    ]
    Path("cv/clips/a.wav").unlink()
    statuses += [
        harpynet_cli("evaluate", "cv", *OPTIONS, "--max-wer", p).exit_code for p in (24, 99)
    ]
    assert statuses == [3, 0, 3, 1]


def test_no_output_takes_the_place_of_an_input(layouts, digits):
    before, grammar = Path("nemo.json").read_text(), shutil.copy(DIGITS_GRAMMAR, "own.jsgf")
    for write in (
        lambda: harpynet.evaluate("nemo.json", digits, save_hyp="nemo.json"),
        lambda: harpynet.evaluate(harpynet.read_set("nemo.json"), digits, save_hyp="nemo.json"),
        lambda: harpynet.evaluate_models("cv", ["en-us"], grammar=grammar, save_hyp=grammar),
        lambda: harpynet.explain("nemo.json", digits, html="nemo.json"),
        lambda: harpynet.tune("nemo.json", digits, output="nemo.json"),
    ):
        with pytest.raises(harpynet.OptionError, match="is an input"):
            write()
    assert Path("nemo.json").read_text() == before


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_several_models_do_not_wait_on_one_pipe(layouts):
    os.mkfifo("names")
    with pytest.raises(harpynet.OptionError, match="save it as a file"):
        harpynet.evaluate_models("cv", ["en-us", "en-us-hybrid"], hotwords=Path("names"))


def test_utterances_may_be_made_by_hand(digits):
    assert harpynet.evaluate([harpynet.Utterance("a", DIGITS, "42719")], digits).wer == 0
    with pytest.raises(harpynet.OptionError):
        digits.transcribe_all(DIGITS, channel=0)
