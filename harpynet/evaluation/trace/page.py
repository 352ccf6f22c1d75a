"""The page of `trace --html`. Its script, page.js, draws each frame from the data made here."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from harpynet.evaluation.trace.drawing import Drawing
from harpynet.report.markup import Markup, document, joined, tag
from harpynet.report.media import audio_url, spectrogram_url
from harpynet.results.result import Result, Word
from harpynet.search.inspect.table import FATES, Frame
from harpynet.search.inspect.text import FATE_NAMES, ending_lines, pruning_text

if TYPE_CHECKING:
    from harpynet.evaluation.trace.trace import Trace

MAX_ROWS = 100_000  # in all of a page's tables, which then take about 5 MB

_IDEA = (
    "The audio is cut into frames. A path is one guess at what has been said so far. In each "
    "frame every path moves on through the network and pays for the sound that it expects. "
    "The table shows what then became of each."
)
_TERMS = {
    "words": "What the path has said so far. A word is added as its last phone begins.",
    "phone": "The phone that it is speaking, with the state of that phone's HMM, from 0. After "
    "the arrow is the phone that it has chosen to speak next. SIL or _ is a pause.",
    "towards": "The likeliest words that its next phone may be part of.",
    "cost": "How badly it explains the frames so far, in nats. Lower is better, and only the "
    "differences between paths matter.",
    "behind": "How far it is ranked behind the frame's best path. A rank is the cost plus a guess "
    "at the next few frames, so the cheapest path need not be first.",
    "kept": "It goes on to the next frame.",
    "dropped by Δ": "It was Δ or more behind the best. This is the beam.",
    "dropped by k": "It was within Δ, but k limits how many paths are kept, and there was no room.",
    "recombined": "It met a cheaper path in the same state. Their futures are the same, so only "
    "the cheaper goes on. Those that lost to other words are marked ≠, and listed first.",
}
_SMALL = (
    "Boxes are phones, with a word under its last one. Circles are the grammar's states, where a "
    "path may pause; a double one ends a sentence, and a dashed one loops back. "
    "The small numbers are rows of the table."
)
_LARGE = (
    "The network is too large to draw, so these are the branches that the table's paths are on: "
    "their words, then the phone that each is speaking. The small numbers are rows of the table."
)


def trace_page(trace: "Trace", title: str) -> str:
    result = trace.result
    name = PurePath(result.path).name if isinstance(result, Result) and result.path else ""
    title = title or (f"The search of {name}" if name else "A search, frame by frame")
    heard = tag("q", tag("bdi", result.text)) if result.text else "no words"
    pruning = pruning_text(trace.pruning).replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
    about = tag("p", "Result: ", heard, f". Searched with {pruning}.")
    warnings = (tag("p", text, class_="warning") for text in getattr(result, "warnings", ()))
    header = tag("header", tag("h1", title), about, *warnings)

    body = _body(trace) if trace.frames else [tag("p", "No frames were searched.")]
    return document(title, __package__, "page", header, *body)


def _body(trace: "Trace") -> Iterator[Markup]:
    drawing = Drawing.of(trace.network)
    yield from _controls(trace)
    terms = (joined(tag("dt", term), tag("dd", text)) for term, text in _TERMS.items())
    yield tag(
        "details", tag("summary", "How to read this page"), tag("p", _IDEA), tag("dl", *terms)
    )
    yield tag("main", _network(drawing), _table())
    data = json.dumps(_data(trace, drawing), separators=(",", ":")).replace("<", "\\u003c")
    yield tag("script", Markup(data), type="application/json", id="data")


def _controls(trace: "Trace") -> Iterator[Markup]:
    sound, parts = trace.sound, []
    if sound:
        url = spectrogram_url(sound.samples, sound.rate)
        parts = [tag("image", href=url, y=20, width="100%", height=56, preserveAspectRatio="none")]
    about = "The result's words, the spectrogram, and the number of paths kept"
    picture = tag(
        "svg", *parts, width="100%", height=126 if sound else 70, role="img", aria_label=about
    )
    yield tag("div", picture, id="timeline")
    slider: dict[str, Any] = {"type": "range", "min": 0, "max": len(trace.frames) - 1, "value": 0}
    yield tag(
        "nav",
        tag("button", "←", id="back", aria_label="Previous frame"),
        tag("input", id="slider", aria_label="Frame", autocomplete="off", **slider),
        tag("button", "→", id="forth", aria_label="Next frame"),
    )
    yield tag(
        "div",
        sound and tag("audio", src=audio_url(sound.samples, sound.rate), controls=""),
        tag("button", "Skip to where other words meet", id="rivals"),
        tag("span", "← and → step by a frame, or by ten with Shift.", class_="aside"),
        id="more",
    )


def _network(drawing: Drawing | None) -> Markup:
    picture = drawing.svg() if drawing else tag("svg", id="tree", role="img", aria_label="Branches")
    view = tag("div", picture, id="view", tabindex=0, role="group", aria_label="The network")
    caption = tag("p", _SMALL if drawing else _LARGE, class_="aside")
    return tag("section", tag("h2", "Where the paths are"), view, caption)


def _table() -> Markup:
    headings = ("#", "words", "phone", "towards", "cost", "behind", "fate")
    head = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in headings)))
    return tag(
        "section",
        tag("h2", id="frame"),
        tag("p", id="counts", aria_live="polite"),
        tag("p", id="ending"),
        tag("table", head, tag("tbody")),
    )


def _data(trace: "Trace", drawing: Drawing | None) -> dict[str, Any]:
    """Each text stands once, and each sequence of words is an earlier one and a word."""
    texts: dict[str, int] = {}
    sequences: dict[tuple[str, ...], int] = {(): 0}
    links: list[tuple[int, int]] = [(0, 0)]

    def text(value: str) -> int:
        return texts.setdefault(value, len(texts))

    def sequence(words: tuple[str, ...]) -> int:
        known = next(n for n in range(len(words), -1, -1) if words[:n] in sequences)
        for size in range(known, len(words)):
            sequences[words[: size + 1]] = len(links)
            links.append((sequences[words[:size]], text(words[size])))
        return sequences[words]

    def record(frame: Frame) -> dict[str, Any]:
        rows = [
            [
                sequence(path.words),
                *map(text, (path.phone, path.next, " | ".join(path.towards))),
                *(path.state, round(path.cost, 1), round(path.behind, 1), FATES.index(path.fate)),
                *(path.into, int(path.is_rival), drawing and drawing.node_of(path)),
            ]
            for path in frame.paths
        ]
        return {
            "frame": frame.frame,
            "time": frame.time,
            "cutoff": round(frame.cutoff, 1) if frame.cutoff < math.inf else None,
            "counts": list(frame.counts.values()),
            "ending": "" if frame.endings is None else " ".join(ending_lines(frame, trace.retries)),
            "rows": rows,
        }

    frames, sound = [*map(record, _within_limit(trace.frames))], trace.sound
    span = (sound.start, len(sound.samples) / sound.rate) if sound else (0, len(frames))
    words = [
        [word.word, word.start, word.end] if isinstance(word, Word) else list(word)
        for word in trace.result.words
    ]
    fates = [FATE_NAMES[fate] for fate in FATES]
    return {
        "frames": frames,
        "texts": list(texts),
        "links": links,
        "fates": fates,
        "span": span,
        "words": words,
    }


def _within_limit(frames: Sequence[Frame]) -> Sequence[Frame]:
    most = max(max(frame.counts.values()) for frame in frames)
    while most > 1 and sum(len(frame.paths) for frame in frames) > MAX_ROWS:
        most = min(most * 3 // 4, MAX_ROWS // len(frames))
        frames = [frame.shortened(most) for frame in frames]
    return frames
