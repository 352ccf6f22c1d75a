"""The options and the report that the commands that count errors share."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from harpynet.cli.shared.options import together
from harpynet.cli.shared.terminal import printable
from harpynet.corpus.markup import Text
from harpynet.errors import OptionError
from harpynet.evaluation.wer.alignment import Alignment
from harpynet.evaluation.wer.measures import SlotScore, suggest_english
from harpynet.evaluation.wer.normaliser import NORMALISERS, Normaliser
from harpynet.evaluation.wer.score import FORMAT_VERSION, Comparison, Counts, Score, counted
from harpynet.evaluation.wer.systems import TABLES, System
from harpynet.storage.files import sha256_of

if TYPE_CHECKING:
    from harpynet.recognition.recognizer import Recognizer

BY_CHARACTER = "Scripts without spaces are counted by character."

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
        type=click.Choice(list(NORMALISERS), case_sensitive=False),
        help="What is forgiven. By default, case and punctuation; with english, also '25', 'Mr.', "
        "contractions and British spellings, as in Whisper's paper.",
    ),
    click.option(
        "--map",
        "map_path",
        metavar="FILE",
        help="Words that count as others ('colour => color') or as nothing ('uh').",
    ),
    click.option(
        "--common-ids",
        is_flag=True,
        help="Count only the utterances that have both a reference and a hypothesis.",
    ),
)


class Scoring(NamedTuple):
    """What the options of `normaliser_options` ask for."""

    normaliser: Normaliser
    map_path: str | None
    common_ids: bool
    was_chosen: bool  # the normaliser, by the user

    def to_dict(self, sclite: bool) -> dict[str, Any]:
        record = {"normaliser": self.normaliser.name, "map": self.map_path}
        return {"scoring": record | {"common_ids": self.common_ids, "sclite": sclite}}

    def advise(self, transcripts: Sequence[tuple[Text, Text]], name: str = "") -> bool:
        """Tells a user who chose no normaliser if the English one would forgive many errors."""
        return not self.was_chosen and suggest_english(transcripts, self.normaliser, name)


def normaliser_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameter `scoring`."""

    @functools.wraps(command)
    def with_scoring(
        normaliser: str | None,
        map_path: str | None,
        common_ids: bool,
        normalise: bool = True,
        **others: Any,
    ) -> None:
        if not normalise and normaliser not in (None, "none"):
            raise OptionError(f"--no-normalise rules out --normaliser {normaliser}; give only one")
        name = normaliser if normalise else "none"
        chosen = Normaliser(name or "default", map_path)
        command(scoring=Scoring(chosen, map_path, common_ids, bool(name)), **others)

    return _counting_options(with_scoring)


