"""`adapt` and `--adapt`, for a speaker of the toy language whom its model has never heard."""

import dataclasses
import json

import numpy as np
import pytest
from recordings import DICTATION, DICTATION_TEXT, ORDER, ORDER_TEXT, recognizer
from toy_language import share_right, write_set

from harpynet import Recognizer, adapt, load_model
from harpynet.corpus.sets import read_set
from harpynet.corpus.utterance import Utterance
from harpynet.models.gmm.fmllr import speaker_transform, transformed
from harpynet.storage.bundled import bundled_ngram_path
from harpynet.training.gmm.estimating import continuous
from harpynet.training.gmm.mllr_map import _mllr

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("stranger"), 16, seed=2, voices=[1.17])


def costs(harpynet_cli, *arguments):
    lines = harpynet_cli("transcribe", "-f", "json", *arguments).stdout.splitlines()
    return np.array([json.loads(line).get("cost") or np.nan for line in lines])


def test_fmllr_undoes_a_known_distortion():
    chance = np.random.default_rng(0)
    means, deviations = chance.normal(0, 3, (20, 1, 4)), chance.uniform(0.5, 1.5, (20, 1, 4))
    mixtures = continuous(means, deviations**2, np.ones((20, 1)))
    senones = chance.integers(20, size=30_000)
    clean = chance.normal(means[senones, 0], deviations[senones, 0]).astype(np.float32)
    distorted = transformed(clean, np.eye(4, 5) + chance.normal(0, 0.15, (4, 5)))

    def error(n_frames):
        transform = speaker_transform(mixtures, distorted[:n_frames], senones[:n_frames])
        return np.abs(transformed(distorted, transform) - clean).mean()

    before = np.abs(distorted - clean).mean()
    assert error(30_000) < before / 20
    assert error(2) < before * 1.01  # too few to estimate anything from, and harmless


def test_mllr_moves_the_gaussians_that_were_never_heard():
    chance = np.random.default_rng(0)
    means = chance.normal(0, 3, (40, 2, 4))
    moved = means @ (np.eye(4) + chance.normal(0, 0.2, (4, 4))) + 1
    counts = np.repeat([1e5, 0], 40).reshape(40, 2, 1)
    found = _mllr(means, chance.uniform(0.5, 2, means.shape), counts, counts * moved)
    np.testing.assert_allclose(found, moved, atol=0.01)


def test_transcribed_speech_teaches_a_new_voice(toy_model, stranger, tmp_path, harpynet_cli):
    test = write_set(tmp_path / "test", 20, seed=3, voices=[1.17])
    (tmp_path / "more.dict").write_text("ui u i\n")
    options = ["--model", toy_model, "--lexicon", tmp_path / "more.dict", "-o", tmp_path / "m"]
    result = harpynet_cli("adapt", stranger, *options)
    assert (result.exit_code, "from 16 utterances" in result.stdout) == (0, True)
    assert share_right(toy_model, test) < 0.9 <= share_right(tmp_path / "m", test)
    assert {"ui u i", "iu i u"} <= {*(tmp_path / "m/lexicon.dict").read_text("utf-8").split("\n")}


def test_one_sentence_adapts_a_sphinx_model_without_harm(tmp_path):
    adapted = adapt([Utterance("a", str(ORDER), ORDER_TEXT)], tmp_path, jobs=1).model
    assert adapted.ngram_path == bundled_ngram_path()
    assert adapted.units.digest == load_model().units.digest  # so its networks still fit
    before, after = recognizer().transcribe(DICTATION), Recognizer(tmp_path).transcribe(DICTATION)
    assert before.text == after.text == DICTATION_TEXT
    assert after.cost < before.cost  # the same voice


@pytest.mark.parametrize(("n_speakers", "perturb"), [(9, False), (10, True)])
def test_only_many_voices_are_perturbed(toy_model, stranger, tmp_path, n_speakers, perturb):
    utterances = [
        dataclasses.replace(one, speaker=str(number % n_speakers))
        for number, one in enumerate(read_set(stranger))
    ]
    default, same, other = (
        adapt(
            utterances, tmp_path / str(choice), model=toy_model, perturb=choice
        ).model.mixtures.means
        for choice in (None, perturb, not perturb)
    )
    assert np.array_equal(default, same)
    assert not np.array_equal(default, other)


def test_a_model_is_not_adapted_in_place(toy_model, stranger, harpynet_cli):
    result = harpynet_cli("adapt", stranger, "--model", toy_model, "-o", toy_model / ".")
    assert (result.exit_code, "write to another folder" in result.stderr) == (2, True)


def test_the_second_pass_fits_each_speaker_on_any_number_of_threads(
    toy_model, stranger, toy_data, harpynet_cli
):
    plain = costs(harpynet_cli, stranger, "--model", toy_model)
    alone = costs(harpynet_cli, stranger, "--model", toy_model, "--adapt", "-j", 1)
    assert (alone < plain).all()
    assert share_right(toy_model, stranger, adapt=True) > share_right(toy_model, stranger)
    (stranger / "utt2spk").write_text((stranger / "utt2spk").read_text().replace("s0", "new"))
    among_others = costs(harpynet_cli, stranger, toy_data, "--model", toy_model, "--adapt", "-j", 3)
    assert among_others[:16].tolist() == alone.tolist()


def test_too_little_speech_is_left_as_it_is(toy_model, stranger, harpynet_cli):
    files = [one.path for one in read_set(stranger)[:4]]  # no speakers, so each is its own
    plain = costs(harpynet_cli, *files, "--model", toy_model)
    assert costs(harpynet_cli, *files, "--model", toy_model, "--adapt").tolist() == plain.tolist()


def test_a_bad_file_does_not_spoil_its_speaker(toy_model, tmp_path, harpynet_cli):
    data = write_set(tmp_path, 12, voices=[1.1])
    (data / "u002.wav").write_text("not audio")
    plain, adapted = (
        costs(harpynet_cli, data, "--model", toy_model, *o) for o in ([], ["--adapt"])
    )
    assert np.flatnonzero(np.isnan(adapted)).tolist() == [2]
    assert (adapted < plain).sum() == 11
