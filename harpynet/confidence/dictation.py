"""The evidence that a dictated word is right. That of a command is in commands.py.

Two kinds of evidence go in. A word's *posterior* is how much of the lattice agrees with it. Its
*excess cost* is how much more it costs than a free string of phones, for each hundredth of a
second: a log-likelihood ratio. The first finds confusions within the language, and the second
finds speech from outside it.
"""

from collections.abc import Sequence

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.models.calibration import Evidence
from harpynet.results.result import Word
from harpynet.search.engine import Decoded, Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.lattice import Lattice
from harpynet.search.route import language_costs
from harpynet.segmentation.missed_speech import Sound

EXCESS_LIMIT = 6.0  # beyond it, more says nothing new
SURE = 1e-3  # a posterior is kept this far from 0 and 1, since the lattice is pruned
MOST, NEARLY_ALL = 0.55, 0.75  # shares of an utterance's loud frames
MANY_WORDS = 8
VOICE_IN_A_WORD = 0.15  # seconds


def is_speech(words: Sequence[Word], confidence: float, sound: Sound, least: float) -> bool:
    """Words that are made of a noise are doubtful and few, have little voice in them, and leave
    most of the noise unexplained. Any one of these can be true of speech, so it takes two signs."""
    if confidence >= 2 * least:
        return True
    share = sound.share_in(words)
    signs = [confidence >= least, share >= MOST, share >= NEARLY_ALL, len(words) >= MANY_WORDS]
    return sum(signs) + (sound.voice_in(words) >= VOICE_IN_A_WORD * len(words)) >= 2


def log_odds_of(lattice: Lattice | None, path: Hypothesis, temperature: float) -> Float64Array:
    """Of the posterior of each step of the path."""
    if lattice is None:
        return np.zeros(len(path.words))
    posteriors = lattice.word_posteriors(path, temperature).clip(SURE, 1 - SURE)
    return np.log(posteriors / (1 - posteriors))


def dictation_evidence(
    engine: Engine, decoded: Decoded, path: Hypothesis, temperature: float
) -> Evidence:
    """About each word. `path` is one of the decoded lattice's, or the best partial path."""
    network, objective = engine.network, engine.decoder.objective
    baseline, lengths = decoded.baseline, engine.readout.lengths(path)
    log_odds = log_odds_of(decoded.outcome.lattice, path, temperature)

    # Costs are known exactly where each word is traced, so the excess is between those frames.
    language = np.array(language_costs(network, path.route))
    if not path.complete:
        language[-1] = 0
    paid = (objective.lm_weight * language[:-1] + objective.word_penalty).cumsum()
    frames = np.array([0, *(step.frame for step in path.route)])
    so_far = np.array([0, *(step.cost for step in path.route)]) - baseline[frames]
    so_far[1:] -= paid
    excesses = _limited((so_far[1:] - so_far[:-1]) / np.maximum(lengths, 10))

    acoustic_cost = path.cost - paid[-1] - objective.lm_weight * language[-1]
    acoustic_cost -= objective.pause_cost * path.n_pauses
    excess = _limited((acoustic_cost - baseline[-1]) / max(lengths.sum(), 1))

    beside = np.concatenate([log_odds[:1], log_odds, log_odds[-1:]])
    by_step = {
        "log_odds": log_odds,
        "neighbours_log_odds": (beside[:-2] + beside[2:]) / 2,
        "excess": excesses,
        "utterance_excess": np.full(len(log_odds), excess),
        "log_length": np.log(np.maximum(lengths, 1)),
    }
    if len(words := engine.readout.words(path)) == len(log_odds):
        return by_step
    firsts, counts = np.array([(s.start, s.stop - s.start) for _, s in words], int).reshape(-1, 2).T
    return {
        name: np.add.reduceat(values[: counts.sum()], firsts) / counts
        for name, values in by_step.items()
    }


def _limited(excess: Float64Array) -> Float64Array:
    return np.minimum(np.maximum(excess, -EXCESS_LIMIT), EXCESS_LIMIT)
