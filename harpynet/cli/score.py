"""`harpynet score`: the error rates of transcript files."""

from typing import Any

import click

from harpynet.cli.shared.error_rates import Report, scoring_options
from harpynet.cli.shared.options import set_options
from harpynet.corpus.formats import TRANSCRIPT_FORMATS
from harpynet.evaluation.wer.measures import score_files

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
    report: Report,
    counting: dict[str, Any],
    **options: Any,
) -> None:
    """Measure the word error rate of HYP against REF. Further systems are compared with the first.

    Each is a file of transcripts: Kaldi text, trn, ctm, stm, subtitles, a CSV table, what
    `transcribe`, `evaluate --json` or another engine wrote, or plain lines in the same order. It
    may also be a data set or a folder. With no HYP, REF is a table that holds both sides.

    \b
    Examples:
      harpynet score data/test hyp.txt --by speaker --max-wer 10
      harpynet score results.csv --ref-column sentence --hyp-column whisper
      harpynet score ref.stm old.ctm new.ctm --normaliser english --table markdown
    """
    systems = score_files(ref, *([] if hyp is None else [hyp, *more]), **counting, **options)
    report.show(systems, as_table=len(systems) > 2)
