"""Reads a CTC model's labels, as toolkits list them, into the text that each one writes.

    characters      c  a  t  |          SentencePiece   ▁ca  t        WordPiece   ca  ##t
    subword-nmt     ca@@  t             byte-level BPE  Ġca  t        GPT-1's     ca  t</w>

A text is bytes of UTF-8, since a label may be part of a character, with a space for a word's edge.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real

from harpynet.errors import InputError
from harpynet.text.words import is_unspaced

Labels = Sequence[str] | Mapping[str, int]

SENTENCE_MARKS = frozenset(".,?!:;。，、？！")
_DELIMITERS = "|", " ", "<space>"
_MARKER = re.compile(r"<.*>|\[.*\]|")  # <unk>, [PAD] or nothing
_BLANK = re.compile(r"[<\[](pad|(ctc.)?blank|blk|b|eps(ilon)?)[>\]]|", re.IGNORECASE)
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")  # SentencePiece's fallback
# Byte-level BPE writes a printable byte as itself, and the others as the characters from U+0100.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {256 + n: byte for n, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))}


class LabelSet:
    """`labels` names each column of a model's output, or maps each name to its column. `blank`
    and `delimiter` are labels or column numbers, for when they are not evident. The blank may
    also be unlisted, in a column after the last label's.
    """

    def __init__(
        self, labels: Labels, blank: int | str | None = None, delimiter: int | str | None = None
    ) -> None:
        self.names = names = _by_column(labels)
        self.blank = self._blank_column(blank)  # None if no label is known to be the blank
        given = None if delimiter is None else self._column(delimiter, "word delimiter")
        delimiters = [c for c, name in enumerate(names) if name in _DELIMITERS]
        if self.blank is not None and [self.blank] == (delimiters if given is None else [given]):
            raise InputError(f"the blank and the word delimiter are both {names[self.blank]!r}")

        written = [
            name
            for column, name in enumerate(names)
            if column not in (self.blank, given) and not _MARKER.fullmatch(name)
        ]
        has_delimiter = given is not None or bool(delimiters)
        self.are_characters = all(len(unicodedata.normalize("NFC", name)) == 1 for name in written)
        read = _plain if has_delimiter and self.are_characters else _convention(written)
        self.is_delimited = has_delimiter and read is _plain
        self.first_word_is_bare = read in (_plain, _byte_level)  # no space comes before it
        self.texts = tuple(
            b"" if column == self.blank else b" " if column == given else _text(name, read)
            for column, name in enumerate(names)
        )
        if not any(b" " in text for text in self.texts) and not is_unspaced("".join(written)):
            raise InputError(
                "the labels have no word delimiter, such as | or ▁; say which one it is"
            )

    def _blank_column(self, blank: int | str | None) -> int | None:
        if blank is None:
            return _evident_blank(self.names)
        last = self.names[-1]
        is_speech = last in ("'", " ") or "▁" in last or (last.isascii() and last.isalpha())
        if blank == len(self.names) or (blank == -1 and is_speech and last.lower() != "blank"):
            return None
        return self._column(blank, "blank")

    def _column(self, label: int | str, role: str) -> int:
        if isinstance(label, str) and label in self.names:
            return self.names.index(label)
        if isinstance(label, Integral) and -len(self.names) <= int(label) < len(self.names):
            return int(label) % len(self.names)
        raise InputError(f"the labels have no {role} {label!r}; say which one it is")


def _by_column(labels: Labels) -> tuple[str, ...]:
    if not len(labels) or not all(isinstance(label, str) for label in labels):
        raise InputError("the labels must be strings, one for each column of the scores")
    if halved := next(filter(_HALF_CHARACTER.search, labels), None):
        raise InputError(f"the label {halved[:40]!r} holds half a character; correct it")
    if not isinstance(labels, Mapping):
        return tuple(labels)
    columns = {column for column in labels.values() if isinstance(column, Real)}
    if columns != set(range(len(labels))):
        raise InputError(f"the labels must be mapped to the columns 0 to {len(labels) - 1}")
    return tuple(sorted(labels, key=labels.__getitem__))


def _evident_blank(names: Sequence[str]) -> int | None:
    """One that is named so, or else a first or last label that is no part of any text."""
    are_pieces = sum(len(name) > 1 and not _MARKER.fullmatch(name) for name in names) > 1
    first, last = names[0], names[-1]
    is_sign = len(first) == 1 and not first.isalnum() and first not in {*"' |▁", *SENTENCE_MARKS}
    is_name = len(first) > 1 and not are_pieces and first.isascii() and first.isalpha()
    named = [column for column, name in enumerate(names) if _BLANK.fullmatch(name)]
    if not are_pieces and (is_sign or is_name):
        return 0
    if named or "_" in names:
        return named[0] if named else names.index("_")
    return len(names) - 1 if last in tuple("*^#~%") and not are_pieces else None


def _text(name: str, read: Callable[[str], bytes]) -> bytes:
    if byte := _BYTE.fullmatch(name):
        return bytes.fromhex(byte[1])
    return b"" if _MARKER.fullmatch(name) and name not in ("<space>", "</w>") else read(name)


def _convention(names: Sequence[str]) -> Callable[[str], bytes]:
    """How these labels mark the edges of words."""
    pieces = [name for name in names if len(name) > 1]
    if any("▁" in name for name in names):
        return lambda name: name.replace("▁", " ").encode()
    if any(piece.startswith("Ġ") for piece in pieces):
        return _byte_level
    if any(piece.endswith("</w>") for piece in pieces):
        return lambda name: name.replace("</w>", " ").encode()
    if any(piece.endswith("@@") for piece in pieces):
        return lambda name: (name[:-2] if name.endswith("@@") else f"{name} ").encode()
    if any(piece.startswith("##") for piece in pieces):
        return lambda name: (name[2:] if name.startswith("##") else f" {name}").encode()
    return _plain


def _plain(name: str) -> bytes:
    return b" " if name in _DELIMITERS or name.isspace() else name.encode()


def _byte_level(name: str) -> bytes:
    return name.translate(_BYTE_OF).encode("latin-1", "ignore")
