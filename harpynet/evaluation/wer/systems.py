"""Several systems scored on one reference, each compared with the first, as a table."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from harpynet.evaluation.wer.measures import Measures
from harpynet.evaluation.wer.score import Comparison, compare_scores, holm_adjusted


class System(NamedTuple):
    name: str
    measures: Measures
    comparison: Comparison | None = None  # with the first
    adjusted_p_value: float | None = None  # allowing for the other comparisons


def compare_systems(names: Sequence[str], measures: Sequence[Measures]) -> list[System]:
    first = measures[0].words
    comparisons = {
        index: compare_scores(first, one.words)
        for index, one in enumerate(measures)
        if index and first and one.words
    }
    p_values = holm_adjusted([comparison.p_value for comparison in comparisons.values()])
    adjusted = dict(zip(comparisons, p_values, strict=True))
    return [
        System(name, one, comparisons.get(index), adjusted.get(index))
        for index, (name, one) in enumerate(zip(names, measures, strict=True))
    ]


def csv_table(systems: Sequence[System]) -> str:
    """With the JSON's names, and rates as fractions."""
    rows = [_figures(system) for system in systems]
    text = io.StringIO()
    writer = csv.DictWriter(text, _columns(rows), lineterminator="\n")
    writer.writeheader()
    for row in rows:
        row["system"] = as_cell(row["system"])
        writer.writerow({k: round(v, 6) if isinstance(v, float) else v for k, v in row.items()})
    return text.getvalue()


def as_cell(text: str) -> str:
    """A spreadsheet would run a text that starts like a formula."""
    return re.sub(r"^(?=\s*[-=+@])", "'", text)


def text_table(systems: Sequence[System]) -> str:
    rows = _padded([_cells(system) for system in systems])
    return "".join("  ".join(row).rstrip() + "\n" for row in rows)


def markdown_table(systems: Sequence[System]) -> str:
    escaped = (s._replace(name=_as_markdown(s.name)) for s in systems)
    header, *rows = _padded([_cells(system) for system in escaped], least=3)
    rule = ["-" * len(header[0]), *("-" * (len(cell) - 1) + ":" for cell in header[1:])]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


TABLES: dict[str, Callable[[Sequence[System]], str]] = {
    "text": text_table,
    "csv": csv_table,
    "markdown": markdown_table,
}


def _as_markdown(name: str) -> str:
    """An underscore inside a word is no emphasis."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", name)


def _figures(system: System) -> dict[str, Any]:
    (words, slots), comparison = system.measures, system.comparison
    row: dict[str, Any] = {"system": system.name}
    if words:
        low, high = words.interval or (None, None)
        row |= {"wer": words.wer, "wer_low": low, "wer_high": high, **words.counts.to_dict()}
        row |= {"cer": words.cer, "missing": len(words.missing)}
    if slots:
        row["slot_accuracy"] = slots.accuracy
    if comparison:
        low, high = comparison.interval or (None, None)
        row |= {"wer_difference": comparison.wer_difference}
        row |= {"difference_low": low, "difference_high": high, "p_value": comparison.p_value}
        row |= {"adjusted_p_value": system.adjusted_p_value}
    return row


def _cells(system: System) -> dict[str, str]:
    (words, slots), comparison = system.measures, system.comparison
    row = {"System": system.name}
    if words:
        counts = words.counts
        row["WER"] = f"{counts.wer:.2%}"
        if words.interval:
            row["95% interval"] = "{:.2f} to {:.2f}".format(*(100 * x for x in words.interval))
        kinds = counts.substitutions, counts.deletions, counts.insertions
        row |= dict(zip(("Sub", "Del", "Ins"), map(str, kinds), strict=True))
        if words.missing:
            row["Missing"] = str(len(words.missing))
    if slots:
        row["Slots right"] = f"{slots.accuracy:.2%}"
    if comparison:
        row["Difference"] = f"{100 * comparison.wer_difference:+.2f}"
        if comparison.interval:
            low, high = comparison.interval
            row["Its interval"] = f"{100 * low:+.2f} to {100 * high:+.2f}"
        row["p"] = f"{comparison.p_value:.4f}"
        row["Holm's p"] = f"{system.adjusted_p_value:.4f}"
    return row


def _columns(rows: Sequence[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _padded(rows: Sequence[dict[str, str]], least: int = 0) -> list[list[str]]:
    """The header and the rows, with names to the left and figures to the right."""
    header = [name for name in _columns(rows) if name != "Holm's p" or len(rows) > 2]
    table = [header, *([row.get(name, "") for name in header] for row in rows)]
    widths = [max(least, *map(len, column)) for column in zip(*table, strict=True)]
    return [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in table]
