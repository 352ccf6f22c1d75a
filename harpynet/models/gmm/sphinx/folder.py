"""Reads a CMU Sphinx model folder: tied, semi-continuous or continuous."""

from pathlib import Path

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd, read_feat_params
from harpynet.models.calibration import calibration_in
from harpynet.models.gmm.mixtures import Mixtures
from harpynet.models.gmm.model import GmmModel
from harpynet.models.gmm.sphinx import parameters
from harpynet.models.gmm.sphinx.definition import SILENCE, Definition, build_units, read_definition
from harpynet.storage.bundled import BUNDLED_MODEL, bundled_lexicon_path


def read_sphinx_model(folder: Path) -> GmmModel:
    """Its lexicon and n-gram are files in the folder. With no lexicon, it gets the bundled one."""
    definition = read_definition(folder / "mdef")
    means, stream_sizes = parameters.read_gaussians(folder / "means")
    variances, _ = parameters.read_gaussians(folder / "variances")
    transitions = parameters.read_transitions(folder / "transition_matrices")
    if (folder / "sendump").exists():
        weights = parameters.read_quantised_weights(folder / "sendump", len(stream_sizes))
    else:
        weights = parameters.read_mixture_weights(folder / "mixture_weights")
    settings, matrix = folder / "feat.params", folder / "feature_transform"
    front_end = read_feat_params(settings) if settings.exists() else FrontEnd()
    transform = parameters.read_feature_transform(matrix) if matrix.exists() else None
    calibration = calibration_in(folder, BUNDLED_MODEL)

    try:
        codebook_of = _codebooks(definition, len(means), weights.shape[2])
        return GmmModel(
            front_end=front_end,
            transform=transform,
            units=build_units(definition, transitions),
            mixtures=Mixtures(means, variances, stream_sizes, weights, codebook_of),
            noise_phones=tuple(
                int(phone)
                for phone in np.flatnonzero(definition.is_filler)
                if definition.phones[phone] != SILENCE
            ),
            lexicon_path=_first_file(folder, "*.dict", "*.dic") or bundled_lexicon_path(),
            ngram_path=_first_file(folder, "*.lm.bin", "*.lm", "*.arpa", "*.lm.gz", "*.arpa.gz"),
            calibration=calibration,
        )
    except InputError as error:
        raise InputError(f"{folder}: {error}; get the model again") from None


def _codebooks(definition: Definition, n_codebooks: int, n_senones: int) -> Int32Array:
    if definition.senones.max() >= n_senones:
        raise InputError("mdef names more senones than there are mixture weights")
    codebook_of = np.zeros(n_senones, np.int32)
    if n_codebooks == n_senones:
        codebook_of[:] = np.arange(n_senones)
    elif n_codebooks == len(definition.phones):
        codebook_of[definition.senones[definition.sequence]] = definition.base_phone[:, None]
    elif n_codebooks != 1:
        raise InputError("the codebooks number neither one, one a phone nor one a senone")
    return codebook_of


def _first_file(folder: Path, *patterns: str) -> Path | None:
    return next((path for pattern in patterns for path in sorted(folder.glob(pattern))), None)
