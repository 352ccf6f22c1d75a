"""The server's own recognisers: loaded, warmed up, and made again when one of their files changes.

Every model is loaded here, before the first client comes. So no request can cause a download.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import anyio.to_thread
import numpy as np

from harpynet import FileWatch, GrammarCompiler, HarpynetError, OptionError, Recognizer

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.5
_RATE = 16000
_OF_SPEAKERS = "speakers", "speaker"
# The server's options that are meant for its own grammar or n-gram.
_NOT_FOR_NETWORKS = "lexicon", "lists", "hotwords", "wake", *_OF_SPEAKERS
_NOT_FOR_KEYWORDS = "hotwords", "wake", "beam", "max_active", "min_confidence", "settings"
_NOT_FOR_LIVE_AUDIO = "adapt", *_OF_SPEAKERS  # these need the whole recording


class ServedModel:
    """One model under the server's options. `declared` are its languages, if the user gave them."""

    def __init__(self, recognizer: Recognizer, declared: Sequence[str] = ()) -> None:
        self.recognizer, self.live = recognizer, _without(recognizer, _NOT_FOR_LIVE_AUDIO)
        self.name = _public_name(recognizer)
        self._own_languages = tuple(getattr(recognizer.model, "languages", ()))
        codes = tuple(dict.fromkeys(filter(None, map(self.code_of, declared))))
        self.usual_language = recognizer.options.language_code or next(iter(codes), "en")
        self.languages = codes or self._own_languages or (self.usual_language,)
        self.takes_hints = _allows(recognizer, prompt="text")
        self.tells_speakers = _allows(recognizer, speakers="auto")

    @property
    def is_multilingual(self) -> bool:
        return len(self._own_languages) > 1

    def code_of(self, language: str | None) -> str | None:
        """Of en-US, or of English. It is None for "auto"."""
        return replace(self.recognizer.options, language=language).language_code

    def knows(self, language: str | None) -> bool:
        """A model that takes hints refuses a language by itself."""
        known = None, *self.languages, *self._own_languages
        return self.takes_hints or self.code_of(language) in known

    @cached_property
    def compiler(self) -> GrammarCompiler:
        return GrammarCompiler(self.recognizer.model, self.recognizer.options.lexicon)


class Loaded:
    """The model of the server's own job and, if that is another, the one for commands.

    `options` are Recognizer's. The `keywords` among them are Wyoming's wake words, and get a
    recogniser of their own. The models are those of an `earlier` version, if there is one.
    """

    _any_job: Recognizer  # it holds the models, and has settled on none

    def __init__(
        self, options: Mapping[str, Any], languages: Sequence[str], earlier: "Loaded | None" = None
    ) -> None:
        self.options = dict(options)
        keywords = self.options.pop("keywords", None)
        if earlier:
            again = self.options.keys() - {"model", "device"}
            self._any_job = earlier._any_job.with_options(**{n: self.options[n] for n in again})
        else:
            self._any_job = Recognizer(**self.options)
        self.own = self.for_commands = ServedModel(self._any_job.for_job(), languages)
        self.models = [self.own]
        other = _without(self._any_job, _OF_SPEAKERS).for_job("grammar")
        if other.model is not self.own.recognizer.model:
            self.for_commands = ServedModel(other)
            self.models.append(self.for_commands)
        _ = self.own.recognizer.parts.pipeline  # a faulty sample of a voice is found now
        _warm_up(self.own.live)
        self.spotter: Recognizer | None = None
        self.wake_words: Sequence[str] = ()
        if keywords:
            self.spotter = self.for_commands.live.with_options(**self.for_keywords(keywords))
            self.wake_words = self.spotter.options.keywords
            _warm_up(self.spotter)

    def named(self, name: str | None) -> ServedModel | None:
        wanted = (name or "").strip().casefold()
        return next((model for model in self.models if model.name.casefold() == wanted), None)

    def for_keywords(self, keywords: Sequence[Any]) -> dict[str, Any]:
        """The changes of options with which to spot these."""
        return {"keywords": keywords, **self._unset(_NOT_FOR_KEYWORDS + _NOT_FOR_LIVE_AUDIO)}

    def for_network(self, path: Path) -> dict[str, Any]:
        return {"network": path, **self._unset(_NOT_FOR_NETWORKS)}

    def _unset(self, names: Sequence[str]) -> dict[str, None]:
        return {name: None for name in names if self.options.get(name)}


class Reloader:
    """`current` is always whole: a request or stream that has it is not affected by a change."""

    def __init__(self, options: Mapping[str, Any], languages: Sequence[str]) -> None:
        with FileWatch() as watch:
            self.current = Loaded(options, languages)
        self.is_stale = False  # the files on disk are broken, and older ones are served
        self._options, self._languages, self._watch = options, languages, watch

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
                self.current = Loaded(self._options, self._languages, self.current)
            self.is_stale = False
        except Exception as error:  # whatever a file holds, the server must go on
            self.is_stale = True
            cause = error if isinstance(error, HarpynetError) else f"{names}: {error!r}"
            logger.error("%s; the version before it is still served", cause)
        else:
            logger.info("loaded %s again, in %.1f s", names, time.monotonic() - began)


def _without(recognizer: Recognizer, names: Sequence[str]) -> Recognizer:
    given = recognizer.options.given.intersection(names)
    return recognizer.with_options(**dict.fromkeys(given)) if given else recognizer


def _allows(recognizer: Recognizer, **options: Any) -> bool:
    try:
        return bool(recognizer.with_options(**options))
    except OptionError:
        return False


def _warm_up(recognizer: Recognizer) -> None:
    """Networks and kernels load when they are first used. Noise never gets as far as words, so
    this is a buzz with the formants of "ah"."""
    time, harmonics = np.arange(2 * _RATE) / _RATE, 120 * np.arange(1, 30)[:, None]
    gains = sum(1 / (1 + ((harmonics - formant) / 90) ** 2) for formant in (730, 1090, 2440))
    buzz = (gains * np.sin(2 * np.pi * harmonics * time)).sum(axis=0) * (abs(time - 1) < 0.6)
    samples = 0.1 * buzz + np.random.default_rng(0).normal(0, 1e-3, len(time))
    with recognizer.stream(_RATE) as stream:
        for half in np.split(samples, 2):  # the first ends in mid-sound, and so gets partial words
            stream.feed(half)
        stream.finish()


def _public_name(recognizer: Recognizer) -> str:
    """Clients are not told where a model's folder is."""
    if (name := recognizer.parts.model_name) is None:
        return type(recognizer.model).__name__
    return Path(name).resolve().name if Path(name).exists() else name
