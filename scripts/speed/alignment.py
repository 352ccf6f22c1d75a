"""The parts of benchmark.py that align a test set joined into one recording."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from common.altered_texts import unrelated_words
from common.parts import CheckFailedError
from common.speech_sets import RATE, Clip, load
from harpynet import InputError, Recognizer

Recording = tuple[Path, str, float]  # its file, its text and its minutes


def _recordings(clips: list[Clip], folder: Path) -> Iterator[Recording]:
    """The first tenth of them, and all."""
    ends = np.cumsum([len(clip.samples) for clip in clips])
    for count in np.abs(ends - ends[-1] / 10).argmin() + 1, len(clips):
        audio, part = folder / f"{count}.wav", clips[:count]
        soundfile.write(audio, np.concatenate([clip.samples for clip in part]), RATE)
        yield audio, " ".join(clip.utterance.text for clip in part), ends[count - 1] / RATE / 60


def speed(
    data: Path, scratch: Path, model: str = "en-us", step: int = 1, set: str = "libri-dev"
) -> Iterator[str]:
    """In processor seconds."""
    recognizer = Recognizer(model, jobs=1)
    tenth, whole = _recordings(load(data, set, step), scratch)
    recognizer.align(*tenth[:2])  # loads the kernels and the spelling model
    recognizer.transcribe(tenth[0], end=5)
    for audio, text, minutes in tenth, whole:
        yield f"{minutes:.1f} min: {_seconds(recognizer.align, audio, text):.2f} s"
    unrelated = " ".join(unrelated_words(data, set)[: len(tenth[1].split())])
    refusing = _seconds(_refuse, recognizer, tenth[0], unrelated)
    dictation = _seconds(recognizer.transcribe, tenth[0])
    yield f"{tenth[2]:.1f} min: refused in {refusing:.2f} s; dictation takes {dictation:.2f} s"


def memory(
    data: Path, scratch: Path, model: str = "en-us", step: int = 1, set: str = "libri-dev"
) -> Iterator[str]:
    """What Python and NumPy allocate, beyond the loaded model."""
    recognizer = Recognizer(model, jobs=1)
    tenth, whole = _recordings(load(data, set, step), scratch)
    recognizer.align(*whole[:2])  # the tenth may have no word that loads the spelling model
    for audio, text, minutes in tenth, whole:
        tracemalloc.start()
        result = recognizer.align(audio, text)
        held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        yield (
            f"{minutes:.1f} min: {peak:.0f} MB at the peak, "
            f"and {held:.1f} MB with the result of {len(result.words):,} words"
        )


def _refuse(recognizer: Recognizer, audio: Path, text: str) -> None:
    try:
        recognizer.align(audio, text)
    except InputError:
        return
    raise CheckFailedError("an unrelated text was not refused")


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began
