"""Spreads the decoding of a long stretch of speech over several ticks of a stream.

A stretch that holds no likely command is decoded again in parts, and then in parts of those, which
can take far longer than a tick lasts. So each tick has an allowance. Work that outruns it is
broken off, and begun again on the next tick, when the parts that were decoded cost nothing.
"""

import math

from harpynet.models.costs import Costs
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.tasks import DecodedUtterance
from harpynet.segmentation.segments import Segment

ALLOWANCE = 12.0  # seconds of audio; a tick's first part is decoded however long it is
OVERHEAD = 1.0  # seconds that a part counts for besides its own
KEPT = 64  # parts; those of looks that are over go when there are more


class OutOfTimeError(Exception):
    """The tick's allowance is spent."""


class Instalments:
    def __init__(self, transcriber: FrameTranscriber) -> None:
        self._transcriber = transcriber
        self._decoded: dict[tuple[int, int, bytes], DecodedUtterance] = {}
        self._allowance, self._spent = ALLOWANCE, 0.0

    def begin_tick(self, is_last: bool = False) -> None:
        self._allowance, self._spent = math.inf if is_last else ALLOWANCE, 0.0

    def begin_look(self) -> None:
        if len(self._decoded) > KEPT:
            self._decoded.clear()

    def utterances(self, segment: Segment) -> list[DecodedUtterance]:
        """The transcriber's, without their costs."""
        return self._transcriber.task.utterances(segment, self._decode) if len(segment) else []

    def _decode(self, segment: Segment, cut: int = 0) -> DecodedUtterance:
        key = segment.start, cut, segment.levels.tobytes()
        if key not in self._decoded:
            seconds = OVERHEAD + len(segment) * self._transcriber.model.frame_seconds
            if self._spent and self._spent + seconds > self._allowance:
                raise OutOfTimeError
            self._spent += seconds
            self._decoded[key] = self._transcriber.decode(segment, cut)._replace(costs=Costs([]))
        # The segment that was decoded lay in a buffer, which may have moved on since.
        return self._decoded[key]._replace(segment=segment)
