"""What the writers share: how results are laid out for people, and how speakers are named."""

from typing import NamedTuple

from harpynet.results.result import Word
from harpynet.storage.files import CONTROLS


class Layout(NamedTuple):
    line_length: int = 42  # of a subtitle, in columns
    line_count: int = 2
    phrases: tuple[str, ...] = ()  # that subtitles keep on one line, such as hotwords
    paragraphs: bool | None = None  # in the text of one recording; None, if it is long
    timestamps: bool = False  # at the start of each paragraph
    lists_hits: bool = False  # the text is a line for each keyword found, with its times


DEFAULT_LAYOUT = Layout()


def name_of(word: Word) -> str | None:
    """Its speaker's, on one line. A user may have typed anything."""
    return word.speaker and " ".join(CONTROLS.sub("", word.speaker).split())
