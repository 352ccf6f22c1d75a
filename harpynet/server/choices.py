"""What a client may choose, and the recogniser that results.

Recognizer takes a string for the name of a file, so nothing reaches it that is not checked here.
"""

import contextlib
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import anyio.to_thread
from cachetools import LRUCache
from pydantic import BaseModel, BeforeValidator, Field
from pydantic_core import from_json
from starlette.datastructures import UploadFile

from harpynet import Recognizer
from harpynet.server import limits
from harpynet.server.compiling import CompilerProcess, Job
from harpynet.server.limits import Refusal
from harpynet.server.recognizers import Loaded, ServedModel
from harpynet.server.workers import collected_notices
from harpynet.storage.files import decode_text

KEPT = 8  # recognisers that clients asked for lately
_HINTS = {"language", "prompt"}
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
ModelName = Annotated[
    str | None,
    AsText,
    Field(description="One of those that /v1/models lists. Default: the job chooses."),
]
Prompt = Annotated[
    Annotated[str, Field(max_length=limits.PROMPT_LENGTH)] | None,
    AsText,
    Field(description="For Whisper: text whose names and style to follow."),
]


class Choices(BaseModel):
    model: ModelName = None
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

    @property
    def says_what_to_expect(self) -> bool:
        """Such a job goes to the model for commands."""
        return bool(self.grammar or self.lists or self.keywords)


class Chosen(NamedTuple):
    recognizer: Recognizer
    model: ServedModel
    notices: list[str]  # such as the pronunciations that were guessed


def model_for(loaded: Loaded, choices: Choices) -> ServedModel:
    """The one that is named, or else the one that suits the job and knows its language. Other
    servers' clients send those servers' names, so a name that is not loaded counts as none."""
    if named := loaded.named(choices.model):
        suited = [named]
    elif choices.says_what_to_expect:
        suited = [loaded.for_commands, loaded.own]
    else:
        suited = [loaded.own]
    for model in suited:
        if model.knows(choices.language):
            return model
    raise Refusal(
        400,
        f"the model is for {', '.join(suited[-1].languages)}, not {choices.language!r}; "
        "choose or serve another model, or correct --model-language",
    )


class Chooser:
    def __init__(self, compile_time: float) -> None:
        self._process = CompilerProcess(compile_time)
        self._kept: LRUCache[str, Chosen] = LRUCache(KEPT)
        self._kept_for: Loaded | None = None
        self._compiling = anyio.Lock()

    async def choose(self, loaded: Loaded, choices: Choices, live: bool = False) -> Chosen:
        model = model_for(loaded, choices)
        given = choices.model_dump(include=Choices.model_fields.keys() - {"model", *_HINTS})
        options = {name: value for name, value in given.items() if value not in (None, [], {})}
        if "keywords" in options and options.keys() & {"grammar", "lists"}:
            raise Refusal(400, "keywords are spotted in any speech; send no grammar or lists")
        # Such a model needs no hint, but its grammars and numerals do.
        if model.is_multilingual and (code := model.code_of(choices.language)):
            options["language"] = code
        chosen = Chosen(model.live if live else model.recognizer, model, [])
        if options:
            chosen = await self._recall_or_make(loaded, chosen, options)
        if model.takes_hints and (hints := choices.model_dump(include=_HINTS, exclude_none=True)):
            return chosen._replace(recognizer=chosen.recognizer.with_options(**hints))
        return chosen

    def close(self) -> None:
        self._process.stop()

    async def _recall_or_make(
        self, loaded: Loaded, base: Chosen, options: dict[str, Any]
    ) -> Chosen:
        key = repr((options, base.model.name, base.recognizer is base.model.live))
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

    def _make(self, loaded: Loaded, base: Chosen, options: dict[str, Any]) -> Chosen:
        text, lists = options.pop("grammar", None), options.pop("lists", {})
        with collected_notices() as notices, tempfile.TemporaryDirectory() as folder:
            if text or lists:
                job = Job(text, None, lists) if text else _job_for_own_grammar(loaded, lists)
                own, path = base.recognizer.options, Path(folder, "net")
                spoken = replace(own, language=options.get("language", own.language))
                job = job._replace(language=spoken.grammar_language)
                notices += self._process.compile(base.model.compiler, job, path)
                if path.stat().st_size > limits.NETWORK_MEGABYTES * 10**6:
                    limit = f"the limit of {limits.NETWORK_MEGABYTES} MB"
                    raise Refusal(413, f"the compiled grammar passes {limit}; make it smaller")
                options = loaded.for_network(path) | options
            if "keywords" in options:
                options = loaded.for_keywords(options["keywords"]) | options
            recognizer = base.recognizer.with_options(**options)
        return Chosen(recognizer, base.model, notices)


def _job_for_own_grammar(loaded: Loaded, lists: dict[str, list[str]]) -> Job:
    if not loaded.options.get("grammar"):
        raise Refusal(400, "lists belong to a grammar, and the server has none; send one too")
    # Beside a Rhasspy grammar, the name of a list is the name of a file.
    if any(_LIST_NAME.search(value) for values in lists.values() for value in values):
        raise Refusal(400, "lists: a value cannot name another list; leave out the $")
    return Job(None, loaded.options["grammar"], {**(loaded.options.get("lists") or {}), **lists})
