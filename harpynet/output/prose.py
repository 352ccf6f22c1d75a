"""The text of one recording for people to read: in paragraphs, or as a dialogue."""

import itertools
import math
from collections.abc import Iterable, Iterator

from harpynet.output.layout import channel_name
from harpynet.results.result import Result, Word, between_pauses, text_of

PARAGRAPH_PAUSE = 2.0  # seconds


def paragraphs(result: Result) -> list[str]:
    """In a dialogue, each turn begins one too."""
    whole = between_pauses(result.words, PARAGRAPH_PAUSE)
    return list(turns(result, PARAGRAPH_PAUSE)) or [*map(one_line, whole)]


def turns(result: Result, longest_pause: float = math.inf) -> Iterator[str]:
    """Nothing, unless the channels were decoded apart."""
    spoken = [part for part in result.utterances if part.words]
    for channel, parts in itertools.groupby(spoken, lambda part: part.channel):
        if channel:
            words = [word for part in parts for word in part.words]
            for run in between_pauses(words, longest_pause):
                yield f"{channel_name(channel)}: {one_line(run)}"


def one_line(words: Iterable[Word]) -> str:
    return " ".join(text_of(words).split())
