"""The bundled hybrid, through everything that takes a model."""

import functools
import json
import subprocess
import sys

import numpy as np
import pytest
from recordings import (
    COFFEE_GRAMMAR,
    DICTATION,
    DICTATION_TEXT,
    DIGITS,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    hiss,
    melody,
    samples_of,
    times,
)
from small_sets import write_set

from harpynet import Grammar, OptionError, Recognizer, load_model
from harpynet.models.catalogue import CATALOGUE
from harpynet.models.hybrid.model import HybridScorer

pytestmark = pytest.mark.slow

NAME = "en-us-hybrid"


@pytest.fixture(scope="module")
def hybrid():
    """Makes recognisers that share the model."""
    model = load_model(NAME)
    return functools.cache(lambda **options: Recognizer(model, **options))


def test_dictation_has_alternatives_and_a_lattice(hybrid):
    result = hybrid(nbest=3, beam=90, lattices=True).transcribe(DICTATION)
    assert result.text == result.alternatives[0].text == DICTATION_TEXT
    assert len(result.alternatives) == 3
    assert result.confidence > 0.8
    assert {link[2] for link in result.utterances[0].lattice.links} >= set(DICTATION_TEXT.split())


def test_a_grammar_fills_slots_and_rejects_other_speech(hybrid):
    orders = hybrid(grammar=COFFEE_GRAMMAR)
    assert orders.transcribe(ORDER).slots["drink"] == "latte"
    assert orders.transcribe(DICTATION).status == "no-match"


def test_it_aligns_as_the_gmm_does(hybrid):
    ours, theirs = (one.align(ORDER, ORDER_TEXT) for one in (hybrid(), Recognizer()))
    assert times(ours) == pytest.approx(times(theirs), abs=0.15)
    assert not ours.warnings


def test_aligning_with_gaps_runs_the_encoder_once(hybrid, monkeypatch):
    heard, encode = [], HybridScorer.bottlenecks
    monkeypatch.setattr("harpynet.alignment.frames.RECENT", 0)
    monkeypatch.setattr(HybridScorer, "bottlenecks", lambda *a: heard.append(a) or encode(*a))
    audio = np.concatenate([samples_of(ORDER), hiss(3), samples_of(DICTATION)])
    result = hybrid().align(audio, DICTATION_TEXT, RATE)
    assert (result.text, len(result.untranscribed), len(heard)) == (DICTATION_TEXT, 1, 2)


def test_neither_chunks_nor_jobs_change_the_result(hybrid):
    audio = np.concatenate([samples_of(ORDER), hiss(2), samples_of(DICTATION), hiss(2)] * 2)
    whole = hybrid().with_options(jobs=1).transcribe(audio, RATE)
    assert len(whole.utterances) == 4
    assert hybrid().with_options(jobs=2).transcribe(audio, RATE) == whole
    for size in 777, 16000:
        with hybrid().stream(RATE) as stream:
            partials = [stream.feed(audio[at : at + size]) for at in range(0, len(audio), size)]
            assert stream.finish().words == whole.words
        assert any(part.text.startswith("can i") and not part.utterances for part in partials)


@pytest.mark.parametrize(
    "sound",
    [np.zeros(3 * RATE), hiss(3, 0.1), hiss(0.5, 0.1), melody(0), melody(1), melody(2)],
    ids=["silence", "noise", "burst", "tune 0", "tune 1", "tune 2"],
)
def test_sounds_that_are_not_speech_give_no_words(hybrid, sound):
    for recognizer in hybrid(), hybrid().with_options(grammar=Grammar.from_text("go\nno\nup")):
        assert recognizer.transcribe(sound, RATE).text == ""


def test_it_is_explained_and_tuned(hybrid, tmp_path, harpynet_cli):
    wrong = DIGITS_TEXT.replace("seven", "eleven")
    data = write_set(tmp_path, (DICTATION, DICTATION_TEXT), (DIGITS, wrong))
    explained = json.loads(harpynet_cli("explain", data, "--model", NAME, "--json").stdout)
    assert [found["cause"] for found in explained["details"]] == [None, "model"]
    tuned = tmp_path / "tuned.json"
    assert harpynet_cli("tune", data, "--model", NAME, "-o", tuned).exit_code == 0
    assert hybrid(settings=tuned).transcribe(DICTATION).text == DICTATION_TEXT


def test_it_and_its_copy_run_with_no_download_and_no_torch(tmp_path, harpynet_cli, mock_hub):
    assert harpynet_cli("models", "get", NAME, "-o", tmp_path / "copy").exit_code == 0
    assert (tmp_path / "copy" / "LICENSE").is_file()
    command = [sys.executable, "-X", "importtime", "-m", "harpynet", "transcribe", DICTATION]
    for model in NAME, tmp_path / "copy":
        run = subprocess.run([*command, "--model", model], capture_output=True, text=True)
        assert run.stdout.strip() == DICTATION_TEXT
        assert " onnxruntime" in run.stderr and " torch" not in run.stderr
    assert not mock_hub.requests and not mock_hub.cache.exists()


def test_its_listed_size_is_true(hybrid):
    shipped = sum(path.stat().st_size for path in hybrid().model.files.folder.iterdir())
    (listed,) = (model for model in CATALOGUE if model.name == NAME)
    assert listed.is_here and listed.megabytes == round(shipped / 1e6)


def test_it_says_why_it_takes_no_adapt_flag():
    with pytest.raises(OptionError, match="run `harpynet adapt`"):
        Recognizer(NAME, adapt=True)


def test_kitchen_noise_is_seldom_dictation(hybrid, shared):
    clips = samples_of(shared / "speech" / "kitchen-noise.flac")[: 120 * RATE].reshape(30, -1)
    assert sum(bool(hybrid().transcribe(clip, RATE).words) for clip in clips) <= 3
