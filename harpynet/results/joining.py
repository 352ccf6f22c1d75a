"""Joins the results of a recording's utterances into the result of the recording."""

import collections
import dataclasses
import heapq
import itertools
from collections.abc import Sequence
from typing import Any

from harpynet.results.result import Alternative, Result

MISSED = "no words were made out in what sounds like speech"
LISTED = 3  # stretches that the warning names


def join(utterances: Sequence[Result], nbest: int, duration: float) -> Result:
    """It is "ok" if any utterance is. Those that were not are listed in `utterances` alone."""
    heard = [_within(part, duration) for part in utterances]
    utterances = [part for part in heard if part.status != "no-speech"]
    accepted = [part for part in utterances if part.status == "ok"]
    counted = accepted or utterances
    costs = [part.cost for part in counted if part.cost is not None]
    rated = [(p.confidence, len(p.words) or 1) for p in counted if p.confidence is not None]
    joined = Result(
        status="ok" if accepted else "no-match" if utterances else "no-speech",
        reason=max(utterances, key=lambda part: part.duration).reason if utterances else None,
        duration=duration,
        words=tuple(word for part in accepted for word in part.words),
        cost=sum(costs) if costs and len(costs) >= len(accepted) else None,
        confidence=sum(c * n for c, n in rated) / sum(n for _, n in rated) if rated else None,
        language=_main_language(accepted),
        intent=accepted[-1].intent if accepted else None,  # as a slot has its last value
        tags=tuple(tag for part in accepted for tag in part.tags),
        hits=tuple(hit for part in utterances for hit in part.hits),
        alternatives=_best_combinations([part.alternatives for part in accepted], nbest),
        utterances=tuple(utterances),
        warnings=tuple(dict.fromkeys(warning for part in accepted for warning in part.warnings)),
    )
    has_gaps = any(part.untranscribed or part.missed for part in heard)
    return with_gaps_of(joined, heard) if has_gaps else joined


def with_gaps_of(result: Result, parts: Sequence[Result]) -> Result:
    """The result, with what these leave untranscribed in place of its own."""
    untranscribed = sorted(times for part in parts for times in part.untranscribed)
    missed = sorted(times for part in parts for times in part.missed)
    return _warned(dataclasses.replace(result, untranscribed=(*untranscribed,), missed=(*missed,)))


def _warned(result: Result) -> Result:
    warnings = [warning for warning in result.warnings if not warning.startswith(MISSED)]
    if missed := result.missed:
        places = ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in missed[:LISTED])
        if len(missed) > LISTED:
            total = sum(end - start for start, end in missed)
            places += f" and {len(missed) - LISTED} more, {total:.0f} s in all"
        warnings.append(f"{MISSED}, at {places}")
    return dataclasses.replace(result, warnings=tuple(warnings))


def shifted(result: Result, seconds: float) -> Result:
    """The result of a stretch that begins this far into its recording."""

    def later(item: Any) -> Any:
        return dataclasses.replace(item, start=item.start + seconds, end=item.end + seconds)

    if not seconds:
        return result
    words = [dataclasses.replace(w, phones=tuple(map(later, w.phones))) for w in result.words]
    moved = dataclasses.replace(
        result,
        start=result.start + seconds,
        words=tuple(map(later, words)),
        untranscribed=tuple((a + seconds, b + seconds) for a, b in result.untranscribed),
        missed=tuple((a + seconds, b + seconds) for a, b in result.missed),
        hits=tuple(map(later, result.hits)),
        utterances=tuple(shifted(part, seconds) for part in result.utterances),
    )
    return _warned(moved) if any(one.startswith(MISSED) for one in result.warnings) else moved


def _main_language(utterances: Sequence[Result]) -> str | None:
    seconds: dict[str, float] = collections.defaultdict(float)
    for part in utterances:
        if part.language:
            seconds[part.language] += part.duration
    return max(seconds, key=seconds.__getitem__, default=None)


def _within(result: Result, duration: float) -> Result:
    """The last frame is padded, so it can reach past the end of the audio."""
    if result.start + result.duration <= duration:
        return result

    def cut(item: Any) -> Any:
        return item if item.end <= duration else dataclasses.replace(item, end=duration)

    words, hits = tuple(map(cut, result.words)), tuple(map(cut, result.hits))
    return dataclasses.replace(
        result,
        duration=duration - result.start,
        words=words,
        hits=hits,
        untranscribed=tuple((a, min(b, duration)) for a, b in result.untranscribed),
    )


def _best_combinations(
    choices: Sequence[Sequence[Alternative]], count: int
) -> tuple[Alternative, ...]:
    """The best ways to take one alternative from each utterance. The first takes every first."""
    if not all(choices):  # an utterance has no complete path
        return ()
    if len(choices) <= 1:
        return tuple(itertools.chain(*choices))
    kept: list[tuple[float, tuple[tuple[int, int], ...]]] = [(0.0, ())]  # extra cost, changes
    for utterance, options in enumerate(choices):
        changed = (
            (extra + max(0.0, option.cost - options[0].cost), (*changes, (utterance, rank)))
            for place, (extra, changes) in enumerate(kept, 1)
            for rank, option in enumerate(options[1 : count // place], 1)
        )
        kept = heapq.nsmallest(count, [*kept, *changed])
    combined: dict[str, Alternative] = {}
    for _, changes in kept:
        ranks = dict(changes)
        parts = [options[ranks.get(index, 0)] for index, options in enumerate(choices)]
        text = " ".join(part.text for part in parts if part.text)
        combined.setdefault(text, Alternative(text, sum(part.cost for part in parts)))
    return tuple(combined.values())
