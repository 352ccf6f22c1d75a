"""harpynet's own routes: the whole result of an upload, and the server's health."""

import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.responses import Response

from harpynet import Result, render
from harpynet.server import limits
from harpynet.server.client_options import AsText, Choices
from harpynet.server.limits import Refusal
from harpynet.server.replies import ERRORS, json_reply
from harpynet.server.service import Service
from harpynet.server.uploads import CLOSES_FILES, check_upload, decode_upload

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
        "/v1/recognize", response_model=Recognition, responses=ERRORS, dependencies=CLOSES_FILES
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
        await check_upload(service, form.file)
        recognizer, notices = await service.choose(form)
        arguments: dict[str, Any] = {"text": form.transcript} if form.transcript else {}
        decode = recognizer.align if form.transcript else recognizer.transcribe
        result = await decode_upload(service, form.file, decode, channel=form.channel, **arguments)
        result = dataclasses.replace(result, model=service.model_name)
        return await service.workers.run_brief(lambda: _reply(result, form.formats, notices))

    return router


def _reply(result: Result, formats: Sequence[str], notices: list[str]) -> Response:
    record = result.to_dict()
    if formats:
        record["formats"] = {format: render(result, format) for format in formats}
    told = json.dumps([notice[:_NOTICE_LENGTH] for notice in notices[:_MOST_NOTICES]])
    return json_reply(record, headers={"Harpynet-Notices": told} if notices else None)
