"""A picture of one search, on the time axis of its audio."""

import json
import math
from collections.abc import Iterator, Sequence

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.evaluation.explain.findings import Drop, Finding, Stretch, Trace, named
from harpynet.evaluation.explain.page.article import time_button
from harpynet.evaluation.wer.score import counted
from harpynet.report.markup import Markup, tag, with_code
from harpynet.report.media import audio_url, spectrogram_url
from harpynet.report.panels import BLUE, GREY, RED, Panel, Scale, drawing, label
from harpynet.results.result import Word

LEFT, RIGHT, LEAST_WIDTH = 52, 16, 980  # pixels
PER_SECOND = 110  # pixels, at least, for words to be legible
LETTER = 5.3  # pixels
SPECTROGRAM, SAID, HEARD, WORD_HEIGHT = 96, 102, 124, 19
ACTIVE, BEHIND = (226, 166), (396, 268)  # each panel's bottom and top


def search_figure(found: Finding, samples: Float32Array, rate: int, beam: float) -> Markup:
    """`samples` are those of the finding's window."""
    start, seconds = found.window[0], len(samples) / rate
    width = round(max(LEAST_WIDTH, PER_SECOND * seconds))
    x = Scale(start, start + seconds, LEFT, LEFT + width)
    traces = found.traces
    heard = [word for trace in traces if not trace.is_rejected for word in trace.heard]
    rejected = [word for trace in traces if trace.is_rejected for word in trace.heard]
    heard, said = heard if traces else [*found.result.words], _said(found)
    marks = [mark for mark in marks_of(found) if x.low <= mark.time <= x.high]
    box = {"x": LEFT, "width": width, "height": SPECTROGRAM, "preserveAspectRatio": "none"}
    legends = [label("Said", LEFT - 6, SAID + 13, "end")] if said else []
    legends.append(label("Heard", LEFT - 6, HEARD + 13, "end"))
    parts = [
        tag("image", href=spectrogram_url(samples, rate), **box),  # type: ignore[arg-type]
        *_words(said, heard, found.stretches, x, SAID),
        *_words(heard, said, found.stretches, x, HEARD),
        *(_box(word, x, HEARD, "rejected", is_rejected=True) for word in rejected),
    ]
    bottom = HEARD + WORD_HEIGHT
    if traces:
        panel = Panel(x, Scale(0, max(1, *(trace.active.max() for trace in traces)), *ACTIVE))
        parts += _active_paths(traces, panel)
        legends.append(panel.frame("Active paths", tick_spacing=15))
        bottom = ACTIVE[0]
    if any(trace.replay for trace in traces):
        panel = distance_panel(traces, x, *BEHIND)
        parts += _distance_lines(traces, marks, panel)
        legends += _distance_legend(traces, panel)
        bottom = BEHIND[0]
    parts += Panel(x, Scale(0, 1, bottom, 0)).axis(" s")
    parts.append(tag("line", class_="playhead", x1=LEFT, x2=LEFT, y2=bottom))
    margin = tag("rect", width=LEFT - 1, height=bottom + 1, fill="white")
    parts.append(tag("g", margin, *legends, class_="pinned"))
    # A gap with no words in it begins with the audio, perhaps long before the speech.
    focus = max(found.focus, min((word.start for word in [*said, *heard, *rejected]), default=0))
    axis = {"left": LEFT, "scale": width / seconds, "start": start, "focus": focus}
    picture = drawing(
        LEFT + width + RIGHT,
        bottom + 22,
        "The spectrogram, the words and the search, by time",
        *parts,
        data_axis=json.dumps(axis),
    )
    player = tag("audio", controls="", preload="none", src=audio_url(samples, rate))
    view = tag("div", picture, tabindex=0, role="group", aria_label="The picture, which scrolls")
    return tag("figure", view, player, caption(found, marks, beam))


def _said(found: Finding) -> list[Word]:
    """Across an unknown word the path follows what was heard. Its label must not."""
    words = [word for trace in found.traces for word in trace.reference]
    for gap in (stretch for stretch in found.stretches if words and stretch.reason.missing):
        words = [word for word in words if not gap.start < (word.start + word.end) / 2 < gap.end]
        words.append(Word(gap.said, gap.start, gap.end))
    return words


def _words(
    words: Sequence[Word], others: Sequence[Word], stretches: Sequence[Stretch], x: Scale, top: int
) -> Iterator[Markup]:
    """If the other row has something else at its time, a word takes the nearest error's colour."""
    for word in words:
        middle = (word.start + word.end) / 2
        distance, cause = min(
            (max(s.start - middle, middle - s.end), s.reason.cause) for s in stretches
        )
        agrees = (
            distance > 0
            if not others
            else any(
                other.word == word.word and other.start < word.end and word.start < other.end
                for other in others
            )
        )
        yield _box(word, x, top, None if agrees else cause)


