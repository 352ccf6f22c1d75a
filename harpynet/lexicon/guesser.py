"""Guesses pronunciations from spelling, with a model learned from a lexicon of any language.

This is a joint-sequence model. The lexicon is cut into graphones, an n-gram learns which follow
which, and a beam search finds the cheapest graphones that spell a new word. Words are read from the
end, since an ending decides how the vowels before it sound. It needs numpy alone, so a guess never
waits for a compiler.
"""

import itertools
import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from harpynet.lexicon.reader import Pronunciation
from harpynet.storage.archive import Arrays, pack_strings, unpack_strings
from harpynet.text.words import without_accents

_BEAM = 10.0  # nats behind a word's best path
_MAX_PATHS = 20  # for each word
_RIVAL_ODDS = 0.25  # a second guess is given if it is this likely against the first
_WORDS_AT_ONCE = 4096


def learn_spelling(entries: "Iterable[Entry]") -> Arrays:
    """The arrays of a Guesser, from words and their pronunciations."""
    graphones, batches = align([(_letters(word), phones[::-1]) for word, phones in entries])
    return {
        "letters": pack_strings(letter for letter, _ in graphones),
        "sounds": pack_strings(" ".join(phones[::-1]) for _, phones in graphones),
        **estimate(batches)._asdict(),
    }


def _letters(word: str) -> str:
    """Last letter first, with accents and the parts of Hangul syllables as letters of their own."""
    return unicodedata.normalize("NFD", word)[::-1]


class Guesser:
    def __init__(self, arrays: Arrays) -> None:
        self._ngram = GraphoneNgram(*(arrays[name] for name in GraphoneNgram._fields))
        sounds = [tuple(sound.split()) for sound in unpack_strings(arrays["sounds"])]
        self._sounds = [()] * FIRST_GRAPHONE + sounds  # by token
        self._tokens = {"\0": range(END, END + 1)}  # by letter; NUL closes a word
        for token, letter in enumerate(unpack_strings(arrays["letters"]), FIRST_GRAPHONE):
            first = self._tokens[letter].start if letter in self._tokens else token
            self._tokens[letter] = range(first, token + 1)

    def guess(self, words: Iterable[str]) -> dict[str, list[Pronunciation]]:
        """One or two pronunciations of each folded word, best first; none for a foreign script."""
        guesses: dict[str, list[Pronunciation]] = {word: [] for word in words}
        by_length = defaultdict(list)
        for word in guesses:
            if spelling := self._spelling(word):
                by_length[len(spelling)].append((word, spelling + "\0"))
        for group in by_length.values():
            for first in range(0, len(group), _WORDS_AT_ONCE):
                batch, spellings = zip(*group[first : first + _WORDS_AT_ONCE], strict=True)
                guesses.update(zip(batch, map(_likeliest, self._search(spellings)), strict=True))
        return guesses

    def _spelling(self, word: str) -> str:
        """`word` in letters that the lexicon has, or "" if it has nothing like one of them."""
        spelling = "".join(
            letter if letter in self._tokens else without_accents(letter).strip("'")[::-1]
            for letter in _letters(word)
        )
        return spelling if all(letter in self._tokens for letter in spelling) else ""

    def _search(self, spellings: Sequence[str]) -> list[dict[Pronunciation, float]]:
        """The odds of some pronunciations of each spelling. All have one length and go in step."""
        word = np.arange(len(spellings))  # this and the next three hold a row for each path
        state = np.full(len(word), self._ngram.start)
        cost = np.zeros(len(word), np.float32)
        history = np.zeros((len(word), 0), np.int32)
        for letters in zip(*spellings, strict=True):
            letter_of_path = np.array(list(map(ord, letters)))[word]
            successors = []
            for letter in set(letters):
                paths, tokens = np.flatnonzero(letter_of_path == ord(letter)), self._tokens[letter]
                costs, targets = self._ngram.follow(state[paths], tokens)
                costs += cost[paths, None]
                best = np.full(len(spellings), np.inf, np.float32)
                np.minimum.at(best, word[paths], costs.min(axis=1))
                costs -= best[word[paths], None]
                row, column = kept = np.nonzero(costs <= _BEAM)
                successors.append((paths[row], tokens.start + column, targets[kept], costs[kept]))
            path, token, state, cost = map(np.concatenate, zip(*successors, strict=True))
            order = np.lexsort((cost, word[path]))
            word = word[path[order]]
            survives = np.arange(len(word)) - np.searchsorted(word, word) < _MAX_PATHS
            word, order = word[survives], order[survives]
            state, cost = state[order], cost[order]
            history = np.column_stack([token[order], history[path[order]]])

        odds: list[dict[Pronunciation, float]] = [defaultdict(float) for _ in spellings]
        for index, path_cost, spoken in zip(word, cost.tolist(), history.tolist(), strict=True):
            if phones := tuple(itertools.chain(*map(self._sounds.__getitem__, spoken))):
                odds[index][phones] += math.exp(-path_cost)
        return odds


