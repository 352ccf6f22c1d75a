"""Reads words off a path: each arc is a word, or, where units are letters, maybe part of one."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from harpynet.arrays import Float64Array, Int64Array
from harpynet.language.figure_arcs import words_in
from harpynet.models.units import text_of
from harpynet.network.network import Network, first_place
from harpynet.network.open_vocabulary import is_letter_piece, joined_pieces, letters_of
from harpynet.search.hypothesis import Hypothesis, Span, Step
from harpynet.search.lattice import Lattice
from harpynet.search.phone_loop import GreedyPath, PhoneLoop

LETTER_CENTISECONDS = 4  # what a letter counts for in a word's length
LETTER_SECONDS = 0.06  # that a word's last piece is taken to last for each of its letters
MOST_REPEATS = 1000  # paths in a row with no new text, after which no more are looked for


class Readout(Protocol):
    def words(self, path: Hypothesis) -> Sequence[tuple[Span, slice]]:
        """Each word, and the steps of the path's route that make it."""
        ...

    def text(self, path: Hypothesis) -> str: ...

    def hypotheses(self, lattice: Lattice) -> Iterator[Hypothesis]:
        """The best path of each text, best first."""
        ...

    def lengths(self, path: Hypothesis) -> Float64Array:
        """How much speech each step of the route stands for, in hundredths of a second."""
        ...

    def baseline(self) -> PhoneLoop | GreedyPath:
        """A new count of what the audio costs when anything may be said."""
        ...


def readout_for(network: Network, frame_seconds: float) -> Readout:
    if network.unit_kind == "pieces":
        return PieceWords(network, frame_seconds)
    if network.unit_kind == "letters":
        return SpelledWords(network)
    return PronouncedWords(network, frame_seconds)


class PronouncedWords:
    def __init__(self, network: Network, frame_seconds: float) -> None:
        self._network, self._centiseconds = network, round(100 * frame_seconds, 6)

    def words(self, path: Hypothesis) -> Sequence[tuple[Span, slice]]:
        return [(word, slice(step, step + 1)) for step, word in enumerate(path.words)]

    def text(self, path: Hypothesis) -> str:
        return path.text

    def hypotheses(self, lattice: Lattice) -> Iterator[Hypothesis]:
        return lattice.hypotheses()

    def lengths(self, path: Hypothesis) -> Float64Array:
        return self._centiseconds * np.array([word.end - word.start for word in path.words])

    def baseline(self) -> PhoneLoop:
        return PhoneLoop(self._network)


class SpelledWords:
    """A word that the n-gram lacks is many steps, a letter each (network/open_vocabulary.py)."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def words(self, path: Hypothesis) -> Sequence[tuple[Span, slice]]:
        return list(whole_words(path))

    def text(self, path: Hypothesis) -> str:
        return joined_pieces(path.text)

    def hypotheses(self, lattice: Lattice) -> Iterator[Hypothesis]:
        """Any word can be spelled out as well, so one text has many paths."""
        seen, repeats = set(), 0
        for path in lattice.hypotheses(letters_of):
            text = self.text(path)
            repeats = repeats + 1 if text in seen else 0
            if not repeats:
                seen.add(text)
                yield path
            elif repeats == MOST_REPEATS:
                return

    def lengths(self, path: Hypothesis) -> Float64Array:
        """By its letters. Blanks are free, so a word forced on noise can last as long as it."""
        return LETTER_CENTISECONDS * count_phones(self._network, path).astype(np.float64)

    def baseline(self) -> GreedyPath:
        return GreedyPath()


class PieceWords(SpelledWords):
    """No delimiter marks a word's end, and the blanks after it may be speech or silence."""

    def __init__(self, network: Network, frame_seconds: float) -> None:
        super().__init__(network)
        self._frame_seconds = frame_seconds

    def words(self, path: Hypothesis) -> Sequence[tuple[Span, slice]]:
        found, starts = [], [*(span.start for span in path.words), path.n_frames]
        for span, steps in whole_words(path):
            end = span.end + self._frames(path.route[steps.stop - 1])
            if (said := words_in(span.label)) != [span.label]:  # a figure has few letters
                seconds = LETTER_SECONDS * len("".join(said))
                end = max(end, span.start + round(seconds / self._frame_seconds))
            found.append((span._replace(end=min(end, starts[steps.stop])), steps))
        return found

    def text(self, path: Hypothesis) -> str:
        return joined_pieces(" ".join(word for span in path.words for word in words_in(span.label)))

    def lengths(self, path: Hypothesis) -> Float64Array:
        counts = zip(path.route, count_phones(self._network, path).tolist(), strict=True)
        letters = [len(self._text(step, n_pieces)) for step, n_pieces in counts]
        return LETTER_CENTISECONDS * np.array(letters, np.float64)

    def _frames(self, step: Step) -> int:
        """That the step's last piece lasts."""
        return max(1, round(LETTER_SECONDS * len(self._text(step, 1)) / self._frame_seconds))

    def _text(self, step: Step, n_pieces: int) -> str:
        """Of the step's last pieces."""
        phones = self._network.tables.spelling[step.spelling + 1 - n_pieces : step.spelling + 1]
        return text_of("".join(self._network.phones[phone] for phone in phones))


def count_phones(network: Network, path: Hypothesis) -> Int64Array:
    """Of each step of the route."""
    lasts = [step.spelling for step in path.route]
    return np.array([last + 1 - first_place(network.tables, last) for last in lasts])


def whole_words(path: Hypothesis) -> Iterator[tuple[Span, slice]]:
    """Each word, up to its delimiter or last piece, and the steps of the path that spell it."""
    first = 0
    for last, step in enumerate(path.route):
        text, start, _ = path.words[last]
        if not is_letter_piece(text):
            if first < last:
                text = " ".join(span.label for span in path.words[first : last + 1])
                start = path.words[first].start
            yield Span(joined_pieces(text), start, step.frame), slice(first, last + 1)
            first = last + 1
