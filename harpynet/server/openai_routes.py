"""The routes that OpenAI's clients call."""

import base64
import functools
import io
import itertools
import math
import statistics
import string
import time
import zlib
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Annotated, Any, Literal

import anyio.from_thread
from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from starlette.responses import Response

from harpynet import Result, Word, render
from harpynet.server import limits
from harpynet.server.choices import Choices, Chosen, Language, ModelName, Phrases, Prompt
from harpynet.server.limits import Refusal
from harpynet.server.recognizers import Loaded, ServedModel
from harpynet.server.replies import ERRORS, json_reply
from harpynet.server.service import Service
from harpynet.server.uploads import (
    CLOSES_FILES,
    Emit,
    EventStream,
    Record,
    checked_duration,
    decode_upload,
    notices_header,
    with_speakers,
)

_BARE_BODIES = {"text": "text/plain", "srt": "text/plain", "vtt": "text/vtt"}
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {"content": {kind: {} for kind in (*_BARE_BODIES.values(), "text/event-stream")}},
    **ERRORS,
}
_LEAST_CONFIDENCE = 1e-6  # JSON has no minus infinity


class TranscriptionForm(BaseModel):
    """Other fields, such as temperature, are ignored."""

    file: UploadFile
    model: ModelName = None
    language: Language = None
    possible_languages: list[Language] = Field(
        [], alias="languages[]", max_length=limits.MOST_PHRASES, description="Any may be spoken."
    )
    prompt: Prompt = None
    hotwords: Phrases = Field([], alias="keywords[]", description="Names and phrases to expect.")
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json", "diarized_json"] = "json"
    granularities: list[Literal["word", "segment"]] = Field([], alias="timestamp_granularities[]")
    timestamp_granularities: list[Literal["word", "segment"]] = Field(
        [], description="The same, as some clients spell it."
    )
    include: list[str] = Field([], alias="include[]", description="logprobs: one for each word.")
    stream: bool = False
    names: list[str] = Field([], alias="known_speaker_names[]", max_length=limits.MOST_SAMPLES)
    references: list[str] = Field(
        [], alias="known_speaker_references[]", description="For each name, a sample's data URL."
    )

    @property
    def is_diarized(self) -> bool:
        return self.response_format == "diarized_json"


class _WithLongFields(APIRoute):
    """A speaker's sample comes as text, of which Starlette would take only 1 MiB."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def parse_and_handle(request: Request) -> Response:
            await request.form(max_part_size=limits.DATA_URL_BYTES)  # the request keeps it
            return await handle(request)

        return parse_and_handle


def openai_routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["OpenAI"], route_class=_WithLongFields)
    started = int(time.time())

    def described(model: ServedModel) -> Record:
        return {"id": model.name, "object": "model", "created": started, "owned_by": "harpynet"}

    @router.get("/models", responses=ERRORS)
    async def list_models() -> Record:
        """Those that are loaded."""
        return {"object": "list", "data": [*map(described, service.loaded.models)]}

    @router.get("/models/{name:path}", responses=ERRORS)
    async def get_model(name: str) -> Record:
        """The model that a request with this name gets."""
        return described(service.loaded.named(name) or service.loaded.own)

    @router.post("/audio/transcriptions", responses=_REPLIES, dependencies=CLOSES_FILES)
    async def transcribe(
        form: Annotated[TranscriptionForm, Form(media_type="multipart/form-data")],
    ) -> Response:
        """Transcribes a recording, as OpenAI's route of this name does."""
        wishes = form.model_dump(include={"model", "prompt", "hotwords"})
        wishes["language"] = _language(service.loaded, form)
        chosen = await service.choose(Choices.model_validate(wishes))
        await checked_duration(service, form.file)
        if form.is_diarized:
            chosen = await _diarizing(service, form, chosen)
        if form.stream:
            events = functools.partial(_events, service, form, chosen)
            return EventStream(events, notices_header(chosen.notices))
        result = await decode_upload(service, form.file, chosen)
        return await service.workers.run_brief(lambda: _reply(result, form, chosen))

    return router


def _language(loaded: Loaded, form: TranscriptionForm) -> str | None:
    """If the model knows several of those that may be spoken, it tells them apart by itself."""
    if form.language or not (possible := [*filter(None, form.possible_languages)]):
        return form.language
    model = loaded.named(form.model) or loaded.own
    known = {model.code_of(one): one for one in possible if model.knows(one)}
    return "auto" if len(known) > 1 else next(iter(known.values()), possible[0])


