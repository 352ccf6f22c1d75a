"""`harpynet score`: the error rates of transcript files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from harpynet.cli.scoring import Scoring, print_score, printable, score_record, scoring_options
from harpynet.corpus.formats import TRANSCRIPT_FORMATS
from harpynet.corpus.kaldi import read_speakers
from harpynet.corpus.transcripts import read_transcripts
from harpynet.errors import InputError, OptionError
from harpynet.wer.measures import Measures
from harpynet.wer.score import Comparison, score_transcripts
from harpynet.wer.slots import score_slots
from harpynet.wer.systems import TABLES, System, compare_systems

_FORMAT = click.Choice(TRANSCRIPT_FORMATS, case_sensitive=False)


@click.command("score")
@click.argument("ref")
@click.argument("hyp")
@click.argument("more", nargs=-1, metavar="[HYP]...")
@scoring_options
@click.option(
    "--table",
    type=click.Choice(list(TABLES), case_sensitive=False),
    help="Print a row for each system. Default: text, for three or more.",
)
@click.option("--format", type=_FORMAT, help="The files' format, where it cannot be told.")
@click.option("--hyp-format", type=_FORMAT, help="The hypotheses' format, if it is another.")
@click.option("--speakers", metavar="FILE", help="Lines of an id and its speaker, as in utt2spk.")
def command(
    ref: str,
    hyp: str,
    more: tuple[str, ...],
    as_json: bool,
    details: bool,
    alignments: bool,
    sclite: bool,
    scoring: Scoring,
    table: str | None,
    format: str | None,
    hyp_format: str | None,
    speakers: str | None,
) -> None:
    """Measure the word error rate of HYP against REF. Further systems are compared with the first.

    Each is a file of transcripts: Kaldi text, trn, ctm, stm, subtitles, a CSV table, what
    `transcribe` printed, or plain lines in the same order. It may also be a data set or a folder.

    \b
    Examples:
      harpynet score data/test hyp.txt --details
      harpynet score ref.stm old.ctm new.ctm --normaliser english --table markdown
    """
    if table and (as_json or (table != "text" and (details or alignments))):
        raise OptionError(f"--table {table} is all that is printed; leave out the other reports")
    paths = [hyp, *more]
    wanted, *files = read_transcripts(
        ref,
        *paths,
        format=format,
        hypothesis_format=hyp_format or format,
        common_ids=scoring.common_ids,
    )
    who = read_speakers(Path(speakers)) if speakers else wanted.speakers
    if speakers and not who.keys() & wanted.texts.keys():
        raise InputError(f"{speakers}: has none of the reference's ids; start each line with one")
    sclite = sclite or any(one.is_marked for one in (wanted, *files))
    measures, advised = [], False
    for path, heard in zip(paths, files, strict=True):
        words = slots = None
        if wanted.texts:
            words = score_transcripts(
                wanted.texts, heard.texts, speakers=who, normalise=scoring.normaliser, sclite=sclite
            )
            pairs = [(wanted.texts[key], text) for key, text in heard.texts.items()]
            advised = advised or scoring.advise(pairs, printable(path) if more else "")
        if heard.slots and any(wanted.slots.values()):
            slots = score_slots(wanted.slots, heard.slots, scoring.normaliser)
        if not words and not slots:
            raise InputError(f"{path}: has no slots, and {ref} only slots; write it with -f json")
        measures.append(Measures(words, slots))

    if as_json:
        record = _record(compare_systems(paths, measures), alignments)
        click.echo(json.dumps(record | scoring.to_dict(sclite)))
    else:
        systems = compare_systems([printable(path) for path in paths], measures)
        _print_systems(systems, table or ("text" if more[1:] else None), details, alignments)


def _record(systems: Sequence[System], alignments: bool) -> dict[str, Any]:
    """The first system's figures stand at the top as well, and the second's under `second`."""
    figures = [score_record(*system.measures, alignments) for system in systems]
    comparisons = [
        one.comparison and one.comparison.to_dict() | {"adjusted_p_value": one.adjusted_p_value}
        for one in systems
    ]
    second = {"second": figures[1], "comparison": comparisons[1]} if systems[1:] else {}
    rows = zip(systems, figures, comparisons, strict=True)
    listed = [{"system": one.name, **own, "comparison": test} for one, own, test in rows]
    return figures[0] | second | {"systems": listed}


def _print_systems(
    systems: Sequence[System], table: str | None, details: bool, alignments: bool
) -> None:
    if not table and len(systems) == 1:
        print_score(*systems[0].measures, details=details, alignments=alignments)
        return
    for system in systems if not table or details or alignments else ():
        click.echo(f"== {system.name} ==")
        print_score(*system.measures, details=details, alignments=alignments)
        click.echo()
    if table:
        click.echo(TABLES[table](systems), nl=False)
    elif comparison := systems[1].comparison:
        _print_comparison(comparison, systems[0].name, systems[1].name)


def _print_comparison(comparison: Comparison, first: str, second: str) -> None:
    interval = ""
    if comparison.interval:
        low, high = comparison.interval
        interval = f"  (95% interval {100 * low:+.2f} to {100 * high:+.2f})"
    verdict = "the difference could be chance"
    if comparison.p_value < 0.05:
        verdict = f"{second if comparison.wer_difference < 0 else first} is better"
    click.echo(f"== {second} against {first} ==")
    click.echo(f"Difference   {100 * comparison.wer_difference:+.2f} points{interval}")
    click.echo(f"Utterances   {comparison.better:,} better, {comparison.worse:,} worse")
    click.echo(f"Paired test  p = {comparison.p_value:.4f}: {verdict}")
