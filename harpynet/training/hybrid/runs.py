"""`train --hybrid`, and `adapt` for a hybrid: label the speech, and train the network on it."""

import contextlib
import dataclasses
import hashlib
import math
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from harpynet.arrays import Float32Array
from harpynet.errors import InputError, MissingExtraError, OptionError
from harpynet.models.base import AcousticModel
from harpynet.models.gmm import native
from harpynet.models.hybrid.encoder import POSITIONS, Encoder, read_encoder
from harpynet.models.hybrid.folder import (
    DESCRIPTION,
    LEXICON,
    Hybrid,
    dithered,
    read_hybrid,
    write_hybrid,
)
from harpynet.models.hybrid.model import HybridModel
from harpynet.models.units import Units
from harpynet.storage.archive import Arrays
from harpynet.storage.cache import fingerprint
from harpynet.storage.files import PathLike, writing
from harpynet.training.gmm.runs import train_gmm
from harpynet.training.hybrid.batches import Batches, Corpus
from harpynet.training.hybrid.examples import (
    POOR_FIT,
    Example,
    Labelled,
    hybrid_units,
    label_utterances,
    silence_senone,
)
from harpynet.training.hybrid.mmi import Mmi
from harpynet.training.hybrid.network import Network, with_new_head
from harpynet.training.hybrid.trainer import Recipe, Trainer, cross_entropy, relabelled
from harpynet.training.job import Job, Report, merged_lexicon, work_folder, write_lexicon

try:
    import torch
except ImportError:
    raise MissingExtraError("neural", "training a hybrid") from None


DEFAULT_ENCODER = "openai/whisper-tiny"
_GMM_DONE, _LABELS_DONE = 0.2, 0.25  # the shares of a run that are shown


def train(job: Job, whisper: PathLike | None, sample_rate: int | None) -> Report:
    """An interrupted run goes on from the GMM's last step, or the network's last checkpoint."""
    _checked_device(job.device)
    encoder = Encoder.find(whisper or DEFAULT_ENCODER)

    def tell(stage: str, share: float) -> None:
        job.tell(stage, _GMM_DONE * share)

    with _working(job, sample_rate, job.perturb) as work:
        if not (work / "gmm" / native.DESCRIPTION).exists():
            train_gmm(replace(job, output=work / "gmm", on_stage=tell), sample_rate)
        gmm = native.read_native_model(work / "gmm")
        labelled = _label(job, gmm, [])
        hybrid = train_hybrid(
            labelled.examples,
            hybrid_units(gmm.units),
            encoder,
            job.output,
            _run(job),
            lexicon_path=gmm.lexicon_path,
            ngram_path=gmm.ngram_path,
        )
    return _report(job, hybrid, labelled)


def adapt(job: Job, model: HybridModel) -> Report:
    _checked_device(job.device)
    with _working(job) as work:
        lexicon = None
        if job.lexicons:
            lexicon = write_lexicon(merged_lexicon(job.lexicons, model), work / LEXICON)
        labelled = _label(job, model, job.lexicons)
        hybrid = adapt_hybrid(
            labelled.examples, model.files, job.output, _run(job), lexicon_path=lexicon
        )
    return _report(job, hybrid, labelled)


@contextlib.contextmanager
def _working(job: Job, *settings: object) -> Iterator[Path]:
    inputs, threads = ([*map(fingerprint, job.lexicons)], settings), torch.get_num_threads()
    torch.set_num_threads(job.jobs)
    try:
        with work_folder(job, DESCRIPTION, inputs) as work:
            yield work
    finally:
        torch.set_num_threads(threads)


def _label(job: Job, model: AcousticModel, lexicons: Sequence[PathLike]) -> Labelled:
    def tell(share: float) -> None:
        job.tell("labelling", _GMM_DONE + (_LABELS_DONE - _GMM_DONE) * share)

    pronouncer = model.pronouncer([*map(Path, lexicons)])
    return label_utterances(job.utterances, model, pronouncer, job.jobs, tell)


