"""Measures aligning on a test set joined into one recording, with texts that are wrong.

    python scripts/measure_alignment.py DATA --model en-us-hybrid gaps doubts
    python scripts/measure_alignment.py DATA speed memory

Times are compared with those that the same model gives the true text.
"""

import argparse
import bisect
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
from altered_texts import Altered, added, joined, left_out, replaced, words_of
from speech_sets import RATE, Clip, load

from harpynet import InputError, Recognizer, Result, Word

CLOSE = 0.1 + 1e-6  # seconds

Part = tuple[Path, str, float]  # a recording, its text and its minutes


def gaps(
    recognizer: Recognizer, audio: Path, words: list[str], others: list[str], seed: int
) -> None:
    exact = Altered(words)
    result = recognizer.align(audio, exact.text)
    truth = exact.aligned(result)
    print(
        f"true text: {len(result.words):,} of {len(words):,} words, "
        f"{len(result.unspoken)} unspoken and {len(result.untranscribed)} untranscribed gaps"
    )
    for n_pieces in 1, 10:
        text = left_out(words, n_pieces, seed)
        result = recognizer.align(audio, text.text)
        spoken = [[word for word in truth[gap.start : gap.stop] if word] for gap in text.gaps]
        wanted = [(gap[0].start, gap[-1].end) for gap in spoken]
        errors = _edge_errors(wanted, result.untranscribed)
        _report(f"left out in {n_pieces}", text, result, truth, f"{max(errors):.2f} s")

        text = added(words, others, n_pieces, seed)
        result, starts = recognizer.align(audio, text.text), text.starts
        found = [[bisect.bisect_left(starts, edge) for edge in span] for span in result.unspoken]
        errors = _edge_errors([(gap.start, gap.stop) for gap in text.gaps], found)
        _report(f"added in {n_pieces}", text, result, truth, f"{max(errors):.0f} words")


def _edge_errors(wanted, found) -> list[float]:
    return [min((np.abs(np.subtract(a, b)).max() for b in found), default=np.inf) for a in wanted]


def _report(name: str, text: Altered, result: Result, truth: list[Word | None], edge: str) -> None:
    pairs = [
        (word, truth[origin])
        for word, origin in zip(text.aligned(result), text.origins, strict=True)
        if origin is not None
    ]
    kept = [a and b and max(abs(a.start - b.start), abs(a.end - b.end)) <= CLOSE for a, b in pairs]
    print(
        f"{name}: {sum(map(bool, kept)) / len(kept):.2%} within 0.1 s; worst edge of a gap {edge}; "
        f"{len(result.unspoken)} unspoken and {len(result.untranscribed)} untranscribed gaps"
    )


def doubts(recognizer: Recognizer, audio: Path, words: list[str], seed: int) -> None:
    text = replaced(words, seed)
    aligned = text.aligned(recognizer.align(audio, text.text))
    doubted = np.array([word is None or word.confidence < 0.5 for word in aligned])
    wrong = np.array([origin is None for origin in text.origins])
    print(
        f"replaced: doubts {doubted[wrong].mean():.1%} of {wrong.sum()} wrong words and "
        f"{doubted[~wrong].mean():.2%} of the rest; {aligned.count(None)} words are left out"
    )


def _parts(clips: list[Clip], folder: Path) -> Iterator[Part]:
    """The first tenth of them, and all."""
    ends = np.cumsum([len(clip.samples) for clip in clips])
    for count in np.abs(ends - ends[-1] / 10).argmin() + 1, len(clips):
        audio, part = folder / f"{count}.wav", clips[:count]
        soundfile.write(audio, np.concatenate([clip.samples for clip in part]), RATE)
        yield audio, " ".join(clip.utterance.text for clip in part), ends[count - 1] / RATE / 60


def speed(recognizer: Recognizer, tenth: Part, whole: Part, others: list[str]) -> None:
    """In processor seconds."""
    recognizer.align(*tenth[:2])  # loads the kernels and the spelling model
    recognizer.transcribe(tenth[0], end=5)
    for audio, text, minutes in tenth, whole:
        print(f"{minutes:.1f} min: {_seconds(recognizer.align, audio, text):.2f} s")
    unrelated = " ".join(others[: len(tenth[1].split())])
    refusing = _seconds(_refuse, recognizer, tenth[0], unrelated)
    dictation = _seconds(recognizer.transcribe, tenth[0])
    print(f"{tenth[2]:.1f} min: refused in {refusing:.2f} s; dictation takes {dictation:.2f} s")


def memory(recognizer: Recognizer, tenth: Part, whole: Part) -> None:
    """What Python and NumPy allocate, beyond the loaded model."""
    recognizer.align(*tenth[:2])
    for audio, text, minutes in tenth, whole:
        tracemalloc.start()
        result = recognizer.align(audio, text)
        held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        print(
            f"{minutes:.1f} min: {peak:.0f} MB at the peak, "
            f"and {held:.1f} MB with the result of {len(result.words):,} words"
        )


def _refuse(recognizer: Recognizer, audio: Path, text: str) -> None:
    try:
        recognizer.align(audio, text)
    except InputError:
        return
    raise SystemExit("an unrelated text was not refused")


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of test sets")
    parser.add_argument("measures", nargs="+", choices=["gaps", "doubts", "speed", "memory"])
    parser.add_argument("--model", default="en-us")
    parser.add_argument("--set", default="libri-dev")
    parser.add_argument("--step", type=int, default=1, help="take every Nth utterance of it")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    recognizer = Recognizer(options.model, jobs=1)
    others = words_of(
        options.data, "libri-other-dev" if options.set == "libri-dev" else "libri-dev"
    )
    with tempfile.TemporaryDirectory() as folder:
        audio = Path(folder, "joined.wav")
        words = joined(options.data, options.set, options.step, audio)
        if "gaps" in options.measures:
            gaps(recognizer, audio, words, others, options.seed)
        if "doubts" in options.measures:
            doubts(recognizer, audio, words, options.seed)
        tenth, whole = _parts(load(options.data, options.set, options.step), Path(folder))
        if "speed" in options.measures:
            speed(recognizer, tenth, whole, others)
        if "memory" in options.measures:
            memory(recognizer, tenth, whole)


if __name__ == "__main__":
    main()
