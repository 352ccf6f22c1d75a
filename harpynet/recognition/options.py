"""A Recognizer's options. Each is defined once, here, and the command line makes its flags of them.

`--help` imports this, so it imports nothing slow until an option is given.
"""

import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harpynet.errors import OptionError
from harpynet.models.catalogue import (
    ENGLISH,
    GRANITE,
    WHISPER,
    is_path,
)
from harpynet.recognition.option_checks import (
    MOST_SPEAKERS,
    check_grammar,
    check_hotwords,
    check_jobs,
    check_lists,
    check_model,
    check_number,
    check_path,
    check_paths,
    check_phrases,
    check_samples,
    check_share,
    check_speakers,
    check_text,
)
from harpynet.recognition.saved_settings import read_settings
from harpynet.storage.bundled import BUNDLED_HYBRID
from harpynet.storage.files import PathLike
from harpynet.text import numerals
from harpynet.text.number_words import NUMBER_WORDS
from harpynet.threads import count_jobs

if TYPE_CHECKING:
    from harpynet.language.grammar.grammar import Grammar
    from harpynet.language.grammar.lists import CheckedLists
    from harpynet.models.registry import Abilities, Model
    from harpynet.models.transcriber import Hints

LANGUAGES = "grammar", "lm", "network"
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


def _option(
    default: Any,
    check: Callable[[str, Any], Any] | None,
    metavar: str | None,
    help: str,
    **flag: Any,
) -> Any:
    """The rest are as click takes them. An option with no `metavar` is a switch. A `section`
    of --help (cli/shared/sections.py) is needed only if that is not "recognition"."""
    return field(
        default=default, metadata={"check": check, "metavar": metavar, "help": help} | flag
    )


def _setting(metavar: str, help: str, type: type = float, section: str = "search") -> Any:
    """One of Settings."""
    return _option(None, check_number, metavar, help, type=type, section=section)