def _run(job: Job) -> "Run":
    def tell(status: Status) -> None:
        job.tell("network", _LABELS_DONE + (1 - _LABELS_DONE) * status.step / status.steps)

    return Run(device=job.device, steps=job.steps, progress=tell)


def _report(job: Job, hybrid: Hybrid, labelled: Labelled) -> Report:
    unread = {key: cause for key, cause in labelled.failures.items() if cause != POOR_FIT}
    unaligned = {key: cause for key, cause in labelled.failures.items() if cause == POOR_FIT}
    return job.report(HybridModel(hybrid), unread, unaligned)


# ── From labelled examples to a hybrid's folder ───────────────────────────────────────────────────

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 60.0
N_VALIDATIONS = 10
ADAPTING_TRUST = 0.5  # in the alignment; the rest is in the old model (Yu and others, 2013)


class Status(NamedTuple):
    step: int  # how many are done
    steps: int
    loss: float  # nats a frame on the degraded training speech, since the last report
    validation_loss: float | None  # on the held-out speech, at a few of the reports


@dataclass(frozen=True, kw_only=True)
class Run:
    """How to train, whatever the data."""

    device: str = "cpu"
    recipe: Recipe | None = None  # None for one that suits the data and the device
    steps: int | None = None  # in place of that recipe's
    noises: Sequence[Float32Array] = ()  # recordings at 16 kHz, beside the synthesised ones
    validation: Sequence[Example] = ()
    progress: Callable[[Status], object] = lambda status: None


def train_hybrid(
    examples: Sequence[Example],
    units: Units,
    encoder: Encoder,
    folder: Path,
    run: Run,
    *,
    lexicon_path: Path | None = None,
    ngram_path: Path | None = None,
    start: Arrays | None = None,
) -> Hybrid:
    """`start` has the weights of a hybrid with this encoder and these units, to train further.

    A run that was interrupted goes on from the checkpoint that it left in the folder.
    """
    corpus = Corpus(_labelled(examples, units), silence_senone(units), _checked_device(run.device))
    published, log_priors = read_encoder(encoder.fetch()), corpus.log_priors(units.n_columns)
    recipe = run.recipe or _default_recipe(corpus, published, run.steps, adapting=False)
    weights = start or with_new_head(published, log_priors, recipe.seed)
    network = Network(weights, encoder.n_heads, units, recipe.dropout).to(corpus.device)
    key = _key(examples, recipe, weights)
    _fit(network, published, corpus, recipe, run, folder / CHECKPOINT, key)
    hybrid = Hybrid(
        folder=folder,
        n_heads=encoder.n_heads,
        units=units,
        log_priors=log_priors,
        lexicon_path=lexicon_path,
        ngram_path=ngram_path,
    )
    return _written(hybrid, network.weights())


def adapt_hybrid(
    examples: Sequence[Example],
    start: Hybrid,
    folder: Path,
    run: Run,
    *,
    lexicon_path: Path | None = None,
) -> Hybrid:
    """Train a hybrid a little further. Its units and priors stay, so networks still fit."""
    examples, silence = _labelled(examples, start.units), silence_senone(start.units)
    device, weights = _checked_device(run.device), start.read_weights()
    old = Network(weights, start.n_heads, start.units).to(device)
    corpus = Corpus(relabelled(examples, old, silence, ADAPTING_TRUST), silence, device)
    recipe = run.recipe or _default_recipe(corpus, weights, run.steps, adapting=True)
    network = Network(weights, start.n_heads, start.units, recipe.dropout).to(device)
    key = _key(examples, recipe, weights)
    _fit(network, weights, corpus, recipe, run, folder / CHECKPOINT, key)
    lexicon_path = lexicon_path or start.lexicon_path
    adapted = dataclasses.replace(start, folder=folder, lexicon_path=lexicon_path)
    return _written(adapted, dithered(network.weights(), weights, recipe.seed))


