"""Viterbi training, as a list of steps that each take the model a little further.

    monophones    from an even alignment, on cepstra with their Δs
    transforms    LDA on trees' senones, and then MLLT
    triphones     new trees, on the transformed features
    speakers      a second set of mixtures, on features that fMLLR has taken the speaker from

Within each stage, steps align the speech, estimate the mixtures and split their Gaussians.
The first two stages take many passes but learn few parameters, so they see only a sample.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import SMOOTHING, moving_sum
from harpynet.lexicon.reader import Lexicon
from harpynet.models.gmm.model import GmmModel, costs_of
from harpynet.models.gmm.native import NativeModel
from harpynet.models.units import WORD_FINAL, WORD_INITIAL, Units
from harpynet.network.compiler import compile_network
from harpynet.search.engine import Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.workspace import Detail
from harpynet.settings import Settings
from harpynet.storage.archive import Arrays
from harpynet.training.gmm import estimating
from harpynet.training.gmm.estimating import STATES
from harpynet.training.gmm.shards import UNALIGNED, Shard, Shards
from harpynet.training.gmm.trees import Triphones, tied
from harpynet.training.job import side_by_side

# ── Aligning ──────────────────────────────────────────────────────────────────────────────────────
# Gives each frame of a shard its HMM state: evenly at first, and then by the search.
#
# A shard's transcripts are compiled together, as one network with a start for each of them.

_SETTINGS = Settings(beam=200, max_active=2000, lm_weight=1, word_penalty=0, pause_cost=1)
_POOR_FIT = (
    4.0  # nats a frame more than free phones cost, from which a transcript is taken as wrong
)


class Fit(NamedTuple):
    cost: float
    n_frames: int
    failures: dict[str, str]  # why each utterance was not aligned


def _align_evenly(shard: Shard, units: Units, lexicon: Lexicon) -> tuple[Arrays, None]:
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


# ── The steps ─────────────────────────────────────────────────────────────────────────────────────

Action = Callable[[], None]
Step = tuple[str, Action]

SAMPLE = 9  # shards, about 50 minutes


def flat_model(front_end: FrontEnd, phones: Sequence[str], silence: str) -> NativeModel:
    """Monophones whose states are all alike."""
    numbers = np.arange(len(phones), dtype=np.int32)
    units = dataclasses.replace(
        Units.context_free(phones, silence, STATES),
        matrix=numbers,
        transitions=estimating.transition_costs(np.full((len(phones), STATES), 0.3)),
        plain=numbers,
    )
    ones = np.ones((units.n_columns, 1, 3 * front_end.n_cepstra))
    mixtures = estimating.continuous(0 * ones, ones, ones[..., 0])
    return NativeModel(front_end=front_end, units=units, mixtures=mixtures)


def plain_features(shard: Shard, model: GmmModel) -> Float32Array:
    return np.concatenate([model.features(p) for take in shard.takes() for p in take.segments])


class Run:
    """What training and adaptation share: a model, and speech that it aligns."""

    def __init__(self, shards: Shards, model: NativeModel, lexicon: Lexicon) -> None:
        self.shards, self.model, self.lexicon = shards, model, lexicon
        self.settings = _SETTINGS
        self.fit = Fit(0.0, 0, {})  # of the latest alignment

    def steps(self) -> list[Step]:
        raise NotImplementedError

    def change(self, **fields: object) -> None:
        self.model = dataclasses.replace(self.model, **fields)  # type: ignore[arg-type]

    def make_features(self) -> None:
        self.shards.rewrite_features(partial(plain_features, model=self.model))

    def align(self, poor_fit: float = _POOR_FIT) -> None:
        model, lexicon, settings = self.model, self.lexicon, self.settings
        fits = self.shards.rewrite(
            "alignment", lambda shard: align(shard, model, lexicon, settings, poor_fit)
        )
        failures = {key: cause for fit in fits for key, cause in fit.failures.items()}
        self.fit = Fit(sum(f.cost for f in fits), sum(f.n_frames for f in fits), failures)
        if not self.fit.n_frames:
            raise InputError("no utterance could be aligned; check that the transcripts fit")


class Trainer(Run):
    def steps(self) -> list[Step]:
        def grow(share: float) -> list[Action]:
            return [partial(self.estimate, share), self.estimate, self.estimate]

        # Until the model is good, it cannot tell a wrong transcript from a right one.
        trusting: Action = partial(self.align, math.inf)
        settle: list[Action] = [self.decorrelate, self.estimate]
        monophones: list[Action] = [self.make_features, self.start_flat]
        monophones += [trusting, self.estimate] * 4
        for share in 0.15, 0.3, 0.45, 0.6:
            monophones += [*grow(share), trusting]
        transformed = [self.tie, *grow(0.3), trusting, self.discriminate, *settle, *settle]
        transformed += [trusting, *grow(0.6), self.discriminate, *settle, *settle]
        triphones = [self.make_features, self.align, self.tie, *grow(0.25), *grow(0.5), *settle]
        triphones += [self.align, *grow(0.75), *settle, self.align, *grow(1), self.estimate]
        return [
            *(("monophones", partial(self._on_sample, step)) for step in monophones),
            *(("transforms", partial(self._on_sample, step)) for step in transformed),
            *(("triphones", step) for step in triphones),
            *[("speakers", self.remove_speakers)] * 2,
        ]

    def _on_sample(self, step: Action) -> None:
        self.shards.limit = SAMPLE
        step()
        self.shards.limit = None

    def start_flat(self) -> None:
        even = partial(_align_evenly, units=self.model.units, lexicon=self.lexicon)
        self.shards.rewrite("alignment", even)
        self.change(mixtures=estimating.estimated(self._sums()))

    def estimate(self, share: float = 0) -> None:
        """One round of EM. Then, with a `share`, the mixtures grow to that much of their size."""
        units, sums = self.model.units, self._sums()
        mixtures = estimating.estimated(sums, self.model.mixtures)
        if share:
            mixtures = estimating.split(mixtures, sums[..., 0].sum(axis=1), share)

        def transitions(shard: Shard) -> np.ndarray:
            senones, _ = shard.alignment()
            return estimating.transition_counts(units, senones[senones != UNALIGNED])

        units = estimating.with_transitions(units, self.shards.total(transitions))
        self.change(mixtures=mixtures, units=units)

    def tie(self) -> None:
        """Grow new trees. Their leaves start with one Gaussian, and the plain senones stay."""
        model, plain = self.model, estimating.plain_senones(self.model.units)

        def heard(shard: Shard) -> Triphones:
            senones, contexts = shard.alignment()
            kept = senones != UNALIGNED
            states = plain[senones[kept]] % STATES
            return Triphones.of(shard.features()[kept], contexts[kept], states)

        phones, silence = model.units.phones, model.units.phones[model.units.silence]
        monophones = flat_model(model.front_end, phones, silence).units
        monophones = dataclasses.replace(monophones, transitions=model.units.transitions)
        units, leaves = tied(monophones, Triphones.total(self.shards.map(heard)))
        sums = self._sums()[: monophones.n_columns]
        padded = np.pad(leaves[:, None], [(0, 0), (0, sums.shape[1] - 1), (0, 0)])
        self.change(units=units, mixtures=estimating.estimated(np.concatenate([sums, padded])))

        def renamed(shard: Shard) -> tuple[Arrays, None]:
            senones, contexts = shard.alignment()
            new = units.columns[units.unit_of.flat[contexts], plain[senones] % STATES]
            new[senones == UNALIGNED] = UNALIGNED
            return {"senones": new, "contexts": contexts}, None

        self.shards.rewrite("alignment", renamed)

    def discriminate(self) -> None:
        projection = estimating.lda(self.shards, self.model)
        self.change(projection=projection)
        self._move_to(partial(plain_features, model=self.model))

    def decorrelate(self) -> None:
        assert self.model.projection is not None
        turn = estimating.mllt(self.shards, self.model)
        self.change(projection=turn @ self.model.projection)
        self._move_to(lambda shard: shard.features() @ turn.T)

    def remove_speakers(self) -> None:
        """One round of speaker-adaptive training. The first pass's mixtures stay as they are."""
        model, units = self.model, self.model.units
        mixtures = model.canonical or model.mixtures
        self.shards.rewrite_features(lambda s: estimating.without_speakers(s, model, mixtures))

        def sums(shard: Shard) -> np.ndarray:
            return estimating.gaussian_sums(units, mixtures, *shard.aligned())

        for _ in range(2):
            mixtures = estimating.estimated(self.shards.total(sums), mixtures)
        self.change(canonical=mixtures)

    def _sums(self) -> np.ndarray:
        units, mixtures = self.model.units, self.model.mixtures
        return self.shards.total(lambda s: estimating.gaussian_sums(units, mixtures, *s.aligned()))

    def _move_to(self, new_features: Callable[[Shard], Float32Array]) -> None:
        """Change the features. Each Gaussian follows the frames that it had under the old ones."""
        units, mixtures = self.model.units, self.model.mixtures

        def sums(shard: Shard) -> np.ndarray:
            moved = new_features(shard)[shard.alignment()[0] != UNALIGNED]
            return estimating.gaussian_sums(units, mixtures, *shard.aligned(), moved)

        self.change(mixtures=estimating.estimated(self.shards.total(sums)))
        self.shards.rewrite_features(new_features)
