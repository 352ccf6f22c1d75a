"""harpynet's own routes: the whole result of an upload, a grammar's check, the server's state."""

import functools
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import anyio.from_thread
from fastapi import APIRouter, Form, UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.responses import Response

from harpynet import Result, paragraphs, render
from harpynet.server import limits
from harpynet.server.choices import AsText, Choices, Chosen
from harpynet.server.limits import Refusal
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
    stem_of,
    with_speakers,
)

Format = Literal[
    "text", "md", "srt", "vtt", "tsv", "json", "textgrid", "rttm", "ctm", "trn", "kaldi"
]
FORMATS = get_args(Format)


def _of_bounded_vocabulary(text: str) -> str:
    if sum(map(len, set(re.findall(r"\w+", text.lower())))) > limits.TRANSCRIPT_VOCABULARY:
        limit = f"the limit of {limits.TRANSCRIPT_VOCABULARY:,} characters"
        raise ValueError(f"its distinct words pass {limit}; align it in parts")
    return text


_Transcript = Annotated[
    str, Field(max_length=limits.TRANSCRIPT_LENGTH), AfterValidator(_of_bounded_vocabulary)
]


class ChoicesForm(Choices):
    model_config = ConfigDict(extra="forbid")


class RecognitionForm(ChoicesForm):
    file: UploadFile = Field(description="The recording, in any format that harpynet reads.")
    transcript: Annotated[_Transcript | None, AsText] = Field(
        None, description="What is said, to be aligned."
    )
    channel: Annotated[int, Field(ge=1)] | Literal["each"] | None = Field(
        None, description="One channel, from 1, or each apart. Default: they are mixed."
    )
    speakers: Annotated[int, Field(ge=1)] | Literal["auto"] | None = Field(
        None, description="Labels who speaks: so many people, or as many as there are."
    )
    speaker: list[UploadFile] = Field(
        [],
        max_length=limits.MOST_SAMPLES,
        description="A sample of a voice, which gets the file's name without its suffix.",
    )
    formats: list[Format] = Field(
        [],
        max_length=len(FORMATS),
        description="Adds the result in each of these forms, under `formats`.",
    )
    paragraphs: bool = Field(False, description="Adds the text in paragraphs, each of one speaker.")
    stream: bool = Field(False, description="Answers with server-sent events, as it goes.")

    @property
    def says_what_to_expect(self) -> bool:
        return bool(self.transcript) or super().says_what_to_expect


class TimedWord(BaseModel):
    word: str
    start: float
    end: float
    confidence: float | None
    speaker: str | None = None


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


class Info(BaseModel):
    models: list[str] = Field(description="The first does the server's own job.")
    grammar: str | None = Field(description="The name of the server's grammar, if it has one.")
    speakers: bool = Field(description="Whether it can tell them apart.")
    formats: list[str]
    max_upload: float = Field(description="In MB.")


class GrammarCheck(BaseModel):
    notices: list[str]


def own_routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["harpynet"])

    @router.get("/health")
    async def health() -> Health:
        """Answers once the model is ready. It needs no token."""
        requests, streams = service.requests.taken, service.streams.taken
        return Health(requests=requests, streams=streams, stale=service.reloader.is_stale)

    @router.get("/v1/info", responses=ERRORS)
    async def info() -> Info:
        """What a client may ask for."""
        options = service.loaded.options
        grammar = options.get("grammar") or options.get("network")
        return Info(
            models=[model.name for model in service.loaded.models],
            grammar=Path(str(grammar)).name if grammar else None,
            speakers=service.loaded.own.tells_speakers,
            formats=[*FORMATS],
            max_upload=service.limits.max_upload,
        )

    @router.post("/v1/grammar", responses=ERRORS, dependencies=CLOSES_FILES)
    async def check_grammar(
        form: Annotated[ChoicesForm, Form(media_type="multipart/form-data")],
    ) -> GrammarCheck:
        """Compiles a grammar with no recording, to find its faults and to have it ready."""
        return GrammarCheck(notices=(await _choose(service, form)).notices)

    @router.post(
        "/v1/recognize",
        response_model=Recognition,
        responses={200: {"content": {"text/event-stream": {}}}, **ERRORS},
        dependencies=CLOSES_FILES,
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
        if form.transcript and (form.speakers or form.speaker):
            raise Refusal(400, "a transcript names its own speakers; send no speakers or samples")
        duration = await checked_duration(service, form.file)
        chosen = await _choose(service, form)
        voices = [(stem_of(sample), sample.file) for sample in form.speaker]
        chosen = await with_speakers(service, chosen, form.speakers, voices)
        headers = notices_header(chosen.notices)
        if form.stream:
            return EventStream(functools.partial(_events, service, form, chosen, duration), headers)
        record = await _recognition(service, form, chosen)
        return await service.workers.run_brief(lambda: json_reply(record, headers=headers))

    return router


async def _choose(service: Service, form: ChoicesForm) -> Chosen:
    if form.model and not service.loaded.named(form.model):
        names = " and ".join(model.name for model in service.loaded.models)
        raise Refusal(400, f"model: the server has {names}, and loads no other")
    return await service.choose(form)


async def _recognition(
    service: Service, form: RecognitionForm, chosen: Chosen, **listeners: Any
) -> Record:
    arguments = {"text": form.transcript} if form.transcript else listeners
    result = await decode_upload(service, form.file, chosen, channel=form.channel, **arguments)

    def written() -> Record:
        record = result.to_dict()
        if form.formats:
            record["formats"] = {one: render(result, one, paragraphs=True) for one in form.formats}
        if form.paragraphs:
            record["paragraphs"] = [
                {
                    "speaker": one.speaker,
                    "start": round(one.start, 3),
                    "end": round(one.end, 3),
                    "text": one.text,
                    "n_words": len(one.words),
                }
                for one in paragraphs(result)
            ]
        return record

    return await service.workers.run_brief(written)


async def _events(
    service: Service, form: RecognitionForm, chosen: Chosen, duration: float, emit: Emit
) -> Record:
    def on_utterance(utterance: Result) -> None:
        anyio.from_thread.run(emit, {"type": "utterance", "utterance": utterance.to_dict()})

    await emit({"type": "start", "duration": round(duration, 3), "model": chosen.model.name})
    record = await _recognition(service, form, chosen, on_utterance=on_utterance)
    return {"type": "result", "result": record}
