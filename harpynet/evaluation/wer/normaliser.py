"""Turns transcripts into the words that are compared. Both sides get the same treatment."""

import copy
import csv
import functools
import logging
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harpynet.corpus.entries import numbered_lines
from harpynet.corpus.markup import Text, every_word, rewritten
from harpynet.corpus.tables import is_json
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.wer.alignment import Alignment, WordNetwork, align_networks, align_words
from harpynet.evaluation.wer.respelling import Split, respelled
from harpynet.storage.files import PathLike, read_text
from harpynet.text.typed import parse_json
from harpynet.text.words import by_character, fold, is_unspaced, split_words

logger = logging.getLogger(__name__)

Phrase = tuple[str, ...]
WordMap = Mapping[str, str] | PathLike | None


# ── The English normaliser of Whisper's paper (Radford and others, 2022, appendix C) ──────────────

# Rules that the package has and Whisper has not. The last would spoil "the cause of it".
_ADDED_RULES = (r"\bkinda\b", r"\bsorta\b", r"\bdunno\b", r"\bcause\b")
MAX_UNCLOSED = 200  # brackets, each of which the normaliser follows to the end of the text


def english_words(text: str) -> list[str]:
    """
    >>> english_words("Mr. Hale hadn't paid twenty-five dollars [laughs]")
    ['mister', 'hale', 'had', 'not', 'paid', '$25']
    """
    if len(text) > MAX_UNCLOSED and _unclosed(text) > MAX_UNCLOSED:
        raise InputError(f"over {MAX_UNCLOSED} brackets are never closed; remove them")
    try:
        # No rule tells two spaces from more, and one takes the square of their number in time.
        return _normaliser()(re.sub(r"\s{3,}", "  ", text)).split()
    except (AssertionError, ValueError):
        raise InputError("the English normaliser cannot read a number in it; rewrite it") from None


def _unclosed(text: str) -> int:
    return sum(
        text.count(opening, max(map(text.rfind, closing)) + 1)
        for opening, closing in (("(", ")"), ("[", "]>"), ("<", "]>"))
    )


@functools.cache
def _normaliser() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser = EnglishTextNormalizer()
    for rule in _ADDED_RULES:
        normaliser.replacers.pop(rule, None)
    return normaliser


# ── The normalisers ───────────────────────────────────────────────────────────────────────────────

# How transcribers note what is no word: [door closes], <unk>, {NOISE} and ++UM++.
_NOTE = re.compile(r"\[[^\[\]]{1,40}\]|<[^\s<>]{1,40}>|\{[^\s{}]{1,40}\}|\+\+\w{1,40}\+\+")


def _spoken_words(text: str) -> list[str]:
    if "[" in text or "<" in text or "{" in text or "+" in text:  # far quicker than the search
        text = _NOTE.sub(" ", text)
    if text.isascii():
        return split_words(text)
    words = _caseless_words(text)
    return by_character(words) if is_unspaced(text) else words


def _or_characters(split: Split, text: str) -> list[str]:
    """Where a script has no spaces, nothing says where its words end, so its characters count."""
    return split(text) if text.isascii() or not is_unspaced(text) else by_character(split(text))


NORMALISERS: dict[str, Split] = {
    "spoken": _spoken_words,  # and then the hypothesis is respelled
    "basic": _spoken_words,
    "english": functools.partial(_or_characters, english_words),
    "none": functools.partial(_or_characters, str.split),
}
FORGIVEN = {
    "spoken": "case, punctuation, and ways of writing such as 25 and Mr.",
    "basic": "case and punctuation",
    "english": "what Whisper's paper forgives",
    "none": "nothing",
}
_MARK = re.compile(r"[\[<{(%+*]")  # how [noise], <unk> and %hesitation begin


