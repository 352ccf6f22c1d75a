"""Reads the cues of subtitles and where each stands in its file, and finds what is not spoken in
them.

pysubs2 reads SubStation (ASS) and the rarer formats, which then become SubRip. The cues of SubRip
and WebVTT are found here, since `align` writes those files back with new times. pysubs2 keeps no
places, passes over a cue with faulty times, and takes WebVTT's notes for words of the cue before.
"""

import html
import itertools
import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from harpynet.errors import InputError
from harpynet.storage.files import CONTROLS

SubtitleFormat = Literal["srt", "vtt", "other"]

# Tags such as <i>, <v Anna> and <00:01.500>, and SubStation's {\an8}. A ruby's <rt> is a gloss.
MARKUP = re.compile(
    r"<rt>[^<>\n]*|</?[a-zA-Z][^<>\n]*>|<[\d:.]+>|\{\\[^{}\n]*\}|\{/?[ibu]\}|\\[Nnh]|\u2060"
)
ENTITY = re.compile(r"&#?\w{1,32};")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?[ \t]++([^<>\n]+)>")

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

# How each begins, by pysubs2's name for it. Its own guess takes prose for some of them.
_OTHER_FORMATS = {
    "ssa": re.compile(r"(?is)\[Script Info\].*\[V4 Styles\]"),
    "ass": re.compile(r"(?im)(?:;.*\n)*+\[(?:Script Info|V4\+ Styles|Events)\]\s*$"),
    "ttml": re.compile(r"(?s)<(?=[?!t]).*http://www\.w3\.org/ns/ttml"),
    "sami": re.compile(r"(?i)<SAMI>"),
    "microdvd": re.compile(r"\{\d+\}\{\d+\}"),
    "srt": re.compile(rf"{_WHOLE_TIME},{_WHOLE_TIME}\s"),  # YouTube's SBV
}
_DRAWING = re.compile(r"\\p[1-9]")
_LONGEST_CUE = 10_000  # characters; pysubs2's time grows with the square of a cue's braces
_FRAME_RATE = 25  # MicroDVD counts frames. Its old times give only the order and rough lengths.


class Cue(NamedTuple):
    start: float  # seconds
    end: float
    text: str  # its lines, without markup
    span: tuple[int, int]  # of its lines with their markup, in characters of the file
    times_span: tuple[int, int]  # of "start --> end"
    speaker: str | None = None  # as WebVTT's <v> names one


def subtitle_format(text: str) -> SubtitleFormat | None:
    """Told by how the text begins, whatever its file is called."""
    if _other_format(text):
        return "other"
    head = _head(text)
    if re.match(r"WEBVTT(?!\S)", head):
        return "vtt"
    return "srt" if _SUBRIP_START.match(re.sub(r"\n\s*+", "\n", head)) else None


def _head(text: str) -> str:
    return text[:2000].lstrip("\ufeff").lstrip()


def _other_format(text: str) -> str | None:
    head = _head(text)
    return next((name for name, start in _OTHER_FORMATS.items() if start.match(head)), None)


def as_subrip(text: str, source: Path | str = "the subtitles") -> str:
    """Subtitles that are neither SubRip nor WebVTT, as SubRip. Any other text stays as it is."""
    if not (format := _other_format(text)):
        return text
    import pysubs2  # most commands read no subtitles
    from pysubs2.formats.subrip import SubripFormat

    # Its warnings are of styles, which are not used.
    with warnings.catch_warnings(action="ignore"), _root_logger_spared():
        try:
            events = pysubs2.SSAFile.from_string(text.lstrip("\ufeff \n"), format, _FRAME_RATE)
        except Exception as error:  # its readers raise errors of every kind
            raise InputError(
                f"{source}: cannot be read as subtitles ({error!s:.80}); save it as SRT"
            ) from None
        shown = [one for one in events if not one.is_comment and not _DRAWING.search(one.text)]
        if any(len(one.text) > _LONGEST_CUE for one in shown):
            raise InputError(f"{source}: a cue passes the limit of {_LONGEST_CUE:,} characters")
        # Typesetters lay copies of a line over each other, and group lines by their style.
        cues = dict.fromkeys((one.start, one.end, one.plaintext.strip()) for one in sorted(shown))
        clock = SubripFormat.ms_to_timestamp
        blocks = [
            f"{clock(start)} --> {clock(end)}\n{lines}" for start, end, lines in cues if lines
        ]
    if not blocks:
        raise InputError(f"{source}: has no cue with words; check it, or save it as SRT")
    return "".join(f"{number}\n{block}\n\n" for number, block in enumerate(blocks, 1))


