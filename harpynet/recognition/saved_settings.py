"""The file that `tune` saves settings in."""

import contextlib
import dataclasses
import math
from typing import Any, NamedTuple

from harpynet.errors import InputError, OptionError
from harpynet.models.catalogue import name_stored, name_to_store
from harpynet.settings import Settings
from harpynet.storage.files import PathLike, check_version, read_text, write_description
from harpynet.text.typed import parse_json

FORMAT_VERSION = 2  # the first named no model


class Saved(NamedTuple):
    values: dict[str, Any]  # it need not have them all
    model: str | None


def write_settings(values: dict[str, float], path: PathLike, model: str | None = None) -> None:
    plain = {name: "inf" if value == math.inf else value for name, value in values.items()}
    named = {"model": name_to_store(model, path)} if model else {}
    write_description(path, {"version": FORMAT_VERSION, **named, **plain})


def read_settings(path: PathLike) -> Saved:
    written = parse_json(path, read_text(path))
    if not isinstance(written, dict):
        raise InputError(f"{path}: is not a JSON object; `harpynet tune` writes one")
    values: dict[str, Any] = {}
    for key, value in written.items():
        if (name := key.lower().replace("-", "_")) in values:
            raise InputError(f"{path}: {name[:40]!r} is repeated as {key[:40]!r}; keep one")
        values[name] = value if name == "model" else _as_number(value)
    check_version(values.pop("version", FORMAT_VERSION), FORMAT_VERSION, path)
    model = name_stored(values.pop("model"), path) if "model" in values else None
    kinds = {field.name: field.type for field in dataclasses.fields(Settings)}
    if unknown := values.keys() - kinds:
        raise InputError(f"{path}: {min(unknown)!r} is no setting; they are {', '.join(kinds)}")
    for name, value in values.items():
        if kinds[name] is int and isinstance(value, float) and value.is_integer():
            values[name] = int(value)
    try:
        Settings().changed(**values)
    except (OptionError, OverflowError) as error:
        raise InputError(f"{path}: {error}") from None
    return Saved(values, model)


def _as_number(value: object) -> object:
    """Other programs put numbers in quotes, and JSON has no other way to write infinity."""
    if isinstance(value, str):
        for kind in int, float:
            with contextlib.suppress(ValueError):
                return kind(value)
    return value
