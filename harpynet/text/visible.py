"""What a reader sees of a script, a document or subtitles: its words without their markup, and the
labels that name its speakers. Every character keeps its place.
"""

import collections
import html
import re

from harpynet.text.documents import (
    BOLD_NAME,
    HEADING,
    MARKDOWN_SIGNS,
    PARTIAL,
    TIMESTAMP,
    is_markdown,
    without_markdown,
)
from harpynet.text.subtitles import (
    ENTITY,
    MARKUP,
    Aside,
    asides,
    read_cues,
    rolled_over,
    subtitle_format,
    voices,
)

HIDDEN = "\N{WORD JOINER}"  # stands in for each character of markup, and folds to nothing


def visible(text: str) -> tuple[str, list[Aside]]:
    """The text with all but the words of its cues blanked out, so that no word moves. Also the
    lines that only repeat the cue before, as those of rolling captions do."""
    if not subtitle_format(text):
        return _of_document(text)
    parts, repeats, done = [], [], 0
    cues = [cue for cue in read_cues(text) if cue.text]
    for cue, is_rolled_over in zip(cues, rolled_over(cues), strict=True):
        start, end = cue.span
        lines = MARKUP.sub(lambda tag: hidden(" " * (tag[0][0] == "\\"), tag), text[start:end])
        lines = ENTITY.sub(lambda entity: hidden(html.unescape(entity[0]), entity), lines)
        parts += ["\n" * (start - done), lines]
        if is_rolled_over:
            repeats.append(Aside(start, start + len(lines.split("\n")[0])))
        done = end
    return "".join(parts), repeats


def _of_document(text: str) -> tuple[str, list[Aside]]:
    """Without the times of its paragraphs, and the signs of Markdown. Also its headings, and
    its names in bold."""
    shown = TIMESTAMP.sub(lambda time: " " * len(time[0]), text)
    shown = shown.replace(PARTIAL, " " * len(PARTIAL))
    if not is_markdown(text):
        return shown, []
    shown = MARKDOWN_SIGNS.sub(lambda sign: (sign["escaped"] or "").rjust(2, HIDDEN), shown)
    headings = [Aside(*heading.span()) for heading in HEADING.finditer(text)]
    names = [
        Aside(*name.span(), speaker=" ".join(without_markdown(name[1]).split()))
        for name in BOLD_NAME.finditer(text)
    ]
    return shown, headings + names


def labels_in(text: str) -> list[Aside]:
    """Those that may name speakers, in order. A line in capitals that comes once is a title."""
    shown, marked = visible(text)
    labels = [aside for aside in asides(shown) if aside.speaker]
    counts = collections.Counter(label.speaker for label in labels)
    named = [one for one in labels if text[one.end - 1] == ":" or counts[one.speaker] > 1]
    by_start = {one.start: one for one in (*named, *marked, *voices(text)) if one.speaker}
    return sorted(by_start.values(), key=lambda label: label.start)


def hidden(shown: str, markup: re.Match[str]) -> str:
    return shown.ljust(len(markup[0]), HIDDEN)
