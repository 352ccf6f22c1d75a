"""Tells search errors from model errors under the label-synchronous search, as with Whisper.

Such a model can write any text, so there are no other causes. Its hypotheses never merge, so all
the errors in one window of audio share a cause.
"""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import cast

from harpynet.arrays import Float32Array
from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.explain.causes import NO_ROOM, NO_SPEECH
from harpynet.evaluation.explain.comparison import Limit
from harpynet.evaluation.explain.findings import Finding, Reason, aligned, find_stretches
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.models.whisper.beam import Encoded, Finished, Prefix
from harpynet.models.whisper.transcriber import Seq2SeqTranscriber, first_frames
from harpynet.recognition.pipeline import Pipeline, Source
from harpynet.results.result import Result
from harpynet.segmentation.segments import Segment
from harpynet.settings import Pruning
from harpynet.text.words import split_words

ROUNDING = 1e-4  # a score depends this much on the other hypotheses in its batch
WIDEST = 64  # the widest beam that is tried


class _Watched:
    """Passes a search's questions on to the model, and notes the prefixes that it kept."""

    def __init__(self, encoded: Encoded) -> None:
        self._encoded, self.follow = encoded, encoded.follow
        self.silence, self.max_length = encoded.silence, encoded.max_length
        self.language = encoded.language
        self.beams: list[set[Prefix]] = []  # by length

    def __call__(self, prefixes: Sequence[Prefix]) -> Float32Array:
        self.beams.append(set(prefixes))
        return self._encoded(prefixes)


@dataclasses.dataclass(frozen=True)
class _Window:
    segment: Segment
    encoded: Encoded | None  # is made again when it is wanted, unless the recording has one segment
    beams: list[set[Prefix]]
    ranked: list[Finished]
    result: Result


class Seq2SeqExaminer:
    """Threads may share one."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._transcriber = pipeline, cast(Seq2SeqTranscriber, pipeline.transcriber)

    def examine(
        self, utterance: Utterance, source: Source, normaliser: Normaliser = DEFAULT
    ) -> Finding:
        def transcribe(segment: Segment) -> list[Result]:
            windows.extend(own := [*self._transcriber.decoded(segment, decode, lambda w: w.result)])
            return [window.result for window in own]

        decode = functools.partial(self._decode, keep=len([*source.segments]) == 1)
        windows: list[_Window] = []
        result = self._pipeline.run(source, transcribe=transcribe)
        alignment = aligned(utterance, result, normaliser)
        if not alignment.errors:
            return Finding(utterance, result, alignment)

        # A column goes to the window of its heard word, and a deletion with the word before.
        pairs = alignment.pairs()
        reasons: dict[int, Reason] = {}
        ends = list(itertools.accumulate(len(split_words(w.result.text)) for w in windows))
        n_heard = itertools.accumulate(pair.hypothesis is not None for pair in pairs)
        owners = [bisect.bisect_left(ends, count) for count in n_heard]
        for owner, run in itertools.groupby(range(len(pairs)), owners.__getitem__):
            columns = list(run)
            if all(pairs[column].kind == "correct" for column in columns):
                continue
            reason = Reason("model", note=NO_SPEECH)
            if windows and windows[owner].result.words:
                words = [word for column in columns if (word := pairs[column].reference)]
                reason = self._judge(windows[owner], words, utterance.start)
            reasons |= dict.fromkeys(columns, reason)
        stretches = find_stretches(result, alignment, reasons)
        return Finding(utterance, result, alignment, _overall(reasons.values()), stretches)

    def _decode(self, segment: Segment, language: str | None, keep: bool) -> _Window:
        encoded = self._transcriber.encode(segment, language)
        ranked = self._transcriber.search(watched := _Watched(encoded))
        result = self._transcriber.conclude(segment, encoded, ranked)
        return _Window(segment, encoded if keep else None, watched.beams, ranked, result)

    def _judge(self, window: _Window, words: Sequence[str], offset: float) -> Reason:
        transcriber = self._transcriber
        encoded = window.encoded or transcriber.encode(window.segment, window.result.language)
        if not (wanted := transcriber.force(encoded, words, like=window.result.text)):
            return Reason("model", note=NO_ROOM)
        gap = wanted.score - window.ranked[0].score
        if gap > -ROUNDING:
            return Reason("model", score_difference=max(gap, 0))
        kept = sum(wanted.tokens[:length] in beam for length, beam in enumerate(window.beams))
        is_full = (
            kept < len(window.beams) and len(window.beams[kept]) == transcriber.settings.max_active
        )
        limit: Limit = "max-active" if is_full or transcriber.settings.max_active == 1 else "beam"
        frame = window.segment.start + first_frames(encoded.follow(wanted.tokens)[1])[kept - 1]
        return Reason(
            "search",
            score_difference=gap,
            lost_at=offset + int(frame) * transcriber.model.frame_seconds,
            limit=limit,
            advised=self._sufficient(encoded, wanted),
        )

    def _sufficient(self, encoded: Encoded, wanted: Finished) -> Pruning | None:
        settings = self._transcriber.settings
        while 2 * settings.max_active <= WIDEST:
            settings = settings.changed(beam=2 * settings.beam, max_active=2 * settings.max_active)
            ranked = self._transcriber.search(encoded, settings)
            if ranked and ranked[0].score < wanted.score + ROUNDING:
                return settings.pruning
        return None


def _overall(reasons: Iterable[Reason]) -> Reason:
    """Each window is ranked alone, so their scores do not add up. A search error comes first."""
    return min(reasons, key=lambda one: (one.score_difference or 0, one.note))
