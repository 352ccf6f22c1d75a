"""Confidence: the chance that a word, or a whole command, is right.

Two kinds of evidence go in. *Rivalry*: how much of the lattice agrees with a word. *Misfit*: how
much more the words cost than a free string of phones does, a frame. Rivalry finds confusions
within the language, and misfit finds speech from outside it. Logistic regression turns them into
probabilities; scripts/fit_confidence.py finds its weights.

A command is right if something was said, the grammar covers it, and the search then chose well.
The chances are multiplied, so that a lack of rivals cannot make up for a bad fit.
"""

from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float64Array, Int64Array
from harpynet.network.costs import language_costs
from harpynet.network.network import Network
from harpynet.recognition.engine import Decoded
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.settings import Objective

MISFIT_LIMIT = 6.0  # nats a frame; beyond it, more says nothing new
NOISE_MARGIN, NOISE_SPREAD = 100.0, 20.0  # nats by which one long pause may beat a real command
SURE = 1e-3  # a posterior is kept this far from 0 and 1, since the lattice is pruned


class Calibration(NamedTuple):
    temperature: float
    word: tuple[float, ...]  # weights of Evidence.words
    covered: tuple[float, ...]  # weights of Evidence.command
    chosen: tuple[float, ...]  # an intercept, and the weight of rivalry


CALIBRATIONS = {
    "gmm": Calibration(
        temperature=10.0,
        word=(-0.598, 0.453, 0.12, -0.041, -0.821, -0.397),
        covered=(0.51, -0.577, -1.654, -1.745, 0.819),
        chosen=(1.887, 0.986),
    ),
    "ctc": Calibration(
        temperature=2.0,
        word=(-2.703, 0.6, 0.082, -2.443, -0.451, 1.317),
        covered=(3.037, -0.721, -4.351, -0.825, 0.631),
        chosen=(-0.426, 1.172),
    ),
}


class Evidence(NamedTuple):
    words: Float64Array  # (words, 6)
    command: Float64Array  # (5,)
    gain: float  # nats that the words save over one long pause


def gather(
    network: Network,
    objective: Objective,
    decoded: Decoded,
    path: Hypothesis,
    temperature: float,
    lengths: Int64Array,
) -> Evidence:
    """`path` is one of the decoded lattice's, or the best partial path, and has words.
    `lengths` has the frames that each word's misfit is spread over."""
    lattice, background = decoded.outcome.lattice, decoded.background
    posteriors = np.full(len(path.words), 0.5)
    if lattice:
        posteriors = np.clip(lattice.word_posteriors(path, temperature), SURE, 1 - SURE)
    rivalry = np.log(posteriors / (1 - posteriors))

    # Costs are known exactly where each word is traced, so misfit is taken between those frames.
    language = np.array(language_costs(network, path.route))
    if not path.complete:
        language[-1] = 0
    paid = np.cumsum(objective.lm_weight * language[:-1] + objective.word_penalty)
    frames = np.array([0, *(step.frame for step in path.route)])
    excess = np.append(0, [step.cost for step in path.route] - paid) - background[frames]
    misfits = _limited(np.diff(excess) / np.maximum(lengths, 10))

    acoustic_cost = path.cost - paid[-1] - objective.lm_weight * language[-1]
    acoustic_cost -= objective.pause_cost * path.n_pauses
    misfit = _limited((acoustic_cost - background[-1]) / max(lengths.sum(), 1))

    beside = np.pad(rivalry, 1, mode="edge")
    words = [
        np.ones(len(rivalry)),
        rivalry,
        (beside[:-2] + beside[2:]) / 2,
        misfits,
        np.full(len(rivalry), misfit),
        np.log(np.maximum(lengths, 1)),
    ]
    # Words that a grammar forces on a short sound are squeezed into few frames.
    n_frames = max(lengths.sum(), 1)
    haste = min(10 * len(lengths) / n_frames, 1.5)
    command = [1, misfit, np.arcsinh(misfits.clip(min=0).sum()), haste, np.log(n_frames)]
    return Evidence(np.column_stack(words), np.array(command), decoded.pause_cost - path.cost)


def dictation_confidence(evidence: Evidence, calibration: Calibration) -> tuple[list[float], float]:
    """Each word's, and their mean: the share of the words that can be expected to be right."""
    words = _logistic(evidence.words @ calibration.word)
    return words.tolist(), float(words.mean())


def command_confidence(evidence: Evidence, calibration: Calibration) -> tuple[list[float], float]:
    """Each word's, and the command's. A word is as sure as its command would be if no other
    word had closer rivals."""
    covered = _logistic(evidence.command @ calibration.covered)
    spoken = _logistic((evidence.gain + NOISE_MARGIN) / NOISE_SPREAD)
    words = spoken * covered * _logistic(evidence.words[:, :2] @ calibration.chosen)
    return words.tolist(), float(words.min())


def _limited(misfit: Float64Array) -> Float64Array:
    return np.clip(misfit, -MISFIT_LIMIT, MISFIT_LIMIT)


def _logistic(x: Float64Array | float) -> Float64Array:
    return np.exp(-np.logaddexp(0, -x))  # 1 / (1 + e^-x), which would overflow
