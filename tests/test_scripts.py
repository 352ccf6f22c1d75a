"""The scripts start, and every part that the two entry points list can be called."""

import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).resolve().parents[1] / "scripts"
ENTRY_POINTS = ["benchmark.py", "measure_accuracy.py"]
# What provides each package that a script imports and a plain install lacks.
EXTRAS = {
    "piper": "piper-tts",
    "psutil": "the dask extra",
    "pyarrow": "the parquet extra",
    "torch": "the neural extra",
    "transformers": "the neural extra",
}


def run(script, *arguments):
    command = [sys.executable, SCRIPTS / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("script", sorted(path.name for path in SCRIPTS.glob("*.py")))
def test_a_script_gives_help(script):
    done = run(script, "--help")
    for module, source in EXTRAS.items():
        if f"No module named '{module}'" in done.stderr and script not in ENTRY_POINTS:
            pytest.skip(f"needs {source}")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"usage: {script}")


@pytest.mark.parametrize("script", ENTRY_POINTS)
def test_every_part_is_listed_and_needs_only_the_data(script, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    groups, shown = runpy.run_path(str(SCRIPTS / script))["GROUPS"], run(script, "--help").stdout
    lacking = set()
    for part in (part for parts in groups.values() for part in parts):
        assert len(re.findall(rf"(?m)^  {part.name}  +\S", shown)) == 1
        try:
            parameters = inspect.signature(pkgutil.resolve_name(part.function)).parameters
        except ModuleNotFoundError as error:
            assert error.name in EXTRAS
            lacking.add(EXTRAS[error.name])
            continue
        required = {name for name, one in parameters.items() if one.default is one.empty}
        assert required <= {"data", "scratch"}, part.name
    if lacking:
        pytest.skip(f"some parts need {' and '.join(sorted(lacking))}")


def test_a_part_gets_its_options_and_names_those_that_it_ignores(tmp_path):
    words = [a + b + c for a in "bdk" for b in "aio" for c in "mnpt"]
    lexicon = tmp_path / "words.dict"
    lexicon.write_text("".join(f"{word} {' '.join(word.upper())}\n" for word in words))
    done = run("measure_accuracy.py", tmp_path, "spelling", "--lexicon", lexicon, "--step", "2")
    assert done.returncode == 0, done.stderr
    assert "learned from 33 words" in done.stdout
    assert "--step does not apply" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "nonsense"], "there is no part nonsense"),
        (["scoring"], "DATA comes before the parts"),
        ([".", "--step", "0"], "must be 1 or more"),
    ],
)
def test_a_wrong_command_is_refused(arguments, message):
    done = run("benchmark.py", *arguments)
    assert done.returncode == 2
    assert message in done.stderr
