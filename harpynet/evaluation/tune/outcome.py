"""What tuning found, as a report, as JSON and as a plot."""

import math
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harpynet.corpus.markup import Text
from harpynet.evaluation.explain.findings import flags
from harpynet.evaluation.provenance import as_json
from harpynet.report.markup import Markup, tag
from harpynet.report.panels import BLUE, GREY, RED, Panel, Scale, drawing, label
from harpynet.results.notebook import html_table
from harpynet.settings import Settings

FORMAT_VERSION = 1
WORD_ERRORS = "Word errors"


class Point(NamedTuple):
    """One beam, under the tuned weights."""

    settings: Settings
    rate: float  # of errors
    search_errors: int  # utterances for which another beam found a cheaper path
    seconds: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Tuning:
    """The settings `before` and `after`, with their error rates, and each beam that was tried.

    `Recognizer(**tuning.after)` takes the tuned ones. Printed, it is the report of `harpynet tune`.
    """

    before: dict[str, float]
    after: dict[str, float]
    rates: tuple[float, float]  # of errors, before and after
    p_value: float  # of that difference
    measure: str
    size: int  # what the rates are shares of
    points: list[Point]  # in order of Δ and then of k
    chosen: Point
    n_foreign: int  # utterances from outside the grammar
    n_unread: int
    transcripts: Sequence[tuple[Text, Text]] = ()  # references, and what was heard before
    held: Collection[str] = ()  # the settings that kept their values
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        """How far the result can be trusted."""
        return list(_notes(self))

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        record = {
            **self.provenance,
            "settings": self.after,
            "notes": self.notes,
            "measure": "wer" if self.measure == WORD_ERRORS else "wrong_slots",
            "before": {"settings": self.before, "error_rate": self.rates[0]},
            "after": {"settings": self.after, "error_rate": self.rates[1]},
            "p_value": self.p_value,
            "size": self.size,
            "beams": [
                {
                    "beam": point.settings.beam,
                    "max_active": point.settings.max_active,
                    "error_rate": point.rate,
                    "search_errors": point.search_errors,
                    "search_seconds": point.seconds,
                    "chosen": point is self.chosen,
                }
                for point in self.points
            ],
            "out_of_grammar_utterances": self.n_foreign,
            "unreadable_utterances": self.n_unread,
            "version": FORMAT_VERSION,
        }
        return as_json(record)

    def __str__(self) -> str:
        changes = ("{:<16}{:>9}{:>9}".format(*row) for row in [_CHANGE, *_changes(self)])
        notes = (f"\n{textwrap.fill(note, 100)}" for note in self.notes)
        return "\n".join([*_beams(self), "", *changes, *notes])

    def __repr__(self) -> str:
        return f"Tuning(after={self.after}, rates=({self.rates[0]:.4g}, {self.rates[1]:.4g}))"

    def _repr_html_(self) -> str:
        return html_table(_CHANGE, _changes(self), note=" ".join(self.notes))


# ── The report ────────────────────────────────────────────────────────────────────────────────────

BAR = 24  # characters
FEW_ERRORS = 50
_CHANGE = ("", "Before", "After")


def _beams(tuning: Tuning) -> Iterator[str]:
    row = "{:>7} {:>10} {:>12} {:>14} {:>10}  {}".format
    longest = max(1e-9, *(point.seconds for point in tuning.points))
    yield row("Beam", "Max-active", tuning.measure, "Search errors", "Search s", "").rstrip()
    for point in tuning.points:
        settings, rate, search_errors, seconds = point
        bar = "#" * round(BAR * seconds / longest) + " <- chosen" * (point is tuning.chosen)
        cells = f"{settings.beam:g}", settings.max_active, f"{rate:.2%}", search_errors
        yield row(*cells, f"{seconds:.2f}", bar).rstrip()


