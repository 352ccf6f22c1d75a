"""The options and the report that the commands that count errors share."""

import contextlib
import functools
import json
import logging
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import click

from harpynet.cli.shared.options import together
from harpynet.cli.shared.terminal import printable
from harpynet.corpus.columns import values_of_column
from harpynet.corpus.transcripts import Transcripts
from harpynet.corpus.utterance import Utterance
from harpynet.errors import OptionError
from harpynet.evaluation.wer.alignment import Alignment
from harpynet.evaluation.wer.normaliser import NORMALISERS
from harpynet.evaluation.wer.score import Score, counted
from harpynet.evaluation.wer.systems import TABLES, Comparison, Systems

OVER_THE_LIMIT = 3  # the exit status of --max-wer

logger = logging.getLogger(__name__)


def _percent(ctx: click.Context, param: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    with contextlib.suppress(ValueError):
        if 0 <= (limit := float(given.strip().removesuffix("%"))) < math.inf:
            return limit
    raise click.BadParameter(f"{given!r:.40} is no percentage; give a number, as in 12.5")


_WIDTH = 100
_report_options = together(
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
    click.option(
        "--details", is_flag=True, help="Also show each speaker and the commonest confusions."
    ),
    click.option("--alignments", is_flag=True, help="Also show the aligned transcripts."),
    click.option(
        "--table",
        type=click.Choice(list(TABLES), case_sensitive=False),
        help="Print a row for each system.",
    ),
    click.option(
        "--by",
        metavar="COLUMN",
        multiple=True,
        help="Also give the figures for each value of this column of the set; repeatable.",
    ),
    click.option(
        "--max-wer",
        metavar="P",
        callback=_percent,
        help=f"Exit with status {OVER_THE_LIMIT} if a system's WER is over P per cent.",
    ),
    click.option(
        "--no-normalise",
        "--no-normalize",
        "normalise",
        flag_value=False,
        default=True,
        help="Count differences of case and punctuation as errors.",
    ),
    click.option("--sclite", is_flag=True, help="Align words as NIST's sclite does."),
)
_counting_options = together(
    click.option(
        "--normaliser",
        "--normalizer",
        type=click.Choice([*NORMALISERS, "default"], case_sensitive=False),
        metavar=f"[{'|'.join(NORMALISERS)}]",
        help="What is forgiven. basic: case and punctuation. spoken, the default: also '25' and "
        "'Mr.' for their words. english: also contractions and spellings, as in Whisper's paper.",
    ),
    click.option(
        "--map",
        "word_map",
        metavar="FILE",
        help="Words that count as others ('colour => color') or as nothing ('uh').",
    ),
)
common_ids_option = click.option(
    "--common-ids",
    is_flag=True,
    help="Count only the utterances that have both a reference and a hypothesis.",
)


def normaliser_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameter `counting`: the keywords of the library's functions that say how."""

    @functools.wraps(command)
    def with_counting(normalise: bool = True, **others: Any) -> None:
        names = "normaliser", "word_map", "common_ids", "sclite"
        counting = {name: others.pop(name) for name in names if name in others}
        if not normalise:
            if (name := counting["normaliser"]) not in (None, "none"):
                raise OptionError(f"--no-normalise rules out --normaliser {name}; give only one")
            counting["normaliser"] = "none"
        command(counting=counting, **others)

    return _counting_options(with_counting)


def scoring_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameters `report` and `counting`."""

    @functools.wraps(command)
    def with_report(**others: Any) -> None:
        report = Report(**{one.name: others.pop(one.name) for one in fields(Report)})
        command(report=report, **others)

    return _report_options(normaliser_options(common_ids_option(with_report)))


def echo_lines(text: str, err: bool = False) -> None:
    click.echo("\n".join(map(printable, text.removesuffix("\n").split("\n"))), err=err)


@dataclass(frozen=True)
class Report:
    """What is to be printed, and the limit that decides the exit status."""

    as_json: bool
    details: bool
    alignments: bool
    table: str | None
    by: Sequence[str]
    max_wer: float | None

    def __post_init__(self) -> None:
        has_details = self.details or self.alignments
        if self.table and (self.as_json or (self.table != "text" and has_details)):
            raise OptionError(
                f"--table {self.table} is all that is printed; leave out the other reports"
            )

    def check(self, utterances: Sequence[Utterance]) -> None:
        """Finds before a set is decoded what would stop the report after it."""
        wanted = Transcripts.of(utterances)
        self._check_limit(bool(wanted.texts))
        for column in self.by:
            values_of_column(column, (), wanted.columns, wanted.speakers)

    def _check_limit(self, has_words: bool) -> None:
        if self.max_wer is not None and not has_words:
            raise OptionError("--max-wer needs transcripts, and the set has only slots")

    def show(self, systems: Systems, as_table: bool) -> None:
        """Exits if a WER is over the limit."""
        self._check_limit(systems[0].has_words)
        if self.as_json:
            click.echo(json.dumps(systems.to_dict(alignments=self.alignments, by=self.by)))
        elif self.table not in (None, "text"):
            echo_lines(systems.table(self.table, self.by))
            echo_lines("\n".join(systems.notes), err=True)
        else:
            sections = self._sections(systems, as_table or bool(self.table))
            echo_lines("\n\n".join("\n".join(lines) for lines in sections if lines))
        # Rounded, since 7 errors in 100 words come to a little over 7 per cent.
        limit = math.inf if self.max_wer is None else self.max_wer
        over = [one for one in systems if round(100 * one.wer, 9) > limit]
        for one in over:
            logger.error("%s: its WER of %.4g%% is over %g%%", one.name, 100 * one.wer, limit)
        if over:
            sys.exit(OVER_THE_LIMIT)

    def _sections(self, systems: Systems, as_table: bool) -> Iterator[list[str]]:
        for one in systems if not as_table or self.details or self.alignments else ():
            first, *others = filter(None, self._sections_of(one))
            yield [f"== {one.name} ==", *first] if as_table or len(systems) > 1 else first
            yield from others
        if as_table:
            yield [*systems.table().splitlines(), *systems.notes]
        elif len(systems) > 1 and (comparison := systems.comparisons[1]):
            yield _verdict(comparison, systems[0].name, systems[1].name)
        for column in self.by:
            yield systems.table_by(column).splitlines()

    def _sections_of(self, score: Score) -> Iterator[list[str]]:
        if self.alignments:
            yield from _wrong_utterances(score)
        if self.details:
            yield from (_speakers(score), _confusions(score))
        yield str(score).splitlines()


def _verdict(comparison: Comparison, first: str, second: str) -> list[str]:
    interval = ""
    if comparison.interval:
        low, high = comparison.interval
        interval = f"  (95% interval {100 * low:+.2f} to {100 * high:+.2f})"
    verdict = "the difference could be chance"
    if comparison.p_value < 0.05:
        verdict = f"{second if comparison.wer_difference < 0 else first} is better"
    return [
        f"== {second} against {first} ==",
        f"Difference   {100 * comparison.wer_difference:+.2f} points{interval}",
        f"Utterances   {comparison.better:,} better, {comparison.worse:,} worse",
        f"Paired test  p = {comparison.p_value:.4f}: {verdict}",
    ]


def _speakers(score: Score) -> list[str]:
    if not score.by_speaker:
        return []
    row = "{:>8} {:>7} {:>6} {:>6} {:>6} {:>6}  {}".format
    return [row("WER", "Words", "Sub", "Del", "Ins", "Utts", "Speaker")] + [
        row(f"{c.wer:.2%}", c.words, c.substitutions, c.deletions, c.insertions, c.utterances, name)
        for name, c in sorted(score.by_speaker.items(), key=lambda item: -item[1].wer)
    ]


def _confusions(score: Score) -> list[str]:
    lines = [
        f"{count:>8}  {pair.reference or '(nothing)'} -> {pair.hypothesis or '(nothing)'}"
        for pair, count in score.confusions()
    ]
    return ["   Count  Said -> heard", *lines] if lines else []


def _wrong_utterances(score: Score) -> Iterator[list[str]]:
    for key, alignment in score.alignments.items():
        if alignment.errors:
            words = counted(alignment.words, score.unit)
            yield [f"{key}: {counted(alignment.errors, 'error')} in {words}", *_columns(alignment)]
    for key, differences in score.slots.wrong.items() if score.slots else ():
        yield [f"{key}: wrong slots"] + [
            f"  {name}: {wanted or '(nothing)'} -> {heard or '(nothing)'}"
            for name, (wanted, heard) in differences.items()
        ]


def _columns(alignment: Alignment) -> Iterator[str]:
    """The reference above the hypothesis, with S, D or I under each error, wrapped to the page."""
    from rich.cells import cell_len  # most runs show no alignment

    labels: Sequence[str] = ("  REF", "  HYP", "     ")
    rows = labels
    for kind, wanted, heard in alignment.pairs():
        if kind == "correct" and not (wanted and heard):  # an optional word
            wanted, heard = (f"({word})" if word else " " for word in (wanted, heard))
        width = max(cell_len(wanted or "*"), cell_len(heard or "*"))
        if rows is not labels and len(rows[2]) + width >= _WIDTH:
            yield from filter(None, map(str.rstrip, rows))
            rows = labels
        mark = "" if kind == "correct" else kind[0].upper()
        cells = (wanted or "*" * width, heard or "*" * width, mark)
        rows = [
            f"{row} {cell}{' ' * (width - cell_len(cell))}"
            for row, cell in zip(rows, cells, strict=True)
        ]
    yield from filter(None, map(str.rstrip, rows))
