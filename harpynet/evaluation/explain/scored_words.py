"""Relates the words that a normaliser scores to the words that a network says.

A normaliser may score "$25" where the network says "twenty five dollars". So causes are sought in
the plain words, against a reference that takes over what was heard wherever that scores as right.
They are then carried back to the errors that were scored.
"""

import bisect
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.explain.findings import Finding, Reason, find_stretches, plain_words
from harpynet.evaluation.wer.alignment import Alignment, Pair, align_words
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.results.result import Result, Word
from harpynet.text.words import split_words

ONLY_WRITING = "the words differ only in how they are written"


class _Block(NamedTuple):
    """The fewest columns of the scored alignment that stand for whole plain words on both sides."""

    pairs: Sequence[Pair]
    heard: slice  # of the plain words
    wanted: Sequence[str]  # the plain words that should have been heard there


def aligned(utterance: Utterance, result: Result, normaliser: Normaliser = DEFAULT) -> Alignment:
    """Of the plain words, with what the normaliser forgives put right in the reference."""
    scored, blocks = _scored(utterance, result, normaliser)
    if blocks is None:
        return scored
    return align_words([w for block in blocks for w in block.wanted], split_words(result.text))


def as_scored(found: Finding, normaliser: Normaliser) -> Finding:
    """A finding about the `aligned` words, restated for the errors that `evaluate` counts."""
    scored, blocks = _scored(found.utterance, found.result, normaliser)
    if blocks is None or not scored.errors or found.result.message:
        return dataclasses.replace(found, alignment=scored)
    # A place is the number of plain words before it, on both sides together.
    pairs = found.alignment.pairs()
    places = [0, *itertools.accumulate(bool(p.reference) + bool(p.hypothesis) for p in pairs)]
    causes = [
        (places[column], stretch.reason)
        for stretch in found.stretches
        for column in stretch.columns
        if pairs[column].kind != "correct"
    ] or [(0, Reason("model", note=ONLY_WRITING))]
    timed, words, reasons = plain_words(found.result), list[Word](), dict[int, Reason]()
    column = place = 0
    for block in blocks:
        own = timed[block.heard] or timed[block.heard.start - 1 :][:1] or [Word("", 0, 0)]
        words += [
            Word(p.hypothesis, own[0].start, own[-1].end) for p in block.pairs if p.hypothesis
        ]
        end = place + len(block.wanted) + block.heard.stop - block.heard.start
        first, last = (bisect.bisect_left(causes, at, key=lambda c: c[0]) for at in (place, end))
        for step in range(len(block.pairs)):
            index = first + step * (last - first) // len(block.pairs)
            reasons[column + step] = causes[min(index, len(causes) - 1)][1]
        column, place = column + len(block.pairs), end
    stretches = find_stretches(found.result, scored, reasons, words)
    reason = found.reason or stretches[0].reason
    return dataclasses.replace(found, alignment=scored, reason=reason, stretches=stretches)


def _scored(
    utterance: Utterance, result: Result, normaliser: Normaliser
) -> tuple[Alignment, list[_Block] | None]:
    """There are no blocks if the scored words are the plain ones."""
    scored, heard = normaliser.align(utterance.reference, result.text), split_words(result.text)
    said: Sequence[str] = split_words(utterance.text or "")
    if utterance.marked is not None:
        said = DEFAULT.align(utterance.marked, result.text).reference
    if (scored.reference, scored.hypothesis) == (said, heard) and not scored.excused:
        return scored, None
    if not scored.errors:
        return scored, [_Block(scored.pairs(), slice(0, len(heard)), heard)]
    return scored, list(_blocks(scored, said, heard))


def _blocks(scored: Alignment, said: Sequence[str], heard: Sequence[str]) -> Iterator[_Block]:
    in_said, in_heard = _boundaries(said, scored.reference), _boundaries(heard, scored.hypothesis)
    pairs, begun, first_said, first_heard = scored.pairs(), 0, 0, 0
    i = j = 0
    for column, pair in enumerate(pairs, 1):
        i, j = i + bool(pair.reference), j + bool(pair.hypothesis)
        if i in in_said and j in in_heard:
            own, where = pairs[begun:column], slice(first_heard, in_heard[j])
            is_right = all(one.kind == "correct" for one in own)
            yield _Block(own, where, heard[where] if is_right else said[first_said : in_said[i]])
            begun, first_said, first_heard = column, in_said[i], in_heard[j]


def _boundaries(plain: Sequence[str], scored: Sequence[str]) -> dict[int, int]:
    """How many plain words make so many scored ones, beside each word that was left as it was."""
    boundaries, i, j = {0: 0}, 0, 0
    for pair in align_words(plain, ["".join(split_words(w)) or w for w in scored]).pairs():
        if pair.kind == "correct":
            boundaries[j], boundaries[j + 1] = i, i + 1
        i, j = i + bool(pair.reference), j + bool(pair.hypothesis)
    return boundaries | {len(scored): len(plain)}
