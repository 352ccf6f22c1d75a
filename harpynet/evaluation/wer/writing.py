"""Errors of capitals and punctuation. They are counted apart, and are no part of the WER.

Both are read from the words that the two sides share. Capitals are compared in those words, and
punctuation in the gaps between them, so a wrong word does not count a second time.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from harpynet.evaluation.wer.alignment import align_words
from harpynet.evaluation.wer.readings import is_mixed_case
from harpynet.text.words import by_character, fold, word_spans
from harpynet.text.written import is_short_form

_MARKS = dict(zip(".,?!;:。，、？！；：،؟।", ".,?!;:.,,?!;:,?.", strict=True)) | {"…": "."}
_ANY_MARK = re.compile(f"[{''.join(_MARKS)}]")
_SAMPLE = 200  # texts, by which a side is told to have capitals or punctuation


class Rate(NamedTuple):
    """So many `errors` in a `total` of words or marks."""

    errors: int
    total: int

    @property
    def rate(self) -> float:
        return self.errors / max(self.total, 1)

    def to_dict(self) -> dict[str, Any]:
        return {"rate": self.rate, **self._asdict()}


class Writing(NamedTuple):
    """Each is None unless both sides have such a thing."""

    capitals: Rate | None = None  # shared words that differ in case
    punctuation: Rate | None = None  # wrong, missing and extra marks, in the references' marks


def writing_errors(pairs: Collection[tuple[str, str]]) -> Writing:
    """Of references and their hypotheses."""
    sides = list(zip(*pairs, strict=True))
    has_capitals = bool(sides) and all(_many(side, is_mixed_case) for side in sides)
    has_marks = bool(sides) and all(_many(side, _has_marks) for side in sides)
    if not (has_capitals or has_marks):
        return Writing()
    counts = (_compared(reference, hypothesis) for reference, hypothesis in pairs)
    miscased, shared, mispunctuated, marks = map(sum, zip(*counts, strict=True))
    return Writing(
        Rate(miscased, shared) if has_capitals else None,
        Rate(mispunctuated, marks) if has_marks else None,
    )


def _many(texts: Sequence[str], has: Callable[[str], bool]) -> bool:
    """A stray name or full stop does not make a side one that writes them."""
    sample = [text[:2000] for text in texts[:: 1 + len(texts) // _SAMPLE] if text.strip()]
    return 4 * sum(map(has, sample)) > len(sample)


def _has_marks(text: str) -> bool:
    return bool(_ANY_MARK.search(text)) and any(_words_and_marks(text)[1])


def _compared(reference: str, hypothesis: str) -> tuple[int, int, int, int]:
    """Wrong capitals, shared words, wrong marks, and the reference's marks."""
    (said, said_marks), (heard, heard_marks) = map(_words_and_marks, (reference, hypothesis))
    miscased = shared = mispunctuated = i = j = 0
    wanted = found = ""  # the marks since the last shared word
    for pair in align_words(list(map(fold, said)), list(map(fold, heard))).pairs():
        if pair.kind == "correct":
            if said[i] != heard[j]:
                miscased += list(map(str.isupper, said[i])) != list(map(str.isupper, heard[j]))
            shared += 1
            mispunctuated += Levenshtein.distance(wanted, found)
            wanted = found = ""
        if pair.reference is not None:
            wanted += said_marks[i]
            i += 1
        if pair.hypothesis is not None:
            found += heard_marks[j]
            j += 1
    mispunctuated += Levenshtein.distance(wanted, found)
    return miscased, shared, mispunctuated, sum(map(len, said_marks))


def _words_and_marks(text: str) -> tuple[list[str], list[str]]:
    """The words as they are written, and the mark after each, if it has one."""
    words, marks = list[str](), list[str]()

    def note(between: str) -> None:
        if words and between:
            if between[0] == "." and is_short_form(words[-1]):  # as in "Mr."
                between = between[1:]
            if mark := _ANY_MARK.search(between):
                marks[-1] = marks[-1] or _MARKS[mark[0]]

    for token in text.replace("-", " ").split():
        if token.isascii() and token.isalnum():  # as most are
            words.append(token)
            marks.append("")
            continue
        done = 0
        for start, end in word_spans(token):
            note(token[done:start])
            units = [token[start:end]] if token.isascii() else by_character([token[start:end]])
            words += units
            marks += [""] * len(units)
            done = end
        note(token[done:])
    return words, marks
