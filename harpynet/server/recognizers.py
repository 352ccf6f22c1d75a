"""The server's recognisers, and those that result from what a client chooses.

Recognizer takes a string for the name of a file, so nothing reaches it that is not checked here.
"""

import contextlib
import logging
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import anyio.to_thread
import numpy as np
from cachetools import LRUCache
from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import from_json
from starlette.datastructures import UploadFile

from harpynet import FileWatch, GrammarCompiler, HarpynetError, OptionError, Recognizer
from harpynet.server import limits
from harpynet.server.compiling import CompilerProcess, Job
from harpynet.server.limits import Refusal
from harpynet.server.workers import collected_notices
from harpynet.storage.files import decode_text

logger = logging.getLogger(__name__)

# ── The server's own: made, warmed up, and made again when one of their files changes ─────────────

WATCH_SECONDS = 0.5
_RATE = 16000
# The server's options that are meant for its own grammar or n-gram.
_NOT_FOR_NETWORKS = "lexicon", "lists", "hotwords", "wake"
_NOT_FOR_KEYWORDS = "hotwords", "wake", "beam", "max_active", "min_confidence", "settings"


class Loaded:
    """`options` are Recognizer's. The `keywords` among them are Wyoming's wake words, and get a
    recogniser of their own."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = dict(options)
        keywords = self.options.pop("keywords", None)
        # One model serves every request, whatever its job.
        uses = ["keywords"] if keywords else []
        self.recognizer = self.live = Recognizer(**self.options).for_job(*uses)
        if self.options.get("adapt"):  # live audio cannot wait for a second pass
            self.live = self.recognizer.with_options(adapt=False)
        self.spotter: Recognizer | None = None
        self.wake_words: Sequence[str] = ()
        _warm_up(self.live)
        if keywords:
            self.spotter = self.live.with_options(**self.for_keywords(keywords))
            self.wake_words = self.spotter.options.keywords
            _warm_up(self.spotter)
        try:
            self.takes_hints = bool(self.recognizer.with_options(prompt="text"))
        except OptionError:
            self.takes_hints = False

    @property
    def languages(self) -> tuple[str, ...]:
        """Those that the model is known to write."""
        return tuple(getattr(self.recognizer.model, "languages", ()))

    def for_keywords(self, keywords: Sequence[Any]) -> dict[str, Any]:
        """The changes of options with which to spot these."""
        return {"keywords": keywords, "adapt": False, **self._unset(_NOT_FOR_KEYWORDS)}

    def for_network(self, path: Path) -> dict[str, Any]:
        return {"network": path, **self._unset(_NOT_FOR_NETWORKS)}

    def _unset(self, names: Sequence[str]) -> dict[str, None]:
        return {name: None for name in names if self.options.get(name)}

    @cached_property
    def compiler(self) -> GrammarCompiler:
        return GrammarCompiler(self.recognizer.model, self.options.get("lexicon") or ())


class Reloader:
    """`current` is always whole: a request or stream that has it is not affected by a change."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        with FileWatch() as watch:
            self.current = Loaded(options)
        self.is_stale = False  # the files on disk are broken, and older ones are served
        self._options, self._watch = {**options, "model": self.current.recognizer.model}, watch

    async def follow_changes(self) -> None:
        changed: list[object] = []
        while True:
            await anyio.sleep(WATCH_SECONDS)
            if latest := await anyio.to_thread.run_sync(self._watch.changed):
                changed += latest  # it may still be being written
            elif changed:
                names, changed = ", ".join(dict.fromkeys(map(str, changed))), []
                await anyio.to_thread.run_sync(self._reload, names)

    def _reload(self, names: str) -> None:
        began = time.monotonic()
        try:
            with FileWatch() as self._watch:
                self.current, self.is_stale = Loaded(self._options), False
        except Exception as error:  # whatever a file holds, the server must go on
            self.is_stale = True
            cause = error if isinstance(error, HarpynetError) else f"{names}: {error!r}"
            logger.error("%s; the version before it is still served", cause)
        else:
            logger.info("loaded %s again, in %.1f s", names, time.monotonic() - began)


