import contextlib
import dataclasses
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from damage import damaged_copies
from recordings import COFFEE_GRAMMAR, DIGITS, ORDER, ORDER_TEXT, recognizer

from harpynet.batch import cluster as cluster_module
from harpynet.batch import journal
from harpynet.batch.run import run_batch
from harpynet.corpus.sets import gather_inputs
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, MissingExtraError
from harpynet.recognition.pipeline import Pipeline

pytestmark = pytest.mark.slow

HARPYNET = [sys.executable, "-m", "harpynet"]


def utterances(count):
    return [Utterance(f"u{n}", str([ORDER, DIGITS][n % 2]), ORDER_TEXT) for n in range(count)]


def as_json(results):
    return [result.to_dict() for result in results]


@pytest.fixture
def journals(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache" / "batches"


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that were decoded."""
    names, transcribe = [], Pipeline.transcribe

    def counting(self, path, *arguments, **options):
        names.append(Path(path).name)
        return transcribe(self, path, *arguments, **options)

    monkeypatch.setattr(Pipeline, "transcribe", counting)
    return names


def interrupt(one, batch, after):
    with contextlib.closing(run_batch(one, batch)) as results:
        return list(itertools.islice(results, after))


def test_resuming_decodes_only_what_is_new_or_changed(tmp_path, journals, decoded):
    for n in range(5):
        shutil.copy(ORDER, tmp_path / f"{n}.wav")
    one = recognizer(grammar=COFFEE_GRAMMAR, jobs=1)
    interrupt(one, gather_inputs([tmp_path]), after=4)
    assert as_json(run_batch(one, utterances(1)))  # another batch leaves this one's journal alone
    shutil.copy(DIGITS, tmp_path / "1.wav")
    shutil.copy(DIGITS, tmp_path / "0.flac")  # which changes the id of 0.wav
    (tmp_path / "2.wav").unlink()

    decoded.clear()
    batch = gather_inputs([tmp_path])
    resumed = as_json(run_batch(one, batch, resume=True))
    assert decoded == ["0.flac", "1.wav", "4.wav"]
    assert not list(journals.iterdir())
    assert resumed == as_json(run_batch(one, batch))


def test_resuming_adapts_again_to_a_speaker_who_gained_a_file(journals):
    one = recognizer(grammar=COFFEE_GRAMMAR, jobs=1, adapt=True)
    batch = [dataclasses.replace(u, speaker="s") for u in utterances(3)]
    interrupt(one, batch[:2], after=1)
    assert as_json(run_batch(one, batch, resume=True)) == as_json(run_batch(one, batch))


def test_damage_anywhere_in_a_journal_gives_the_clean_result(journals, decoded):
    one = recognizer(grammar=COFFEE_GRAMMAR, jobs=1)
    batch = [Utterance(f"u{n}", str(ORDER), start=n / 100) for n in range(3)]
    clean = as_json(interrupt(one, batch, after=3))
    (path,) = journals.iterdir()
    decoded.clear()
    for data in damaged_copies(path.read_bytes(), 18):
        path.write_bytes(data)
        assert as_json(run_batch(one, batch, resume=True)) == clean
    assert 18 <= len(decoded) < 2 * 18  # the sound lines were still used


def test_old_journals_go(journals):
    one = recognizer(grammar=COFFEE_GRAMMAR, jobs=1)
    interrupt(one, utterances(2), after=1)
    (recent,) = journals.iterdir()
    os.utime(shutil.copy(recent, journals / "old.jsonl"), (0, 0))
    assert list(run_batch(one, utterances(1), "align"))
    assert list(journals.iterdir()) == [recent]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_keeps_the_finished_results_and_resume_adds_the_rest(tmp_path):
    (tmp_path / "wav.scp").write_text("".join(f"u{n:03} {ORDER}\n" for n in range(150)))
    output = tmp_path / "out.json"
    command = [*HARPYNET, "transcribe", tmp_path, "--grammar", COFFEE_GRAMMAR, "-o", output]
    running = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    while running.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".*.part")):
        time.sleep(0.01)
    running.send_signal(signal.SIGINT)
    assert "Traceback" not in running.communicate()[1]
    assert running.returncode == 130
    assert 0 < len(output.read_text().splitlines()) < 150

    resumed = subprocess.run([*command, "--resume"], capture_output=True, text=True, check=True)
    assert "resuming: 0 " not in resumed.stderr
    assert [json.loads(line)["text"] for line in output.read_text().splitlines()] == [
        ORDER_TEXT
    ] * 150


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as running:
        yield running


@pytest.mark.parametrize("task", ["transcribe", "align"])
def test_a_cluster_gives_what_a_local_run_does(cluster, task):
    one, batch = (
        recognizer(grammar=COFFEE_GRAMMAR),
        [*utterances(6), Utterance("x", "/no/x.wav", "a")],
    )
    remote = run_batch(one, batch, task, scheduler=cluster.scheduler_address)
    assert as_json(remote) == as_json(run_batch(one, batch, task))


def test_a_scheduler_without_workers_is_named(monkeypatch, caplog):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    monkeypatch.setattr(cluster_module, "LOOK_SECONDS", 0.01)
    caplog.set_level("INFO", "harpynet")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **loopback) as empty:
        one = recognizer(grammar=COFFEE_GRAMMAR)
        with pytest.raises(InputError, match="has no workers; start one"):
            list(run_batch(one, utterances(1), scheduler=empty.scheduler_address))
    assert caplog.text.count("waiting for a worker") == 1


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MissingExtraError("neural", "Whisper"), "on a worker, Whisper needs the 'neural' extra"),
        (ModuleNotFoundError("No module named 'soxr'"), "'soxr'.*install the same version"),
    ],
)
def test_what_a_worker_lacks_is_named(cluster, monkeypatch, error, message):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(cluster_module, "_work", fail)
    one = recognizer(grammar=COFFEE_GRAMMAR)
    with pytest.raises(InputError, match=message):
        list(run_batch(one, utterances(1), scheduler=cluster.scheduler_address))


def test_a_worker_that_cannot_import_harpynet_is_named(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "_IMPORT", "import harpynet.missing")
    one = recognizer(grammar=COFFEE_GRAMMAR)
    with pytest.raises(InputError, match=r"the worker at .* cannot run harpynet"):
        list(run_batch(one, utterances(1), scheduler=cluster.scheduler_address))


def test_a_worker_killed_half_way_loses_no_result(cluster):
    import psutil

    one, batch, results = recognizer(grammar=COFFEE_GRAMMAR), utterances(60), []
    for result in run_batch(one, batch, scheduler=cluster.scheduler_address):
        results.append(result)
        if len(results) == 1:
            psutil.Process(cluster.workers[0].pid).kill()
    assert as_json(results) == as_json(run_batch(one, batch))
