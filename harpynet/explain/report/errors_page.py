"""The page of `explain --html`. It holds all that it shows, and its policy forbids any request."""

import base64
import hashlib
import itertools
import logging
from collections.abc import Iterator, Sequence
from importlib import resources

from harpynet.audio.recording import open_recording
from harpynet.errors import InputError
from harpynet.explain.explanation import Explanation
from harpynet.explain.findings import CAUSES, Finding
from harpynet.explain.report.markup import Markup, joined, tag
from harpynet.explain.report.search_picture import search_figure
from harpynet.wer.alignment import Pair
from harpynet.wer.score import counted

PICTURED = 12  # the worst utterances
PICTURED_BY_CAUSE = 3  # and the worst of each cause
RATE = 16000
MEANINGS = {
    "search": "The models prefer the reference, but pruning lost it",
    "model": "The models prefer the mistake",
    "vocabulary": "The reference has a word that the network lacks",
    "grammar": "The reference is not a sentence of the grammar",
    "rejected": "The right words were found, under the confidence threshold",
}

logger = logging.getLogger(__name__)


def errors_page(explanation: Explanation, name: str) -> bytes:
    findings, title = explanation.worst_first, f"Errors in {name}"
    pictured = _pictured(findings)
    style, script = (
        Markup(resources.files(__package__).joinpath(f"errors_page.{kind}").read_text("utf-8"))
        for kind in ("css", "js")
    )
    policy = (
        "default-src 'none'; img-src data:; media-src data:; "
        f"style-src {_digest(style)}; script-src {_digest(script)}"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", style),
    )
    articles = (
        _article(found, _figure(found, explanation.settings["beam"]) if index in pictured else None)
        for index, found in enumerate(findings)
    )
    body = tag(
        "body",
        tag("header", tag("h1", title), *_summary(explanation)),
        _filters(findings),
        tag("main", *articles),
        tag("script", script),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n".encode()


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _pictured(findings: Sequence[Finding]) -> set[int]:
    wrong = [(index, found.reason.cause) for index, found in enumerate(findings) if found.reason]
    chosen = {index for index, _ in wrong[:PICTURED]}
    for cause in CAUSES:
        chosen.update([index for index, own in wrong if own == cause][:PICTURED_BY_CAUSE])
    return chosen


def _figure(found: Finding, beam: float) -> Markup | None:
    utterance, (start, end) = found.utterance, found.window
    try:
        with open_recording(
            utterance.path, RATE, channel=utterance.channel, start=start, end=end
        ) as recording:
            samples = recording.read()
    except InputError as error:
        logger.warning("%s; the page has no picture of it", error)
        return None
    return search_figure(found, samples, RATE, beam) if len(samples) else None


def _summary(explanation: Explanation) -> Iterator[Markup]:
    counts, interval = explanation.score.counts, explanation.score.interval
    yield tag(
        "p",
        tag("strong", f"WER {counts.wer:.2%}"),
        interval and " (95% interval {:.2%} to {:.2%})".format(*interval),
        f". {counts.errors:,} errors in {counts.words:,} words; "
        f"{counts.wrong_utterances:,} of {counts.utterances:,} utterances are wrong.",
    )
    settings = (f"--{key.replace('_', '-')} {n:g}" for key, n in explanation.settings.items())
    yield tag("p", tag("code", " ".join(settings)))
    headings = (tag("th", text) for text in ("Cause", "Utterances", "Word errors", "", ""))
    rows, utterances = [tag("tr", *headings)], explanation.causes
    for cause, errors in explanation.word_errors.items():
        share = f"{errors / max(counts.errors, 1):.1%}"
        bar = tag("svg", tag("rect", width=share, height="100%", class_=cause), aria_label=share)
        cells = [_badge(cause), f"{utterances[cause]:,}", f"{errors:,}", bar, MEANINGS[cause]]
        rows.append(tag("tr", *(tag("td", cell) for cell in cells)))
    yield tag("table", *rows, id="causes")
    yield tag("ul", *(tag("li", *_with_code(line)) for line in explanation.advice), id="advice")


def _with_code(text: str) -> Iterator[str]:
    for index, part in enumerate(text.split("`")):
        yield tag("code", part) if index % 2 else part


def _filters(findings: Sequence[Finding]) -> Markup:
    kinds = set(itertools.chain(*map(_kinds, findings)))
    options = [tag("option", kind) for kind in (*CAUSES, "unreadable", "right") if kind in kinds]
    return tag(
        "nav",
        tag("label", "Show ", tag("select", tag("option", "all", value=""), *options, id="kind")),
        tag("input", id="find", type="search", placeholder="A word or an id", aria_label="Find"),
        tag("output", f"{len(findings):,}", id="count"),
        tag("span", "utterances, worst first. What was said stands above what was heard."),
    )


def _kinds(found: Finding) -> list[str]:
    """The cause of the whole, and then those of its stretches."""
    if not found.reason:
        return ["unreadable" if found.result.message else "right"]
    return list(dict.fromkeys([found.reason.cause, *(s.reason.cause for s in found.stretches)]))


def _article(found: Finding, figure: Markup | None) -> Markup:
    kinds, alignment = _kinds(found), found.alignment
    pairs = alignment.pairs()
    errors, words = counted(alignment.errors, "error"), counted(alignment.words, "word")
    verdict = found.result.message or str(found.reason or "")
    window = found.window if figure else None
    rows = [
        tag(
            "tr",
            tag("td", _badge(stretch.reason.cause)),
            tag("td", _time(stretch.start, window)),
            tag("td", tag("bdi", stretch.said or "∅"), " → ", tag("bdi", stretch.heard or "∅")),
            tag("td", str(stretch.reason)),
        )
        for stretch in found.stretches
    ]
    return tag(
        "article",
        tag("h2", tag("bdi", found.utterance.id), " ", tag("small", f"{errors} in {words}")),
        tag("p", _badge(kinds[0]), " ", verdict),
        tag("p", *_columns(found, pairs), class_="words"),
        tag("table", *rows) if len(rows) > 1 else None,
        figure,
        data_kinds=" ".join(kinds),
    )


def _time(seconds: float, playable: tuple[float, float] | None) -> str:
    text = f"{seconds:.2f} s"
    if playable and playable[0] <= seconds < playable[1]:
        return tag("button", text, value=seconds, title="Play from here")
    return text


def _columns(found: Finding, pairs: Sequence[Pair]) -> Iterator[str]:
    causes = {column: s.reason.cause for s in found.stretches for column in s.columns}
    for column, (kind, said, heard) in enumerate(pairs):
        if kind == "correct":
            yield f"{said} "
        else:
            both = tag("del", said or "∅"), " ", tag("ins", heard or "∅")
            yield joined(tag("span", *both, class_=causes.get(column, "unreadable")), " ")


def _badge(kind: str) -> Markup:
    return tag("b", kind, class_=kind)