class Normaliser:
    """One of NORMALISERS, and then the user's own equivalences: a mapping, or a file's path."""

    def __init__(self, name: str | None = None, word_map: WordMap = None) -> None:
        self.was_chosen = name is not None
        name = "spoken" if name is None else "basic" if name == "default" else name  # its old name
        if name not in NORMALISERS:
            choices = ", ".join(NORMALISERS)
            raise OptionError(f"there is no normaliser {name!r}; choose from {choices}")
        if isinstance(word_map, Mapping):
            if not all(isinstance(side, str) for pair in word_map.items() for side in pair):
                raise OptionError("the map must be from words to words, as in {'ok': 'okay'}")
            self._rules = [_Rule("the map", *pair) for pair in word_map.items()]
        else:
            self._rules = [] if word_map is None else _read_map(Path(word_map))
        self.map_path = os.fspath(word_map) if isinstance(word_map, str | os.PathLike) else None
        self._use(name)

    def __str__(self) -> str:
        return f"{self.name}{', with a map' * bool(self._rules)}: forgives {FORGIVEN[self.name]}"

    def _use(self, name: str) -> None:
        self.name, self.is_basic = name, name == "basic" and not self._rules
        split = NORMALISERS[name]
        self.words: Split = _Mapped(split, self._rules).words if self._rules else split

    def named(self, name: str) -> "Normaliser":
        """Another, with the same equivalences."""
        other = copy.copy(self)
        other._use(name)
        return other

    def align(self, reference: Text, hypothesis: Text, *, sclite: bool = False) -> Alignment:
        """Transcripts in NIST's markup are always aligned as its sclite does."""
        if not (isinstance(reference, str) and isinstance(hypothesis, str)):
            return self._align_marked(*self._in_one_spelling(reference, hypothesis))
        if not (reference.isascii() and hypothesis.isascii()):
            reference, hypothesis = map(str, self._in_one_spelling(reference, hypothesis))
        plain = align_words(self.words(reference), self.words(hypothesis), sclite=sclite)
        if self.name != "spoken" or not plain.edits:
            return plain
        words = respelled(plain, reference, hypothesis, self.words)
        return align_words(plain.reference, words, sclite=sclite) if words else plain

    def _in_one_spelling(self, reference: Text, hypothesis: Text) -> tuple[Text, Text]:
        if self.name not in ("spoken", "basic"):
            return reference, hypothesis
        reference = spelled_like(reference, hypothesis)
        return reference, spelled_like(hypothesis, reference)

    def _align_marked(self, reference: Text, hypothesis: Text) -> Alignment:
        plain = self._align_networks(reference, hypothesis)
        if self.name != "spoken" or not plain.edits:
            return plain
        # The hypothesis is respelled to suit any of the reference's alternatives.
        said = every_word(reference)
        paired = align_words(self.words(said), plain.hypothesis)
        if not (words := respelled(paired, said, every_word(hypothesis), self.words)):
            return plain
        other = self._align_networks(reference, " ".join(words))
        return other if other.errors < plain.errors else plain

    def _align_networks(self, reference: Text, hypothesis: Text) -> Alignment:
        said, heard = (
            WordNetwork((text,) if isinstance(text, str) else text, self.words)
            for text in (reference, hypothesis)
        )
        if said.is_plain and heard.is_plain:
            return align_words(said.words, heard.words, sclite=True)
        return align_networks(said, heard)


DEFAULT = Normaliser()
BASIC = Normaliser("basic")


class _Mapped:
    """Rules are normalised like the text, and the longest phrase at each place is replaced.

    Marks are found as they are written, before that: [noise] must not take the word "noise" along.
    """

    def __init__(self, split: Split, rules: "Sequence[_Rule]") -> None:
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


# ── Capitals ──────────────────────────────────────────────────────────────────────────────────────
# Differences of case that putting both sides in lower case does not remove.
#
# Capitals can lose something: STRASSE may be straße, ISPARTA ısparta, and ΟΔΟΣ οδός. Yet in lower
# case "sık" and "sik" are different words, and must stay so. A word in capitals therefore takes the
# spelling that the other transcript has for it.

_LETTERS = re.compile(r"[^\W\d_]+")
_LOST_IN_CAPITALS = re.compile("[ıßάέήίόύώΐΰ]")
_ALL_BUT_THOSE = re.compile("[^ıß]+")


def _caseless_words(text: str) -> list[str]:
    """As `split_words`, with one form for letters that share a capital, such as ﬁ and fi."""
    text = unicodedata.normalize("NFC", text)
    return [word if word.isascii() else _by_way_of_capitals(word) for word in split_words(text)]


def _by_way_of_capitals(word: str) -> str:
    return fold(_ALL_BUT_THOSE.sub(lambda run: run[0].upper().lower(), word))


def spelled_like(text: Text, other: Text) -> Text:
    """`text`, with the words that could be capitals of words in `other` written as those."""
    model = every_word(other)
    if model.isascii() or not _LOST_IN_CAPITALS.search(model := fold(model)):
        return text
    words = dict.fromkeys(_LETTERS.findall(model))
    spellings = {
        form: word
        for word in filter(_LOST_IN_CAPITALS.search, words)
        for form in _with_capitals(word)
        if fold(form) not in words
    }

    def respelled(run: str) -> str:
        run = unicodedata.normalize("NFC", run)
        return _LETTERS.sub(lambda word: spellings.get(word[0], word[0]), run)

    return rewritten(text, respelled)


