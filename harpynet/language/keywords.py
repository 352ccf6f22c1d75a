"""Reads the phrases to spot: typed, or from a file with one on each line.

PocketSphinx's keyword lists are such files, with a threshold after each phrase, as in /1e-20/.
"""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from harpynet.errors import InputError, OptionError
from harpynet.storage.files import LIST, PathLike, read_text
from harpynet.text.typed import bare_entries
from harpynet.text.words import split_words

MAX_PHRASES, MAX_WORDS = 10_000, 20

Phrases = PathLike | Iterable[PathLike]

_THRESHOLD = re.compile(r"/\s*+[-+]?[\d.]++(e[-+]?\d++)?\s*+/$", re.IGNORECASE)
_COMMENT = re.compile(r"^(#(?!\d)|//).*|\s(#\s|//).*")
_FILE_NAME = re.compile(r".*\.(txt|list|lst|kws|kwlist|keys)$|[.~]*[/\\]|\w:\\", re.IGNORECASE)
_MISTAKES = [
    (re.compile(r"/\s*[-+]?[\d.]+e[-+]?\d|/[\d.]+/", re.I), "has a threshold that is not last, or"
     " not between slashes; write one phrase on each line"),
    (re.compile(r"[|<>=\[\]{}]"), "holds grammar syntax; write each phrase out in full"),
    (re.compile(r"\t|;|,.*,|,[^\s\d]|\D,\d|\s[\d.]+e-\d+$"), "seems to hold columns or several "
     "phrases; give one phrase at a time"),
]  # fmt: skip

logger = logging.getLogger(__name__)


def checked_phrases(name: str, given: Phrases | None) -> tuple[str, ...]:
    """The distinct phrases, as they were typed. A Path is a file of them, and so is a lone string
    that names a file. `name` is the option's."""
    if isinstance(given, str) and (_FILE_NAME.match(given) or os.path.isfile(given)):  # noqa: PTH113
        given = Path(given)
    if isinstance(given, str | os.PathLike):
        given = [given]
    if not isinstance(given, Iterable | None):
        raise OptionError(f"{name} must be a list of phrases, or a path, not {given!r:.60}")
    phrases: dict[tuple[str, ...], str] = {}
    for item in given or ():
        for phrase in _read(item) if isinstance(item, os.PathLike) else [_typed(name, item)]:
            phrases.setdefault(tuple(split_words(phrase)), phrase)
            if len(phrases) > MAX_PHRASES:
                raise OptionError(f"{name} passes the limit of {MAX_PHRASES:,} phrases")
    return tuple(phrases.values())


def _typed(name: str, phrase: object) -> str:
    if not isinstance(phrase, str):
        raise OptionError(f"{name} must be phrases, such as 'hey computer', not {phrase!r:.60}")
    if fault := _fault(phrase):
        raise OptionError(f"the phrase {phrase[:40]!r} {fault}")
    return phrase


def _read(path: PathLike) -> Iterator[str]:
    text = read_text(path, LIST)
    stripped = (_COMMENT.sub("", line.strip()).strip() for line in text.split("\n"))
    lines = bare_entries({number: line for number, line in enumerate(stripped, 1) if line}, path)
    if not lines:
        raise InputError(f"{path}: holds no phrase; write one on each line")
    if any(map(_THRESHOLD.search, lines.values())):
        logger.info("%s: PocketSphinx's thresholds are not needed; --sensitivity sets all", path)
    for number, line in lines.items():
        phrase = _THRESHOLD.sub("", line).rstrip()
        if fault := _fault(phrase):
            raise InputError(f"{path}:{number}: {line[:40]!r} {fault}")
        yield phrase


def _fault(phrase: str) -> str | None:
    if not 0 < (count := len(split_words(phrase))) <= MAX_WORDS:
        return f"has {count} words, and a phrase to spot has 1 to {MAX_WORDS}"
    return next((cause for pattern, cause in _MISTAKES if pattern.search(phrase)), None)
