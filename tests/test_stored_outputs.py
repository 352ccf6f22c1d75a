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
from recordings import DICTATION_TEXT, DIGITS, DIGITS_TEXT, RATE, samples_of

from harpynet import InputError, score, score_files
from harpynet.cli.main import main
from harpynet.results.result import Result

STORED = Path(__file__).with_name("stored") / "outputs-1"
FILES = {
    "code.ini": "[Code]\n(four:4 | five:5){first} two (seven | eight) one nine\n",
    "set.csv": "id,path,text,speaker\nu1,digits.wav,four two eight one nine,voice\n",
    "said.txt": "Four, two, seven: one nine.\n",
    "stop.txt": "stop the music\n",
    "heard": "u1 four two eight one nine\n",
    "ref": "u1 one two\nu2 three\n",
    "old": "u1 one\nu2 tree\n",
    "new": "u1 one two\nu2 three four\n",
}
RESULTS = {
    "intent": "transcribe digits.wav --grammar code.ini -f json",
    "dialogue": "transcribe call.wav --grammar code.ini --channel each -f json",
    "spot": "spot digits.wav --keyword 'seven one nine' -f json",
    "align": "align digits.wav said.txt -f json",
    "no-match": "transcribe digits.wav -m en-us-hybrid --grammar stop.txt -f json",
}
REPORTS = {
    "accepts": f"grammar accepts code.ini '{DIGITS_TEXT}' --json",
    "score": "score ref old new --json",
    "evaluate": "evaluate set.csv --grammar code.ini -j 1 --json",
    "systems": "evaluate set.csv heard -m en-us-hybrid --grammar code.ini --by speaker -j 1 --json",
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


@pytest.mark.parametrize("name", [*RESULTS, "speakers", "talk.partial"])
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


MARKET, FOX = DICTATION_TEXT, "the quick brown fox jumps over the lazy dog"


def test_a_stored_result_keeps_its_model_speakers_and_reason():
    result, refusal = (Result.from_dict(stored(name)) for name in ("speakers", "no-match"))
    assert (result.model, refusal.model) == ("granite", "en-us-hybrid")
    assert [turn.speaker for turn in result.utterances] == ["Ann", "Speaker 1"]
    assert [word.speaker for word in result.words] == ["Ann"] * 8 + ["Speaker 1"] * 9
    assert refusal.reason == "The speech does not match the grammar."
    with pytest.raises(InputError, match="version 2; upgrade harpynet"):
        Result.from_dict(stored("speakers") | {"version": 2})


@pytest.mark.parametrize("suffix", ["json", "txt", "md", "tsv", "srt", "vtt", "ctm", "TextGrid"])
def test_a_stored_transcript_is_scored_without_its_times_and_speakers(suffix):
    scored = score({"speakers": f"{MARKET} {FOX}"}, STORED / f"speakers.{suffix}")
    assert (scored.words, scored.errors) == (17, 0)


@pytest.mark.parametrize("suffix", ["json", "txt", "srt"])
def test_a_stored_part_is_scored_without_its_mark(suffix, tmp_path):
    """Ctrl-C came before the sentence was said for the third time."""
    (said := tmp_path / "talk.srt").write_text(f"1\n0:00 --> 1:30\n{' '.join([MARKET] * 3)}\n")
    scored = score(said, STORED / f"talk.partial.{suffix}")
    assert (scored.deletions, scored.errors) == (8, 8)


def test_stored_hypotheses_and_reports_are_scored_afresh(tmp_path):
    (said := tmp_path / "text").write_text(f"u1 {DIGITS_TEXT}\n")
    heard, decoded = score_files(said, STORED / "systems.json").scores
    assert (heard.wer, heard.run, decoded.wer) == (0.2, None, 0)
    assert (decoded.run.model, decoded.run.peak_megabytes) == ("en-us-hybrid", 300.4)
    assert score_files(said, STORED / "hypotheses.csv", common_ids=True)[0].wer == 0.2


def test_a_report_with_sorted_keys_is_still_one(tmp_path):
    (said := tmp_path / "text").write_text(f"u1 {DIGITS_TEXT}\n")
    (report := tmp_path / "a.json").write_text(json.dumps(stored("systems"), sort_keys=True))
    assert [one.wer for one in score_files(said, report).scores] == [0.2, 0]


if __name__ == "__main__":
    for name, command in COMMANDS.items():
        if not (path := STORED / f"{name}.json").exists():
            with tempfile.TemporaryDirectory() as folder:
                path.write_text(printed(command, folder))