def _warm_up(recognizer: Recognizer) -> None:
    """Networks and kernels load when they are first used. Noise never gets as far as words, so
    this is a buzz with the formants of "ah"."""
    time, harmonics = np.arange(2 * _RATE) / _RATE, 120 * np.arange(1, 30)[:, None]
    gains = sum(1 / (1 + ((harmonics - formant) / 90) ** 2) for formant in (730, 1090, 2440))
    buzz = (gains * np.sin(2 * np.pi * harmonics * time)).sum(axis=0) * (abs(time - 1) < 0.6)
    with recognizer.stream(_RATE) as stream:
        stream.feed(0.1 * buzz + np.random.default_rng(0).normal(0, 1e-3, len(time)))
        stream.finish()


# ── What a client may choose ──────────────────────────────────────────────────────────────────────

KEPT = 8  # recognisers that clients asked for lately
_LIST_NAME = re.compile(r"\$[^\W\d]")


def _text(value: Any) -> Any:
    """A form may send a text as a file, as curl's -F grammar=@home.jsgf does."""
    if isinstance(value, UploadFile):
        if (value.size or 0) > limits.MESSAGE_BYTES:
            raise ValueError(f"passes the limit of {limits.MESSAGE_BYTES:,} bytes")
        value = decode_text(value.file.read(), "the file")
    if not isinstance(value, str):
        return value
    if "\0" in value:
        raise ValueError("is not UTF-8 text (it holds NUL bytes); save it as UTF-8")
    text = value.removeprefix("\ufeff")
    return text if text.strip() else None


def _json(value: Any) -> Any:
    return from_json(text) if isinstance(text := _text(value), str) else text


def _phrases(value: Any) -> Any:
    """Each may be several lines."""
    phrases: list[str] = []
    for text in map(_text, value if isinstance(value, list) else [value]):
        if not isinstance(text, str | None):
            return value
        phrases += filter(None, map(str.strip, (text or "").splitlines()))
        if len(phrases) > limits.MOST_PHRASES:
            raise ValueError(f"pass the limit of {limits.MOST_PHRASES} phrases")
    return phrases


Phrases = Annotated[
    list[Annotated[str, Field(max_length=limits.PHRASE_LENGTH)]],
    Field(max_length=limits.MOST_PHRASES),
    BeforeValidator(_phrases),
]
AsText = BeforeValidator(_text)
Language = Annotated[
    Annotated[str, Field(max_length=40)] | None,
    AsText,
    Field(description="A code such as en. Whisper writes that language."),
]
Prompt = Annotated[
    Annotated[str, Field(max_length=limits.PROMPT_LENGTH)] | None,
    AsText,
    Field(description="For Whisper: text whose names and style to follow."),
]


class Choices(BaseModel):
    grammar: Annotated[str | None, AsText] = Field(
        None, description="What a grammar's file would hold, in any format. It cannot import."
    )
    lists: Annotated[dict[str, list[str]] | None, BeforeValidator(_json)] = Field(
        None,
        description='JSON such as {"room": ["hall", "kitchen"]}, for the grammar in this request, '
        "or else for the server's.",
    )
    keywords: Phrases = Field([], description="Phrases to spot, in place of a grammar.")
    hotwords: Phrases = Field([], description="Names and phrases to expect in dictation.")
    sensitivity: float | None = Field(None, ge=0, le=1, description="Higher misses less.")
    nbest: int | None = Field(None, ge=1, le=limits.MOST_ALTERNATIVES)
    min_confidence: float | None = Field(None, ge=0, le=1)
    language: Language = None
    prompt: Prompt = None


class Chosen(NamedTuple):
    recognizer: Recognizer
    notices: list[str]  # such as the pronunciations that were guessed


