"""One recording for people to read, as plain text or Markdown."""

from harpynet.output.layout import Layout
from harpynet.output.paragraphs import Paragraph, paragraphs, written_paragraphs
from harpynet.results.result import Result
from harpynet.storage.files import CONTROLS
from harpynet.text.documents import PARTIAL, TIMESTAMP, as_markdown, is_markdown, timestamp
from harpynet.text.subtitles import subtitle_format

LONG = 60.0  # seconds. A shorter recording's text stays on one line, where scripts expect it


def wants_paragraphs(result: Result, layout: Layout) -> bool:
    if result.status == "partial":
        return True  # the last one says so
    if layout.paragraphs is not None:
        return layout.paragraphs
    return result.duration > LONG or layout.timestamps or result.written is not None


def text_document(result: Result, layout: Layout) -> str:
    if _is_own_text(result, markdown=False):
        return _timed_afresh(result, layout)
    return _ended([text_paragraph(one, layout) for one in paragraphs(result)], result)


def text_paragraph(paragraph: Paragraph, layout: Layout) -> str:
    label = f"{paragraph.speaker}: " if paragraph.speaker else ""
    return _time(paragraph, layout) + label + paragraph.text


def markdown_document(result: Result, layout: Layout) -> str:
    if _is_own_text(result, markdown=True):
        return _timed_afresh(result, layout)
    title = " ".join(CONTROLS.sub("", result.id).split())
    blocks = [f"# {as_markdown(title)}"] if title not in ("", "-") else []
    for one in paragraphs(result):
        label = f"**{as_markdown(one.speaker)}:** " if one.speaker else ""
        blocks.append(_time(one, layout) + label + as_markdown(one.text))
    return _ended(blocks, result)


def _time(paragraph: Paragraph, layout: Layout) -> str:
    return f"{timestamp(paragraph.start)} " if layout.timestamps and paragraph.words else ""


def _ended(blocks: list[str], result: Result) -> str:
    return "\n\n".join([*blocks, PARTIAL] if result.status == "partial" else blocks) + "\n"


def _is_own_text(result: Result, markdown: bool) -> bool:
    """Whether an aligned text is already in the format that is asked for."""
    text = result.written
    return bool(text and not subtitle_format(text) and is_markdown(text) == markdown)


def _timed_afresh(result: Result, layout: Layout) -> str:
    """The user's own text. If times are asked for, they replace any that it had."""
    text, parts, done = result.written or "", [], 0
    for start, paragraph in written_paragraphs(result, text) if layout.timestamps else ():
        if paragraph.words and not text.startswith("#", start):
            parts += [text[done:start], _time(paragraph, layout)]
            done = old.end() if (old := TIMESTAMP.match(text, start)) else start
    return CONTROLS.sub("", "".join(parts) + text[done:]).rstrip("\n") + "\n"
