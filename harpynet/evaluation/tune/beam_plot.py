"""The plot of `tune --plot`: errors, search errors and time against the beam."""

import math
from collections.abc import Iterator, Sequence

from harpynet.evaluation.explain.findings import flags
from harpynet.evaluation.tune.tuning import Point, Tuning
from harpynet.report.markup import Markup, tag
from harpynet.report.panels import BLUE, GREY, RED, Panel, Scale, drawing, label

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
