"""How far an error rate can be trusted, and whether two systems really differ.

Both treat utterances as independent draws. Utterances with the same counts are interchangeable, so
a resample draws how many there are of each sort, and its cost does not grow with the set.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

_RESAMPLES = 2000
_SHUFFLES = 10_000
_SEED = 0

Interval = tuple[float, float] | None
ErrorsAndWords = tuple[Sequence[int], Sequence[int]]  # of each utterance


def bootstrap_interval(errors: Sequence[int], words: Sequence[int]) -> Interval:
    """The 95% percentile interval of sum(errors) / sum(words); None for a single utterance."""
    if len(errors) < 2:
        return None
    return _middle(_rate(*_resampled_sums(errors, words)))


def difference_interval(first: ErrorsAndWords, second: ErrorsAndWords) -> Interval:
    """The same for the second's rate less the first's, with both on the same draws."""
    if len(first[0]) < 2:
        return None
    sums = _resampled_sums(*first, *second)
    return _middle(_rate(*sums[2:]) - _rate(*sums[:2]))


def _resampled_sums(*columns: Sequence[int]) -> np.ndarray:
    sorts, sizes = zip(*sorted(Counter(zip(*columns, strict=True)).items()), strict=True)
    shares = np.array(sizes) / sum(sizes)
    drawn = np.random.default_rng(_SEED).multinomial(sum(sizes), shares, size=_RESAMPLES)
    return (drawn @ np.array(sorts)).T


def _rate(errors: np.ndarray, words: np.ndarray) -> np.ndarray:
    return errors / np.maximum(words, 1)


def _middle(values: np.ndarray) -> Interval:
    ordered, tail = np.sort(values), _RESAMPLES // 40
    return float(ordered[tail]), float(ordered[-1 - tail])


def paired_p_value(differences: Sequence[int]) -> float:
    """The chance of so large a total, either way, if each difference's sign were a coin toss."""
    sizes = Counter(abs(difference) for difference in differences if difference)
    if not sizes:
        return 1.0
    magnitudes, counts = np.array(sorted(sizes.items())).T
    positive = np.random.default_rng(_SEED).binomial(counts, 0.5, size=(_SHUFFLES, len(counts)))
    totals = (2 * positive - counts) @ magnitudes
    return (1 + int(np.count_nonzero(np.abs(totals) >= abs(sum(differences))))) / (1 + _SHUFFLES)


def holm_adjusted(p_values: Sequence[float]) -> list[float]:
    """Each p-value, allowing for all of them having been looked at (Holm, 1979).

    >>> holm_adjusted([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(largest, 1.0)
    return adjusted
