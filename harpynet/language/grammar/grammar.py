"""A grammar: what may be said, and which slots each sentence fills.

Checking a text needs neither the automaton nor numpy, so both wait until they are asked for.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from harpynet.errors import InputError, OptionError, shortened
from harpynet.language.grammar.graph import (
    FINAL,
    FREE_WORDS,
    Range,
    TaggedGraph,
    graph_from_json,
    graph_to_json,
)
from harpynet.language.grammar.lists import CheckedLists, GivenLists, Lists, checked_lists
from harpynet.language.grammar.parsing import Chart, Free, Label, Lattice, Parse
from harpynet.language.grammar.rivals import with_rivals
from harpynet.language.grammar.spellings import spelled_capitals, written_words
from harpynet.results.result import Tag
from harpynet.storage.files import PathLike
from harpynet.text.number_words import ENGLISH, NUMBER_WORDS
from harpynet.text.words import fold

if TYPE_CHECKING:
    from harpynet.language.automaton import WordAutomaton
    from harpynet.language.grammar.sentences import Random, Sampler
    from harpynet.language.grammar.spellings import SpokenIndex


@dataclass(frozen=True)
class Mismatch:
    """Where a text leaves a grammar."""

    matched: tuple[str, ...]
    rest: tuple[str, ...]  # empty if the text stops too soon
    expected: tuple[str, ...]  # the words that may follow `matched`
    may_end: bool

    def __str__(self) -> str:
        options = [f'"{word}"' for word in self.expected[:10]]
        if len(self.expected) > len(options):
            options.append(f"{len(self.expected) - len(options):,} more")
        if self.may_end:
            options.append("the end")
        wanted = " or ".join(filter(None, [", ".join(options[:-1]), options[-1]]))
        place = f'after "{" ".join(self.matched)}"' if self.matched else "at the start"
        found = f'found "{self.rest[0]}"' if self.rest else "the text ends"
        return shortened(f"{place}, expected {wanted}, but {found}")


class Grammar:
    """Made by `read_grammar`, `from_text` or `from_phrases`. Threads may share one."""

    def __init__(self, graph: TaggedGraph, source: str, fault: str | None = None) -> None:
        """A grammar with a `fault` lacks some lists. It is of no use but for `with_lists`."""
        graph.trim()
        if not any(graph.steps) and not fault:
            raise InputError(
                f"{source}: accepts no sentence; give it words, and a way to end after them"
            )
        graph.spelled |= spelled_capitals(graph.written)
        self.source = source
        self._whole_graph, self._fault = graph, fault
        self._read: Callable[[Lists], TaggedGraph] | None = None
        self._lists: CheckedLists = ()

    @classmethod
    def from_reader(
        cls,
        read: Callable[[Lists], TaggedGraph],
        source: str,
        given: CheckedLists,
        language: str | None = None,
    ) -> "Grammar":
        """`read` is kept, to be called again with other lists."""
        lists = Lists(given, _checked_language(language))
        graph = read(lists)
        graph.language = lists.language
        grammar = cls(graph, source, lists.fault())
        lists.warn_of_unused(source)
        grammar._read, grammar._lists = read, given
        return grammar

    def with_lists(self, lists: GivenLists | CheckedLists | None) -> "Grammar":
        """This grammar, with these values for its lists. Its other lists keep theirs."""
        if not (given := checked_lists(lists)):
            return self
        if self._read is None:
            Lists(given).warn_of_unused(self.source)
            return self
        return self.from_reader(
            self._read, self.source, checked_lists(self._lists + given), self.language
        )

    def in_language(self, language: str | None) -> "Grammar":
        """This grammar, with its numbers said in that language. None leaves it as it is."""
        if language in (None, self.language):
            return self
        if self._read is not None:
            return self.from_reader(self._read, self.source, self._lists, language)
        graph = dataclasses.replace(self._graph, language=_checked_language(language))
        return Grammar(graph, self.source)

    @property
    def language(self) -> str:
        return self._whole_graph.language

    @staticmethod
    def from_text(
        text: str, lists: GivenLists | None = None, language: str | None = None
    ) -> "Grammar":
        """From what a grammar's file would hold. It cannot import other files."""
        from harpynet.language.grammar.reader import NO_FILE, text_reader

        if not isinstance(text, str):
            raise OptionError(f"the text must be a string, not {text!r:.60}; see read_grammar")
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        return Grammar.from_reader(
            text_reader(text, NO_FILE), NO_FILE, checked_lists(lists), language
        )

    @staticmethod
    def from_phrases(phrases: Iterable[str]) -> "Grammar":
        """Any one of these phrases, all equally likely. No sign in them is grammar syntax."""
        from harpynet.language.grammar.formats.phrase_list import phrase_graph

        listed = list(phrases)
        if isinstance(phrases, str) or not all(isinstance(phrase, str) for phrase in listed):
            raise OptionError("the phrases must be a list of strings, such as ['yes', 'no']")
        return Grammar(phrase_graph(listed, "the phrases"), "the phrases")

    @cached_property
    def automaton(self) -> "WordAutomaton":
        """The sentences and their costs, without the tags."""
        return self._automaton_of(self._graph)

    @property
    def ranges(self) -> Sequence[Range]:
        return self._graph.ranges

    def searched_automaton(self, is_speakable: Callable[[str], bool]) -> "WordAutomaton":
        """With the rivals, if their words can be said. `parse` refuses a sentence that has one."""
        graph = with_rivals(self._graph, is_speakable)
        return self._automaton_of(graph) if graph else self.automaton

    def _automaton_of(self, graph: TaggedGraph) -> "WordAutomaton":
        from harpynet.language.grammar.determinising import determinise, minimise

        return minimise(determinise(graph, self.source))

    @property
    def spelled(self) -> Mapping[str, Sequence[str]]:
        """The words that were written in capitals, each with the words that spell it out."""
        return self._graph.spelled

    def accepts(self, text: str) -> bool:
        return isinstance(self.match(text), Parse)

    def match(self, text: str) -> Parse | Mismatch:
        """Parse typed text, whatever its case and punctuation, and as written or as spoken."""
        words = tuple(map(fold, written_words(text)))
        if parse := self.parse(words):
            return parse
        for keep_hours in [True, False] if ":" in text else [False]:
            lattice, boundaries = self._spoken.lattice(words, keep_hours)
            chart = Chart(self._graph, self._freed(lattice, boundaries, words), self._within)
            if parse := self._best_parse(chart):
                return parse
        matched = max(count for count, node in enumerate(boundaries) if chart.costs[node])
        states = chart.costs[boundaries[matched]]
        expected = sorted({word for state in states for word in self._graph.steps[state]})
        return Mismatch(words[:matched], words[matched:], tuple(expected), FINAL in states)

    def parse(self, words: Sequence[Label]) -> Parse | None:
        """The cheapest parse of words that are written as the grammar writes them."""
        labels = [fold(word) if isinstance(word, str) else word for word in words]
        return self._best_parse(Chart(self._graph, _chain(labels)))

    def tags(self, words: str | Sequence[str]) -> tuple[Tag, ...]:
        """The tags of the cheapest parse of a text or its words; none if there is no parse."""
        parse = self.match(words) if isinstance(words, str) else self.parse(words)
        return parse.tags if isinstance(parse, Parse) else ()

    def differ_in_a_built_in(self, one: Sequence[str], other: Sequence[str]) -> bool:
        """Whether two sentences are the same but for what one built-in rule takes."""
        n_before, n_after = (
            sum(itertools.takewhile(bool, map(str.__eq__, one[::way], other[::way])))
            for way in (1, -1)
        )
        return any(
            rule.parse(one[start : len(one) - end]) and rule.parse(other[start : len(other) - end])
            for rule in self._built_ins
            for start, end in itertools.product(range(n_before + 1), range(n_after + 1))
        )

    def sample(self, rng: "Random") -> str:
        """A sentence, drawn by its probability."""
        return " ".join(self._sampler.draw(rng))

    def to_json(self) -> str:
        return graph_to_json(self._graph)

    @classmethod
    def from_json(cls, text: str, source: str = "the network") -> "Grammar":
        """The inverse of `to_json`. Errors name `source` as the file."""
        return cls(graph_from_json(text, source), source)

    @property
    def _graph(self) -> TaggedGraph:
        if self._fault:
            raise InputError(self._fault)
        return self._whole_graph

    def _best_parse(self, chart: Chart) -> Parse | None:
        try:
            return chart.best_parse()
        except (LookupError, ValueError, OverflowError):  # marks that only a damaged file has
            raise InputError(f"{self.source}: its grammar is damaged; compile it again") from None

    @cached_property
    def _within(self) -> dict[int, str]:
        """The states that free speech leads to, with its kind."""
        steps = self._graph.steps
        return {step[kind]: kind for step in steps for kind in FREE_WORDS if kind in step}

    def _freed(self, lattice: Lattice, boundaries: Sequence[int], words: Sequence[str]) -> Lattice:
        """Any of the words may also be free speech."""
        edges, kinds = [list(node) for node in lattice], sorted({*self._within.values()})
        for word, (node, later) in zip(words, itertools.pairwise(boundaries), strict=True):
            edges[node] += [(Free(kind, (word,)), later) for kind in kinds]
        return edges

    @cached_property
    def _spoken(self) -> "SpokenIndex":
        from harpynet.language.grammar.spellings import SpokenIndex

        words = sorted({word for steps in self._graph.steps for word in steps} - {*FREE_WORDS})
        return SpokenIndex(words, self.spelled, self.language)

    @cached_property
    def _built_ins(self) -> list["Grammar"]:
        texts = (f"#JSGF V1.0; grammar g; public <g> = <{name}>;" for name in self._graph.built_ins)
        return [Grammar.from_text(text, language=self.language) for text in texts]

    @cached_property
    def _sampler(self) -> "Sampler":
        from harpynet.language.grammar.sentences import Sampler

        return Sampler(self.automaton)


def read_grammar(
    path: PathLike, lists: GivenLists | CheckedLists | None = None, language: str | None = None
) -> Grammar:
    """The grammar in a file. `lists` gives its lists their values, or the files that hold them.
    `language` is the code of the one in which its numbers are said, English by default."""
    from harpynet.language.grammar.reader import file_reader  # its parsers are slow to import

    return Grammar.from_reader(file_reader(path), str(path), checked_lists(lists), language)


def _checked_language(code: str | None) -> str:
    if code is not None and code not in NUMBER_WORDS:
        known = ", ".join(sorted(NUMBER_WORDS))
        raise OptionError(f"a grammar's language is one of {known}, and not {code!r:.40}")
    return code or ENGLISH


def _chain(words: Sequence[Label]) -> Lattice:
    return [*([(word, end)] for end, word in enumerate(words, 1)), []]
