"""What users stored with a release opens in every later one.

Files in stored/ are never made again.
"""

import json
import lzma
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from recordings import DICTATION, DICTATION_TEXT, DIGITS, DIGITS_TEXT, samples_of

import harpynet
from harpynet.batch import journal
from harpynet.corpus.kaldi import activity_of, read_matrix
from harpynet.models.ctc.granite.checkpoint import PUBLISHED
from harpynet.network.storage import read_network, read_origin
from harpynet.storage.archive import pack_strings, read_arrays, unpack_strings, write_arrays

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    "options",
    [
        {"network": STORED / "digits-1.net"},
        {"network": STORED / "digits-1.net", "settings": STORED / "settings-1.json"},
    ],
)
def test_a_stored_network_and_settings_open(options):
    result = harpynet.Recognizer(**options).transcribe(DIGITS)
    assert (result.text, result.slots) == (DIGITS_TEXT, {"first": "four"})


def test_a_stored_model_opens():
    """It was trained on toy_language.py, and the recording is synthetic speech in that language."""
    for adapt in False, True:
        recognizer = harpynet.Recognizer(STORED / "model-1", adapt=adapt)
        assert (
            recognizer.transcribe(STORED / "toy.flac").text
            == "ʃäni iu nuʃ äʃu ninä iu " * 2 + "nuʃ"
        )


def test_a_stored_network_keeps_its_intents_and_values():
    result = harpynet.Recognizer(network=STORED / "values-2.net").transcribe(DIGITS)
    assert (result.intent, result.values) == ("code", {"first": 4, "name": "Two", "rest": "7"})


@pytest.mark.slow
def test_a_stored_network_keeps_its_list_and_its_free_speech():
    """four <GARBAGE> $last{last} | we are <DICTATION>{rest} | TV"""
    recognizer = harpynet.Recognizer(network=STORED / "free-2.net")
    result = recognizer.transcribe(DIGITS)
    assert (result.text, result.slots) == ("four nine", {"last": "nine"})
    assert recognizer.transcribe(DICTATION).slots == {
        "rest": DICTATION_TEXT.removeprefix("we are ")
    }


@pytest.fixture
def granite_network(tmp_path):
    """four two (0..9){n} one nine | set it to (10..30){degrees}"""
    path = tmp_path / "granite-2.net"
    path.write_bytes(lzma.decompress((STORED / "granite-2.net.xz").read_bytes()))
    return path


def test_a_stored_network_for_granite_opens(granite_network):
    assert read_origin(granite_network)[0] == "granite"
    grammar = harpynet.Grammar.from_json(read_network(granite_network).grammar)
    assert grammar.match("set it to twenty one").values == {"degrees": 21}


@pytest.mark.slow
@pytest.mark.skipif(not PUBLISHED.is_here, reason="needs `harpynet models get granite`")
def test_a_stored_network_for_granite_decodes(granite_network, no_model_named):
    result = harpynet.Recognizer(network=granite_network).transcribe(DIGITS)
    assert (result.model, result.text, result.values) == ("granite", DIGITS_TEXT, {"n": 7})


def test_the_segments_that_were_kept_for_resuming_open_whole():
    """If their fields change, raise the journal's version and store another example."""
    entries = list(journal._entries(STORED / f"journal-{journal.FORMAT_VERSION}.jsonl"))
    kept = [fields for entry in entries for fields in entry["results"]]
    results = [journal._restored(fields) for fields in kept]
    assert [one.text for one in results] == ["We are going to the market this afternoon."] * 2
    assert json.loads(json.dumps(results, default=journal._plain)) == kept


