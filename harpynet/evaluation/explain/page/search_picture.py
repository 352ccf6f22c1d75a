"""A picture of one search, on the time axis of its audio."""

import json
from collections.abc import Iterator, Sequence

from harpynet.arrays import Float32Array
from harpynet.evaluation.explain.findings import Finding, Stretch, Trace
from harpynet.evaluation.explain.page.caption import caption, marks_of
from harpynet.evaluation.explain.page.distance_panel import (
    distance_legend,
    distance_lines,
    distance_panel,
)
from harpynet.report.markup import Markup, tag
from harpynet.report.media import audio_url, spectrogram_url
from harpynet.report.panels import Panel, Scale, drawing, label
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
        parts += distance_lines(traces, marks, panel)
        legends += distance_legend(traces, panel)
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
