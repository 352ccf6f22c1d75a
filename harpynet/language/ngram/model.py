"""A back-off n-gram model as a trie in flat arrays.

Node 0 is the empty history. The unigrams follow, then the bigrams, and so on. A node's key is
(its history's node) x (vocabulary size) + (its last word), and nodes are numbered so that the
keys ascend. One binary search therefore finds an n-gram, and a history's successors lie together.

    cost(w | h) = the stored cost, if the n-gram "h w" is stored
                = backoff(h) + cost(w | h without its first word), otherwise

Costs are negative natural logarithms. Every n-gram's history is itself a node.
"""

import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harpynet.arrays import BoolArray, Float32Array, Float64Array, Int32Array, Int64Array
from harpynet.language.automaton import NO_STATE, WordAutomaton

START, END, UNKNOWN = "<s>", "</s>", "<unk>"
_UNKNOWN_TOKENS = (UNKNOWN, "[unk]", "<unknown>", "<oov>")
ROOT, ABSENT = 0, -1
MAX_ORDER = 32
NATS_PER_LOG10 = math.log(10)
_BLOCK = 2**18  # nodes handled at a time, which bounds the temporary arrays

Indices = NDArray[np.integer]


class NgramTable(NamedTuple):
    """The n-grams of one order, in any sequence."""

    rows: Int32Array  # (n-grams, order) words, the oldest first
    cost: Float32Array  # (n-grams,)
    backoff: Float32Array  # (n-grams,)

    @classmethod
    def joined(cls, tables: Sequence["NgramTable"]) -> "NgramTable":
        return cls._make(np.concatenate(column) for column in zip(*tables, strict=True))

    def with_rows(self, rows: Int32Array, cost: float) -> "NgramTable":
        """This table and further n-grams, which have one cost and back off for nothing."""
        zeros = np.zeros(len(rows), np.float32)
        return self.joined([self, NgramTable(rows, zeros + cost, zeros)])


