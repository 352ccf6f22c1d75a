"""HMM units: which small left-to-right model speaks each phone in each context."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError

# A phone's position in its word. WORD_INITIAL and WORD_FINAL are bits, and ALONE is both.
INTERNAL, WORD_INITIAL, WORD_FINAL, ALONE = range(4)

MAX_STATES = 5
MAX_PHONES = 200  # that differ as neighbours; the table of contexts grows with the cube of this
MAX_SYMBOLS = 65_000  # phones in all, which a network numbers in 16 bits

# Letters and word pieces are CTC's. They wait in blanks, and their names spell their words.
UnitKind = Literal["phones", "letters", "pieces"]
DELIMITER = "|"  # the phone that ends a word of letters
SPACE = "▁"  # in the name of a piece. By itself it is a phone of every model of pieces
_ESCAPE = re.compile(rb"\\x([0-9a-f]{2})")


class LookAhead(NamedTuple):
    """How the search guesses at what a path is about to pay; see search/look_ahead.py."""

    nearest: int = 3  # frames ahead at which its next phone may begin
    farthest: int = 24
    span: int = 3  # frames over which its fit is summed
    limit: int = 45  # nats; a long vowel can put the next phone out of sight
    wait: float = 1.0  # nats for each frame by which that phone begins later than it could
    unseen: int = 0  # nats for a CTC label that does not begin within sight
    this_frame: float = 0.75  # the weight of what the path's state costs now
    next_frame: float = 1.5  # and of what it will cost a frame later


DEFAULT_LOOK_AHEAD = LookAhead()


@dataclass(frozen=True, eq=False)
class Units:
    """A unit is entered in state 0, moves only forward, and may leave from any state.

    Each state names a column of the costs that a scorer gives for every frame. Units with
    fewer states than the rest are padded with states that no transition reaches.

    A phone's unit depends on the *classes* of its neighbours. As a rule each phone is a class of
    its own, which makes triphones. CTC has thousands of symbols and one class, since it needs to
    know only whether the next symbol is the same one.
    """

    phones: tuple[str, ...]
    silence: int  # the phone of a pause, and the context at the edges of speech
    unit_of: Int32Array  # (4, classes, phones, classes) by position, left, phone, right
    columns: Int32Array  # (units, states)
    matrix: Int32Array  # (units,) index into transitions
    transitions: Float32Array  # (matrices, states, states + 1) costs; the last column leaves
    plain: Int32Array | None = None  # (phones,) each phone's unit out of context, if it has one
    look_ahead: LookAhead = DEFAULT_LOOK_AHEAD
    classes: Int32Array | None = None  # (phones,) if they are not each their own
    before_itself: Int32Array | None = None  # (phones,) each one's unit there, in any position
    kind: UnitKind = "phones"

    def __post_init__(self) -> None:
        n_phones, (n_units, n_states) = len(self.phones), self.columns.shape
        if not 1 <= n_states <= MAX_STATES:
            raise InputError(f"units must have 1 to {MAX_STATES} states, not {n_states}")
        n_classes = int(self.phone_class.max(initial=0)) + 1
        consistent = (
            0 <= self.silence < n_phones <= MAX_SYMBOLS
            and self.phone_class.shape == (n_phones,)
            and 0 <= self.phone_class.min() < n_classes <= MAX_PHONES
            and self.unit_of.shape == (4, n_classes, n_phones, n_classes)
            and (self.before_itself is None or self.before_itself.shape == (n_phones,))
            and 0 <= self.repeated_units.min() <= self.repeated_units.max() < n_units
            and self.matrix.shape == (n_units,)
            and self.transitions.shape[1:] == (n_states, n_states + 1)
            and 0 <= self.unit_of.min() <= self.unit_of.max() < n_units
            and 0 <= self.matrix.min() <= self.matrix.max() < len(self.transitions)
            and self.plain_units.shape == (n_phones,)
            and 0 <= self.plain_units.min() <= self.plain_units.max() < n_units
            and self.columns.min() >= 0
            and (self.transitions > -np.inf).all()
        )
        if not consistent:
            raise InputError("the tables of the HMM units do not fit each other")
        if np.tril(np.isfinite(self.transitions), -1).any():
            raise InputError("a unit has a backward transition; only left-to-right units work")

    @classmethod
    def context_free(cls, phones: Sequence[str], silence: str, n_states: int = 1) -> "Units":
        """One chain of states for each phone, with free transitions. Phone p's state s is scored
        by column p · n_states + s."""
        if silence not in phones or len(set(phones)) != len(phones):
            raise InputError(f"the phones must be distinct, and include the silence {silence!r}")
        stays_or_steps = np.eye(n_states, n_states + 1) + np.eye(n_states, n_states + 1, 1)
        return cls(
            phones=tuple(phones),
            silence=list(phones).index(silence),
            unit_of=context_free(len(phones)),
            columns=np.arange(len(phones) * n_states, dtype=np.int32).reshape(
                len(phones), n_states
            ),
            matrix=np.zeros(len(phones), np.int32),
            transitions=np.where(stays_or_steps, 0, np.inf).astype(np.float32)[None],
        )

    @property
    def phone_class(self) -> Int32Array:
        return np.arange(len(self.phones), dtype=np.int32) if self.classes is None else self.classes

    @property
    def repeated_units(self) -> Int32Array:
        """(4, classes, phones) by position, left and phone, where the same phone comes next."""
        if self.before_itself is not None:
            return np.broadcast_to(self.before_itself, self.unit_of.shape[:3])
        return self.unit_of[:, :, np.arange(len(self.phones)), self.phone_class]

    @property
    def plain_units(self) -> Int32Array:
        pause = self.phone_class[self.silence]
        return self.unit_of[ALONE, pause, :, pause] if self.plain is None else self.plain

    @property
    def n_columns(self) -> int:
        return int(self.columns.max()) + 1

    @cached_property
    def digest(self) -> str:
        """Equal for equal units, so that a network can tell the model it was compiled for."""
        tables = [*self._context_tables(), self.columns, self.matrix, self.plain_units]
        content = b"".join(np.ascontiguousarray(table, "<i4").tobytes() for table in tables)
        # Rounded, since logarithms differ in their last bit between machines.
        content += np.round(self.transitions, 2).astype("<f4").tobytes()
        return hashlib.sha256(content + repr((self.phones, self.silence)).encode()).hexdigest()

    def _context_tables(self) -> list[Int32Array]:
        """Few phones are written out as triphones, which is how stored networks know them."""
        phones, classes = np.arange(len(self.phones)), self.phone_class
        if len(phones) > MAX_PHONES:
            return [self.unit_of, self.repeated_units, classes]
        triphones = self.unit_of.take(classes, axis=1).take(classes, axis=3)
        triphones[:, :, phones, phones] = self.repeated_units[:, classes]
        return [triphones]


def context_free(n_phones: int) -> Int32Array:
    """The `unit_of` table in which phone p is unit p whatever its neighbours."""
    units = np.arange(n_phones, dtype=np.int32)[:, None]
    return np.broadcast_to(units, (4, n_phones, n_phones, n_phones))


def name_of(text: bytes) -> str:
    r"""A piece's name as a phone, in which part of a character is written like \xe4."""
    return text.decode(errors="backslashreplace").replace(" ", SPACE)


def bytes_of(names: str) -> bytes:
    return _ESCAPE.sub(lambda m: bytes.fromhex(m[1].decode()), names.replace(SPACE, " ").encode())


def text_of(names: str) -> str:
    """Of pieces' names, run together."""
    return unicodedata.normalize("NFC", bytes_of(names).decode(errors="replace"))


def spaces_follow(names: Sequence[str]) -> bool:
    """Whether it is a word's last piece that has the space, and not its first."""
    return sum(name.endswith(SPACE) - name.startswith(SPACE) for name in names) > 0
