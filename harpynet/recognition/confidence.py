"""Confidence: the chance that a word, or a whole command, is right.

Two kinds of evidence go in. A word's *posterior* is how much of the lattice agrees with it. Its
*excess cost* is how much more it costs than a free string of phones, for each hundredth of a
second: a log-likelihood ratio. The first finds confusions within the language, and the second
finds speech from outside it. Logistic regression turns them into probabilities.

A command is right if the sound was speech, the grammar covers it, and the search then chose well.
The chances are multiplied, so that a lack of rivals cannot make up for a bad fit.
"""

from typing import NamedTuple

import numpy as np

from harpynet.acoustic.calibration import Calibration
from harpynet.arrays import BoolArray, Float32Array, Float64Array
from harpynet.network.costs import language_costs
from harpynet.search.engine import Decoded, Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.readout import count_phones

EXCESS_LIMIT = 6.0  # beyond it, more says nothing new
SURE_GAIN = 60.0  # nats over one long pause
PROMINENT, FEWEST_FRAMES = 4.0, 5
SLOWNESS_SPREAD = 5.0  # hundredths of a second
SURE = 1e-3  # a posterior is kept this far from 0 and 1, since the lattice is pruned


class Evidence(NamedTuple):
    words: Float64Array  # (words, 6)
    command: Float64Array  # (5,)
    sound: Float64Array  # (5,) whether the words lie on speech
    phone_length: float  # the mean, in hundredths of a second
    gain: float  # nats that the words save over one long pause


def gather(
    engine: Engine, decoded: Decoded, path: Hypothesis, levels: Float32Array, temperature: float
) -> Evidence:
    """`path` is one of the decoded lattice's, or the best partial path, and has words."""
    network, objective = engine.network, engine.decoder.objective
    lattice, baseline, lengths = (
        decoded.outcome.lattice,
        decoded.baseline,
        engine.readout.lengths(path),
    )
    posteriors = np.full(len(path.words), 0.5)
    if lattice:
        posteriors = np.clip(lattice.word_posteriors(path, temperature), SURE, 1 - SURE)
    log_odds = np.log(posteriors / (1 - posteriors))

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

    beside = np.pad(log_odds, 1, mode="edge")
    by_step = [
        np.ones(len(log_odds)),
        log_odds,
        (beside[:-2] + beside[2:]) / 2,
        excesses,
        np.full(len(log_odds), excess),
        np.log(np.maximum(lengths, 1)),
    ]
    # Words that a grammar forces on a short sound are squeezed into few frames.
    n_frames = max(lengths.sum(), 1)
    haste = min(10 * len(lengths) / n_frames, 1.5)
    command = [1, excess, np.arcsinh(excesses.clip(min=0).sum()), haste, np.log(n_frames)]
    rows = np.column_stack(by_step)
    if len(words := engine.readout.words(path)) != len(rows):
        rows = np.array([rows[steps].mean(axis=0) for _, steps in words])

    # Clatter fits a pause nearly as well as any phones do. A tune does not stand out from itself.
    inside, gain = np.zeros(len(levels), bool), decoded.pause[-1] - path.cost
    for word in path.words:
        inside[word.start : word.end] = True
    phones_gain = np.diff(decoded.pause - baseline)[inside].sum() / n_frames
    sound = [
        1,
        phones_gain,
        _prominence(levels, inside),
        min(max(gain / SURE_GAIN, -1), 1),
        min(excess, 2),
    ]
    phone_length = n_frames / count_phones(network, path).sum()
    return Evidence(rows, np.array(command), np.array(sound), phone_length, gain)


def _prominence(levels: Float32Array, inside: BoolArray) -> float:
    """How far the words' level rises above that of the rest, in the rest's standard deviations."""
    words, rest = np.sort(levels[inside]), np.sort(levels[~inside])
    if len(rest) <= FEWEST_FRAMES or not (spread := rest.std()):
        return PROMINENT
    rise = words[len(words) * 9 // 10] - rest[len(rest) * 19 // 20]
    return min(max(rise / spread, -2), PROMINENT)


def dictation_confidence(evidence: Evidence, calibration: Calibration) -> tuple[list[float], float]:
    """Each word's, and their mean: the share of the words that can be expected to be right."""
    words = logistic(evidence.words @ calibration.word)
    return words.tolist(), float(words.mean())


def command_confidence(evidence: Evidence, calibration: Calibration) -> tuple[list[float], float]:
    """Each word's, and the command's. A word is as sure as its command would be if no other
    word had closer rivals."""
    covered = logistic(evidence.command @ calibration.covered)
    spoken = logistic((evidence.gain + calibration.noise_margin) / calibration.noise_spread)
    spoken *= logistic(evidence.sound @ calibration.speech)
    spoken *= logistic((calibration.slowest_phone - evidence.phone_length) / SLOWNESS_SPREAD)
    words = spoken * covered * logistic(evidence.words[:, :2] @ calibration.chosen)
    return words.tolist(), float(words.min())


def _limited(excess: Float64Array) -> Float64Array:
    return np.clip(excess, -EXCESS_LIMIT, EXCESS_LIMIT)


def logistic(x: Float64Array | float) -> Float64Array:
    return np.exp(-np.logaddexp(0, -x))  # 1 / (1 + e^-x), which would overflow
