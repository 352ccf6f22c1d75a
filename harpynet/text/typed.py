"""Lists and JSON as people type them, with things around the entries that are no part of them.

The keys of a list's `lines` are their numbers in the file.
"""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any

from harpynet.errors import InputError
from harpynet.storage.files import PathLike

_MARK = re.compile(r"(\d++[.)]|\(\d++\)|\[\d++\]|[-*•–])\s++")
_HEADER = r"(phrase|sentence|utterance|keyword|hotword|value)s?|commands|names|words|terms"
_CELL = re.compile(r'"((?:[^"]|"")++)"')
_SEPARATOR = re.compile(r"[,;]\s|[，、；]")


def without_marks(lines: Mapping[int, str]) -> dict[int, str]:
    """Without numbers or bullets, if every one of several lines has one."""
    if len(lines) > 1 and all(map(_MARK.match, lines.values())):
        return {number: line.split(maxsplit=1)[1] for number, line in lines.items()}
    return dict(lines)


def without_titles(lines: Mapping[int, str], path: PathLike, name: str = "") -> dict[int, str]:
    """Without titles such as "Rooms:", or a column's header such as "Phrase" or the list's name."""
    entries = {number: line for number, line in lines.items() if not line.endswith(":")}
    header = f"{_HEADER}|name|{re.escape(name)}s?" if name else _HEADER
    if len(entries) > 1 and re.fullmatch(header, entries[first := min(entries)], re.IGNORECASE):
        logging.getLogger(__name__).info(
            "%s:%d: %r is taken for a header; if it is not, move it down",
            *(path, first, entries.pop(first)),
        )
    return entries or dict(lines)


def bare_entries(
    lines: Mapping[int, str], path: PathLike, name: str = "", commas: int = 2
) -> dict[int, str]:
    """Without titles, marks, closing commas, or the quotes that a spreadsheet adds.

    A title or a sentence may have commas. But where the only line has one, or half of the lines
    have `commas` of them, they may as well separate entries, and that is an error.
    """
    cells = {number: cell for number, line in lines.items() if (cell := line.strip(",; \t"))}
    entries = without_marks(without_titles(cells, path, name))
    least = commas if len(entries) > 1 else 1
    run_on = [number for number, line in entries.items() if _separators(line) >= least]
    if run_on and 2 * len(run_on) >= len(entries):
        raise InputError(
            f"{path}:{run_on[0]}: {entries[run_on[0]][:40]!r} may be several entries; "
            "write one on each line, or put double quotes around one that has commas"
        )
    return {number: _unquoted(line) for number, line in entries.items()}


def _separators(line: str) -> int:
    if _CELL.fullmatch(line):
        return 0
    count = len(_SEPARATOR.findall(re.split(r":\S", line)[0]))  # not those of a substitution
    return 0 if count == 1 and line.endswith((".", "?", "!", "。")) else count


def _unquoted(line: str) -> str:
    return cell[1].replace('""', '"') if (cell := _CELL.fullmatch(line)) else line


# ── JSON. A repeated key is an error, since one value would be lost ───────────────────────────────


def parse_json(path: PathLike, text: str, first_line: int | None = None) -> Any:
    """`first_line` is where `text` begins, if it is only a part of its file."""
    line = first_line
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        line, cause = (first_line or 1) + error.lineno - 1, error.msg
    except InputError as error:
        cause = str(error)
    except (ValueError, RecursionError):
        cause = "it is too deep, or has too long a number"
    place = f"{path}:{line}" if line else path
    raise InputError(f"{place}: not valid JSON ({cause}); correct it")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record:
            raise InputError(f"the key {key[:80]!r} is repeated")
        record[key] = value
    return record
