"""Finds why one recording was transcribed wrongly, as a whole and stretch by stretch.

A run of errors that holds an unknown word is put down to the vocabulary, and the reference is
*mended* there with what was heard, so that the rest can still be searched. The mended reference
is split among the segments, and each share is compared with what that segment's search found.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harpynet.corpus.utterance import Utterance
from harpynet.explain.comparison import Comparison, Region, sufficient_pruning, summed
from harpynet.explain.decoding import Part, SegmentedAudio, decode_parts
from harpynet.explain.findings import Finding, Reason, Stretch, Trace, find_stretches
from harpynet.explain.forgiveness import aligned
from harpynet.explain.intersection import Intersection, Vocabulary, intersect, scored_words
from harpynet.explain.reference_split import MOST_WORDS, split_reference
from harpynet.joining import shifted
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.results import Result, Word
from harpynet.search.hypothesis import Hypothesis
from harpynet.settings import Pruning
from harpynet.wer.alignment import Pair
from harpynet.wer.normaliser import DEFAULT, Normaliser

NO_SPEECH = "no speech was found in the audio"
NO_ROOM = "the audio is too short for these words; check the transcript"


class _Verdict(NamedTuple):
    """On one segment."""

    reason: Reason | None  # None if it was rightly left without words
    by_reference: Sequence[Reason] = ()  # for each word of its share
    by_hypothesis: Sequence[Reason] = ()  # for each word that was heard and kept
    path: Hypothesis | None = None  # its share's best


class Examiner:
    """Threads may share one. With `tracing`, a finding keeps what a picture of it needs."""

    def __init__(
        self, transcriber: FrameTranscriber, vocabulary: Vocabulary, tracing: bool = False
    ) -> None:
        self._transcriber, self._vocabulary, self._tracing = transcriber, vocabulary, tracing
        self._decoder, self._settings = transcriber.engine.decoder, transcriber.engine.settings

    def examine(
        self, utterance: Utterance, audio: SegmentedAudio, normaliser: Normaliser = DEFAULT
    ) -> Finding:
        result, parts = decode_parts(self._transcriber, audio)
        result, alignment = shifted(result, utterance.start), aligned(utterance, result, normaliser)
        if not alignment.errors:
            return Finding(utterance, result, alignment)
        pairs = alignment.pairs()
        unknown, mended = self._mend(pairs)
        verdicts = self._judge_all(parts, list(mended.values()), utterance.start)

        by_reference = itertools.chain(*(verdict.by_reference for verdict in verdicts))
        by_hypothesis = itertools.chain(*(verdict.by_hypothesis for verdict in verdicts))
        with_hypothesis = (column for column, pair in enumerate(pairs) if pair.hypothesis)
        reasons = dict(zip(with_hypothesis, by_hypothesis, strict=True))
        reasons |= dict(zip(mended, by_reference, strict=True)) | unknown
        stretches = find_stretches(result, alignment, reasons)

        missing = tuple(dict.fromkeys(w for stretch in stretches for w in stretch.reason.missing))
        reason = Reason("vocabulary", missing=missing)
        if not missing:
            reason = self._overall(parts, verdicts, stretches)
        found = Finding(utterance, result, alignment, reason, stretches)
        return self._traced(found, parts, verdicts) if self._tracing else found

    def _mend(self, pairs: Sequence[Pair]) -> tuple[dict[int, Reason], dict[int, str]]:
        """By column: the errors that unknown words explain, and the mended reference."""
        unknown: dict[int, Reason] = {}
        mended = {}
        for _, run in itertools.groupby(range(len(pairs)), lambda c: pairs[c].kind == "correct"):
            columns = list(run)
            wanted = dict.fromkeys(word for c in columns if (word := pairs[c].reference))
            if missing := tuple(word for word in wanted if word not in self._vocabulary):
                unknown |= dict.fromkeys(columns, Reason("vocabulary", missing=missing))
            for column in columns:
                if word := pairs[column].hypothesis if missing else pairs[column].reference:
                    mended[column] = word
        return unknown, mended

    def _judge_all(self, parts: Sequence[Part], words: list[str], offset: float) -> list[_Verdict]:
        if not parts:
            reason = Reason("model", note=NO_SPEECH)
            return [_Verdict(reason, [reason] * len(words))]
        heard, costs = [part.kept_words for part in parts], [part.costs for part in parts]
        cuts = split_reference(self._vocabulary, self._decoder.objective, words, heard, costs)
        return [
            self._judge(part, words, range(*share), offset)
            for part, share in zip(parts, itertools.pairwise(cuts), strict=True)
        ]

    def _judge(self, part: Part, words: Sequence[str], share: range, offset: float) -> _Verdict:
        wanted, best = words[share.start : share.stop], part.outcome.best

        def throughout(reason: Reason, path: Hypothesis | None = None) -> _Verdict:
            return _Verdict(reason, [reason] * len(wanted), [reason] * len(part.kept_words), path)

        if not wanted and not part.kept_words:
            return _Verdict(None)
        if len(wanted) > MOST_WORDS:
            return throughout(Reason("model", note=NO_ROOM))
        within = intersect(self._vocabulary, wanted)
        if not within.is_sentence:
            return throughout(self._unsayable(within, words, share))
        costs = list(part.costs())
        if (path := within.best_path(self._decoder.objective, costs)) is None:
            return throughout(Reason("model", note=NO_ROOM))

        comparison = Comparison(self._decoder, costs, part.outcome, path)
        reason = self._weigh(part, comparison, comparison.whole, offset)
        if part.kept_words:
            by_reference, by_hypothesis = [], []
            for region in comparison.regions:
                local = self._weigh(part, comparison, region, offset)
                by_reference += [local] * len(scored_words(path, region.reference))
                by_hypothesis += [local] * len(scored_words(best, region.hypothesis))
            return _Verdict(reason, by_reference, by_hypothesis, path)
        if best.complete and (rejected := scored_words(best)):
            reason = dataclasses.replace(reason, note=f"{' '.join(rejected)!r} was rejected")
            if rejected == wanted:
                reason = Reason("rejected", confidence=part.result.confidence)
        return throughout(reason, path)

    def _unsayable(self, within: Intersection, words: Sequence[str], share: range) -> Reason:
        """Why no sentence of the network says a segment's share of the words."""
        at = share.start + within.reach
        if words and not share:
            return Reason("model", note="a sound that the reference lacks was taken for a sentence")
        if (
            at < share.stop and self._transcriber.task.name != "commands"
        ):  # it is only part of another word
            return Reason("vocabulary", missing=(words[at],))
        said = " ".join(words[max(share.start, at - 4) : at])
        if not words:
            note = "nothing is said, and the grammar has no empty sentence"
        elif at == share.stop:
            note = f"the grammar cannot end after {said!r}"
            note += ", where a long pause cut the speech" if at < len(words) else ""
        else:
            note = f"the grammar allows no {words[at]!r} "
            note += f"after {said!r}" if said else "after a long pause" if at else "at the start"
        return Reason("grammar", leaves_at=at, note=note)

    def _weigh(self, part: Part, comparison: Comparison, region: Region, offset: float) -> Reason:
        if not region.is_search_error:
            return Reason("model", region.difference)
        lost = [r for r in comparison.regions if r.is_search_error]
        loss = comparison.loss(
            region if region in lost else min(lost, key=_gain), self._settings.beam
        )
        seconds = offset + (part.segment.start + loss.frame) * self._transcriber.model.frame_seconds
        note = "" if region.difference else "no path that was kept could end the sentence"
        return Reason("search", region.difference, seconds, loss.limit, loss.needed, note=note)

    def _overall(
        self, parts: Sequence[Part], verdicts: Sequence[_Verdict], stretches: Sequence[Stretch]
    ) -> Reason:
        judged = [(verdict.reason, verdict.path) for verdict in verdicts if verdict.reason]
        if pathless := [reason for reason, path in judged if not path]:
            return pathless[0]
        if all(stretch.reason.cause == "rejected" for stretch in stretches):
            return stretches[0].reason
        reasons = [reason for reason, _ in judged if reason.cause != "rejected"]
        total = summed([reason.difference for reason in reasons])
        if total and total.total >= 0:
            return reasons[0] if len(reasons) == 1 else Reason("model", total)
        worst = min((reason for reason in reasons if reason.cause == "search"), key=_gain)
        return dataclasses.replace(worst, difference=total, advised=self._advise(parts, verdicts))

    def _advise(self, parts: Sequence[Part], verdicts: Sequence[_Verdict]) -> Pruning | None:
        lost = [
            (part, verdict.path)
            for part, verdict in zip(parts, verdicts, strict=True)
            if verdict.path and verdict.reason and verdict.reason.cause == "search"
        ]
        pruning: Pruning | None = self._settings.pruning
        settled = 0  # segments in a row that are known to do with it
        for part, path in itertools.cycle(lost):
            if pruning is None or settled == len(lost):
                break
            comparison = Comparison(self._decoder, list(part.costs()), part.outcome, path)
            wider = sufficient_pruning(comparison, pruning, is_tried=not settled)
            pruning, settled = wider, settled + 1 if wider == pruning else 1
        return pruning

    def _traced(
        self, found: Finding, parts: Sequence[Part], verdicts: Sequence[_Verdict]
    ) -> Finding:
        (start, end), offset, traces = found.window, found.utterance.start, []
        for part, verdict in zip(parts, verdicts, strict=False):  # no speech has a verdict too
            frames = part.segment.start + np.arange(len(part.outcome.log))
            times = offset + frames * self._transcriber.model.frame_seconds
            if not ((start <= times) & (times < end)).any():
                continue
            heard, said = (self._timed(part, p, offset) for p in (part.outcome.best, verdict.path))
            replay = None
            if path := verdict.path:
                replay = Comparison(self._decoder, list(part.costs()), part.outcome, path).replayed
            traces.append(Trace(heard, said, times, part.outcome.log["active"].copy(), replay))
        return dataclasses.replace(found, traces=tuple(traces))

    def _timed(self, part: Part, path: Hypothesis | None, offset: float) -> tuple[Word, ...]:
        words = self._transcriber.timed_words(part.segment, path) if path else ()
        return shifted(Result(words=words), offset).words


def _gain(lost: Region | Reason) -> float:
    return lost.difference.total if lost.difference else -math.inf
