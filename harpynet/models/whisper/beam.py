"""Label-synchronous beam search: every hypothesis in the beam has the same number of tokens.

A step extends each active hypothesis by each token, and keeps the B cheapest. Those that took
the end token have finished. They use up their places for that step, and are then set apart,
where they are ranked by

    score = cost / length^α

The cost is -ln p of all the tokens, and the length counts the end token too. A caller may
count fewer of the tokens than there are, so that some earn a hypothesis nothing.

Costs only grow, so an active hypothesis can score no better than it would if all the tokens
that it has room for were free. The search stops once that is no better than what has finished,
which loses nothing. Its only approximations are B and the threshold Δ.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from harpynet.arrays import Float64Array
from harpynet.errors import InputError, OptionError

Prefix = tuple[int, ...]
NextTokens = Callable[[Sequence[Prefix]], ArrayLike]
StateKey = Callable[[Prefix], Hashable]

ROUNDING = 1e-3  # how far above 0 a log-probability may come out


class Finished(NamedTuple):
    tokens: Prefix  # without the end token
    cost: float
    score: float


def beam_search(
    model: NextTokens,
    *,
    end: int,
    max_length: int,
    width: int = 5,
    threshold: float = math.inf,
    length_norm: float = 0.0,
    nbest: int = 1,
    state_key: StateKey | None = None,
    length_of: Callable[[Prefix], int] = len,
) -> list[Finished]:
    """The `nbest` best token sequences that the search finds, best first.

    `model` maps prefixes to (prefixes, tokens) natural-log probabilities of the next token. It
    is first asked about the empty prefix, and from then on only about extensions of the
    prefixes of its last call, so it can keep a cache. A sequence has at most `max_length`
    tokens, the last of which is `end`. If none is possible, the list is empty.

    `width` is B. `threshold` is Δ: a hypothesis is dropped if it costs that much more than the
    step's best, or than the best finished score allows at its length. `length_norm` is α.
    `length_of` counts the tokens, `end` aside, that α rewards. A token may add one, or nothing.

    Prefixes of one length with equal `state_key`s must have equal futures. Only the cheapest
    of them goes on, so the others are missing from the n-best list.

    >>> table = np.log([[0.1, 0.5, 0.4], [0.4, 0.3, 0.3], [0.9, 0.05, 0.05]])
    >>> def bigram(prefixes):
    ...     return table[[prefix[-1] if prefix else 0 for prefix in prefixes]]
    >>> [beam_search(bigram, end=0, max_length=9, width=b)[0].tokens for b in (1, 2)]
    [(1,), (2,)]
    """
    for name, count in ("width", width), ("max_length", max_length), ("nbest", nbest):
        if not isinstance(count, Integral) or count < 1:
            raise OptionError(f"{name} must be a whole number from 1 up, not {count!r}")
    if not threshold > 0:
        raise OptionError(f"threshold must be above 0 (or inf), not {threshold}")
    if not 0 <= length_norm <= 10:
        raise OptionError(f"length_norm must be from 0 to 10, not {length_norm}")

    active: dict[Prefix, float] = {(): 0.0}
    finished: list[Finished] = []
    for length in range(1, max_length + 1):
        prefixes, scale = list(active), length**length_norm
        costs = _next_costs(model, prefixes, end)
        costs += np.array([*active.values()])[:, None]
        if length == max_length:
            costs[:, :end] = costs[:, end + 1 :] = np.inf
        cutoff = min(costs.min(), finished[0].score * scale if finished else np.inf) + threshold

        active = {}
        for tokens, cost in _select(prefixes, costs, cutoff, width, end, state_key):
            if tokens[-1] == end:
                finished.append(
                    Finished(tokens[:-1], cost, cost / (length_of(tokens[:-1]) + 1) ** length_norm)
                )
            else:
                active[tokens] = cost
        finished = sorted(finished, key=lambda one: one.score)[:nbest]

        to_beat = finished[-1].score if len(finished) == nbest else np.inf
        longest = {tokens: length_of(tokens) + max_length - length for tokens in active}
        if all(cost / longest[tokens] ** length_norm >= to_beat for tokens, cost in active.items()):
            break
    return finished


def _next_costs(model: NextTokens, prefixes: Sequence[Prefix], end: int) -> Float64Array:
    costs = np.negative(model(prefixes), dtype=np.float64)
    if costs.ndim != 2 or len(costs) != len(prefixes) or not 0 <= end < costs.shape[1]:
        raise InputError(
            f"the model must give a row for each of {len(prefixes)} prefixes, and a column for "
            f"each token, end = {end} included; it gave the shape {costs.shape}"
        )
    if not costs.min() >= -ROUNDING:
        raise InputError("the model gave NaN or a value above 0; it must give log-probabilities")
    return costs


def _select(
    prefixes: Sequence[Prefix],
    costs: Float64Array,
    cutoff: float,
    width: int,
    end: int,
    state_key: StateKey | None,
) -> list[tuple[Prefix, float]]:
    """The `width` cheapest extensions under the cutoff that are in distinct states."""
    flat, wanted = costs.ravel(), width
    candidates = np.flatnonzero(flat < cutoff)
    while True:
        chosen: dict[Hashable, tuple[Prefix, float]] = {}
        for index in candidates[_cheapest(flat[candidates], wanted)].tolist():
            row, token = divmod(index, costs.shape[1])
            tokens = (*prefixes[row], token)
            key = index if state_key is None or token == end else (state_key(tokens),)
            chosen.setdefault(key, (tokens, float(flat[index])))
        if len(chosen) >= width or wanted >= len(candidates):
            return list(chosen.values())[:width]
        wanted *= 2  # recombination has left places free


def _cheapest(costs: Float64Array, count: int) -> np.ndarray:
    """Indices, cheapest first and earliest first among equals. Only the chosen are sorted."""
    if count >= len(costs):
        return np.argsort(costs, kind="stable")
    last = np.partition(costs, count - 1)[count - 1]
    chosen = np.append(np.flatnonzero(costs < last), np.flatnonzero(costs == last))[:count]
    return chosen[np.argsort(costs[chosen], kind="stable")]
