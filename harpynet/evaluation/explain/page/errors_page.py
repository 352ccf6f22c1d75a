"""The page of `explain --html`."""

import logging
import math
from collections.abc import Mapping, Sequence

from harpynet.audio.recording import open_recording
from harpynet.errors import InputError
from harpynet.evaluation.explain.advice import is_mismatch
from harpynet.evaluation.explain.explanation import Explanation
from harpynet.evaluation.explain.findings import CAUSES, Finding
from harpynet.evaluation.explain.page.article import article
from harpynet.evaluation.explain.page.groups import Groups
from harpynet.evaluation.explain.page.search_picture import search_figure
from harpynet.evaluation.explain.page.summary import summary
from harpynet.evaluation.wer.score import counted
from harpynet.report.markup import Markup, document, tag, with_code

PICTURED = 12  # the worst utterances
PICTURED_BY_CAUSE = 3  # and the worst of each cause
RATE = 16000
_NO_AUDIO = "No audio or picture: the recording is empty, or could not be read a second time."

logger = logging.getLogger(__name__)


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
    listed = tag("section", _filters(groups, len(findings)), tag("main", *articles), id="list")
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
