"""The HTTP routes. An uploaded file is recognised on a worker, for as long as its client waits."""

import dataclasses
import functools
import json
import math
import re
import statistics
import time
import zlib
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import closing
from pathlib import PureWindowsPath
from typing import Annotated, Any, BinaryIO, Literal

import anyio.from_thread
from anyio.from_thread import check_cancelled
from fastapi import APIRouter, Depends, Form, Request, UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette import datastructures
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from harpynet import HarpynetError, Recognizer, Result, Word, measure_audio, render
from harpynet.server import limits
from harpynet.server.limits import SAMPLES_A_SECOND, Refusal
from harpynet.server.recognizers import AsText, Choices, Language, Phrases, Prompt
from harpynet.server.replies import ERRORS, error_record, json_reply
from harpynet.server.service import Service


async def _close_files(request: Request) -> AsyncIterator[None]:
    """FastAPI's own closing would be cancelled with the request, and leave audio on the disk."""
    form = await request.form()
    try:
        yield
    finally:
        for _, value in form.multi_items():
            if isinstance(value, datastructures.UploadFile):
                value.file.close()


_CLOSES_FILES = [Depends(_close_files)]


async def _check_upload(service: Service, upload: UploadFile) -> None:
    """Reading is far quicker than recognising, so audio that is too long is refused first."""
    await service.workers.run_brief(
        functools.partial(_check_length, upload.file, service.limits.max_duration)
    )


async def _decode_upload(
    service: Service, upload: UploadFile, decode: Callable[..., Result], **arguments: Any
) -> Result:
    """`decode` is a recogniser's `transcribe` or `align`. It gets an open file, never a name."""

    def work() -> Result:
        upload.file.seek(0)
        return decode(upload.file, progress=lambda _: check_cancelled(), **arguments)

    name = upload.filename or ""
    result = await service.workers.run(work)
    return dataclasses.replace(result, id=PureWindowsPath(name).stem, path=name or None)


def _check_length(file: BinaryIO, limit: float) -> None:
    with closing(measure_audio(file)) as sizes:
        for seconds, samples in sizes:
            check_cancelled()
            if seconds > limit:
                raise Refusal(413, f"the audio passes the limit of {limit:g} s (--max-duration)")
            if samples > limit * SAMPLES_A_SECOND:
                raise Refusal(
                    413,
                    f"the audio passes the limit of {limit:g} s (--max-duration) at "
                    f"{SAMPLES_A_SECOND:,} samples a second; send fewer channels, or a lower rate",
                )


# ── harpynet's own routes: the whole result of an upload, and the server's health ─────────────────

_MOST_NOTICES, _NOTICE_LENGTH = 4, 300  # clients bound the size of a header


def _of_bounded_vocabulary(text: str) -> str:
    if sum(map(len, set(re.findall(r"\w+", text.lower())))) > limits.TRANSCRIPT_VOCABULARY:
        limit = f"the limit of {limits.TRANSCRIPT_VOCABULARY:,} characters"
        raise ValueError(f"its distinct words pass {limit}; align it in parts")
    return text


_Transcript = Annotated[
    str, Field(max_length=limits.TRANSCRIPT_LENGTH), AfterValidator(_of_bounded_vocabulary)
]


class RecognitionForm(Choices):
    model_config = ConfigDict(extra="forbid")

    file: UploadFile = Field(description="The recording, in any format that harpynet reads.")
    transcript: Annotated[_Transcript | None, AsText] = Field(
        None, description="What is said, to be aligned."
    )
    channel: Annotated[int, Field(ge=1)] | Literal["each"] | None = Field(
        None, description="One channel, from 1, or each apart. Default: they are mixed."
    )
    formats: list[Literal["srt", "vtt", "ctm", "textgrid"]] = Field(
        [], max_length=4, description="Adds the result in each of these forms, under `formats`."
    )


class TimedWord(BaseModel):
    word: str
    start: float
    end: float
    confidence: float | None


class Hit(BaseModel):
    keyword: str
    start: float
    end: float
    confidence: float


class Recognition(BaseModel):
    """What `harpynet transcribe -f json` prints. docs/output-formats.md has every key."""

    model_config = ConfigDict(extra="allow")

    id: str
    model: str
    status: Literal["ok", "no-speech", "no-match"]
    reason: str | None = None
    text: str
    duration: float
    confidence: float | None
    intent: str | None
    slots: dict[str, str]
    values: dict[str, Any]
    words: list[TimedWord]
    hits: list[Hit] = []
    warnings: list[str]
    version: int


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    requests: int = Field(description="Uploads that are arriving, waiting or being decoded.")
    streams: int = Field(description="Live streams that are open.")
    stale: bool = Field(description="An edited file is broken, and its last version is served.")


def own_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["harpynet"])

    @router.get("/health")
    async def health() -> Health:
        """Answers once the model is ready. It needs no token."""
        requests, streams = service.requests.taken, service.streams.taken
        return Health(requests=requests, streams=streams, stale=service.reloader.is_stale)

    @router.post(
        "/v1/recognize", response_model=Recognition, responses=ERRORS, dependencies=_CLOSES_FILES
    )
    async def recognize(
        form: Annotated[RecognitionForm, Form(media_type="multipart/form-data")],
    ) -> Response:
        """Transcribes a recording, follows a grammar, spots keywords or aligns a transcript.

        Notices about a grammar are a JSON list in the header `Harpynet-Notices`.
        """
        if form.transcript and (form.grammar or form.lists or form.keywords):
            raise Refusal(400, "a transcript says what is said; send no grammar, lists or keywords")
        if form.transcript and form.channel == "each":
            raise Refusal(400, "a transcript is aligned with one channel, or with their mix")
        await _check_upload(service, form.file)
        recognizer, notices = await service.choose(form)
        arguments: dict[str, Any] = {"text": form.transcript} if form.transcript else {}
        decode = recognizer.align if form.transcript else recognizer.transcribe
        result = await _decode_upload(service, form.file, decode, channel=form.channel, **arguments)
        result = dataclasses.replace(result, model=service.model_name)
        return await service.workers.run_brief(lambda: _reply(result, form.formats, notices))

    return router


def _reply(result: Result, formats: Sequence[str], notices: list[str]) -> Response:
    record = result.to_dict()
    if formats:
        record["formats"] = {format: render(result, format) for format in formats}
    told = json.dumps([notice[:_NOTICE_LENGTH] for notice in notices[:_MOST_NOTICES]])
    return json_reply(record, headers={"Harpynet-Notices": told} if notices else None)


# ── The routes that OpenAI's clients call ─────────────────────────────────────────────────────────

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

    @router.post("/audio/transcriptions", responses=_REPLIES, dependencies=_CLOSES_FILES)
    async def transcribe(
        form: Annotated[TranscriptionForm, Form(media_type="multipart/form-data")],
    ) -> Response:
        """Transcribes a recording, as OpenAI's route of this name does."""
        hints = form.model_dump(include={"language", "prompt", "hotwords"})
        recognizer, _ = await service.choose(Choices.model_validate(hints))
        await _check_upload(service, form.file)
        if form.stream:
            return _EventStream(service, recognizer, form)
        result = await _decode_upload(service, form.file, recognizer.transcribe)
        language = recognizer.options.language_code or service.languages[0]
        return await service.workers.run_brief(lambda: _openai_reply(result, form, language))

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
            result = await _decode_upload(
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


def _openai_reply(result: Result, form: TranscriptionForm, language: str) -> Response:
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
