"""The utterances on the page: their groups, and each one's words, causes and audio."""

import collections
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from harpynet.evaluation.explain.advice import Mention
from harpynet.evaluation.explain.explanation import Explanation
from harpynet.evaluation.explain.findings import CAUSES, Finding
from harpynet.evaluation.wer.alignment import Pair
from harpynet.evaluation.wer.score import Counts, counted
from harpynet.report.markup import Markup, joined, tag, with_code

# ── Groups ────────────────────────────────────────────────────────────────────────────────────────
# The groups of utterances that the page can show. Every count, link and filter is read from
# these, so that they agree.

LISTED = 6  # speakers, words and confusions
ENOUGH_WORDS = 10  # for a speaker to be ranked


class Groups:
    """Each has a key, which holds none of the user's text."""

    def __init__(self, explanation: Explanation, with_audio: Iterable[str]) -> None:
        self.ids: dict[str, set[str]] = {}
        self._menu: dict[str, dict[str, str]] = collections.defaultdict(dict)
        self._add_causes(explanation)
        self._add_speakers(explanation)
        self._add_words(explanation)
        self._add_confusions(explanation)
        self._add_topics(explanation)
        warned = (found.utterance.id for found in explanation.findings if found.result.warnings)
        self._add("Other", "warned", "with a warning", warned)
        self._add("Other", "audio", "with audio", with_audio)

    def keys_of(self, utterance_id: str) -> list[str]:
        return [key for key, ids in self.ids.items() if utterance_id in ids]

    def link(self, key: str, *text: str) -> Markup:
        """It shows the group. An empty one gets plain text."""
        return tag("a", *text, href="#list", data_show=key) if self.ids[key] else tag("span", *text)

    def options(self) -> Iterator[Markup]:
        for heading, names in self._menu.items():
            counted = {key: f"{name} ({len(self.ids[key]):,})" for key, name in names.items()}
            options = (tag("option", text, value=key) for key, text in counted.items())
            yield tag("optgroup", *options, label=heading)

    def _add(self, heading: str, key: str, name: str, ids: Iterable[str]) -> str:
        self.ids[key] = set(ids)
        if self.ids[key]:
            self._menu[heading][key] = name
        return key

    def _add_causes(self, explanation: Explanation) -> None:
        findings = explanation.findings
        for verdict in (*CAUSES, "unreadable", "right"):
            whole = (found.utterance.id for found in findings if found.verdict == verdict)
            self._add("Cause of the whole", verdict, verdict, whole)
        for cause in CAUSES:
            some = (
                f.utterance.id for f in findings for s in f.stretches if s.reason.cause == cause
            )
            self._add("Cause of a stretch", f"any-{cause}", f"any {cause} stretch", some)

    def _add_speakers(self, explanation: Explanation) -> None:
        score, self.speakers = explanation.score, dict[str, str]()
        counts = score.by_speaker
        self.ranked = [name for name in counts if counts[name].words >= ENOUGH_WORDS]
        wrong = [name for name in self.ranked if counts[name].errors and len(counts) > 1]
        worst = sorted(wrong, key=lambda name: -_least_wer(counts[name]))[:LISTED]
        for index, name in enumerate(sorted(worst, key=lambda name: -counts[name].wer)):
            own = (key for key, speaker in score.speakers.items() if speaker == name)
            self.speakers[name] = self._add("Speaker", f"speaker-{index}", name, own)

    def _add_words(self, explanation: Explanation) -> None:
        self.words: dict[str, str] = {}
        read = (found for found in explanation.findings if not found.result.message)
        wrong = {f.utterance.id: {pair.reference for pair in f.alignment.mistakes()} for f in read}
        for index, (word, _, _) in enumerate(explanation.wrong_words(LISTED)):
            own = (key for key, words in wrong.items() if word in words)
            self.words[word] = self._add("Wrong word", f"word-{index}", word, own)

    def _add_confusions(self, explanation: Explanation) -> None:
        score, self.confusions = explanation.score, dict[Pair, str]()
        mistakes = {key: set(one.mistakes()) for key, one in score.alignments.items()}
        for index, (pair, _) in enumerate(score.confusions(LISTED)):
            name = f"{pair.reference or '∅'} → {pair.hypothesis or '∅'}"
            own = (key for key, pairs in mistakes.items() if pair in pairs)
            self.confusions[pair] = self._add("Confusion", f"confusion-{index}", name, own)

    def _add_topics(self, explanation: Explanation) -> None:
        self.topics: dict[str, str] = {cause: f"any-{cause}" for cause in CAUSES}
        for part in (part for paragraph in explanation.paragraphs for part in paragraph):
            if isinstance(part, Mention) and part.topic not in self.topics:
                key = part.topic.replace(" ", "-")
                self.topics[part.topic] = self._add("Advice", key, part.topic, part.ids)


def _least_wer(counts: Counts) -> float:
    """The low end of Wilson's 95% interval. The fewer the words, the further below the WER."""
    wer, slack = min(counts.wer, 1), 1.96**2 / counts.words
    return (wer + slack / 2 - math.sqrt(slack * wer * (1 - wer) + slack**2 / 4)) / (1 + slack)


# ── One utterance ─────────────────────────────────────────────────────────────────────────────────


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
            keys = groups.confusions.get(pair), groups.words.get(pair.reference or "")
            cause, own = causes.get(column, "unreadable"), " ".join(filter(None, keys))
            yield joined(tag("span", *both, class_=cause, data_group=own or None), " ")


def _file(found: Finding) -> Markup:
    utterance, result = found.utterance, found.result
    name, channel = tag("bdi", utterance.path), utterance.channel
    if not result.message:
        name = tag("a", name, href=Path(utterance.path).absolute().as_uri())
    part = f", channel {channel}" if channel else ""
    if (utterance.start or utterance.end) and not result.message:
        part += f", from {result.start:.2f} to {result.start + result.duration:.2f} s"
    return tag("p", "File: ", name, part, class_="aside file")
