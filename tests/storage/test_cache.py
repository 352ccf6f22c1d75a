import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from damage import damaged_copies, flipped

from harpynet import Recognizer
from harpynet.errors import InputError
from harpynet.models.hybrid.folder import read_hybrid
from harpynet.models.hybrid.sessions import Sessions
from harpynet.network.storage import to_arrays
from harpynet.storage import cache
from harpynet.storage.archive import pack_strings, read_arrays

KERNEL = """
from harpynet.jit.kernel import kernel

@kernel
def triple(x):
    return 3 * x

print(triple(14))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HARPYNET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fetch(key, builds):
    def build():
        builds.append(key)
        return {"values": np.arange(1000)}

    return cache.cached_arrays("test", key, build)["values"].sum()


def test_an_entry_is_built_once_and_again_if_it_is_damaged(folder):
    builds = []
    assert fetch("a", builds) == fetch("a", builds) == 499_500
    (entry,) = folder.iterdir()
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    entry.write_bytes(damaged)
    assert fetch("a", builds) == fetch("a", builds) == 499_500
    assert builds == ["a", "a"]


def test_a_cache_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file, where the folder should be")
    builds = []
    assert fetch("a", builds) == fetch("a", builds) == 499_500
    assert builds == ["a", "a"]


def test_mapped_arrays_are_whole_aligned_and_built_again_if_damaged(folder):
    def fetched():
        return cache.mapped_arrays("test", 0, lambda: builds.append(1) or arrays_of_every_shape())

    builds, expected = [], as_lists(arrays_of_every_shape())
    assert as_lists(fetched()) == as_lists(mapped := fetched()) == expected
    assert len(builds) == 1
    assert all(one.ctypes.data % 64 == 0 and one.flags.c_contiguous for one in mapped.values())

    (record,) = folder.glob("*/*.npy")
    record.write_bytes(flipped(record.read_bytes(), 5000, 0))
    assert as_lists(fetched()) == expected
    assert len(builds) == 2


def test_the_entry_used_longest_ago_goes_first(folder, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 20_000)
    builds = []
    for age, key in enumerate("ab"):
        fetch(key, builds)
        os.utime(max(folder.iterdir(), key=os.path.getmtime), (age, age))
    for key in "acab":
        fetch(key, builds)
    assert builds == ["a", "b", "c", "b"]


def arrays_of_every_shape():
    return {
        "words": pack_strings(["one", "two"]),
        "costs": np.linspace(0, 1, 3000, dtype=np.float32).reshape(30, 100),
        "version": np.array(1),
        "none": np.empty(0, np.int32),
    }


def as_lists(arrays):
    return {name: (array.dtype, array.shape, array.tolist()) for name, array in arrays.items()}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # numpy's, on some damaged headers
def test_no_byte_outside_the_values_can_change_an_entry(folder):
    clean = cache.cached_arrays("test", 0, arrays_of_every_shape)
    (entry,) = folder.iterdir()
    data, expected, noticed = entry.read_bytes(), as_lists(clean), 0
    values = data.index(clean["costs"].tobytes())
    draw = random.Random(0)
    for position in [*range(values), *range(values + clean["costs"].nbytes, len(data))]:
        entry.write_bytes(flipped(data, position, draw.randrange(8)))
        try:
            assert as_lists(read_arrays(entry)) == expected, position
        except InputError:
            noticed += 1
    assert noticed > 500
    entry.write_bytes(data.replace(b"(30, 100)", b"(10, 100)"))  # one bit, and a valid header
    assert as_lists(cache.cached_arrays("test", 0, arrays_of_every_shape)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["lexicon", "spelling", "network"])
def test_damage_anywhere_in_an_entry_gives_the_clean_result(folder, tmp_path, toy_model, kind):
    words = (toy_model / "lexicon.dict").read_text(encoding="utf-8").split("\n")
    unknown = words[0].split()[0] + words[-2].split()[0]
    (tmp_path / "phrases.txt").write_text(unknown, encoding="utf-8")

    def network():
        return as_lists(to_arrays(Recognizer(toy_model, grammar=tmp_path / "phrases.txt").network))

    clean = network()
    (entry,) = folder.glob(f"{kind}-*.npz")
    for data in damaged_copies(entry.read_bytes(), 12):
        next(folder.glob("network-*.npz")).unlink()  # or the other kinds would not be read
        entry.write_bytes(data)
        assert network() == clean


@pytest.mark.slow
def test_damage_anywhere_in_a_hybrids_graphs_gives_the_clean_result(folder):
    hybrid = read_hybrid(Path(__file__).parents[1] / "stored" / "hybrid-1")
    noise = np.random.default_rng(0).normal(0, 0.05, 8000).astype(np.float32)

    def posteriors():
        sessions = Sessions.load(hybrid)
        return sessions.log_posteriors(sessions.encode(noise, 0, sessions.no_past)[0]).tolist()

    clean = posteriors()
    (entry,) = folder.glob("hybrid-*.npz")
    for data in damaged_copies(entry.read_bytes(), 12):
        entry.write_bytes(data)
        assert posteriors() == clean


@pytest.mark.slow
def test_a_draft_goes_once_its_writer_is_killed_and_not_before(tmp_path):
    program = (
        "import sys; from harpynet.storage.files import written_whole\n"
        "with written_whole(sys.argv[1]): print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", program, tmp_path / "out.txt"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        subprocess.run(command, input=b"", check=True)
        assert len(list(tmp_path.glob(".*.part"))) == 1
        writer.kill()
    (tmp_path / ".download.part").touch()
    subprocess.run(command, input=b"", check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".download.part", "out.txt"]


@pytest.mark.slow
def test_two_processes_can_fill_an_empty_cache_at_once(folder, tmp_path):
    program = KERNEL + "from harpynet.cli.main import main\nmain(['lexicon', 'cat'])"
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, tmp_path / "program.py"]
    rivals = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    for rival in rivals:
        assert rival.communicate()[0].split() == ["42", "cat", "K", "AE", "T"]
