"""Makes n-gram models: by mixing two, or from text by interpolated modified Kneser-Ney smoothing:

    P(w | h) = (count(h w) - D(count(h w))) / count(h *) + weight(h) P(w | h without its first word)

D is one of three discounts, for counts of 1, 2 and more, and weight(h) is the share of count(h *)
that they took. Below the highest order, an n-gram's count is how many different words precede it:
"francisco" is common, but only after "san". Unigrams are interpolated with the uniform
distribution, which gives <unk> its probability. Storing the whole sum for each n-gram that was
seen, with weight(h) as the back-off weight, makes this an exact back-off model.

The method is Chen and Goodman's ("An empirical study of smoothing techniques for language
modeling", 1998).
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from harpynet.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from harpynet.errors import OptionError
from harpynet.language.ngram.model import ABSENT, MAX_ORDER, ROOT, NgramModel, normalise
from harpynet.language.ngram.sentences import END_ID, START_ID, encode_text

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)
_LEAST_DISCOUNT = 0.1  # a smaller estimate would leave next to nothing for unseen words


def build_ngram(lines: Iterable[str], order: int = 3) -> NgramModel:
    """A model of the lines of a text, such as a list of sentences or an open file."""
    if not 1 <= order <= MAX_ORDER:
        raise OptionError(f"the order must be from 1 to {MAX_ORDER}, not {order}")
    model, counts = _count(*encode_text(lines), order)
    probability = np.array([1 / (len(model.words) - 1)])  # the root: any word but <s>
    for length, count in enumerate(counts, 1):
        nodes, histories = model.level(length), model.level(length - 1)
        history = model.split(nodes)[0] - histories.start
        discount = np.array([0, *_discounts(count)])[np.minimum(count, 3)]
        total = np.bincount(history, count, len(probability))
        taken = np.bincount(history, discount, len(probability))
        weight = np.divide(taken, total, out=np.ones(len(total)), where=total > 0)
        probability = weight[history] * probability[model.suffix[nodes] - histories.start]
        probability += (count - discount) / total[history]
        model.cost[nodes], model.backoff[histories] = -np.log(probability), -np.log(weight)
    model.cost[1 + START_ID] = np.inf
    return model


def _count(words: list[str], tokens: Int32Array, order: int) -> tuple[NgramModel, list[Int32Array]]:
    """A model that has the text's n-grams but no costs yet, and each order's Kneser-Ney counts."""
    keys = [np.arange(len(words))]
    counts = [np.bincount(tokens, minlength=len(words)).astype(np.int32)]
    counts[0][START_ID] = 0

    # The n-gram that ends at ends[i] is node[i]. Each round makes them all one word longer.
    ends, node, first_node = np.arange(len(tokens), dtype=np.int32), tokens + 1, 1
    while len(keys) < order and (goes_on := tokens[ends] != END_ID).any():
        ends = ends[goes_on] + 1
        key, count, node = _tally(node[goes_on] * np.int64(len(words)) + tokens[ends])
        first_node += len(keys[-1])
        node += first_node
        keys.append(key)
        counts.append(count)

    model = NgramModel.from_keys(words, keys)
    for length, count in enumerate(counts[:-1], 1):
        suffixes = model.suffix[model.level(length + 1)] - model.first_node[length]
        predecessors = np.bincount(suffixes, minlength=len(count))
        # Nothing precedes <s>, so the n-grams that begin with it keep their plain counts.
        np.copyto(count, predecessors, where=predecessors > 0)
    return model, counts


def _tally(values: Int64Array) -> tuple[Int64Array, Int32Array, Int32Array]:
    """The distinct values, their counts, and each value's place among them.

    np.unique does the same in twice the memory. This sorts `values` in place.
    """
    ranked = np.argsort(values)
    values.sort()
    is_new = np.append(True, values[1:] != values[:-1])
    place = np.empty(len(values), np.int32)
    place[ranked] = np.cumsum(is_new, dtype=np.int32) - 1
    del ranked
    return values[is_new], np.bincount(place).astype(np.int32), place


def _discounts(count: Int32Array) -> tuple[float, ...] | Float64Array:
    """For counts of 1, 2 and more, estimated from how many n-grams have the counts 1 to 4.

    A small or repetitive text gives no usable estimate, and gets fixed discounts.
    """
    n = np.bincount(np.minimum(count, 5), minlength=6)[1:5]
    if not n.all():
        return FALLBACK_DISCOUNTS
    k = np.arange(1, 4)
    discounts = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    return discounts if (discounts >= _LEAST_DISCOUNT).all() else FALLBACK_DISCOUNTS


# ── Mixing ────────────────────────────────────────────────────────────────────────────────────────
# Mixes two n-gram models into one back-off model.
#
# Every n-gram that either model stores gets the weighted sum of the two probabilities, each by its
# own back-off. A word that a model does not know has no probability there. The back-off weights are
# then set anew, so the result is normalised, but for n-grams that neither model stores it only
# approximates the weighted sum.

DEFAULT_WEIGHT = 0.1


def mix_ngrams(base: NgramModel, added: NgramModel, weight: float = DEFAULT_WEIGHT) -> NgramModel:
    """(1 - weight) x base + weight x added, over both vocabularies and at the higher order."""
    if not 0 < weight < 1:
        raise OptionError(f"the weight must be more than 0 and less than 1, not {weight}")
    mixed = _union([base, added])
    np.logaddexp(
        math.log(1 - weight) - _costs_under(base, mixed),
        math.log(weight) - _costs_under(added, mixed),
        out=mixed.cost,
    )
    np.negative(mixed.cost, out=mixed.cost)
    normalise(mixed)
    return mixed


def _union(models: Sequence[NgramModel]) -> NgramModel:
    """A model that has all their n-grams but no costs yet."""
    words = sorted({word for model in models for word in model.words})
    index = {word: place for place, word in enumerate(words)}
    new_word = {model: np.array([index[word] for word in model.words]) for model in models}
    new_node = {model: np.full(len(model.key), ROOT) for model in models}
    keys, first_node = [], 1
    for order in range(1, max(model.order for model in models) + 1):
        new_keys = {}
        for model in models:
            if order <= model.order:
                history, word = model.split(model.level(order))
                new_keys[model] = new_node[model][history] * len(words) + new_word[model][word]
        key = np.sort(np.concatenate(list(new_keys.values())))
        keys.append(key[np.diff(key, prepend=-1) > 0])
        for model, key in new_keys.items():
            new_node[model][model.level(order)] = first_node + np.searchsorted(keys[-1], key)
        first_node += len(keys[-1])
    return NgramModel.from_keys(words, keys)


def _costs_under(model: NgramModel, mixed: NgramModel) -> Float32Array:
    """What `model` makes of each n-gram of `mixed`."""
    own_word = np.array([model.word_index.get(word, ABSENT) for word in mixed.words])
    own_node = np.full(len(mixed.key), ROOT, np.int32)  # an unknown word wipes the history
    cost = np.full(len(mixed.key), np.inf, np.float32)
    for _, nodes in mixed.blocks():
        history, word = mixed.split(nodes)
        known = own_word[word] != ABSENT
        scored = model.step(own_node[history[known]], own_word[word[known]])
        cost[nodes][known], own_node[nodes][known] = scored
    return cost
