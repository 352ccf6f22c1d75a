"""The recognisers that the server's options describe: made, warmed up, and made again when one
of their files changes."""

import logging
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import anyio.to_thread
import numpy as np

from harpynet import FileWatch, GrammarCompiler, HarpynetError, OptionError, Recognizer

WATCH_SECONDS = 0.5
_RATE = 16000
# The server's options that are meant for its own grammar or n-gram.
_NOT_FOR_NETWORKS = "lexicon", "lists", "hotwords", "wake"
_NOT_FOR_KEYWORDS = "hotwords", "wake", "beam", "max_active", "min_confidence", "settings"

logger = logging.getLogger(__name__)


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
