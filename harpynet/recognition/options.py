"""A Recognizer's options, checked."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from harpynet.bundled import BUNDLED_HYBRID
from harpynet.catalogue import ENGLISH, GRANITE, is_path, model_of_environment
from harpynet.errors import OptionError
from harpynet.files import PathLike
from harpynet.language.grammar.grammar import Grammar
from harpynet.language.grammar.lists import CheckedLists, checked_lists
from harpynet.language.hotwords import checked_hotwords
from harpynet.language.keywords import checked_phrases
from harpynet.models import Abilities, Model, is_model
from harpynet.recognition.settings_file import read_settings
from harpynet.settings import Settings
from harpynet.text import numerals
from harpynet.threads import count_jobs
from harpynet.transcriber import Hints, TextModel

LANGUAGES = "grammar", "lm", "network"
NUMBERS = frozenset(number.name for number in dataclasses.fields(Settings))
_ANY_LANGUAGE = "auto"
_NAMES_OF_LANGUAGES = {  # those of Granite and of the numerals; Whisper knows its own
    "da": "danish dansk dan",
    "de": "german deutsch deu ger",
    "en": "english eng",
    "es": "spanish español espanol castilian spa",
    "fr": "french français francais fra fre",
    "it": "italian italiano ita",
    "ja": "japanese 日本語 jpn",
    "nl": "dutch nederlands nld dut",
    "pt": "portuguese português portugues por",
}
_CODES = {name: code for code, names in _NAMES_OF_LANGUAGES.items() for name in names.split()}


@dataclass(frozen=True, kw_only=True)
class Options:
    model: PathLike | Model | None = None  # None: the job chooses
    device: str = "cpu"
    lexicon: tuple[PathLike, ...] = ()
    grammar: PathLike | Grammar | None = None
    lists: CheckedLists = ()
    lm: PathLike | None = None
    network: PathLike | None = None
    hotwords: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    wake: tuple[str, ...] = ()
    sensitivity: float | None = None
    language: str | None = None
    prompt: str | None = None
    numerals: bool = False
    settings: PathLike | None = None
    saved: Mapping[str, float] = field(default_factory=dict)  # what that file holds
    saved_for: str | None = None  # and the model that it names
    numbers: Mapping[str, float] = field(default_factory=dict)  # those given as arguments
    adapt: bool = False
    lattices: bool = False
    jobs: int = 1

    def changed(self, **changes: Any) -> "Options":
        """`changes` are Recognizer's arguments. A new language replaces the old one, and a new
        list replaces the one of its name."""
        numbers = {name: changes.pop(name) for name in NUMBERS & changes.keys()}
        if unknown := changes.keys() - (vars(self).keys() - {"saved", "saved_for", "numbers"}):
            raise OptionError(f"{min(unknown)!r} is not an option of Recognizer")
        if len(given := [name for name in LANGUAGES if changes.get(name) is not None]) > 1:
            raise OptionError(f"{' and '.join(given)} each say what may be said; give only one")
        for name in given:
            if name != "grammar" or not isinstance(changes[name], Grammar):
                _check_path(name, changes[name])
            changes = dict.fromkeys(LANGUAGES) | changes
        changes = self._with_phrases(changes, bool(given))
        keeps_lists = (
            changes.get("grammar", self.grammar) is not None
            and changes.get("lists", ()) is not None
        )
        changes["lists"] = checked_lists(
            self.lists * keeps_lists + checked_lists(changes.get("lists"))
        )
        if "lexicon" in changes:
            paths = changes["lexicon"]
            paths = paths if isinstance(paths, list | tuple) else [paths] * bool(paths)
            changes["lexicon"] = tuple(_check_path("lexicon", path) for path in paths)
        if "hotwords" in changes:
            changes["hotwords"] = checked_hotwords(changes["hotwords"])
        for name in {"language", "prompt"} & changes.keys():
            if not isinstance(text := changes[name], str | None):
                raise OptionError(f"{name} must be a string, not {text!r:.60}")
            changes[name] = (text or "").strip() or None
        if "settings" in changes:
            path = changes["settings"]
            saved = ({}, None) if path is None else read_settings(_check_path("settings", path))
            changes["saved"], changes["saved_for"] = saved
        Settings().changed(**numbers)  # a wrong call need not wait for the model
        numbers = {k: v for k, v in sorted({**self.numbers, **numbers}.items()) if v is not None}
        if "jobs" in changes:
            changes["jobs"] = count_jobs(changes["jobs"])
        if "model" in changes and changes["model"] is None:
            changes["model"] = model_of_environment()
        elif "model" in changes and not is_model(changes["model"]):
            _check_path(
                "model", changes["model"], "a path or an object of a subclass of AcousticModel"
            )
        options = dataclasses.replace(self, numbers=numbers, **changes)
        if options.network is not None and options.lexicon:
            raise OptionError("a network has its pronunciations; give the lexicon when compiling")
        if options.network is not None and options.lists:
            raise OptionError("a network has its lists; give them when compiling")
        if options.grammar is None and options.lists:
            raise OptionError("a list belongs to a grammar; give that as --grammar")
        if options.keywords and options.wake:
            raise OptionError("--wake goes before a grammar or dictation, and not before keywords")
        if options.adapt and (options.keywords or options.wake):
            raise OptionError("--adapt learns from whole sentences; leave out keywords and --wake")
        if options.numerals and not numerals.is_available():
            raise OptionError(
                "--numerals needs text2num 3; run `pip install -U text2num`, which on an Intel Mac "
                "needs a Rust compiler"
            )
        return options

    def _with_phrases(self, changes: dict[str, Any], has_language: bool) -> dict[str, Any]:
        """Keywords take the place of a language, and a language theirs."""
        if changes.get("keywords") in ((), []):
            raise OptionError("keywords is empty; give a phrase to spot, or None")
        for name in {"keywords", "wake"} & changes.keys():
            changes[name] = checked_phrases(name, changes[name])
        if has_language and changes.get("keywords"):
            raise OptionError(
                "keywords are spotted in any speech, with no grammar or n-gram; "
                "to have a phrase come before a command, give it as --wake"
            )
        level = changes.get("sensitivity")
        if level is not None and not (isinstance(level, Real) and 0 <= float(level) <= 1):
            raise OptionError(f"sensitivity must be from 0 to 1, not {level!r:.60}")
        if changes.get("keywords"):
            return dict.fromkeys(LANGUAGES) | changes
        return changes | {"keywords": ()} if has_language else changes

    @property
    def source(self) -> dict[str, Any]:
        """The grammar, n-gram or network that was given, by its name, or nothing."""
        return {name: value for name in LANGUAGES if (value := getattr(self, name)) is not None}

    @property
    def hints(self) -> Hints:
        names = ", ".join(self.hotwords) + "." if self.hotwords else None
        return Hints(self.language, " ".join(filter(None, [names, self.prompt])) or None)

    @property
    def language_code(self) -> str | None:
        """Of "pt", "pt-BR", "pt_BR.UTF-8" or "Portuguese"."""
        name = re.split(r"[-_.( ]", self.language or _ANY_LANGUAGE)[0].lower()
        return None if name == _ANY_LANGUAGE else _CODES.get(name, name)

    @property
    def given(self) -> frozenset[str]:
        """The names of the options that are set."""
        values = {**vars(self), **self.numbers}
        return frozenset(name for name, value in values.items() if _is_set(value))

    def fitted_to(self, model: Model | Abilities) -> "Options":
        """Refuses what the model does not support."""
        if not isinstance(model, TextModel):
            self._check_language(model.languages)
            if self.prompt:
                raise OptionError("--prompt goes with Whisper; steer this model with --hotwords")
        elif self.keywords or self.wake:
            raise OptionError(
                "keywords and --wake do not go with this model: they are found in the costs of "
                f"frames, and it has none; use --model {BUNDLED_HYBRID}"
            )
        saved = dict(self.saved)
        if "tune" not in model.unsupported:  # `tune` has saved every weight, wanted or not
            saved = {name: value for name, value in saved.items() if name not in model.unsupported}
        for origin, values in (self.settings, saved), (None, {**vars(self), **self.numbers}):
            for name, reason in model.unsupported.items():
                if _is_set(values.get(name)):
                    option = f"{origin}: {name}" if origin else f"--{name.replace('_', '-')}"
                    raise OptionError(f"{option} does not go with this model: {reason}")
        return dataclasses.replace(self, saved=saved)

    def _check_language(self, known: Sequence[str]) -> None:
        code = self.language_code
        if code is None or code in (known or [ENGLISH]):
            return
        if len(known) > 1:
            raise OptionError(
                f"--language: this model knows {', '.join(known)}, and not {self.language!r:.40}; "
                "Whisper knows more, as with --model openai/whisper-small"
            )
        if not self.numerals:  # for which a model of another language has to be told its own
            raise OptionError(
                f"--language {self.language:.40}: this model has only its own language; "
                f"use --model {GRANITE} or Whisper"
            )
        if code not in numerals.LANGUAGES:
            raise OptionError(
                f"--numerals knows {', '.join(numerals.LANGUAGES)}, and not {self.language!r}"
            )

    def portable(self) -> dict[str, Any]:
        """The arguments of an equal recogniser in another process, whatever its directory."""
        return {
            **{name: _anywhere(value) for name, value in self.source.items()},
            **self.saved,
            **self.numbers,
            "model": _anywhere(self.model),
            "device": self.device,
            "lexicon": tuple(map(_anywhere, self.lexicon)),
            "lists": self.lists,
            "hotwords": self.hotwords,
            "keywords": self.keywords or None,
            "wake": self.wake,
            "sensitivity": self.sensitivity,
            "language": self.language,
            "prompt": self.prompt,
            "numerals": self.numerals,
            "adapt": self.adapt,
            "lattices": self.lattices,
        }


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value != ()


def _check_path(name: str, path: Any, wanted: str = "a path") -> PathLike:
    if not isinstance(path, str | os.PathLike) or path == "":
        raise OptionError(f"{name} must be {wanted}, not {path!r:.60}")
    return path


def _anywhere(value: object) -> object:
    """A name that is no file, such as a bundled model's, stays as it is."""
    if not isinstance(value, str | os.PathLike):
        return value
    return str(Path(value).absolute() if is_path(value) else value)
