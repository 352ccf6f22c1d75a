"""Makes hotwords likely in an n-gram's network."""

import logging
import math
from typing import NamedTuple

from harpynet.language.hotwords import Hotwords
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.base import AcousticModel
from harpynet.network.network import Network
from harpynet.network.piece_loop import NO_HISTORY
from harpynet.network.sources import listed
from harpynet.network.splicing import with_phrases
from harpynet.settings import Settings

SHARE = 0.1  # of the words that are said, which the hotwords divide among them
LIKELIEST = 2e-3  # the most that one gets, however few there are
# A model that spells has learned the spellings of words, and gives the n-gram too little weight
# to overrule them. So there a hotword also earns nats for each letter, whatever that weight is.
LETTER_BONUS, LARGEST_BONUS = 0.5, 4.0
# It is paid as the word begins, so a bonus near the beam would push out the paths that are right.
BEAM_SHARE = 1 / 3

logger = logging.getLogger(__name__)


class Bonus(NamedTuple):
    """As language costs, which the search then weighs."""

    letter: float = 0.0
    largest: float = 0.0

    @classmethod
    def under(cls, model: AcousticModel, settings: Settings) -> "Bonus":
        if not model.letters or not settings.lm_weight:
            return cls()
        largest = min(LARGEST_BONUS, BEAM_SHARE * settings.beam)
        return cls(LETTER_BONUS / settings.lm_weight, largest / settings.lm_weight)

    def of(self, phrase: tuple[str, ...]) -> float:
        return min(self.letter * sum(map(len, phrase)), self.largest)


def boosted(
    network: Network, hotwords: Hotwords, bonus: Bonus, model: AcousticModel, pronouncer: Pronouncer
) -> Network:
    if network.grammar:
        logger.warning("hotwords are made likely only in dictation; give a grammar's as a --list")
        return network
    pronunciations, _, missing = pronouncer.pronounce_spelled(
        sorted(hotwords.words), hotwords.parts
    )
    if missing:
        logger.warning(
            "left out the hotwords with %s, for which there is no pronunciation; "
            "give one with --lexicon",
            listed(tuple(missing)),
        )
    spoken = [phrase for phrase in hotwords.spellings if pronunciations.keys() >= set(phrase)]
    if not spoken:
        return network
    rarest = network.tables.arcs["cost"][: network.tables.states["end_arc"][NO_HISTORY]].max()
    prior = min(-math.log(min(SHARE / len(spoken), LIKELIEST)), float(rarest))
    costs = {phrase: prior - bonus.of(phrase) for phrase in spoken}
    return with_phrases(network, costs, pronunciations, model.units)
