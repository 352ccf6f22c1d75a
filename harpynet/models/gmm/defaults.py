"""The settings that suit GMM models."""

import math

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
