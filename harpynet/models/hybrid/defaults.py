"""The settings that suit hybrid models."""

import math

from harpynet.models.units import LookAhead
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
