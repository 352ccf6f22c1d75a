import ast
import subprocess
import sys
from pathlib import Path

import pytest

import harpynet

PACKAGE = Path(harpynet.__file__).parent
LAYERS = [
    "errors arrays settings threads storage jit results report",
    "text audio",
    "features segmentation lexicon corpus language",
    "models",
    "network",
    "search",
    "confidence alignment",
    "training",
    "recognition",
    "output",
    "batch",
    "evaluation",
    "server",
    "cli __init__ __main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_point_one_way_and_never_at_the_peer():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for top, *rest in imports(path):
            assert top != "pocketsphinx", path
            assert top != "onnxruntime" or path.stem == "onnx_runtime", path
            if top == "harpynet" and not (own == "server" and rest[0] in harpynet.__all__):
                assert LEVEL[rest[0]] <= LEVEL[own], f"{path} imports {rest[0]}"


@pytest.mark.parametrize("package", ["network", "search", "alignment", "evaluation"])
def test_shared_code_knows_no_kind_of_model(package):
    paths = [*(PACKAGE / package).rglob("*.py"), *(PACKAGE / "recognition").glob("*.py")]
    imported = {name[-1] for path in paths if path.stem != "ctc_decoder" for name in imports(path)}
    assert "AcousticModel" in imported
    assert not imported & {"GmmModel", "NativeModel", "CtcModel", "HybridModel", "Whisper"}


@pytest.mark.parametrize("package", ["network", "search"])
def test_the_search_knows_ctc_only_by_its_units(package):
    modules = {".".join(name[:3]) for p in (PACKAGE / package).rglob("*.py") for name in imports(p)}
    assert "harpynet.models.units" in modules
    assert "harpynet.models.ctc" not in modules


@pytest.mark.parametrize(
    "arguments", [["--help"], ["transcribe", "--help"], ["score", "-h"], ["lexicon", "tomato"]]
)
def test_commands_that_decode_nothing_do_not_load_numba(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "harpynet", *arguments]
    assert (
        " numba" not in subprocess.run(command, capture_output=True, check=True, text=True).stderr
    )


def test_the_server_uses_only_the_public_interface():
    paths = (PACKAGE / "server").glob("*.py")
    used = {name[1] for path in paths for name in imports(path) if name[0] == "harpynet"}
    assert "Recognizer" in used <= {*harpynet.__all__, "server", "storage"}


def test_every_public_name_exists():
    assert all(getattr(harpynet, name).__name__ == name for name in harpynet.__all__)
