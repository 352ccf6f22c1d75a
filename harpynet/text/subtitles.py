"""Reads the cues of SubRip and WebVTT subtitles, and where each stands in its file.

pysubs2 reads the times. The cues are found here, since it keeps no places, and takes WebVTT's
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
_TIME = r"\d+:\d+(?::\d+)?(?:[.,]\d+)?"
_TIMING = re.compile(rf"(?m)^[ \t]*{_TIME}[ \t]*-+>.*|^[ \t]*\d[\d:.,]*[ \t]*-->[ \t]*\d.*")
_SUBRIP_START = re.compile(rf"\s*(?:.*\n\s*){{0,3}}{_TIME}[ \t]*-+>[ \t]*{_TIME}")
_EMPTY_LINE = re.compile(r"\n\r?\n")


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
    return "srt" if _SUBRIP_START.match(re.sub(r"\s*\n\s*", "\n", head)) else None


def read_cues(text: str, source: Path | str = "the subtitles") -> list[Cue]:
    """In the order of the file. `source` names it in an error."""
    is_webvtt, cues = subtitle_format(text) == "vtt", []
    timings = list(_TIMING.finditer(text))
    for timing, following in zip(timings, [*timings[1:], None], strict=False):
        lines = text[timing.end() : following.start() if following else len(text)]
        if is_webvtt:
            lines = _EMPTY_LINE.split(lines, maxsplit=1)[0]
        elif following:  # people leave empty lines inside a cue, so only its counter ends it
            before, _, last = lines.rstrip().rpartition("\n")
            lines = before if last.strip().lstrip("\ufeff").isdecimal() else lines
        first = timing.end() + len(lines) - len(lines.lstrip())
        plain = MARKUP.sub(lambda tag: " " * tag[0].startswith("\\"), lines)
        plain = "\n".join(filter(None, map(str.strip, html.unescape(plain).splitlines())))
        start, end, times_span = _times(timing, source)
        cues.append(Cue(start, end, plain, (first, first + len(lines.strip())), times_span))
    return cues


def _times(timing: re.Match[str], source: Path | str) -> tuple[float, float, tuple[int, int]]:
    import pysubs2  # most commands read no subtitles

    if found := re.search(rf"({_TIME})[ \t]*-+>[ \t]*({_TIME})(?!\S)", timing[0]):
        # Its SubRip reader takes both kinds of decimal sign, but wants hours and a fraction.
        whole = ["0:" * (t.count(":") < 2) + t + ",0" * t[-3:].count(":") for t in found.groups()]
        for event in pysubs2.SSAFile.from_string(" --> ".join(whole), "srt"):
            place = timing.start() + found.start(), timing.start() + found.end()
            return event.start / 1000, event.end / 1000, place
    line = timing.string.count("\n", 0, timing.start()) + 1
    raise InputError(
        f"{source}:{line}: {timing[0].strip()[:60]!r} is not a cue's times; "
        "write them as 00:01:02,500 --> 00:01:04,000"
    )
