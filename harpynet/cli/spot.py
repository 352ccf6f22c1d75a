"""`harpynet spot`: phrases in any speech."""

from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.batches import hit_output_options, is_one_file, write_batch
from harpynet.cli.shared.options import (
    batch_options,
    flag,
    flags,
    keyword_options,
    split_option,
    stretch_options,
    with_keywords,
)
from harpynet.corpus.sets import gather_inputs
from harpynet.errors import OptionError


@click.command("spot")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@keyword_options
@flag("sensitivity", section="own")
@hit_output_options
@flags("model", "language", "lexicon", "device", "jobs")
@split_option
@stretch_options
@batch_options()
def command(
    inputs: tuple[str, ...], format: str | None, output: Path | None, **options: Any
) -> None:
    """Find phrases in any speech. They are typed, and need no training.

    An INPUT is an audio file, a folder of them, a data set, or - for standard input. The text
    format has a line for each find, with its start and end in seconds.

    \b
    Examples:
      harpynet spot talk.wav --keyword "climate change"
      harpynet spot calls/ --keywords products.txt -o hits.ctm
    """
    if not (options := with_keywords(options))["keywords"]:
        raise OptionError("say what to spot, with --keyword PHRASE or --keywords FILE")
    options |= {"lists_hits": True, "paragraphs": False}
    utterances = gather_inputs(inputs, options.pop("split"))
    write_batch("transcribe", utterances, format, output, is_one_file(inputs, utterances), options)
