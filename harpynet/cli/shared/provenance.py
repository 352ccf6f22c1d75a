"""What gave a command's figures, for its JSON: the version, model, language and settings."""

import math
import os
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harpynet.storage.files import sha256_of

if TYPE_CHECKING:
    from harpynet.recognition.recognizer import Recognizer

# The model has a key of its own. The others change no result, and an address is not for publishing.
_UNRECORDED = ("model", "scheduler", "resume")


def provenance(recognizer: "Recognizer", options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` are the command's own, by name, so a new option is recorded like any other."""
    from harpynet.evaluation.explain.decoding import in_effect  # it loads numba

    given = {
        name: value
        for name, value in options.items()
        if name not in _UNRECORDED and value is not None and value is not False
        if value not in ((), {})
    }
    language = dict(recognizer.options.source)
    if not language and (own := getattr(recognizer.model, "ngram_path", None)):
        language["lm"] = Path(own).name
    if recognizer.options.language:
        language["code"] = recognizer.options.language
    record = {
        "harpynet_version": metadata.version("harpynet"),
        "model": recognizer.parts.model_name,
        "language": language,
        "settings": in_effect(recognizer.parts.transcriber),
        "options": given,
        "sha256": {path: sha256_of(path) for path in _files_in(given)},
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


def _files_in(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(item)
    elif isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113 - never raises
        yield str(value)
