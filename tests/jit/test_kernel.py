import collections
import os
import subprocess
import sys
import time

import numba
import numpy as np
import pytest
from damage import damaged_copies

from harpynet.jit.kernel import kernel

pytestmark = pytest.mark.slow

PROGRAM = """
import collections, sys
from harpynet.jit.kernel import kernel

Pair = collections.namedtuple("Pair", sys.argv[1])

@kernel
def difference(pair):
    return pair.a - pair.b

print(difference(Pair(a=5, b=3)), len(difference.stats.cache_hits))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HARPYNET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def triple(x):
    return 3 * x


def first(values):
    return values[0]


def allocate(n):
    return np.zeros(n).sum()


def test_the_private_parts_of_numba_that_kernels_use_are_still_there():
    """The cache forgives every failure, so a change in numba would show only as a slow start."""
    assert kernel(triple)(14) == 42
    again = kernel(triple)
    for name in "rebuild", "reduce", "check_cachable", "filename_base":
        assert hasattr(again._cache._impl, name)
    assert again(14) == 42
    assert (len(again.stats.cache_hits), len(again.stats.cache_misses)) == (1, 0)
    with pytest.raises(numba.NumbaError):  # with no reference counting, nothing can be allocated
        kernel(allocate)(3)


def test_a_cached_kernel_runs_in_a_new_process_unless_its_fields_moved(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py"]
    runs = [
        subprocess.check_output([*command, order], text=True) for order in ("a b", "a b", "b a")
    ]
    assert [run.split() for run in runs] == [["2", "0"], ["2", "1"], ["2", "0"]]


def test_kernels_that_nothing_has_used_for_a_month_leave(tmp_path, folder):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, tmp_path / "program.py", "a b"]
    subprocess.check_output(command)
    (used,) = (kernels := folder / "kernels").iterdir()
    old, recent = kernels / ("a" * 16), kernels / ("b" * 16)
    for path, days in (used, 40), (old, 40), (recent, 20):
        (path / "search").mkdir(parents=True)
        os.utime(path, (time.time() - days * 86400,) * 2)
    assert subprocess.check_output(command).split() == [b"2", b"1"]
    assert {*kernels.iterdir()} == {used, recent}


def test_each_signature_has_its_own_code(folder):
    values = np.arange(1, 5)
    frozen = np.frombuffer(values.tobytes(), values.dtype)
    arguments = [values, values[::-1], values / 2, values.astype(np.int8), frozen, (7, 8)]
    for _ in range(2):
        assert [kernel(first)(argument) for argument in arguments] == [1, 4, 0.5, 1, 1, 7]
    assert len(list(folder.rglob("*.npz"))) == len(arguments)


def test_damage_anywhere_in_a_cached_kernel_is_noticed_and_mended(folder):
    kernel(triple)(14)
    (path,) = (path for path in folder.rglob("*") if path.is_file())
    outcomes = collections.Counter()
    for data in damaged_copies(path.read_bytes(), 24):
        path.write_bytes(data)
        for attempt in "damaged", "mended":
            function = kernel(triple)
            assert function(14) == 42
            outcomes[attempt] += len(function.stats.cache_hits)
    assert outcomes["damaged"] <= 3  # a zip's dates, for one, do not matter
    assert outcomes["mended"] == 24
