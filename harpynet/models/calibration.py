"""What turns a model's costs into confidence, and the file that holds it.

A task gathers *evidence* about its words, by name. Logistic regression makes a chance of that, with
an intercept and a weight for each name. The scripts/fit_*.py find the weights.

A model's folder has them as calibration.json. calibrations/ holds those of the models that have no
folder of ours. Its default.json trusts the lattice's posteriors as they are, doubts a poor fit, and
suits costs that are −ln p(state | frame).
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.errors import InputError
from harpynet.storage.files import PathLike, read_description, write_description

FORMAT_VERSION = 1
CALIBRATION = "calibration.json"
INTERCEPT = "intercept"
_LARGEST = 1000  # of any number in the file

Evidence = Mapping[str, np.ndarray | float]  # a value for each word, or one that they share
Weights = Mapping[str, float]  # the intercept, and those of the evidence


class Calibration(NamedTuple):
    temperature: float  # divides costs, for the lattice's posteriors
    least_confidence: float  # of a dictated utterance; under it, the sound may well be no speech
    filler: float  # nats a frame that any speech costs above the frame's best column
    keyword_filler: float  # the same, where keywords are spotted
    alignment_filler: float  # the same over the baseline, for speech that a text lacks
    by_best_column: bool  # that baseline is each frame's best cost, and not a phone loop's
    gap: float  # nats for beginning such speech, or for passing over words
    poor_fit: float  # nats a frame over the baseline, from which an alignment is suspect
    word: Weights  # that a dictated word is right
    covered: Weights  # that a grammar covers a word of a command
    chosen: Weights  # that the search chose that word well
    speech: Weights  # that a command lies on speech, and stands by itself
    keyword: Weights  # that a spotted phrase was said
    aligned_word: Weights  # that a word of a text is what was said
    aligned_phone: Weights


def chance(evidence: Evidence, weights: Weights) -> Float64Array:
    values = {INTERCEPT: 1, **evidence}
    log_odds = sum(np.float64(weight) * values[name] for name, weight in weights.items())
    return np.exp(-np.logaddexp(0, -log_odds))  # 1 / (1 + e^-x), which would overflow


@functools.cache
def bundled_calibration(name: str = "default") -> Calibration:
    return Calibration(**_numbers_in(Path(__file__).with_name("calibrations") / f"{name}.json"))


def calibration_in(folder: Path, otherwise: str) -> Calibration:
    """A folder that has none borrows a bundled one."""
    path = folder / CALIBRATION
    return read_calibration(path) if path.exists() else bundled_calibration(otherwise)


def read_calibration(path: Path, like: Calibration | None = None) -> Calibration:
    """`like` has the names of the model's evidence, if they are not the usual ones."""
    example = (like or bundled_calibration())._asdict()
    numbers = _checked(path, "the file", _numbers_in(path), example)
    for name in "temperature", "filler", "keyword_filler", "alignment_filler", "gap", "poor_fit":
        if numbers[name] <= 0:
            raise InputError(f"{path}: {name!r} must be above 0; correct it")
    return Calibration(**numbers)


def write_calibration(calibration: Calibration, path: PathLike) -> None:
    write_description(path, {"version": FORMAT_VERSION, **calibration._asdict()})


def _numbers_in(path: Path) -> dict[str, Any]:
    description = read_description(path, FORMAT_VERSION, "a calibration")
    del description["version"]
    return description


def _checked(path: Path, name: str, value: object, example: object) -> Any:
    """The value, if it has the form of the example, and in the same order."""
    if isinstance(example, dict):
        if not isinstance(value, dict) or value.keys() != example.keys():
            raise InputError(f"{path}: {name} must hold just {', '.join(example)}; correct it")
        return {key: _checked(path, repr(key), value[key], example[key]) for key in example}
    if not (isinstance(value, int | float) and abs(value) <= _LARGEST):
        raise InputError(f"{path}: {name} must be a number within ±{_LARGEST}; correct it")
    return value