@contextmanager
def _root_logger_spared() -> Iterator[None]:
    """pysubs2 calls `logging.debug`, which gives a root logger with no handler one that prints."""
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def read_cues(text: str, source: Path | str = "the subtitles") -> list[Cue]:
    """In the order of the file, and with places in `as_subrip(text)`. `source` is for errors."""
    text = as_subrip(text, source)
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
        plain = "\n".join(filter(None, map(str.strip, CONTROLS.sub("", plain).splitlines())))
        start, end, times_span = _times(timing, source)
        speaker = next((voice.speaker for voice in voices(lines)), None)
        span = first, first + len(lines.strip())
        cues.append(Cue(start, end, plain, span, times_span, speaker))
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


# ── Asides ────────────────────────────────────────────────────────────────────────────────────────
# The parts of a script or of subtitles that are seldom read out: speakers' labels, and marks.
#
# "(applause)" and "(which was true)" look alike. An aligner takes anything that may be an aside,
# and lets the audio decide. A scorer has no audio, so it drops only those that are *evident*.

_INSIDE = r"(?:[^{}\n]|\n(?![ \t\r]*\n)){{1,400}}"  # it ends with its paragraph
_MARK = re.compile(
    "|".join(a + _INSIDE.format(a + b) + b for a, b in [(r"\[", r"\]"), (r"\(", r"\)"), "{}"])
    + r"|<[^<>\n]{1,80}>|\+\+\S{1,40}?\+\+|(?<![\w*])\*[^*\n]{1,40}\*(?![\w*])"
    + r"|(?m:^[ \t]*\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?=[ \t\r]*$|[ \t]+[^\Wa-z]))"
)
_SPACES = r" \t\xa0\u202f\u2060"
_LABEL = re.compile(rf"[{_SPACES}>*–—-]*(\w[\w.'’&#{_SPACES}-]{{0,40}}?)[{_SPACES}*]*:(?!\d|//)")
_LONGEST_LABEL = 4  # words


class Aside(NamedTuple):
    start: int  # characters
    end: int
    is_evident: bool = False  # round or square brackets, or a name in capitals before a colon
    speaker: str | None = None  # that a label names


def asides(text: str) -> Iterator[Aside]:
    """They may overlap, since a label may have marks in it: "[00:12] ANNA (softly): Yes."."""
    yield from (Aside(*mark.span(), mark[0][0] in "[(") for mark in _MARK.finditer(text))
    unmarked = _MARK.sub(lambda mark: re.sub(".", " ", mark[0]), text)
    lines = list(re.finditer(r"(?m)^.{1,200}", unmarked))
    labels = [_LABEL.match(unmarked, *line.span()) for line in lines]
    counts = Counter(label[1] for label in labels if label)
    for line, label in zip(lines, labels, strict=True):
        if label:
            names = label[1].split()
            is_name = len(names) == 1 or not names[-1].islower() or counts[label[1]] > 1
            if is_name and len(names) <= _LONGEST_LABEL:
                is_evident = _is_name(label[1], unmarked[label.end() : line.end()])
                yield Aside(*label.span(), is_evident, _name(label[1]))
        elif line[0].isupper() and len(line[0].split()) <= _LONGEST_LABEL:
            # A screenplay puts the name above the speech.
            below = unmarked[line.end() : line.end() + 80].lstrip().partition("\n")[0]
            if below != below.upper() and line[0].rstrip()[-1].isalnum():
                yield Aside(*line.span(), speaker=_name(line[0]))


def voices(text: str) -> Iterator[Aside]:
    """WebVTT's labels, which are markup."""
    for voice in _VOICE.finditer(text):
        yield Aside(*voice.span(), speaker=_name(html.unescape(voice[1])))


def _name(label: str) -> str:
    return " ".join(CONTROLS.sub("", label).replace("\N{WORD JOINER}", "").split())


def _is_name(label: str, speech: str) -> bool:
    """Where the speech is in capitals too, several words before a colon may be part of it."""
    stands_out = len(label.split()) == 1 or speech != speech.upper()
    return stands_out and label.isupper() and len(label) > 1 and not speech[:1].strip()


def without_evident_asides(text: str) -> str:
    kept = list(text)
    for start, end, is_evident, _ in asides(text):
        if is_evident:
            kept[start:end] = " " * (end - start)
    return "".join(kept)


def rolled_over(cues: Sequence[Cue]) -> list[bool]:
    """Whether each begins with the last line of the one before, as rolling captions do."""
    pairs = itertools.pairwise([[""], *(cue.text.split("\n") for cue in cues)])
    return [bool(lines[0]) and lines[0] == before[-1] for before, lines in pairs]