def _likeliest(odds: dict[Pronunciation, float]) -> list[Pronunciation]:
    ranked = sorted(odds, key=odds.__getitem__, reverse=True)
    return [phones for phones in ranked[:2] if odds[phones] >= _RIVAL_ODDS * odds[ranked[0]]]


# ── Graphones ─────────────────────────────────────────────────────────────────────────────────────
# Works out which letters of a lexicon's words make which phones.
#
# A graphone is one letter with the phones that it stands for, which may be none:
#
#     t    h    o     u    g    h         b    o    x
#     DH   -    OW    -    -    -         B    AA   K S
#
# Expectation maximisation learns each graphone's probability from all the ways to cut every entry
# (Bisani and Ney, 2008), and each entry then takes its likeliest cut. Entries with equal numbers of
# letters and of phones form one batch, so that a step of the recursion is one array operation.

Entry = tuple[str, Pronunciation]  # a spelling and its phones; a graphone is the smallest one

_ROUNDS = 5
_MOST_PHONES_A_LETTER = 6
_LONGEST_ENTRY = 40  # letters or phones; anything longer is a phrase and teaches nothing new
_UNEVEN_WEIGHT = 0.1  # for each phone more or fewer than one; or EM would favour long graphones


class Alignment(NamedTuple):
    graphones: list[Entry]  # those in use, sorted
    batches: list[Int32Array]  # each (entries, letters): the graphone of every letter


def align(entries: Sequence[Entry]) -> Alignment:
    """Cut entries into graphones. Abbreviations, with too many phones to cut, are left out."""
    entries = [entry for entry in entries if all(0 < len(x) <= _LONGEST_ENTRY for x in entry)]
    if not entries:
        return Alignment([], [])
    # An alphabet needs two phones a letter, and a script that writes syllables needs more.
    usual_most = np.quantile([len(phones) / len(word) for word, phones in entries], 0.98)
    widest = int(np.clip(np.ceil(usual_most), 2, _MOST_PHONES_A_LETTER))
    entries = [(word, phones) for word, phones in entries if len(phones) <= widest * len(word)]
    graphones, trellises = _trellises(entries, widest)

    evenness = _UNEVEN_WEIGHT ** np.array([abs(len(phones) - 1) for _, phones in graphones])
    weights = evenness
    for _ in range(_ROUNDS):
        counts = np.full(len(graphones), 1e-6)
        for trellis in trellises:
            _add_expected_counts(trellis, weights, counts)
        weights = evenness * counts / counts.sum()

    cuts = [_likeliest_cuts(trellis, weights) for trellis in trellises]
    used = {graphone for cut in cuts for graphone in np.unique(cut).tolist()}
    in_order = sorted(used, key=graphones.__getitem__)
    renumbered = np.zeros(len(graphones), np.int32)
    renumbered[in_order] = np.arange(len(in_order))
    return Alignment([graphones[old] for old in in_order], [renumbered[cut] for cut in cuts])


# A batch's choices. Item w is (letters, phones + 1 - w, entries): the graphone in which a letter
# takes the w phones that start at a position.
_Trellis = list[Int32Array]


