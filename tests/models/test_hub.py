import errno
import hashlib
import logging
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from mock_hub import COMMIT

from harpynet.models.hub import Pinned, Snapshot
from harpynet.models.transfer import DiskError, File, UnreachableError

FILES = {"config.json": b"{}", "model.safetensors": random.Random(0).randbytes(2_000_000)}
PINS = {name: File(hashlib.sha256(data).hexdigest(), len(data)) for name, data in FILES.items()}
TOY = Pinned("toy", "maker/toy-1", COMMIT, PINS)
PROGRAM = [sys.executable, "-c", f"from harpynet.models.hub import *; {TOY!r}.fetch()"]


@pytest.fixture
def hub(mock_hub):
    mock_hub.files |= FILES
    return mock_hub


@pytest.fixture
def impatient(hub, monkeypatch):
    for name in "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT":
        monkeypatch.setattr(huggingface_hub.constants, name, 1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_first_use_says_so_and_a_later_one_makes_no_request(hub, caplog):
    caplog.set_level(logging.INFO, "harpynet")
    assert not TOY.is_here and not hub.requests
    assert contents(TOY.fetch()) == FILES
    hub.requests.clear()
    assert TOY.is_here and contents(TOY.fetch()) == FILES and not hub.requests
    said = [record.message for record in caplog.records if record.name.startswith("harpynet")]
    assert said == [f"downloading toy (2 MB) from 127.0.0.1:{hub.server_port}/maker/toy-1"]


def test_a_terminal_gets_a_bar(hub, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    TOY.fetch()
    assert "2.0/2.0 MB" in capsys.readouterr().err


def test_the_cache_is_shared_with_the_hubs_own_client(hub):
    theirs = huggingface_hub.hf_hub_download(TOY.repository, "model.safetensors", revision=COMMIT)
    ours = TOY.fetch()
    assert ours == Path(theirs).parent and hub.downloads.count("model.safetensors") == 1
    found = huggingface_hub.try_to_load_from_cache(TOY.repository, "config.json", revision=COMMIT)
    assert found == str(ours / "config.json")
    assert not huggingface_hub.scan_cache_dir(hub.cache).warnings


@pytest.mark.slow
def test_the_hub_is_asked_for_the_files_and_told_nothing_more(hub):
    subprocess.run(PROGRAM, check=True)
    assert {name for _, name in hub.requests} == set(FILES)
    assert not any("torch" in headers["User-Agent"] for headers in hub.headers)
    assert [path.name for path in hub.cache.parent.iterdir()] == ["hub"]


@pytest.mark.slow
@pytest.mark.parametrize("pinned", [True, False])
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["changed", "cut", "link deleted too", "blob deleted"])
def test_a_damaged_file_is_fetched_again(hub, pinned, name, damage):
    fetch = TOY.fetch if pinned else lambda: Snapshot(TOY.repository, COMMIT).fetch(FILES)
    path = fetch() / name
    path.write_bytes(b"?" if damage == "cut" else bytes(len(FILES[name])))
    if damage == "link deleted too":
        path.unlink()
    if damage == "blob deleted":
        path.resolve().unlink()
    hub.requests.clear()
    assert contents(fetch()) == FILES and hub.downloads == [name]
    assert sorted(contents(path.parents[2] / "blobs").values()) == sorted(FILES.values())


def test_a_remembered_hash_does_not_hide_damage(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HARPYNET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("harpynet.models.transfer._LARGE", 0)
    TOY.fetch()
    (TOY.fetch() / "model.safetensors").write_bytes(bytes(2_000_000))
    assert contents(TOY.fetch()) == FILES


def test_it_works_where_there_are_no_links(hub, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    (TOY.fetch() / "config.json").write_bytes(b"[]")
    assert contents(TOY.fetch()) == FILES


@pytest.mark.parametrize("faults", [["damaged"], ["breaks"] * 3, ["breaks", "no ranges"]])
def test_a_passing_fault_is_overcome(hub, faults):
    hub.get_faults = [None, *faults]
    assert contents(TOY.fetch()) == FILES and not hub.get_faults


@pytest.mark.slow
@pytest.mark.parametrize("when", ["always", "in the download"])
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (401, "status 401.*login"),
        (429, "status 429"),
        (503, "status 503"),
        ("portal", "sign-in page"),
        ("silent", "silent for 1 s"),
        ("damaged", "damaged twice"),
    ],
)
def test_a_faulty_hub_is_not_tried_again_and_again(hub, impatient, when, fault, reason):
    if when == "always":
        hub.fault = fault
    else:
        hub.get_faults = [fault, fault]
    with pytest.raises(UnreachableError, match=f"^toy: cannot be downloaded .*{reason}") as raised:
        TOY.fetch()
    assert len(hub.requests) <= 4 and not isinstance(raised.value, DiskError)
    hub.fault, hub.get_faults = None, []
    assert not TOY.is_here and contents(TOY.fetch()) == FILES


@pytest.mark.slow
def test_a_stalled_download_ends_and_is_resumed_later(hub, impatient):
    hub.get_faults = [None, "stalls"]
    with pytest.raises(UnreachableError, match="silent for 1 s"):
        TOY.fetch()
    assert contents(TOY.fetch()) == FILES and hub.headers[-1]["Range"] == "bytes=1000000-"


@pytest.mark.slow
def test_a_hub_that_is_absent(hub, impatient, monkeypatch):
    del hub.files["config.json"]
    with pytest.raises(UnreachableError, match=r"has no config\.json for maker/toy-1"):
        TOY.fetch()
    hub.shutdown()
    hub.server_close()
    with pytest.raises(UnreachableError, match=r"connection to .* failed|silent"):
        TOY.fetch()
    monkeypatch.setattr("socket.getaddrinfo", lambda *_: hub.closing.wait())
    with pytest.raises(UnreachableError, match="silent for 1 s"):
        TOY.fetch()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UnreachableError, match="HF_HUB_OFFLINE is set"):
        TOY.fetch()


