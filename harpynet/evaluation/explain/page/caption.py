"""What a picture shows, in words: its marks, its key, and what it leaves out."""

import math
from collections.abc import Iterator, Sequence

from harpynet.evaluation.explain.findings import Drop, Finding, named
from harpynet.evaluation.explain.page.article import time_button
from harpynet.evaluation.wer.score import counted
from harpynet.report.markup import Markup, tag, with_code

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
