"""`harpynet align`: the times of the words and phones of a known text."""

import contextlib
import dataclasses
import heapq
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from harpynet.audio.formats import AUDIO_SUFFIXES
from harpynet.cli.shared.batches import (
    PLACING_OPTIONS,
    output_options,
    reported_batch,
    take_layout,
    write_batch,
)
from harpynet.cli.shared.options import batch_options, flags, set_options, stretch_options, within
from harpynet.cli.shared.terminal import printable
from harpynet.corpus.sets import gather_inputs, read_set
from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import OptionError
from harpynet.output.writers import choose_format
from harpynet.results.result import Result
from harpynet.storage.files import SCRIPT, read_text
from harpynet.text.subtitles import read_cues, subtitle_format

DOUBTED = 0.5  # the confidence under which a word is listed
LISTED = 5  # of an utterance's words


@click.command("align")
@click.argument("source", metavar="AUDIO|SET")
@click.argument("textfile", required=False)
@output_options
@click.option(
    "--worst",
    metavar="N",
    type=click.IntRange(1),
    help="List the N utterances that fit their texts worst, instead of the times.",
)
@set_options
@stretch_options
@flags("model", "language", "lexicon", "device", "beam", "max_active", "jobs")
@batch_options(dialogues=False)
def command(
    source: str,
    textfile: str | None,
    format: str | None,
    output: Path | None,
    worst: int | None,
    **options: Any,
) -> None:
    """Find when each word and phone of a known text is said.

    Give AUDIO and a TEXTFILE (plain text, a script or subtitles), or a data SET with transcripts.
    The text may lack some of the speech, and hold passages that nobody says. Without -f or a suffix
    that names a format, the times are printed as ctm; json and textgrid have phones too.

    \b
    Examples:
      harpynet align talk.wav talk.txt -o talk.TextGrid
      harpynet align film.mkv late.srt -o film.srt
      harpynet align data/train --worst 20
    """
    utterances = _utterances(source, textfile, options.pop("split"), options.pop("ref_column"))
    if worst and (format or output or options["beside"]):
        raise OptionError(
            "--worst prints a list instead of the times; leave out -f, -o and --beside"
        )
    if worst:
        _list_worst(utterances, worst, options)
        return
    wants_text = options["timestamps"] or options["paragraphs"]
    if format is None and choose_format(None, output) == "text" and not wants_text:
        format = "ctm"
    write_batch("align", utterances, format, output, textfile is not None, options)


def _utterances(
    source: str, textfile: str | None, split: str | None, column: str | None
) -> Sequence[Utterance]:
    if textfile is None:
        listed = read_set(source, split, ref_column=column)
        if [(one.path, one.text) for one in listed] == [(str(Path(source)), None)]:
            raise OptionError(f"{source}: name the TEXTFILE of what it says, after it")
        return listed
    if Path(textfile).suffix.lower() in AUDIO_SUFFIXES:
        raise OptionError(f"{textfile}: is a recording; name the AUDIO first, and then its text")
    if len(utterances := gather_inputs([source])) != 1:
        raise OptionError(f"{source}: is several recordings, and a TEXTFILE goes with one")
    if subtitle_format(text := read_text(textfile, SCRIPT)):
        read_cues(text, textfile)  # a fault is reported now, under the file's name
    return [dataclasses.replace(utterances[0], text=text)]


def _list_worst(utterances: Sequence[Utterance], count: int, options: dict[str, Any]) -> None:
    """A line for each, with tabs between its id, its confidence and what is wrong with it."""
    options = {name: value for name, value in options.items() if name not in PLACING_OPTIONS}
    take_layout(options)
    utterances = within(utterances, options.pop("start") or 0.0, options.pop("end"))
    rows, failed = [], False
    with contextlib.closing(reported_batch("align", utterances, options, False)) as results:
        for result in results:
            rows.append((result.confidence or 0.0, result.id, "; ".join(_faults(result))))
            failed |= result.status == "error"
    for confidence, key, faults in heapq.nsmallest(count, rows):
        click.echo(f"{printable(key)}\t{confidence:.3f}\t{printable(faults)}")
    if failed:
        sys.exit(1)


def _faults(result: Result) -> Iterator[str]:
    if result.status != "ok":
        yield result.message or "no speech was found"
        return
    if doubted := [word.word for word in result.words if (word.confidence or 0) < DOUBTED]:
        yield f"doubted: {some_of(doubted, LISTED, str)}"
    if unspoken := [" ".join((result.written or "")[a:b].split()) for a, b in result.unspoken]:
        yield f"unspoken: {some_of(unspoken)}"
    if seconds := sum(end - start for start, end in result.untranscribed):
        yield f"untranscribed: {seconds:.1f} s"
