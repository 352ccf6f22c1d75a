"""Finds pronunciations for any token that a grammar, an n-gram or a transcript may hold.

A token keeps its written form, and takes its phones from the first of these that has any:

1. the lexicons;
2. the lexicons under a nearby spelling ("café" as "cafe"), or a known word with "'s";
3. the words that people say for it ("21", "b12", "well-known"), each found in the same way;
4. a guess: the names of its letters if it has no vowel, else the letter-to-sound model's answer.
"""

import bisect
import functools
import hashlib
import itertools
import logging
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harpynet.lexicon.guesser import Guesser, learn_spelling
from harpynet.lexicon.reader import FILLER, Lexicon, Pronunciation, read_lexicon
from harpynet.storage.archive import Arrays, pack_strings, unpack_strings
from harpynet.storage.cache import cached_arrays, fingerprint
from harpynet.text.figures import Figures
from harpynet.text.spoken import likeliest_joins, spelled_out, spoken_forms
from harpynet.text.words import fold, without_accents

MAX_PRONUNCIATIONS = 16  # of a token that is in no lexicon
MAX_TOKEN_LENGTH = 200  # characters; a longer token must be in a lexicon

_VERSION = 3  # of everything that decides a pronunciation, the guesser included
_GUESSER_VERSION = 2
_GUESSES_LISTED = 3
MARKER = re.compile(r"<.*>|\[.*\]|\+\+.*\+\+")  # <unk> and [noise] are not said as written
_ACRONYM = re.compile("[b-df-hj-np-tv-xz]{1,6}")
_POSSIBLE_ACRONYM = re.compile("[a-z]{2,4}")
_POSSIBLE_PLURAL = re.compile("[a-z]{4,}[^aisu']s")  # "lattes", but not "cactus"
_SIBILANTS = frozenset({"S", "Z", "SH", "ZH", "CH", "JH"})
_VOICELESS = frozenset({"P", "T", "K", "F", "TH"})

_learning = threading.Lock()


class Pronounced(NamedTuple):
    pronunciations: dict[str, list[Pronunciation]]  # by the word as it was given, best first
    guessed: list[str]  # the words whose pronunciations rest on a guess
    missing: list[str]  # the words that have none


