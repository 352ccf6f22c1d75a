"""The filler: a model of any speech at all, which costs what each frame's best column does, plus
a penalty. Words that were really said fit better than it does, and any others fit worse.

It needs nothing from the search. A network gets a second kind of pause, in which each frame is
silence or filler, whichever is cheaper. That pause has columns of its own after the model's:

    ... the network's columns ... | best | free speech in a sentence | the pause

A word pronounced as `any_speech` is a filler too, with a penalty of its own.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from harpynet.acoustic.costs import Costs
from harpynet.acoustic.scorer import CostStream, SegmentScorer
from harpynet.acoustic.units import ALONE, WORD_FINAL, WORD_INITIAL, Units
from harpynet.arrays import Float32Array, Int32Array
from harpynet.features.segments import Segment
from harpynet.network.network import Network


def any_speech(units: Units) -> tuple[str, ...]:
    """Two phones of silence, so that neither stands alone, as that of a pause does."""
    return (units.phones[units.silence],) * 2


class Filler:
    """`rivals` are the model's columns among which the best is taken. Penalties are in nats a
    frame. Scored by a plain scorer, `network` is the same as the one that it was made from."""

    def __init__(
        self, plain: Network, rivals: Int32Array, penalty: float, in_sentence: float
    ) -> None:
        tables, silence = plain.tables, plain.silence
        pause = ALONE, tables.phone_class[silence], silence
        unit = tables.context_unit[tables.context_of[pause], -1]
        self._silent, states = np.unique(tables.unit_columns[unit], return_inverse=True)
        self._best, size = len(plain.columns), len(self._silent)
        self._rivals, self.penalty, self._in_sentence = rivals, penalty, in_sentence

        context_of, n_contexts = tables.context_of.copy(), len(tables.context_phone)
        context_of[[WORD_INITIAL, WORD_FINAL], :, silence] = n_contexts
        context_of[pause] = n_contexts + 1
        new_units = len(tables.unit_matrix) + np.arange(2)[:, None]
        own_states = np.stack([states, states + size])
        tables = tables._replace(
            context_of=context_of,
            context_phone=_extended(tables.context_phone, silence),
            context_unit=_extended(tables.context_unit, new_units),
            unit_columns=_extended(tables.unit_columns, self._best + 1 + own_states),
            unit_matrix=_extended(tables.unit_matrix, tables.unit_matrix[unit]),
        )
        copied = plain.columns[np.concatenate([self._silent[:1], self._silent, self._silent])]
        columns = np.concatenate([plain.columns, copied])
        self.network = dataclasses.replace(plain, tables=tables, columns=columns)

    def scorer(
        self,
        plain_scorer: Callable[[Int32Array], SegmentScorer],
        penalties_of: Callable[[Segment], Float32Array] | None = None,
    ) -> SegmentScorer:
        """`plain_scorer` makes a scorer of some of the model's columns. `penalties_of` gives the
        pause a penalty for each frame of a whole segment; live costs keep the usual one."""
        wanted = np.union1d(self.network.columns, self._rivals).astype(np.int32)
        own, rivals = (np.searchsorted(wanted, c) for c in (self.network.columns, self._rivals))
        size = len(self._silent)

        def filled(scored: Float32Array, penalty: Float32Array | None) -> Float32Array:
            if not len(scored):
                return np.empty((0, len(own)), np.float32)
            costs = scored.take(own, axis=1)
            among = scored if len(rivals) == len(wanted) else scored.take(rivals, axis=1)
            costs[:, self._best] = best = among.min(axis=1)
            free, pause = costs[:, -2 * size : -size], costs[:, -size:]
            np.minimum(free, (best + self._in_sentence)[:, None], out=free)
            as_filler = best + (self.penalty if penalty is None else penalty)
            np.minimum(pause, as_filler[:, None], out=pause)
            return costs

        return _FilledScorer(plain_scorer(wanted), filled, penalties_of)

    def best(self, costs: Float32Array) -> Float32Array:
        return costs[:, self._best]

    def silence(self, costs: Float32Array) -> Float32Array:
        """What each frame costs as true silence."""
        return costs[:, self._silent].min(axis=1)

    def pause(self, costs: Float32Array) -> Float32Array:
        """What each frame costs as silence or filler."""
        return costs[:, -len(self._silent) :].min(axis=1)

    def evened(self, costs: Float32Array) -> Float32Array:
        """The costs, with free speech as dear in a sentence as it is around one."""
        costs, size = costs.copy(), len(self._silent)
        costs[:, -2 * size : -size] = costs[:, -size:]
        return costs


def _extended(table: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
    """The table with two more rows."""
    return np.concatenate([table, np.broadcast_to(rows, (2, *table.shape[1:])).astype(table.dtype)])


_Fill = Callable[[Float32Array, Float32Array | None], Float32Array]


@dataclass(frozen=True)
class _FilledScorer:
    plain: SegmentScorer
    filled: _Fill
    penalties_of: Callable[[Segment], Float32Array] | None

    def score(self, segment: Segment) -> Costs:
        """The blocks are kept, since confidence reads them again."""
        penalties = self.penalties_of(segment) if self.penalties_of else None
        blocks, done = [], 0
        for block in self.plain.score(segment):
            frames, done = slice(done, done + len(block)), done + len(block)
            blocks.append(self.filled(block, None if penalties is None else penalties[frames]))
        return Costs(blocks)

    def start(self) -> CostStream:
        return _FilledStream(self.plain.start(), self.filled)


@dataclass(frozen=True)
class _FilledStream:
    plain: CostStream
    filled: _Fill

    def feed(self, samples: Float32Array) -> Float32Array:
        return self.filled(self.plain.feed(samples), None)

    def finish(self) -> Float32Array:
        return self.filled(self.plain.finish(), None)
