"""The chance that an aligned word, or a phone of it, is what was said.

A wrong word fits badly, but it also pushes its neighbours aside. So each word is judged both where
it ended up and on the free path, which could pass over the wrong one.
"""

from collections.abc import Iterator

import numpy as np

from harpynet.alignment.timing import Said, Timed
from harpynet.arrays import Float64Array
from harpynet.models.calibration import Calibration, Evidence, chance

NOTABLE = 5.0  # nats of a phone's excess


def confidences(timed: Timed, calibration: Calibration) -> Iterator[tuple[float, list[float]]]:
    """Of each word, and of its phones."""
    for of_word, of_phones in alignment_evidence(timed):
        word = chance(of_word, calibration.aligned_word)
        yield float(word), chance(of_phones, calibration.aligned_phone).tolist()


def alignment_evidence(timed: Timed) -> Iterator[tuple[Evidence, Evidence]]:
    """About each word, and about its phones."""
    on_free_path = {word.position: word for word in timed.free.words}
    for word in timed.path.words:
        free, phones = on_free_path.get(word.position), _phone_evidence(word)
        free_phones = _phone_evidence(free or word)
        of_word = {
            "passed_over": free is None,
            "free_excess_rate": free_phones["excess_rate"].mean(),
            "free_excess": free_phones["excess"].mean(),
            "excess_rate": phones["excess_rate"].mean(),
        }
        yield of_word, phones


def _phone_evidence(word: Said) -> dict[str, Float64Array]:
    """Each phone's excess for a frame, and in all: under CTC most of its frames are free blanks.
    The inverse sinh keeps one dreadful phone from outweighing the rest."""
    lengths = [phone.end - phone.start for phone in word.phones]
    return {
        "excess_rate": np.arcsinh(word.excesses / lengths),
        "excess": np.arcsinh(word.excesses / NOTABLE),
    }
