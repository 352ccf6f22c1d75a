"""Wyoming, the protocol of Home Assistant's voice assistant: speech to text, and wake words.

Home Assistant ignores `error` and goes on waiting, so every `audio-stop` gets its usual answer too.
"""

import asyncio
from contextlib import ExitStack, closing, suppress
from importlib.metadata import version
from typing import cast

import anyio
from pydantic import ValidationError
from wyoming.asr import Transcribe, Transcript, TranscriptChunk, TranscriptStart, TranscriptStop
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_read_event, async_write_event
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from harpynet import HarpynetError, Recognizer, Result
from harpynet.server.choices import Choices
from harpynet.server.guards import Access
from harpynet.server.limits import MESSAGE_BYTES, Refusal
from harpynet.server.live import LiveAudio, text_of
from harpynet.server.pcm import PcmFormat
from harpynet.server.replies import invalid
from harpynet.server.service import Closing, Service

# Seconds of audio: that go from a wake word to its command, and that a request keeps.
AFTER_WAKE, KEPT = 1.0, 15.0
_PROBE = 256  # bytes by which audio that is sent again is known
_FORMAT_FIELDS = "rate", "width", "channels"
# A transcript-chunk repeats all the text so far. Each change of the text earns this many
# characters to send, so the chunks of long speech thin out, and their sum grows only as it does.
CHARACTERS_A_CHANGE = 100


class _Pcm:
    """The latest audio of a request, since its format last changed."""

    def __init__(self) -> None:
        self.format, self.data = PcmFormat(0), bytearray()
        self.end = 0.0  # on the request's clock

    def add(self, data: bytes, format: PcmFormat) -> None:
        if format != self.format:
            self.format, self.data = format.checked(), bytearray()
        self.data += data
        self.end += len(data) / format.n_bytes(1)
        del self.data[: self._whole_frames(len(self.data) - format.n_bytes(KEPT))]

    def since(self, seconds: float) -> bytes:
        n_later = round((self.end - seconds) * self.format.n_bytes(1))
        return bytes(self.data[self._whole_frames(len(self.data) - n_later) :])

    def _whole_frames(self, n_bytes: int) -> int:
        size = self.format.width * self.format.channels
        return max(0, n_bytes) // size * size


class _Request:
    """From `transcribe` or `detect` to `audio-stop`. Its methods return the events to send."""

    def __init__(self, service: Service, opening: Event, client: str) -> None:
        self._service, self._opening, self._client = service, opening, client
        self._pcm = _Pcm()
        self._context = opening.data.get("context")
        self._audio: LiveAudio | None = None
        self._resources, self.has_failed = ExitStack(), False

    async def feed(self, chunk: Event) -> list[Eventable]:
        if self.has_failed:
            return []
        events: list[Eventable] = []
        try:
            format = PcmFormat(*(chunk.data.get(name, 0) for name in _FORMAT_FIELDS))
            data = chunk.payload or b""
            if self._audio is None:
                self._resources.enter_context(self._service.streams.take())
                self._audio = await self._begin(chunk)
                self._resources.callback(self._audio.close)
                data = self._missed(data, format) + data
            self._pcm.add(data, format)
            events += self._heard(await self._audio.feed(data, format))
            self._check(self._audio)
        except (Refusal, HarpynetError) as error:
            events.append(self._fail(error))
        return events

    async def finish(self) -> list[Eventable]:
        events: list[Eventable] = []
        try:
            if self._audio and not self.has_failed:
                events += self._heard(await self._audio.finish())
                events += await self._second_try()
        except HarpynetError as error:
            events.append(self._fail(error))
        return events + self._conclusion()

    def close(self) -> None:
        self._resources.close()

    def _fail(self, error: Exception) -> Error:
        self.has_failed = True
        self.close()
        return Error(str(error), "refused")

    async def _begin(self, chunk: Event) -> LiveAudio:
        raise NotImplementedError

    def _heard(self, ended: list[Result]) -> list[Eventable]:
        raise NotImplementedError

    def _conclusion(self) -> list[Eventable]:
        raise NotImplementedError

    def _check(self, audio: LiveAudio) -> None:
        return

    def _missed(self, first: bytes, format: PcmFormat) -> bytes:
        """The audio that belongs before the first chunk."""
        return b""

    async def _second_try(self) -> list[Eventable]:
        return []


