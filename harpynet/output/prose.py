"""The text of one recording for people to read: in paragraphs, or as a dialogue."""

import itertools
from collections.abc import Iterable, Iterator

from harpynet.output.layout import channel_name
from harpynet.results import Result, Word, between_pauses, text_of

PARAGRAPH_PAUSE = 2.0  # seconds


def paragraphs(result: Result) -> list[str]:
    """A dialogue has one for each turn."""
    return list(turns(result)) or [*map(one_line, between_pauses(result.words, PARAGRAPH_PAUSE))]


def turns(result: Result) -> Iterator[str]:
    """Nothing, unless the channels were decoded apart."""
    spoken = [part for part in result.utterances if part.words]
    for channel, parts in itertools.groupby(spoken, lambda part: part.channel):
        if channel:
            yield f"{channel_name(channel)}: {one_line(w for part in parts for w in part.words)}"


def one_line(words: Iterable[Word]) -> str:
    return " ".join(text_of(words).split())
