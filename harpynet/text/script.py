"""The words of a book, a script or subtitles, each as it is written and with its place.

An *aside* is a part that is usually not read out: a speaker's label, or anything in brackets.
"(applause)" and "(which was true)" look alike, so asides keep their words, and the audio decides.
"""

import html
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harpynet.text.subtitles import MARKUP, read_cues, subtitle_format
from harpynet.text.words import fold, word_spans

HIDDEN = "\N{WORD JOINER}"  # stands in for each character of markup, and folds to nothing

_INSIDE = r"(?:[^{}\n]|\n(?![ \t\r]*\n)){{1,400}}"  # it ends with its paragraph
_MARK = re.compile(
    "|".join(a + _INSIDE.format(a + b) + b for a, b in [(r"\[", r"\]"), (r"\(", r"\)"), "{}"])
    + r"|<[^<>\n]{1,80}>|\+\+\S{1,40}?\+\+|(?<![\w*])\*[^*\n]{1,40}\*(?![\w*])"
    + r"|(?m:^[ \t]*\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?(?=[ \t\r]*$|[ \t]+[^\Wa-z]))"
)
_LABEL = re.compile(r"[ \t\u2060>*–—-]*(\w[\w.'’&#\u2060 \t-]{0,40}?)[ \t*\u2060]*:(?!\d|//)")
_ENTITY = re.compile(r"&#?\w{1,32};")
_LONGEST_LABEL = 4  # words


class Token(NamedTuple):
    word: str  # folded
    written: str  # with its capitals, and the punctuation that touches it
    span: tuple[int, int]  # of that, in characters
    aside: int  # a number that the words of one aside share; 0 for the rest
    alone: bool  # it has a line to itself


def read_script(text: str, is_entry: Callable[[str], bool] = lambda word: False) -> list[Token]:
    """A mark for which `is_entry` is true, such as "{BR}" in a lexicon, is a word."""
    shown, repeats = _shown(text)
    tokens: list[Token] = []
    done = 0
    for start, end in sorted([*repeats, *_asides(shown)], key=lambda span: (span[0], -span[1])):
        if start >= done:
            tokens += _tokens(shown, done, start, 0, is_entry)
            tokens += _tokens(shown, start, end, end, is_entry)
            done = end
    tokens += _tokens(shown, done, len(shown), 0, is_entry)
    if all(token.aside for token in tokens):
        return [token._replace(aside=0) for token in tokens]
    return tokens


def _shown(text: str) -> tuple[str, list[tuple[int, int]]]:
    """The text with all but the words of its cues blanked out, so that no word moves. Also the
    lines that only repeat the cue before, as those of rolling captions do."""
    if not subtitle_format(text):
        return text, []
    parts, repeats, done, last_line = [], [], 0, None
    for cue in read_cues(text):
        start, end = cue.span
        lines = MARKUP.sub(lambda tag: _hidden(" " * (tag[0][0] == "\\"), tag), text[start:end])
        lines = _ENTITY.sub(lambda entity: _hidden(html.unescape(entity[0]), entity), lines)
        parts += ["\n" * (start - done), lines]
        if cue.text and cue.text.split("\n")[0] == last_line:
            repeats.append((start, start + len(lines.split("\n")[0])))
        done, last_line = end, cue.text.split("\n")[-1]
    return "".join(parts), repeats


def _hidden(shown: str, markup: re.Match[str]) -> str:
    return shown.ljust(len(markup[0]), HIDDEN)


def _asides(text: str) -> Iterator[tuple[int, int]]:
    yield from (mark.span() for mark in _MARK.finditer(text))
    # A label may have marks around it: "[00:12] ANNA (softly): Yes."
    unmarked = _MARK.sub(lambda mark: re.sub(".", " ", mark[0]), text)
    for line in re.finditer(r"(?m)^.{1,200}", unmarked):
        if label := _LABEL.match(unmarked, *line.span()):
            names = label[1].split()
            if len(names) <= _LONGEST_LABEL and (len(names) == 1 or not names[-1].islower()):
                yield label.start(1), label.end()
        elif line[0].isupper() and len(line[0].split()) <= _LONGEST_LABEL:
            # A screenplay puts the name above the speech.
            below = unmarked[line.end() : line.end() + 80].lstrip().partition("\n")[0]
            if below != below.upper() and line[0].rstrip()[-1].isalnum():
                yield line.span()


def _tokens(
    text: str, start: int, end: int, aside: int, is_entry: Callable[[str], bool]
) -> Iterator[Token]:
    for found in re.compile(r"\S+").finditer(text, start, end):
        token, at = found[0], found.start()
        before, after = text[max(at - 40, 0) : at], text[found.end() : found.end() + 40]
        alone = before.rstrip(" \t")[-1:] in "\n" and after.lstrip(" \t\r")[:1] in "\n"
        spans, is_aside = word_spans(token), bool(aside)
        if not token[0].isalnum() and token[0] not in "'’" and is_entry(token):
            spans, is_aside = [(0, len(token))], False
        cuts = [0, *(_cut(token, a[1], b[0]) for a, b in itertools.pairwise(spans)), len(token)]
        for (first, last), left, right in zip(spans, cuts, cuts[1:], strict=False):
            written = token[left:right].lstrip(HIDDEN)
            span = (
                at + right - len(written),
                at + right - len(written) + len(written.rstrip(HIDDEN)),
            )
            word = fold(token[first:last])
            yield Token(word, written.replace(HIDDEN, ""), span, aside * is_aside, alone)


def _cut(token: str, end: int, start: int) -> int:
    """Between two words of a token. What opens a quotation goes with the second."""
    while start > end + 1 and (
        token[start - 1] in "\"'" or unicodedata.category(token[start - 1]) in ("Ps", "Pi")
    ):
        start -= 1
    return start
