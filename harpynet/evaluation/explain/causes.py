"""Finds why one recording was transcribed wrongly, as a whole and stretch by stretch.

A run of errors that holds an unknown word is put down to the vocabulary, and the reference is
*mended* there with what was heard, so that the rest can still be searched. The mended reference
is split among the segments, and each share is compared with what that segment's search found.
"""

import bisect
import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.explain.comparison import Comparison, Region, sufficient_pruning, summed
from harpynet.evaluation.explain.decoding import Part, decode_parts
from harpynet.evaluation.explain.findings import (
    ONLY_WRITING,
    Drop,
    Finding,
    Reason,
    Stretch,
    Trace,
    aligned,
    find_stretches,
)
from harpynet.evaluation.explain.intersection import (
    MOST_WORDS,
    Intersection,
    Vocabulary,
    intersect,
    scored_words,
    split_reference,
)
from harpynet.evaluation.wer.alignment import Pair
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.models.ctc.symbols import is_letter
from harpynet.recognition.pipeline import Pipeline, Source
from harpynet.results.joining import shifted
from harpynet.results.result import Result, Word
from harpynet.search.hypothesis import Hypothesis
from harpynet.settings import Pruning

NO_SPEECH = "no speech was found in the audio"
NO_ROOM = "the audio is too short for these words; check the transcript"
AS_NOISE = "they were taken for a noise, whatever --min-confidence is"
RUNNER_UP = "the best path has no words, but there is a voice, so the next best was written"


class _Verdict(NamedTuple):
    """On one segment."""

    reason: Reason | None  # None if it was rightly left without words
    # For each word of its share, and each that was heard and kept. None where the two agree.
    by_reference: Sequence[Reason | None] = ()
    by_hypothesis: Sequence[Reason | None] = ()
    path: Hypothesis | None = None  # its share's best
    losses: Sequence[Reason] = ()  # where pruning changed its words


