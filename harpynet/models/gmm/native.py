"""The model folder that `train` and `adapt` write.

    model.json         the format version, the front end and the phones
    arrays.npz         the HMM units, the Gaussians and the feature transforms
    lexicon.dict       the pronunciations
    calibration.json   the weights of its confidence; without it, those of en-us

model.json also names the model's own n-gram: a file in the folder, "en-us" or none. Nothing is
pickled, and everything is checked on load.
"""

import dataclasses
import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.errors import HarpynetError, InputError
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import CONTEXT
from harpynet.models.calibration import CALIBRATION, calibration_in, write_calibration
from harpynet.models.costs import Scorer
from harpynet.models.gmm.mixtures import Mixtures
from harpynet.models.gmm.model import GmmModel, Speaker
from harpynet.models.gmm.tied_scorer import GAUSSIAN_BEAM
from harpynet.models.units import Units
from harpynet.storage.archive import Arrays, read_arrays, write_arrays
from harpynet.storage.bundled import BUNDLED_MODEL, english_ngram_path
from harpynet.storage.files import read_description, reading, write_description, written_whole

FORMAT_VERSION = 1
DESCRIPTION, ARRAYS, LEXICON = "model.json", "arrays.npz", "lexicon.dict"
SPLICED_FRAMES = 2 * CONTEXT + 1

_LARGEST = 1e12  # of any parameter; beyond it, scoring could overflow
_UNIT_TABLES = ("unit_of", "columns", "matrix", "transitions", "plain")
_MIXTURE_TABLES = ("means", "variances", "weights", "codebook_of")
_INDICES = ("unit_of", "columns", "matrix", "plain", "codebook_of")


@dataclass(frozen=True, eq=False, kw_only=True)
class NativeModel(GmmModel):
    projection: Float32Array | None = None  # makes vectors of `spliced` cepstra, in place of Δs
    canonical: Mixtures | None = None  # for features from which fMLLR has taken the speaker
    acoustic_scale: float = 1.0  # brings its costs to the range that the default settings suit

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = (self.mixtures.means.shape[2], SPLICED_FRAMES * self.front_end.n_cepstra)
        if self.projection is not None and self.projection.shape != shape:
            raise InputError("the projection does not fit the cepstra and the Gaussians")
        if self.canonical and self.canonical.n_senones != self.mixtures.n_senones:
            raise InputError("the two sets of mixtures have different senones")
        if self.projection is not None and (self.transform is not None or self.front_end.streams):
            raise InputError("a projection goes with one stream, and with no other transform")
        if not 0 < self.acoustic_scale <= 10:
            raise InputError("the acoustic scale must be above 0 and at most 10")

    @classmethod
    def of(cls, model: GmmModel) -> "NativeModel":
        return cls(**{f.name: getattr(model, f.name) for f in dataclasses.fields(model)})

    def for_speaker(self, speaker: Speaker) -> "NativeModel":
        return dataclasses.replace(self, speaker=speaker, mixtures=self.canonical or self.mixtures)

    def _vectors(self, normalised_cepstra: Float32Array) -> Float32Array:
        if self.projection is None:
            return super()._vectors(normalised_cepstra)
        # Not BLAS, whose rounding would depend on how many frames come at once.
        return np.einsum("ti,oi->to", spliced(normalised_cepstra), self.projection)

    def scorer(self, columns: Int32Array, gaussian_beam: float = GAUSSIAN_BEAM) -> Scorer:
        # Adapted weights are sharp, so a senone's own Gaussians can miss a narrow shortlist.
        scorer = super().scorer(columns, max(gaussian_beam, GAUSSIAN_BEAM))
        return scorer if self.acoustic_scale == 1 else _Scaled(scorer, self.acoustic_scale)


@dataclass(frozen=True)
class _Scaled:
    scorer: Scorer
    scale: float

    def costs(self, features: Float32Array) -> Float32Array:
        return self.scorer.costs(features) * np.float32(self.scale)


def spliced(cepstra: Float32Array) -> Float32Array:
    """Each frame side by side with its neighbours. The first and last repeat beyond the ends."""
    around = np.arange(len(cepstra))[:, None] + np.arange(-CONTEXT, CONTEXT + 1)
    rows = np.asarray(cepstra, np.float32).take(around, axis=0, mode="clip")
    return rows.reshape(len(cepstra), SPLICED_FRAMES * cepstra.shape[1])


