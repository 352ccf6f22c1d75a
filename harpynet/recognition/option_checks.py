"""Each check takes an option's name and what was given, and returns the value to keep.

`--help` imports this, so it imports nothing slow until an option is given.
"""

import os
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from harpynet.errors import OptionError
from harpynet.models.catalogue import model_of_environment
from harpynet.settings import Settings
from harpynet.storage.files import PathLike
from harpynet.threads import count_jobs

if TYPE_CHECKING:
    from harpynet.language.grammar.grammar import Grammar
    from harpynet.language.grammar.lists import CheckedLists
    from harpynet.models.registry import Model

MOST_SPEAKERS = 20


def check_path(name: str, path: Any, wanted: str = "a path") -> PathLike | None:
    if path is not None and (not isinstance(path, str | os.PathLike) or path == ""):
        raise OptionError(f"{name} must be {wanted}, not {path!r:.60}")
    return path


def check_paths(name: str, paths: Any) -> tuple[PathLike | None, ...]:
    if not isinstance(paths, list | tuple):
        paths = [paths] if paths else []
    return tuple(check_path(name, "" if path is None else path) for path in paths)


def check_text(name: str, text: Any) -> str | None:
    if not isinstance(text, str | None):
        raise OptionError(f"{name} must be a string, not {text!r:.60}")
    return (text or "").strip() or None


def check_share(name: str, share: Any) -> float | None:
    if share is not None and not (isinstance(share, Real) and 0 <= float(share) <= 1):
        raise OptionError(f"{name} must be from 0 to 1, not {share!r:.60}")
    return None if share is None else float(share)


def check_number(name: str, number: Any) -> float | None:
    Settings().changed(**{name: number})  # a wrong call need not wait for the model
    return number


def check_jobs(name: str, jobs: Any) -> int | None:
    return None if jobs is None else count_jobs(jobs)


def check_model(name: str, model: Any) -> "PathLike | Model | None":
    from harpynet.models.registry import is_model

    if model is None:
        return model_of_environment()
    if is_model(model):
        return model
    return check_path(name, model, "a path or an object of a subclass of AcousticModel")


def check_grammar(name: str, grammar: Any) -> "PathLike | Grammar | None":
    from harpynet.language.grammar.grammar import Grammar

    return grammar if isinstance(grammar, Grammar) else check_path(name, grammar)


def check_lists(name: str, lists: Any) -> "CheckedLists":
    from harpynet.language.grammar.lists import checked_lists

    return checked_lists(lists)


def check_hotwords(name: str, hotwords: Any) -> tuple[str, ...]:
    from harpynet.language.hotwords import checked_hotwords

    return checked_hotwords(hotwords)


def check_phrases(name: str, phrases: Any) -> tuple[str, ...]:
    from harpynet.language.keywords import checked_phrases

    if name == "keywords" and phrases in ((), []):
        raise OptionError("keywords is empty; give a phrase to spot, or None")
    return checked_phrases(name, phrases)


def check_speakers(name: str, count: Any) -> int | str | None:
    text = str(count).strip().lower()
    if count is None or text == "auto":
        return count and text
    if not text.isdecimal() or not 1 <= int(text[:9]) <= MOST_SPEAKERS:
        raise OptionError(f"{name} must be from 1 to {MOST_SPEAKERS}, or auto, not {count!r:.60}")
    return int(text)


def check_samples(name: str, samples: Any) -> "tuple[tuple[str, PathLike | bytes], ...]":
    """An open file is read now, so that the recogniser can be copied and sent to other hosts."""
    if not isinstance(samples or {}, Mapping | tuple):
        raise OptionError(f"{name} must map names to recordings, not {samples!r:.60}")
    checked: dict[str, Any] = {}
    for given, sample in dict(samples or {}).items():
        who = " ".join((check_text("a speaker's name", given) or "").split())
        if not who or not who.isprintable() or who in checked:
            raise OptionError(f"each speaker needs a name of their own, and {given!r:.60} is none")
        sample = sample.read() if hasattr(sample, "read") else sample
        is_read = isinstance(sample, bytes)
        checked[who] = sample if is_read else check_path(f"the sample of {who}", sample or "")
    return tuple(checked.items())
