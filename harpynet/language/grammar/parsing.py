"""Finds the cheapest path of some words through a tagged graph, and reads the tags off it.

The search is Viterbi's, so time is linear in the number of words. It takes a small lattice in
place of a sentence, because typed text can be read in several ways ("21", "twenty one").
"""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harpynet.language.grammar.graph import DICTATION, FINAL, START, Mark, TaggedGraph
from harpynet.results.result import Tag, Value, slots_of, values_of

# ── Values ────────────────────────────────────────────────────────────────────────────────────────
# What the parts of a sentence give to the slot around them, and the ways to combine that.

_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")  # so not the code 007
_HALF_DAY, _DAY = 12 * 60, 24 * 60
_DAWN = 5 * 60  # "four at night" is in the morning, and "five at night" in the evening


class Piece(NamedTuple):
    """A word, or what stands for some words."""

    text: str
    typed: Value

    @classmethod
    def written(cls, text: str) -> "Piece":
        """A number, if it is written as one."""
        if not (number := _NUMBER.fullmatch(text)):
            return cls(text, text)
        return cls(text, float(text) if number[2] else int(text))

    @classmethod
    def of(cls, value: Value) -> "Piece":
        return cls(value if isinstance(value, str) else json.dumps(value), value)


def joined(pieces: Sequence[Piece]) -> Piece:
    """Only a lone piece keeps its type."""
    kept = [piece for piece in pieces if piece.text]
    return kept[0] if len(kept) == 1 else Piece.of(" ".join(piece.text for piece in kept))


def tidy(number: float) -> float:
    """Whole if it can be, and without the noise of binary fractions."""
    return int(number) if number == int(number) else round(number, 15 - len(str(int(number))))


def _numbers(pieces: Sequence[Piece]) -> list[float]:
    return [piece.typed for piece in pieces if isinstance(piece.typed, int | float)]


def _decimal(pieces: Sequence[Piece]) -> Value:
    whole, *digits = _numbers(pieces)
    return tidy(float(f"{whole}.{''.join(map(str, digits))}"))


def _clock(pieces: Sequence[Piece]) -> Value:
    """The numbers add up to minutes. The last piece says which half of the day they are in."""
    minutes, half = int(sum(_numbers(pieces))), pieces[-1].text
    if half == "night":
        half = "am" if minutes % _HALF_DAY < _DAWN else "pm"
    if half in ("am", "pm"):
        minutes = minutes % _HALF_DAY + _HALF_DAY * (half == "pm")
    elif half == "either" and minutes < 60:  # "ten to one" is 12:50
        minutes += _HALF_DAY
    return "{:02}:{:02}".format(*divmod(minutes % _DAY, 60))


def _as_number(kind: type[int] | type[float]) -> Callable[[Sequence[Piece]], Value]:
    def convert(pieces: Sequence[Piece]) -> Value:
        text = joined(pieces).text
        return kind(float(text)) if re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", text) else text

    return convert


CONVERTERS: dict[str, Callable[[Sequence[Piece]], Value]] = {
    "int": _as_number(int),
    "float": _as_number(float),
    "bool": lambda pieces: joined(pieces).text.lower() not in ("", "0", "false"),
    "lower": lambda pieces: joined(pieces).text.lower(),
    "upper": lambda pieces: joined(pieces).text.upper(),
}
# Networks' files hold these names.
_OPERATIONS: dict[str, Callable[[Sequence[Piece]], Value]] = {
    "sum": lambda pieces: tidy(sum(_numbers(pieces))),
    "product": lambda pieces: tidy(math.prod(_numbers(pieces))),
    "decimal": _decimal,
    "clock": _clock,
    "letters": lambda pieces: "".join(piece.text for piece in pieces),
    **CONVERTERS,
}


# ── Parsing ───────────────────────────────────────────────────────────────────────────────────────

FREE_WORD_COST = 20.0  # typed words are free text only where the grammar does not spell them out


class Free(NamedTuple):
    """Words that stand where the grammar has one of FREE_WORDS."""

    kind: str
    words: tuple[str, ...]


Label = str | Free
Lattice = Sequence[Sequence[tuple[Label, int]]]  # each node's (word, later node); the last ends it


@dataclass(frozen=True)
class Parse:
    words: tuple[str, ...]  # as the grammar writes them, with free text and without garbage
    tags: tuple[Tag, ...]
    cost: float
    intent: str | None = None
    spans: tuple[slice, ...] = field(default=(), compare=False, repr=False)  # each tag's words

    @property
    def slots(self) -> dict[str, str]:
        return slots_of(self.tags)

    @property
    def values(self) -> dict[str, Value]:
        return values_of(self.tags)