class Pronouncer:
    """A model's lexicon `base`, as a file or as entries, with the user's `extras` added.

    `phones` is the model's phone set, by default that of `base`. An entry with another phone is
    skipped in `base` and is an error in `extras`. Files are read when first needed, and threads
    may share one Pronouncer.
    """

    def __init__(
        self,
        base: Path | Lexicon | None,
        extras: Sequence[Path] = (),
        phones: Sequence[str] | None = None,
    ) -> None:
        self._base, self._entries = (None, base) if isinstance(base, Mapping) else (base, {})
        self._extras = tuple(extras)
        self._phones = None if phones is None else tuple(phones)

    @functools.cached_property
    def key(self) -> str:
        """A cache key: Pronouncers with equal keys give equal answers."""
        files = [path and fingerprint(path) for path in (self._base, *self._extras)]
        return repr((_VERSION, files, self._phones, *self._entries.items()))

    def knows(self, word: str) -> bool:
        """Whether a lexicon lists `word`."""
        return bool(self._look_up(fold(word)))

    def words(self) -> list[str]:
        """The folded words that the lexicons list, sorted."""
        return sorted([*self._table.words, *(w for w in self._added if not self._table.look_up(w))])

    def words_holding(self, letters: str) -> list[str]:
        """The folded words that the lexicons list, and in which these letters stand in a row."""
        return [word for word in (*self._table.words, *self._added) if letters in word]

    def extra_words(self) -> list[str]:
        """The folded words of the user's files, without their fillers."""
        words = dict.fromkeys(word for lexicon in self._extra_lexicons for word in lexicon)
        return [word for word in words if not FILLER.fullmatch(word)]

    def pronounce_spelled(
        self, words: Iterable[str], spelled: Mapping[str, Sequence[str]]
    ) -> Pronounced:
        """As `pronounce`, but a word may also be said as the words that `spelled` gives it."""
        found, guessed, missing = self.pronounce(words)
        for word in spelled.keys() & found.keys():
            parts = self.pronounce(spelled[word])
            if not parts.guessed and not parts.missing:
                ways = (parts.pronunciations[part] for part in spelled[word])
                found[word] = list(dict.fromkeys(found[word] + likeliest_joins(ways, 2)))
        return Pronounced(found, guessed, missing)

    def pronounce(self, words: Iterable[str], guess: bool = True) -> Pronounced:
        """With `guess` false, every word that no lexicon lists is missing."""
        found = {word: self._look_up(fold(word)) for word in words}
        unlisted = [word for word in found if guess and not found[word]]
        made, guessed = self._make_up({fold(word) for word in unlisted})
        found.update((word, made[fold(word)]) for word in unlisted)
        return Pronounced(
            {word: variants for word, variants in found.items() if variants},
            [word for word in unlisted if found[word] and fold(word) in guessed],
            [word for word, variants in found.items() if not variants],
        )

    def for_phrases(self, language: str | None) -> "Pronouncer":
        """The one for a grammar, keywords or a known text, which are in this language."""
        return self

    def figures(self, vocabulary: Collection[str]) -> Figures | None:
        """What the model may write for these words, if it writes digits and signs."""
        return None

    def pronounce_figure(self, text: str) -> list[Pronunciation]:
        return []

    def _look_up(self, word: str) -> list[Pronunciation]:
        variants = self._table.look_up(word)
        if word in self._added:
            return list(dict.fromkeys(variants + self._added[word]))
        return variants

    def _make_up(self, tokens: set[str]) -> tuple[Lexicon, set[str]]:
        """The pronunciations of unlisted tokens, and which of the tokens needed a guess."""
        derive = functools.cache(self._derive)
        forms = {token: _usable_forms(token, derive) for token in tokens}
        parts = {word for options in forms.values() for form in options for word in form}
        guesses = self._guess(sorted(word for word in parts if not derive(word)))
        made: Lexicon = {}
        for token, options in forms.items():
            joins = [
                likeliest_joins((derive(w) or guesses[w] for w in form), MAX_PRONUNCIATIONS)
                for form in options
            ]
            # Every form gets its best pronunciation in before any gets its second.
            in_turn = filter(None, itertools.chain(*itertools.zip_longest(*joins)))
            made[token] = list(dict.fromkeys(in_turn))[:MAX_PRONUNCIATIONS]
        return made, {t for t in forms if any(w in guesses for form in forms[t] for w in form)}

    def _derive(self, word: str) -> list[Pronunciation]:
        """What the lexicons settle about a word without a guess."""
        plain = without_accents(word)
        nearby = [word, plain, f"{plain}.", f"{plain}'", f"'{plain}", plain.rstrip(".")]
        for spelling in nearby:
            if variants := self._look_up(spelling):
                return variants
        return self._possessives(self._derive(word[:-2])) if word.endswith("'s") else []

    def _possessives(self, stems: list[Pronunciation]) -> list[Pronunciation]:
        """Adds the English ending, or gives nothing if the phones are not ARPAbet's."""
        names = {phone.upper(): phone for phone in self._phone_set or ()}
        if not names.keys() >= {"IH", "S", "Z"}:
            return []
        possessives = []
        for stem in stems:
            last = stem[-1].upper()
            ending = ["IH", "Z"] if last in _SIBILANTS else ["S"] if last in _VOICELESS else ["Z"]
            possessives.append((*stem, *(names[phone] for phone in ending)))
        return possessives

    def _guess(self, words: list[str]) -> Lexicon:
        guesses: Lexicon = {word: [] for word in words}
        sounded = []
        for word in words:
            stem = word.removesuffix("'s")
            if _ACRONYM.fullmatch(stem) or _POSSIBLE_ACRONYM.fullmatch(stem):
                # The name of "a" is not the word "a", so "a." is asked for first.
                spelled = likeliest_joins(map(self._derive, spelled_out(stem)), 1)
                guesses[word] = spelled if stem == word else self._possessives(spelled)
            elif _POSSIBLE_PLURAL.fullmatch(word):
                guesses[word] = self._possessives(self._look_up(word[:-1]))
            if not (guesses[word] and _ACRONYM.fullmatch(stem)) and not re.search(r"\d", word):
                sounded.append(word)
        if sounded:
            with _learning:
                guesser = self._guesser
            for word, variants in guesser.guess(sounded).items():
                is_plural = _POSSIBLE_PLURAL.fullmatch(word)
                ranked = guesses[word] + variants if is_plural else variants + guesses[word]
                guesses[word] = list(dict.fromkeys(ranked))
        return guesses

    @functools.cached_property
    def _table(self) -> "_LexiconTable":
        return _LexiconTable(self._base, self._phones)

    @functools.cached_property
    def _phone_set(self) -> Sequence[str] | None:
        return self._phones or self._table.phones or None

    @functools.cached_property
    def _extra_lexicons(self) -> list[Lexicon]:
        return [read_lexicon(path, self._phone_set) for path in self._extras]

    @functools.cached_property
    def _added(self) -> Lexicon:
        added: Lexicon = {}
        for lexicon in self._entries, *self._extra_lexicons:
            for word, variants in lexicon.items():
                added.setdefault(fold(word), []).extend(map(tuple, variants))
        return added

    @functools.cached_property
    def _guesser(self) -> Guesser:
        # A few added words would teach little, and each edit of them would mean learning again.
        added = self._added if len(self._added) > len(self._table.words) else {}

        def learn() -> Arrays:
            logging.getLogger(__name__).info("learning from this lexicon how words are spelled")
            extra = ((word, phones) for word, variants in added.items() for phones in variants)
            return learn_spelling(itertools.chain(self._table.entries(), extra))

        key = (_GUESSER_VERSION, self._table.digest, added)
        return Guesser(cached_arrays("spelling", key, learn))


