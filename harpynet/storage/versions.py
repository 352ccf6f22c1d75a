"""The version that every stored format carries. A release reads all those up to its own."""

import json
from pathlib import Path
from typing import Any

from harpynet.errors import InputError
from harpynet.storage.files import PathLike, read_text, written_whole


def check_version(version: object, newest: int, place: PathLike | None = None) -> None:
    """The message begins with `place`, unless the caller is to add that."""
    if version in range(1, newest + 1):
        return
    fault = f"{place}: " * (place is not None) + f"has format version {version!r:.40}"
    if isinstance(version, int | float) and version > newest:
        raise InputError(f"{fault}; upgrade harpynet to read it")
    raise InputError(f"{fault}, which harpynet never wrote; make the file again")


def read_description(path: Path, newest: int, subject: str) -> dict[str, Any]:
    """The JSON object that describes a folder. `subject` is as in "a hybrid model"."""
    text = read_text(path)
    try:
        description = json.loads(text)
        version = description["version"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{path}: does not describe {subject}; check the path") from None
    check_version(version, newest, path)
    return description


def write_description(path: PathLike, description: dict[str, Any]) -> None:
    with written_whole(path) as file:
        file.write(json.dumps(description, indent=2, ensure_ascii=False).encode() + b"\n")
