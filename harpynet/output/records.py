"""Reads back the JSON that a result was written as."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from harpynet.errors import InputError
from harpynet.results.result import Alternative, Hit, Phone, Result, Status, Tag, Word


def result_from_dict(record: Mapping[str, Any]) -> Result:
    """The inverse of `Result.to_dict`: `result_from_dict(record).to_dict() == record`."""
    try:
        key, path = _string(record["id"]), record["path"]
        model = None if record.get("model") is None else _string(record["model"])
        parts = tuple(
            Result(
                id=key,
                path=path,
                model=model,
                start=float(part["start"]),
                duration=float(part["end"]) - float(part["start"]),
                **_findings(part),
            )
            for part in record.get("utterances", ())
        )
        return Result(
            id=key,
            path=path,
            model=model,
            start=float(record.get("start", 0.0)),
            duration=float(record["duration"]),
            utterances=parts,
            written=None if record.get("written") is None else _string(record["written"]),
            unspoken=tuple((int(a), int(b)) for a, b in record.get("unspoken", ())),
            untranscribed=tuple((float(a), float(b)) for a, b in record.get("untranscribed", ())),
            warnings=tuple(map(_string, record["warnings"])),
            message=record.get("message"),
            **_findings(record),
        )
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"not a result written by harpynet -f json ({cause})") from None


def _findings(record: Mapping[str, Any]) -> dict[str, Any]:
    if record["status"] not in get_args(Status):
        raise ValueError(f"its status is {record['status']!r}")
    return {
        "status": record["status"],
        "language": None if record.get("language") is None else _string(record["language"]),
        "channel": None if record.get("channel") is None else int(record["channel"]),
        "cost": _optional(record["cost"]),
        "confidence": _optional(record["confidence"]),
        "words": tuple(map(_word, record["words"])),
        "intent": None if record.get("intent") is None else _string(record["intent"]),
        "tags": _tags(record["tags"], record.get("values", {}), record.get("slot_confidence", {})),
        "hits": tuple(map(_hit, record.get("hits", ()))),
        "alternatives": tuple(
            Alternative(_string(one["text"]), float(one["cost"])) for one in record["alternatives"]
        ),
    }


def _tags(
    records: Sequence[Mapping[str, Any]], values: Mapping[str, Any], chances: Mapping[str, Any]
) -> tuple[Tag, ...]:
    """`values` has the type of each name's last tag, and `chances` its confidence."""
    tags = [Tag(_string(record["name"]), _string(record["value"])) for record in records]
    for name, last in {tag.name: index for index, tag in enumerate(tags)}.items():
        tags[last] = Tag(name, tags[last].value, values.get(name), _optional(chances.get(name)))
    return tuple(tags)


def _hit(record: Mapping[str, Any]) -> Hit:
    numbers = (float(record[key]) for key in ("start", "end", "confidence"))
    return Hit(_string(record["keyword"]), *numbers)


def _word(record: Mapping[str, Any]) -> Word:
    phones = tuple(map(_phone, record.get("phones", ())))
    start, end = float(record["start"]), float(record["end"])
    confidence, attached = _optional(record["confidence"]), bool(record.get("attached"))
    word = Word(_string(record["word"]), start, end, confidence, phones, attached=attached)
    if "span" not in record:
        return word
    first, last = map(int, record["span"])
    return dataclasses.replace(word, written=_string(record["written"]), span=(first, last))


def _phone(record: Mapping[str, Any]) -> Phone:
    start, end = float(record["start"]), float(record["end"])
    return Phone(_string(record["phone"]), start, end, _optional(record.get("confidence")))


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r:.40} should be a string")
    return value


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)
