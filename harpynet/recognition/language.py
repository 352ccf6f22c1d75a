"""What may be said, made ready for one model. Recognisers that differ in settings share it."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from harpynet.acoustic.model import AcousticModel
from harpynet.acoustic.scorer import SegmentScorer
from harpynet.errors import OptionError
from harpynet.language.grammar.grammar import Grammar
from harpynet.language.grammar.graph import DICTATION
from harpynet.language.hotwords import Hotwords
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.network.boosting import Bonus, boosted
from harpynet.network.network import Network
from harpynet.network.sources import network_for
from harpynet.recognition.commands import Commands
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.meaning import Dictate
from harpynet.recognition.options import Options
from harpynet.recognition.spotter import Spotter
from harpynet.recognition.tasks import Dictation, Task
from harpynet.search.engine import Engine

_Boost = tuple[Hotwords, Bonus]


class Compiled(NamedTuple):
    network: Network
    task: Task
    scorer: SegmentScorer


class Language:
    def __init__(
        self, model: AcousticModel, options: Options, pronouncer: Pronouncer | None
    ) -> None:
        self.model, self._source, self._lists = model, options.source, options.lists
        self.pronouncer = pronouncer or model.pronouncer([*map(Path, options.lexicon)])
        self._hotwords = Hotwords(options.hotwords).words
        self._lock = threading.Lock()
        self._compiled: Compiled | None = None
        self._grammar: Grammar | None = None
        self._boosted: dict[_Boost, Compiled] = {}
        self._spotters: dict[tuple[str, ...], Spotter] = {}
        # A faulty file is reported now. The model's own n-gram can wait: aligning needs none.
        if self._source:
            self.compiled()
        elif options.lexicon:
            _ = self.pronouncer.key  # refuses a pipe, before reading would use it up
            self.pronouncer.knows("")

    @property
    def has_free_text(self) -> bool:
        return self._grammar is not None and DICTATION in self.compiled().network.words

    def spotter(self, phrases: tuple[str, ...]) -> Spotter:
        """Only the last is kept: a server may be asked for any number."""
        with self._lock:
            if phrases not in self._spotters:
                self._spotters = {phrases: Spotter.of(self.model, self.pronouncer, phrases)}
            return self._spotters[phrases]

    def expecting(self, hotwords: Hotwords, numbers: Mapping[str, float]) -> Compiled:
        """Only the last is kept, as with spotters."""
        plain = self.compiled()
        if not hotwords.phrases:
            return plain
        settings = self.model.defaults("dictation").changed(**({} if self._grammar else numbers))
        boost = hotwords, Bonus.under(self.model, settings)
        with self._lock:
            if boost not in self._boosted:
                self._boosted = {boost: self._for_task(plain.network, self._grammar, boost)}
            return self._boosted[boost]

    def compiled(self) -> Compiled:
        with self._lock:
            if self._compiled is None:
                network, self._grammar = network_for(
                    self.model,
                    self.pronouncer,
                    lists=self._lists,
                    hotwords=self._hotwords,
                    **self._source,
                )
                self._compiled = self._for_task(network, self._grammar, None)
            return self._compiled

    def _for_task(
        self, network: Network, grammar: Grammar | None, boost: _Boost | None
    ) -> Compiled:
        model, dictate = self.model, None
        if grammar and DICTATION in network.words:
            dictate = self._dictation(grammar, boost)
        elif boost:
            network = boosted(network, *boost, model, self.pronouncer)
        task = (
            Commands(grammar, network, model, dictate) if grammar else Dictation(model.calibration)
        )
        scorer = task.scorer(lambda columns: model.segment_scorer(columns, task.name), network)
        return Compiled(network, task, scorer)

    def _dictation(self, grammar: Grammar, boost: _Boost | None) -> Dictate:
        """Under the model's own n-gram, with its defaults."""
        model = self.model
        if not model.ngram_path and not model.letters:
            raise OptionError(f"{grammar.source}: <DICTATION> needs a model that has an n-gram")
        network, task, scorer = self._for_task(*network_for(model, self.pronouncer), boost)
        engine = Engine.of(network, model.frame_seconds, model.defaults(task.name))
        transcriber = FrameTranscriber(model, scorer, engine, task)
        return lambda part: [word for one in transcriber.transcribe(part) for word in one.words]
