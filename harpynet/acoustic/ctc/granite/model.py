"""Granite as an acoustic model: where its files come from, and its defaults."""

import functools
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harpynet.acoustic.calibration import Calibration, bundled_calibration
from harpynet.acoustic.ctc import model as ctc
from harpynet.acoustic.ctc.granite.checkpoint import (
    FILES,
    PUBLISHED,
    Checkpoint,
    Shape,
    is_lower_half,
)
from harpynet.acoustic.ctc.granite.network import SAMPLE_RATE, GraniteNetwork, frame_samples
from harpynet.acoustic.ctc.pieces import WordPieces
from harpynet.acoustic.ctc.punctuation import in_sentences
from harpynet.acoustic.ctc.shortlists import shortlists
from harpynet.acoustic.ctc.writing import Written
from harpynet.acoustic.model import TaskName
from harpynet.archive import Arrays, pack_strings, unpack_strings
from harpynet.arrays import Float32Array
from harpynet.cache import cached_arrays, fingerprint
from harpynet.onnx_runtime import check_device
from harpynet.results import Word
from harpynet.settings import Settings

DICTATION = Settings(beam=12, max_active=300, lm_weight=0.08, word_penalty=0, pause_cost=0.01)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, kw_only=True)
class GraniteModel(ctc.CtcModel):
    network: Callable[[Float32Array], Float32Array]  # gives probabilities

    ngram_path = None  # it has learned its seven languages itself
    languages = ("en", "de", "es", "fr", "it", "ja", "pt")

    @property
    def calibration(self) -> Calibration:
        return bundled_calibration("granite")

    def defaults(self, task: TaskName) -> Settings:
        return DICTATION if task == "dictation" else super().defaults(task)

    def punctuated(self, written: Sequence[Written], rows: Float32Array) -> Sequence[Word]:
        return in_sentences(written, self.alphabet, rows)

    def shortlists(self, observations: Float32Array, k: int) -> Float32Array:
        """Taking the logarithms of all the pieces would be wasted."""
        return shortlists(self.network(observations), k, logarithmic=False)


def load_granite(
    folder: Path | None, lower_half: bool = False, device: str = "cpu"
) -> GraniteModel:
    """Without a folder, it is the published model. Once that is prepared, its files are not read."""
    check_device(device)
    lower_half = is_lower_half(folder) if folder else lower_half
    key = repr([fingerprint(folder / name) for name in FILES] if folder else PUBLISHED.files)

    @functools.cache
    def checkpoint() -> Checkpoint:
        found = Checkpoint(folder or PUBLISHED.fetch())
        logger.info("preparing Granite for this machine, which is done once")
        return found

    def description() -> Arrays:
        shape = json.dumps(checkpoint().shape)
        return {"shape": pack_strings([shape]), "labels": pack_strings(checkpoint().labels)}

    described = cached_arrays("granite", key, description)
    shape = Shape(*json.loads(*unpack_strings(described["shape"])))
    network = GraniteNetwork(shape, key, checkpoint, lower_half=lower_half, device=device)
    return GraniteModel(
        alphabet=WordPieces(unpack_strings(described["labels"]), blank=0),
        network=network,
        log_probs=lambda samples: np.log(np.maximum(network(samples), np.finfo("f").tiny)),
        frame_seconds=frame_samples(shape) / SAMPLE_RATE,
    )
