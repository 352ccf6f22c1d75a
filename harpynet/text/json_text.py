"""JSON that a user may have typed. A repeated key is an error, since one value would be lost."""

import json
from typing import Any

from harpynet.errors import InputError
from harpynet.storage.files import PathLike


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