class _Transcription(_Request):
    def __init__(self, service: Service, opening: Event, client: str) -> None:
        super().__init__(service, opening, client)
        self._ended: list[Result] = []
        self._shown: str | None = None  # the last chunk, which the next one replaces
        self._partial, self._allowance = "", 0

    async def _begin(self, chunk: Event) -> LiveAudio:
        try:
            asked = self._opening.data
            wishes = {"model": asked.get("name"), "language": asked.get("language")}
            choices = Choices.model_validate(wishes)
        except ValidationError as error:
            raise invalid(error.errors()) from None
        self._recognizer = (await self._service.choose(choices, live=True)).recognizer
        return LiveAudio(self._service, self._recognizer, wants_partials=True)

    def _missed(self, first: bytes, format: PcmFormat) -> bytes:
        """A client sends a command only once it has heard of the wake word. By then the first
        words may have gone to the detection."""
        pcm, wake_end = self._service.after_wake.pop(self._client, (None, 0.0))
        if pcm is None or pcm.format != format:
            return b""
        missed, probe = pcm.since(wake_end), first[:_PROBE]
        if any(probe) and probe in pcm.data:  # the client has kept some of it too
            missed = missed[: max(0, missed.rfind(probe))]
        size = format.width * format.channels
        return missed[: min(len(missed), format.n_bytes(AFTER_WAKE)) // size * size]

    async def _second_try(self) -> list[Eventable]:
        """A wake word may run into a command, though the grammar lacks it."""
        spotter = self._service.loaded.spotter
        if not spotter or not self._ended or text_of(self._ended) or self._pcm.end > KEPT:
            return []
        if not (hits := [hit for one in await self._replay(spotter, 0) for hit in one.hits]):
            return []
        return self._heard(await self._replay(self._recognizer, hits[-1].end))

    async def _replay(self, recognizer: Recognizer, start: float) -> list[Result]:
        with closing(LiveAudio(self._service, recognizer, wants_partials=False)) as audio:
            ended = await audio.feed(self._pcm.since(start), self._pcm.format)
            return ended + await audio.finish()

    def _check(self, audio: LiveAudio) -> None:
        if audio.seconds > (limit := self._service.limits.max_duration):
            raise Refusal(413, f"the audio passes the limit of {limit:g} s (--max-duration)")

    def _heard(self, ended: list[Result]) -> list[Eventable]:
        self._ended += ended
        partial = cast(LiveAudio, self._audio).partial
        if not ended and partial.text == self._partial:
            return []
        self._partial = partial.text
        self._allowance += CHARACTERS_A_CHANGE
        if self._allowance < len(self._shown or ""):
            return []
        text = text_of([*self._ended, partial])
        return [] if text == (self._shown or "") else self._chunk(text)

    def _conclusion(self) -> list[Eventable]:
        """Half a command could do harm, so a request that failed has no words."""
        text = "" if self.has_failed else text_of(self._ended)
        language = next((part.language for part in self._ended if part.language), None)
        last_chunk = [] if text == self._shown else self._chunk(text)
        return [*last_chunk, Transcript(text, self._context, language), TranscriptStop()]

    def _chunk(self, text: str) -> list[Eventable]:
        opening = [TranscriptStart(self._context)] if self._shown is None else []
        self._shown = text
        self._allowance -= len(text)
        return [*opening, TranscriptChunk(text)]


class _WakeDetection(_Request):
    def __init__(self, service: Service, opening: Event, client: str) -> None:
        super().__init__(service, opening, client)
        self._names: dict[str, str] = {}  # each wanted wake word, and what the client calls it
        self._has_detected = False

    async def _begin(self, chunk: Event) -> LiveAudio:
        loaded, names = self._service.loaded, self._opening.data.get("names")
        if loaded.spotter is None:
            raise Refusal(400, "the server has no wake words; start it with --keyword")
        known = {_folded(word): word for word in loaded.wake_words}
        for name in map(str, names if isinstance(names, list) and names else loaded.wake_words):
            if _folded(name) in known:
                self._names[known[_folded(name)]] = name
        if not self._names:
            raise Refusal(400, f"the server's wake words are {', '.join(loaded.wake_words)}")
        first = chunk.data.get("timestamp")
        seconds = first / 1000 if isinstance(first, int) and abs(first) < 2**53 else 0.0
        self._pcm.end = seconds
        return LiveAudio(self._service, loaded.spotter, wants_partials=False, seconds=seconds)

    def _heard(self, ended: list[Result]) -> list[Eventable]:
        hits = [hit for part in ended for hit in part.hits if hit.keyword in self._names]
        if hits:
            self._has_detected = True
            self._service.after_wake[self._client] = self._pcm, hits[-1].end
        return [
            Detection(self._names[hit.keyword], round(1000 * hit.end), context=self._context)
            for hit in hits
        ]

    def _conclusion(self) -> list[Eventable]:
        return [] if self._has_detected else [NotDetected(self._context)]


def _folded(name: str) -> str:
    """Other servers write "hey jarvis" as hey_jarvis."""
    return " ".join(name.replace("_", " ").casefold().split())


class _BoundedReader:
    """The library would read whatever length an event claims."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self.readline = reader, reader.readline

    async def readexactly(self, n_bytes: int) -> bytes:
        if n_bytes > MESSAGE_BYTES:
            raise Refusal(413, f"an event passes the limit of {MESSAGE_BYTES:,} bytes")
        return await self._reader.readexactly(n_bytes)


class WyomingSession:
    """One connection. It may make any number of requests, one after another."""

    def __init__(
        self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._service, self._writer = service, writer
        self._reader = cast(asyncio.StreamReader, _BoundedReader(reader))
        self._client = (writer.get_extra_info("peername") or [""])[0]
        self._request: _Request | None = None
        self._opening = Transcribe().event()  # which a client may leave out

    @property
    def is_busy(self) -> bool:
        return self._request is not None and not self._request.has_failed

    async def run(self, access: Access) -> None:
        try:
            with suppress(OSError, EOFError):  # it has hung up, or does not read
                await self._converse(access)
        finally:
            self._drop_request()
            self._writer.transport.abort()  # closing would wait for a client that does not read

    async def _converse(self, access: Access) -> None:
        try:
            access.check_wyoming_client(self._client)
            while not self._writer.is_closing() and (event := await self._receive()):
                await self._answer(event)
        except Closing:
            if self._request:
                await self._send(await self._request.finish())
        except Refusal as refusal:
            await self._send([Error(str(refusal), "refused")])

    async def _receive(self) -> Event | None:
        """None at the end, and for what is not JSON, such as a request from a browser."""
        try:
            with self._service.waiting_for_client():
                event = await async_read_event(self._reader)
            if event is None or isinstance(event.data, dict):
                return event
        except (AttributeError, KeyError, TypeError, RecursionError):
            pass
        raise Refusal(400, "an event must be a JSON object with a type")

    async def _answer(self, event: Event) -> None:
        if Describe.is_type(event.type):
            await self._send([_describe(self._service)])
        elif Ping.is_type(event.type):
            await self._send([Pong(event.data.get("text"))])
        elif Transcribe.is_type(event.type) or Detect.is_type(event.type):
            self._opening = event
            self._drop_request()
        elif AudioStart.is_type(event.type):
            self._drop_request()
        elif AudioChunk.is_type(event.type):
            await self._send(await self._open_request().feed(event))
        elif AudioStop.is_type(event.type):
            await self._send(await self._open_request().finish())
            self._drop_request()

    def _open_request(self) -> _Request:
        if self._request is None:
            kind = _WakeDetection if Detect.is_type(self._opening.type) else _Transcription
            self._request = kind(self._service, self._opening, self._client)
        return self._request

    def _drop_request(self) -> None:
        if self._request:
            self._request.close()
        self._request = None

    async def _send(self, events: list[Eventable]) -> None:
        for event in events:
            with anyio.fail_after(self._service.limits.idle_timeout), suppress(UnicodeError):
                await async_write_event(event.event(), self._writer)


def _describe(service: Service) -> Info:
    ours, release, loaded = Attribution("harpynet", ""), version("harpynet"), service.loaded
    models = [
        AsrModel(model.name, ours, True, model.name, None, [*model.languages])
        for model in loaded.models
    ]
    asr = AsrProgram(
        "harpynet", ours, True, "harpynet", release, models, supports_transcript_streaming=True
    )
    wake_models = [
        WakeModel(word, ours, True, word, None, [*loaded.for_commands.languages], word)
        for word in loaded.wake_words
    ]
    wake = WakeProgram("harpynet", ours, True, "harpynet", release, wake_models)
    return Info(asr=[asr], wake=[wake] if wake_models else [])
