"""Makes hotwords likely in an n-gram's network."""

import logging
import math

from harpynet.acoustic.model import AcousticModel
from harpynet.language.hotwords import Hotwords
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.network.network import Network
from harpynet.network.open_vocabulary import NO_HISTORY
from harpynet.network.sources import listed
from harpynet.network.splicing import with_phrases

SHARE = 0.1  # of the words that are said, which the hotwords divide among them
LIKELIEST = 2e-3  # the most that one gets, however few there are
# A model that spells has learned the spellings of words, and gives the n-gram too little weight
# to overrule them. So there a hotword also earns nats for each letter, whatever that weight is.
LETTER_BONUS, LARGEST_BONUS = 0.5, 5.0

logger = logging.getLogger(__name__)


def boosted(
    network: Network, hotwords: Hotwords, model: AcousticModel, pronouncer: Pronouncer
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

    def bonus(phrase: tuple[str, ...]) -> float:
        nats = min(LETTER_BONUS * sum(map(len, phrase)), LARGEST_BONUS)
        return nats / (model.defaults("dictation").lm_weight or 1) if model.letters else 0

    costs = {phrase: prior - bonus(phrase) for phrase in spoken}
    return with_phrases(network, costs, pronunciations, model.units)
