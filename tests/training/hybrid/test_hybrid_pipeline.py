"""`train --hybrid` and `adapt`, on a made-up language and a tiny Whisper with random weights."""

import pytest
from recordings import DIGITS, DIGITS_TEXT, ORDER, ORDER_TEXT
from toy_language import share_right, write_set

from harpynet import OptionError, adapt, train

pytestmark = pytest.mark.slow

STEPS = 200
# So brief a training leaves flat posteriors, which the usual weights would outvote.
WEIGHTS = {"lm_weight": 2, "word_penalty": 0}


class Interrupted(Exception):
    pass


def test_a_hybrid_is_trained_resumed_and_adapted(
    whisper, toy_data, tmp_path, harpynet_cli, monkeypatch
):
    monkeypatch.setattr("harpynet.training.hybrid.runs.CHECKPOINT_SECONDS", 0.5)
    folder, encoder, told = tmp_path / "model", whisper[1].source, []

    def progress(stage, share):
        told.append((stage, share))
        if stage == "network" and share > 0.6 and not interrupted:
            raise Interrupted

    def run():
        options = {"hybrid": True, "encoder": encoder, "steps": STEPS, "perturb": False, "jobs": 1}
        return train(toy_data, toy_data / "words.dict", folder, progress=progress, **options)

    interrupted = False
    with pytest.raises(Interrupted):
        run()
    interrupted, told[:] = True, []
    assert run().n_utterances == 30
    assert {stage for stage, _ in told} == {"labelling", "network"}
    assert sum(stage == "network" for stage, _ in told) < 0.9 * STEPS
    assert not (folder / ".unfinished").exists()
    assert share_right(folder, write_set(tmp_path / "test", 10, seed=1), **WEIGHTS) >= 0.8

    (added := tmp_path / "added.dict").write_text("uu u u\n")
    arguments = "--model", folder, "--lexicon", added, "--steps", 3, "-o", tmp_path / "adapted"
    assert "from 30 utterances" in harpynet_cli("adapt", toy_data, *arguments).stdout
    assert share_right(tmp_path / "adapted", tmp_path / "test", **WEIGHTS) >= 0.8
    assert "uu u u" in " ".join((tmp_path / "adapted" / "lexicon.dict").read_text().split())


def test_options_of_the_wrong_kind_of_model_are_refused(toy_data, toy_model, tmp_path):
    with pytest.raises(OptionError, match="--encoder goes with a hybrid; add --hybrid"):
        train(toy_data, toy_data / "words.dict", tmp_path, encoder="openai/whisper-tiny")
    with pytest.raises(OptionError, match="--device goes with a hybrid"):
        adapt(toy_data, tmp_path, model=toy_model, device="cuda")


def test_a_hybrid_does_not_overwrite_a_gmm(whisper, toy_data, toy_model):
    with pytest.raises(OptionError, match="name a new folder"):
        train(toy_data, toy_data / "words.dict", toy_model, hybrid=True, encoder=whisper[1].source)


def test_a_hybrid_with_no_lexicon_gets_the_english_one(whisper, tmp_path, harpynet_cli):
    (data := tmp_path / "set.csv").write_text(
        f"path,text\n{ORDER},{ORDER_TEXT}\n{DIGITS},{DIGITS_TEXT}\n"
    )
    command = "train", data, "--no-perturb", "-j", 1, "-o", tmp_path / "model"
    assert "Missing option '--lexicon'" in harpynet_cli(*command).stderr
    run = harpynet_cli(*command, "--hybrid", "--encoder", whisper[1].source, "--steps", 2)
    assert "40 phones" in run.stdout, run.stderr
    assert "tomato T AH M EY T OW" in " ".join(
        (tmp_path / "model" / "lexicon.dict").read_text().split()
    )


def test_a_second_run_is_refused(whisper, toy_data, tmp_path):
    def run(progress=None):
        options = {"hybrid": True, "encoder": whisper[1].source, "progress": progress, "jobs": 1}
        train(toy_data, toy_data / "words.dict", tmp_path, **options)

    with pytest.raises(OptionError, match="another run"):
        run(lambda stage, share: run())
