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
from collections.abc import Callable, Hashable, Iterator, Sequence
from numbers import Integral
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from harpynet.arrays import Float32Array, Float64Array
from harpynet.errors import InputError, OptionError
from harpynet.models.transcriber import Hints
from harpynet.segmentation.segments import WaveformFrontEnd
from harpynet.text.words import is_unspaced, split_words

# ── What the search needs of a model that writes text a token at a time ───────────────────────────


class Encoded(Protocol):
    """The model, having encoded one utterance."""

    silence: float  # its probability that nothing was said
    language: str | None  # the code of the one that it writes
    max_length: int  # the most tokens that can have been said, with the end token

    def __call__(self, prefixes: Sequence[tuple[int, ...]]) -> Float32Array:
        """Next-token log-probabilities, as the label-synchronous search asks for them."""
        ...

    def follow(self, tokens: Sequence[int]) -> tuple[Float32Array, Float32Array]:
        """For each token and then the end token: its cost, and how well it goes with each
        frame of the audio."""
        ...


class EncoderDecoder(Protocol):
    front_end: WaveformFrontEnd
    frame_seconds: float
    longest: float  # seconds of audio that it can take at once
    end: int

    def check(self, hints: Hints) -> None:
        """Raises OptionError if it cannot follow them."""
        return

    def encode(self, samples: Float32Array, hints: Hints) -> Encoded: ...

    def text(self, tokens: Sequence[int]) -> str: ...

    def tokens(self, text: str) -> list[int]: ...


# ── The search ────────────────────────────────────────────────────────────────────────────────────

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


# ── Forced decoding ───────────────────────────────────────────────────────────────────────────────
# Holds an encoder-decoder to given words, and leaves it free to write them its own way.
#
# References come without case or punctuation, and Whisper charges dearly for leaving those out.
# So a reference costs what its cheapest written form does, which the same beam search finds.

ENDINGS = ("", ",", ".", "?", "!", ";", ":")
WIDE_ENDINGS = tuple("，。、？！")
_Place = tuple[int, Prefix]  # the words said once these tokens, which are still owed, are written


class ForcedWords:
    """A model of the next token that rules out all but the written forms of `words`.

    Each word may be in lower case, capitalised or in capitals, before a punctuation mark. It may
    also be written as it is anywhere in the text `like`.
    """

    def __init__(
        self, model: EncoderDecoder, encoded: Encoded, words: Sequence[str], like: str = ""
    ) -> None:
        self._encoded, self._end = encoded, model.end
        written = [(form, split_words(form)) for form in dict.fromkeys(like.split())]
        self._ways_on = [
            {
                (said + count, tuple(model.tokens(space + form)))
                for form, count in _forms(words, said, written)
                for space in ([" ", ""] if is_unspaced(form) else [" "])
            }
            for said in range(len(words) + 1)
        ]
        self._ways_on[-1].add((len(words), (model.end,)))
        self._places: dict[Prefix, set[_Place]] = {(): self._ways_on[0]}

    def __call__(self, prefixes: Sequence[Prefix]) -> Float32Array:
        log_probs = self._encoded(prefixes)
        self._places = {prefix: self._places_after(prefix) for prefix in prefixes}
        allowed = np.full_like(log_probs, -np.inf)
        for row, places in enumerate(self._places.values()):
            tokens = [owed[0] for _, owed in places]
            allowed[row, tokens] = log_probs[row, tokens]
        return allowed

    def _places_after(self, prefix: Prefix) -> set[_Place]:
        if not prefix:
            return self._ways_on[0]
        places: set[_Place] = set()
        for said, (token, *owed) in self._places[prefix[:-1]]:
            if token == prefix[-1]:
                places |= {(said, tuple(owed))} if owed else self._ways_on[said]
        return places


def _forms(
    words: Sequence[str], said: int, written: Sequence[tuple[str, list[str]]]
) -> Iterator[tuple[str, int]]:
    """The ways to write what comes next, each with the number of words that it says."""
    for word in words[said : said + 1]:
        endings = ENDINGS + WIDE_ENDINGS * is_unspaced(word)
        for cased in word, word.capitalize(), word.upper():
            yield from ((cased + ending, 1) for ending in endings)
    for form, its_words in written:
        if its_words == list(words[said : said + len(its_words)]):
            yield form, len(its_words)
