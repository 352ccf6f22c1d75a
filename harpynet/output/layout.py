"""How results are laid out for people to read."""

from collections.abc import Sequence
from typing import NamedTuple

from harpynet.results.result import Result, Word


class Layout(NamedTuple):
    line_length: int = 42  # of a subtitle, in columns
    line_count: int = 2
    phrases: tuple[str, ...] = ()  # that subtitles keep on one line, such as hotwords
    paragraphs: bool = False  # in the text of one recording


DEFAULT_LAYOUT = Layout()


def channel_name(channel: int) -> str:
    return f"Channel {channel}"


def words_by_channel(result: Result) -> dict[int | None, Sequence[Word]]:
    """Unless the channels were decoded apart, all the words are under None."""
    channels: dict[int, list[Word]] = {}
    for part in result.utterances:
        if part.channel:
            channels.setdefault(part.channel, []).extend(part.words)
    return dict(sorted(channels.items())) if channels else {None: result.words}
