"""The chance that a dictated word is right. Commands have command_confidence.py.

Two kinds of evidence go in. A word's *posterior* is how much of the lattice agrees with it. Its
*excess cost* is how much more it costs than a free string of phones, for each hundredth of a
second: a log-likelihood ratio. The first finds confusions within the language, and the second
finds speech from outside it. Logistic regression turns them into probabilities.
"""

import numpy as np

from harpynet.acoustic.calibration import Calibration
from harpynet.arrays import Float64Array
from harpynet.network.costs import language_costs
from harpynet.search.engine import Decoded, Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.lattice import Lattice

EXCESS_LIMIT = 6.0  # beyond it, more says nothing new
SURE = 1e-3  # a posterior is kept this far from 0 and 1, since the lattice is pruned


def log_odds_of(lattice: Lattice | None, path: Hypothesis, temperature: float) -> Float64Array:
    """Of the posterior of each step of the path."""
    if lattice is None:
        return np.zeros(len(path.words))
    posteriors = np.clip(lattice.word_posteriors(path, temperature), SURE, 1 - SURE)
    return np.log(posteriors / (1 - posteriors))


def gather(engine: Engine, decoded: Decoded, path: Hypothesis, temperature: float) -> Float64Array:
    """(words, 6) evidence. `path` is one of the decoded lattice's, or the best partial path."""
    network, objective = engine.network, engine.decoder.objective
    baseline, lengths = decoded.baseline, engine.readout.lengths(path)
    log_odds = log_odds_of(decoded.outcome.lattice, path, temperature)

    # Costs are known exactly where each word is traced, so the excess is between those frames.
    language = np.array(language_costs(network, path.route))
    if not path.complete:
        language[-1] = 0
    paid = np.cumsum(objective.lm_weight * language[:-1] + objective.word_penalty)
    frames = np.array([0, *(step.frame for step in path.route)])
    so_far = np.append(0, [step.cost for step in path.route] - paid) - baseline[frames]
    excesses = _limited(np.diff(so_far) / np.maximum(lengths, 10))

    acoustic_cost = path.cost - paid[-1] - objective.lm_weight * language[-1]
    acoustic_cost -= objective.pause_cost * path.n_pauses
    excess = _limited((acoustic_cost - baseline[-1]) / max(lengths.sum(), 1))

    beside = np.concatenate([log_odds[:1], log_odds, log_odds[-1:]])
    by_step = [
        np.ones(len(log_odds)),
        log_odds,
        (beside[:-2] + beside[2:]) / 2,
        excesses,
        np.full(len(log_odds), excess),
        np.log(np.maximum(lengths, 1)),
    ]
    rows = np.column_stack(by_step)
    if len(words := engine.readout.words(path)) != len(rows):
        rows = np.array([rows[steps].mean(axis=0) for _, steps in words])
    return rows


def dictation_confidence(
    evidence: Float64Array, calibration: Calibration
) -> tuple[list[float], float]:
    """Each word's, and their mean: the share of the words that can be expected to be right."""
    words = logistic(evidence @ calibration.word)
    return words.tolist(), float(words.mean())


def _limited(excess: Float64Array) -> Float64Array:
    return np.clip(excess, -EXCESS_LIMIT, EXCESS_LIMIT)


def logistic(x: Float64Array | float) -> Float64Array:
    return np.exp(-np.logaddexp(0, -x))  # 1 / (1 + e^-x), which would overflow