def _usable_forms(token: str, derive: Callable[[str], list[Pronunciation]]) -> list[list[str]]:
    """The ways to say a token that suit the lexicons, without a guess if that can be done."""
    if len(token) > MAX_TOKEN_LENGTH or MARKER.fullmatch(token):
        return []
    if derive(token):
        return [[token]]
    forms = spoken_forms(token)
    # Last resorts: the lexicon may have only the names of the digits, or list "2" and "1" itself.
    fallbacks = [spoken_forms(" ".join(token)), [list(token)]] if token.isdecimal() else []
    for choices in (forms, *fallbacks):
        if certain := [form for form in choices if all(map(derive, form))]:
            return certain
    # Only what was written may be guessed: "twenty" means nothing to a German lexicon.
    return [form for form in forms if all(derive(word) or word in token for word in form)]


def describe_guesses(pronounced: Pronounced) -> str:
    """The one warning of the guessed words."""
    guessed = pronounced.guessed
    listed = ", ".join(guessed[:_GUESSES_LISTED])
    if len(guessed) > _GUESSES_LISTED:
        listed += f" and {len(guessed) - _GUESSES_LISTED:,} more"
    return f"guessed how to say {listed}; see `harpynet lexicon`"


# ── A model's own lexicon in a form that loads quickly: sorted words, searched by bisection ───────
# Parsing a large lexicon takes longer than decoding a command, so it is parsed once and cached.

_TABLE_VERSION = 2  # of these arrays, of the reader and of text.words.fold


class _LexiconTable:
    """The entries of the lexicon at `path` that need no phone outside `phones`."""

    def __init__(self, path: Path | None, phones: Sequence[str] | None) -> None:
        if path is None:
            arrays = _pack({})
        else:
            arrays = cached_arrays(
                "lexicon",
                (_TABLE_VERSION, fingerprint(path), phones and sorted(phones)),
                lambda: _pack(read_lexicon(path, phones, skip_misfits=True)),
            )
        self.words = unpack_strings(arrays["words"])
        self.phones = unpack_strings(arrays["phones"])  # those in use
        (self.digest,) = unpack_strings(arrays["digest"])  # equal for equal entries
        self._variants = unpack_strings(arrays["variants"])

    def look_up(self, word: str) -> list[Pronunciation]:
        row = bisect.bisect_left(self.words, word)
        return self._row(row) if row < len(self.words) and self.words[row] == word else []

    def entries(self) -> Iterator[tuple[str, Pronunciation]]:
        return ((word, phones) for row, word in enumerate(self.words) for phones in self._row(row))

    def _row(self, row: int) -> list[Pronunciation]:
        return [tuple(variant.split()) for variant in self._variants[row].split("\t")]


def _pack(lexicon: Lexicon) -> Arrays:
    words = sorted(lexicon)
    variants = ["\t".join(map(" ".join, lexicon[word])) for word in words]
    digest = hashlib.sha256(pack_strings(words + variants).tobytes()).hexdigest()
    return {
        "words": pack_strings(words),
        "variants": pack_strings(variants),
        "phones": pack_strings(sorted(set(" ".join(variants).split()))),
        "digest": pack_strings([digest]),
    }