def test_a_file_that_the_makers_replaced_is_refused(hub):
    hub.files["config.json"] = b"[]"
    with pytest.raises(UnreachableError, match="its hash"):
        TOY.fetch()


@pytest.mark.parametrize("fault", ["too full", "fills up", "read-only"])
def test_a_disk_fault_names_the_cause_the_folder_and_the_variable(hub, fault, monkeypatch):
    def fail(*_, **__):
        number = errno.EROFS if fault == "read-only" else errno.ENOSPC
        raise OSError(number, os.strerror(number))

    if fault == "too full":
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**6))
    else:
        monkeypatch.setattr(Path, "mkdir" if fault == "read-only" else "open", fail)
    with pytest.raises(DiskError, match=r"(too full|No space|Read-only).*HF_HOME") as raised:
        TOY.fetch()
    assert str(hub.cache) in str(raised.value)


@pytest.mark.slow
def test_a_cache_that_cannot_be_entered_is_not_blamed_on_the_network(hub, monkeypatch):
    hub.cache.parent.touch()
    for name in "HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_TOKEN", "HF_TOKEN_PATH":
        monkeypatch.delenv(name, raising=False)
    assert "DiskError: toy" in subprocess.run(PROGRAM, capture_output=True, text=True).stderr


@pytest.mark.slow
def test_two_processes_share_one_download(hub):
    hub.fault = "slow"
    both = [subprocess.Popen(PROGRAM) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert sorted(hub.downloads) == sorted(FILES) and contents(TOY.fetch()) == FILES


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("fault", ["silent", "stalls"])
def test_ctrl_c_stops_it(hub, fault, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1000")
    hub.get_faults = [fault]
    with subprocess.Popen(PROGRAM, stderr=subprocess.PIPE) as process:
        while not hub.downloads and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        deadline = threading.Timer(60, process.kill)
        deadline.start()
        assert b"KeyboardInterrupt" in process.stderr.read()
        deadline.cancel()
    assert process.returncode == -signal.SIGINT and contents(TOY.fetch()) == FILES
