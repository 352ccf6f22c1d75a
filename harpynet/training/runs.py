"""`train` and `adapt`: from a transcribed data set, and maybe a model, to a model folder."""

import dataclasses
from pathlib import Path

from harpynet.errors import OptionError
from harpynet.models.catalogue import is_path, model_for
from harpynet.models.gmm.model import GmmModel
from harpynet.models.gmm.native import DESCRIPTION, LEXICON, NativeModel, digest
from harpynet.models.hybrid.model import HybridModel
from harpynet.models.registry import load_model
from harpynet.storage.files import PathLike
from harpynet.training.gmm.mllr_map import Adapter
from harpynet.training.gmm.runs import FRONT_ENDS, run_steps, saved, script_of, train_gmm
from harpynet.training.gmm.shards import Shards
from harpynet.training.job import (
    Data,
    Job,
    OnStage,
    Paths,
    Report,
    merged_lexicon,
    work_folder,
    write_lexicon,
)

MANY_VOICES = 10  # from this many speakers, a model is being adapted for others like them


def train(
    data: Data,
    lexicon: Paths,
    output: PathLike,
    *,
    sample_rate: int | None = None,
    perturb: bool | None = None,
    hybrid: bool = False,
    encoder: PathLike | None = None,
    device: str = "cpu",
    steps: int | None = None,
    jobs: int | None = None,
    progress: OnStage | None = None,
) -> Report:
    """Train a model on a data set, and write it to the folder `output`.

    It gets the lexicon, and a trigram of the transcripts. By default, small sets are perturbed.
    With `hybrid`, that GMM then labels the speech for a neural scorer, which is built on the
    Whisper model `encoder`, and trained for `steps` on `device`.
    """
    if sample_rate not in (None, *FRONT_ENDS):
        raise OptionError(f"the sample rate must be 8000 or 16000, not {sample_rate}")
    job = Job.of(
        data, lexicon, output, jobs, perturb=perturb, device=device, steps=steps, on_stage=progress
    )
    if not hybrid:
        job.refuse_hybrid_options("add --hybrid", encoder)
        return train_gmm(job, sample_rate)
    from harpynet.training.hybrid import runs  # which loads torch

    return runs.train(job, encoder, sample_rate)


def adapt(
    data: Data,
    output: PathLike,
    *,
    model: PathLike | None = None,
    lexicon: Paths = (),
    perturb: bool | None = None,
    device: str = "cpu",
    steps: int | None = None,
    jobs: int | None = None,
    progress: OnStage | None = None,
) -> Report:
    """Adapt a model to a data set, and write it, with the added `lexicon`, to `output`.

    By default, small sets of many speakers are perturbed for a GMM. A hybrid is trained
    further, for `steps` on `device`.
    """
    model = model_for("adapt", model)
    if is_path(model) and Path(model).resolve() == Path(output).resolve():
        raise OptionError(f"{output}: is the model to adapt; write to another folder")
    job = Job.of(
        data, lexicon, output, jobs, perturb=perturb, device=device, steps=steps, on_stage=progress
    )
    loaded = load_model(model)
    if isinstance(loaded, HybridModel):
        from harpynet.training.hybrid import runs  # which loads torch

        if perturb is not None:
            raise OptionError(
                "--perturb goes with a GMM; a hybrid's training varies the speech itself"
            )
        return runs.adapt(job, loaded)
    if not isinstance(loaded, GmmModel):
        raise OptionError(
            f"{model}: only GMM and hybrid models can be adapted; "
            "use --model en-us-hybrid or --model en-us"
        )
    job.refuse_hybrid_options(f"{model} is a GMM")
    base = NativeModel.of(loaded)
    entries = merged_lexicon(job.lexicons, base) if lexicon else None
    if perturb is None and len({one.speaker for one in job.utterances}) < MANY_VOICES:
        job = dataclasses.replace(job, perturb=False)

    inputs = "adapt", digest(base), entries, job.perturb
    with work_folder(job, DESCRIPTION, inputs) as work:
        path = write_lexicon(entries, work / LEXICON) if entries else base.lexicon_path
        script = script_of(job.utterances, base, path)
        adapter = Adapter(Shards(work, job.jobs), base, script.pronunciations)
        report = run_steps(adapter, job, script)
        files = {"lexicon_path": path, "ngram_path": base.ngram_path}
        return saved(report, adapter.model, job.output, **files)
