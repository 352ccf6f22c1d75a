"""A GMM/HMM acoustic model: its front end, its HMM units and the mixtures of their states."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import Normaliser, feature_vectors, normalised, stream_sizes
from harpynet.models.base import AcousticModel, FirstPass, Streaming, TaskName
from harpynet.models.calibration import Calibration, bundled_calibration
from harpynet.models.gmm.continuous_scorer import ContinuousScorer
from harpynet.models.gmm.defaults import GAUSSIAN_BEAMS, SETTINGS
from harpynet.models.gmm.gaussians import padded
from harpynet.models.gmm.mixtures import Mixtures
from harpynet.models.gmm.speaker import Speaker, estimate_speaker
from harpynet.models.gmm.streams import CepstralScorer, FromSamples
from harpynet.models.gmm.tied_scorer import GAUSSIAN_BEAM, TiedScorer
from harpynet.models.scorer import CostStream, Scorer, SegmentScorer
from harpynet.models.units import Units
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings
from harpynet.storage.bundled import BUNDLED_MODEL

NOISE_COST = 2.5  # nats a frame that a pause pays for sounding like noise and not like silence
LIVE_STEP = 0.3  # seconds; the mixture weights are fetched from memory once for each step
MEAN_SETTLES = 6.0  # seconds into an utterance, after which a running mean is good enough


@dataclass(frozen=True, eq=False, kw_only=True)
class GmmModel(AcousticModel):
    # `field` keeps the protocol's members from being taken for default values.
    front_end: FrontEnd = dataclasses.field()
    transform: Float32Array | None = None  # (outputs, inputs), applied to feature vectors
    units: Units = dataclasses.field()
    mixtures: Mixtures
    noise_phones: tuple[int, ...] = ()
    lexicon_path: Path | None = None
    ngram_path: Path | None = None
    speaker: Speaker | None = None  # whom it has been adapted to
    calibration: Calibration = dataclasses.field(
        default_factory=lambda: bundled_calibration(BUNDLED_MODEL)
    )

    unsupported = MappingProxyType[str, str]({})
    streaming = Streaming(settles_at=MEAN_SETTLES, final_after=MEAN_SETTLES, step=LIVE_STEP)

    def __post_init__(self) -> None:
        if stream_sizes(self.front_end, self.transform) != self.mixtures.stream_sizes:
            raise InputError("the front end's features do not have the Gaussians' dimensions")
        if self.units.n_columns > self.mixtures.n_senones:
            raise InputError("the phones use more senones than the mixtures have")

    @property
    def sample_rate(self) -> int:
        return self.front_end.sample_rate

    @property
    def frame_seconds(self) -> float:
        return self.front_end.hop_length / self.sample_rate

    @property
    def lexicon(self) -> Path | None:
        return self.lexicon_path

    @property
    def filler_columns(self) -> Int32Array:
        """The senones out of context do nearly as well as all, which are slow to score."""
        return np.unique(self.units.columns[self.units.plain_units])

    def defaults(self, task: TaskName) -> Settings:
        return SETTINGS[task]

    def start(self) -> CostStream:
        columns = np.arange(self.units.n_columns, dtype=np.int32)
        return FromSamples(self.front_end, self.segment_scorer(columns, "commands").start())

    def segment_scorer(self, columns: Int32Array, task: TaskName) -> SegmentScorer:
        scorer = self.scorer(columns, GAUSSIAN_BEAMS[task])
        return CepstralScorer(self.front_end, self.features, scorer, len(columns))

    def adapted(self, segments: Iterable[Segment], first_pass: FirstPass) -> "GmmModel":
        return estimate_speaker(self, segments, first_pass)

    def for_speaker(self, speaker: Speaker) -> "GmmModel":
        return dataclasses.replace(self, speaker=speaker)

    def features(self, cepstra: Float32Array, mean: Normaliser | None = None) -> Float32Array:
        """The feature vectors of an utterance, normalised by its own speech unless told how."""
        if self.speaker:
            mean = self.speaker.normaliser(self.front_end, cepstra, mean)
        vectors = self._vectors(mean(cepstra) if mean else normalised(self.front_end, cepstra))
        return self.speaker.transformed(vectors) if self.speaker else vectors

    def _vectors(self, normalised_cepstra: Float32Array) -> Float32Array:
        return feature_vectors(self.front_end, normalised_cepstra, self.transform)

    def scorer(self, columns: Int32Array, gaussian_beam: float = GAUSSIAN_BEAM) -> Scorer:
        """A scorer of these senones alone, in this order."""
        noises = self._senones_of(self.noise_phones)
        pauses = np.flatnonzero(np.isin(columns, self._senones_of((self.units.silence,))))
        senones = np.concatenate([columns, np.setdiff1d(noises, columns)]).astype(np.int32)
        plain: Scorer
        if len(self.mixtures.means) < self.mixtures.n_senones:
            plain = TiedScorer(self.mixtures, senones, gaussian_beam)
        else:
            plain = _BySize(self.mixtures, senones)
        if not len(noises):
            return plain
        return _NoisyPauses(plain, len(columns), pauses, np.flatnonzero(np.isin(senones, noises)))

    def _senones_of(self, phones: tuple[int, ...]) -> Int32Array:
        return self.units.columns[self.units.plain_units[list(phones)]].ravel()


class _BySize:
    """Scores senones with others of their size, so that padding to the largest costs little."""

    def __init__(self, mixtures: Mixtures, senones: Int32Array) -> None:
        order = np.argsort(mixtures.sizes[senones], kind="stable")
        cuts = np.unique(padded(len(senones) * np.array([4, 6, 7]) // 8))
        self._places = np.argsort(order)
        self._scorers = [
            ContinuousScorer(mixtures.only(group), np.arange(len(group), dtype=np.int32))
            for group in np.split(senones[order], cuts)
            if len(group)
        ]

    def costs(self, features: Float32Array) -> Float32Array:
        costs = np.concatenate([scorer.costs(features) for scorer in self._scorers], axis=1)
        return costs.take(self._places, axis=1)


@dataclass(frozen=True)
class _NoisyPauses:
    """Lets any frame of a pause be noise. Unlike noise words, this costs the search nothing."""

    scorer: Scorer
    n_columns: int
    pauses: np.ndarray
    noises: np.ndarray

    def costs(self, features: Float32Array) -> Float32Array:
        costs = self.scorer.costs(features)
        noise = costs[:, self.noises].min(axis=1, keepdims=True) + NOISE_COST
        costs[:, self.pauses] = np.minimum(costs[:, self.pauses], noise)
        return costs[:, : self.n_columns]
