"""The settings and the calibration that suit GMM models."""

import math

from harpynet.acoustic.calibration import AlignmentCalibration, Calibration
from harpynet.settings import Settings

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

CALIBRATION = Calibration(
    temperature=10.0,
    word=(-0.598, 0.453, 0.12, -0.041, -0.821, -0.397),
    covered=(0.41, -0.655, 0.036, -0.152, 0.0, 1.687, 0.627, -4.708, -1.36, 1.757, -0.25, -1.568),
    chosen=(1.384, 0.754),
    speech=(-0.358, 2.698, 0.216, -0.349, 0.0, -1.294, -1.801, 0.479, 0.0, 0.0, -2.011),
    keyword_filler=3.0,
    keyword=(-14.93, -0.415, -0.314, 2.053, 3.989),
    alignment=AlignmentCalibration(
        by_best_column=False,
        filler=1.2,
        gap=80,
        word=(4.43, -2.3, -1.03, 0.34, -1.72),
        phone=(3.37, -1.59, 0.2),
    ),
)
