"""`--adapt`: fits the features to one speaker, without a transcript.

The speech is decoded, the best path's states stand in for the truth, and fMLLR finds the
transform that makes them likeliest. Pauses are left out, since they say nothing of the voice.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, Int32Array
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import Normaliser, near_speech
from harpynet.models.base import FirstPass
from harpynet.segmentation.segments import Segment

if TYPE_CHECKING:
    from harpynet.models.gmm.model import GmmModel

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


def estimate_speaker(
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
