"""Reads the file of `--map`: on each line some words, and then what they count as."""

import csv
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harpynet.corpus.entries import numbered_lines
from harpynet.corpus.tables import is_json
from harpynet.errors import InputError
from harpynet.storage.files import read_text
from harpynet.text.typed import parse_json

logger = logging.getLogger(__name__)

_ARROW = re.compile(r"(?<!=)=++>|(?<!-)-++>|→|=")
_SEPARATOR = re.compile(r"[\t;|]|(?<!\d),|,(?!\d{3}(?!\d))")  # but not the comma of 1,000
_EXCELS_SEPARATOR = re.compile(r'"?sep=[,;|]?"?')
_HEADINGS = (
    re.compile(r"from|words?|source|original|variant|written", re.IGNORECASE),
    re.compile(r"to|replace(ment)?|target|canonical|equivalent|normali[sz]ed", re.IGNORECASE),
)

_Row = tuple[int, list[str]]  # its line, and its cells


class Rule(NamedTuple):
    place: str
    written: str
    meant: str  # empty for words that are to be ignored


def read_map(path: Path) -> list[Rule]:
    text = read_text(path)
    rules = list(_json_rules(path, text) if is_json(text) else _line_rules(path, text))
    if not rules:
        raise InputError(f"{path}: holds no words; write lines such as: colour => color")
    return rules


def _json_rules(path: Path, text: str) -> Iterator[Rule]:
    table = parse_json(path, text)
    if not isinstance(table, dict) or not all(isinstance(v, str | None) for v in table.values()):
        raise InputError(f'{path}: must be one object of words, as in {{"colour": "color"}}')
    return (Rule(str(path), written, meant or "") for written, meant in table.items())


def _line_rules(path: Path, text: str) -> Iterator[Rule]:
    raw = text.split("\n")  # with the tabs at their ends, which mark empty cells
    rows = [
        (number, _sides(raw[number - 1].strip(" \ufeff")))
        for number, line in numbered_lines(text)
        if not _EXCELS_SEPARATOR.fullmatch(line)
    ]
    rows = _under_header([(number, sides) for number, sides in rows if any(sides)])
    has_separators, told = any(len(sides) > 1 for _, sides in rows), False
    for number, (written, *rest) in rows:
        place = f"{path}:{number}"
        if not written or any(rest[1:]) or re.search(r"__|\{[^{/]*+/", "".join(rest)):
            raise InputError(
                f"{place}: write one pair on a line, as in 'colour => color', "
                "with no alternatives or contexts"
            )
        if not rest and len(words := written.split()) > 1:
            first, others = words[0], " ".join(words[1:])
            whole = f"{first} {others}"
            choices = (
                f"write '{first:.60} => {others:.60}', or '{whole:.60} =>' to ignore the phrase"
            )
            if has_separators:
                raise InputError(f"{place}: the line has no =>; {choices}")
            if not told:
                logger.info("%s: took a line's first word to count as the rest; %s", place, choices)
            written, rest, told = first, [others], True
        yield Rule(place, written, "".join(rest))


def _under_header(rows: list[_Row]) -> list[_Row]:
    """A spreadsheet's header, perhaps below a title, says which two columns count."""
    for index, (_, cells) in enumerate(rows[:5]):
        found = [[at for at, c in enumerate(cells) if one.fullmatch(c)] for one in _HEADINGS]
        if all(found):
            return [
                (number, ["".join(sides[at[0] : at[0] + 1]) for at in found])
                for number, sides in rows[index + 1 :]
            ]
        if sum(map(bool, cells)) > 1:  # a rule, and no title
            break
    return rows


def _sides(line: str) -> list[str]:
    if _ARROW.search(line):
        return [side.strip() for side in _ARROW.split(line)]
    if not (separators := _SEPARATOR.findall(line)):
        return [line]
    separator = min(separators, key="\t|;,".index)
    if separator == "\t" and line.count("\t") == 1 and line.endswith("\t") and separators[1:]:
        return _sides(line[:-1])
    csv.field_size_limit(max(csv.field_size_limit(), len(line)))
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]
