"""`harpynet transcribe`: recordings into text."""

from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.batches import is_one_file, output_options, write_batch
from harpynet.cli.shared.options import (
    batch_options,
    flags,
    recognition_options,
    split_option,
    stretch_options,
)
from harpynet.cli.shared.sections import section
from harpynet.corpus.sets import gather_inputs


@click.command("transcribe")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@output_options
@section(
    "output",
    click.option("--lattices", type=Path, metavar="FOLDER", help="Also save lattices, in HTK SLF."),
)
@recognition_options()
@flags("speakers", "speaker")
@split_option
@stretch_options
@batch_options()
def command(
    inputs: tuple[str, ...], format: str | None, output: Path | None, **options: Any
) -> None:
    """Turn recordings into text.

    An INPUT is an audio file, a folder of them, a data set, or - for standard input.

    \b
    Examples:
      harpynet transcribe talk.wav -o talk.srt
      harpynet transcribe interview.m4a --speakers 2 --timestamps
      harpynet transcribe videos/ -f srt --beside --skip-existing
      harpynet transcribe orders/ --grammar coffee.jsgf -f json
      harpynet transcribe calls/ --channel each --numerals -f text,srt,json -o transcripts/
    """
    utterances = gather_inputs(inputs, options.pop("split"))
    write_batch("transcribe", utterances, format, output, is_one_file(inputs, utterances), options)