@dataclass(frozen=True, kw_only=True)
class Options:
    model: "PathLike | Model | None" = _option(
        None,
        check_model,
        "NAME",
        "A name that `harpynet models` lists, a model's folder, or a Hugging Face name. "
        "Default: $HARPYNET_MODEL, or else the job chooses.",
    )
    lexicon: tuple[PathLike, ...] = _option(
        (), check_paths, "FILE", "Added pronunciations; repeatable.", section="language"
    )
    device: str = _option(
        "cpu", None, "NAME", "Where a large model runs: cpu, cuda...", section="running"
    )
    grammar: "PathLike | Grammar | None" = _option(
        None,
        check_grammar,
        "FILE",
        "What may be said: JSGF, FSG, phrases, Rhasspy, hassil or Vosk.",
        section="language",
    )
    lists: "CheckedLists" = _option(
        (),
        check_lists,
        "NAME=FILE",
        "The values of the grammar's list $NAME, one on each line; repeatable.",
        section="language",
    )
    lm: PathLike | None = _option(
        None,
        check_path,
        "FILE",
        "An n-gram, ARPA or .lm.bin. Default: the model's own.",
        section="language",
    )
    network: PathLike | None = _option(
        None, check_path, "FILE", "A network made by `harpynet compile`.", section="language"
    )
    keywords: tuple[str, ...] = _option(
        (),
        check_phrases,
        "FILE",
        "Phrases to spot, one on each line, or a keyword list of PocketSphinx's.",
    )
    wake: tuple[str, ...] = _option(
        (),
        check_phrases,
        "PHRASE",
        "Recognise only the utterance that follows this phrase; repeatable.",
        section="language",
    )
    sensitivity: float | None = _option(
        None,
        check_share,
        "S",
        "Of keywords and wake phrases, from 0 to 1; higher misses less. Default: 0.5.",
        section="language",
        type=float,
    )
    hotwords: tuple[str, ...] = _option(
        (),
        check_hotwords,
        "FILE",
        "Names and phrases to expect, one on each line; repeatable.",
        type=Path,
    )
    language: str | None = _option(None, check_text, "CODE", "What is spoken: de, German, pt-BR...")
    prompt: str | None = _option(
        None, check_text, "TEXT", "For Whisper: text whose names and style to follow."
    )
    numerals: bool = _option(False, None, None, 'Write "twenty five" as 25.')
    speakers: int | str | None = _option(
        None, check_speakers, "N|auto", "Label who speaks: so many people, or as many as there are."
    )
    speaker: "tuple[tuple[str, PathLike | bytes], ...]" = _option(
        (), check_samples, "NAME=FILE", "Give this name to the voice in a sample; repeatable."
    )
    beam: float | None = _setting("Δ", "Threshold beam in nats; inf for none.")
    max_active: int | None = _setting("K", "Paths kept; 0 for all.", int)
    lm_weight: float | None = _setting("W", "Weight of the language cost.")
    word_penalty: float | None = _setting("P", "Cost of each word, in nats.")
    pause_cost: float | None = _setting("C", "Cost of each pause between words.")
    length_norm: float | None = _setting(
        "α", "Rank by language cost / words^α; with Whisper, by cost / tokens^α."
    )
    nbest: int | None = _setting("N", "Alternatives to list.", int)
    min_confidence: float | None = _setting(
        "C", "Under a grammar, less is a no-match; 0 turns rejection off.", section="language"
    )
    adapt: bool = _option(False, None, None, "Decode again, adapted to each speaker.")
    settings: PathLike | None = _option(
        None, check_path, "FILE", "Settings saved by `tune`; flags override them.", section="search"
    )
    lattices: bool = _option(False, None, None, "Give each utterance's result its lattice.")
    jobs: int | None = _option(
        None, check_jobs, "N", "Cores to use. Default: all.", type=int, section="running"
    )

    saved: Mapping[str, float] = field(default_factory=dict)  # what the settings file holds
    saved_for: str | None = None  # and the model that it names

    def changed(self, **given: Any) -> "Options":
        """None restores a default. A new grammar, n-gram, network or set of keywords replaces the
        old one of any of those, and a new list replaces the one of its name."""
        if unknown := given.keys() - NAMES:
            raise OptionError(f"{min(unknown)!r} is not an option of Recognizer")
        changes = {name: _checked(name, value) for name, value in given.items()}
        if len(languages := [name for name in LANGUAGES if changes.get(name) is not None]) > 1:
            raise OptionError(f"{' and '.join(languages)} each say what may be said; give only one")
        if languages and changes.get("keywords"):
            raise OptionError(
                "keywords are spotted in any speech, with no grammar or n-gram; "
                "to have a phrase come before a command, give it as --wake"
            )
        if languages or changes.get("keywords"):
            changes = {**dict.fromkeys(LANGUAGES), "keywords": ()} | changes
        has_grammar = changes.get("grammar", self.grammar) is not None
        kept_lists = self.lists if has_grammar and given.get("lists", ()) is not None else ()
        changes["lists"] = check_lists("lists", kept_lists + changes.get("lists", ()))
        if "settings" in changes:
            path = changes["settings"]
            changes["saved"], changes["saved_for"] = read_settings(path) if path else ({}, None)
        options = dataclasses.replace(self, **changes)
        options._check_together()
        return options

    def _check_together(self) -> None:
        if self.network is not None and self.lexicon:
            raise OptionError("a network has its pronunciations; give the lexicon when compiling")
        if self.network is not None and self.lists:
            raise OptionError("a network has its lists; give them when compiling")
        if self.grammar is None and self.lists:
            raise OptionError("a list belongs to a grammar; give that as --grammar")
        if self.keywords and self.wake:
            raise OptionError("--wake goes before a grammar or dictation, and not before keywords")
        if self.adapt and (self.keywords or self.wake):
            raise OptionError("--adapt learns from whole sentences; leave out keywords and --wake")
        if self.labels_speakers and (self.grammar is not None or self.keywords or self.wake):
            raise OptionError("speakers are told apart in dictation, with no grammar or keywords")
        most = self.speakers if isinstance(self.speakers, int) else MOST_SPEAKERS
        if len(self.speaker) > most:
            raise OptionError(f"{len(self.speaker)} voices are named, of at most {most} speakers")
        if self.numerals and not numerals.is_available():
            raise OptionError(
                "--numerals needs text2num 3; run `pip install -U text2num`, which on an Intel Mac "
                "needs a Rust compiler"
            )

    @property
    def source(self) -> dict[str, Any]:
        """The grammar, n-gram or network that was given, by its name, or nothing."""
        return {name: value for name in LANGUAGES if (value := getattr(self, name)) is not None}

    @property
    def numbers(self) -> dict[str, float]:
        """The settings that are given, or that the settings file holds."""
        given = {name: value for name in _NUMBERS if (value := getattr(self, name)) is not None}
        return {**self.saved, **given}

    @property
    def labels_speakers(self) -> bool:
        return bool(self.speakers or self.speaker)

    @property
    def sample_files(self) -> list[PathLike]:
        return [sample for _, sample in self.speaker if not isinstance(sample, bytes)]

    @property
    def n_jobs(self) -> int:
        return count_jobs(self.jobs)

    @property
    def hints(self) -> "Hints":
        from harpynet.models.transcriber import Hints

        names = ", ".join(self.hotwords) + "." if self.hotwords else None
        return Hints(self.language, " ".join(filter(None, [names, self.prompt])) or None)

    @property
    def language_code(self) -> str | None:
        """Of "pt", "pt-BR", "pt_BR.UTF-8" or "Portuguese"."""
        name = re.split(r"[-_.( ]", self.language or _ANY_LANGUAGE)[0].lower()
        return None if name == _ANY_LANGUAGE else _CODES.get(name, name)

    @property
    def grammar_language(self) -> str | None:
        """That in which a grammar's numbers are said. --numerals knows a few more."""
        return self.language_code if self.language_code in NUMBER_WORDS else None

    @property
    def given(self) -> frozenset[str]:
        """The names of the options that are set."""
        return frozenset(name for name in NAMES if _is_set(getattr(self, name)))

    def fitted_to(self, model: "Model | Abilities") -> "Options":
        """Refuses what the model does not support."""
        from harpynet.models.transcriber import TextModel

        if not isinstance(model, TextModel):
            self._check_language(model.languages)
            if self.prompt:
                raise OptionError(
                    f"--prompt goes with Whisper, as in --model {WHISPER}; steer this model "
                    "with --hotwords"
                )
        elif self.keywords or self.wake:
            raise OptionError(
                "keywords and --wake do not go with this model: they are found in the costs of "
                f"frames, and it has none; use --model {BUNDLED_HYBRID}"
            )
        if self.labels_speakers and not getattr(model, "embedding_scorer", None):
            raise OptionError(
                f"this model cannot tell speakers apart; use --model {GRANITE}, "
                "or --channel each if every speaker has a channel"
            )
        saved = dict(self.saved)
        if "tune" not in model.unsupported:  # `tune` has saved every weight, wanted or not
            saved = {name: value for name, value in saved.items() if name not in model.unsupported}
        for origin, values in (self.settings, saved), (None, vars(self)):
            for name, reason in model.unsupported.items():
                if _is_set(values.get(name)):
                    option = f"{origin}: {name}" if origin else f"--{name.replace('_', '-')}"
                    raise OptionError(f"{option} does not go with this model: {reason}")
        # A model that scores in batches needs a thread for each segment of one.
        jobs = self.jobs or max(self.n_jobs, getattr(model, "batch_size", 1))
        return dataclasses.replace(self, saved=saved, jobs=jobs)

    def _check_language(self, known: Sequence[str]) -> None:
        code = self.language_code
        if code is None or code in (known or [ENGLISH]):
            return
        if len(known) > 1:
            raise OptionError(
                f"--language: this model knows {', '.join(known)}, and not {self.language!r:.40}; "
                f"Whisper knows more, as with --model {WHISPER}"
            )
        if not self.numerals:  # for which a model of another language has to be told its own
            raise OptionError(
                f"--language {self.language:.40}: this model has only its own language; "
                f"use --model {GRANITE} or --model {WHISPER}"
            )
        if code not in numerals.LANGUAGES:
            raise OptionError(
                f"--numerals knows {', '.join(numerals.LANGUAGES)}, and not {self.language!r}"
            )

    def portable(self) -> dict[str, Any]:
        """The arguments of an equal recogniser in another process, whatever its directory."""
        arguments = {
            name: getattr(self, name) for name in sorted(self.given - {"settings", "jobs"})
        }
        paths = {name: _anywhere(getattr(self, name)) for name in ("model", *self.source)}
        paths["lexicon"] = tuple(map(_anywhere, self.lexicon))
        if self.speaker:
            paths["speaker"] = {who: _anywhere(sample) for who, sample in self.speaker}
        return arguments | self.numbers | paths


FIELDS = {one.name: one for one in dataclasses.fields(Options) if one.metadata}
NAMES = frozenset(FIELDS)
_NUMBERS = [name for name, one in FIELDS.items() if one.metadata["check"] is check_number]


def _checked(name: str, value: Any) -> Any:
    check = FIELDS[name].metadata["check"]
    if check is None:
        return FIELDS[name].default if value is None else value
    return check(name, value)


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value != ()


def _anywhere(value: object) -> object:
    """A name that is no file, such as a bundled model's, stays as it is."""
    if not isinstance(value, str | os.PathLike):
        return value
    return str(Path(value).absolute() if is_path(value) else value)
