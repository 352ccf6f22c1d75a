"""The rows of a table in CSV, TSV or JSON.

The header is the first row that names a column of audio files, or both ids and texts. Whichever
separator makes it so is the file's separator, and what stands above it is a title.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from harpynet.audio.formats import AUDIO_SUFFIXES
from harpynet.corpus.columns import Row, Table, is_header, is_known, plain, roles_of
from harpynet.corpus.entries import numbered_lines
from harpynet.errors import InputError
from harpynet.results.result import FORMAT_VERSION
from harpynet.storage.files import check_version
from harpynet.text.typed import parse_json

JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})

_RESULT_KEYS = {"status", "words", "warnings", "version"}  # those of `-f json`, and of no manifest
_RESULT_COLUMNS = ("id", "path", "text", "status", "slots")
_SEPARATORS = "\t,;|"
_MAX_TITLE_LINES = 30
_MAX_CELL = 2**31 - 1

# FLEURS has no header. A sentence's number is shared by all who read it, so it is no id.
_FLEURS_ROW = re.compile(r'"?[\d.E+]*"?([\t,;])"?\d+(\.\w{3,4})"?\1(?=.*\|)')
_FLEURS_HEADINGS = ("", "file_name", "", "transcription")

Record = tuple[int, dict[str, Any]]  # its line, and its cells by heading


def is_json(text: str) -> bool:
    return bool(re.match(r'(\[\s*)?\{\s*("|\n)|\[\n', _first_lines(text)))


def find_fleurs(text: str) -> tuple[int, str] | None:
    """The first row of FLEURS's table, counted from 0, and the separator."""
    lines = text.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]
    for line in lines:
        if (match := _FLEURS_ROW.match(line.strip(" "))) and line.count(match[1]) >= 5:
            first = next(n for n, above in enumerate(lines) if match[2] in above)  # after a title
            return None if find_header(text, least_columns=2) else (first, match[1])
    return None


def _first_lines(text: str) -> str:
    return "".join(f"{line}\n" for _, line in numbered_lines(text[:20_000]))


def find_header(
    text: str, least_columns: int = 1, named: Sequence[str] = ()
) -> tuple[int, str] | None:
    """The header's line, counted from 0, and the separator. `named` are headings that it has."""
    lines = text.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]
    # A lone "Audio" may be a title, so a row of several known headings comes first.
    for least in range(2, least_columns - 1, -1):
        for index, line in enumerate(lines):
            for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
                if is_header(line[:10_000].split(separator), least, named):
                    return index, separator
    return None


def parse_table(path: Path, text: str, named: Sequence[str] = ()) -> Table:
    if is_json(text) or path.suffix.lower() in JSON_SUFFIXES:
        return table_of(path, _json_rows(path, text))
    if fleurs := find_fleurs(text):
        return table_of(path, _fleurs_rows(path, text, *fleurs))
    if not (header := find_header(text, named=named)):
        if named:
            first = _first_lines(text).partition("\n")[0][:200]
            raise InputError(f"{path}: has no column {named[-1][:80]!r}; it begins with {first!r}")
        raise InputError(f"{path}: found no header; start with a row such as: id,path,text")
    table = table_of(path, separated_rows(path, text, *header))
    table.decimal_comma = header[1] == ";"
    return table


def table_of(path: Path, records: Iterable[Record]) -> Table:
    table, seen = Table(path, {}, []), set()
    for line, record in records:
        columns = _plain_headings(headings := tuple(record))
        if headings not in seen:
            seen.add(headings)
            _check_headings(f"{path}:{line}", headings)
            table.headings.update(zip(columns, headings, strict=True))
        table.rows.append(Row(path, line, dict(zip(columns, record.values(), strict=True))))
    table.headings.pop("", None)
    return table


def json_records(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """One value a line, or the items of one array, which are numbered instead."""
    first = next(numbered_lines(text), (0, "{}"))[1]
    if first.startswith("[") or not first.endswith("}"):
        whole = parse_json(path, text)
        return enumerate(whole if isinstance(whole, list) else [whole], 1)
    return ((number, parse_json(path, line, number)) for number, line in numbered_lines(text))


def is_result(record: dict[str, Any]) -> bool:
    return record.keys() >= _RESULT_KEYS


def _json_rows(path: Path, text: str) -> Iterator[Record]:
    records = list(json_records(path, text))
    if len(records) == 1 and isinstance(records[0][1], dict):
        records = list(enumerate(rows_within(records[0][1]), 1)) or records
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}:{number}: expected a JSON object, with a path and a text")
        if is_result(record):
            check_version(record["version"], FORMAT_VERSION, f"{path}:{number}")
            record = {key: record[key] for key in _RESULT_COLUMNS if key in record}
        if isinstance(wav := record.get("wav"), dict) and "file" in wav:  # SpeechBrain's segment
            times = {f"{name}_sample": wav[name] for name in ("start", "stop") if name in wav}
            record = record | {"wav": wav["file"]} | times
        yield number, record


def rows_within(whole: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of an object that is a table: by their ids, as SpeechBrain's are, or in a list."""
    if any(is_known(plain(key)) and not isinstance(whole[key], dict | list) for key in whole):
        return []
    if all(isinstance(value, str) for value in whole.values()):
        return [{"id": key, "text": value} for key, value in whole.items()]
    if all(_has_known_cells(value) for value in whole.values()):
        return [row if has_role(row, "id") else {"id": k, **row} for k, row in whole.items()]
    lists = [value for value in whole.values() if isinstance(value, list) and value]
    return next((rows for rows in lists if has_role(rows[0], "audio", "id")), [])


def has_role(record: Any, *roles: str) -> bool:
    """Whether it is an object that has a cell for one of the roles."""
    return isinstance(record, dict) and bool(
        roles_of(_plain_headings(tuple(record))).keys() & roles
    )


def _has_known_cells(record: Any) -> bool:
    return isinstance(record, dict) and any(map(is_known, _plain_headings(tuple(record))))


def _fleurs_rows(path: Path, text: str, first: int, separator: str) -> Iterator[Record]:
    for number, cells in _split_rows(path, text.split("\n", first)[-1], first, separator):
        if len(cells) >= len(_FLEURS_HEADINGS) and any(cells):
            gender = {"gender": cells[6]} if cells[6:] else {}
            yield number, dict(zip(_FLEURS_HEADINGS, cells, strict=False)) | gender
        elif any(cells):
            raise InputError(f"{path}:{number}: has fewer cells than FLEURS's rows; restore them")


def separated_rows(path: Path, text: str, header: int, separator: str) -> Iterator[Record]:
    (_, headings), *rows = _split_rows(path, text.split("\n", header)[-1], header, separator)
    _check_headings(f"{path}:{header + 1}", headings)
    width = max((index + 1 for index, heading in enumerate(headings) if heading), default=0)
    for number, cells in rows:
        if not any(cells) or cells == headings:
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}:{number}: the row has more cells than the header; "
                f"put double quotes around any cell that holds {separator!r}"
            )
        yield number, dict(zip(headings, cells + [None] * len(headings), strict=False))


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
def _plain_headings(headings: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(plain, headings))


def _check_headings(place: str, headings: Sequence[str]) -> None:
    first: dict[str, int] = {}
    for index, column in enumerate(map(plain, headings)):
        if first.setdefault(column, index) != index and is_known(column):
            raise InputError(
                f"{place}: two columns are named {headings[first[column]]!r}; rename one"
            )