def _checked_device(name: str) -> torch.device:
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (index or "0").isdecimal()):
        raise OptionError(f"a hybrid trains on the device 'cpu' or 'cuda', not {name!r}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise OptionError(f"torch finds no device {name!r} on this machine; give --device cpu")
    return torch.device(name)


def _labelled(examples: Sequence[Example], units: Units) -> list[Example]:
    kept = []
    for example in examples:
        if example.senones is not None and example.n_frames:
            if not 0 <= example.senones.min() <= example.senones.max() < units.n_columns:
                raise InputError(f"{example.id}: is labelled with senones that the units lack")
            kept.append(example)
    if not kept:
        raise InputError("none of the utterances could be aligned; check the transcripts")
    return kept


def _default_recipe(corpus: Corpus, weights: Arrays, steps: int | None, adapting: bool) -> Recipe:
    width, on_gpu = weights[POSITIONS].shape[1], corpus.device.type == "cuda"
    recipe = Recipe.default(corpus.n_frames, width, on_gpu, adapting)
    return recipe if steps is None else dataclasses.replace(recipe, steps=steps)


def _key(examples: Sequence[Example], recipe: Recipe, weights: Arrays) -> str:
    """Stands for a run. It leaves out the labels, whose last bits vary on a GPU."""
    sums = [zlib.crc32(np.ascontiguousarray(example.samples).data) for example in examples]
    shapes = {name: array.shape for name, array in sorted(weights.items())}
    start = zlib.crc32(weights["conv1.weight"].tobytes())
    return hashlib.sha256(repr((sums, recipe, shapes, start)).encode()).hexdigest()


def _fit(
    network: Network,
    origin: Arrays,
    corpus: Corpus,
    recipe: Recipe,
    run: Run,
    checkpoint: Path,
    key: str,
) -> None:
    batches = Batches(
        corpus,
        network.n_bands,
        strength=recipe.augmentation,
        variety=min(max(recipe.steps * recipe.batch_frames // 20_000, 8), 1000),
        noises=run.noises,
        seed=recipe.seed,
    )
    mmi = Mmi(corpus.senones[:, 0], corpus.log_priors(network.n_senones), network.n_outputs)
    trainer = Trainer(network, batches, recipe, mmi, origin)
    if checkpoint.exists():
        trainer.resume(checkpoint, key)
    else:
        with writing(checkpoint.parent):
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
    held_out = Corpus(run.validation, corpus.silence, corpus.device) if run.validation else None
    saved_at, on_gpu = time.monotonic(), corpus.device.type == "cuda"
    # Steps seed torch's own generator, which dropout draws on. The caller gets it back as it was.
    with torch.random.fork_rng([corpus.device] if on_gpu else []):
        while (before := trainer.n_done) < recipe.steps:
            losses = [
                trainer.step() for _ in range(min(50 if on_gpu else 1, recipe.steps - before))
            ]
            if not math.isfinite(loss := float(torch.stack(losses).mean())):
                raise InputError("training diverged; lower the learning rate, or check the audio")
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                trainer.save(checkpoint, key)
                saved_at = time.monotonic()
            stages = {done * N_VALIDATIONS // recipe.steps for done in (before, trainer.n_done)}
            score = _validate(trainer, held_out) if held_out and len(stages) > 1 else None
            run.progress(Status(trainer.n_done, recipe.steps, loss, score))
    trainer.swap_in_averages()


def _validate(trainer: Trainer, held_out: Corpus) -> float:
    trainer.swap_in_averages()
    loss = cross_entropy(trainer.network, held_out)
    trainer.swap_in_averages()
    return loss


def _written(hybrid: Hybrid, weights: Arrays) -> Hybrid:
    write_hybrid(hybrid, weights)
    (hybrid.folder / CHECKPOINT).unlink(missing_ok=True)
    return read_hybrid(hybrid.folder)
