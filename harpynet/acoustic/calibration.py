"""The constants that turn a model's costs into confidence (recognition/confidence.py).

scripts/fit_confidence.py finds the weights.
"""

from typing import NamedTuple


class AlignmentCalibration(NamedTuple):
    """For alignment/. The defaults suit costs that are −ln p(state | frame)."""

    by_best_column: bool = True  # the baseline is each frame's best cost, and not a phone loop's
    filler: float = 3.0  # nats a frame over the baseline, for speech that the text lacks
    gap: float = 40.0  # nats for beginning such speech, or for passing over words
    word: tuple[float, ...] = (5, -2, -2, -1, 0)  # weights from scripts/fit_alignment.py
    phone: tuple[float, ...] = (4, -1, -1)


class Calibration(NamedTuple):
    """The defaults trust the lattice's posteriors as they are, and doubt a poor fit."""

    temperature: float = 1.0  # divides costs, for the lattice's posteriors
    word: tuple[float, ...] = (0, 1, 0, -1, 0, 0)  # weights of a dictated word's evidence
    # The weights of CommandEvidence.words.
    covered: tuple[float, ...] = (4, -1, -1, 0, -1, 0, 0, -3, -1, 1, 0, 0)
    chosen: tuple[float, ...] = (0, 1)  # an intercept, and the weight of a posterior's log odds
    speech: tuple[float, ...] = (3, 4, 0, -5, 0, 0, 0, 0, 0, -1, 0)  # of CommandEvidence.sound
    least_confidence: float = 0.0  # of a dictated utterance; under it, the sound was not speech
    filler: float = 4.0  # nats a frame that any speech costs above the frame's best column
    keyword_filler: float = 4.0  # the same, where keywords are spotted
    keyword: tuple[float, ...] = (2, -2, 0, 0, 1)  # weights of a spotted phrase's evidence
    poor_fit: float = 1.5  # nats a frame over the baseline, from which an alignment is suspect
    alignment: AlignmentCalibration = AlignmentCalibration()
