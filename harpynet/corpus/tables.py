"""The rows of a CSV, TSV or JSON Lines file, under the names that harpynet gives its columns.

The header is the first row that names a column of audio files, or both ids and texts. Whichever
separator makes it so is the file's separator, and what stands above it is a title.
"""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from harpynet.audio.suffixes import AUDIO_SUFFIXES
from harpynet.corpus.entries import numbered_lines
from harpynet.errors import InputError
from harpynet.results import FORMAT_VERSION
from harpynet.text.json_text import parse_json
from harpynet.versions import check_version

logger = logging.getLogger(__name__)

Row = tuple[int, dict[str, Any]]  # its line, and its cells by role

# Each role's headings, best first, in lower case and without spaces or punctuation.
_HEADINGS = {
    "audio": "audiofilepath audiopath audiofile wavfilename wavpath wavfile filepath path "
    "filename file audio wav",
    "text": "text sentence transcript transcription reference hypothesis wrd normalizedtext",
    "id": "id uttid utteranceid utt key",
    "speaker": "speaker speakerid spkid spk clientid",
    "start": "start starts starttime starttimes startseconds offset offsets begin",
    "end": "end ends endtime endtimes endseconds stop",
    "duration": "duration durations",
    "channel": "channel",
    "slots": "slots",
    "status": "status",
}
_RESULT_KEYS = {"status", "words", "warnings", "version"}  # those of `-f json`, and of no manifest
_SEPARATORS = "\t,;|"
_MAX_TITLE_LINES = 30
_MAX_CELL = 2**31 - 1


def is_json(text: str) -> bool:
    first = next(numbered_lines(text[:4096]), (0, ""))[1]
    return bool(re.match(r'(\[\s*)?\{\s*("|$)|\[$', first))


def find_header(text: str, least_columns: int = 1) -> tuple[int, str] | None:
    """The header's line, counted from 0, and the separator."""
    lines = text.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]
    # A lone "Audio" may be a title, so a row of several known headings comes first.
    for least in range(2, least_columns - 1, -1):
        for index, line in enumerate(lines):
            for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
                roles = _roles(tuple(line[:10_000].split(separator)))
                if len(roles) >= least and ("audio" in roles or {"id", "text"} <= roles.keys()):
                    return index, separator
    return None


def json_rows(path: Path, text: str) -> Iterator[Row]:
    """One object a line, or one array of objects (whose rows are numbered instead)."""
    records: Iterable[tuple[int, Any]]
    if text.lstrip().startswith(("[", "{\n")):
        whole = parse_json(path, text)
        records = enumerate(whole if isinstance(whole, list) else [whole], 1)
    else:
        records = ((n, parse_json(path, line, n)) for n, line in numbered_lines(text))
    checked = set()
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}:{number}: expected a JSON object, with a path and a text")
        if record.keys() >= _RESULT_KEYS:
            check_version(record["version"], FORMAT_VERSION, f"{path}:{number}")
        headings, cells = tuple(record), list(record.values())
        if headings not in checked:
            checked.add(headings)
            _check_headings(f"{path}:{number}", headings)
        yield number, {role: cells[at[0]] for role, at in _roles(headings).items()}


def separated_rows(path: Path, text: str, header: int, separator: str) -> Iterator[Row]:
    rows = _split_rows(path, text.split("\n", header)[-1], header, separator)
    headings = tuple(rows[0][1])
    _check_headings(f"{path}:{header + 1}", headings)
    roles = _roles(headings)
    width = max((index + 1 for index, heading in enumerate(headings) if heading), default=0)
    for number, cells in rows[1:]:
        if not any(cells) or tuple(cells) == headings:
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}:{number}: the row has more cells than the header; "
                f"put double quotes around any cell that holds {separator!r}"
            )
        yield number, {role: cells[at[0]] for role, at in roles.items() if at[0] < len(cells)}


def _split_rows(path: Path, text: str, above: int, separator: str) -> list[tuple[int, list[str]]]:
    csv.field_size_limit(_MAX_CELL)  # a long recording's transcript is one cell
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line, cause = [], above + 1, None
    try:
        for cells in reader:
            if any(_holds_rows(cell, separator) for cell in cells if "\n" in cell):
                raise csv.Error("a quoted cell runs on into the next row")
            rows.append((line, [cell.strip() for cell in cells]))
            line = above + reader.line_num + 1
    except csv.Error as error:
        cause = error
    if cause is None:
        return rows
    if separator not in "\t|":
        raise InputError(
            f"{path}:{line}: the double quotes do not pair up ({cause}); "
            'put the cell in quotes, and write each quote inside it as ""'
        )
    # Common Voice quotes nothing, so its sentences' own quotation marks need not pair up.
    return [
        (number, [cell.strip() for cell in line.split(separator)])
        for number, line in enumerate(text.split("\n"), above + 1)
    ]


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a cell of several lines is really the rows between two stray quotes."""
    if separator in "\t|":
        return separator in cell
    pieces = re.split(f"[{separator}\n]", cell.lower())
    return any(piece.strip().endswith(tuple(AUDIO_SUFFIXES)) for piece in pieces)


@lru_cache(maxsize=64)
def _roles(headings: tuple[str, ...]) -> dict[str, list[int]]:
    """The columns that could fill each role, best first."""
    plain = [_plain(heading) for heading in headings]
    found = {
        role: [at for name in names.split() for at, heading in enumerate(plain) if heading == name]
        for role, names in _HEADINGS.items()
    }
    return {role: columns for role, columns in found.items() if columns}


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _check_headings(place: str, headings: tuple[str, ...]) -> None:
    roles = _roles(headings)
    for role, columns in roles.items():
        first, *others = (headings[at] for at in columns)
        if others and _plain(others[0]) == _plain(first):
            raise InputError(f"{place}: two columns are named {first!r}; rename one")
        if others and role == "text":
            logger.warning("%s: took the words from %r, not from %r", place, first, others[0])
    for heading in headings:
        if "start" not in roles and _plain(heading).startswith(("start", "offset")):
            logger.warning("%s: ignored %r; times in seconds go under 'start'", place, heading)