class Examiner:
    """Threads may share one. With `tracing`, a finding keeps what a picture of it needs."""

    def __init__(self, pipeline: Pipeline, vocabulary: Vocabulary, tracing: bool = False) -> None:
        self._pipeline, transcriber = pipeline, pipeline.frame_transcriber
        self._transcriber, self._vocabulary, self._tracing = transcriber, vocabulary, tracing
        self._decoder, self._settings = transcriber.engine.decoder, transcriber.engine.settings

    def examine(
        self, utterance: Utterance, source: Source, normaliser: Normaliser = DEFAULT
    ) -> Finding:
        result, parts = decode_parts(self._pipeline, source)
        alignment = aligned(utterance, result, normaliser)
        if not alignment.errors:
            return Finding(utterance, result, alignment)
        pairs = alignment.pairs()
        unknown, mended = self._mend(pairs)
        verdicts = self._judge_all(parts, list(mended.values()), utterance.start)

        by_reference = itertools.chain(*(verdict.by_reference for verdict in verdicts))
        by_hypothesis = itertools.chain(*(verdict.by_hypothesis for verdict in verdicts))
        with_hypothesis = (column for column, pair in enumerate(pairs) if pair.hypothesis)
        judged = [*zip(with_hypothesis, by_hypothesis, strict=True)]
        judged += zip(mended, by_reference, strict=True)
        reasons = _to_every_column({column: why for column, why in judged if why}, len(pairs))
        stretches = find_stretches(result, alignment, reasons | unknown)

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
            if missing := tuple(w for w in wanted if self._as_searched(w) not in self._vocabulary):
                unknown |= dict.fromkeys(columns, Reason("vocabulary", missing=missing))
            for column in columns:
                if word := pairs[column].hypothesis if missing else pairs[column].reference:
                    mended[column] = word
        return unknown, mended

    def _as_searched(self, word: str) -> str:
        """A model that spells dictates letters alone, and adds the marks of "a.m" later."""
        spells = self._decoder.network.unit_kind != "phones"
        if not spells or self._transcriber.task.name != "dictation" or word in self._vocabulary:
            return word
        return "".join(filter(is_letter, word)) or word

    def _judge_all(self, parts: Sequence[Part], words: list[str], offset: float) -> list[_Verdict]:
        if not parts:
            reason = Reason("model", note=NO_SPEECH)
            return [_Verdict(reason, [reason] * len(words))]
        heard, costs = [part.kept_words for part in parts], [part.costs for part in parts]
        searched, *heard = ([*map(self._as_searched, some)] for some in (words, *heard))
        cuts = split_reference(self._vocabulary, self._decoder.objective, searched, heard, costs)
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
        searched = [*map(self._as_searched, wanted)]
        within = intersect(self._vocabulary, searched)
        if not within.is_sentence:
            return throughout(self._unsayable(within, words, share))
        costs = list(part.costs)
        if (path := within.best_path(self._decoder.objective, costs)) is None:
            return throughout(Reason("model", note=NO_ROOM))

        comparison = Comparison(self._decoder, costs, part.outcome, path)
        reason = self._weigh(part, comparison, comparison.whole, offset)
        if part.kept_words:
            return self._judge_words(part, comparison, wanted, reason, offset)
        if best.complete and (rejected := scored_words(best)):
            reason = dataclasses.replace(reason, note=f"{' '.join(rejected)!r} was rejected")
            if rejected == searched:
                confidence = part.result.confidence
                is_doubted = (confidence or 0) < self._settings.min_confidence
                note = "" if is_doubted and self._transcriber.task.thresholds else AS_NOISE
                reason = Reason("rejected", confidence=confidence, note=note)
        return throughout(reason, path)

    def _judge_words(
        self,
        part: Part,
        comparison: Comparison,
        wanted: Sequence[str],
        whole: Reason,
        offset: float,
    ) -> _Verdict:
        """Region by region, where the written words are the path's one for one."""
        path, best, kept = comparison.reference, part.outcome.best, part.kept_words
        if not scored_words(best):
            whole = dataclasses.replace(whole, note=RUNNER_UP)
        if len(kept) != len(scored_words(best)):  # a mark split a word, or a runner-up was written
            is_found = scored_words(best) and not _changes_words(comparison, comparison.whole)
            why = Reason("model", note=ONLY_WRITING) if is_found else whole
            return _Verdict(whole, [why] * len(wanted), [why] * len(kept), path)

        by_reference: list[Reason | None] = []
        by_hypothesis: list[Reason | None] = []
        losses = []
        for region in comparison.regions:
            said = wanted[len(by_reference) :][: len(scored_words(path, region.reference))]
            heard = kept[len(by_hypothesis) :][: len(scored_words(best, region.hypothesis))]
            local = None
            if _changes_words(comparison, region):
                local = self._weigh(part, comparison, region, offset)
                if region.is_search_error:
                    losses.append(local)
            elif said != heard:
                local = Reason("model", note=ONLY_WRITING)
            by_reference += [local] * len(said)
            by_hypothesis += [local] * len(heard)
        return _Verdict(whole, by_reference, by_hypothesis, path, losses)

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
        if region in lost:
            lost = [region]
        lost = [r for r in lost if _changes_words(comparison, r)] or lost
        losses = [comparison.loss(r, self._settings.beam) for r in lost]
        return Reason(
            "search",
            region.difference,
            lost_at=self._seconds(part, losses[0].frame, offset),
            limit=losses[0].limit,
            needed_beam=max(loss.needed or 0 for loss in losses) or None,
            note="" if region.difference else "no path that was kept could end the sentence",
        )

    def _seconds(self, part: Part, frame: int, offset: float) -> float:
        return offset + (part.segment.start + frame) * self._transcriber.model.frame_seconds

    def _overall(
        self, parts: Sequence[Part], verdicts: Sequence[_Verdict], stretches: Sequence[Stretch]
    ) -> Reason:
        judged = [(verdict.reason, verdict.path) for verdict in verdicts if verdict.reason]
        if pathless := [reason for reason, path in judged if not path]:
            return pathless[0]
        if all(stretch.reason.cause == "rejected" for stretch in stretches):
            return stretches[0].reason
        if all(stretch.reason.note == ONLY_WRITING for stretch in stretches):
            return stretches[0].reason
        reasons = [reason for reason, _ in judged if reason.cause != "rejected"]
        total = summed([reason.difference for reason in reasons])
        if total and total.total >= 0:
            return reasons[0] if len(reasons) == 1 else Reason("model", total)
        worst = min((reason for reason in reasons if reason.cause == "search"), key=_gain)
        losses = [loss for verdict in verdicts for loss in verdict.losses]
        losses += [stretch.reason for stretch in stretches if stretch.reason.cause == "search"]
        first = min(losses or [worst], key=lambda loss: loss.lost_at or 0)
        return dataclasses.replace(
            first,
            difference=total,
            needed_beam=max(loss.needed_beam or 0 for loss in [first, *losses]) or None,
            advised=self._advise(parts, verdicts),
            note=worst.note,
        )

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
            comparison = Comparison(self._decoder, list(part.costs), part.outcome, path)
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
            is_rejected, active = not part.kept_words, part.outcome.log["active"].copy()
            trace = Trace(heard, is_rejected, said, times, active, self._settings.beam)
            if path := verdict.path:
                comparison = Comparison(self._decoder, list(part.costs), part.outcome, path)
                uneven = [r for r in comparison.regions if r.difference and r.difference.total]
                trace = trace._replace(
                    beam=comparison.final_beam(trace.beam),
                    replay=comparison.replayed,
                    restarts=tuple(region.frames.stop for region in uneven),
                    drops=tuple(self._drops(part, comparison, offset)),
                )
            traces.append(trace)
        return dataclasses.replace(found, traces=tuple(traces))

    def _drops(self, part: Part, comparison: Comparison, offset: float) -> Iterator[Drop]:
        for region in comparison.regions:
            loss = comparison.loss(region, self._settings.beam)
            drop = Drop(self._seconds(part, loss.frame, offset), loss.limit, None, loss.is_outside)
            if _changes_words(comparison, region):
                drop = drop._replace(cause="search" if region.is_search_error else "model")
            if drop.is_outside or drop.cause == "search":
                yield drop

    def _timed(self, part: Part, path: Hypothesis | None, offset: float) -> tuple[Word, ...]:
        words = self._transcriber.timed_words(part.segment, path) if path else ()
        return shifted(Result(words=words), offset).words


def _to_every_column(reasons: dict[int, Reason], n_columns: int) -> dict[int, Reason]:
    """Each takes the nearest reason. Where "t t" was heard as "t", the alignment may blame the
    one that the search found, and the paths agree there."""
    known = sorted(reasons)

    def nearest(column: int) -> Reason:
        after = bisect.bisect_left(known, column)
        around = known[max(after - 1, 0) : after + 1]
        return reasons[min(around, key=lambda other: abs(other - column))]

    return {column: nearest(column) for column in range(n_columns)} if known else {}


def _changes_words(comparison: Comparison, region: Region) -> bool:
    """And not only their times or pronunciations. A path that was cut short lacks its end."""
    said = scored_words(comparison.reference, region.reference)
    heard = scored_words(comparison.outcome.best, region.hypothesis)
    return said != heard or region.difference is None


def _gain(lost: Reason) -> float:
    return lost.difference.total if lost.difference else -math.inf
