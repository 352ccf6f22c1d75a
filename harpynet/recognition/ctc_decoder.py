"""Decodes log-probabilities that the caller computed with a CTC model of their own."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harpynet.alignment.frames import Frames
from harpynet.arrays import Float32Array
from harpynet.errors import OptionError
from harpynet.models.ctc.labels import Labels
from harpynet.models.ctc.model import CtcModel
from harpynet.models.ctc.pieces import symbols_for
from harpynet.models.ctc.shortlists import shortlists
from harpynet.recognition.pipeline import KnownLength, Source
from harpynet.recognition.recognizer import Recognizer
from harpynet.results.result import Result
from harpynet.segmentation.segments import ScoredSegment


class CtcDecoder:
    """Turns a (frames, labels) matrix of natural-log probabilities into words. It needs no torch,
    and threads may share one.

    `labels` names the columns, which are characters or word pieces, or maps names to columns.
    `blank` and `delimiter` are labels or column numbers, for when they are not evident.
    `options` are those of Recognizer, such as `grammar`, `lm`, `beam` and `nbest`.
    """

    def __init__(
        self,
        labels: Labels,
        *,
        blank: int | str | None = None,
        delimiter: int | str | None = None,
        frame_seconds: float = 0.02,
        **options: Any,
    ) -> None:
        if not isinstance(frame_seconds, Real) or not 0 < frame_seconds < math.inf:
            raise OptionError(f"frame_seconds must be a number above 0, not {frame_seconds!r}")
        alphabet = symbols_for(labels, blank, delimiter)
        self._model: CtcModel = _ScoredByCaller(
            alphabet=alphabet, log_probs=np.asarray, frame_seconds=frame_seconds
        )
        self._recognizer: Recognizer = Recognizer(self._model, **options | {"jobs": 1})

    def decode(self, log_probs: ArrayLike) -> Result:
        """The matrix is one utterance: under a grammar, one sentence."""
        pipeline = self._recognizer.parts.pipeline
        transcriber, (segment, duration) = pipeline.frame_transcriber, self._segment(log_probs)
        source = Source([segment] if len(segment) else [], KnownLength(duration))
        return pipeline.run(source, transcribe=lambda whole: [transcriber.decode(whole).result])

    def align(self, log_probs: ArrayLike, text: str) -> Result:
        """Find the times of the words and letters of `text`, which is what was said."""
        segment, duration = self._segment(log_probs)
        with Frames(self._model, [segment]) as frames:
            return self._recognizer.parts.transcript(text).align(frames, duration)

    def _segment(self, log_probs: ArrayLike) -> tuple[ScoredSegment, float]:
        symbols = self._model.alphabet
        scores = symbols.checked(log_probs)
        levels = np.zeros(len(scores) + symbols.closing_frames, np.float32)
        return ScoredSegment(0, levels, scores), round(len(scores) * self._model.frame_seconds, 6)


class _ScoredByCaller(CtcModel):
    def shortlists(self, observations: Float32Array, k: int) -> Float32Array:
        return shortlists(observations, k)
