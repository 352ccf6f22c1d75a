"""Live audio as the protocols deliver it, in bytes of any size, into a Stream on the workers.

Partial words can cost as much as all the rest, so they are the first to go under load. Nothing
is then lost by gathering more audio for each call, which saves most of the calls' overhead.
"""

import dataclasses
import functools
import time
from typing import Any

from harpynet import Recognizer, Result, Stream
from harpynet.server.pcm import PcmFormat
from harpynet.server.service import Service

TICK, BUSY_TICK, LONGEST_CALL = 0.1, 0.3, 1.0  # seconds of audio in a call
# The loads above which an utterance gets no partial words, and above which it loses them.
BUSY, OVERLOADED = 0.5, 0.7
RETRY_SECONDS = 10.0  # after which a stream that has ended no utterance may have them again


class LiveAudio:
    """One client's audio. Its clock begins at `seconds`, and runs on if the format changes."""

    def __init__(
        self, service: Service, recognizer: Recognizer, wants_partials: bool, seconds: float = 0.0
    ) -> None:
        self._recognizer, self._wants_partials = recognizer, wants_partials
        self.partial = Result()  # the words of the utterance that has not ended
        self.warnings: tuple[str, ...] = ()
        self.seconds = seconds  # up to which it is decoded
        self._service, self._waiting = service, bytearray()
        self._stream: Stream | None = None
        self._format, self._start = PcmFormat(0), 0.0
        self._shed_until = 0.0

    async def feed(self, data: bytes, format: PcmFormat) -> list[Result]:
        """The utterances that end in this audio."""
        ended = []
        if format != self._format:
            ended, self._format = await self.finish(), format.checked()
        self._waiting += data
        least = format.n_bytes(BUSY_TICK if self._is_under(BUSY) else TICK)
        while len(self._waiting) >= least:
            work = functools.partial(self._decode, self._take(), self._may_have_partials())
            if utterances := await self._service.workers.run_live(work, is_ending=False):
                ended, self._shed_until = [*ended, *utterances], 0.0
        return ended

    async def finish(self) -> list[Result]:
        """The utterances that are left."""
        if not (self._stream or self._waiting):
            return []
        work, self._shed_until = functools.partial(self._finish, self._take()), 0.0
        self._waiting.clear()  # of a part of a sample
        return await self._service.workers.run_live(work, is_ending=True)

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _is_under(self, load: float) -> bool:
        """A stream that has a core to itself takes nothing from the others."""
        workers = self._service.workers
        return self._service.streams.taken > workers.jobs and workers.load > load

    def _may_have_partials(self) -> bool:
        """Starting again in mid-utterance would mean catching up, so that waits."""
        if self._is_under(OVERLOADED if self.partial.words else BUSY):
            self._shed_until = time.monotonic() + RETRY_SECONDS
        return self._wants_partials and time.monotonic() >= self._shed_until

    def _take(self) -> bytes:
        frame = self._format.width * self._format.channels
        size = min(len(self._waiting) // frame * frame, self._format.n_bytes(LONGEST_CALL))
        data = bytes(self._waiting[:size])
        del self._waiting[:size]
        return data

    # These run on a worker.

    def _decode(self, data: bytes, partials: bool) -> list[Result]:
        if self._stream is None:
            self._stream, self._start = self._recognizer.stream(self._format.rate), self.seconds
        self._stream.partials = partials
        so_far = self._stream.feed(self._format.samples(data))
        ended = self._stream.take_utterances()
        if partials or ended:  # or else the last partial words stand
            self.partial = Result(words=so_far.words[sum(len(part.words) for part in ended) :])
        self.seconds, self.warnings = self._start + so_far.duration, so_far.warnings
        return [*map(self._on_own_clock, ended)]

    def _finish(self, data: bytes) -> list[Result]:
        ended = self._decode(data, partials=False)
        assert self._stream is not None
        rest, self._stream, self.partial = self._stream.finish(), None, Result()
        self.warnings = rest.warnings
        return [*ended, *map(self._on_own_clock, rest.utterances)]

    def _on_own_clock(self, utterance: Result) -> Result:
        def later(part: Any) -> Any:
            start, end = part.start + self._start, part.end + self._start
            return dataclasses.replace(part, start=start, end=end)

        if not self._start:
            return utterance
        return dataclasses.replace(
            utterance,
            start=utterance.start + self._start,
            words=tuple(map(later, utterance.words)),
            hits=tuple(map(later, utterance.hits)),
        )


def text_of(utterances: list[Result]) -> str:
    return Result(words=tuple(word for part in utterances for word in part.words)).text
