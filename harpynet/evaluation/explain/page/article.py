"""One utterance on the page: its words, its causes, and where its audio is."""

from collections.abc import Iterator
from pathlib import Path

from harpynet.evaluation.explain.findings import Finding
from harpynet.evaluation.explain.page.groups import Groups
from harpynet.evaluation.wer.score import counted
from harpynet.report.markup import Markup, joined, tag, with_code


def article(found: Finding, groups: Groups, media: str | None) -> Markup:
    """`media` is its figure, or the reason why it has none."""
    utterance, alignment = found.utterance, found.alignment
    size = f"{counted(alignment.errors, 'error')} in {counted(alignment.words, 'word')}"
    speaker = utterance.speaker and joined("; speaker ", tag("bdi", utterance.speaker))
    evidence = found.result.message or with_code(str(found.reason or ""))
    playable = found.window if utterance.id in groups.ids["audio"] else None
    rows = [
        tag(
            "tr",
            tag("td", badge(stretch.reason.cause)),
            tag("td", time_button(stretch.start, playable)),
            tag("td", confusion(stretch.said, stretch.heard)),
            tag("td", with_code(str(stretch.reason))),
        )
        for stretch in found.stretches
    ]
    return tag(
        "article",
        tag("h2", tag("bdi", utterance.id), " ", tag("small", size, speaker)),
        tag("p", badge(found.verdict), " ", evidence),
        *(tag("p", f"Warning: {text}", class_="warning") for text in found.result.warnings),
        tag("p", *_columns(found, groups), class_="words"),
        tag("table", *rows) if len(rows) > 1 else None,
        media,
        _file(found),
        data_groups=" ".join(groups.keys_of(utterance.id)),
    )


def badge(verdict: str) -> Markup:
    return tag("b", verdict, class_=verdict)


def confusion(said: str | None, heard: str | None) -> Markup:
    return joined(tag("bdi", said or "∅"), " → ", tag("bdi", heard or "∅"))


def time_button(seconds: float, playable: tuple[float, float] | None) -> str:
    text = f"{seconds:.2f} s"
    if playable and playable[0] <= seconds < playable[1]:
        return tag("button", text, value=seconds, title="Play from here")
    return text


def _columns(found: Finding, groups: Groups) -> Iterator[str]:
    causes = {column: s.reason.cause for s in found.stretches for column in s.columns}
    for column, pair in enumerate(found.alignment.pairs()):
        if pair.kind == "correct":  # an optional word may be on one side only
            yield f"{pair.reference or pair.hypothesis} "
        else:
            both = tag("del", pair.reference or "∅"), " ", tag("ins", pair.hypothesis or "∅")
            cause, group = causes.get(column, "unreadable"), groups.confusions.get(pair)
            yield joined(tag("span", *both, class_=cause, data_group=group), " ")


def _file(found: Finding) -> Markup:
    utterance, result = found.utterance, found.result
    name, channel = tag("bdi", utterance.path), utterance.channel
    if not result.message:
        name = tag("a", name, href=Path(utterance.path).absolute().as_uri())
    part = f", channel {channel}" if channel else ""
    if (utterance.start or utterance.end) and not result.message:
        part += f", from {result.start:.2f} to {result.start + result.duration:.2f} s"
    return tag("p", "File: ", name, part, class_="aside file")
