"""Suggests a better model, once, when the default one is doing badly."""

import logging
from collections.abc import Mapping
from typing import Any

from harpynet.bundled import BUNDLED_HYBRID, BUNDLED_MODEL
from harpynet.results import Result

LOW_CONFIDENCE = 0.65  # about a third of the words are wrong
FEWEST_WORDS = 8

logger = logging.getLogger(__name__)


def phrases_sought(options: Mapping[str, Any]) -> str:
    """What to call the phrases that are spotted, if any are."""
    return "keyword" if options.get("keywords") else "wake phrase" if options.get("wake") else ""


class ModelHint:
    def __init__(self, options: Mapping[str, Any]) -> None:
        is_dictation = not any(map(options.get, ["grammar", "network", "keywords"]))
        self._applies = options.get("model") == BUNDLED_MODEL and is_dictation
        self._n_words, self._total = 0, 0.0

    def note(self, result: Result) -> None:
        confidences = [word.confidence for word in result.words if word.confidence is not None]
        self._n_words += len(confidences)
        self._total += sum(confidences)

    def give(self) -> None:
        is_low = self._n_words >= FEWEST_WORDS and self._total < LOW_CONFIDENCE * self._n_words
        if self._applies and is_low:
            self._applies = False
            logger.info(
                "confidence is low (%.2f); --model %s makes far fewer errors, and is faster",
                self._total / self._n_words,
                BUNDLED_HYBRID,
            )
