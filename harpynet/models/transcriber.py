"""The seam at which every model meets the recogniser: from a segment to results.

A frame model gets its transcriber from recognition/. A model with no frames brings its own.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from harpynet.features.front_end import FrontEnd
from harpynet.results.result import Hit, Result, Word
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings


class Transcriber(Protocol):
    """Threads may share one, unless it is made for one recording."""

    @property
    def settings(self) -> Settings: ...

    @property
    def active_settings(self) -> Sequence[str]:
        """The names of those that can change its words."""

    def cutting(self, live: bool = False) -> Cutting: ...

    def transcribe(self, segment: Segment) -> list[Result]:
        """A result for each utterance in the segment."""

    def join(self, utterances: Sequence[Result], duration: float) -> Result:
        """The result of a recording."""

    def start(self) -> "LiveUtterance": ...


class OpenSegment(NamedTuple):
    so_far: Segment  # as it would be if it ended now
    latest: Segment  # that, and every frame that has arrived since
    quiet_seconds: float  # since the last sound of `so_far`


class Ending(NamedTuple):
    results: list[Result]
    frame: int  # on the recording's clock; what follows it is heard again


class LiveUtterance(Protocol):
    """A segment that is still being spoken. It belongs to one thread."""

    def update(self, heard: OpenSegment) -> tuple[Word, ...]:
        """The words so far. It is called only while somebody wants them."""
        return ()

    def ended_early(self, heard: OpenSegment) -> Ending | None:
        """Its results, if there is no need to wait for a pause to end the segment."""
        return None

    @property
    def hits(self) -> tuple[Hit, ...]:
        """The wake phrase that it follows, if any."""
        return ()

    def finish(self, segment: Segment) -> list[Result]: ...

    def close(self) -> None:
        """Give back its memory."""
        return


class Hints(NamedTuple):
    """What a model that writes text can be told."""

    language: str | None = None
    prompt: str | None = None  # text that the model takes to have come just before the audio
    usual_language: str | None = None  # is assumed when detection is in doubt; None for English


@runtime_checkable
class TextModel(Protocol):
    """A model that writes text by a search of its own."""

    @property
    def front_end(self) -> FrontEnd: ...

    @property
    def frame_seconds(self) -> float: ...

    @property
    def unsupported(self) -> Mapping[str, str]:
        """The options and uses that it refuses, each with the reason."""

    def transcriber(self, settings: Mapping[str, float], hints: Hints) -> Transcriber:
        """With these settings in place of its defaults."""
