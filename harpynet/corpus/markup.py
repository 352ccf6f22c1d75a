"""NIST's markup in trn and stm transcripts: alternatives, and words that may be left out.

    i { um / uh / @ } am a (farmer)

An @ stands for no word, and alternatives may hold further alternatives.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from harpynet.errors import InputError

MAX_DEPTH = 20
MAX_CHOICES = 1000  # in one pair of braces, with those inside it


@dataclass(frozen=True)
class OptionalWord:
    word: str


@dataclass(frozen=True)
class Alternatives:
    choices: tuple["Marked", ...]


Part = str | OptionalWord | Alternatives  # a string is a run of plain words
Marked = tuple[Part, ...]
Text = str | Marked

NOTHING = Alternatives(((),))

_OPENING = re.compile(r"(?<!\S)\{[^}/]*/|(?<!\S)\{\s*\{")
_OPTIONAL = re.compile(r"(?<!\S)\(([^\s()]+)\)(?!\S)")
# Braces around one word, as in {NOISE}, offer no choice. They are a mark, and a part of the word.
_TOKEN = re.compile(r"\{[^\s{}/]+\}(?![^\s{}/])|[{}/]|[^\s{}/]+")
_WORD = re.compile(r"\{[^\s{}/]+\}\S*|\{|\S+")


def has_alternatives(text: str) -> bool:
    return "{" in text and bool(_OPENING.search(text))


def has_optional_words(text: str) -> bool:
    return "(" in text and bool(_OPTIONAL.search(text))


def parse_markup(place: str, text: str) -> Marked:
    """`place` names the text in an error.

    >>> parse_markup("", "a b { c / @ } (d)")
    ('a b', Alternatives(choices=(('c',), ())), OptionalWord(word='d'))
    """
    groups: list[list[list[Part]]] = [[[]]]  # for each open brace, its choices so far
    at = n_choices = 0
    while token := (_TOKEN if len(groups) > 1 else _WORD).search(text, at):
        at = token.end()
        if token[0] == "{":
            n_choices *= len(groups) > 1
            groups.append([[]])
        elif token[0] in "/}" and len(groups) > 1:
            if not groups[-1][-1]:
                raise InputError(f"{place}: an alternative is empty; write @ for no word")
            n_choices += 1
            if token[0] == "/":
                groups[-1].append([])
            else:
                choices = [() if one == [NOTHING] else joined(one) for one in groups.pop()]
                groups[-1][-1].append(Alternatives(tuple(choices)))
        else:
            groups[-1][-1].append(word_part(token[0]))
        if len(groups) > MAX_DEPTH + 1 or n_choices > MAX_CHOICES:
            raise InputError(
                f"{place}: braces may hold {MAX_CHOICES:,} alternatives, {MAX_DEPTH} deep; "
                "write fewer"
            )
    if len(groups) > 1:
        raise InputError(f"{place}: a {{ is never closed; write alternatives as {{ a / b }}")
    return joined(groups[0][0])


def word_part(word: str) -> Part:
    if word == "@":
        return NOTHING
    return OptionalWord(word[1:-1]) if word[0] == "(" and _OPTIONAL.fullmatch(word) else word


def joined(parts: Iterable[Part]) -> Marked:
    """With neighbouring runs of plain words made one."""
    whole: list[Part] = []
    for is_plain, run in itertools.groupby(parts, lambda part: isinstance(part, str)):
        own = list(run)
        whole += [" ".join(map(str, own))] if is_plain else own
    return tuple(whole)


def first_reading(text: Text) -> str:
    """The plain words, with the optional ones and the first of all alternatives."""
    return text if isinstance(text, str) else " ".join(_runs(text, slice(1)))


def every_word(text: Text) -> str:
    return text if isinstance(text, str) else " ".join(_runs(text, slice(None)))


def _runs(text: Marked, choices: slice) -> Iterator[str]:
    for part in text:
        if isinstance(part, Alternatives):
            for choice in part.choices[choices]:
                yield from _runs(choice, choices)
        else:
            yield part if isinstance(part, str) else part.word


def rewritten(text: Text, rewrite: Callable[[str], str]) -> Text:
    """With each run of words rewritten, and the markup as it was."""

    def part_of(part: Part) -> Part:
        if isinstance(part, Alternatives):
            return Alternatives(tuple(tuple(map(part_of, choice)) for choice in part.choices))
        return rewrite(part) if isinstance(part, str) else OptionalWord(rewrite(part.word))

    return rewrite(text) if isinstance(text, str) else tuple(map(part_of, text))
