"""Several systems scored on one reference, each compared with the first, as a table."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from harpynet.corpus.markup import first_reading
from harpynet.corpus.utterance import made_distinct
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.wer.resampling import (
    Interval,
    bootstrap_interval,
    difference_interval,
    holm_adjusted,
    paired_p_value,
)
from harpynet.evaluation.wer.score import BY_CHARACTER, Score
from harpynet.output.formats import spreadsheet_cell
from harpynet.results.notebook import html_table

TABLES = ("text", "csv", "markdown")


@dataclass(frozen=True)
class Comparison:
    """A second system against a first, on the same utterances."""

    wer_difference: float  # negative when the second is better
    interval: Interval  # 95%, by paired bootstrap
    p_value: float  # two-sided, by paired permutation
    better: int  # utterances on which the second makes fewer errors
    worse: int
    adjusted_p_value: float  # allowing for the table's other comparisons

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "interval": self.interval and list(self.interval)}


def compare_scores(first: Score, second: Score) -> Comparison:
    errors = [[one.alignments[key].errors for key in first.alignments] for one in (first, second)]
    words = [[one.alignments[key].words for key in first.alignments] for one in (first, second)]
    differences = [after - before for before, after in zip(*errors, strict=True)]
    if words[0] == words[1]:
        difference = sum(differences) / max(first.words, 1)
        interval = bootstrap_interval(differences, words[0])
    else:  # they took different alternatives
        difference = second.wer - first.wer
        interval = difference_interval((errors[0], words[0]), (errors[1], words[1]))
    p_value = paired_p_value(differences)
    better, worse = sum(one < 0 for one in differences), sum(one > 0 for one in differences)
    return Comparison(difference, interval, p_value, better, worse, p_value)


@dataclass(frozen=True, repr=False)
class Systems:
    """The scores of several systems on one set, by position or by name. Printed, it is a table."""

    scores: Sequence[Score]

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Score]:
        return iter(self.scores)

    def __getitem__(self, which: int | str) -> Score:
        if isinstance(which, str):
            return {one.name: one for one in self}[which]
        return self.scores[which]

    @cached_property
    def comparisons(self) -> list[Comparison | None]:
        """Of each system with the first, which has None."""
        first, *others = self.scores
        if not first.has_words:
            return [None] * len(self)
        tests = [compare_scores(first, other) for other in others]
        adjusted = holm_adjusted([test.p_value for test in tests])
        return [
            None,
            *(replace(t, adjusted_p_value=p) for t, p in zip(tests, adjusted, strict=True)),
        ]

    def by(self, column: str) -> dict[str, "Systems"]:
        """The same for each value of one of the set's columns."""
        groups = [one.by(column) for one in self]
        return {value: Systems([own[value] for own in groups]) for value in groups[0]}

    def table(self, format: str = "text", by: Sequence[str] = ()) -> str:
        """As "text", "markdown" or "csv". Each column in `by` adds rows for each of its values."""
        if format not in TABLES:
            raise OptionError(f"there is no table {format!r}; choose from {', '.join(TABLES)}")
        by = [by] if isinstance(by, str) else by
        if format == "csv":
            return _csv_table(self, by)
        tables = [_cells(self), *(_cells_by(self, column) for column in by)]
        return "\n".join(map(_text_table if format == "text" else _markdown_table, tables))

    def table_by(self, column: str) -> str:
        """As text, with only the rows of that column's values."""
        return _text_table(_cells_by(self, column))

    @property
    def notes(self) -> list[str]:
        """What a table's reader must know."""
        first = self.scores[0]
        return [f"Normaliser {first.normaliser}", *[BY_CHARACTER] * first.by_character]

    def to_dict(self, *, alignments: bool = False, by: Sequence[str] = ()) -> dict[str, Any]:
        """As `--json` prints it. The first system's figures stand at the top as well."""
        records = [one.to_dict(alignments=alignments) for one in self]
        for column in [by] if isinstance(by, str) else by:
            for value, group in self.by(column).items():
                for record, own in zip(records, group._group_records(), strict=True):
                    record.setdefault("by", {}).setdefault(column, {})[value] = own
        tests = [test and test.to_dict() for test in self.comparisons]
        is_decoded = any(one.run for one in self)
        listed = [
            {"system": one.name, **record, "comparison": test} | (_heard(one) if is_decoded else {})
            for one, record, test in zip(self, records, tests, strict=True)
        ]
        second = {"second": records[1], "comparison": tests[1]} if records[1:] else {}
        return records[0] | second | {"systems": listed}

    def _group_records(self) -> Iterator[dict[str, Any]]:
        for one, test in zip(self, self.comparisons, strict=True):
            record = one.slots.to_dict() if one.slots else {}
            if one.has_words:
                record |= one.counts.to_dict() | {"cer": one.cer}
                record["wer_interval"] = one.interval and list(one.interval)
            yield record | {"comparison": test and test.to_dict()}

    def __repr__(self) -> str:
        return self.table() + "\n".join(self.notes)

    def _repr_html_(self) -> str:
        header, *rows = _cells(self)
        return html_table(header, rows, note=" ".join(self.notes))


