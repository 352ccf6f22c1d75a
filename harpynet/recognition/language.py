"""What may be said, made ready for one model. Recognisers that differ in settings share it."""

import threading
from pathlib import Path
from typing import NamedTuple

from harpynet.acoustic.model import AcousticModel
from harpynet.acoustic.scorer import SegmentScorer
from harpynet.language.hotwords import Hotwords
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.network.boosting import boosted
from harpynet.network.network import Network
from harpynet.network.sources import network_for
from harpynet.recognition.options import Options
from harpynet.recognition.spotter import Spotter
from harpynet.recognition.tasks import Commands, Dictation, Task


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
        self._boosted: dict[Hotwords, Compiled] = {}
        self._spotters: dict[tuple[str, ...], Spotter] = {}
        # A faulty file is reported now. The model's own n-gram can wait: aligning needs none.
        if self._source:
            self.compiled()
        elif options.lexicon:
            _ = self.pronouncer.key  # refuses a pipe, before reading would use it up
            self.pronouncer.knows("")

    def spotter(self, phrases: tuple[str, ...]) -> Spotter:
        """Only the last is kept: a server may be asked for any number."""
        with self._lock:
            if phrases not in self._spotters:
                self._spotters = {phrases: Spotter.of(self.model, self.pronouncer, phrases)}
            return self._spotters[phrases]

    def expecting(self, hotwords: Hotwords) -> Compiled:
        """Only the last is kept, as with spotters."""
        plain = self.compiled()
        if not hotwords.phrases:
            return plain
        with self._lock:
            if hotwords not in self._boosted:
                network = boosted(plain.network, hotwords, self.model, self.pronouncer)
                scorer = self.model.segment_scorer(network.columns, plain.task.name)
                own = plain._replace(network=network, scorer=scorer)
                self._boosted = {hotwords: plain if network is plain.network else own}
            return self._boosted[hotwords]

    def compiled(self) -> Compiled:
        with self._lock:
            if self._compiled is None:
                network, grammar = network_for(
                    self.model,
                    self.pronouncer,
                    lists=self._lists,
                    hotwords=self._hotwords,
                    **self._source,
                )
                task = Commands(grammar, self.model.frame_seconds) if grammar else Dictation()
                scorer = self.model.segment_scorer(network.columns, task.name)
                self._compiled = Compiled(network, task, scorer)
            return self._compiled
