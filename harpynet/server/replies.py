"""JSON and errors, as every HTTP route and the WebSocket write them."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from starlette.responses import Response

from harpynet.server.limits import Refusal

_KINDS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class Fault(BaseModel):
    message: str
    type: str


class ErrorReply(BaseModel):
    """The request was refused. The message names the cause, or the limit that it passed."""

    error: Fault


ERRORS: dict[int | str, dict[str, Any]] = {"4XX": {"model": ErrorReply, "description": "Refused"}}


def json_reply(record: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(record), status, headers, "application/json")


def error_record(error: Exception) -> dict[str, Any]:
    """In OpenAI's form."""
    kind = _KINDS.get(status_of(error), "invalid_request_error")
    return {"error": {"message": str(error), "type": kind, "param": None, "code": None}}


def error_reply(error: Exception) -> Response:
    status = status_of(error)
    return json_reply(error_record(error), status, _HEADERS.get(status))


def status_of(error: Exception) -> int:
    """Bad audio or a bad grammar is a 400, which clients do not try again."""
    return error.status if isinstance(error, Refusal) else 400


def invalid(faults: Sequence[Any]) -> Refusal:
    """From pydantic's `errors()`."""
    place = [part for part in faults[0]["loc"] if _is_field(part)]
    cause = faults[0]["msg"].removeprefix("Value error, ")
    return Refusal(400, f"{'.'.join(place) or 'the message':.80}: {cause}")


def _is_field(part: object) -> bool:
    """And not the name of a type, such as constrained-int."""
    return isinstance(part, str) and part.removesuffix("[]").isidentifier() and part != "body"
