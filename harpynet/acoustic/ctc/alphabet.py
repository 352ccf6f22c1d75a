"""A character CTC model's labels as HMM units, so that the one search can decode it.

CTC (Graves and others, 2006) gives each frame a label or a blank. Repeats are merged and blanks
dropped, so only a blank can keep two equal letters apart. Letters take the place of phones:

    letter      (a)-->(blank)-->     Each state may repeat. The blank may be skipped,
    delimiter   (|)-->(gap)---->     unless the next letter is the same one.
    pause       (gap)---------->     A gap is the cheaper of a blank and a delimiter.

Every word ends with the delimiter, and transitions are free. So a sentence costs exactly what
the best string of labels that spells it costs.
"""

import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from harpynet.acoustic.units import MAX_PHONES, LookAhead, Units
from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.text.words import fold

DELIMITER, PAUSE = "|", "_"  # their names as phones
WORST_COST = 1000.0  # nats, for a label of probability 0; some path must always be left
Labels = Sequence[str] | Mapping[str, int]
_MARKER = re.compile(r"<.*>|\[.*\]|")  # <unk>, [PAD] or nothing


class Alphabet:
    """`labels` names each column of a model's output, or maps each name to its column. `blank`
    and `delimiter` are labels or column numbers. By default the blank is the first label, unless
    that is a letter or the delimiter, and the delimiter is "|" or a space.

    Letters that differ only in case are one letter. Markers and punctuation count as blanks.
    """

    def __init__(
        self, labels: Labels, blank: int | str | None = None, delimiter: int | str | None = None
    ) -> None:
        self.labels = labels = _by_column(labels)
        if blank is None:
            blank = _likely_blank(labels)
        if delimiter is None:
            delimiter = DELIMITER if DELIMITER in labels else " "
        blank, delimiter = self._column(blank, "blank"), self._column(delimiter, "word delimiter")
        if blank == delimiter:
            raise InputError(f"the blank and the word delimiter are both {labels[blank]!r}")

        names = [
            PAUSE if column == blank else DELIMITER if column == delimiter else _letter(label)
            for column, label in enumerate(labels)
        ]
        self.letters = tuple(sorted(set(names) - {PAUSE, DELIMITER}))
        if not 0 < len(self.letters) <= MAX_PHONES - 2:
            raise InputError(
                f"the labels have {len(self.letters):,} letters; 1 to {MAX_PHONES - 2} can be used"
            )
        self.phones = (*self.letters, DELIMITER, PAUSE)
        phone_of_label = np.array([self.phones.index(name) for name in names])
        self._by_phone = np.argsort(phone_of_label, kind="stable")
        self._first = np.flatnonzero(np.diff(phone_of_label[self._by_phone], prepend=-1))

    def _column(self, label: int | str, role: str) -> int:
        if isinstance(label, str) and label in self.labels:
            return self.labels.index(label)
        if isinstance(label, Integral) and -len(self.labels) <= int(label) < len(self.labels):
            return int(label) % len(self.labels)
        raise InputError(f"the labels have no {role} {label!r}; say which one it is")

    @cached_property
    def units(self) -> Units:
        """Unit p is phone p. Unit phones + p is letter p before itself."""
        n_phones, letters = len(self.phones), np.arange(len(self.letters))
        delimiter, blank, gap = n_phones - 2, n_phones - 1, n_phones
        lettered = [(letter, blank) for letter in letters]
        phones = np.arange(n_phones, dtype=np.int32)
        transitions = np.zeros((2, 2, 3), np.float32)
        transitions[:, 1, 0] = transitions[1, 0, 2] = np.inf
        return Units(
            phones=self.phones,
            silence=n_phones - 1,
            unit_of=np.broadcast_to(phones[:, None], (4, 1, n_phones, 1)),
            classes=np.zeros_like(phones),
            before_itself=np.where(phones < delimiter, phones + n_phones, phones),
            columns=np.array([*lettered, (delimiter, gap), (gap, gap), *lettered], np.int32),
            matrix=np.array([0] * n_phones + [1] * len(letters), np.int32),
            transitions=transitions,
            look_ahead=LookAhead(limit=30, over_blanks=True),
        )

    def costs(self, log_probs: ArrayLike) -> Float32Array:
        """(frames + 1, letters + 3) costs: of the letters, the delimiter, a blank and a gap.

        The frame that is added closes the last word for nothing, as a model need not do so.
        """
        scores = self._checked(log_probs)
        costs = np.full((len(scores) + 1, len(self.phones) + 1), WORST_COST, np.float32)
        best = np.maximum.reduceat(scores[:, self._by_phone], self._first, axis=1)
        costs[:-1, :-1] = np.minimum(-best, WORST_COST)
        costs[-1, -3:] = 0
        costs[:, -1] = np.minimum(costs[:, -3], costs[:, -2])
        return costs

    def greedy(self, log_probs: ArrayLike) -> str:
        """The text of each frame's best label, which needs no search."""
        best = self.costs(log_probs)[:, :-1].argmin(axis=1).tolist()
        text = "".join(self.phones[phone] for phone, _ in itertools.groupby(best))
        return " ".join(text.replace(PAUSE, "").replace(DELIMITER, " ").split())

    def _checked(self, log_probs: ArrayLike) -> Float32Array:
        try:
            scores = np.asarray(log_probs, np.float32)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"the scores must be a matrix of numbers: {error}") from None
        if scores.ndim != 2 or scores.shape[1] != len(self.labels):
            raise InputError(
                f"the scores must be (frames, {len(self.labels)} labels), not {scores.shape}"
            )
        if not (scores <= 1e-2).all():
            raise InputError(
                "the scores hold NaN or values above 0; give natural-log probabilities "
                "(take the log of probabilities, or the log-softmax of logits)"
            )
        return scores


def _by_column(labels: Labels) -> tuple[str, ...]:
    if not all(isinstance(label, str) for label in labels):
        raise InputError("the labels must be strings, one for each column of the scores")
    if not isinstance(labels, Mapping):
        return tuple(labels)
    if set(labels.values()) != set(range(len(labels))):
        raise InputError(f"the labels must be mapped to the columns 0 to {len(labels) - 1}")
    return tuple(sorted(labels, key=labels.__getitem__))


def _likely_blank(labels: Sequence[str]) -> int:
    for column, label in enumerate(labels):
        is_written = len(label) == 1 and (label.isalnum() or label in "' |")
        if (column == 0 and not is_written) or _letter(label) == PAUSE:
            return column
    raise InputError("no label looks like the blank; say which one it is")


def _letter(label: str) -> str:
    if _MARKER.fullmatch(label):
        return PAUSE
    if len(unicodedata.normalize("NFC", label)) > 1:
        raise InputError(f"the label {label!r} is no single character; only such CTC models work")
    if label == DELIMITER or label.isspace():
        return DELIMITER
    letter = fold(label)
    return letter if letter in ("'", "-") or unicodedata.category(label[0])[0] in "LMN" else PAUSE
