"""`harpynet features`: recordings into a Kaldi archive."""

import contextlib
import sys
from pathlib import Path

import click

from harpynet.cli.shared.batches import progress_bar, report_result
from harpynet.cli.shared.options import OutputPath, flag, model_option, split_option
from harpynet.corpus.sets import gather_inputs
from harpynet.errors import OptionError
from harpynet.models.catalogue import model_for


@click.command("features")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o", "--output", type=OutputPath(), metavar="FILE.ark", required=True, help="File to write."
)
@model_option("en-us, or a GMM model's folder.")
@click.option("--loglikes", is_flag=True, help="Write each senone's log-likelihood, not cepstra.")
@click.option("--for-grammar", is_flag=True, help="Score as a search under a grammar does.")
@split_option
@flag("jobs")
def command(
    inputs: tuple[str, ...],
    output: Path,
    model: str | None,
    loglikes: bool,
    for_grammar: bool,
    split: str | None,
    jobs: int | None,
) -> None:
    """Write a Kaldi archive with a matrix for each recording, and a row for each frame.

    An INPUT is an audio file, a folder of them, a data set, or - for standard input.
    `transcribe` decodes the archive, cutting it at the pauses that FILE.ark.pauses records.

    \b
    Example:
      harpynet features data/test -o feats.ark
      harpynet transcribe feats.ark
    """
    from harpynet.batch.kaldi_matrices import (
        archive_model,
        write_archive,  # these load numba, and --help should not
    )
    from harpynet.models.registry import load_model
    from harpynet.recognition.commands import Commands
    from harpynet.recognition.tasks import Dictation

    if for_grammar and not loglikes:
        raise OptionError("cepstra serve every search; --for-grammar goes with --loglikes")
    if output.suffix.lower() != ".ark" and (output.is_file() or not output.exists()):
        raise OptionError(f"{output}: is not named as an archive; end the name in .ark")
    utterances = gather_inputs(inputs, split)
    name = model_for("archives", model)
    loaded = archive_model(load_model(name), name)

    scored_for = (Commands if for_grammar else Dictation) if loglikes else None
    results = write_archive(utterances, output, loaded, scored_for, jobs)
    failed, seen = False, dict[str, int]()
    with contextlib.closing(results), progress_bar(len(utterances)) as advance:
        for result in results:
            report_result(result, seen, explain_silence=False)
            advance(1, result.duration)
            failed |= result.status == "error"
    if failed:
        sys.exit(1)
