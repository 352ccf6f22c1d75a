"""The JSON that commands print is stored and read by users' programs, so it keeps its keys and
their types. Run this module to store the output of a command that is new to the list.
"""

import contextlib
import json
import shlex
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from recordings import DIGITS, DIGITS_TEXT, RATE, samples_of

from harpynet.cli.main import main
from harpynet.results.result import Result

STORED = Path(__file__).with_name("stored") / "outputs-1"
FILES = {
    "code.ini": "[Code]\n(four:4 | five:5){first} two (seven | eight) one nine\n",
    "set.csv": "id,path,text,speaker\nu1,digits.wav,four two eight one nine,voice\n",
    "said.txt": "Four, two, seven: one nine.\n",
    "ref": "u1 one two\nu2 three\n",
    "old": "u1 one\nu2 tree\n",
    "new": "u1 one two\nu2 three four\n",
}
RESULTS = {
    "intent": "transcribe digits.wav --grammar code.ini -f json",
    "dialogue": "transcribe call.wav --grammar code.ini --channel each -f json",
    "spot": "spot digits.wav --keyword 'seven one nine' -f json",
    "align": "align digits.wav said.txt -f json",
}
REPORTS = {
    "accepts": f"grammar accepts code.ini '{DIGITS_TEXT}' --json",
    "score": "score ref old new --json",
    "evaluate": "evaluate set.csv --grammar code.ini -j 1 --json",
    "explain": "explain set.csv --grammar code.ini -j 1 --json",
    "tune": "tune set.csv --grammar code.ini --beam 90 --max-active 500 -j 1 -o tuned --json",
}
COMMANDS = RESULTS | REPORTS


def printed(command, folder):
    with contextlib.chdir(folder):
        for name, text in FILES.items():
            Path(name).write_text(text)
        shutil.copy(DIGITS, "digits.wav")
        samples = samples_of(DIGITS)
        soundfile.write("call.wav", np.column_stack([0 * samples, samples]), RATE)
        run = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert run.exit_code == 0, run.stderr
    return run.stdout


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text())


def leaves(value, place=()):
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, key))
    else:
        yield place, value


def keys_and_types(value, place=""):
    """What is null says nothing of its type, and a list of notes may be empty another time."""
    yield place
    if value is not None:
        yield f"{place}: {'number' if type(value) in (int, float) else type(value).__name__}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys_and_types(item, f"{place}.{key}")
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, str):
                yield from keys_and_types(item, f"{place}[]")


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_stored_keys_are_still_printed_with_their_types(name, tmp_path):
    old, new = stored(name), json.loads(printed(COMMANDS[name], tmp_path))
    assert not {*keys_and_types(old)} - {*keys_and_types(new)}


@pytest.mark.parametrize("name", RESULTS)
def test_a_stored_result_opens_whole(name):
    old = dict(leaves(stored(name)))
    again = dict(leaves(Result.from_dict(stored(name)).to_dict()))
    assert {place: again[place] for place in old} == old


@pytest.mark.parametrize(
    ("name", "wer"), [("intent", 0), ("dialogue", 0), ("align", 0), ("spot", 0.4)]
)
def test_a_stored_result_is_scored(name, wer, harpynet_cli, tmp_path):
    (tmp_path / "text").write_text(f"{stored(name)['id']} {DIGITS_TEXT}\n")
    run = harpynet_cli("score", tmp_path / "text", STORED / f"{name}.json", "--json")
    assert json.loads(run.stdout)["wer"] == wer


if __name__ == "__main__":
    for name, command in COMMANDS.items():
        if not (path := STORED / f"{name}.json").exists():
            with tempfile.TemporaryDirectory() as folder:
                path.write_text(printed(command, folder))