def _trellises(entries: Sequence[Entry], widest: int) -> tuple[list[Entry], list[_Trellis]]:
    """Every graphone that some cut could use, and the trellis of each batch."""
    batches = defaultdict(list)
    for word, phones in entries:
        batches[len(word), len(phones)].append((word, phones))
    runs = _Numbering()  # of phones
    pairs = _Numbering()  # of run number << 21 | code point
    trellises = []
    for (_, length), batch in batches.items():
        letters = np.array([list(map(ord, word)) for word, _ in batch]).T
        trellis = []
        for width in range(min(widest, length) + 1):
            starts = range(length + 1 - width)
            run = np.array(
                [[runs[phones[at : at + width]] for _, phones in batch] for at in starts]
            )
            codes, where = np.unique(run << 21 | letters[:, None, :], return_inverse=True)
            numbers = np.array([pairs[code] for code in codes.tolist()], np.int32)
            trellis.append(numbers[where].reshape(len(letters), *run.shape))
        trellises.append(trellis)
    phones_of = list(runs)
    return [(chr(code % 2**21), phones_of[code >> 21]) for code in pairs], trellises


class _Numbering(dict):
    """Gives each new key the next number."""

    def __missing__(self, key: object) -> int:
        return self.setdefault(key, len(self))


def _forward(steps: list[Float64Array], combine: np.ufunc) -> Float64Array:
    """(letters + 1, phones + 1, entries): the weight of all or the best cuts up to a point."""
    letters, positions, entries = steps[0].shape
    reach = np.zeros((letters + 1, positions, entries))
    reach[0, 0] = 1
    for letter in range(letters):
        for width, step in enumerate(steps):
            after = reach[letter + 1, width:]
            combine(after, reach[letter, : positions - width] * step[letter], out=after)
    return reach


def _add_expected_counts(trellis: _Trellis, weights: Float64Array, counts: Float64Array) -> None:
    steps = [weights[choices] for choices in trellis]
    before = _forward(steps, np.add)
    after = _forward([step[::-1, ::-1] for step in steps], np.add)[::-1, ::-1]
    before /= np.maximum(before[-1, -1], 1e-300)
    for width, (choices, step) in enumerate(zip(trellis, steps, strict=True)):
        share = before[:-1, : step.shape[1]] * step * after[1:, width:]
        counts += np.bincount(choices.ravel(), share.ravel(), len(counts))


def _likeliest_cuts(trellis: _Trellis, weights: Float64Array) -> Int32Array:
    """(entries, letters): the graphones of each entry's best cut."""
    best = _forward([weights[choices] for choices in trellis], np.maximum)
    letters, positions, entries = trellis[0].shape
    entry, end = np.arange(entries), np.full(entries, positions - 1)
    cuts = np.empty((entries, letters), np.int32)
    for letter in reversed(range(letters)):
        starts = end - np.arange(len(trellis))[:, None]
        inside = np.maximum(starts, 0)
        options = np.array([c[letter, at, entry] for c, at in zip(trellis, inside, strict=True)])
        scores = np.where(starts < 0, -1, best[letter, inside, entry] * weights[options])
        # The two cuts of a doubled letter tie. Rounding must not choose between them.
        width = np.argmax(scores >= scores.max(axis=0) * (1 - 1e-9), axis=0)
        cuts[:, letter] = options[width, entry]
        end -= width
    return cuts


# ── An n-gram model of graphone sequences, as a trie in four arrays ───────────────────────────────
# Node 0 is the empty history and every other node is an n-gram, so a node is also a state of the
# model. Smoothing is interpolated Kneser-Ney with three discounts an order (Chen and Goodman,
# 1998).

START, END, FIRST_GRAPHONE = 0, 1, 2  # tokens

_ORDER = 8
# A new word is less like the lexicon than its words are like each other, since they come in
# families. So the usual estimates of the discounts are too small.
_DISCOUNT_SCALE = 1.15


