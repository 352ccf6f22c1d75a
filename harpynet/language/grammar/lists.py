"""Lists whose values are given when a grammar is used, as `$room` asks for."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harpynet.errors import InputError, OptionError
from harpynet.language.grammar.rules import Expansion, Rule, Words, one_of, substituted
from harpynet.language.grammar.spellings import written_words
from harpynet.storage.files import LIST, PathLike, read_text
from harpynet.text.number_words import ENGLISH
from harpynet.text.typed import bare_entries

MAX_VALUES = 200_000

LIST_FORM = r"\$[^\W\d]\w*(?:[-./]\w+)*"
_COMMENT = re.compile(r"#(\s|#|$)")
_SUBSTITUTION = re.compile(
    r"(\((?P<group>[^()]*)\)|(?P<word>[^\s:()|]*[^\s\d:()|])):(?P<value>\S.*)"
)
_MISTAKES = [
    (
        re.compile(r"\||[^\W\d]:\w|[)\]]:\S"),
        "is neither a name nor a substitution; write it as (said | also said):value",
    ),
    (
        re.compile(r"""\t|\S[;,]["']?[^\W\d]|[^\W\d][;,]\d|["'],|^(\[["']|\{)|^[\[\]]$"""),
        "seems to hold columns or JSON; keep one value on each line",
    ),
]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ValueList:
    lines: tuple[str, ...]
    source: str = field(compare=False, repr=False)  # its file, or what to call it

    @classmethod
    def from_file(cls, path: PathLike, name: str = "") -> "ValueList":
        lines = dict(enumerate(map(str.strip, read_text(path, LIST).split("\n")), 1))
        typed = {n: line for n, line in lines.items() if line and not _COMMENT.match(line)}
        values = bare_entries(typed, path, name, commas=1)
        if not values:
            logger.warning("%s: holds no values", path)
        return cls(tuple(values.get(number, "") for number in lines), str(path))

    def entries(self) -> Iterator[tuple[int, str]]:
        """Each distinct value, with the number of its line."""
        if len(self.lines) > MAX_VALUES:
            raise InputError(f"{self.source}: passes the limit of {MAX_VALUES:,} lines; shorten it")
        seen = {""}
        for number, line in enumerate(self.lines, 1):
            if line not in seen:
                seen.add(line)
                yield number, line

    def meanings(self) -> Iterator[tuple[list[list[str]], str]]:
        """The ways to say each value, and what it gives to a slot."""
        for number, line in self.entries():
            place = f"{self.source}:{number}: {line[:40]!r}"
            ways, value = [line], line
            if parts := _SUBSTITUTION.fullmatch(line):
                ways = (parts["word"] or parts["group"]).split("|")
                value = re.sub(r'^\((.*)\)$|^"(.*)"$', r"\1\2", parts["value"])
            for pattern, cause in _MISTAKES:
                if any(map(pattern.search, ways)):
                    raise InputError(f"{place} {cause}")
            if not all(said := [written_words(way) for way in ways]):
                raise InputError(f"{place} cannot be spoken; write it as (its words):value")
            yield said, value


GivenLists = Mapping[str, Iterable[str] | PathLike]
CheckedLists = tuple[tuple[str, ValueList], ...]  # hashable, to key a cache or a journal


def checked_lists(lists: Any) -> CheckedLists:
    """From a mapping, or its items, of names to values or to the paths of files of values."""
    try:
        given = dict(() if lists is None else lists)
    except (TypeError, ValueError):
        given = {None: None}
    checked = {}
    for name, values in given.items():
        if not isinstance(name, str):
            raise OptionError("lists must give each name its values, as in {'room': ['hall']}")
        if isinstance(values, str | os.PathLike):
            values = ValueList.from_file(values, name.removeprefix("$"))
        elif not isinstance(values, ValueList):
            is_plain = isinstance(values, Iterable) and not isinstance(values, Mapping)
            lines: list[Any] = list(values) if is_plain else [None]
            if not all(isinstance(line, str) for line in lines):
                raise OptionError(f"the list {name!r} must be strings, as in ['hall', 'kitchen']")
            if isinstance(values, set | frozenset):
                lines.sort()
            values = ValueList(tuple(map(str.strip, lines)), f"the list {name!r}")
        checked[name.removeprefix("$")] = values
    return tuple(sorted(checked.items()))


def _names(values: ValueList) -> Expansion:
    return one_of(substituted(one_of(map(Words, ways)), value) for ways, value in values.meanings())


class Lists:
    """Hands lists to a reader, and notes which it asks for. One that is missing counts as empty,
    so that the rest of the grammar is still checked. Ranges are lists too, in the `language`."""

    def __init__(self, given: CheckedLists = (), language: str = ENGLISH) -> None:
        self.given, self.language = dict(given), language
        self._asked: dict[str, str] = {}  # where each is first used
        self._rules: dict[str, Rule] = {}

    def values(self, name: str, place: str) -> ValueList:
        self._asked.setdefault(name, place)
        return self.given.get(name, ValueList((), name))

    def rule(self, name: str, place: str, read: Callable[[ValueList], Expansion] = _names) -> Rule:
        if name not in self._rules:
            values = self.values(name, place)
            self._rules[name] = Rule(f"${name}", False, read(values), values.source, 1, {})
        return self._rules[name]

    def fault(self) -> str | None:
        """The message that names the missing lists, if there are any."""
        if not (missing := [name for name in self._asked if name not in self.given]):
            return None
        first, names = missing[0], ", ".join(map(repr, missing[:10]))
        return (
            f"{self._asked[first]}: needs the list{'s' * (len(missing) > 1)} {names}; "
            f"give --list {first}=FILE, or lists={{{first!r}: [...]}} in Python"
        )

    def warn_of_unused(self, source: str) -> None:
        for name in sorted(self.given.keys() - self._asked.keys()):
            logger.warning("%s: has no list %r; check the name, or leave it out", source, name)
