"""`harpynet adapt`: fits an acoustic model to transcribed speech."""

from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.options import flag, model_option, set_options
from harpynet.cli.shared.progress import hybrid_options, output_option, print_report, showing_stages
from harpynet.corpus.sets import read_set


@click.command("adapt")
@click.argument("data_set", metavar="SET")
@set_options
@output_option
@model_option("en-us, en-us-hybrid, or the folder of a GMM or a hybrid.")
@click.option("--lexicon", metavar="FILE", multiple=True, help="Added pronunciations; repeatable.")
@click.option(
    "--perturb/--no-perturb",
    default=None,
    help="Also adapt a GMM at 0.9 and 1.1 times the speed. Default: for small sets of many voices.",
)
@hybrid_options
@flag("jobs")
def command(
    data_set: str, split: str | None, ref_column: str | None, output: Path, **options: Any
) -> None:
    """Fit a model to the voices, microphone and words of a data SET with transcripts.

    A few minutes of speech are enough. The new model keeps the old one's lexicon and n-gram.

    \b
    Example:
      harpynet adapt my-recordings/ -o my-voice
      harpynet transcribe --model my-voice memo.wav
    """
    from harpynet.training.runs import adapt  # loads numba, which --help should not

    data = read_set(data_set, split, ref_column=ref_column) if split or ref_column else data_set
    with showing_stages() as progress:
        report = adapt(data, output, progress=progress, **options)
    print_report(report, output)
