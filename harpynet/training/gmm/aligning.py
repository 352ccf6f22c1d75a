"""Gives each frame of a shard its HMM state: evenly at first, and then by the search.

A shard's transcripts are compiled together, as one network with a start for each of them.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.features.vectors import SMOOTHING, moving_sum
from harpynet.lexicon.reader import Lexicon
from harpynet.models.gmm.model import GmmModel
from harpynet.models.gmm.streams import costs_of
from harpynet.models.units import WORD_FINAL, WORD_INITIAL, Units
from harpynet.network.compiler import compile_network
from harpynet.search.engine import Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.workspace import Detail
from harpynet.settings import Settings
from harpynet.storage.archive import Arrays
from harpynet.training.gmm.shards import UNALIGNED, Shard
from harpynet.training.transcripts import side_by_side

SETTINGS = Settings(beam=200, max_active=2000, lm_weight=1, word_penalty=0, pause_cost=1)
POOR_FIT = 4.0  # nats a frame more than free phones cost, from which a transcript is taken as wrong


class Fit(NamedTuple):
    cost: float
    n_frames: int
    failures: dict[str, str]  # why each utterance was not aligned


def align_evenly(shard: Shard, units: Units, lexicon: Lexicon) -> tuple[Arrays, None]:
    """The flat start: pauses at the quiet ends, and the states evenly over what lies between."""

    def spread(phones: Sequence[int], n_frames: int) -> Int32Array:
        states = units.columns[units.plain_units[list(phones)]].ravel()
        return states[np.arange(n_frames) * len(states) // max(n_frames, 1)]

    pieces: list[Int32Array] = []
    pause = [units.silence]
    for take in shard.takes():
        phones = [units.phones.index(phone) for word in take.words for phone in lexicon[word][0]]
        levels = moving_sum(np.concatenate(take.segments)[:, 0], SMOOTHING // 2)
        loud = np.flatnonzero(levels >= levels.min() + np.ptp(levels) / 3)
        start, end = loud[0], loud[-1] + 1
        pieces += spread(pause, start), spread(phones, end - start)
        pieces.append(spread(pause, take.n_frames - end))
    senones = np.concatenate(pieces)
    return {"senones": senones, "contexts": np.zeros_like(senones)}, None


def align(
    shard: Shard, model: GmmModel, lexicon: Lexicon, settings: Settings, poor_fit: float
) -> tuple[Arrays, Fit]:
    takes, features = shard.takes(), shard.features()
    automaton, starts = side_by_side([take.words for take in takes])
    network = compile_network(automaton, lexicon, model.units)
    engine = Engine.of(network, model.frame_seconds, settings, Detail.STATES)
    scorer = model.scorer(network.columns)
    senones = np.full(len(features), UNALIGNED, np.int32)
    contexts, cost, failures, end = np.zeros_like(senones), 0.0, {}, 0
    for take, start in zip(takes, starts, strict=True):
        frames = slice(end, end := end + take.n_frames)
        engine.decoder.network = dataclasses.replace(network, start=start)
        decoded = engine.decode(costs_of(scorer, features[frames]))
        path = decoded.outcome.best
        if not path.complete:
            failures[take.id] = "its transcript is too long for its audio"
        elif path.cost - decoded.baseline[-1] > poor_fit * take.n_frames:
            failures[take.id] = "its transcript does not fit its audio"
        else:
            senones[frames], contexts[frames] = path.columns, _contexts(path, model.units)
            cost += path.cost
    failures.pop("", None)  # copies at other speeds
    fit = Fit(cost, int((senones != UNALIGNED).sum()), failures)
    return {"senones": senones, "contexts": contexts}, fit


def _contexts(path: Hypothesis, units: Units) -> Int32Array:
    starts, ends = {word.start for word in path.words}, {word.end for word in path.words}
    positions = [
        WORD_INITIAL * (phone.start in starts) + WORD_FINAL * (phone.end in ends)
        for phone in path.phones
    ]
    phones = [units.silence, *(units.phones.index(p.label) for p in path.phones), units.silence]
    contexts = np.ravel_multi_index(
        (positions, phones[:-2], phones[1:-1], phones[2:]), units.unit_of.shape
    )
    return np.repeat(contexts, [phone.end - phone.start for phone in path.phones])