def _box(word: Word, x: Scale, top: int, cause: str | None, is_rejected: bool = False) -> Markup:
    left, right = x([word.start, word.end])
    if right <= left:
        return Markup()
    room, colour = max(right - left - 2, 1), {"class_": cause} if cause else {"fill": "#f2f2f2"}
    return tag(
        "g",
        tag("title", f"{word.word}, {word.start:.2f} to {word.end:.2f} s"),
        tag("rect", x=left, y=top, width=room + 1, height=WORD_HEIGHT, rx=2, **colour),
        label(
            word.word,
            (left + right - 1) / 2,
            top + 13,
            fill="black",
            text_decoration="line-through" if is_rejected else None,
            textLength=room if LETTER * len(word.word) > room else None,
            lengthAdjust="spacingAndGlyphs",
        ),
    )


def _active_paths(traces: Sequence[Trace], panel: Panel) -> Iterator[Markup]:
    for trace in traces:
        if (shown := trace.within(panel.x.low, panel.x.high)).any():
            yield panel.area(trace.times[shown], trace.active[shown], "#999", class_="active")


# ── The caption: the marks, the key, and what is left out ─────────────────────────────────────────

_KEY = (
    "The line is an estimate of how far the reference is behind the best path, and below 0 it "
    "would have led. A path survives only in the shaded beam. After each break the line starts "
    "level again, so that one error does not hide the next."
)
_TOLD = {
    "search": "{limit} drops the reference. The models prefer it here, so this is a search error.",
    "model": "the reference is past what {limit} allows, but that is not the cause. The models "
    "prefer the mistake here, so a wider search would not help.",
    None: "the reference is past what {limit} allows, but the same words were found anyway.",
}
_CLOSEST = " The line stays inside the beam, and this is where it comes closest to the edge."


def marks_of(found: Finding) -> list[Drop]:
    """In time order. Each time of loss that the text gives has a mark, as a search error."""
    reasons = [found.reason, *(stretch.reason for stretch in found.stretches)]
    marks = {drop.time: drop for trace in found.traces for drop in trace.drops}
    for reason in reasons:
        if reason and reason.lost_at is not None and reason.limit:
            is_outside = reason.lost_at in marks and marks[reason.lost_at].is_outside
            marks[reason.lost_at] = Drop(reason.lost_at, reason.limit, "search", is_outside)
    return sorted(marks.values()) if any(trace.replay for trace in found.traces) else []


def caption(found: Finding, marks: Sequence[Drop], beam: float) -> Markup:
    """`beam` is the Δ that was asked for."""
    items = [tag("li", time_button(m.time, found.window), ": ", _told(m)) for m in marks]
    notes = (tag("p", with_code(note)) for note in _notes(found, beam))
    return tag("figcaption", tag("ol", *items) if items else None, *notes)


def _told(mark: Drop) -> Markup:
    text = _TOLD[mark.cause].format(limit=named(mark.limit))
    return with_code(text if mark.is_outside else text + _CLOSEST)


def _notes(found: Finding, beam: float) -> Iterator[str]:
    (start, end), seconds = found.window, found.result.duration
    if end - start < seconds - 0.01:
        outside = sum(s.errors for s in found.stretches if not (s.start < end and start <= s.end))
        yield (
            f"The picture and the audio cover only {start:.1f} to {end:.1f} s of this utterance, "
            f"which lasts {seconds:.1f} s. The rest has {counted(outside, 'error')}, and is in "
            "the file."
        )
    if any(trace.is_rejected and trace.heard for trace in found.traces):
        yield "Words that are struck out were found and then rejected, so the result lacks them."
    if not (replayed := [trace for trace in found.traces if trace.replay]):
        return
    if (widest := max(trace.beam for trace in replayed)) > beam:
        yield f"No path could finish at Δ = {beam:g}, so the search ran again at Δ = {widest:g}."
    if math.isinf(beam):
        yield "Δ has no limit, so only --max-active narrows the beam."
    yield _KEY


# ── How far the reference is behind the best path, against the beam ───────────────────────────────

_BEAM_COLOUR = "#cfe5f3"
_MARK_RADIUS = 7  # pixels


def distance_panel(traces: Sequence[Trace], x: Scale, bottom: int, top: int) -> Panel:
    """The whole line fits. It can be many beams behind or ahead, so large values are squeezed."""
    shown = [t.replay.behind[t.within(x.low, x.high)] for t in traces if t.replay]
    values, beam = np.concatenate([[0, 1], *shown]), max(trace.beam for trace in traces)
    knee = values.max() if math.isinf(beam) else beam
    return Panel(x, Scale(1.1 * values.min(), 1.2 * max(values.max(), knee), bottom, top, knee))


def _distance_lines(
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


def _distance_legend(traces: Sequence[Trace], panel: Panel) -> Iterator[Markup]:
    beams = sorted({trace.beam for trace in traces if trace.replay})
    beam = tag("tspan", f"Δ = {' or '.join(f'{beam:g}' for beam in beams)}", fill=BLUE)
    yield panel.frame(
        tag("tspan", "Nats behind the best path", fill=RED), "; ", beam, tick_spacing=15
    )
