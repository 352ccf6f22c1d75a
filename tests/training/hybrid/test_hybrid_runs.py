import dataclasses

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from harpynet.errors import InputError, OptionError
from harpynet.models.hybrid.model import HybridScorer
from harpynet.models.hybrid.sessions import (
    Sessions,
    build_graphs,
)
from harpynet.training.hybrid import batches, runs
from harpynet.training.hybrid.batches import Corpus
from harpynet.training.hybrid.runs import Run, adapt_hybrid, train_hybrid
from harpynet.training.hybrid.trainer import (
    Recipe,
    relabelled,
)

pytestmark = pytest.mark.slow

RECIPE = Recipe(
    steps=80, batch_frames=256, encoder_rate=3e-3, head_rate=1e-2, dropout=0.05, mmi=0.25
)
BRIEF = dataclasses.replace(RECIPE, steps=6)


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def trained(examples, units, whisper, tmp_path_factory):
    reports = []
    run = Run(recipe=RECIPE, validation=examples[:1], progress=reports.append)
    return train_hybrid(examples[1:], units, whisper[1], tmp_path_factory.mktemp("m"), run), reports


def accuracy(hybrid, example):
    sessions = Sessions(build_graphs(hybrid.read_weights(), hybrid.n_heads))
    costs = HybridScorer(sessions, hybrid.log_priors, np.arange(3)).costs(example.samples / 32768)
    return np.mean(costs.argmin(axis=1) == example.senones[:, 0])


def test_a_trained_model_tells_the_sounds_apart(trained, examples):
    hybrid, reports = trained
    assert accuracy(hybrid, examples[0]) > 0.9
    assert [report.step for report in reports] == list(range(1, 81))
    held_out = [report.validation_loss for report in reports if report.validation_loss]
    assert len(held_out) == runs.N_VALIDATIONS and held_out[-1] < held_out[0] / 2


def test_adapting_keeps_the_units_and_what_was_learned(trained, examples, tmp_path):
    old, recipe = trained[0], dataclasses.replace(BRIEF, encoder_rate=1e-4, head_rate=1e-4)
    new = adapt_hybrid(examples[1:3], old, tmp_path, Run(recipe=recipe))
    assert new.units.digest == old.units.digest and np.array_equal(new.log_priors, old.log_priors)
    assert not np.array_equal(
        new.read_weights()["layers.0.fc1.bias"], old.read_weights()["layers.0.fc1.bias"]
    )
    assert accuracy(new, examples[0]) > 0.9


def test_training_can_start_from_another_hybrid(trained, examples, units, whisper, tmp_path):
    run = Run(recipe=dataclasses.replace(BRIEF, encoder_rate=1e-4, head_rate=1e-4))
    start = trained[0].read_weights()
    further = train_hybrid(examples[1:], units, whisper[1], tmp_path, run, start=start)
    assert accuracy(further, examples[0]) > 0.9


def test_a_teacher_labels_speech_that_has_no_labels(trained, examples, units):
    teacher = runs.Network(trained[0].read_weights(), 2, units)
    bare = [dataclasses.replace(example, senones=None) for example in examples]
    for taught, example in zip(relabelled(bare * 2, teacher, 0, 0.5), examples * 2, strict=True):
        assert np.mean(taught.senones[:, 0] == example.senones[:, 0]) > 0.85
        assert np.allclose(taught.posteriors.sum(axis=1), 1)


def test_a_resumed_run_ends_as_an_unbroken_one(examples, units, whisper, tmp_path, monkeypatch):
    def train(name, progress, recipe=BRIEF):
        run = Run(recipe=recipe, progress=progress)
        return train_hybrid(examples, units, whisper[1], tmp_path / name, run).read_weights()

    def interrupt(progress):
        if progress.step == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(runs, "CHECKPOINT_SECONDS", 0)
    state, reports = torch.get_rng_state(), []
    with pytest.raises(KeyboardInterrupt):
        train("broken", interrupt)
    with pytest.raises(InputError, match="other data or settings"):
        train("broken", id, dataclasses.replace(BRIEF, seed=1))
    resumed, unbroken = train("broken", reports.append), train("unbroken", id)
    assert [report.step for report in reports] == [4, 5, 6]
    assert all(np.array_equal(array, unbroken[name]) for name, array in resumed.items())
    assert not (tmp_path / "broken" / runs.CHECKPOINT).exists()
    assert torch.equal(state, torch.get_rng_state())


def test_a_damaged_checkpoint_is_named(examples, units, whisper, tmp_path):
    (tmp_path / runs.CHECKPOINT).write_bytes(b"half a checkpoint")
    with pytest.raises(InputError, match="is damaged; delete it"):
        train_hybrid(examples, units, whisper[1], tmp_path, Run(recipe=BRIEF))


def test_what_cannot_be_trained_is_refused(examples, units, whisper, tmp_path):
    bare = dataclasses.replace(examples[0], senones=None)
    with pytest.raises(InputError, match="none of the utterances"):
        train_hybrid([bare], units, whisper[1], tmp_path, Run())
    foreign = dataclasses.replace(examples[0], senones=examples[0].senones + 5)
    with pytest.raises(InputError, match="senones that the units lack"):
        train_hybrid([foreign], units, whisper[1], tmp_path, Run())
    for device in "tpu", "cuda:99":
        with pytest.raises(OptionError, match=device):
            train_hybrid(examples, units, whisper[1], tmp_path, Run(device=device))


@pytest.mark.parametrize("n_frames", [32, 256])
def test_labels_keep_time_with_audio_at_any_tempo(examples, n_frames, monkeypatch):
    monkeypatch.setattr(batches, "NO_SPEECH", 0)
    corpus = Corpus(examples, 0, torch.device("cpu"))
    source = batches.Batches(corpus, 80, strength=0, variety=2, noises=(), seed=0)
    torch.manual_seed(0)
    batch = source.draw(16, n_frames)
    centres = batch.mels[:, 2:-1:2]
    low, high = centres[..., 12:26].amax(2), centres[..., 40:56].amax(2)
    heard = torch.where(torch.maximum(low, high) < -0.2, 0, 1 + (high > low))
    agreement = [(heard.roll(n, 1) == batch.senones[..., 0]).float().mean() for n in (-1, 0, 1)]
    assert agreement[1] == max(agreement) > 0.9
    assert torch.allclose(batch.posteriors.sum(2), torch.ones(1))
