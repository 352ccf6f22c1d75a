"""The settings and the calibration that suit hybrid models."""

import math

from harpynet.acoustic.calibration import AlignmentCalibration, Calibration
from harpynet.acoustic.units import LookAhead
from harpynet.settings import Settings

# Its frames are twice a GMM's, and its costs smaller, so a guess counts for less.
LOOK_AHEAD = LookAhead(nearest=2, farthest=16, span=2, limit=12)

SETTINGS = {
    "dictation": Settings(beam=74, max_active=2000, lm_weight=6, word_penalty=4, pause_cost=3),
    "commands": Settings(
        beam=100, max_active=3000, lm_weight=2, word_penalty=0, pause_cost=5, min_confidence=0.3
    ),
    "transcript": Settings(beam=math.inf, max_active=2000, pause_cost=3),
}

CALIBRATION = Calibration(
    temperature=5.0,
    word=(-1.787, 0.449, 0.145, -0.058, -0.334, -0.418),
    covered=(1.36, -1.227, 0.734, -0.574, -1.603, -0.933, 1.505, -3.497, -0.838, 3.732, -0.701, 0),
    chosen=(1.781, 1.128),
    speech=(-3.088, 1.472, 1.301, -0.68, -1.279, -1.137, 0.0, 1.016, 1.479, -0.993, -1.427),
    keyword=(-2.74, -1.98, 0, 0, 4.24),
    least_confidence=0.1,
    poor_fit=4.0,
    alignment=AlignmentCalibration(
        word=(12.71, -1.7, -1.26, -0.78, -2.8),
        phone=(12.45, -3.7, -0.78),
    ),
)
