"""How a grammar's words are written: what that says about their sound, which folding would lose,
and which typed texts match them.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from harpynet.text.spoken import say_amount, spelled_out, spoken_forms
from harpynet.text.words import by_character, fold, is_unspaced, split_words, without_accents

# Two to six capitals, alone or as a part of a word, perhaps with an ending: LED, LEDs, LED-strip.
_CAPITALS = re.compile(r"(?<![^\W\d_])(?<!['’])([A-Z]{2,6})(['’][sS]|s)?(?![^\W\d_]|['’])")


def written_words(text: str) -> list[str]:
    """As `split_words`, but they keep their case, and a number keeps its '#'."""
    words = []
    for token in text.split():
        if token.isascii() and token.isalnum():
            words.append(token)
            continue
        folded, end = fold(token), 0
        for word in split_words(token):
            start = folded.index(word, end)
            is_numbered = word[0].isdecimal() and folded[end:start].endswith("#")
            end = start + len(word)
            place = slice(start - is_numbered, end)
            words.append(token[place] if fold(token[place]) == folded[place] else folded[place])
    return words


def spelled_capitals(words: Collection[str]) -> dict[str, list[str]]:
    """For each folded word that was written with capitals, the words that spell those out.

    Where all is in capitals they mean nothing.
    """
    if all(word == word.upper() for word in words):
        return {}
    return {fold(word): _spelled(word) for word in sorted(filter(_CAPITALS.search, words))}


def _spelled(word: str) -> list[str]:
    parts, end = [], 0
    for run in _CAPITALS.finditer(word):
        parts += [*split_words(word[end : run.start()]), *spelled_out(run[1].lower())]
        parts[-1] += "'s" if run[2] else ""  # a plural sounds like a possessive
        end = run.end()
    return parts + split_words(word[end:])


# ── Lets typed text meet a grammar's words wherever the two are spoken alike ──────────────────────
# "Twenty-one", "twenty one" and "21" all match each other. The text becomes a lattice of the ways
# to say its words, and gains an edge for each grammar word that a stretch of the lattice spells
# out.

_Form = tuple[str, ...]
_LATE_HOUR = re.compile(r"(1[3-9]|2[0-3]|0?0):[0-5][0-9]")


class SpokenIndex:
    """The grammar's words that are not spoken as they are written, by how they are spoken."""

    def __init__(
        self, words: Iterable[str], spelled: Mapping[str, Sequence[str]], language: str
    ) -> None:
        self._language = language
        self._written: dict[_Form, list[str]] = {}  # a form's beginnings are here too
        for word in words:
            letters = [tuple(p.replace(".", "") for p in spelled[word])] if word in spelled else []
            for form in _other_forms(word, language) + letters:
                for length in range(1, len(form) + 1):
                    self._written.setdefault(form[:length], [])
                self._written[form].append(word)

    def lattice(
        self, words: Sequence[str], keep_hours: bool = False
    ) -> tuple[list[list[tuple[str, int]]], list[int]]:
        """The lattice of the typed `words`, and its node before each word and after the last.

        With `keep_hours`, 19:30 is not "seven thirty", which would lose the half of the day.
        """
        lattice: list[list[tuple[str, int]]] = [[]]
        boundaries = [0]
        for word in words:
            forms = [(word,), *_other_forms(word, self._language)]
            if keep_hours and (time := _LATE_HOUR.fullmatch(word)):
                hour = tuple(say_amount(int(time[1]), self._language)[0].split())
                forms[1:] = [
                    f for f in forms if f[: len(hour)] == hour and "past" not in f and "to" not in f
                ]
            end = len(lattice) + sum(len(form) - 1 for form in forms)
            for *leading, last in forms:
                node = boundaries[-1]
                for part in leading:
                    lattice[node].append((part, len(lattice)))
                    node = len(lattice)
                    lattice.append([])
                lattice[node].append((last, end))
            lattice.append([])
            boundaries.append(end)
        for start, edges in enumerate(lattice):
            stretches: list[tuple[_Form, int]] = [((), start)]
            for form, node in stretches:
                longer = (((*form, word), later) for word, later in lattice[node])
                stretches += [stretch for stretch in longer if stretch[0] in self._written]
            edges += [(word, node) for form, node in stretches[1:] for word in self._written[form]]
        return lattice, boundaries


def _other_forms(word: str, language: str) -> list[_Form]:
    if word.isascii() and word.isalpha():
        return []
    # The name of a letter is spoken as "b." but typed as "b".
    forms = [
        tuple(part.removesuffix(".") for part in form) for form in spoken_forms(word, language)
    ]
    forms.append((without_accents(word),))
    if is_unspaced(word):  # nothing shows where such a text's words end
        forms += [tuple(by_character([*form])) for form in forms]
    return [form for form in dict.fromkeys(forms) if form and form != (word,)]
