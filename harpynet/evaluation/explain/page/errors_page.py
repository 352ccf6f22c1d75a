"""The page of `explain --html`."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from harpynet.audio.recording import open_recording
from harpynet.errors import InputError
from harpynet.evaluation.explain.advice import Mention, Paragraph, is_mismatch
from harpynet.evaluation.explain.explanation import Explanation
from harpynet.evaluation.explain.findings import CAUSES, Finding
from harpynet.evaluation.explain.page.article import ENOUGH_WORDS, Groups, article, badge, confusion
from harpynet.evaluation.explain.page.search_picture import search_figure
from harpynet.evaluation.wer.score import Score, counted
from harpynet.report.markup import Markup, code, document, joined, tag, with_code
from harpynet.search.decoder import WORD_BEAM

logger = logging.getLogger(__name__)

PICTURED = 12  # the worst utterances
PICTURED_BY_CAUSE = 3  # and the worst of each cause
RATE = 16000
_NO_AUDIO = "No audio or picture: the recording is empty, or could not be read a second time."


def errors_page(
    explanation: Explanation,
    name: str,
    about: Mapping[str, Sequence[str]] | None = None,
    pictures: int | None = None,
) -> bytes:
    """`about` says what gave the figures, under headings. `pictures` stands for PICTURED."""
    findings, title = explanation.worst_first, f"Errors in {name}"
    pictured = _pictured(findings, PICTURED if pictures is None else pictures)
    beam = explanation.settings.get("beam", math.inf)
    figures = {found.utterance.id: _figure(found, beam) for found in pictured}
    groups = Groups(explanation, [key for key, figure in figures.items() if figure])
    n_wrong = sum(bool(found.reason) for found in findings)
    past_cap = with_code(
        "No audio or picture: to keep the page small, they are limited to "
        f"{counted(len(groups.ids['audio']), 'utterance')}. `--pictures {n_wrong}` gives them to "
        "all that have a cause."
    )

    def media(found: Finding) -> str | None:
        if found.utterance.id not in figures:
            return tag("p", past_cap, class_="aside") if found.reason else None
        return figures[found.utterance.id] or tag("p", _NO_AUDIO, class_="aside")

    articles = (article(found, groups, media(found)) for found in findings)
    header = tag("header", tag("h1", title), *summary(explanation, about or {}, groups))
    listed = tag(
        "section",
        _filters(groups, len(findings)),
        tag("main", _hidden_note(), *articles),
        id="list",
    )
    return document(title, __package__, "errors_page", header, listed).encode()


def _pictured(worst_first: Sequence[Finding], most: int) -> list[Finding]:
    """With the worst are those that the advice says to listen to."""
    wrong = [found for found in worst_first if found.reason]
    unfit = [found for found in wrong if any(is_mismatch(s.reason) for s in found.stretches)]
    chosen = wrong[:most] + unfit[:most]
    for cause in CAUSES:
        chosen += [f for f in wrong if f.verdict == cause][: min(most, PICTURED_BY_CAUSE)]
    return [*{found.utterance.id: found for found in chosen}.values()]


def _figure(found: Finding, beam: float) -> Markup | None:
    utterance, (start, end) = found.utterance, found.window
    try:
        with open_recording(
            utterance.audio(), RATE, channel=utterance.channel, start=start, end=end
        ) as recording:
            samples = recording.read()
    except InputError as error:
        logger.warning("%s; the page has no picture of it", error)
        return None
    return search_figure(found, samples, RATE, beam) if len(samples) else None


def _filters(groups: Groups, n_utterances: int) -> Markup:
    menu = tag("select", tag("option", "all", value=""), *groups.options(), id="kind")
    count = tag("output", f"{n_utterances:,}", id="count")
    return tag(
        "nav",
        tag("label", "Show ", menu),
        tag("input", id="find", type="search", placeholder="A word or an id", aria_label="Find"),
        tag("span", count, f" of {n_utterances:,} utterances, worst first"),
    )


def _hidden_note() -> Markup:
    """The script says in it why a search shows nothing, or less than it found."""
    why, undo = tag("span", role="status"), tag("a", "Search them all", href="#list")
    return tag("p", why, " ", undo, id="hidden", class_="warning", hidden="")


# ── The top of the page: the figures, what gave them, the advice, and the terms ───────────────────

MEANINGS = {
    "search": "The models prefer the reference, but pruning lost it",
    "model": "The models prefer the mistake",
    "vocabulary": "The reference has a word that the network lacks",
    "grammar": "The reference is not a sentence of the grammar",
    "rejected": "The right words were found, but not trusted",
    "unreadable": "The recording cannot be read, so its words count as deleted",
    "right": "No error",
}
TERMS = {
    "Reference": "What was said, as the transcript has it. In an error it stands above what was "
    "heard, and ∅ is no word.",
    "Path": "One way to match words to the audio. The search extends many paths, a frame at a "
    "time, and answers with the one that costs least.",
    "Nats": "The unit of cost. A path that costs one nat more is 2.7 times less likely. The "
    "acoustic share is how the words fit the sound, and the language share how likely they are.",
    "Pruning": "Dropping paths, to save time. It has the three limits below.",
    "Beam, Δ": "A path is dropped when it is more than Δ nats behind the frame's best. `--beam` "
    "sets Δ.",
    "Word-end beam": f"A path may end a word only within {WORD_BEAM:g} Δ of the best, so this can "
    "drop one that is still inside the beam.",
    "Max-active": "The most paths that a frame keeps, set by `--max-active`. Where there are "
    "more, the beam narrows until they fit.",
    "Stretch": "The errors between two places where the reference and the answer meet. Each "
    "stretch has a cause of its own, which can differ from that of the whole utterance.",
}


def summary(
    explanation: Explanation, about: Mapping[str, Sequence[str]], groups: Groups
) -> Iterator[Markup]:
    score = explanation.score
    counts, interval = score.counts, score.interval
    yield _definitions({name: _items(items) for name, items in about.items() if items}, "about")
    yield tag(
        "p",
        tag("strong", f"WER {counts.wer:.2%}"),
        interval and " (95% interval {:.2%} to {:.2%})".format(*interval),
        f". {counted(counts.errors, 'error')} in {counted(counts.words, 'word')}; "
        f"{counts.wrong_utterances:,} of {counts.utterances:,} utterances are wrong.",
    )
    for key, fault in ("unreadable", "could not be read"), ("warned", "had a warning"):
        if ids := groups.ids[key]:
            link = groups.link(key, counted(len(ids), "utterance"))
            yield tag("p", link, f" {fault}.", class_="warning")
    yield _causes(explanation, groups)
    yield tag(
        "p",
        "An utterance is counted once, by the cause of the whole. A word error is counted by the "
        "cause of its stretch, and one utterance can hold stretches of several causes.",
        class_="aside",
    )
    advice = (tag("li", *_linked(paragraph, groups)) for paragraph in explanation.paragraphs)
    yield tag("ul", *advice, id="advice")
    worst = _words(explanation, groups), _confusions(score, groups), _speakers(score, groups)
    yield tag("div", *worst, id="worst")
    terms = _definitions({term: with_code(text) for term, text in TERMS.items()}, "terms")
    yield tag("details", tag("summary", "The terms on this page"), terms)


def _items(items: Sequence[str]) -> Markup:
    return joined(*(joined(code(i) if i.startswith("--") else i, " ") for i in items))


def _definitions(entries: Mapping[str, str], id: str) -> Markup:
    return tag("dl", *(joined(tag("dt", k), tag("dd", text)) for k, text in entries.items()), id=id)


def _table(
    id: str, title: str | None, headings: Sequence[str], rows: Iterable[Sequence[str]]
) -> Markup:
    return tag(
        "table",
        title and tag("caption", title),
        tag("thead", tag("tr", *(tag("th", text) for text in headings))),
        tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows)),
        id=id,
    )


def _causes(explanation: Explanation, groups: Groups) -> Markup:
    counts, rows = explanation.score.counts, list[Sequence[str]]()
    word_errors = {str(cause): errors for cause, errors in explanation.word_errors.items()}
    word_errors["unreadable"] = explanation.unreadable.errors
    for verdict, meaning in MEANINGS.items():
        if verdict == "unreadable" and not groups.ids[verdict]:
            continue
        errors, key = word_errors.get(verdict, 0), groups.topics.get(verdict, verdict)
        where = f"in {counted(len(groups.ids[key]), 'utterance')}"
        share = f"{errors / max(counts.errors, 1):.1%}"
        bar = tag("rect", width=share, height="100%", class_=verdict)
        rows.append(
            [
                badge(verdict),
                groups.link(verdict, f"{len(groups.ids[verdict]):,}"),
                f"{errors:,}",
                groups.link(key, where) if errors else "",
                tag("svg", bar, role="img", aria_label=share),
                meaning,
            ]
        )
    rows.append(["all", f"{counts.utterances:,}", f"{counts.errors:,}", "", "", ""])
    return _table("causes", None, ["Cause", "Utterances", "Word errors", "", "", ""], rows)


def _linked(paragraph: Paragraph, groups: Groups) -> Iterator[str]:
    for part in paragraph:
        if isinstance(part, Mention):
            yield groups.link(groups.topics[part.topic], part.text)
        else:
            yield with_code(part)
        yield " "


def _speakers(score: Score, groups: Groups) -> Markup | None:
    rows = []
    for name, key in groups.speakers.items():
        counts = score.by_speaker[name]
        link = groups.link(key, tag("bdi", name))
        rows.append([link, f"{counts.wer:.1%}", f"{counts.words:,}", f"{counts.utterances:,}"])
    n_speakers, n_ranked = len(score.by_speaker), len(groups.ranked)
    if n_speakers < 2 or not score.counts.errors:
        return None
    enough = f"{ENOUGH_WORDS} words or more"
    if not rows:
        why = f"None of the {n_speakers:,} speakers has an error and {enough}, so none is ranked."
        return tag("p", why, id="speakers", class_="aside")
    title = f"The worst of {counted(n_ranked, 'speaker')}"
    if n_ranked < n_speakers:
        title += f" with {enough}"
    return _table("speakers", title, ["Speaker", "WER", "Words", "Utterances"], rows)


def _words(explanation: Explanation, groups: Groups) -> Markup | None:
    rows = []
    for word, wrong, said in explanation.wrong_words(len(groups.words)):
        key = groups.words[word]
        link = groups.link(key, tag("bdi", word))
        rows.append([link, f"{wrong:,}", f"{said:,}", f"{len(groups.ids[key]):,}"])
    headings = "Word", "Wrong", "Said", "Utterances"
    return _table("wrong-words", "The words most often wrong", headings, rows) if rows else None


def _confusions(score: Score, groups: Groups) -> Markup | None:
    rows = []
    for pair, count in score.confusions(len(groups.confusions)):
        key = groups.confusions[pair]
        link = groups.link(key, confusion(pair.reference, pair.hypothesis))
        rows.append([link, f"{count:,}", f"{len(groups.ids[key]):,}"])
    headings = "Said → heard", "Times", "Utterances"
    return _table("confusions", "The commonest confusions", headings, rows) if rows else None
