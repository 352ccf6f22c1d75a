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

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.lexicon.reader import Lexicon
from harpynet.models.gmm.model import GmmModel
from harpynet.models.gmm.native import NativeModel
from harpynet.models.units import Units
from harpynet.storage.archive import Arrays
from harpynet.training.gmm import aligning, estimating, transforms
from harpynet.training.gmm.estimating import STATES
from harpynet.training.gmm.shards import UNALIGNED, Shard, Shards
from harpynet.training.gmm.trees import Triphones, tied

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
        self.settings = aligning.SETTINGS
        self.fit = aligning.Fit(0.0, 0, {})  # of the latest alignment

    def steps(self) -> list[Step]:
        raise NotImplementedError

    def change(self, **fields: object) -> None:
        self.model = dataclasses.replace(self.model, **fields)  # type: ignore[arg-type]

    def make_features(self) -> None:
        self.shards.rewrite_features(partial(plain_features, model=self.model))

    def align(self, poor_fit: float = aligning.POOR_FIT) -> None:
        model, lexicon, settings = self.model, self.lexicon, self.settings
        fits = self.shards.rewrite(
            "alignment", lambda shard: aligning.align(shard, model, lexicon, settings, poor_fit)
        )
        failures = {key: cause for fit in fits for key, cause in fit.failures.items()}
        self.fit = aligning.Fit(sum(f.cost for f in fits), sum(f.n_frames for f in fits), failures)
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
        even = partial(aligning.align_evenly, units=self.model.units, lexicon=self.lexicon)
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
        projection = transforms.lda(self.shards, self.model)
        self.change(projection=projection)
        self._move_to(partial(plain_features, model=self.model))

    def decorrelate(self) -> None:
        assert self.model.projection is not None
        turn = transforms.mllt(self.shards, self.model)
        self.change(projection=turn @ self.model.projection)
        self._move_to(lambda shard: shard.features() @ turn.T)

    def remove_speakers(self) -> None:
        """One round of speaker-adaptive training. The first pass's mixtures stay as they are."""
        model, units = self.model, self.model.units
        mixtures = model.canonical or model.mixtures
        self.shards.rewrite_features(lambda s: transforms.without_speakers(s, model, mixtures))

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
