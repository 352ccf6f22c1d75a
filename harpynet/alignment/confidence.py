"""The chance that an aligned word, or a phone of it, is what was said.

A wrong word fits badly, but it also pushes its neighbours aside. So each word is judged both where
it ended up and on the free path, which could pass over the wrong one. Logistic regression turns
the evidence into probabilities; scripts/fit_alignment.py finds its weights.
"""

from collections.abc import Iterator

import numpy as np

from harpynet.acoustic.calibration import AlignmentCalibration
from harpynet.alignment.timing import Said, Timed
from harpynet.arrays import Float64Array

NOTABLE = 5.0  # nats of a phone's excess


def confidences(
    timed: Timed, calibration: AlignmentCalibration
) -> Iterator[tuple[float, list[float]]]:
    """Of each word, and of its phones."""
    for of_word, of_phones in evidence(timed):
        word, phones = of_word @ calibration.word, of_phones @ calibration.phone
        yield float(_logistic(word)), _logistic(phones).tolist()


def evidence(timed: Timed) -> Iterator[tuple[Float64Array, Float64Array]]:
    """For each word, (5,) numbers about it and (phones, 3) about its phones."""
    on_free_path = {word.position: word for word in timed.free.words}
    for word in timed.path.words:
        free, phones = on_free_path.get(word.position), _phone_evidence(word)
        _, rate, size = _phone_evidence(free or word).mean(axis=0)
        yield np.array([1, free is None, rate, size, phones[:, 1].mean()]), phones


def _phone_evidence(word: Said) -> Float64Array:
    """Each phone's excess for a frame, and in all: under CTC most of its frames are free blanks.
    The inverse sinh keeps one dreadful phone from outweighing the rest."""
    lengths = [phone.end - phone.start for phone in word.phones]
    excesses = np.column_stack([word.excesses / lengths, word.excesses / NOTABLE])
    return np.column_stack([np.ones(len(lengths)), np.arcsinh(excesses)])


def _logistic(x: Float64Array) -> Float64Array:
    return (1 + np.tanh(x / 2)) / 2
