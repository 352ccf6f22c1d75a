"""A GMM/HMM acoustic model: its front end, its HMM units and the mixtures of their states."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, Int32Array
from harpynet.errors import InputError
from harpynet.features.cepstra import CepstrumStream
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import (
    CONTEXT,
    Normaliser,
    feature_vectors,
    near_speech,
    normalised,
    stream_sizes,
    voices,
)
from harpynet.models.base import AcousticModel, FirstPass, Streaming, TaskName
from harpynet.models.calibration import Calibration, bundled_calibration
from harpynet.models.costs import Costs, CostStream, Scorer, SegmentScorer, in_blocks, no_costs
from harpynet.models.gmm.mixtures import ContinuousScorer, Mixtures, padded
from harpynet.models.gmm.tied_scorer import GAUSSIAN_BEAM, TiedScorer
from harpynet.models.units import Units
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings
from harpynet.storage.bundled import BUNDLED_MODEL

# ── Defaults ──────────────────────────────────────────────────────────────────────────────────────

# A grammar needs a wider beam, since its right path can fall far behind one that cannot be
# finished, and it can afford one.
SETTINGS = {
    "dictation": Settings(beam=99, max_active=3000, lm_weight=7, word_penalty=11, pause_cost=10),
    "commands": Settings(
        beam=200, max_active=4000, lm_weight=5, word_penalty=5, pause_cost=25, min_confidence=0.3
    ),
    # Where a text skips a passage, the right path trails by thousands of nats until it has passed.
    "transcript": Settings(beam=math.inf, max_active=2000, pause_cost=3),
}

# Dictation mixes fewer Gaussians: it has many more senones to score, and loses nothing by it.
GAUSSIAN_BEAMS = {"dictation": 3.0, "commands": 5.0, "transcript": 5.0}


# ── The model ─────────────────────────────────────────────────────────────────────────────────────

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
    speaker: "Speaker | None" = None  # whom it has been adapted to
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
        return _FromSamples(self.front_end, self.segment_scorer(columns, "commands").start())

    def segment_scorer(self, columns: Int32Array, task: TaskName) -> SegmentScorer:
        scorer = self.scorer(columns, GAUSSIAN_BEAMS[task])
        return _CepstralScorer(self.front_end, self.features, scorer, len(columns))

    def adapted(self, segments: Iterable[Segment], first_pass: FirstPass) -> "GmmModel":
        return _estimate_speaker(self, segments, first_pass)

    def for_speaker(self, speaker: "Speaker") -> "GmmModel":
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


# ── Whole and live utterances ─────────────────────────────────────────────────────────────────────
# Scores a GMM's utterances, whole or as they arrive.
#
# The cepstral mean of a live utterance is not known until it ends, so a running mean stands in.

BLOCK = 128  # frames whose costs stay in the processor's cache until the search has them


def costs_of(scorer: Scorer, features: Float32Array) -> Costs:
    return Costs(in_blocks(features, BLOCK), scorer.costs, is_slow=True)


@dataclass(frozen=True)
class _CepstralScorer:
    front_end: FrontEnd
    features: Callable[[Float32Array, Normaliser | None], Float32Array]
    scorer: Scorer
    n_columns: int

    def score(self, segment: Segment) -> Costs:
        return costs_of(self.scorer, self.features(segment.observations, None))

    def start(self) -> CostStream:
        return _RunningMean(self)


class _RunningMean:
    """Is fed cepstra, and holds back the frames whose differences are not yet known."""

    def __init__(self, parent: _CepstralScorer) -> None:
        self._parent, self._n_scored = parent, 0
        self._cepstra = np.empty((0, parent.front_end.n_cepstra), np.float32)

    def feed(self, cepstra: Float32Array) -> Float32Array:
        self._cepstra = np.concatenate([self._cepstra, cepstra])
        return self._score_up_to(len(self._cepstra) - CONTEXT)

    def finish(self) -> Float32Array:
        return self._score_up_to(len(self._cepstra))

    def _score_up_to(self, end: int) -> Float32Array:
        parent, done = self._parent, self._n_scored
        if end <= done:
            return no_costs(parent.n_columns)
        latest = voices(self._cepstra, parent.front_end.frame_rate)[-1]
        first, self._n_scored = max(0, done - CONTEXT), end
        features = parent.features(self._cepstra[first:], Normaliser.of(parent.front_end, latest))
        return parent.scorer.costs(features[done - first : end - first])


class _FromSamples:
    """Puts a front end before a stream that is fed cepstra."""

    def __init__(self, front_end: FrontEnd, stream: CostStream) -> None:
        self._front_end, self._stream = CepstrumStream(front_end), stream

    def feed(self, samples: Float32Array) -> Float32Array:
        return self._stream.feed(self._front_end.feed(samples).cepstra)

    def finish(self) -> Float32Array:
        last = self._stream.feed(self._front_end.finish().cepstra)
        return np.concatenate([last, self._stream.finish()])


# ── `--adapt`: fits the features to one speaker, without a transcript ─────────────────────────────
# The speech is decoded, the best path's states stand in for the truth, and fMLLR finds the
# transform that makes them likeliest. Pauses are left out, since they say nothing of the voice.

LEAST_FRAMES = 500  # of speech; with fewer, the decoder would only learn its own mistakes
MOST_FRAMES = 18_000  # that are listened to
SPEAKER_MEAN_FRAMES = 500  # the weight of the speaker's cepstral mean beside an utterance's own
PASSES = 2
ROUNDS = 3


class Speaker(NamedTuple):
    mean: Float32Array  # of the cepstra
    transform: Float32Array | None = None  # of the feature vectors

    @classmethod
    def of(cls, front_end: FrontEnd, speech: Sequence[Float32Array]) -> "Speaker":
        """With the mean of these cepstra, and no transform yet."""
        means = [Normaliser.of(front_end, cepstra).mean for cepstra in speech]
        counts = [near_speech(cepstra[:, 0], front_end.frame_rate).sum() for cepstra in speech]
        return cls(np.average(means, axis=0, weights=counts).astype(np.float32))

    def normaliser(
        self, front_end: FrontEnd, cepstra: Float32Array, own: Normaliser | None
    ) -> Normaliser:
        # The mean of a few words says more about the words than about the voice. Loudness,
        # the first cepstrum, stays the utterance's own.
        own = own or Normaliser.of(front_end, cepstra)
        count = int(near_speech(cepstra[:, 0], front_end.frame_rate).sum())
        trust = count / (count + SPEAKER_MEAN_FRAMES)
        blend = trust * own.mean + (1 - trust) * self.mean
        blend[0] = own.mean[0]
        return own._replace(mean=blend)

    def transformed(self, features: Float32Array) -> Float32Array:
        from harpynet.models.gmm.fmllr import transformed  # which loads SciPy

        return features if self.transform is None else transformed(features, self.transform)


def _estimate_speaker(
    model: "GmmModel", segments: Iterable[Segment], first_pass: FirstPass
) -> "GmmModel":
    from harpynet.models.gmm.fmllr import speaker_transform

    speech, n_frames = [], 0
    for segment in segments:
        speech.append(segment)
        if (n_frames := n_frames + len(segment)) >= MOST_FRAMES:
            break
    if n_frames < LEAST_FRAMES:
        return model

    speaker = Speaker.of(model.front_end, [segment.observations for segment in speech])
    base, latest = model.for_speaker(speaker), model
    features = np.concatenate([base.features(segment.observations) for segment in speech])
    for _ in range(PASSES):
        senones = np.concatenate([first_pass(latest, segment) for segment in speech])
        spoken = is_spoken(base, senones)
        if spoken.sum() < LEAST_FRAMES:
            return model
        transform = speaker_transform(base.mixtures, features[spoken], senones[spoken], ROUNDS)
        latest = model.for_speaker(speaker._replace(transform=transform))
    return latest


def is_spoken(model: "GmmModel", senones: Int32Array) -> BoolArray:
    """The frames that have a senone, and one that is not a pause's."""
    pause = model.units.columns[model.units.plain_units[model.units.silence]]
    return (senones >= 0) & ~np.isin(senones, pause)
