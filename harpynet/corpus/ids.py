"""Utterance ids: making them from paths, keeping them distinct, and fitting them in one field."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath
from urllib.parse import quote, unquote


def ids_for_paths(paths: Sequence[str]) -> list[str]:
    """Each file's name without its extension, with as much of the path as keeps ids distinct.

    A file that is named twice gets the same id twice.
    """
    files = [PurePath(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - keep links' names
    namesakes = defaultdict(list)
    for file in dict.fromkeys(files):
        namesakes[file.stem].append(file)
    ids = {}
    for group in namesakes.values():
        in_folder = Counter(file.parent for file in group)
        for depth in range(max(len(file.parts) for file in group)):
            names = {
                file: "/".join(
                    (
                        *file.parts[1:-1][max(0, len(file.parts) - 2 - depth) :],
                        file.stem if in_folder[file.parent] == 1 else file.name,
                    )
                )
                for file in group
            }
            if len(set(names.values())) == len(group):
                break
        ids.update(names)
    return [_writable(ids[file]) for file in files]


def _writable(name: str) -> str:
    """A byte of a file's name that is not UTF-8 is written as %E9, which every format can hold.

    Python makes it a lone surrogate, which older results have spelled out.
    """
    spelled = name.encode(errors="backslashreplace").decode()
    return re.sub(r"\\udc([89a-f][\da-f])", lambda byte: f"%{byte[1].upper()}", spelled)


def segment_id(recording: str, start: float, end: float) -> str:
    """With the times in hundredths of a second, as in Kaldi's recipes."""
    return f"{recording}-{round(100 * start):07}-{round(100 * end):07}"


def made_distinct(names: Sequence[str], key: Callable[[str], str] = str) -> list[str]:
    """The names with -2, -3... added to repeats. Two names are the same if their keys are."""
    taken = {key(name) for name in names}
    last_number: dict[str, int] = {}
    distinct = []
    for name in names:
        first = key(name)
        if first in last_number:
            number = last_number[first] + 1
            while key(f"{name}-{number}") in taken:
                number += 1
            last_number[first], name = number, f"{name}-{number}"
            taken.add(key(name))
        else:
            last_number[first] = 1
        distinct.append(name)
    return distinct


def escape_id(utterance_id: str, also: str = "") -> str:
    """The id as one field of a line: spaces, comment marks and `also` are percent-encoded."""
    unsafe = rf"[\s\x00-\x1f\x7f{re.escape(also)}]|^[;#]"
    return re.sub(unsafe, lambda match: quote(match[0], safe=""), utterance_id)


def plain_id(utterance_id: str) -> str:
    """One spelling for an id, whether or not it was escaped or had its accents decomposed."""
    return unicodedata.normalize("NFC", _writable(unquote(utterance_id, errors="surrogateescape")))


def some_of(names: Iterable[str], shown: int = 3, show: Callable[[str], str] = repr) -> str:
    """The first few names, for a message."""
    names = list(names)
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(show(name[:80]) for name in names[:shown]) + rest
