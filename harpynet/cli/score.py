"""`harpynet score`: the error rates of transcript files."""

import json
from pathlib import Path

import click

from harpynet.cli.shared.error_rates import (
    Scoring,
    check_table,
    print_systems,
    scoring_options,
    systems_record,
)
from harpynet.cli.shared.options import set_options
from harpynet.cli.shared.terminal import printable
from harpynet.corpus.formats import TRANSCRIPT_FORMATS
from harpynet.corpus.kaldi import read_speakers
from harpynet.corpus.pairing import read_transcripts
from harpynet.errors import InputError
from harpynet.evaluation.wer.measures import Measures, score_slots
from harpynet.evaluation.wer.score import score_transcripts
from harpynet.evaluation.wer.systems import compare_systems

_FORMAT = click.Choice(TRANSCRIPT_FORMATS, case_sensitive=False)


@click.command("score")
@click.argument("ref")
@click.argument("hyp", required=False)
@click.argument("more", nargs=-1, metavar="[HYP]...")
@scoring_options
@set_options
@click.option(
    "--hyp-column",
    "hyp_columns",
    metavar="NAME",
    multiple=True,
    help="The column of a table that has the hypotheses. Repeat it to compare systems.",
)
@click.option("--format", type=_FORMAT, help="The files' format, where it cannot be told.")
@click.option("--hyp-format", type=_FORMAT, help="The hypotheses' format, if it is another.")
@click.option("--speakers", metavar="FILE", help="Lines of an id and its speaker, as in utt2spk.")
def command(
    ref: str,
    hyp: str | None,
    more: tuple[str, ...],
    split: str | None,
    ref_column: str | None,
    hyp_columns: tuple[str, ...],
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
    `transcribe` or another engine wrote, or plain lines in the same order. It may also be a data
    set or a folder. With no HYP, REF is a table that holds both sides.

    \b
    Examples:
      harpynet score data/test hyp.txt --details
      harpynet score results.csv --ref-column sentence --hyp-column whisper
      harpynet score ref.stm old.ctm new.ctm --normaliser english --table markdown
    """
    check_table(table, as_json, details or alignments)
    paths = [] if hyp is None else [hyp, *more]
    wanted, *files = read_transcripts(
        ref,
        *paths,
        format=format,
        hypothesis_format=hyp_format or format,
        common_ids=scoring.common_ids,
        split=split,
        reference_column=ref_column,
        hypothesis_columns=hyp_columns,
    )
    names = paths or [ref]
    if hyp_columns[1:]:
        names = [f"{path}:{name}" if paths[1:] else name for path in names for name in hyp_columns]
    who = read_speakers(Path(speakers)) if speakers else wanted.speakers
    if speakers and not who.keys() & wanted.texts.keys():
        raise InputError(f"{speakers}: has none of the reference's ids; start each line with one")
    sclite = sclite or any(one.is_marked for one in (wanted, *files))
    measures, advised = [], False
    for path, heard in zip(names, files, strict=True):
        words = slots = None
        if wanted.texts:
            words = score_transcripts(
                wanted.texts, heard.texts, speakers=who, normalise=scoring.normaliser, sclite=sclite
            )
            pairs = [(wanted.texts[key], text) for key, text in heard.texts.items()]
            advised = advised or scoring.advise(pairs, printable(path) if names[1:] else "")
        if heard.slots and any(wanted.slots.values()):
            slots = score_slots(wanted.slots, heard.slots, scoring.normaliser)
        if not words and not slots:
            raise InputError(f"{path}: has no slots, and {ref} only slots; write it with -f json")
        measures.append(Measures(words, slots))

    if as_json:
        record = systems_record(compare_systems(names, measures), alignments)
        click.echo(json.dumps(record | scoring.to_dict(sclite)))
    else:
        systems = compare_systems([printable(path) for path in names], measures)
        print_systems(systems, table or ("text" if names[2:] else None), details, alignments)
