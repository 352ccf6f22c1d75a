"""Turns transcripts into the words that are compared. Both sides get the same treatment."""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harpynet.corpus.markup import Text
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.wer.alignment import Alignment, align_words
from harpynet.evaluation.wer.capitals import caseless_words, spelled_like
from harpynet.evaluation.wer.english import english_words
from harpynet.evaluation.wer.map_file import Rule, read_map
from harpynet.evaluation.wer.networks import WordNetwork, align_networks
from harpynet.storage.files import PathLike
from harpynet.text.words import by_character, is_unspaced

Split = Callable[[str], list[str]]
Phrase = tuple[str, ...]

# How transcribers note what is no word: [door closes], <unk>, {NOISE} and ++UM++.
_NOTE = re.compile(r"\[[^\[\]]{1,40}\]|<[^\s<>]{1,40}>|\{[^\s{}]{1,40}\}|\+\+\w{1,40}\+\+")


def _spoken_words(text: str) -> list[str]:
    if "[" in text or "<" in text or "{" in text or "+" in text:  # far quicker than the search
        text = _NOTE.sub(" ", text)
    return caseless_words(text)


def _or_characters(split: Split) -> Split:
    """Where a script has no spaces, nothing says where its words end, so its characters count."""
    return lambda text: (
        split(text) if text.isascii() or not is_unspaced(text) else by_character(split(text))
    )


NORMALISERS: dict[str, Split] = {
    "default": _or_characters(_spoken_words),
    "english": _or_characters(english_words),
    "none": _or_characters(str.split),
}
_MARK = re.compile(r"[\[<{(%+*]")  # how [noise], <unk> and %hesitation begin


class Normaliser:
    """One of NORMALISERS, and then the user's own equivalences: a mapping, or a file's path."""

    def __init__(
        self, name: str = "default", word_map: Mapping[str, str] | PathLike | None = None
    ) -> None:
        if name not in NORMALISERS:
            choices = ", ".join(NORMALISERS)
            raise OptionError(f"there is no normaliser {name!r}; choose from {choices}")
        if isinstance(word_map, Mapping):
            if not all(isinstance(side, str) for pair in word_map.items() for side in pair):
                raise OptionError("the map must be from words to words, as in {'ok': 'okay'}")
            self._rules = [Rule("the map", *pair) for pair in word_map.items()]
        else:
            self._rules = [] if word_map is None else read_map(Path(word_map))
        self._use(name)

    def _use(self, name: str) -> None:
        self.name, self.is_default = name, name == "default" and not self._rules
        split = NORMALISERS[name]
        self.words: Split = _Mapped(split, self._rules).words if self._rules else split

    def named(self, name: str) -> "Normaliser":
        """Another, with the same equivalences."""
        other = copy.copy(self)
        other._use(name)
        return other

    def align(self, reference: Text, hypothesis: Text, *, sclite: bool = False) -> Alignment:
        """Transcripts in NIST's markup are always aligned as its sclite does."""
        if self.name == "default":
            reference = spelled_like(reference, hypothesis)
            hypothesis = spelled_like(hypothesis, reference)
        if isinstance(reference, str) and isinstance(hypothesis, str):
            return align_words(self.words(reference), self.words(hypothesis), sclite=sclite)
        said, heard = (
            WordNetwork((text,) if isinstance(text, str) else text, self.words)
            for text in (reference, hypothesis)
        )
        if said.is_plain and heard.is_plain:
            return align_words(said.words, heard.words, sclite=True)
        return align_networks(said, heard)


DEFAULT = Normaliser()


class _Mapped:
    """Rules are normalised like the text, and the longest phrase at each place is replaced.

    Marks are found as they are written, before that: [noise] must not take the word "noise" along.
    """

    def __init__(self, split: Split, rules: Sequence[Rule]) -> None:
        self._split = split
        self._marks: dict[str, str] = {}
        self._phrases: dict[Phrase, Phrase] = {}
        for place, written, meant in rules:
            phrase, target = tuple(split(written)), tuple(split(meant))
            if _MARK.match(written) or not phrase:
                self._marks[written.lower()] = meant
            elif (earlier := self._last(phrase)) == self._last(target):  # they are equal already
                continue
            elif phrase not in self._phrases:
                self._phrases[phrase] = target
            else:
                raise InputError(
                    f"{place}: {written[:60]!r} already counts as {' '.join(earlier)[:60]!r}; "
                    "give it one replacement"
                )
        self._phrases = {phrase: self._last(phrase) for phrase in self._phrases}
        firsts = {phrase[0] for phrase in self._phrases}
        # After "york => new york", a text that has "new york" must not get a second "new".
        self._phrases |= {t: t for t in self._phrases.values() if firsts.intersection(t)}
        self._lengths: dict[str, list[int]] = {}
        for phrase in sorted(self._phrases, key=len, reverse=True):
            if len(phrase) not in (lengths := self._lengths.setdefault(phrase[0], [])):
                lengths.append(len(phrase))
        marks = sorted(filter(None, self._marks), key=len, reverse=True)
        self._any_mark = re.compile("|".join(map(_whole, marks)), re.IGNORECASE)

    def words(self, text: str) -> list[str]:
        if self._any_mark.pattern:
            text = self._any_mark.sub(lambda m: f" {self._marks.get(m[0].lower(), m[0])} ", text)
        words, mapped, at = self._split(text), list[str](), 0
        while at < len(words):
            for length in self._lengths.get(words[at], ()):
                if (phrase := tuple(words[at : at + length])) in self._phrases:
                    mapped += self._phrases[phrase]
                    at += len(phrase)
                    break
            else:
                mapped.append(words[at])
                at += 1
        return mapped

    def _last(self, phrase: Phrase) -> Phrase:
        """The end of its chain of rules, to which each link then leads at once."""
        links = []
        while phrase in self._phrases:
            links.append(phrase)
            phrase = self._phrases[phrase]
        for link in links:
            self._phrases[link] = phrase
        return phrase


def _whole(mark: str) -> str:
    before, after = r"(?<!\w)" * mark[0].isalnum(), r"(?!\w)" * mark[-1].isalnum()
    return before + re.escape(mark) + after
