"""Word pieces of a model that writes numbers in digits, as a grammar or a known text needs them.

Dictation searches letters alone, and reads the marks afterwards. Phrases cannot: "1.5" would be
"15", and "$5" would be "5%". So for them the signs, and the marks inside a number, are symbols too.
A hyphen between words is a space, since "twenty-five" and "12-ounce" are two words each.
"""

import functools
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.lexicon.reader import Pronunciation
from harpynet.models.ctc.labels import Labels, LabelSet
from harpynet.models.ctc.pieces import WordPieces
from harpynet.models.ctc.shortlists import costs_of, labels_of
from harpynet.models.ctc.speller import PieceSpeller
from harpynet.models.ctc.symbols import is_letter
from harpynet.models.units import name_of
from harpynet.text.figures import Figures
from harpynet.text.number_words import ENGLISH, NUMBER_WORDS
from harpynet.text.words import fold

SIGNS = "%°€$£"
CUTS_OF_A_FIGURE = 4  # and one for a long number, since there are thousands of those
WITHOUT_MARK = 50.0  # nats for reading a number without a mark that the model wrote in it
_DIFFERS = re.compile(rf"[{SIGNS}]|^-|^ ?\d*[.,:]\d*$")
_NUMBER_MARK = re.compile(r"[.,:](?=\d)")


class FigurePieces(WordPieces):
    def __init__(self, labels: Labels, blank: int) -> None:
        super().__init__(labels, blank)
        # Each label that differs gets two more: as it is before a digit, and as it is elsewhere.
        n_labels, differing = len(self.phone_of_label), list(self._phrase_symbols)
        self._relabelled = np.tile(np.arange(n_labels, dtype=np.float32), (2, 1))
        self._relabelled[:, differing] = n_labels + np.arange(2 * len(differing)).reshape(-1, 2).T
        self._ends_in_mark = np.zeros(n_labels, bool)
        for label, (_, before_digit) in self._phrase_symbols.items():
            self._ends_in_mark[label] = before_digit.endswith((b".", b",", b":"))
        number = {phone: index for index, phone in enumerate(self.phones)}
        symbols = (symbol for pair in self._phrase_symbols.values() for symbol in pair)
        phones = [number[name_of(symbol) or self.phones[-1]] for symbol in symbols]
        self.phone_of_label = np.append(self.phone_of_label, np.array(phones, np.int32))

    def _more_texts(self, label_set: LabelSet) -> Sequence[bytes]:
        texts = (text.decode(errors="replace") for text in label_set.texts)
        self._phrase_symbols = {
            label: (_symbol(text, before_digit=False), _symbol(text, before_digit=True))
            for label, text in enumerate(texts)
            if _DIFFERS.search(text)
        }
        return [symbol for pair in self._phrase_symbols.values() for symbol in pair]

    def for_phrases(self, rows: Float32Array) -> Float32Array:
        labels, texts = labels_of(rows), (*self._label_set.texts, b"", b"")
        best, is_before_digit = labels[:, 0].tolist(), np.zeros((len(rows), 1), int)
        for frame in range(len(rows) - 1, 0, -1):
            text = texts[best[frame]]
            is_spike = text and best[frame] != best[frame - 1]
            is_before_digit[frame - 1] = text[:1].isdigit() if is_spike else is_before_digit[frame]
        is_mark = self._ends_in_mark[labels[:, 0]] & (is_before_digit[:, 0] == 1)
        costs = costs_of(rows).copy()
        costs[is_mark, 1:] = WITHOUT_MARK
        return np.hstack([self._relabelled[is_before_digit, labels], costs])


def _symbol(text: str, before_digit: bool) -> bytes:
    text = fold(text) + "0" * before_digit
    text = re.sub(r"^-(?![-\d])", " ", text)
    kept = (
        character
        for at, character in enumerate(text)
        if character in f" {SIGNS}" or is_letter(character) or _NUMBER_MARK.match(text, at)
    )
    return re.sub(" +", " ", "".join(kept)).removesuffix("0" * before_digit).encode()


class FigureSpeller(PieceSpeller):
    """That of dictation, which can give the one for phrases."""

    def for_phrases(self, language: str | None) -> Pronouncer:
        known = language if language in NUMBER_WORDS else ENGLISH
        return _phrase_speller(self._pieces, self._extras, known, self.key)


@functools.lru_cache(maxsize=4)
def _phrase_speller(
    pieces: WordPieces, extras: Sequence[Path], language: str, _key: str
) -> Pronouncer:
    """The key changes with the contents of the `extras`."""
    return _PhraseSpeller(pieces, extras, language)


class _PhraseSpeller(FigureSpeller):
    def __init__(self, pieces: WordPieces, extras: Sequence[Path], language: str) -> None:
        super().__init__(pieces, extras, pieces.more_texts, language)
        runs = (run for text in pieces.texts for run in re.findall(rb"\d{2,}", text))
        self._runs = sorted({run.decode() for run in runs})

    def figures(self, vocabulary: Collection[str]) -> Figures:
        return Figures(vocabulary, self._language, self._runs)

    def pronounce_figure(self, text: str) -> list[Pronunciation]:
        texts = [text, text.lstrip()] if self._language == "ja" else [text]
        most = 1 if re.search(r"\d{4}", text) else CUTS_OF_A_FIGURE
        cuts = (cut for one in texts for cut in self._segmenter.likeliest(one, most))
        return [tuple(map(self._names.__getitem__, cut)) for cut in cuts]

    def _texts(self, word: str) -> list[str]:
        """A word in figures may be written in other figures: "$5" as "5 dollars"."""
        texts = super()._texts(word)
        if not texts or word.isalpha():
            return texts
        others = [re.sub(r"(?<=\d):(?=\d\d)", ".", word), re.sub(r"(?<=\d)-(?=\D)", " ", word)]
        point, comma = ".," if self._language in (ENGLISH, "ja") else ",."
        if re.fullmatch(r"[1-9]\d{3,14}", word):
            others.append(f"{int(word):,}".replace(",", comma))
        elif re.fullmatch(rf"[1-9]\d?\d?([{comma}]\d{{3}})+", word):
            others.append(word.replace(comma, ""))
        elif re.fullmatch(r"\d+\.\d+", word):
            others.append(word.replace(".", point))
        for sign, names in NUMBER_WORDS[self._language].signs.items():
            if (amount := word.strip(sign)) != word:
                others += [f"{amount} {name}" for name in (*names, sign)]
        return list(dict.fromkeys([*texts, *others]))

    def _as_symbols(self, text: str) -> str:
        """Only in a number does a mark count."""
        return super()._as_symbols(re.sub(r"[.,:](?!\d)", "", text))
