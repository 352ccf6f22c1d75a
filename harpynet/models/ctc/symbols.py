"""What alphabets and word pieces share: a model's labels as the phones of the one search.

CTC (Graves and others, 2006) gives each frame a label or a blank. Repeats are merged and blanks
dropped, so only a blank can keep two equal labels apart. Labels that differ only in case or
punctuation are one *symbol*, whose probability is their sum, and markers and punctuation count as
blanks. A frame's costs are those of the symbols, then of a space, a blank and a *gap*, which is
the cheaper of those two.
"""

import abc
import itertools
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from harpynet.arrays import BoolArray, Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.models.costs import Costs, Narrowed
from harpynet.models.ctc.labels import SENTENCE_MARKS, LabelSet
from harpynet.models.ctc.shortlists import WORST_COST, costs_of, labels_of, pick, shortlists, spread
from harpynet.models.units import LookAhead, UnitKind, Units
from harpynet.text.words import fold, is_unspaced

PAUSE = "_"  # the blank's name as a phone
_ENOUGH_FRAMES = 10  # to tell which column is the blank


class Symbols(abc.ABC):
    """`phone_of_label` has a name from `phones` for each label. `phones` end with a space's and
    the blank's, and the first `n_letters` spell words."""

    kind: UnitKind
    closing_frames = 0  # that follow the last, in which a space is free
    look_ahead = LookAhead(farthest=16, limit=30, this_frame=1.5, next_frame=0.0)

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
        # Two more labels follow the model's: a blank, which it may not list, and a space.
        self.blank, self._space = len(self.labels), len(self.labels) + 1
        names = *phone_of_label, PAUSE, phones[-2]
        self.phone_of_label = np.array([number[phone] for phone in names], np.int32)

    @abc.abstractmethod
    def text(self, phones: Sequence[str]) -> str: ...

    @cached_property
    def units(self) -> Units:
        return self._units_of(self.phones, len(self.letters))

    def _units_of(self, names: tuple[str, ...], n_letters: int) -> Units:
        """Unit p is phone p: its label and then a blank, or for a phone that is no letter, a gap.
        Unit phones + p is letter p before itself, which may not skip its blank."""
        n_phones = len(names)
        phones, blank, gap = np.arange(n_phones, dtype=np.int32), n_phones - 1, n_phones
        columns = np.column_stack([phones, np.where(phones < n_letters, blank, gap)])
        columns[blank] = gap
        transitions = np.zeros((2, 2, 3), np.float32)
        transitions[:, 1, 0] = transitions[1, 0, 2] = np.inf
        return Units(
            phones=names,
            silence=blank,
            unit_of=np.broadcast_to(phones[:, None], (4, 1, n_phones, 1)),
            classes=np.zeros_like(phones),
            before_itself=np.where(phones < n_letters, phones + n_phones, phones),
            columns=np.concatenate([columns, columns[:n_letters]], dtype=np.int32),
            matrix=np.repeat(np.array([0, 1], np.int32), [n_phones, n_letters]),
            transitions=transitions,
            look_ahead=self.look_ahead,
            kind=self.kind,
        )

    def costs(self, log_probs: ArrayLike) -> Float32Array:
        """(frames + closing frames, phones + 1) costs, with no label left out."""
        scores = self.checked(log_probs)
        return self.expand(self.closed(shortlists(scores, scores.shape[1])))

    def closed(self, rows: Float32Array, n_frames: int = 0) -> Float32Array:
        """Shortlists with the closing frames added, and then blanks up to `n_frames`."""
        n_added = max(self.closing_frames, n_frames - len(rows))
        added, k = np.full((n_added, rows.shape[1]), WORST_COST, np.float32), rows.shape[1] // 2
        added[:, :k], added[:, k] = self.blank, 0
        added[: self.closing_frames, 1], added[: self.closing_frames, k + 1] = self._space, 0
        return np.concatenate([rows, added])

    def expand(self, rows: Float32Array) -> Float32Array:
        """From shortlists to (frames, phones + 1) costs."""
        return self._spread(rows, self.phone_of_label, len(self.phones))

    def picked(self, rows: Float32Array, columns: Int32Array) -> tuple[Float32Array, Float32Array]:
        """Some columns of what `expand` gives, and each frame's least cost in all of them."""
        costs, best = np.empty((len(rows), len(columns)), np.float32), np.empty(len(rows), "f")
        scratch = np.full(len(self.phones) + 1, WORST_COST, np.float32)
        pick(rows, self.phone_of_label, len(self.labels), columns, scratch, costs, best)
        return costs, best

    def for_phrases(self, rows: Float32Array) -> Float32Array:
        """The shortlists as a grammar, keywords or a known text are to read them."""
        return rows

    def narrowed(self, blocks: Sequence[Float32Array], beam: float) -> Narrowed:
        """Over the phones that come within the beam of the best in some frame."""
        rows, n_phones = np.concatenate(blocks), len(self.phones)
        within_reach = labels_of(rows)[costs_of(rows) - costs_of(rows)[:, :1] < beam]
        phones = np.union1d(self.phone_of_label[within_reach], [n_phones - 2, n_phones - 1])
        numbers = np.zeros(n_phones, np.int32)
        numbers[phones] = np.arange(1, len(phones) + 1)
        names = "", *(self.phones[phone] for phone in phones.tolist())
        units = self._units_of(names, len(names) - (n_phones - len(self.letters)))
        costs = self._spread(rows, numbers[self.phone_of_label], len(names))
        costs[:, 0] = WORST_COST
        return Narrowed(phones, units, Costs([costs]))

    def _spread(self, rows: Float32Array, columns: Int32Array, n_phones: int) -> Float32Array:
        costs = np.empty((len(rows), n_phones + 1), np.float32)
        spread(rows, columns, len(self.labels), costs)
        costs[:, -1] = np.minimum(costs[:, -3], costs[:, -2])
        return costs

    def is_letter(self, labels: Int32Array) -> BoolArray:
        """A mark counts as a space or a blank, which are the last two phones."""
        return self.phone_of_label[labels] < len(self.phones) - 2

    def greedy(self, log_probs: ArrayLike) -> str:
        """The text of each frame's best label, which needs no search."""
        return self.greedy_text(shortlists(self.checked(log_probs), 1))

    def greedy_text(self, rows: Float32Array) -> str:
        texts = self.written_texts or self._symbol_texts
        text = b"".join(texts[label] for label, _ in itertools.groupby(labels_of(rows)[:, 0]))
        return " ".join(unicodedata.normalize("NFC", text.decode(errors="replace")).split())

    @cached_property
    def written_texts(self) -> list[bytes]:
        """What each label writes, if that says more than their symbols do. A model that has only
        capitals does not mean them."""
        texts = [text.decode(errors="surrogateescape") for text in self._label_set.texts]
        everything = "".join(texts)
        if everything.isupper():
            texts = [text.lower() for text in texts]
        has_capitals = everything not in (everything.lower(), everything.upper())
        if has_capitals or SENTENCE_MARKS.intersection(everything) or is_unspaced(everything):
            return [text.encode(errors="surrogateescape") for text in (*texts, "", " ")]
        return []

    @property
    def _symbol_texts(self) -> list[bytes]:
        texts = *map(symbol_of, self._label_set.texts), "", " "
        return [text.encode(errors="surrogateescape") for text in texts]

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
        if not scores.max(initial=0) <= 1e-2:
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
    if folded.lstrip(" ").isalnum():  # nearly every label, and far quicker
        return folded
    return "".join(" " if c.isspace() else c for c in folded if c.isspace() or is_letter(c))


def is_letter(character: str) -> bool:
    category = unicodedata.category(character)
    return character in "'-" or category[0] in "LMN" or category == "Cs"
