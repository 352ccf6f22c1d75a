"""Measures aligning on a test set joined into one recording, with texts that are wrong.

Times are compared with those that the same model gives the true text.
"""

import bisect
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from common.altered_texts import Altered, added, joined, left_out, replaced, unrelated_words
from harpynet import Recognizer, Result, Word

CLOSE = 0.1 + 1e-6  # seconds


def gaps(
    data: Path,
    scratch: Path,
    model: str = "en-us",
    step: int = 1,
    set: str = "libri-dev",
    seed: int = 0,
) -> Iterator[str]:
    recognizer, audio = Recognizer(model, jobs=1), scratch / "joined.wav"
    words, others = joined(data, set, step, audio), unrelated_words(data, set)
    exact = Altered(words)
    result = recognizer.align(audio, exact.text)
    truth = exact.aligned(result)
    yield (
        f"true text: {len(result.words):,} of {len(words):,} words, "
        f"{len(result.unspoken)} unspoken and {len(result.untranscribed)} untranscribed gaps"
    )
    for n_pieces in 1, 10:
        text = left_out(words, n_pieces, seed)
        result = recognizer.align(audio, text.text)
        spoken = [[word for word in truth[gap.start : gap.stop] if word] for gap in text.gaps]
        wanted = [(gap[0].start, gap[-1].end) for gap in spoken]
        errors = _edge_errors(wanted, result.untranscribed)
        yield _report(f"left out in {n_pieces}", text, result, truth, f"{max(errors):.2f} s")

        text = added(words, others, n_pieces, seed)
        result, starts = recognizer.align(audio, text.text), text.starts
        found = [[bisect.bisect_left(starts, edge) for edge in span] for span in result.unspoken]
        errors = _edge_errors([(gap.start, gap.stop) for gap in text.gaps], found)
        yield _report(f"added in {n_pieces}", text, result, truth, f"{max(errors):.0f} words")


def _edge_errors(wanted, found) -> list[float]:
    return [min((np.abs(np.subtract(a, b)).max() for b in found), default=np.inf) for a in wanted]


def _report(name: str, text: Altered, result: Result, truth: list[Word | None], edge: str) -> str:
    pairs = [
        (word, truth[origin])
        for word, origin in zip(text.aligned(result), text.origins, strict=True)
        if origin is not None
    ]
    kept = [a and b and max(abs(a.start - b.start), abs(a.end - b.end)) <= CLOSE for a, b in pairs]
    return (
        f"{name}: {sum(map(bool, kept)) / len(kept):.2%} within 0.1 s; worst edge of a gap {edge}; "
        f"{len(result.unspoken)} unspoken and {len(result.untranscribed)} untranscribed gaps"
    )


def doubts(
    data: Path,
    scratch: Path,
    model: str = "en-us",
    step: int = 1,
    set: str = "libri-dev",
    seed: int = 0,
) -> Iterator[str]:
    recognizer, audio = Recognizer(model, jobs=1), scratch / "joined.wav"
    text = replaced(joined(data, set, step, audio), seed)
    aligned = text.aligned(recognizer.align(audio, text.text))
    doubted = np.array([word is None or word.confidence < 0.5 for word in aligned])
    wrong = np.array([origin is None for origin in text.origins])
    yield (
        f"replaced: doubts {doubted[wrong].mean():.1%} of {wrong.sum()} wrong words and "
        f"{doubted[~wrong].mean():.2%} of the rest; {aligned.count(None)} words are left out"
    )
