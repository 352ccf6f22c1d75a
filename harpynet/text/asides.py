"""The parts of a script or of subtitles that are seldom read out: speakers' labels, and marks.

"(applause)" and "(which was true)" look alike. An aligner takes anything that may be an aside, and
lets the audio decide. A scorer has no audio, so it drops only those that are *evident*.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harpynet.text.subtitles import Cue

_INSIDE = r"(?:[^{}\n]|\n(?![ \t\r]*\n)){{1,400}}"  # it ends with its paragraph
_MARK = re.compile(
    "|".join(a + _INSIDE.format(a + b) + b for a, b in [(r"\[", r"\]"), (r"\(", r"\)"), "{}"])
    + r"|<[^<>\n]{1,80}>|\+\+\S{1,40}?\+\+|(?<![\w*])\*[^*\n]{1,40}\*(?![\w*])"
    + r"|(?m:^[ \t]*\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?=[ \t\r]*$|[ \t]+[^\Wa-z]))"
)
_GAP = r" \t\xa0\u202f\u2060"
_LABEL = re.compile(rf"[{_GAP}>*–—-]*(\w[\w.'’&#{_GAP}-]{{0,40}}?)[{_GAP}*]*:(?!\d|//)")
_LONGEST_LABEL = 4  # words


class Aside(NamedTuple):
    start: int  # characters
    end: int
    is_evident: bool = False  # round or square brackets, or a name in capitals before a colon


def asides(text: str) -> Iterator[Aside]:
    """They may overlap, since a label may have marks in it: "[00:12] ANNA (softly): Yes."."""
    yield from (Aside(*mark.span(), mark[0][0] in "[(") for mark in _MARK.finditer(text))
    unmarked = _MARK.sub(lambda mark: re.sub(".", " ", mark[0]), text)
    for line in re.finditer(r"(?m)^.{1,200}", unmarked):
        if label := _LABEL.match(unmarked, *line.span()):
            names = label[1].split()
            if len(names) <= _LONGEST_LABEL and (len(names) == 1 or not names[-1].islower()):
                yield Aside(*label.span(), _is_name(label[1], unmarked[label.end() : line.end()]))
        elif line[0].isupper() and len(line[0].split()) <= _LONGEST_LABEL:
            # A screenplay puts the name above the speech.
            below = unmarked[line.end() : line.end() + 80].lstrip().partition("\n")[0]
            if below != below.upper() and line[0].rstrip()[-1].isalnum():
                yield Aside(*line.span())


def _is_name(label: str, speech: str) -> bool:
    """Where the speech is in capitals too, several words before a colon may be part of it."""
    stands_out = len(label.split()) == 1 or speech != speech.upper()
    return stands_out and label.isupper() and len(label) > 1 and not speech[:1].strip()


def without_evident_asides(text: str) -> str:
    kept = list(text)
    for start, end, is_evident in asides(text):
        if is_evident:
            kept[start:end] = " " * (end - start)
    return "".join(kept)


def rolled_over(cues: Sequence[Cue]) -> list[bool]:
    """Whether each begins with the last line of the one before, as rolling captions do."""
    pairs = itertools.pairwise([[""], *(cue.text.split("\n") for cue in cues)])
    return [bool(lines[0]) and lines[0] == before[-1] for before, lines in pairs]
