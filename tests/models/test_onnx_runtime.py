import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harpynet import OptionError
from harpynet.models.onnx_graph import Graph
from harpynet.models.onnx_runtime import session

ROOT = Path(__file__).resolve().parents[2]
WEIGHT, BIAS = np.float32([[1, 2], [3, -4]]), np.float32([0, 10])


@pytest.fixture
def graph():
    graph = Graph("test")
    graph.add("Identity", graph.product("x", WEIGHT, BIAS), output="y")
    return graph.serialised({"x": ["n", 2]}, {"y": ["n", 2]}, {})


def run_with_empty_home(program, home):
    kept = {"PATH", "SYSTEMROOT", "PYTHONPATH"}
    environment = {name: value for name, value in os.environ.items() if name in kept}
    environment |= {"HOME": str(home), "USERPROFILE": str(home)}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_graph_runs_from_bytes_and_from_a_file(graph, tmp_path):
    (tmp_path / "graph.onnx").write_bytes(graph)
    x = np.float32([[1, 0], [0.5, 1]])
    for source in graph, tmp_path / "graph.onnx":
        (y,) = session(source).run(None, {"x": x})
        np.testing.assert_allclose(y, x @ WEIGHT.T + BIAS, atol=0.05)


@pytest.mark.slow
def test_the_home_folder_gains_nothing_but_our_cache(tmp_path):
    program = """
import os, harpynet
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"  # for other libraries, and child processes
from harpynet.models.hybrid.sessions import Sessions
from harpynet.storage.bundled import cache_folder
Sessions.load(harpynet.load_model("tests/stored/hybrid-1").files)
print(cache_folder())
"""
    cache = Path(run_with_empty_home(program, tmp_path))
    made = list(tmp_path.rglob("*"))
    assert cache in made
    assert [p for p in made if not (p.is_relative_to(cache) or cache.is_relative_to(p))] == []


def test_a_runtime_that_was_imported_first_is_told_to_stop(tmp_path):
    program = """
import sys, types
sys.modules["onnxruntime"] = types.SimpleNamespace(disable_telemetry_events=lambda: print("off"))
import harpynet
"""
    assert run_with_empty_home(program, tmp_path) == "off"


@pytest.mark.parametrize("device", ["cuda", "cuda:1", "CUDA"])
def test_a_gpu_needs_the_gpu_build(graph, device, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(OptionError, match="onnxruntime-gpu"):
        session(graph, device)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_fails_to_start_is_not_replaced_by_the_cpu(graph, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(OptionError, match="'cuda:99' cannot be used"):
        session(graph, "cuda:99")


@pytest.mark.parametrize("device", ["mps", "gpu", "cuda:", ""])
def test_an_unknown_device_is_refused(graph, device):
    with pytest.raises(OptionError, match="try cpu or cuda"):
        session(graph, device)