@dataclass(frozen=True, eq=False)
class NgramModel:
    words: Sequence[str]  # word w's unigram is node w + 1
    first_node: Sequence[int]  # (order + 2,) order k has nodes first_node[k]:first_node[k + 1]
    key: Int64Array  # (nodes,)
    cost: Float32Array  # (nodes,) of the last word, given the others; inf if impossible
    backoff: Float32Array  # (nodes,) of forgetting the first word; 0 at the highest order

    @property
    def order(self) -> int:
        return len(self.first_node) - 2

    @property
    def counts(self) -> list[int]:
        """How many unigrams, bigrams and so on there are."""
        return [last - first for first, last in itertools.pairwise(self.first_node[1:])]

    @cached_property
    def word_index(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def level(self, order: int) -> slice:
        """The nodes of one order."""
        return slice(self.first_node[order], self.first_node[order + 1])

    def blocks(self, lowest: int = 1, highest: int = MAX_ORDER) -> Iterator[tuple[int, slice]]:
        """The nodes of a range of orders, in ascending runs of bounded length, with their order."""
        for order in range(lowest, min(highest, self.order) + 1):
            level = self.level(order)
            for first in range(level.start, level.stop, _BLOCK):
                yield order, slice(first, min(first + _BLOCK, level.stop))

    def split(self, nodes: slice | Indices) -> tuple[Int64Array, Int64Array]:
        """Each node's history and last word."""
        return np.divmod(self.key[nodes], len(self.words))

    def rows(self, order: int, nodes: slice | Indices) -> Int32Array:
        """(nodes, order) the words of nodes of one order."""
        rows = np.empty((len(self.key[nodes]), order), np.int32)
        for column in reversed(range(order)):
            nodes, rows[:, column] = self.split(nodes)
        return rows

    def find(self, history: Indices, word: Indices) -> Int32Array:
        """The node of each history followed by its word, or ABSENT."""
        return _find(self.key, history.astype(np.int64) * len(self.words) + word)

    @cached_property
    def suffix(self) -> Int32Array:
        """(nodes,) where each node backs off to: the longest stored n-gram that ends it."""
        suffix = np.zeros(len(self.key), np.int32)
        for _, nodes in self.blocks(lowest=2):
            history, word = self.split(nodes)
            suffix[nodes] = self._back_off(suffix, suffix[history], word)[1]
        return suffix

    def step(self, history: Indices, word: Indices) -> tuple[Float64Array, Int32Array]:
        """The cost of each word after its history node by true back-off, and the node reached."""
        return self._back_off(self.suffix, history, word)

    def _back_off(
        self, suffix: Int32Array, history: Indices, word: Indices
    ) -> tuple[Float64Array, Int32Array]:
        cost, node = np.zeros(len(word)), (word + 1).astype(np.int32)
        waiting = np.flatnonzero(history != ROOT)
        history = history[waiting]
        while len(waiting):
            found = self.find(history, word[waiting])
            stored = found != ABSENT
            node[waiting[stored]] = found[stored]
            waiting, history = waiting[~stored], history[~stored]
            cost[waiting] += self.backoff[history]
            history = suffix[history]
            waiting, history = waiting[history != ROOT], history[history != ROOT]
        return cost + self.cost[node], node

    def cost_of(self, word: str, history: Sequence[str] = ()) -> float:
        """-ln P(word | history). A word outside the vocabulary is impossible."""
        cost, node = np.zeros(1), np.array([ROOT], np.int32)
        for spoken in (*history, word):
            if spoken in self.word_index:
                cost, node = self.step(node, np.array([self.word_index[spoken]]))
            else:
                cost[0], node[0] = math.inf, ROOT
        return float(cost[0])

    @classmethod
    def from_keys(cls, words: Sequence[str], keys: Sequence[Int64Array]) -> "NgramModel":
        """From each order's ascending keys. The costs are zeros, for the caller to fill in."""
        first_node = [0, *itertools.accumulate(map(len, keys), initial=1)]
        cost, backoff = (np.zeros(first_node[-1], np.float32) for _ in range(2))
        return cls(words, first_node, np.concatenate([np.array([-1]), *keys]), cost, backoff)

    @classmethod
    def from_tables(cls, words: Sequence[str], tables: Sequence[NgramTable]) -> "NgramModel":
        """From a table for each order. The first must hold every word.

        A history that is not listed, as in pruned models, is added with the cost that back-off
        gives it, which changes no probability. Of a repeated n-gram, the last listing counts.
        """
        keys, costs, backoffs = zip(*_sorted_levels(len(words), list(tables)), strict=True)
        model = cls.from_keys(words, keys[1:])
        np.concatenate(costs, out=model.cost)
        np.concatenate(backoffs, out=model.backoff)
        model.backoff[model.level(model.order)] = 0
        for _, nodes in model.blocks(lowest=2):
            added = nodes.start + np.flatnonzero(np.isnan(model.cost[nodes]))
            if len(added):
                history, word = model.split(added)
                shorter_cost, _ = model.step(model.suffix[history], word)
                model.cost[added] = model.backoff[history] + shorter_cost
        return model


def costs_from_log10(values: NDArray[np.floating]) -> Float32Array:
    """Files write the logarithm of zero as -99 or nearly that, and a back-off weight that can
    never apply as -99 or +99. All of these become infinite costs."""
    return np.where(np.abs(values) < 98, values * -NATS_PER_LOG10, np.inf).astype(np.float32)


def _find(keys: Int64Array, wanted: Int64Array) -> Int32Array:
    if len(keys) == 0:
        return np.full(len(wanted), ABSENT, np.int32)
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
    # In order, one search leaves in the processor's cache what the next will read.
    places[order] = np.minimum(np.searchsorted(keys, wanted[order]), len(keys) - 1)
    return np.where(keys[places] == wanted, places, ABSENT).astype(np.int32)


class _Level(NamedTuple):
    key: Int64Array
    cost: Float32Array  # NaN for a history that was not listed
    backoff: Float32Array


def _sorted_levels(n_words: int, tables: list[NgramTable]) -> list[_Level]:
    levels = [_Level(np.array([-1]), np.zeros(1, np.float32), np.zeros(1, np.float32))]
    while len(levels) <= len(tables):
        order = len(levels)
        table = tables[order - 1]
        key = np.empty(len(table.rows), np.int64)
        for first in range(0, len(key), _BLOCK):
            key[first : first + _BLOCK] = _keys(levels, n_words, table.rows[first : first + _BLOCK])
        if (key < 0).any():  # list the missing histories, and sort their order again
            rows = np.unique(table.rows[key < 0, :-1], axis=0)
            tables[order - 2] = tables[order - 2].with_rows(rows, math.nan)
            levels.pop()
        else:
            levels.append(_sorted_level(key, table))
    return levels


def _keys(levels: list[_Level], n_words: int, rows: Int32Array) -> Int64Array:
    """Each row's key; negative where its history is not in `levels`."""
    key, first_node = rows[:, 0].astype(np.int64), 1
    for order in range(1, rows.shape[1]):
        place = key if order == 1 else _find(levels[order].key, key).astype(np.int64)
        key = np.where(place == ABSENT, -1, (first_node + place) * n_words + rows[:, order])
        first_node += len(levels[order].key)
    return key


def _sorted_level(key: Int64Array, table: NgramTable) -> _Level:
    ranked = np.argsort(key)
    key.sort()
    if (key[1:] == key[:-1]).any():
        key, first = np.unique(key, return_index=True)
        logging.getLogger(__name__).warning(
            "%d of the language model's %d-grams repeat an earlier one; the last listing counts",
            len(ranked) - len(key),
            table.rows.shape[1],
        )
        ranked = np.maximum.reduceat(ranked, first)
    return _Level(key, table.cost[ranked], table.backoff[ranked])


# ── Normalising ───────────────────────────────────────────────────────────────────────────────────
# Makes each history's probabilities sum to 1, after the stored ones have been changed.
#
# What a history's stored words leave goes to the other words, through its back-off weight:
#
#     weight(h) = (1 - sum of P(w | h)) / (1 - sum of P(w | suffix of h)), over the stored "h w"
#
# Stored probabilities are scaled only where no weight can do it: where they add up to 1 or more,
# as rounding can make them, or where there are no other words, as at the root.

_LEAST = 1e-6  # sums of 32-bit costs cannot tell a smaller probability from none


def normalise(model: NgramModel) -> None:
    """Change `model` in place. <s> becomes impossible, whatever stood in for that before."""
    start = model.word_index.get(START)
    for order in range(1, model.order + 1):
        histories = model.level(order - 1)
        stored, stored_below = np.zeros((2, histories.stop - histories.start))
        for _, nodes in model.blocks(order, order):
            history, word = model.split(nodes)
            model.cost[nodes][word == start] = np.inf
            cost_below, _ = model.step(model.suffix[history], word)
            np.add.at(stored, history - histories.start, np.exp(-model.cost[nodes], dtype=float))
            np.add.at(stored_below, history - histories.start, np.exp(-cost_below))

        backs_off = (1 - stored_below > _LEAST) & (order > 1)
        left = np.where(backs_off, np.maximum(1 - stored, _LEAST), 0)
        excess = np.log(np.where(stored > 0, stored, 1) / np.where(stored > 0, 1 - left, 1))
        for _, nodes in model.blocks(order, order):
            history, _ = model.split(nodes)
            cost = model.cost[nodes] + excess[history - histories.start]
            model.cost[nodes] = np.maximum(cost, 0)
        model.backoff[histories] = np.inf
        model.backoff[histories][backs_off] = np.log(
            (1 - stored_below[backs_off]) / left[backs_off]
        )


# ── Turns an n-gram model into the word automaton ─────────────────────────────────────────────────
# A history that has successors is a state, and its n-grams are the state's arcs. A history without
# any must back off whatever comes next, so the arcs that reach it pay its back-off cost at once and
# go on to the state below. "h </s>" is the final cost of h, and <s> is the start. Sentence marks
# and unknown-word tokens cannot be spoken: they are not arcs, and no state lies beyond them.
# An impossible n-gram, or one after which nothing is possible, has no arc either.


def ngram_automaton(model: NgramModel) -> WordAutomaton:
    """The automaton in which true back-off gives each possible sentence the model's cost."""
    spoken = np.array([word not in (START, END, *_UNKNOWN_TOKENS) for word in model.words])
    start = model.word_index[START] + 1 if START in model.word_index and model.order > 1 else ROOT
    is_state = _states(model, spoken, start)
    state, toll = _landings(model, is_state)
    state_nodes = np.flatnonzero(is_state)

    # Arcs come in the order of their keys, which is by state and then by word.
    arc_word, arc_target = (np.empty(len(model.key), np.int32) for _ in range(2))
    arc_cost, n_arcs = np.empty(len(model.key), np.float32), 0
    arcs_of_state = np.zeros(len(state_nodes), np.int64)
    end = model.word_index.get(END)
    final_cost = np.full(len(state_nodes), 0 if end is None else np.inf, np.float32)
    spoken_index = np.cumsum(spoken) - 1
    for order, nodes in model.blocks():
        history, word = model.split(nodes)
        ends = is_state[history] & (word == end)
        final_cost[state[history[ends]]] = model.cost[nodes][ends]
        # The next history is the whole n-gram, unless that is longer than the model remembers.
        reached = model.suffix[nodes] if order == model.order else nodes
        cost = model.cost[nodes] + toll[reached]
        keep = is_state[history] & spoken[word] & np.isfinite(cost)
        arcs = slice(n_arcs, n_arcs := n_arcs + int(keep.sum()))
        arc_word[arcs], arc_cost[arcs] = spoken_index[word[keep]], cost[keep]
        arc_target[arcs] = state[reached][keep]
        np.add.at(arcs_of_state, state[history[keep]], 1)

    below = model.suffix[state_nodes]
    backoff_cost = model.backoff[state_nodes] + toll[below]
    backs_off = np.isfinite(backoff_cost) & (state_nodes != ROOT)
    return WordAutomaton(
        words=list(itertools.compress(model.words, spoken)),
        start=int(state[start]),
        first_arc=np.append(0, np.cumsum(arcs_of_state)).astype(np.int32),
        arc_word=arc_word[:n_arcs],
        arc_target=arc_target[:n_arcs],
        arc_cost=arc_cost[:n_arcs],
        backoff_target=np.where(backs_off, state[below], NO_STATE).astype(np.int32),
        backoff_cost=np.where(backs_off, backoff_cost, 0).astype(np.float32),
        final_cost=final_cost,
    )


def _states(model: NgramModel, spoken: BoolArray, start: int) -> BoolArray:
    """Which histories can be spoken and have successors."""
    speakable, is_state = (np.zeros(model.first_node[-2], bool) for _ in range(2))
    # The start is a state even without successors, as no arc could carry its back-off cost.
    speakable[[ROOT, start]] = is_state[[ROOT, start]] = True
    for order, nodes in model.blocks():
        history, word = model.split(nodes)
        is_state[history] = speakable[history]
        if order < model.order:
            speakable[nodes] |= speakable[history] & spoken[word]
    return is_state


def _landings(model: NgramModel, is_state: BoolArray) -> tuple[Int32Array, Float32Array]:
    """For each history, the first state that backing off reaches, and the cost of getting there."""
    state = np.cumsum(is_state, dtype=np.int32) - 1
    toll = np.zeros(len(state), np.float32)
    for _, nodes in model.blocks(highest=model.order - 1):
        passed = nodes.start + np.flatnonzero(~is_state[nodes])
        below = model.suffix[passed]
        state[passed], toll[passed] = state[below], model.backoff[passed] + toll[below]
    return state, toll
