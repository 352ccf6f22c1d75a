"""Imports point one way, and what is slow to load waits until it is needed."""

import ast
import functools
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import harpynet

PACKAGE = Path(harpynet.__file__).parent
# From the lowest. A part may import from itself and from those before it.
LAYERS = """
    errors arrays settings threads storage jit results report text audio features segmentation
    lexicon corpus language models network search confidence alignment speakers training
    recognition output batch evaluation server cli __main__
""".split()  # noqa: SIM905


@functools.cache
def imported_names(path):
    """Also those inside functions, and those for type checking alone."""
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return [name.split(".") for name in names]


@functools.cache
def import_graph(package):
    """Each module, and those of the package that it imports. The public names are left out."""
    paths = {
        ".".join(path.relative_to(package).with_suffix("").parts).removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }
    del paths["__init__"]

    def module_of(name):
        return next((m for m in (".".join(name[1:]), ".".join(name[1:-1])) if m in paths), None)

    return {
        module: {module_of(name) for name in imported_names(path) if name[0] == package.name}
        - {None}
        for module, path in paths.items()
    }


def upward_imports(graph, layers):
    def level(module):
        return layers.index(module.partition(".")[0])

    return {(one, other) for one in graph for other in graph[one] if level(other) > level(one)}


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return set()


def test_imports_point_down():
    assert not upward_imports(import_graph(PACKAGE), LAYERS)


def test_no_imports_form_a_circle():
    assert not circle_in(import_graph(PACKAGE))


@pytest.mark.parametrize(
    ("line", "upward", "circle"),
    [
        ("import os", set(), set()),
        ("import toy.high.other", {("low.base", "high.other")}, set()),
        ("from toy.high import other", {("low.base", "high.other")}, set()),
        ("def f():\n    from toy.low.middle import x", set(), {"low.base", "low.middle"}),
        (
            "if TYPE_CHECKING:\n    from toy.high.top import y",
            {("low.base", "high.top")},
            {"low.base", "low.middle", "high.top"},
        ),
    ],
)
def test_both_checks_can_fail(line, upward, circle, tmp_path):
    sources = {
        "__init__": "",
        "low/base": line,
        "low/middle": "from toy.low import base",
        "high/top": "from toy.low.middle import x",
        "high/other": "",
    }
    for name, source in sources.items():
        (path := tmp_path / "toy" / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    graph = import_graph(tmp_path / "toy")
    assert upward_imports(graph, ["low", "high"]) == upward
    assert circle_in(graph) == circle


def test_the_peer_is_never_imported_and_onnx_runtime_only_once():
    for path in PACKAGE.rglob("*.py"):
        libraries = {name[0] for name in imported_names(path)}
        assert "pocketsphinx" not in libraries, path
        assert "onnxruntime" not in libraries or path.stem == "onnx_runtime", path


def test_only_the_server_imports_the_public_names_and_it_needs_little_else():
    used = {
        (path.parent.name == "server", name[1])
        for path in PACKAGE.rglob("*.py")
        for name in imported_names(path)
        if name[0] == "harpynet"
    }
    assert {name for is_server, name in used if not is_server} <= {*LAYERS}
    by_server = {name for is_server, name in used if is_server}
    assert "Recognizer" in by_server <= {*harpynet.__all__, "server", "storage"}


@pytest.mark.slow
def test_shared_code_knows_no_kind_of_model():
    shared = "network", "search", "confidence", "alignment", "recognition", "evaluation"
    paths = [path for part in shared for path in (PACKAGE / part).rglob("*.py")]
    names = {n[-1] for path in paths if path.stem != "ctc_decoder" for n in imported_names(path)}
    assert "AcousticModel" in names
    assert not names & {"GmmModel", "NativeModel", "CtcModel", "HybridModel", "Whisper"}


def test_the_search_knows_ctc_only_by_its_units():
    graph = import_graph(PACKAGE)
    used = {to for one in graph if one.startswith(("network", "search")) for to in graph[one]}
    assert "models.units" in used
    assert not any(module.startswith("models.ctc") for module in used)


def loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "harpynet", *arguments]
    lines = subprocess.run(command, capture_output=True, check=True, text=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [["--help"], ["transcribe", "--help"], ["score", "-h"], ["lexicon", "tomato"]]
)
def test_commands_that_decode_nothing_do_not_load_numba(arguments):
    loaded = loaded_by(*arguments)
    assert "click" in loaded
    assert "numba" not in loaded


@pytest.mark.slow
def test_a_plain_transcription_loads_no_slow_library(sample):
    loaded_by("transcribe", sample)  # fills the cache
    loaded = loaded_by("transcribe", sample)
    assert "numba" in loaded  # which reads scipy's version, and no more of it
    assert not loaded & {"torch", "onnx", "lark", "librosa", "rich", "scipy.linalg", "scipy.signal"}


def test_every_public_name_exists():
    assert all(getattr(harpynet, name).__name__ == name for name in harpynet.__all__)