def _changes(tuning: Tuning) -> Iterator[tuple[str, ...]]:
    for name, value in tuning.after.items():
        yield name.replace("_", "-"), f"{tuning.before[name]:g}", f"{value:g}"
    yield tuning.measure, *map("{:.2%}".format, tuning.rates)


def _notes(tuning: Tuning) -> Iterator[str]:
    before, after = tuning.rates
    if tuning.n_foreign:
        yield (
            f"Utterances from outside the grammar: {tuning.n_foreign:,}. "
            "Each counts as wholly wrong unless it is rejected."
        )
    elif "min_confidence" in tuning.after and "min_confidence" not in tuning.held:
        yield (
            "min-confidence was left alone, since the set has nothing that should be rejected. "
            "To tune it, add speech from outside the grammar."
        )
    if after != before and tuning.p_value >= 0.05:
        yield f"The change in errors could be chance (paired test, p = {tuning.p_value:.2f})."
    if after * tuning.size < FEW_ERRORS:
        yield (
            "The set has too few errors to show a small loss, so this beam may be too narrow for "
            "other speech. Check it on a second set, or hold it with --beam and --max-active."
        )


# ── The plot of `tune --plot`: errors, search errors and time against the beam ────────────────────

WIDTH, GAP, TOP, BOTTOM = 230, 60, 30, 220  # pixels


def beam_plot(tuning: Tuning) -> bytes:
    """Where Δ was held, the plot is against k."""
    points, chosen = tuning.points, tuning.chosen.settings
    by_beam = len({point.settings.beam for point in points}) > 1
    xs = [point.settings.beam if by_beam else point.settings.max_active for point in points]
    columns = {
        f"{tuning.measure}, %": [100 * point.rate for point in points],
        "Utterances with a search error": [float(point.search_errors) for point in points],
        "Search time, CPU seconds": [point.seconds for point in points],
    }
    parts = []
    for index, (title, ys) in enumerate(columns.items()):
        left = GAP + index * (WIDTH + GAP)
        low, high = _padded(ys)
        panel = Panel(
            Scale(*_padded(xs), left, left + WIDTH), Scale(0 if index else low, high, BOTTOM, TOP)
        )
        parts += [
            panel.frame(title),
            *panel.axis(spacing=28 if by_beam else 45),
            *_marks(panel, points, xs, ys, by_beam),
        ]
        parts.append(label("Beam Δ, nats" if by_beam else "k", left + WIDTH / 2, BOTTOM + 32))
        at = [point.settings for point in points].index(chosen)
        parts.append(panel.dot(xs[at], ys[at], 7, "chosen", fill="none", stroke=RED))
    key = tag("tspan", f"Ringed: {flags(chosen.pruning)}, the choice.", fill=RED)
    hollow = " Hollow: the same Δ with a smaller k." if by_beam else ""
    parts.append(tag("text", key, hollow, x=GAP, y=BOTTOM + 56, fill=GREY))
    about = "Errors, search errors and time against the beam"
    width, namespace = 3 * (WIDTH + GAP) + 20, "http://www.w3.org/2000/svg"
    return f"{drawing(width, BOTTOM + 68, about, *parts, xmlns=namespace)}\n".encode()


def _marks(
    panel: Panel, points: Sequence[Point], xs: list[float], ys: list[float], by_beam: bool
) -> Iterator[Markup]:
    widest = dict(zip(xs, ys, strict=True))  # points are in order of Δ and then of k
    yield panel.line(list(widest), list(widest.values()), BLUE, stroke_width=1.5)
    for point, x, y, next_x in zip(points, xs, ys, [*xs[1:], math.inf], strict=True):
        fill = "white" if by_beam and x == next_x else BLUE
        yield panel.dot(
            x, y, 3, f"{flags(point.settings.pruning)}: {y:.4g}", fill=fill, stroke=BLUE
        )


def _padded(values: Sequence[float]) -> tuple[float, float]:
    margin = 0.06 * (max(values) - min(values)) or 1
    return max(0, min(values) - margin), max(values) + margin