class GraphoneNgram(NamedTuple):
    key: Int64Array  # (nodes,) parent << 32 | last token, ascending
    cost: Float32Array  # (nodes,) -ln p(last token | parent)
    shorter: Int32Array  # (nodes,) the node without the first token
    backoff_cost: Float32Array  # (nodes,) of going there

    @property
    def start(self) -> int:
        return int(np.searchsorted(self.key, START))

    def follow(self, states: Int64Array, tokens: range) -> tuple[Float32Array, Int64Array]:
        """The cost of each token after each state, and the state it leads to: (states, tokens)."""
        costs = np.zeros((len(states), len(tokens)), np.float32)
        targets = np.zeros(costs.shape, np.int64)
        rows, paid = np.arange(len(states)), np.zeros(len(states), np.float32)
        while len(rows):
            first, last = np.searchsorted(
                self.key, [states << 32 | tokens.start, states << 32 | tokens.stop]
            )
            owner = np.repeat(np.arange(len(rows)), last - first)
            nodes = np.arange(len(owner)) + (last - np.cumsum(last - first))[owner]
            row, column = rows[owner], (self.key[nodes] & 0xFFFFFFFF) - tokens.start
            new = targets[row, column] == 0  # no longer history has had this token
            costs[row[new], column[new]] = (paid[owner] + self.cost[nodes])[new]
            targets[row[new], column[new]] = nodes[new]
            longer = states > 0
            rows, paid = rows[longer], (paid + self.backoff_cost[states])[longer]
            states = self.shorter[states[longer]].astype(np.int64)
        return costs, targets


def estimate(batches: Sequence[Int32Array]) -> GraphoneNgram:
    """The model of sequences of graphones, given as the rows of some matrices."""
    padded = [
        np.pad(batch + FIRST_GRAPHONE, ((0, 0), (1, 1)), constant_values=(START, END)).ravel()
        for batch in batches
    ]
    key, shorter, count, first_of_order = _count(np.concatenate([[START, END], *padded]))
    # Kneser and Ney count an n-gram by how many different tokens come before it.
    extensions = np.bincount(shorter, minlength=len(key))
    count = np.where(extensions > 0, extensions, count)

    probability, backoff = np.ones(len(key)), np.ones(len(key))
    probability[0] = 1 / (first_of_order[1] - first_of_order[0])
    for nodes in map(slice, first_of_order, first_of_order[1:]):
        parents, parent = np.unique(key[nodes] >> 32, return_inverse=True)
        discount = _discounts(count[nodes])
        total = np.bincount(parent, count[nodes])
        backoff[parents] = np.bincount(parent, discount) / total
        own = (count[nodes] - discount) / total[parent]
        probability[nodes] = own + backoff[parents][parent] * probability[shorter[nodes]]
    cost, backoff_cost = (-np.log([probability, backoff])).astype(np.float32)
    return GraphoneNgram(key, cost, shorter.astype(np.int32), backoff_cost)


def _count(tokens: Int64Array) -> tuple[Int64Array, Int64Array, Int64Array, list[int]]:
    """Each node's key, shorter node and count, and the node at which each order begins."""
    keys, shorters, counts = [np.array([-1])], [np.array([0])], [np.array([0])]  # the root's
    first_of_order = [1]
    ends = np.arange(len(tokens))  # the places where an n-gram of the present order ends
    node_at = np.zeros(len(tokens), np.int64)  # the node of the order before that ends there
    for _ in range(_ORDER):
        key, example, which, count = np.unique_all(node_at[ends - 1] << 32 | tokens[ends])
        keys.append(key)
        shorters.append(node_at[ends[example]])
        counts.append(count)
        node_at[ends] = first_of_order[-1] + which
        first_of_order.append(first_of_order[-1] + len(key))
        ends = ends[tokens[ends] != END] + 1
    return np.concatenate(keys), np.concatenate(shorters), np.concatenate(counts), first_of_order


def _discounts(counts: Int64Array) -> Float64Array:
    """What each count gives up to the shorter history, held in range for tiny lexicons."""
    seen = np.bincount(counts, minlength=5)[1:5] + 1.0  # how many n-grams have counts 1 to 4
    size = np.arange(1, 4)
    estimates = size - (size + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    return np.clip(_DISCOUNT_SCALE * estimates, 0.1, 0.98 * size)[np.minimum(counts, 3) - 1]
