"""`harpynet train`: an acoustic model from transcribed speech."""

from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.options import flag, set_options
from harpynet.cli.shared.progress import hybrid_options, output_option, print_report, showing_stages
from harpynet.corpus.sets import read_set
from harpynet.storage.bundled import bundled_lexicon_path


def _english_for_a_hybrid() -> list[str]:
    """click has by now read all the options that were given."""
    is_hybrid = click.get_current_context().params.get("hybrid") is True
    return [str(bundled_lexicon_path())] if is_hybrid else []


@click.command("train")
@click.argument("data_set", metavar="SET")
@set_options
@click.option(
    "--lexicon",
    metavar="FILE",
    multiple=True,
    required=True,
    default=_english_for_a_hybrid,
    help="Pronunciations; repeatable. With --hybrid, the default is the lexicon of en-us.",
)
@output_option
@click.option(
    "--sample-rate",
    type=click.Choice([8000, 16000]),
    help="The model's rate. Default: that of most of the recordings.",
)
@click.option(
    "--perturb/--no-perturb",
    default=None,
    help="Also train on the speech 10% slower and faster. Default: for small sets.",
)
@click.option("--hybrid", is_flag=True, help="Then train a neural scorer for the GMM's HMMs.")
@click.option(
    "--encoder",
    metavar="NAME",
    help="The Whisper model, or its folder, that a hybrid builds on. Default: openai/whisper-tiny.",
)
@hybrid_options
@flag("jobs")
def command(
    data_set: str, split: str | None, ref_column: str | None, output: Path, **options: Any
) -> None:
    """Train a model on a data SET with transcripts, in any language that has a lexicon.

    If the run is interrupted, the same command carries on where it stopped.

    \b
    Example:
      harpynet train data/train --lexicon words.dict -o my-model
      harpynet train data/train --lexicon words.dict --hybrid -o my-hybrid
      harpynet transcribe --model my-model memo.wav
    """
    from harpynet.training.runs import train  # loads numba, which --help should not

    data = read_set(data_set, split, ref_column=ref_column) if split or ref_column else data_set
    with showing_stages() as progress:
        report = train(data, output=output, progress=progress, **options)
    print_report(report, output)