def compare(scores: Mapping[str, Score] | Iterable[Score]) -> Systems:
    """Put scores of one set side by side, and test each against the first. A mapping names them.

    >>> from harpynet import score
    >>> said = ["go left", "stop"]
    >>> systems = compare({"old": score(said, ["go", "top"]), "new": score(said, ["go", "stop"])})
    >>> systems.comparisons[1].better
    1
    """
    listed = list(scores.values() if isinstance(scores, Mapping) else scores)
    if not listed or not all(isinstance(one, Score) for one in listed):
        raise OptionError("compare takes the results of score or evaluate, in a list or a dict")
    first = listed[0]
    if any(one.alignments.keys() != first.alignments.keys() for one in listed):
        raise InputError("the systems were scored on different utterances; use one reference")
    if any(one.references != first.references for one in listed):
        raise InputError("the systems were scored against different references; use one")
    if len({(str(one.normaliser), one.normaliser.map_path) for one in listed}) > 1:
        raise OptionError("the systems were scored under different normalisers; use one")
    names = [one.name or f"system {number}" for number, one in enumerate(listed, 1)]
    names = list(map(str, scores)) if isinstance(scores, Mapping) else made_distinct(names)
    return Systems([replace(one, name=name) for one, name in zip(listed, names, strict=True)])


def _heard(score: Score) -> dict[str, Any]:
    """What lets a stored report be scored again."""
    record = {"hypotheses": {key: first_reading(text) for key, text in score.hypotheses.items()}}
    return record | ({"slots": score.slots.hypotheses} if score.slots else {})


# ── For programs: CSV, with the JSON's names, and rates as fractions ──────────────────────────────

_LAST = (
    "capitals",
    "punctuation",
    "real_time_factor",
    "peak_megabytes",
    "normaliser",
    "by",
    "value",
)