def scoring_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the parameters as_json, details, alignments, table, sclite and scoring."""
    return _report_options(normaliser_options(command))


def check_table(table: str | None, as_json: bool, has_details: bool) -> None:
    if table and (as_json or (table != "text" and has_details)):
        raise OptionError(f"--table {table} is all that is printed; leave out the other reports")


def print_score(
    score: Score | None,
    slots: SlotScore | None = None,
    *,
    details: bool = False,
    alignments: bool = False,
) -> None:
    """Print one system's figures."""
    sections: list[list[str]] = []
    if alignments:
        sections += _wrong_utterances(score, slots)
    if details and score:
        sections += [_speakers(score), _confusions(score)]
    sections.append(_summary(score, slots))
    click.echo("\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines))


def systems_record(
    systems: Sequence[System], alignments: bool, extras: Sequence[Mapping[str, Any]] = ()
) -> dict[str, Any]:
    """The first system's figures stand at the top as well, and the second's under `second`.

    `extras` are further keys for each.
    """
    figures = [_score_record(*system.measures, alignments) for system in systems]
    for own, extra in zip(figures, extras, strict=False):
        own.update(extra)
    comparisons = [
        one.comparison and one.comparison.to_dict() | {"adjusted_p_value": one.adjusted_p_value}
        for one in systems
    ]
    second = {"second": figures[1], "comparison": comparisons[1]} if systems[1:] else {}
    rows = zip(systems, figures, comparisons, strict=True)
    listed = [{"system": one.name, **own, "comparison": test} for one, own, test in rows]
    return figures[0] | second | {"systems": listed}


def print_systems(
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
        if (words := systems[0].measures.words) and words.by_character:
            click.echo(BY_CHARACTER, err=table != "text")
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


def _score_record(score: Score | None, slots: SlotScore | None, alignments: bool) -> dict[str, Any]:
    if score:
        record = score.to_dict(alignments=alignments)
    else:  # a set with slots and no transcripts has no word errors to count
        record = dict.fromkeys(Counts.of([]).to_dict())
        record |= {"utterances": slots.utterances if slots else 0, "version": FORMAT_VERSION}
    return record | (slots.to_dict() if slots else {})


def _summary(score: Score | None, slots: SlotScore | None) -> list[str]:
    lines = []
    if score:
        counts, interval = score.counts, ""
        if score.interval:
            interval = "  (95% interval {:.2%} to {:.2%})".format(*score.interval)
        lines += [
            f"WER          {counts.wer:.2%}{interval}",
            f"Errors       {counts.errors:,} in {counted(counts.words, score.unit)}: "
            f"{counted(counts.substitutions, 'substitution')}, "
            f"{counted(counts.deletions, 'deletion')}, {counted(counts.insertions, 'insertion')}",
            f"Utterances   {counts.wrong_utterances:,} of {counts.utterances:,} wrong "
            f"({counts.ser:.2%})",
            f"CER          {score.cer:.2%}",
        ]
        if score.by_character:
            lines.append(f"Counting     {BY_CHARACTER}")
        if score.missing:
            lines.append(f"Missing      {counted(len(score.missing), 'utterance')}, as deletions")
    if slots:
        lines.append(
            f"Slots        {slots.accuracy:.2%} of utterances have every slot right "
            f"({slots.right:,} of {slots.utterances:,})"
        )
        if errors := slots.errors_by_slot:
            lines.append("Slot errors  " + ", ".join(f"{name} {n}" for name, n in errors.items()))
    return lines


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


def _wrong_utterances(score: Score | None, slots: SlotScore | None) -> Iterator[list[str]]:
    for key, alignment in score.alignments.items() if score else ():
        if score and alignment.errors:
            words = counted(alignment.words, score.unit)
            yield [f"{key}: {counted(alignment.errors, 'error')} in {words}", *_columns(alignment)]
    for key, differences in slots.wrong.items() if slots else ():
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


# ── What gave the figures, for the JSON: the version, model, language and settings ────────────────

# The model has a key of its own. The others change no result, and an address is not for publishing.
_UNRECORDED = ("model", "scheduler", "resume")


def provenance(recognizer: "Recognizer", options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` are the command's own, by name, so a new option is recorded like any other."""
    from importlib.metadata import version

    from harpynet.evaluation.explain.decoding import in_effect  # it loads numba

    given = {
        name: value
        for name, value in options.items()
        if name not in _UNRECORDED and value is not None and value is not False
        if value not in ((), {})
    }
    language = dict(recognizer.options.source)
    if not language and (own := getattr(recognizer.model, "ngram_path", None)):
        language["lm"] = Path(own).name
    if recognizer.options.language:
        language["code"] = recognizer.options.language
    record = {
        "harpynet_version": version("harpynet"),
        "model": recognizer.parts.model_name,
        "language": language,
        "settings": in_effect(recognizer.parts.transcriber),
        "options": given,
        "sha256": {path: sha256_of(path) for path in _files_in(given)},
    }
    return as_json(record)


def as_json(value: Any) -> Any:
    """JSON has no infinity, so that is written "inf", as in a settings file."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _files_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(item)
    elif isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113 - never raises
        yield str(value)
