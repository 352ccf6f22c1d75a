"""What the readers of data sets share: lines keyed by id, times, and paths to audio."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harpynet.corpus.markup import Marked, has_alternatives, has_optional_words, parse_markup
from harpynet.errors import InputError
from harpynet.storage.files import read_text


class Entry(NamedTuple):
    line: int
    id: str
    value: str


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The stripped lines that are neither empty nor comments, each with its number."""
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip().lstrip("\ufeff")  # files joined by cat keep their BOMs
        if line and not line.startswith((";;", "# ", "#\t")) and line != "#":
            yield number, line


def by_id(path: Path, entries: Iterable[Entry], remedy: str = "") -> dict[str, Entry]:
    table: dict[str, Entry] = {}
    for entry in entries:
        if (first := table.setdefault(entry.id, entry)) is not entry:
            raise InputError(
                f"{path}:{entry.line}: the id {entry.id[:80]!r} is repeated from line "
                f"{first.line}; give each utterance its own id{remedy}"
            )
    return table


def kaldi_entries(text: str) -> Iterator[Entry]:
    """Lines of an id and then anything."""
    for number, line in numbered_lines(text):
        key, *rest = line.split(None, 1)
        yield Entry(number, key, rest[0] if rest else "")


def read_kaldi_table(path: Path) -> dict[str, Entry]:
    return by_id(path, kaldi_entries(read_text(path)))


TRN_LINE = re.compile(r"(.*)\(([^()]+)\)")
_SPHINX_SCORE = re.compile(r"(?<=\S) -\d+$")
SPHINX_MARKS = re.compile(r"</?s>|<sil>|(?<=\w)\(\d+\)", re.IGNORECASE)


def trn_entries(path: Path, text: str) -> Iterator[Entry]:
    """Lines of words and then "(id)": NIST's trn, and Sphinx's transcriptions and hypotheses."""
    for number, line in numbered_lines(text):
        if not (match := TRN_LINE.fullmatch(line)):
            raise InputError(f"{path}:{number}: the line has no (id) at its end; add one")
        words = SPHINX_MARKS.sub("", match[1]).strip()
        yield Entry(number, _SPHINX_SCORE.sub("", match[2].strip()), words)


def trn_markup(path: Path, entries: Collection[Entry]) -> list[Marked] | None:
    """Each line with NIST's markup read, if any line has some."""
    if any(has_alternatives(entry.value) or has_optional_words(entry.value) for entry in entries):
        return [parse_markup(f"{path}:{entry.line}", entry.value) for entry in entries]
    return None


def as_slots(place: str, slots: Any) -> dict[str, str]:
    if not isinstance(slots, dict) or any(isinstance(v, dict | list) for v in slots.values()):
        raise InputError(f'{place}: slots must be names with values, as in {{"size": "large"}}')
    return {name: str(value) for name, value in slots.items() if value is not None}


_TIME = re.compile(
    r"(?:(?:(\d{1,3}):)?(\d{1,4}):)?(\d++\.?\d*+|\.\d++)(e[-+]?\d{1,2})?", re.IGNORECASE
)
_GROUPED = re.compile(r"\d{1,3}([,.\s])\d{3}(?!\1)[,.]\d+")  # 1,200.5  1.200,5  1 200,5


def parse_seconds(place: str, text: str, decimal_comma: bool = False) -> float:
    """A time written as seconds or as [hours:]minutes:seconds."""
    if not decimal_comma and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"{place}: the comma in {text!r} may mark thousands or decimals; "
            f"write {text.replace(',', '')} or {text.replace(',', '.')}"
        )
    number = text
    if grouped := _GROUPED.fullmatch(text):
        number = text.replace(grouped[1], "")
    if len(text) > 40 or not (match := _TIME.fullmatch(number.replace(",", "."))):
        raise InputError(f"{place}: {text[:40]!r} is not a time; give seconds, such as 12.5")
    hours, minutes, seconds, exponent = match.groups(default="")
    return 3600 * int(hours or 0) + 60 * int(minutes or 0) + float(seconds + exponent)


def check_span(place: str, start: float, end: float | None) -> None:
    if end is not None and end <= start:
        raise InputError(f"{place}: it starts at {start:g} s and ends at {end:g} s; correct that")


def locate_audio(written: str, *folders: Path) -> str:
    """The file that a data set means: in the first of `folders` that has it, or else the working
    directory. A missing file is left for the audio reader to report."""
    for spelling in dict.fromkeys((written, written.replace("\\", "/"))):
        for folder in (*folders, Path()):
            if os.path.exists(path := folder / spelling):  # noqa: PTH110 - never raises
                return as_file_name(path)
    return as_file_name(folders[0] / written)


def as_file_name(path: Path) -> str:
    """The path as a string that cannot be taken for standard input."""
    return "./-" if str(path) == "-" else str(path)
