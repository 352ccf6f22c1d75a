"""A rule as a tree. Optional parts are choices, and `x*` is `[x+]`."""

import functools
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harpynet.errors import InputError
from harpynet.language.grammar.graph import Mark
from harpynet.text.number_words import ENGLISH
from harpynet.text.spoken import say_amount


@dataclass(slots=True)
class Words:
    words: list[str]  # none for <NULL>


@dataclass(slots=True)
class Ending:
    text: str  # such as "'s", which joins the word before it
    line: int


@dataclass(slots=True)
class Numbers:
    numbers: range  # written out only when the grammar is known to be small enough


@dataclass(slots=True)
class Reference:
    name: str
    line: int


class ListReference(Reference):
    """To a list. Its name holds a space, so that it is no rule's."""

    def __init__(self, list_name: str, line: int) -> None:
        super().__init__(f"list {list_name}", line)
        self.list_name = list_name


@dataclass(slots=True)
class Series:
    parts: list["Expansion"]


@dataclass(slots=True)
class Choice:
    parts: list["Expansion"]  # none for <VOID>
    costs: list[float]


@dataclass(slots=True)
class Repeat:
    part: "Expansion"  # once or more


@dataclass(slots=True)
class Tagged:
    part: "Expansion"
    name: str
    value: str | None


@dataclass(slots=True)
class Valued:
    part: "Expansion"
    mark: Mark  # says what it gives to a slot, in place of its words


Expansion = Words | Ending | Numbers | Reference | Series | Choice | Repeat | Tagged | Valued


def one_of(parts: Iterable[Expansion]) -> Expansion:
    """All equally likely."""
    listed = list(parts)
    if len(listed) == 1:
        return listed[0]
    return Choice(listed, [math.log(len(listed) or 1)] * len(listed))


def substituted(part: Expansion, value: str) -> Valued:
    return Valued(part, Mark("written", value=value))


def computed(part: Expansion, operation: str) -> Valued:
    return Valued(part, Mark("compute", operation))


BUILT_IN = "the built-in rules"  # their path


@dataclass(eq=False, repr=False)
class Rule:
    name: str
    public: bool
    body: Expansion
    path: str
    line: int
    uses: dict[str, "Rule"]  # what each name in the body refers to
    intent: str | None = None  # what a public rule's sentences are called

    def error(self, cause: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}:{line or self.line}: in rule <{self.name}>: {cause}")


def walk(body: Expansion) -> Iterator[tuple[Expansion, int, bool, bool]]:
    """Each node in order, with its depth and whether it stands first and last in the rule."""
    waiting = [(body, 0, True, True)]
    while waiting:
        yield (place := waiting.pop())
        node, depth, first, last = place
        if isinstance(node, Series):
            end = len(node.parts) - 1
            waiting += [
                (node.parts[index], depth + 1, first and index == 0, last and index == end)
                for index in range(end, -1, -1)
            ]
        elif isinstance(node, Choice):
            waiting += [(part, depth + 1, first, last) for part in reversed(node.parts)]
        elif isinstance(node, Tagged):
            waiting.append((node.part, depth + 1, first, last))
        elif isinstance(node, Repeat | Valued):
            waiting.append((node.part, depth + 1, False, False))


# ── A range of whole numbers, such as `0..100,5`, as the words that say each one ──────────────────

MAX_NUMBERS = 10_001

_END = r"[-+]?[0-9]{1,15}"
RANGE_FORM = rf"{_END}\s*\.\.\s*{_END}(?:\s*,\s*[0-9]{{1,15}})?"


def numbers_between(first: int, last: int, step: int = 1) -> range:
    """Raises ValueError, with the cause and the remedy, if they are no usable range."""
    if last < first:
        raise ValueError("runs backwards; put the lower number first")
    if step < 1 or step > max(last - first, 1):
        raise ValueError(
            f"has a step of {step}; give one that fits the range, and write 1000 without a comma"
        )
    if (count := (last - first) // step + 1) > MAX_NUMBERS:
        raise ValueError(
            f"holds {count:,} numbers, and the limit is {MAX_NUMBERS:,}; "
            "give it a step, or use <NUMBER>"
        )
    return range(first, last + 1, step)


def range_of(text: str) -> Numbers:
    """`text` matches RANGE_FORM. Raises ValueError as `numbers_between` does."""
    try:
        return Numbers(numbers_between(*map(int, re.findall(_END, text))))
    except ValueError as error:
        raise ValueError(f"the range {text} {error}") from None


@functools.lru_cache(maxsize=4)
def written_out(numbers: range, language: str = ENGLISH) -> Expansion:
    return one_of(
        substituted(
            one_of(Words(form.split()) for form in say_amount(number, language)), str(number)
        )
        for number in numbers
    )
