"""Reads the cues of SubRip and WebVTT subtitles, and where each stands in its file.

pysubs2 converts the times. The cues are found here, since it keeps no places, and takes WebVTT's
notes and cue names for words of the cue before.
"""

import html
import re
from pathlib import Path
from typing import Literal, NamedTuple

from harpynet.errors import InputError

SubtitleFormat = Literal["srt", "vtt"]

# Tags such as <i>, <v Anna> and <00:01.500>, and SubStation's {\an8}. A ruby's <rt> is a gloss.
MARKUP = re.compile(
    r"<rt>[^<>\n]*|</?[a-zA-Z][^<>\n]*>|<[\d:.]+>|\{\\[^{}\n]*\}|\{/?[ibu]\}|\\[Nnh]|\u2060"
)
ENTITY = re.compile(r"&#?\w{1,32};")

# Word processors and translating services change the spaces and the arrow.
_GAP = r"[^\S\n]*+"
_ARROW = rf"{_GAP}(?:[-‐–—−]++ ?>|→){_GAP}"
_TIME = r"(?:(\d{1,6}): ?)?(\d{1,6}): ?(\d{1,6})(?:[.,](\d++))?"
_TIMES = re.compile(rf"{_GAP}({_TIME}{_ARROW}{_TIME})(?!\S)")
_WHOLE_TIME = r"\d++:\d\d:\d\d[.,]\d{3}"
# Lines that are meant for times, sound or not. The last kind is a file that is cut off.
_TIMING = re.compile(
    rf"(?m)^{_GAP}-?(?:{_TIME}{_ARROW}|\d[\d:.,]*+{_GAP}-->{_GAP}-?\d"
    rf"|{_WHOLE_TIME}\W{{1,8}}(?<!\n){_WHOLE_TIME}|\d\d:\d\d:\d\d,[\d -]*+\Z).*"
)
_SUBRIP_START = re.compile(rf"(?:.*\n){{0,3}}-?{_TIME}{_ARROW}-?{_TIME}")
_OTHER_BLOCK = re.compile(rf"\n(?:{_GAP}\n(?:NOTE|STYLE|REGION)|\ufeff?WEBVTT)(?!\S)")


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    text: str  # its lines, without markup
    span: tuple[int, int]  # of its lines with their markup, in characters of the file
    times_span: tuple[int, int]  # of "start --> end"


def subtitle_format(text: str) -> SubtitleFormat | None:
    """Told by how the text begins, whatever its file is called."""
    head = text[:2000].lstrip("\ufeff").lstrip()
    if re.match(r"WEBVTT(?!\S)", head):
        return "vtt"
    return "srt" if _SUBRIP_START.match(re.sub(r"\n\s*+", "\n", head)) else None


def read_cues(text: str, source: Path | str = "the subtitles") -> list[Cue]:
    """In the order of the file. `source` names it in an error."""
    is_webvtt, cues = subtitle_format(text) == "vtt", []
    timings = list(_TIMING.finditer(text))
    for timing, following in zip(timings, [*timings[1:], None], strict=False):
        lines = text[timing.end() : following.start() if following else len(text)]
        if is_webvtt:
            lines = _before_next_block(lines, bool(following))
        elif following:
            lines = _before_counter(lines)
        first = timing.end() + len(lines) - len(lines.lstrip())
        plain = MARKUP.sub(lambda tag: " " * tag[0].startswith("\\"), lines)
        plain = ENTITY.sub(lambda entity: html.unescape(entity[0]), plain)
        plain = "\n".join(filter(None, map(str.strip, plain.splitlines())))
        start, end, times_span = _times(timing, source)
        cues.append(Cue(start, end, plain, (first, first + len(lines.strip())), times_span))
    return cues


def _before_counter(lines: str) -> str:
    """People leave empty lines inside a cue, so only the next one's counter ends it."""
    before, _, last = lines.rstrip().rpartition("\n")
    return before if last.strip().lstrip("\ufeff").isdecimal() else lines


def _before_next_block(lines: str, has_following: bool) -> str:
    """A WebVTT cue ends at a note, or at the next one's name, which is just above its times."""
    if block := _OTHER_BLOCK.search(lines):
        return lines[: block.start()]
    if not has_following:
        return lines
    *above, name, _ = lines.split("\n")
    if name.strip() and above[1:] and not above[-1].strip():
        return "\n".join(above)
    before = _before_counter(lines)
    return before if before.strip() and not before.rpartition("\n")[2].strip() else lines


def _times(timing: re.Match[str], source: Path | str) -> tuple[float, float, tuple[int, int]]:
    from pysubs2.time import timestamp_to_ms  # most commands read no subtitles

    if found := _TIMES.match(timing.string, *timing.span()):
        parts = [part or "0" for part in found.groups()[1:]]
        start, end = (timestamp_to_ms([*parts[at : at + 3], parts[at + 3][:3]]) for at in (0, 4))
        return start / 1000, end / 1000, found.span(1)
    line = timing.string.count("\n", 0, timing.start()) + 1
    raise InputError(
        f"{source}:{line}: {timing[0].strip()[:60]!r} is not a cue's times; "
        "write them as 00:01:02,500 --> 00:01:04,000"
    )