class Chooser:
    """`languages` are those of a model that cannot be told which to expect."""

    def __init__(self, compile_time: float, languages: tuple[str, ...]) -> None:
        self._process, self._languages = CompilerProcess(compile_time), languages
        self._kept: LRUCache[str, Chosen] = LRUCache(KEPT)
        self._kept_for: Loaded | None = None
        self._compiling = anyio.Lock()

    async def choose(self, loaded: Loaded, choices: Choices, live: bool = False) -> Chosen:
        hints = self._hints(loaded, choices)
        names = Choices.model_fields.keys() - {"language", "prompt"}
        given = choices.model_dump(include=names)
        options = {name: value for name, value in given.items() if value not in (None, [], {})}
        if "keywords" in options and options.keys() & {"grammar", "lists"}:
            raise Refusal(400, "keywords are spotted in any speech; send no grammar or lists")
        if not loaded.takes_hints:  # the language is then that of grammars and numerals
            options, hints = options | hints, {}
        chosen = Chosen(loaded.live if live else loaded.recognizer, [])
        if options:
            chosen = await self._recall_or_make(loaded, chosen.recognizer, options)
        return Chosen(chosen.recognizer.with_options(**hints), chosen.notices) if hints else chosen

    def close(self) -> None:
        self._process.stop()

    def _hints(self, loaded: Loaded, choices: Choices) -> dict[str, Any]:
        if loaded.takes_hints:
            return choices.model_dump(include={"language", "prompt"}, exclude_none=True)
        if len(loaded.languages) > 1:  # it needs no hint, but numerals do; the option is checked
            return choices.model_dump(include={"language"}, exclude_none=True)
        known = {"auto", *map(_primary, self._languages)}
        if choices.language and _primary(choices.language) not in known:
            raise Refusal(
                400,
                f"the model is for {', '.join(self._languages)}, not {choices.language!r}; "
                "serve another model, or correct --model-language",
            )
        return {}

    async def _recall_or_make(
        self, loaded: Loaded, base: Recognizer, options: dict[str, Any]
    ) -> Chosen:
        key = repr((options, base is loaded.live))
        if chosen := self._recall(loaded, key):
            return chosen
        compiles = options.keys() & {"grammar", "lists", "keywords", "hotwords"}
        async with self._compiling if compiles else contextlib.nullcontext():
            chosen = self._recall(loaded, key) or await anyio.to_thread.run_sync(
                self._make, loaded, base, options
            )
        if loaded is self._kept_for:
            self._kept[key] = chosen
        return chosen

    def _recall(self, loaded: Loaded, key: str) -> Chosen | None:
        if loaded is not self._kept_for:
            self._kept.clear()
            self._kept_for = loaded
        return self._kept.get(key)

    def _make(self, loaded: Loaded, base: Recognizer, options: dict[str, Any]) -> Chosen:
        text, lists = options.pop("grammar", None), options.pop("lists", {})
        with collected_notices() as notices, tempfile.TemporaryDirectory() as folder:
            if text or lists:
                job = Job(text, None, lists) if text else _job_for_own_grammar(loaded, lists)
                spoken = options.get("language", base.parts.options.language)
                job = job._replace(
                    language=replace(base.parts.options, language=spoken).grammar_language
                )
                notices += self._process.compile(loaded.compiler, job, path := Path(folder, "net"))
                if path.stat().st_size > limits.NETWORK_MEGABYTES * 10**6:
                    limit = f"the limit of {limits.NETWORK_MEGABYTES} MB"
                    raise Refusal(413, f"the compiled grammar passes {limit}; make it smaller")
                options = loaded.for_network(path) | options
            if "keywords" in options:
                options = loaded.for_keywords(options["keywords"]) | options
            recognizer = base.with_options(**options)
        return Chosen(recognizer, notices)


def _job_for_own_grammar(loaded: Loaded, lists: dict[str, list[str]]) -> Job:
    if not loaded.options.get("grammar"):
        raise Refusal(400, "lists belong to a grammar, and the server has none; send one too")
    # Beside a Rhasspy grammar, the name of a list is the name of a file.
    if any(_LIST_NAME.search(value) for values in lists.values() for value in values):
        raise Refusal(400, "lists: a value cannot name another list; leave out the $")
    return Job(None, loaded.options["grammar"], {**(loaded.options.get("lists") or {}), **lists})


def _primary(language: str) -> str:
    """Of en-US, or of English."""
    code = re.split("[-_]", language.strip().lower())[0]
    return "en" if code == "english" else code