def write_native_model(model: NativeModel, folder: Path) -> None:
    """The folder must exist. It lacks the description, and so is no model, until all is there."""
    arrays, description = taken_apart(model)
    sources = {LEXICON: model.lexicon_path}
    if model.ngram_path == english_ngram_path():
        description["ngram"] = BUNDLED_MODEL
    elif model.ngram_path:
        description["ngram"] = model.ngram_path.name
        sources[model.ngram_path.name] = model.ngram_path
    (folder / DESCRIPTION).unlink(missing_ok=True)
    for name, source in sources.items():
        if source:
            with reading(source), source.open("rb") as old, written_whole(folder / name) as new:
                shutil.copyfileobj(old, new)
    write_arrays(folder / ARRAYS, arrays, compress=True)
    write_calibration(model.calibration, folder / CALIBRATION)
    write_description(folder / DESCRIPTION, description)


def read_native_model(folder: Path) -> NativeModel:
    description = read_description(path := folder / DESCRIPTION, FORMAT_VERSION, "a harpynet model")
    ngram = description.get("ngram")
    if ngram is not None and not (isinstance(ngram, str) and re.fullmatch(r"[^/\\\0]+", ngram)):
        raise InputError(f"{path}: 'ngram' must name a file in the folder; correct it")
    arrays = read_arrays(folder / ARRAYS)
    try:
        model = put_together(arrays, description)
    except HarpynetError as error:
        raise InputError(f"{folder}: {error}; get the model again") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise InputError(f"{folder}: a part is missing or malformed; get the model again") from None
    ngram_path = (
        english_ngram_path() if ngram == BUNDLED_MODEL else folder / ngram if ngram else None
    )
    return dataclasses.replace(
        model,
        lexicon_path=folder / LEXICON,
        ngram_path=ngram_path,
        calibration=calibration_in(folder, BUNDLED_MODEL),
    )


def taken_apart(model: NativeModel) -> tuple[Arrays, dict[str, Any]]:
    """Its arrays, and the rest as JSON can hold it. What has a file of its own is left out."""
    arrays = {"transform": model.transform, "projection": model.projection}
    arrays |= {name: getattr(model.units, name) for name in _UNIT_TABLES}
    for prefix, mixtures in ("", model.mixtures), ("canonical_", model.canonical):
        arrays |= {prefix + name: getattr(mixtures, name, None) for name in _MIXTURE_TABLES}
    description = {
        "version": FORMAT_VERSION,
        "front_end": model.front_end.to_dict(),
        "phones": model.units.phones,
        "silence": model.units.phones[model.units.silence],
        "noise_phones": [model.units.phones[phone] for phone in model.noise_phones],
        "stream_sizes": model.mixtures.stream_sizes,
        "acoustic_scale": model.acoustic_scale,
        "ngram": None,
    }
    return {name: _compact(a) for name, a in arrays.items() if a is not None}, description


def digest(model: NativeModel) -> str:
    arrays, description = taken_apart(model)
    contents = [ascii(description).encode(), *(array.tobytes() for array in arrays.values())]
    return hashlib.sha256(b"".join(contents)).hexdigest()


def put_together(arrays: Arrays, description: dict[str, Any]) -> NativeModel:
    arrays = {name: _checked(name, array) for name, array in arrays.items()}
    phones, sizes = tuple(description["phones"]), tuple(description["stream_sizes"])
    if not all(isinstance(phone, str) for phone in phones) or len(set(phones)) < len(phones):
        raise InputError("the phones must be distinct names")
    if not all(type(size) is int for size in sizes):
        raise InputError("the stream sizes must be whole numbers")

    def mixtures(prefix: str) -> Mixtures:
        return Mixtures(stream_sizes=sizes, **{n: arrays[prefix + n] for n in _MIXTURE_TABLES})

    tables: dict[str, Any] = {name: arrays[name] for name in _UNIT_TABLES if name in arrays}
    return NativeModel(
        front_end=FrontEnd.from_dict(description["front_end"]),
        transform=arrays.get("transform"),
        projection=arrays.get("projection"),
        units=Units(phones, phones.index(description["silence"]), **tables),
        mixtures=mixtures(""),
        canonical=mixtures("canonical_") if "canonical_means" in arrays else None,
        noise_phones=tuple(map(phones.index, description["noise_phones"])),
        acoustic_scale=description["acoustic_scale"],
    )


def _compact(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32 if array.dtype.kind == "f" else np.min_scalar_type(array.max()))


def _checked(name: str, array: np.ndarray) -> np.ndarray:
    if name.endswith(_INDICES):
        sound = array.dtype.kind == "u" and array.max() < 2**31
        sound = sound and (array.ndim == 1 or not name.endswith("codebook_of"))
    else:
        least = 0 if name.endswith(("weights", "variances", "transitions")) else -_LARGEST
        most = np.inf if name == "transitions" else _LARGEST
        sound = array.dtype.kind == "f" and least <= array.min() <= array.max() <= most
    if not sound:
        raise InputError(f"the array {name!r} holds impossible values")
    return np.ascontiguousarray(array, np.int32 if name.endswith(_INDICES) else np.float32)
