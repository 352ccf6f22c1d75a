"""Reads and writes lexicons in CMUdict and Kaldi form: a word and its phones on each line."""

import logging
import re
from collections.abc import Sequence

from harpynet.errors import InputError
from harpynet.storage.files import LEXICON, PathLike, read_text
from harpynet.text.words import fold

Pronunciation = tuple[str, ...]
Lexicon = dict[str, list[Pronunciation]]

# Entries for silence, noises and unknown words, which toolkits need and nobody says.
FILLER = re.compile(r"<.*>|\[.*\]|\{.*\}|\+\+.*\+\+|!?sil|!silence", re.IGNORECASE)

_COMMENT = re.compile(r"(?<!\S)(?:;;|#(?!\d)|(?<=[ \t])#).*")  # a line may start with the word #1
_WORD_SUFFIX = re.compile(r"(?<=\S) ?\(\d+\):?$|(?<=\w):$")  # as in "read(2)" and "read:"
_NUMBER = re.compile(r"(?:\d+\.\d*|\.\d+|[01]|\d(?=e))(?:e[-+]?\d+)?", re.IGNORECASE)
# The comma of "1,000" is part of the word.
_SPREADSHEET_ROW = re.compile(
    r'(?:"(?P<quoted>[^"]+)"|(?P<bare>(?:[^\s,;]|(?<=\d),(?=\d++(?!\.)))++)) *[,;](?P<rest>.*)'
)
_QUOTED_CELL = re.compile(r'^"([^"\s][^"]*)"$')
_HEADER = re.compile(r"words? (?:pronunciation|phoneme|phone)s?", re.IGNORECASE)
_POSITION = re.compile(r"(?<=.)_[BIES]$")  # in its word, as Kaldi marks a phone
_STRESSED_VOWEL = re.compile(r"(?:A[AEHOWXY]|AXR|E[HRY]|I[HXY]|O[WY]|U[HWX])[012]", re.IGNORECASE)


def read_lexicon(
    path: PathLike, phones: Sequence[str] | None = None, *, skip_misfits: bool = False
) -> Lexicon:
    """Each folded word's distinct pronunciations, in the order of the file.

    Phones are spelled as in `phones`, the model's set. An entry with any other phone is an
    error, or with `skip_misfits` is left out, as a filler's always is. Without `phones`, all are
    taken as written, except that ARPAbet vowels lose their stress digits.
    """
    spelling = _PhoneSpelling(phones)
    known = spelling.known
    lexicon: Lexicon = {}
    for number, line in enumerate(_COMMENT.sub("", read_text(path, LEXICON)).split("\n"), 1):
        if not (fields := _fields(line, spelling)):
            continue
        if not lexicon and _HEADER.fullmatch(" ".join(fields)):
            continue
        word, first = fields[0], 1
        # Kaldi's probabilities of the pronunciation and of silence around it come first.
        while (
            first < len(fields) and fields[first] not in known and _NUMBER.fullmatch(fields[first])
        ):
            first += 1
        written = fields[first:]
        if written[1:] and written[0] == word and _POSITION.search(written[1]):
            del written[0]  # Kaldi's align_lexicon.txt has each word twice
        pronunciation = tuple([spelling[phone] for phone in written])
        if pronunciation and "" not in pronunciation:
            lexicon.setdefault(fold(_WORD_SUFFIX.sub("", word)), []).append(pronunciation)
        elif not skip_misfits and not _is_filler_entry(word, written):
            if written:
                fault = f"has the phone {written[pronunciation.index('')]!r}, which the model lacks"
                remedy = f"choose from {' '.join(phones or ())}"
            else:
                fault, remedy = "has no phones", "write them after the word"
            raise InputError(
                f"{path}:{number}: {word!r} {fault}; {remedy}, or start a comment with #"
            )
    if not lexicon and not skip_misfits:
        logging.getLogger(__name__).warning("%s: holds no pronunciations", path)
    for variants in lexicon.values():
        if len(variants) > 1:
            variants[:] = dict.fromkeys(variants)
    return lexicon


def _is_filler_entry(word: str, phones: Sequence[str]) -> bool:
    return len(phones) == 1 and bool(FILLER.fullmatch(word))


def format_entries(word: str, variants: Sequence[Pronunciation], note: str = "") -> list[str]:
    """Lines in CMUdict form that `read_lexicon` reads back."""
    name = " ".join(word.split())
    gap = "\t" if re.search("[ ,;]", name) else " "
    comment = f"  # {note}" if note else ""
    return [
        f"{name}{f'({number})' if number > 1 else ''}{gap}{' '.join(phones)}{comment}"
        for number, phones in enumerate(variants, 1)
    ]


def _fields(line: str, spelling: "_PhoneSpelling") -> list[str]:
    """The word of a line, and then its other columns and phones."""
    if "\t" in (line := line.strip()):  # only a tab can end a word that has spaces in it
        word, *cells = (_QUOTED_CELL.sub(r"\1", cell) for cell in line.split("\t"))
        parts = word.split()
        if len(parts) == 1 or not ("." in parts[1] and _NUMBER.fullmatch(parts[1])):
            return [" ".join(parts), *" ".join(cells).split()]
    elif "," in line or ";" in line:  # perhaps a row of a spreadsheet
        if not line.strip(",; "):
            return []
        row = _SPREADSHEET_ROW.fullmatch(line)
        if row and not any(mark in phone for phone in spelling.known for mark in ",;"):
            return [row["quoted"] or row["bare"], *re.sub('[",;]', " ", row["rest"]).split()]
    return line.split()


class _PhoneSpelling(dict[str, str]):
    """Maps a phone as written to the model's name for it, or to "" if the model has none."""

    def __init__(self, phones: Sequence[str] | None) -> None:
        self.known = frozenset(phones or ())
        self._takes_any = phones is None

    def __missing__(self, written: str) -> str:
        self[written] = self._match(written)
        return self[written]

    def _match(self, written: str) -> str:
        if self._takes_any:
            return written[:-1] if _STRESSED_VOWEL.fullmatch(written) else written
        plain = _POSITION.sub("", written)
        # Kaldi's noises SPN and NSN are Sphinx's +SPN+ and +NSN+.
        for name in (written, plain, re.sub("[012]$", "", plain), f"+{plain}+"):
            if name in self.known:
                return name
            alike = [phone for phone in self.known if phone.lower() == name.lower()]
            if len(alike) == 1:
                return alike[0]
        return ""
