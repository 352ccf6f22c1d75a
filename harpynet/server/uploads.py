"""What the HTTP routes share. An upload is recognised on a worker, for as long as its client waits,
and answered at once or by a stream of events.
"""

import dataclasses
import functools
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import closing
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from anyio.from_thread import check_cancelled
from fastapi import Depends, Request, UploadFile
from starlette import datastructures
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from harpynet import HarpynetError, Result, measure_audio
from harpynet.server.choices import Chosen
from harpynet.server.limits import SAMPLE_SECONDS, SAMPLES_A_SECOND, Refusal
from harpynet.server.replies import error_record
from harpynet.server.service import Service

Record = dict[str, Any]
Voice = tuple[str, BinaryIO]  # a speaker's name, and a sample
Emit = Callable[[Record], Coroutine[Any, Any, None]]

_MOST_NOTICES, _NOTICE_LENGTH = 4, 300  # clients bound the size of a header


async def _close_files(request: Request) -> AsyncIterator[None]:
    """FastAPI's own closing would be cancelled with the request, and leave audio on the disk."""
    form = await request.form()
    try:
        yield
    finally:
        for _, value in form.multi_items():
            if isinstance(value, datastructures.UploadFile):
                value.file.close()


CLOSES_FILES = [Depends(_close_files)]


async def checked_duration(service: Service, upload: UploadFile) -> float:
    """Reading is far quicker than recognising, so audio that is too long is refused first."""
    return await service.workers.run_brief(
        functools.partial(_duration_of, upload.file, service.limits.max_duration, "--max-duration")
    )


def _duration_of(file: BinaryIO, limit: float, source: str) -> float:
    seconds, too_long = 0.0, f"the audio passes the limit of {limit:g} s ({source})"
    with closing(measure_audio(file)) as sizes:
        for seconds, samples in sizes:
            check_cancelled()
            if seconds > limit:
                raise Refusal(413, too_long)
            if samples > limit * SAMPLES_A_SECOND:
                raise Refusal(
                    413,
                    f"{too_long} at {SAMPLES_A_SECOND:,} samples a second; "
                    "send fewer channels, or a lower rate",
                )
    return seconds


async def with_speakers(
    service: Service, chosen: Chosen, count: int | str | None, voices: Sequence[Voice]
) -> Chosen:
    """What is not given stays as the server has it. No sample is kept after its request."""

    def work() -> Chosen:
        for name, sample in voices:
            try:
                _duration_of(sample, SAMPLE_SECONDS, "for a speaker's sample")
            except HarpynetError as error:
                raise Refusal(400, f"the sample of {name!r:.60}: {error}") from None
            sample.seek(0)
        given = {"speakers": count, "speaker": dict(voices)}
        options = {name: value for name, value in given.items() if value}
        return chosen._replace(recognizer=chosen.recognizer.with_options(**options))

    if len(dict(voices)) < len(voices):
        raise Refusal(400, "two speakers' samples have the same name; send one of each voice")
    return await service.workers.run_brief(work) if count or voices else chosen


def stem_of(upload: UploadFile) -> str:
    return PureWindowsPath(upload.filename or "").stem


async def decode_upload(
    service: Service, upload: UploadFile, chosen: Chosen, **arguments: Any
) -> Result:
    """The `arguments` are those of `transcribe`, or with a `text`, of `align`. Each gets an open
    file, never a name."""
    decode = chosen.recognizer.align if "text" in arguments else chosen.recognizer.transcribe

    def work() -> Result:
        upload.file.seek(0)
        return decode(upload.file, progress=lambda _: check_cancelled(), **arguments)

    result = await service.workers.run(work)
    return dataclasses.replace(
        result, id=stem_of(upload), path=upload.filename or None, model=chosen.model.name
    )


def notices_header(notices: Sequence[str]) -> dict[str, str]:
    told = [notice[:_NOTICE_LENGTH] for notice in notices[:_MOST_NOTICES]]
    return {"Harpynet-Notices": json.dumps(told)} if told else {}


class EventStream(Response):
    """Server-sent events. `work` is given a way to send them, and returns the last."""

    def __init__(self, work: Callable[[Emit], Awaitable[Record]], headers: dict[str, str]) -> None:
        # The second keeps nginx from holding the events back.
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no", **headers}
        super().__init__(media_type="text/event-stream", headers=headers)
        del self.headers["content-length"]
        self._work = work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def emit(event: Record, more: bool = True) -> None:
            body = f"data: {json.dumps(event)}\n\n".encode()
            await send({"type": "http.response.body", "body": body, "more_body": more})

        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        try:
            last = await self._work(emit)
        except HarpynetError as error:
            last = error_record(error)
        await emit(last, more=False)
