"""The panel that shows how far the reference is behind the best path, against the beam."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from harpynet.evaluation.explain.findings import Drop, Trace
from harpynet.report.markup import Markup, tag
from harpynet.report.panels import BLUE, GREY, RED, Panel, Scale, label

_BEAM_COLOUR = "#cfe5f3"
_MARK_RADIUS = 7  # pixels


def distance_panel(traces: Sequence[Trace], x: Scale, bottom: int, top: int) -> Panel:
    """The whole line fits. It can be many beams behind or ahead, so large values are squeezed."""
    shown = [t.replay.behind[t.within(x.low, x.high)] for t in traces if t.replay]
    values, beam = np.concatenate([[0, 1], *shown]), max(trace.beam for trace in traces)
    knee = values.max() if math.isinf(beam) else beam
    return Panel(x, Scale(1.1 * values.min(), 1.2 * max(values.max(), knee), bottom, top, knee))


def distance_lines(
    traces: Sequence[Trace], marks: Sequence[Drop], panel: Panel
) -> Iterator[Markup]:
    for trace in traces:
        frames = np.flatnonzero(trace.within(panel.x.low, panel.x.high))
        if not (trace.replay and len(frames)):
            continue
        times, (behind, _, width) = trace.times, trace.replay
        yield panel.area(times[frames], width[frames], _BEAM_COLOUR, opacity=0.7)
        if not math.isinf(trace.beam):
            yield panel.line(times[frames[[0, -1]]], [trace.beam] * 2, BLUE, stroke_dasharray="5 3")
        for piece in np.split(frames, np.searchsorted(frames, trace.restarts)):
            if len(piece):
                yield panel.line(
                    times[piece], behind[piece], RED, class_="behind", stroke_width=1.3
                )
    last_x, y = -math.inf, panel.y.last_pixel + _MARK_RADIUS
    for number, mark in enumerate(marks, 1):
        last_x = max(panel.x(mark.time), last_x + 2 * _MARK_RADIUS)  # numbers must not overlap
        dashes = None if mark.cause == "search" else "2 2"
        ends = [mark.time] * 2, [panel.y.low, panel.y.high]
        colour = {"class_": mark.cause} if mark.cause else {"fill": "white"}
        yield tag(
            "g",
            panel.line(*ends, GREY, stroke_dasharray=dashes),
            tag("circle", cx=last_x, cy=y, r=_MARK_RADIUS, stroke=GREY, **colour),
            label(str(number), last_x, y + 4, fill="black"),
            class_="drop",
        )


def distance_legend(traces: Sequence[Trace], panel: Panel) -> Iterator[Markup]:
    beams = sorted({trace.beam for trace in traces if trace.replay})
    beam = tag("tspan", f"Δ = {' or '.join(f'{beam:g}' for beam in beams)}", fill=BLUE)
    yield panel.frame(
        tag("tspan", "Nats behind the best path", fill=RED), "; ", beam, tick_spacing=15
    )