@pytest.mark.parametrize("folder", ["hybrid-1", "hybrid-2"])
def test_a_stored_hybrid_gives_the_costs_that_it_gave(folder):
    """Its weights are random. The margin is for int8 sums, which vary with the processor."""
    model = harpynet.load_model(STORED / folder)
    stream = model.start()
    costs = np.concatenate([stream.feed(samples_of(DIGITS)), stream.finish()])
    released = [
        [2.13, -0.55, 3.17, 0.91, 0.73, 0.87, -0.27, 2.65, 0.66],
        [2.68, -1.43, 3.44, 0.57, 2.80, 0.49, 0.17, 2.58, 1.50],
    ]
    assert costs[[0, 50]] == pytest.approx(np.array(released), abs=0.15)
    aligned = harpynet.Recognizer(model).align(DIGITS, "ab ba")
    assert [phone.phone for word in aligned.words for phone in word.phones] == ["A", "B", "B", "A"]


def test_a_stored_archive_is_cut_at_its_stored_pauses(harpynet_cli):
    archive = STORED / "digits-1.ark"
    run = harpynet_cli("transcribe", archive, "--network", STORED / "digits-1.net", "-f", "json")
    assert json.loads(run.stdout)["text"] == DIGITS_TEXT
    offset = len("digits ")
    assert activity_of(archive, offset, read_matrix(archive, offset)).active[50]


def relabel(path, version, within=None):
    """Gives a copy of a stored file another version, or the record `within` its header."""

    def edited(text, key=None):
        record = json.loads(text)
        return json.dumps(record | ({key: edited(record[key])} if key else {"version": version}))

    if path.suffix in (".json", ".jsonl"):
        path.write_text(edited(path.read_text()))
    elif "header" in (arrays := read_arrays(path)):
        header = edited(unpack_strings(arrays["header"])[0], within)
        write_arrays(path, arrays | {"header": pack_strings([header])})
    else:
        write_arrays(path, arrays | {"version": np.array(version)})


@pytest.mark.slow
@pytest.mark.parametrize(("version", "remedy"), [(99, "upgrade harpynet"), (0, "make the file")])
@pytest.mark.parametrize(
    ("file", "within", "command"),
    [
        ("model-1/model.json", None, "transcribe toy.flac --model model-1"),
        ("hybrid-1/hybrid.json", None, "transcribe toy.flac --model hybrid-1"),
        ("hybrid-2/hybrid.json", None, "transcribe toy.flac --model hybrid-2"),
        ("free-2.net", None, "transcribe toy.flac --network free-2.net"),
        ("digits-1.net", "grammar", "transcribe toy.flac --network digits-1.net"),
        ("settings-1.json", None, "transcribe toy.flac --settings settings-1.json"),
        ("settings-2.json", None, "transcribe toy.flac --settings settings-2.json"),
        ("outputs-1/systems.json", None, "score results-1.jsonl outputs-1/systems.json"),
        ("digits-1.ark.pauses", None, "transcribe digits-1.ark --network digits-1.net"),
        ("results-1.jsonl", None, "score results-1.jsonl results-1.jsonl"),
    ],
)
def test_an_unknown_version_is_refused(
    file, within, command, version, remedy, harpynet_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    relabel(Path(file), version, within)
    run = harpynet_cli(*command.split())
    assert run.exit_code == 1
    assert re.search(f"{Path(file).name}.*: has format version {version}.* {remedy}", run.stderr)


def test_stored_settings_keep_their_values():
    path, network = STORED / "settings-1.json", STORED / "digits-1.net"
    settings = harpynet.Recognizer(network=network, settings=path).parts.transcriber.settings
    assert (settings.beam, settings.lm_weight, settings.max_active) == (float("inf"), 4.5, 900)


def test_stored_results_are_scored_and_their_keys_are_still_written(harpynet_cli, tmp_path):
    (tmp_path / "text").write_text("digits four two six one nine\n")
    run = harpynet_cli("score", tmp_path / "text", STORED / "results-1.jsonl", "--json")
    assert json.loads(run.stdout)["wer"] == 0.2
    old = json.loads((STORED / "results-1.jsonl").read_text())
    new = harpynet.Recognizer(network=STORED / "digits-1.net").transcribe(DIGITS).to_dict()
    assert old.keys() <= new.keys()
    assert old["words"][0].keys() <= new["words"][0].keys()
