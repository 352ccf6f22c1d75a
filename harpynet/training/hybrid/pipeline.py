"""`train --hybrid`, and `adapt` for a hybrid: label the speech, and train the network on it."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harpynet.errors import MissingExtraError

try:
    import torch
except ImportError:
    raise MissingExtraError("neural", "training a hybrid") from None

from harpynet.models.base import AcousticModel
from harpynet.models.gmm import native
from harpynet.models.hybrid.encoder import Encoder
from harpynet.models.hybrid.folder import DESCRIPTION, LEXICON, Hybrid
from harpynet.models.hybrid.model import HybridModel
from harpynet.storage.cache import fingerprint
from harpynet.storage.files import PathLike
from harpynet.training.gmm.runs import train_gmm
from harpynet.training.hybrid.examples import hybrid_units
from harpynet.training.hybrid.labels import POOR_FIT, Labelled, label_utterances
from harpynet.training.hybrid.runs import Run, Status, adapt_hybrid, checked_device, train_hybrid
from harpynet.training.report import Job, Report
from harpynet.training.transcripts import merged_lexicon, write_lexicon
from harpynet.training.work_folder import work_folder

DEFAULT_ENCODER = "openai/whisper-tiny"
_GMM_DONE, _LABELS_DONE = 0.2, 0.25  # the shares of a run that are shown


def train(job: Job, whisper: PathLike | None, sample_rate: int | None) -> Report:
    """An interrupted run goes on from the GMM's last step, or the network's last checkpoint."""
    checked_device(job.device)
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
    checked_device(job.device)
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


def _run(job: Job) -> Run:
    def tell(status: Status) -> None:
        job.tell("network", _LABELS_DONE + (1 - _LABELS_DONE) * status.step / status.steps)

    return Run(device=job.device, steps=job.steps, progress=tell)


def _report(job: Job, hybrid: Hybrid, labelled: Labelled) -> Report:
    unread = {key: cause for key, cause in labelled.failures.items() if cause != POOR_FIT}
    unaligned = {key: cause for key, cause in labelled.failures.items() if cause == POOR_FIT}
    return job.report(HybridModel(hybrid), unread, unaligned)