def _csv_table(systems: Systems, by: Sequence[str]) -> str:
    rows = list(map(_figures, systems, systems.comparisons))
    for column in by:
        for value, group in systems.by(column).items():
            figures = map(_figures, group, group.comparisons)
            rows += [row | {"by": column, "value": value} for row in figures]
    names = [name for name in dict.fromkeys(itertools.chain(*rows)) if name not in _LAST]
    names += [name for name in _LAST if any(name in row for row in rows)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(names)
    writer.writerows([_csv_cell(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    return spreadsheet_cell(value) if isinstance(value, str) else value


def _figures(score: Score, test: Comparison | None) -> dict[str, Any]:
    row: dict[str, Any] = {"system": score.name}
    if score.has_words:
        low, high = score.interval or (None, None)
        row |= {"wer": score.wer, "wer_low": low, "wer_high": high, **score.counts.to_dict()}
        row |= {"cer": score.cer, "missing": len(score.missing)}
    if score.slots:
        row["slot_accuracy"] = score.slots.accuracy
    if test:
        low, high = test.interval or (None, None)
        row |= {"wer_difference": test.wer_difference}
        row |= {"difference_low": low, "difference_high": high, "p_value": test.p_value}
        row |= {"adjusted_p_value": test.adjusted_p_value}
    for name, own in ("capitals", score.capitals), ("punctuation", score.punctuation):
        row |= {name: own.rate} if own else {}
    if run := score.run:
        row |= {"real_time_factor": run.real_time_factor, "peak_megabytes": run.peak_megabytes}
    return row | {"normaliser": score.normaliser.name}


# ── For people: text and Markdown, in per cent ────────────────────────────────────────────────────

_Cells = list[list[str]]  # the header, and then the rows
_HEADINGS = (
    *("System", "Utterances", "Words", "WER", "95% interval", "Sub", "Del", "Ins", "Missing"),
    *("Slots right", "Difference", "Its interval", "p", "Holm's p"),
    *("Capitals", "Punctuation", "Speed (RTF)", "Memory"),
)


def _cells(systems: Systems) -> _Cells:
    return _in_columns(list(_rows(systems)))


def _cells_by(systems: Systems, column: str) -> _Cells:
    values, rows = [column], []
    for value, group in systems.by(column).items():
        for one, row in zip(group, _rows(group), strict=True):
            size = one.utterances or (one.slots.utterances if one.slots else 0)
            row |= {"Utterances": str(size)} | ({"Words": str(one.words)} if one.has_words else {})
            if len(systems) == 1:
                del row["System"]
            values.append(value)
            rows.append(row)
    return [[value, *cells] for value, cells in zip(values, _in_columns(rows), strict=True)]


def _in_columns(rows: Sequence[dict[str, str]]) -> _Cells:
    header = [name for name in _HEADINGS if any(name in row for row in rows)]
    return [header, *([row.get(name, "") for name in header] for row in rows)]


def _rows(systems: Systems) -> Iterator[dict[str, str]]:
    for score, test in zip(systems, systems.comparisons, strict=True):
        row = {"System": score.name}
        if score.has_words:
            row["WER"] = f"{score.wer:.2%}"
            if score.interval:
                row["95% interval"] = "{:.2f} to {:.2f}".format(*(100 * x for x in score.interval))
            kinds = score.substitutions, score.deletions, score.insertions
            row |= dict(zip(("Sub", "Del", "Ins"), map(str, kinds), strict=True))
        if score.missing:
            row["Missing"] = str(len(score.missing))
        if score.slots:
            row["Slots right"] = f"{score.slots.accuracy:.2%}"
        if test:
            row |= {"Difference": f"{100 * test.wer_difference:+.2f}", "p": f"{test.p_value:.4f}"}
            if test.interval:
                row["Its interval"] = "{:+.2f} to {:+.2f}".format(*(100 * x for x in test.interval))
            if len(systems) > 2:
                row["Holm's p"] = f"{test.adjusted_p_value:.4f}"
        for name, own in ("Capitals", score.capitals), ("Punctuation", score.punctuation):
            row |= {name: f"{own.rate:.1%}"} if own else {}
        if score.run and score.run.real_time_factor:
            row["Speed (RTF)"] = f"{score.run.real_time_factor:.3f}"
        if score.run and score.run.peak_megabytes:
            row["Memory"] = f"{score.run.peak_megabytes:,.0f} MB"
        yield row


def _text_table(cells: _Cells) -> str:
    return "".join("  ".join(row).rstrip() + "\n" for row in _padded(cells))


def _markdown_table(cells: _Cells) -> str:
    header, *rows = _padded([list(map(_as_markdown, row)) for row in cells], least=3)
    n_names = _n_names(cells)
    rule = ["-" * (len(cell) - 1) + "-:"[at >= n_names] for at, cell in enumerate(header)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _as_markdown(name: str) -> str:
    """An underscore inside a word is no emphasis."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", name)


def _n_names(cells: _Cells) -> int:
    return 2 if cells[0][1] == "System" else 1


def _padded(cells: _Cells, least: int = 0) -> _Cells:
    """With names to the left and figures to the right."""
    cells = [[" ".join(cell.split()) for cell in row] for row in cells]  # a value may have lines
    widths = [max(least, *map(len, column)) for column in zip(*cells, strict=True)]
    n = _n_names(cells)
    return [
        [*map(str.ljust, row[:n], widths), *map(str.rjust, row[n:], widths[n:])] for row in cells
    ]
