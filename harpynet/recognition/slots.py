"""From a sentence's words to its intent and slots. Its free text is dictated now, in a second
pass over those frames alone, so that no network need hold both a grammar and an n-gram."""

import dataclasses
from collections.abc import Callable, Sequence

from harpynet.language.grammar.grammar import Grammar
from harpynet.language.grammar.graph import DICTATION, FREE_WORDS
from harpynet.language.grammar.parsing import Free, Label
from harpynet.results.result import Alternative, Result, Word
from harpynet.segmentation.segments import Segment

Dictate = Callable[[Segment], Sequence[Word]]


def with_slots(
    result: Result,
    grammar: Grammar,
    segment: Segment,
    frame_seconds: float,
    dictate: Dictate | None,
) -> Result | None:
    """None if the sentence needs free text and there is none."""
    sure = result.confidence or 0
    labels: list[Label] = []
    words: list[Word] = []
    for index, word in enumerate(result.words):
        said: Sequence[Word] = () if word.word in FREE_WORDS else [word]
        if word.word == DICTATION and dictate:  # it takes in the pauses around it
            start = result.words[index - 1].end if index else result.start
            after = result.words[index + 1 :]
            end = round(after[0].start / frame_seconds) if after else None
            part = segment.between(round(start / frame_seconds), end)
            if not (said := dictate(part)):
                continue
        words += said
        is_free = word.word in FREE_WORDS
        labels.append(Free(word.word, tuple(w.word for w in said)) if is_free else word.word)
    if not words or not (parse := grammar.parse(labels)):
        return None
    tags = tuple(
        dataclasses.replace(
            tag, confidence=min((w.confidence or 0 for w in words[span]), default=sure)
        )
        for tag, span in zip(parse.tags, parse.spans, strict=True)
    )
    meant = dataclasses.replace(result, words=tuple(words), intent=parse.intent, tags=tags)
    # Only the best path's free text is dictated, so other paths with any have no text.
    alternatives = [
        Alternative(meant.text, one.cost) if one.text == result.text else one
        for one in result.alternatives
        if one.text == result.text or not any(word in FREE_WORDS for word in one.text.split())
    ]
    return dataclasses.replace(meant, alternatives=tuple(alternatives))
