"""What gave a report's figures, so that they can be repeated: the version, model and settings."""

import math
import os
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harpynet.evaluation.explain.decoding import in_effect
from harpynet.recognition.recognizer import Recognizer
from harpynet.storage.files import sha256_of


def provenance(recognizer: Recognizer, **others: Any) -> dict[str, Any]:
    """`others` are options of the job that change its results, such as the channel."""
    options = recognizer.options
    given = {
        name: recognizer.arguments.get(name, getattr(options, name))
        for name in sorted(options.given - {"model"})
    }
    given |= {name: value for name, value in others.items() if value is not None}
    language = dict(options.source)
    if not language and (own := getattr(recognizer.model, "ngram_path", None)):
        language["lm"] = Path(own).name
    if options.language:
        language["code"] = options.language
    record = {
        "harpynet_version": version("harpynet"),
        "model": recognizer.parts.model_name,
        "language": language,
        "settings": in_effect(recognizer.parts.transcriber),
        "options": given,
        "sha256": {path: sha256_of(path) for path in files_in(given) if Path(path).is_file()},
    }
    return as_json(record)


def as_json(value: Any) -> Any:
    """JSON has no infinity, so that is written "inf", as in a settings file."""
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def files_in(value: Any) -> Iterator[str]:
    """The strings and paths among some options that name something on disk."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from files_in(item)
    elif isinstance(value, str | os.PathLike) and os.path.exists(value):  # noqa: PTH110 - never raises
        yield str(value)
