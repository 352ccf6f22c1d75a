"""The filler: a model of any speech at all. Each of its frames costs a *baseline* and a penalty, or
what silence does if that is less. The baseline is what a frame costs when anything may be said: as
a rule, its best column. Words that were really said fit better than the filler, and others worse.

It needs nothing from the search. A network gets a second kind of pause, in which each frame is
silence or filler, whichever is cheaper. That pause has columns of its own after the model's:

    ... the network's columns ... | best | free speech in a sentence | the pause

A word pronounced as `any_speech` is a filler too, with a penalty of its own. Commands have both
kinds, keywords only the pause, and alignment only the word.
"""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.models.costs import Costs, CostStream, SegmentScorer, no_costs
from harpynet.models.units import ALONE, WORD_FINAL, WORD_INITIAL, Units
from harpynet.network.compiler import with_own_phones
from harpynet.network.network import Network
from harpynet.segmentation.segments import Segment


def any_speech(units: Units) -> tuple[str, ...]:
    """Two phones of silence, so that neither stands alone, as that of a pause does."""
    return (units.phones[units.silence],) * 2


class Filler:
    """Penalties are in nats a frame: `penalty` in a pause, and `in_sentence` in a word. Scored by a
    plain scorer, `network` is the same as the one that it was made from."""

    def __init__(self, plain: Network, penalty: float, in_sentence: float) -> None:
        if plain.unit_kind == "pieces":
            plain = with_own_phones(plain)
        tables, silence = plain.tables, plain.silence
        pause = ALONE, tables.phone_class[silence], silence
        unit = tables.context_unit[tables.context_of[pause], -1]
        self._silent, states = np.unique(tables.unit_columns[unit], return_inverse=True)
        self._best, size = len(plain.columns), len(self._silent)
        self.plain, self.penalty, self._in_sentence = plain, penalty, in_sentence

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
        self._pause_states = self._best + 1 + own_states[1]
        self._staying = tables.transitions[tables.unit_matrix[unit]].diagonal()

    def filled(
        self, plain: Float32Array, baseline: Float32Array, penalties: Float32Array | None = None
    ) -> Float32Array:
        """The plain network's costs, with the filler's. The pause may have a penalty by frame."""
        silence = plain[:, self._silent]
        in_sentence = baseline + self._in_sentence
        in_pause = baseline + (self.penalty if penalties is None else penalties)
        own = [np.minimum(silence, cost[:, None]) for cost in (in_sentence, in_pause)]
        return np.concatenate([plain, silence[:, :1], *own], axis=1)

    def scorer(
        self,
        plain_scorer: Callable[[Int32Array], SegmentScorer],
        rivals: Int32Array,
        penalties_of: Callable[[Segment], Float32Array] | None = None,
    ) -> "FilledScorer":
        """`plain_scorer` makes a scorer of some of the model's columns. The baseline is the best of
        the `rivals` among those. `penalties_of` is for whole segments, and not for live costs."""
        wanted = np.union1d(self.plain.columns, rivals).astype(np.int32)
        own, places = (np.searchsorted(wanted, c) for c in (self.plain.columns, rivals))

        def filled(scored: Costs, penalties: Float32Array | None) -> list[Float32Array]:
            if len(rivals) == len(wanted):
                pairs = scored.with_best(own.astype(np.int32))
            else:
                pairs = ((b.take(own, axis=1), b.take(places, axis=1).min(axis=1)) for b in scored)
            blocks, done = [], 0
            for plain, best in pairs:
                frames, done = slice(done, done + len(best)), done + len(best)
                costs = self.filled(plain, best, None if penalties is None else penalties[frames])
                costs[:, self._best] = best
                blocks.append(costs)
            return blocks or [no_costs(len(self.network.columns))]

        return FilledScorer(plain_scorer(wanted), filled, penalties_of)

    def best(self, costs: Float32Array) -> Float32Array:
        return costs[:, self._best]

    def silence(self, costs: Float32Array) -> Float32Array:
        """What each frame costs as true silence."""
        return costs[:, self._silent].min(axis=1)

    def pause(self, costs: Float32Array) -> Float32Array:
        """What each frame costs as silence or filler."""
        return costs[:, -len(self._silent) :].min(axis=1)

    def one_long_pause(self, blocks: Iterable[Float32Array]) -> float:
        """What all the frames cost in the best one of a pause's states, with its transitions."""
        by_frame = (block[:, self._pause_states] + self._staying for block in blocks)
        return float(np.min(sum(costs.sum(axis=0, dtype=np.float64) for costs in by_frame)))

    def evened(self, costs: Float32Array) -> Float32Array:
        """The costs, with free speech as dear in a sentence as it is around one."""
        costs, size = costs.copy(), len(self._silent)
        costs[:, -2 * size : -size] = costs[:, -size:]
        return costs


def _extended(table: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
    """The table with two more rows."""
    return np.concatenate([table, np.broadcast_to(rows, (2, *table.shape[1:])).astype(table.dtype)])


_Fill = Callable[[Costs, Float32Array | None], list[Float32Array]]


@dataclass(frozen=True)
class FilledScorer:
    plain: SegmentScorer
    filled: _Fill
    penalties_of: Callable[[Segment], Float32Array] | None

    def score(self, segment: Segment) -> Costs:
        """The blocks are kept, since confidence reads them again."""
        penalties = self.penalties_of(segment) if self.penalties_of else None
        return Costs(self.filled(self.plain.score(segment), penalties))

    def start(self) -> CostStream:
        return _FilledStream(self.plain.start(), self.filled)


@dataclass(frozen=True)
class _FilledStream:
    plain: CostStream
    filled: _Fill

    def feed(self, samples: Float32Array) -> Float32Array:
        return self._block(self.plain.feed(samples))

    def finish(self) -> Float32Array:
        return self._block(self.plain.finish())

    def _block(self, scored: Float32Array) -> Float32Array:
        return self.filled(Costs([scored] if len(scored) else []), None)[0]
