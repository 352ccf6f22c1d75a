"""`train`: from a transcribed data set to a model folder."""

from harpynet.errors import OptionError
from harpynet.storage.files import PathLike
from harpynet.training.gmm.runs import FRONT_ENDS, train_gmm
from harpynet.training.report import Data, Job, OnStage, Paths, Report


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
    from harpynet.training.hybrid import pipeline  # which loads torch

    return pipeline.train(job, encoder, sample_rate)
