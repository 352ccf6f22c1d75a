"""The settings and the calibration that suit hybrid models."""

import math

from harpynet.acoustic.calibration import AlignmentCalibration, Calibration
from harpynet.acoustic.units import LookAhead
from harpynet.settings import Settings

# Its frames are twice as long as a GMM's, and its costs smaller.
LOOK_AHEAD = LookAhead(
    nearest=2, farthest=16, span=2, limit=28, wait=1.5, this_frame=0.5, next_frame=1.25
)

SETTINGS = {
    "dictation": Settings(beam=74, max_active=2000, lm_weight=6, word_penalty=4, pause_cost=3),
    "commands": Settings(
        beam=100, max_active=3000, lm_weight=2, word_penalty=0, pause_cost=5, min_confidence=0.12
    ),
    "transcript": Settings(beam=math.inf, max_active=2000, pause_cost=3),
}

CALIBRATION = Calibration(
    temperature=5.0,
    word=(0.021, 0.478, 0.185, -0.079, 0.196, -0.201),
    covered=(
        2.351,
        -1.45,
        0.118,
        -0.042,
        -1.615,
        -0.748,
        1.182,
        -3.783,
        -0.039,
        3.014,
        -0.451,
        -1.339,
    ),
    chosen=(2.499, 1.251),
    speech=(-1.162, 2.221, 0.853, -0.452, -1.174, -1.264, -0.015, 0.668, 0.988, -0.477, -1.444),
    keyword=(-2.24, -1.98, 0, 0, 4.24),
    least_confidence=0.33,
    poor_fit=4.0,
    alignment=AlignmentCalibration(
        word=(16.33, -2.54, -2.41, -1.5, -2.36),
        phone=(12.24, -3.77, -0.6),
    ),
)
