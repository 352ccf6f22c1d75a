"""What alphabets and word pieces share: a model's labels as the phones of the one search.

CTC (Graves and others, 2006) gives each frame a label or a blank. Repeats are merged and blanks
dropped, so only a blank can keep two equal labels apart. Labels that differ only in case or
punctuation are one *symbol*, and markers and punctuation count as blanks. A frame's costs are
those of the symbols, then of a space, a blank and a *gap*, which is the cheaper of those two.
"""

import abc
import itertools
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from harpynet.acoustic.ctc.labels import SENTENCE_MARKS, LabelSet
from harpynet.acoustic.scorer import Spike
from harpynet.acoustic.units import LookAhead, Units
from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.text.scripts import is_unspaced
from harpynet.text.words import fold

PAUSE = "_"  # the blank's name as a phone
WORST_COST = 1000.0  # nats, for a label of probability 0; some path must always be left
_ENOUGH_FRAMES = 10  # to tell which column is the blank


class Symbols(abc.ABC):
    """`phone_of_label` has a name from `phones` for each label. `phones` end with a space's and
    the blank's, and the first `n_letters` spell words."""

    closing_frames = 0  # that `costs` adds, in which a space is free

    def __init__(
        self,
        label_set: LabelSet,
        phones: Sequence[str],
        phone_of_label: Sequence[str],
        n_letters: int,
    ) -> None:
        self.labels, self.phones, self._label_set = label_set.names, tuple(phones), label_set
        self.letters = self.phones[:n_letters]
        self._lists_a_blank = PAUSE in phone_of_label
        number = {phone: index for index, phone in enumerate(phones)}
        numbers = np.array([number[phone] for phone in (*phone_of_label, PAUSE)])
        self._by_phone = np.argsort(numbers, kind="stable")
        self._labelled, self._first = np.unique(numbers[self._by_phone], return_index=True)

    @abc.abstractmethod
    def text(self, phones: Sequence[str]) -> str: ...

    @cached_property
    def units(self) -> Units:
        """Unit p is phone p: its label and then a blank, or for a phone that is no letter, a gap.
        Unit phones + p is letter p before itself, which may not skip its blank."""
        n_phones, n_letters = len(self.phones), len(self.letters)
        phones, blank, gap = np.arange(n_phones, dtype=np.int32), n_phones - 1, n_phones
        columns = np.column_stack([phones, np.where(phones < n_letters, blank, gap)])
        columns[blank] = gap
        transitions = np.zeros((2, 2, 3), np.float32)
        transitions[:, 1, 0] = transitions[1, 0, 2] = np.inf
        return Units(
            phones=self.phones,
            silence=blank,
            unit_of=np.broadcast_to(phones[:, None], (4, 1, n_phones, 1)),
            classes=np.zeros_like(phones),
            before_itself=np.where(phones < n_letters, phones + n_phones, phones),
            columns=np.concatenate([columns, columns[:n_letters]], dtype=np.int32),
            matrix=np.repeat(np.array([0, 1], np.int32), [n_phones, n_letters]),
            transitions=transitions,
            look_ahead=LookAhead(
                farthest=16, limit=30, over_blanks=True, this_frame=1.5, next_frame=0.0
            ),
        )

    def costs(self, log_probs: ArrayLike) -> Float32Array:
        """(frames + closing frames, phones + 1) costs."""
        scores = self._with_blank(log_probs)
        n_frames = len(scores)
        costs = np.full((n_frames + self.closing_frames, len(self.phones) + 1), WORST_COST, "f")
        best = np.maximum.reduceat(scores[:, self._by_phone], self._first, axis=1)
        costs[:n_frames, self._labelled] = np.minimum(-best, WORST_COST)
        costs[n_frames:, -3:] = 0
        costs[:, -1] = np.minimum(costs[:, -3], costs[:, -2])
        return costs

    def greedy(self, log_probs: ArrayLike) -> str:
        """The text of each frame's best symbol, which needs no search."""
        best = self.costs(log_probs)[:, :-1].argmin(axis=1).tolist()
        phones = [self.phones[phone] for phone, _ in itertools.groupby(best)]
        return " ".join(self.text([phone for phone in phones if phone != PAUSE]).split())

    def spikes(self, log_probs: ArrayLike) -> list[Spike]:
        """The best labels as the model writes them, if that says more than their symbols do."""
        if not (texts := self._written_texts):
            return []
        best = self._with_blank(log_probs).argmax(axis=1)
        onsets = np.flatnonzero(np.diff(best, prepend=-1)).tolist()
        return [Spike(frame, texts[best[frame]]) for frame in onsets if texts[best[frame]]]

    @cached_property
    def _written_texts(self) -> list[bytes]:
        """A model that has only capitals does not mean them."""
        texts = [text.decode(errors="surrogateescape") for text in self._label_set.texts]
        everything = "".join(texts)
        if everything.isupper():
            texts = [text.lower() for text in texts]
        has_capitals = everything not in (everything.lower(), everything.upper())
        if has_capitals or SENTENCE_MARKS.intersection(everything) or is_unspaced(everything):
            return [*(text.encode(errors="surrogateescape") for text in texts), b""]
        return []

    def _with_blank(self, log_probs: ArrayLike) -> Float32Array:
        """With a last column for an unlisted blank, whether or not there is one."""
        scores = self.checked(log_probs)
        missing = len(scores), len(self.labels) + 1 - scores.shape[1]
        return np.hstack([scores, np.full(missing, -np.inf, np.float32)])

    def checked(self, log_probs: ArrayLike) -> Float32Array:
        try:
            scores = np.asarray(log_probs, np.float32)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"the scores must be a matrix of numbers: {error}") from None
        size = len(self.labels)
        widths = [size] * self._lists_a_blank + [size + 1] * (self._label_set.blank is None)
        if scores.ndim != 2 or scores.shape[1] not in widths:
            wanted = f"{size} labels" if self._lists_a_blank else f"{size} labels and a blank"
            raise InputError(
                f"the scores must be (frames, {wanted}), not {scores.shape}; list a label for "
                f"each column, and say which is the blank ({size} if it is unlisted and last)"
            )
        if not (scores <= 1e-2).all():
            raise InputError(
                "the scores hold NaN or values above 0; give natural-log probabilities "
                "(take the log of probabilities, or the log-softmax of logits)"
            )
        if scores.shape[1] == size:
            return scores
        best = scores.argmax(axis=1)
        if len(best) >= _ENOUGH_FRAMES and (best == 0).mean() > 0.4 and size not in best:
            raise InputError(
                "the scores have a column more than the labels, and the blank seems to be the "
                "first; put '<blank>' before the labels"
            )
        return scores


def symbol_of(text: bytes) -> str:
    """A label's text as the search takes it. Bytes that are no whole character are surrogates."""
    folded = fold(text.decode(errors="surrogateescape"))
    return "".join(" " if c.isspace() else c for c in folded if c.isspace() or is_letter(c))


def is_letter(character: str) -> bool:
    category = unicodedata.category(character)
    return character in "'-" or category[0] in "LMN" or category == "Cs"
