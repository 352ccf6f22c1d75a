"""Live audio over a WebSocket, in the protocol of Vosk's server.

A client may send {"config": {...}}, which gets no answer. Every other message gets exactly one, for
which most clients wait: {"partial": ...}, or {"text": ...} if an utterance has ended.
"""

import json
from contextlib import suppress
from typing import Any

import anyio
from pydantic import BaseModel, Field, ValidationError
from starlette import status
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from harpynet import HarpynetError, Result
from harpynet.server import limits
from harpynet.server.choices import Choices
from harpynet.server.limits import Refusal
from harpynet.server.live import LiveAudio, text_of
from harpynet.server.pcm import PcmFormat, WavStream
from harpynet.server.replies import error_record, invalid, status_of
from harpynet.server.service import Closing, Service

_READ_AHEAD = 16  # messages
_REASON_BYTES = 123  # all that a close frame holds
_CONTROL_BYTES = 20  # some clients send {"eof" : 1} as they send audio


class Config(Choices):
    sample_rate: float | None = Field(None, ge=limits.LOWEST_RATE, le=limits.HIGHEST_RATE)
    phrase_list: list[str] | None = None
    words: bool = True
    max_alternatives: int = Field(0, ge=0, le=limits.MOST_ALTERNATIVES)
    partials: bool = True


class _Control(BaseModel):
    config: Config | None = None
    eof: Any = None
    reset: Any = None


class VoskSession:
    """`rate` is that of a client that gives none."""

    def __init__(self, socket: WebSocket, service: Service, rate: int) -> None:
        self._socket, self._service, self._rate = socket, service, rate
        self._config = self._next_config = Config.model_validate({})
        self._arriving, self._arrived = anyio.create_memory_object_stream[Message](_READ_AHEAD)
        self._audio: LiveAudio | None = None
        self._wav: WavStream | None = None  # until the first audio, and after a reset

    async def run(self) -> None:
        await self._socket.accept()
        with self._arriving, self._arrived:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._read_ahead, tasks.cancel_scope)
                await self._serve()
                tasks.cancel_scope.cancel()

    async def _read_ahead(self, work: anyio.CancelScope) -> None:
        """Only reading shows that the client has hung up."""
        while (message := await self._socket.receive())["type"] != "websocket.disconnect":
            await self._arriving.send(message)
        work.cancel()

    async def _serve(self) -> None:
        with suppress(WebSocketDisconnect, TimeoutError):
            try:
                with self._service.streams.take():
                    await self._converse()
            except (Refusal, HarpynetError) as error:
                await self._send(error_record(error))
                is_full = status_of(error) == 429
                await self._socket.close(
                    status.WS_1013_TRY_AGAIN_LATER if is_full else status.WS_1008_POLICY_VIOLATION,
                    str(error).encode(errors="replace")[:_REASON_BYTES].decode(errors="ignore"),
                )
            finally:
                if self._audio:
                    self._audio.close()

    async def _converse(self) -> None:
        code = status.WS_1000_NORMAL_CLOSURE
        try:
            while await self._answer(await self._receive()):
                pass
        except Closing:
            code = status.WS_1001_GOING_AWAY
        await self._send_last_words()
        await self._socket.close(code)

    async def _receive(self) -> bytes | _Control:
        with self._service.waiting_for_client():
            message = await self._arrived.receive()
        data = message.get("bytes")
        if data is not None and not (len(data) <= _CONTROL_BYTES and data.startswith(b'{"')):
            return data
        try:
            return _Control.model_validate_json(data or message["text"])
        except ValidationError as error:
            raise invalid(error.errors()) from None

    async def _answer(self, message: bytes | _Control) -> bool:
        """Whether the stream goes on."""
        if isinstance(message, bytes):
            await self._hear(message)
        elif message.config:
            given = message.config.model_dump(exclude_unset=True)
            self._next_config = self._next_config.model_copy(update=given)
        elif message.reset:
            await self._send_last_words()
        elif not message.eof:
            raise Refusal(400, "a text message must hold config, reset or eof; send audio as bytes")
        return isinstance(message, bytes) or not message.eof

    async def _hear(self, data: bytes) -> None:
        if not (self._audio and self._wav):
            self._audio = await self._begin()
            self._wav = WavStream(PcmFormat(round(self._config.sample_rate or self._rate)))
        ended = []
        for samples, format in self._wav.feed(data):
            ended += await self._audio.feed(samples, format)
        if ended:
            await self._send(self._final(ended))
        else:
            await self._send({"partial": self._audio.partial.text})

    async def _begin(self) -> LiveAudio:
        config = self._config = self._next_config
        changes: dict[str, Any] = {"nbest": config.max_alternatives or config.nbest}
        if config.phrase_list:
            changes["grammar"] = json.dumps(config.phrase_list)
        chosen = await self._service.choose(config.model_copy(update=changes), live=True)
        seconds = self._audio.seconds if self._audio else 0.0
        return LiveAudio(self._service, chosen.recognizer, config.partials, seconds)

    async def _send_last_words(self) -> None:
        self._wav = None
        await self._send(self._final(await self._audio.finish() if self._audio else []))

    def _final(self, ended: list[Result]) -> dict[str, Any]:
        """One answer holds all the utterances that one message ended."""
        heard = [part for part in ended if part.words]
        final: dict[str, Any] = {"text": text_of(heard)}
        if self._config.words and heard:
            final["result"] = [
                {
                    "conf": 1.0 if word.confidence is None else round(word.confidence, 3),
                    "end": round(word.end, 3),
                    "start": round(word.start, 3),
                    "word": word.word,
                }
                for part in heard
                for word in part.words
            ]
        if self._config.max_alternatives:
            final = {"alternatives": _alternatives(final, heard)}
        if commands := [_command(part) for part in heard if part.intent or part.tags]:
            final |= {key: commands[-1][key] for key in ("intent", "slots", "values")}
            if len(commands) > 1:  # together, their slots would be a command that nobody gave
                final["commands"] = commands
        if hits := tuple(hit for part in ended for hit in part.hits):
            final["hits"] = Result(hits=hits).to_dict()["hits"]
        if self._audio and self._audio.warnings:
            final["warnings"] = self._audio.warnings
        return final

    async def _send(self, record: dict[str, Any]) -> None:
        """Laid out as Vosk does it, since some clients search the text."""
        text = json.dumps(record, ensure_ascii=False, indent=2, separators=(",", " : "))
        with anyio.fail_after(self._service.limits.idle_timeout):
            await self._socket.send_text(text)


def _command(heard: Result) -> dict[str, Any]:
    return {key: getattr(heard, key) for key in ("text", "intent", "slots", "values")}


def _alternatives(best: dict[str, Any], heard: list[Result]) -> list[dict[str, Any]]:
    """Vosk's `confidence` here is a log-likelihood. The rivals are those of the last utterance."""
    if not heard:
        return [{**best, "confidence": 1.0}]
    *earlier, last = heard
    cost = sum(part.cost or 0 for part in earlier)
    rivals = [
        {"text": f"{text_of(earlier)} {other.text}".strip(), "confidence": -cost - other.cost}
        for other in last.alternatives[1:]
    ]
    return [{**best, "confidence": -cost - (last.cost or 0)}, *rivals]
