"""The one record that every kind of input becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import BinaryIO

from harpynet.corpus.markup import Marked, Text
from harpynet.corpus.parquet import AudioCell, open_cell


@dataclass(frozen=True)
class Utterance:
    """A recording, or a stretch of one, and what is known about it."""

    id: str
    path: str  # "-" is standard input
    text: str | None = None  # None when there is no transcript; "" when nothing is said
    speaker: str | None = None
    start: float = 0.0  # seconds
    end: float | None = None  # None for the end of the recording
    channel: int | None = None  # counted from 1
    slots: Mapping[str, str] | None = field(default=None, hash=False)
    problem: str | None = None  # why this entry alone cannot be decoded
    offset: int | None = None  # where its matrix begins, if `path` is a Kaldi archive
    cell: AudioCell | None = None  # where its audio lies, if `path` is a Parquet or Arrow file
    recording: str | None = None  # the id of the recording that it is a part of, if it is one
    channel_name: str | None = None  # what NIST's files call its channel, such as "A"
    marked: Marked | None = None  # the text in NIST's markup, if it came from a file in that
    track: int | None = None  # a video's sound track, from 1; None for its default
    each_channel: bool = False  # its channels are decoded apart, as a dialogue
    # A transcript that has a file to itself, with its lines, labels and cues. This is aligned.
    document: str | None = field(default=None, repr=False, compare=False)

    @property
    def reference(self) -> Text:
        """What a hypothesis is scored against."""
        return (self.text or "") if self.marked is None else self.marked

    def audio(self) -> str | BinaryIO:
        """What to open for its sound."""
        return open_cell(self.path, self.cell) if self.cell else self.path

    @property
    def voice(self) -> str:
        """Its speaker. Where that is unknown, each recording is taken to have its own."""
        return self.speaker or (self.id if self.cell else self.path)
