"""The word automaton: the one form that grammars, n-grams and transcripts all take.

A state has weighted word arcs, a final cost and at most one back-off arc. Costs are negative
natural logarithms, so lower wins. Backing off is a free choice: a path may take the back-off
arc, before a word or before ending, even where the state has an arc for that word. It then
forgets the history that it dropped. A grammar or a transcript has no back-off arcs.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harpynet.arrays import Float32Array, Int32Array

NO_STATE = -1


@dataclass(frozen=True, eq=False)
class WordAutomaton:
    words: Sequence[str]
    start: int
    first_arc: Int32Array  # (states + 1,) state s owns arcs first_arc[s]:first_arc[s + 1]
    arc_word: Int32Array  # (arcs,) index into words; ascending within a state
    arc_target: Int32Array  # (arcs,)
    arc_cost: Float32Array  # (arcs,)
    backoff_target: Int32Array  # (states,) a lower-numbered state, or NO_STATE
    backoff_cost: Float32Array  # (states,)
    final_cost: Float32Array  # (states,) of ending here without backing off; inf if not final
    # An arc into one of these states is a piece of a word: no penalty or pause follows it.
    mid_word_states: tuple[int, ...] = ()

    @property
    def n_states(self) -> int:
        return len(self.final_cost)

    @property
    def n_arcs(self) -> int:
        return len(self.arc_word)

    def arcs(self) -> Iterator[tuple[int, str, int, float]]:
        """As `from_arcs` takes them."""
        sources = np.repeat(np.arange(self.n_states), np.diff(self.first_arc)).tolist()
        words = map(self.words.__getitem__, self.arc_word.tolist())
        return zip(sources, words, self.arc_target.tolist(), self.arc_cost.tolist(), strict=True)

    def with_arcs(self, arcs: Sequence[tuple[int, str, int, float]]) -> "WordAutomaton":
        """Of one that has no back-off arcs. They may lead to new states."""
        if not arcs:
            return self
        finals = dict(enumerate(self.final_cost.tolist()))
        return self.from_arcs([*self.arcs(), *arcs], finals, start=self.start)

    @classmethod
    def from_arcs(
        cls,
        arcs: Iterable[tuple[int, str, int, float]],
        finals: Mapping[int, float],
        backoffs: Mapping[int, tuple[int, float]] | None = None,
        start: int = 0,
    ) -> "WordAutomaton":
        """From (source, word, target, cost) arcs, final costs, and (target, cost) back-offs."""
        ordered, backoffs = sorted(arcs), backoffs or {}
        words = sorted({word for _, word, _, _ in ordered})
        word_index = {word: index for index, word in enumerate(words)}
        sources = [source for source, _, _, _ in ordered]
        targets = [target for _, _, target, _ in ordered]
        states = range(1 + max(start, *finals, *backoffs, *sources, *targets, 0))
        backoff_arcs = [backoffs.get(state, (NO_STATE, 0.0)) for state in states]
        return cls(
            words=words,
            start=start,
            first_arc=np.searchsorted(sources, np.arange(len(states) + 1)).astype(np.int32),
            arc_word=np.array([word_index[word] for _, word, _, _ in ordered], np.int32),
            arc_target=np.array(targets, np.int32),
            arc_cost=np.array([cost for _, _, _, cost in ordered], np.float32),
            backoff_target=np.array([target for target, _ in backoff_arcs], np.int32),
            backoff_cost=np.array([cost for _, cost in backoff_arcs], np.float32),
            final_cost=np.array([finals.get(state, np.inf) for state in states], np.float32),
        )

    @classmethod
    def from_sentence(cls, words: Sequence[str]) -> "WordAutomaton":
        """The automaton that accepts these words and nothing else."""
        arcs = [(index, word, index + 1, 0.0) for index, word in enumerate(words)]
        return cls.from_arcs(arcs, {len(words): 0.0})
