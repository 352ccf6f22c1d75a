"""Recognises an uploaded file, on a worker, for as long as its client waits."""

import dataclasses
import functools
from collections.abc import AsyncIterator, Callable
from contextlib import closing
from pathlib import PureWindowsPath
from typing import Any, BinaryIO

from anyio.from_thread import check_cancelled
from fastapi import Depends, Request
from starlette.datastructures import UploadFile

from harpynet import Result, measure_audio
from harpynet.server.limits import SAMPLES_A_SECOND, Refusal
from harpynet.server.service import Service


async def _close_files(request: Request) -> AsyncIterator[None]:
    """FastAPI's own closing would be cancelled with the request, and leave audio on the disk."""
    form = await request.form()
    try:
        yield
    finally:
        for _, value in form.multi_items():
            if isinstance(value, UploadFile):
                value.file.close()


CLOSES_FILES = [Depends(_close_files)]


async def check_upload(service: Service, upload: UploadFile) -> None:
    """Reading is far quicker than recognising, so audio that is too long is refused first."""
    await service.workers.run_brief(
        functools.partial(_check_length, upload.file, service.limits.max_duration)
    )


async def decode_upload(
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