def _with_capitals(word: str) -> list[str]:
    turkish = word.replace("i", "İ").upper()
    greek = unicodedata.normalize("NFD", word).replace("\N{COMBINING ACUTE ACCENT}", "").upper()
    return [word.capitalize(), word.upper(), turkish, unicodedata.normalize("NFC", greek)]


# ── The file of `--map`: on each line some words, and then what they count as ─────────────────────

_ARROW = re.compile(r"(?<!=)=++>|(?<!-)-++>|→|=")
_SEPARATOR = re.compile(r"[\t;|]|(?<!\d),|,(?!\d{3}(?!\d))")  # but not the comma of 1,000
_EXCELS_SEPARATOR = re.compile(r'"?sep=[,;|]?"?')
_HEADINGS = (
    re.compile(r"from|words?|source|original|variant|written", re.IGNORECASE),
    re.compile(r"to|replace(ment)?|target|canonical|equivalent|normali[sz]ed", re.IGNORECASE),
)

_Row = tuple[int, list[str]]  # its line, and its cells


class _Rule(NamedTuple):
    place: str
    written: str
    meant: str  # empty for words that are to be ignored


def _read_map(path: Path) -> list[_Rule]:
    text = read_text(path)
    rules = list(_json_rules(path, text) if is_json(text) else _line_rules(path, text))
    if not rules:
        raise InputError(f"{path}: holds no words; write lines such as: colour => color")
    return rules


def _json_rules(path: Path, text: str) -> Iterator[_Rule]:
    table = parse_json(path, text)
    if not isinstance(table, dict) or not all(isinstance(v, str | None) for v in table.values()):
        raise InputError(f'{path}: must be one object of words, as in {{"colour": "color"}}')
    return (_Rule(str(path), written, meant or "") for written, meant in table.items())


def _line_rules(path: Path, text: str) -> Iterator[_Rule]:
    raw = text.split("\n")  # with the tabs at their ends, which mark empty cells
    rows = [
        (number, _sides(raw[number - 1].strip(" \ufeff")))
        for number, line in numbered_lines(text)
        if not _EXCELS_SEPARATOR.fullmatch(line)
    ]
    rows = _under_header([(number, sides) for number, sides in rows if any(sides)])
    has_separators, told = any(len(sides) > 1 for _, sides in rows), False
    for number, (written, *rest) in rows:
        place = f"{path}:{number}"
        if not written or any(rest[1:]) or re.search(r"__|\{[^{/]*+/", "".join(rest)):
            raise InputError(
                f"{place}: write one pair on a line, as in 'colour => color', "
                "with no alternatives or contexts"
            )
        if not rest and len(words := written.split()) > 1:
            first, others = words[0], " ".join(words[1:])
            whole = f"{first} {others}"
            choices = (
                f"write '{first:.60} => {others:.60}', or '{whole:.60} =>' to ignore the phrase"
            )
            if has_separators:
                raise InputError(f"{place}: the line has no =>; {choices}")
            if not told:
                logger.info("%s: took a line's first word to count as the rest; %s", place, choices)
            written, rest, told = first, [others], True
        yield _Rule(place, written, "".join(rest))


def _under_header(rows: list[_Row]) -> list[_Row]:
    """A spreadsheet's header, perhaps below a title, says which two columns count."""
    for index, (_, cells) in enumerate(rows[:5]):
        found = [[at for at, c in enumerate(cells) if one.fullmatch(c)] for one in _HEADINGS]
        if all(found):
            return [
                (number, ["".join(sides[at[0] : at[0] + 1]) for at in found])
                for number, sides in rows[index + 1 :]
            ]
        if sum(map(bool, cells)) > 1:  # a rule, and no title
            break
    return rows


def _sides(line: str) -> list[str]:
    if _ARROW.search(line):
        return [side.strip() for side in _ARROW.split(line)]
    if not (separators := _SEPARATOR.findall(line)):
        return [line]
    separator = min(separators, key="\t|;,".index)
    if separator == "\t" and line.count("\t") == 1 and line.endswith("\t") and separators[1:]:
        return _sides(line[:-1])
    csv.field_size_limit(max(csv.field_size_limit(), len(line)))
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]
