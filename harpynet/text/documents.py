"""Transcripts as people keep them: paragraphs of text or Markdown, each of which may open with a
time and a speaker's name. harpynet writes them, and reads them back to align and to score.

    [00:01:05] Anna: Good morning.          [00:01:05] **Anna:** Good morning.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from harpynet.text.written import ends_sentence

WIDEST_PAGE = 100  # characters: a longer line was not wrapped, so it is a whole paragraph
PARTIAL = "[Partial transcript: decoding was interrupted.]"
TSV_HEADER = "id\tstart\tend\tspeaker\ttext\n"  # of the same transcript as a table

TIMESTAMP = re.compile(r"(?m)^[ \t]*\\?\[\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?\\?\][ \t]*")
NUMBERED_SPEAKER = re.compile(r"(?:Speaker|Channel) \d+")


def timestamp(time: float) -> str:
    minutes, seconds = divmod(int(round(time, 3)), 60)
    return f"[{minutes // 60:02}:{minutes % 60:02}:{seconds:02}]"


def paragraph_spans(text: str, openings: Sequence[int] = ()) -> Iterator[tuple[int, int]]:
    """In characters. A line that begins at one of the `openings` begins a paragraph too."""
    lines, opens = list(re.finditer(r"(?m)^.*\S", text)), set(openings)
    is_spaced = bool(re.search(r"\n\s*\n", text.strip()))
    first = lines[0].start() if lines else 0
    for line, following in pairwise(lines):
        if (
            text.count("\n", line.end(), following.start()) > 1
            or following.start() in opens
            or TIMESTAMP.match(following[0])
            or len(line[0]) > WIDEST_PAGE
            or (not is_spaced and ends_sentence(line[0].split()[-1]))
        ):
            yield first, line.end()
            first = following.start()
    if lines:
        yield first, lines[-1].end()


# ── Markdown ──────────────────────────────────────────────────────────────────────────────────────

HEADING = re.compile(r"(?m)^(#{1,6}[ \t]+)\S.*")
MARKDOWN_SIGNS = re.compile(r"\\(?=[!-/:-@\[-`{-~])(?P<escaped>.)|\*\*")
BOLD_NAME = re.compile(r"(?m)^(?:\S{1,20}\] )?\*\*(?!\s)(.{1,80}?)(?::\*\*|\*\*:)")
# Inline markup, with GitHub's and its mathematics; an entity; and what begins a list or a rule.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~$#]|&(?=#?\w+;)|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?!\S))")


def as_markdown(line: str) -> str:
    """Escaped, so that it is shown as it is."""
    return _LIST_NUMBER.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", line))


def is_markdown(text: str) -> bool:
    return bool(HEADING.match(text.lstrip()) or BOLD_NAME.search(text))


def without_markdown(text: str) -> str:
    text = HEADING.sub(lambda heading: heading[0].removeprefix(heading[1]), text)
    return MARKDOWN_SIGNS.sub(lambda sign: sign["escaped"] or "", text)


# ── The words alone, for scoring ──────────────────────────────────────────────────────────────────

_NAME = re.compile(r"([^\W\d][^:\n]{0,40}):(?:\s+|$)")
_LONGEST_NAME = 4  # words


def is_document(text: str) -> bool:
    """Whether it is plainly one recording's transcript, and not a line for each of several."""
    lines = _lines(text)
    if not lines:
        return False
    if PARTIAL in text or BOLD_NAME.search(text) or all(TIMESTAMP.match(line) for line in lines):
        return True
    is_spaced = len(lines) > 1 and not re.search(r"\S[ \t]*\n[ \t]*\S", text)
    if not (names := _names(lines)):
        is_prose = HEADING.match(lines[0]) or max(map(len, lines)) > 2 * WIDEST_PAGE
        return is_spaced and bool(is_prose)
    if any(map(NUMBERED_SPEAKER.fullmatch, names)):
        return True
    if any(re.search(r"[\d_/]", name) for name in names):
        return False  # they are ids
    rests = [rest for line in lines if (rest := line.partition(":")[2].strip())]
    if 2 * sum(bool(TIMESTAMP.match(rest) or _names([rest])) for rest in rests) > len(rests):
        return False  # they are ids, and the times or the names follow
    return is_spaced or len(set(names)) < len(names)


def document_words(text: str) -> str:
    """Without a title, times and names."""
    is_marked = is_markdown(text)
    if is_marked:
        text = HEADING.sub("", text)
    lines = [TIMESTAMP.sub("", line) for line in _lines(text)]
    lines = [without_markdown(line) for line in lines] if is_marked else lines
    return " ".join(" ".join(without_names(lines, surely=bool(BOLD_NAME.search(text)))).split())


def without_names(turns: Sequence[str], surely: bool = False) -> Sequence[str]:
    """A colon may be speech, so names are dropped only if every turn has one."""
    names = _names([turn for turn in turns if turn])
    if names and (surely or names[1:] or NUMBERED_SPEAKER.fullmatch(names[0])):
        return [turn.partition(":")[2].lstrip() for turn in turns]
    return turns


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line and line != PARTIAL]


def _names(turns: Sequence[str]) -> list[str]:
    """Nothing, unless each has one."""
    names = [name[1] for turn in turns if (name := _NAME.match(turn))]
    are_short = all(len(name.split()) <= _LONGEST_NAME for name in names)
    return names if are_short and len(names) == len(turns) else []
