"""The routes that OpenAI's clients call."""

import json
import math
import statistics
import time
import zlib
from typing import Annotated, Any, Literal

import anyio.from_thread
from fastapi import APIRouter, Form, UploadFile
from pydantic import BaseModel, Field
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from harpynet import HarpynetError, Recognizer, Result, Word, render
from harpynet.server.client_options import Choices, Language, Phrases, Prompt
from harpynet.server.replies import ERRORS, error_record, json_reply
from harpynet.server.service import Service
from harpynet.server.uploads import CLOSES_FILES, check_upload, decode_upload

_BARE_BODIES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"content": {kind: {} for kind in (*_BARE_BODIES.values(), "text/event-stream")}},
    **ERRORS,
}
_LEAST_CONFIDENCE = 1e-6  # JSON has no minus infinity


class TranscriptionForm(BaseModel):
    """Other fields, such as temperature, are ignored."""

    file: UploadFile
    model: str = Field("", description="Ignored: the server has one model.")
    language: Language = None
    prompt: Prompt = None
    hotwords: Phrases = Field([], alias="keywords[]", description="Names and phrases to expect.")
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    granularities: list[Literal["word", "segment"]] = Field([], alias="timestamp_granularities[]")
    timestamp_granularities: list[Literal["word", "segment"]] = Field(
        [], description="The same, as some clients spell it."
    )
    include: list[str] = Field([], alias="include[]", description="logprobs: one for each word.")
    stream: bool = False


def openai_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"])
    model = {
        "id": service.model_name,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "harpynet",
    }

    @router.get("/models", responses=ERRORS)
    async def list_models() -> dict[str, Any]:
        """The one model that is served."""
        return {"object": "list", "data": [model]}

    @router.get("/models/{name:path}", responses=ERRORS)
    async def get_model(name: str) -> dict[str, Any]:
        """The one model, by any name."""
        return model

    @router.post("/audio/transcriptions", responses=_REPLIES, dependencies=CLOSES_FILES)
    async def transcribe(
        form: Annotated[TranscriptionForm, Form(media_type="multipart/form-data")],
    ) -> Response:
        """Transcribes a recording, as OpenAI's route of this name does."""
        hints = form.model_dump(include={"language", "prompt", "hotwords"})
        recognizer, _ = await service.choose(Choices.model_validate(hints))
        await check_upload(service, form.file)
        if form.stream:
            return _EventStream(service, recognizer, form)
        result = await decode_upload(service, form.file, recognizer.transcribe)
        language = recognizer.options.language_code or service.languages[0]
        return await service.workers.run_brief(lambda: _reply(result, form, language))

    return router


class _EventStream(Response):
    """Server-sent events: one for each utterance as it is decoded, and then the whole text."""

    def __init__(self, service: Service, recognizer: Recognizer, form: TranscriptionForm) -> None:
        super().__init__(media_type="text/event-stream", headers={"Cache-Control": "no-store"})
        del self.headers["content-length"]
        self._service, self._recognizer, self._form = service, recognizer, form
        self._n_sent = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def emit(event: dict[str, Any], more: bool = True) -> None:
            body = f"data: {json.dumps(event)}\n\n".encode()
            await send({"type": "http.response.body", "body": body, "more_body": more})

        def on_utterance(utterance: Result) -> None:
            if utterance.words:
                anyio.from_thread.run(emit, self._event(utterance))

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            result = await decode_upload(
                self._service,
                self._form.file,
                self._recognizer.transcribe,
                on_utterance=on_utterance,
            )
            last = {"type": "transcript.text.done", **_text(result, self._form)}
        except HarpynetError as error:
            last = error_record(error)
        await emit(last, more=False)

    def _event(self, utterance: Result) -> dict[str, Any]:
        number, self._n_sent = self._n_sent, self._n_sent + 1
        if self._form.response_format == "diarized_json":
            return _speaker_segment(number, utterance)
        record = _text(utterance, self._form)
        space = " " if number and not utterance.words[0].attached else ""
        return {"type": "transcript.text.delta", "delta": space + record.pop("text"), **record}


def _reply(result: Result, form: TranscriptionForm, language: str) -> Response:
    if media_type := _BARE_BODIES.get(form.response_format):
        return Response(render(result, form.response_format, bare=True), media_type=media_type)
    return json_reply(_record(result, form, language))


def _record(result: Result, form: TranscriptionForm, language: str) -> dict[str, Any]:
    duration = round(result.duration, 3)
    record = {**_text(result, form), "usage": {"type": "duration", "seconds": math.ceil(duration)}}
    if form.response_format == "json":
        return record
    record |= {"task": "transcribe", "duration": duration}
    spoken = enumerate(part for part in result.utterances if part.words)
    if form.response_format == "diarized_json":
        return {**record, "segments": [_speaker_segment(*pair) for pair in spoken]}
    record["language"] = result.language or language
    record["segments"] = [_segment(*pair) for pair in spoken]
    if "word" in form.granularities + form.timestamp_granularities:
        record["words"] = [{"word": word.word, **_times(word, word)} for word in result.words]
    return record


def _text(result: Result, form: TranscriptionForm) -> dict[str, Any]:
    record: dict[str, Any] = {"text": result.text}
    if "logprobs" in form.include:
        record["logprobs"] = [
            {"token": word.word, "bytes": [*word.word.encode()], "logprob": _log_confidence(word)}
            for word in result.words
        ]
    return record


def _segment(number: int, utterance: Result) -> dict[str, Any]:
    """Clients require the keys that describe Whisper's own decoding."""
    text = utterance.text.encode()
    return {
        "id": number,
        "seek": 0,
        **_times(utterance.words[0], utterance.words[-1]),
        "text": utterance.text,
        "tokens": [],
        "temperature": 0.0,
        "avg_logprob": round(statistics.fmean(map(_log_confidence, utterance.words)), 4),
        "compression_ratio": round(len(text) / len(zlib.compress(text)), 4),
        "no_speech_prob": 0.0,
    }


def _speaker_segment(number: int, utterance: Result) -> dict[str, Any]:
    """Nothing tells speakers apart, so there is one."""
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{number}",
        **_times(utterance.words[0], utterance.words[-1]),
        "speaker": "A",
        "text": utterance.text,
    }


def _times(first: Word, last: Word) -> dict[str, float]:
    return {"start": round(first.start, 3), "end": round(last.end, 3)}


def _log_confidence(word: Word) -> float:
    confidence = 1.0 if word.confidence is None else word.confidence
    return round(math.log(max(confidence, _LEAST_CONFIDENCE)), 4)