class Chart:
    """The graph's states that each node of a lattice reaches, and the cheapest way to each.

    `within` has the kind of free speech that may go on in each state that it leads to.
    """

    def __init__(
        self, graph: TaggedGraph, lattice: Lattice, within: Mapping[int, str] | None = None
    ) -> None:
        self.costs: list[dict[int, float]] = [{} for _ in lattice]
        self.costs[0][START] = 0.0
        self._came_by: dict[tuple[int, int], tuple[int, int, Label | Mark | None]] = {}
        for node, costs in enumerate(self.costs):
            for state, (source, mark) in graph.spread(costs).items():
                self._came_by[node, state] = node, source, mark
            for label, later in lattice[node]:
                word, price = (label, 0) if isinstance(label, str) else (label.kind, FREE_WORD_COST)
                for state, cost in costs.items():
                    goes_on = within and within.get(state) == word
                    target = state if goes_on else graph.steps[state].get(word)
                    if target is not None and cost + price < self.costs[later].get(
                        target, math.inf
                    ):
                        self.costs[later][target] = cost + price
                        self._came_by[later, target] = node, state, label

    def best_parse(self) -> Parse | None:
        if FINAL not in self.costs[-1]:
            return None
        path: list[str | Mark] = []
        place = (len(self.costs) - 1, FINAL)
        while place in self._came_by:
            node, state, label = self._came_by[place]
            place = node, state
            if isinstance(label, Free):
                path += reversed(label.words if label.kind == DICTATION else ())
            elif label is not None:
                path.append(label)
        path.reverse()
        words = tuple(label for label in path if isinstance(label, str))
        intents = (mark.name for mark in path if isinstance(mark, Mark) and mark.kind == "intent")
        tags, spans = _read_tags(path)
        return Parse(words, tags, self.costs[-1][FINAL], next(intents, None), spans)


def _read_tags(path: list[str | Mark]) -> tuple[tuple[Tag, ...], tuple[slice, ...]]:
    """The tags in the order in which they end, and the words that each covers.

    A tag lies between `open` and `close`, and a recursion between `enter` and `leave`. A tag around
    a right recursion is closed by `leave`, and `defer` says so. One around a left recursion began
    at `enter`, and `reopen` says so. From `stem` to `ending`, the last word is without its ending.

    `written`, `json` and `compute` also close an `open`. They put one value in place of the pieces
    between: a text, a typed value, or what an operation makes of those pieces.
    """
    pieces: list[Piece] = []
    tags: list[Tag] = []
    spans: list[slice] = []
    n_words = 0
    starts: list[tuple[int, int]] = []  # of the open tags, in pieces and in words
    recursions: list[tuple[tuple[int, int], list[Mark]]] = []  # each one's start and deferred tags

    def close(mark: Mark) -> None:
        start, first_word = starts.pop()
        piece = joined(pieces[start:]) if mark.value is None else Piece.written(mark.value)
        if piece.text or mark.value is not None:
            tags.append(Tag(mark.name, *piece))
            spans.append(slice(first_word, n_words))

    for label in path:
        match label:
            case str():
                pieces.append(Piece.written(label))
                n_words += 1
            case Mark(kind="open"):
                starts.append((len(pieces), n_words))
            case Mark(kind="close"):
                close(label)
            case Mark(kind="written"):
                pieces[starts.pop()[0] :] = [Piece.written(label.value or "")]
            case Mark(kind="json"):
                pieces[starts.pop()[0] :] = [Piece.of(json.loads(label.value or ""))]
            case Mark(kind="compute"):
                start, _ = starts.pop()
                pieces[start:] = [Piece.of(_OPERATIONS[label.name](pieces[start:]))]
            case Mark(kind="stem"):
                pieces[-1] = Piece.written(pieces[-1].text.removesuffix(label.name))
            case Mark(kind="ending"):
                pieces[-1] = Piece.written(pieces[-1].text + label.name)
            case Mark(kind="enter"):
                recursions.append(((len(pieces), n_words), []))
            case Mark(kind="reopen"):
                starts.append(recursions[-1][0])
            case Mark(kind="defer"):
                recursions[-1][1].append(label)
            case Mark(kind="leave"):
                for mark in reversed(recursions.pop()[1]):
                    close(mark)
    return tuple(tags), tuple(spans)