async def _events(service: Service, form: TranscriptionForm, chosen: Chosen, emit: Emit) -> Record:
    """One for each utterance as it is decoded, and then the whole text. Speakers are known only
    at the end, so their segments wait for it."""

    def on_utterance(utterance: Result) -> None:
        if utterance.words and not form.is_diarized:
            anyio.from_thread.run(emit, _delta(next(numbers), utterance, form))

    numbers = itertools.count()
    result = await decode_upload(service, form.file, chosen, on_utterance=on_utterance)
    if form.is_diarized:
        for segment in _speaker_segments(result, chosen):
            await emit(segment)
    return {"type": "transcript.text.done", **_whole_text(result, form)}


def _delta(number: int, utterance: Result, form: TranscriptionForm) -> Record:
    record = _text(utterance, form)
    space = " " if number and not utterance.words[0].attached else ""
    return {"type": "transcript.text.delta", "delta": space + record.pop("text"), **record}


def _reply(result: Result, form: TranscriptionForm, chosen: Chosen) -> Response:
    """Bare text has no place for a warning, so the header has them in every format."""
    headers = notices_header([*result.warnings, *chosen.notices])
    if media_type := _BARE_BODIES.get(form.response_format):
        text = render(result, form.response_format, bare=True)
        return Response(text, headers=headers, media_type=media_type)
    return json_reply(_record(result, form, chosen), headers=headers)


def _record(result: Result, form: TranscriptionForm, chosen: Chosen) -> Record:
    duration = round(result.duration, 3)
    record = _whole_text(result, form)
    record["usage"] = {"type": "duration", "seconds": math.ceil(duration)}
    if form.response_format == "json":
        return record
    record |= {"task": "transcribe", "duration": duration}
    if form.is_diarized:
        return {**record, "segments": _speaker_segments(result, chosen)}
    told = chosen.recognizer.options.language_code
    record["language"] = result.language or told or chosen.model.usual_language
    spoken = enumerate(part for part in result.utterances if part.words)
    record["segments"] = [_segment(*pair) for pair in spoken]
    if "word" in form.granularities + form.timestamp_granularities:
        record["words"] = [{"word": word.word, **_times(word, word)} for word in result.words]
    return record


def _whole_text(result: Result, form: TranscriptionForm) -> Record:
    """With two keys that OpenAI lacks. Its clients pass them on."""
    record = _text(result, form) | {"model": result.model}
    if result.warnings:
        record["warnings"] = result.warnings
    return record


def _text(result: Result, form: TranscriptionForm) -> Record:
    record: Record = {"text": result.text}
    if "logprobs" in form.include:
        record["logprobs"] = [
            {"token": word.word, "bytes": [*word.word.encode()], "logprob": _log_confidence(word)}
            for word in result.words
        ]
    return record


def _segment(number: int, utterance: Result) -> Record:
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


def _times(first: Word, last: Word) -> dict[str, float]:
    return {"start": round(first.start, 3), "end": round(last.end, 3)}


def _log_confidence(word: Word) -> float:
    confidence = 1.0 if word.confidence is None else word.confidence
    return round(math.log(max(confidence, _LEAST_CONFIDENCE)), 4)


# ── diarized_json ─────────────────────────────────────────────────────────────────────────────────


async def _diarizing(service: Service, form: TranscriptionForm, chosen: Chosen) -> Chosen:
    if len(form.names) != len(form.references):
        raise Refusal(400, "known_speaker_references needs one sample for each of the names")
    if not (chosen.model.tells_speakers or form.names):
        notice = "speakers are told apart only in Granite's dictation, so all are called A"
        return chosen._replace(notices=[notice, *chosen.notices])
    voices = [*zip(form.names, map(_sample, form.references), strict=True)]
    count = chosen.recognizer.options.speakers or "auto"
    return await with_speakers(service, chosen, count, voices)


def _sample(url: str) -> io.BytesIO:
    """Only a data URL is read. No other address is ever opened."""
    head, _, data = url.partition(",")
    with suppress(ValueError):
        if head.startswith("data:") and head.endswith(";base64"):
            return io.BytesIO(base64.b64decode(data))
    raise Refusal(400, "known_speaker_references: each must be as in data:audio/wav;base64,…")


def _speaker_segments(result: Result, chosen: Chosen) -> list[Record]:
    """A voice that was not named gets the next letter, as with OpenAI."""
    labels: dict[str | None, str] = {name: name for name, _ in chosen.recognizer.options.speaker}
    letters = (
        letter
        for letter in string.ascii_uppercase + string.ascii_lowercase
        if letter not in labels.values()
    )
    turns = [part for part in result.utterances if part.words]
    for turn in turns:
        if turn.speaker not in labels:
            labels[turn.speaker] = next(letters)
    return [
        {
            "type": "transcript.text.segment",
            "id": f"seg_{number}",
            **_times(turn.words[0], turn.words[-1]),
            "speaker": labels[turn.speaker],
            "text": turn.text,
        }
        for number, turn in enumerate(turns)
    ]
