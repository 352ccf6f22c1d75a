"""Builds a pipeline from options and a model. Each part is made once, and recognisers share those
that their differences do not touch.

    lexicon ─▶ pronouncer ─▶ network ─▶ with hotwords, task and scorer ─▶ transcriber ─▶ pipeline
                         └─▶ spotter
"""

import dataclasses
import os
import threading
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from harpynet.alignment.aligner import Transcript
from harpynet.alignment.frames import Frames
from harpynet.errors import InputError, OptionError
from harpynet.language.grammar.grammar import Grammar
from harpynet.language.grammar.graph import DICTATION
from harpynet.language.hotwords import Hotwords
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.base import AcousticModel
from harpynet.models.catalogue import ENGLISH
from harpynet.models.costs import SegmentScorer
from harpynet.models.registry import Model, load_english_for_partials, name_of, with_frames
from harpynet.models.transcriber import TextModel, Transcriber
from harpynet.network.boosting import Bonus, boosted
from harpynet.network.network import Network
from harpynet.network.sources import network_for
from harpynet.recognition.commands import Commands, Dictate
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.job import JOB_OPTIONS
from harpynet.recognition.keywords import Spotter
from harpynet.recognition.live.commands import LiveCommands
from harpynet.recognition.live.partials import English, Partials
from harpynet.recognition.live.search import LiveDictation
from harpynet.recognition.options import LANGUAGES, NAMES, Options
from harpynet.recognition.pipeline import Pipeline, named
from harpynet.recognition.stages import CLOSING_STAGES, STAGES
from harpynet.recognition.tasks import Dictation, FreeText, Task
from harpynet.recognition.wake_gate import Wake
from harpynet.results.joining import shifted
from harpynet.results.result import Progress, Result, Word
from harpynet.search.engine import Engine
from harpynet.segmentation.segmenter import Audio, open_audio, segments
from harpynet.segmentation.segments import Segment
from harpynet.storage.cache import fingerprint
from harpynet.text.words import split_words
from harpynet.text.written import without_stop

Part = TypeVar("Part")

_OF_THE_NETWORK = {"lexicon", "lists", "keywords", "language", *LANGUAGES}
# The options that each part reads. What else it depends on, such as its model, is its key.
READS: dict[str, Collection[str]] = {
    "job": JOB_OPTIONS,
    "model": {"model", "device"},
    "pronouncer": {"lexicon"},
    "spotter": {"lexicon", "language"},
    "network": _OF_THE_NETWORK,
    "language": _OF_THE_NETWORK,
    "transcriber": NAMES - {"model", "device", "jobs", "adapt", "numerals"},
    "english": (),
    "pipeline": NAMES,
    "parts": NAMES,
}
KEPT = 2  # of each part, for different keys; a server may be asked for any number


class Memo:
    """Threads may share it."""

    def __init__(self) -> None:
        self._shelves: dict[str, tuple[Any, dict]] = {n: (threading.RLock(), {}) for n in READS}

    def after(self, changed: Collection[str]) -> "Memo":
        """One that shares with this the parts that read none of these options."""
        other = Memo()
        for name, shelf in self._shelves.items():
            if not any(option in READS[name] for option in changed):
                other._shelves[name] = shelf
        return other

    def get(
        self, name: str, make: Callable[[], Part], model: Any = None, key: Hashable = None
    ) -> Part:
        lock, made = self._shelves[name]
        key = id(model), key  # a user's model may have no hash; it is kept, so its id stays its own
        with lock:
            made[key] = made.pop(key, None) or (make(), model)
            if len(made) > KEPT:
                del made[next(iter(made))]
            return made[key][0]


class Language(NamedTuple):
    """What may be said, made ready for one model."""

    network: Network
    task: Task
    scorer: SegmentScorer


@dataclass(frozen=True, eq=False)
class Parts:
    """`options` have been fitted to the model. A part is made when it is first wanted."""

    options: Options
    model: Model
    memo: Memo

    def check(self) -> None:
        """Reads the user's files now. The model's own n-gram can wait: aligning needs none."""
        options = self.options
        if isinstance(self.model, TextModel):
            _ = self.transcriber
            return
        if options.source:
            _ = self._network
        elif options.lexicon:
            _ = self.pronouncer.key  # refuses a pipe, before reading would use it up
            self.pronouncer.knows("")
        if options.keywords or options.wake:
            _ = self._spotter

    @property
    def model_name(self) -> str | None:
        named = self.options.model
        return os.fspath(named) if isinstance(named, str | os.PathLike) else name_of(self.model)

    @property
    def pipeline(self) -> Pipeline:
        return self.memo.get("pipeline", self._new_pipeline, self.model)

    @property
    def transcriber(self) -> Transcriber:
        return self.memo.get("transcriber", self._new_transcriber, self.model)

    @property
    def pronouncer(self) -> Pronouncer:
        extras = [Path(path) for path in self.options.lexicon]
        return self.memo.get("pronouncer", lambda: self._acoustic.pronouncer(extras), self.model)

    @property
    def language(self) -> Language:
        network, grammar = self._network
        numbers = {} if grammar else self.options.numbers  # free text has the model's defaults
        settings = self._acoustic.defaults("dictation").changed(**numbers)
        bonus = Bonus.under(self._acoustic, settings) if self.options.hotwords else Bonus()
        key = self.options.hotwords, bonus
        return self.memo.get(
            "language", lambda: self._language(network, grammar, bonus), self.model, key
        )

    def transcript(self, text: str) -> Transcript:
        settings = self._acoustic.defaults("transcript").changed(**self.options.numbers)
        return Transcript(text, self._phrase_pronouncer, settings)

    def align(
        self,
        audio: Audio,
        text: str,
        sample_rate: int | None,
        progress: Progress | None,
        **part: Any,
    ) -> Result:
        model = self._acoustic
        with open_audio(audio, model.front_end, sample_rate, **part) as recording:
            transcript = self.transcript(text)
            with Frames(
                model, segments(recording.blocks(), model.front_end, transcript.cutting)
            ) as frames:
                try:
                    found = transcript.align(
                        frames, recording.duration, progress, self.options.n_jobs
                    )
                except InputError as error:
                    raise InputError(f"{recording.name}: {error}") from None
        warnings = *recording.warnings, *found.warnings
        found = dataclasses.replace(found, model=self.model_name, warnings=warnings)
        return named(shifted(found, part.get("start", 0.0)), audio)

    def portable(self) -> dict[str, Any]:
        """The arguments of an equal recogniser in another process."""
        return dataclasses.replace(self.options, model=self.model_name or self.model).portable()

    @property
    def fingerprint(self) -> str:
        """Changes with the options, and with the contents of the files that they name."""
        sources = [
            self.language.network.grammar if name == "grammar" else fingerprint(source)
            for name, source in self.options.source.items()
            if name == "grammar" or Path(source).is_file()
        ]
        sources += map(fingerprint, self.options.sample_files)
        lexicons = None if isinstance(self.model, TextModel) else self.pronouncer.key
        return repr((self.portable(), lexicons, sources))

    @property
    def _dictates(self) -> bool:
        if self.options.wake or self.options.keywords:
            return False
        return isinstance(self.model, TextModel) or not self.language.task.must_complete

    @property
    def _phrase_pronouncer(self) -> Pronouncer:
        return self.pronouncer.for_phrases(self.options.language_code)

    @property
    def _acoustic(self) -> AcousticModel:
        return with_frames(self.model)

    @property
    def _network(self) -> tuple[Network, Grammar | None]:
        def compiled() -> tuple[Network, Grammar | None]:
            given: dict[str, Any] = {
                "lists": options.lists,
                "language": options.grammar_language,
                "hotwords": Hotwords(options.hotwords).words,
            }
            return network_for(self._acoustic, self.pronouncer, **given, **options.source)

        options = self.options
        return self.memo.get("network", compiled, self.model)

    @property
    def _spotter(self) -> Spotter:
        def made() -> Spotter:
            return Spotter.of(self._acoustic, self._phrase_pronouncer, phrases)

        phrases = self.options.keywords or self.options.wake
        return self.memo.get("spotter", made, self.model, phrases).at(self.options.sensitivity)

    def _spelled_out(self) -> frozenset[str]:
        """The wake phrases whose words are all in the grammar too."""
        network, grammar = self._network
        words = set(network.words) if grammar else set()
        return frozenset(p for p in self.options.wake if words.issuperset(split_words(p)))

    def _partials(self) -> Partials:
        """The model for English would not know the user's own words."""

        def english() -> English:
            parts = Parts(Options(), load_english_for_partials(), Memo())
            words = frozenset(parts.language.network.words)
            return English(parts.pipeline.frame_transcriber, words)

        options, model = self.options, self._acoustic.lighter
        assert model is not None
        own = self.pipeline.frame_transcriber
        lighter = own.scored_by(lambda columns: model.segment_scorer(columns, "dictation"))
        if options.hotwords or options.source or options.language_code not in (None, ENGLISH):
            return Partials(lighter, None)
        return Partials(lighter, lambda: self.memo.get("english", english))

    def _new_pipeline(self) -> Pipeline:
        options, transcriber = self.options, self.transcriber
        stages = [stage for make in STAGES if (stage := make(options, transcriber))]
        wake = Wake(self._spotter, self._spelled_out()) if options.wake else None
        pipeline = Pipeline(
            self.model, self.model_name, transcriber, stages, wake, options.adapt, options.n_jobs
        )
        closing = [last for close in CLOSING_STAGES if (last := close(options, pipeline))]
        dictates = self._dictates
        partials = self._partials if dictates and getattr(self.model, "lighter", None) else None
        return dataclasses.replace(
            pipeline, closing_stages=closing, dictates=dictates, partials=partials
        )

    def _new_transcriber(self) -> Transcriber:
        options, numbers = self.options, self.options.numbers
        if isinstance(self.model, TextModel):
            return self.model.transcriber(numbers, options.hints)
        if options.keywords:
            pruning = {name: numbers.get(name) for name in Spotter.active_settings}
            return self._spotter.at(options.sensitivity, **pruning)
        transcriber = self._searching(self.language, options.lattices, **numbers)
        if options.labels_speakers and self.model.embedding_scorer:
            return transcriber.scored_by(self.model.embedding_scorer)
        return transcriber

    def _searching(self, language: Language, lattices: bool, **numbers: float) -> FrameTranscriber:
        model, (network, task, scorer) = self._acoustic, language
        settings = model.defaults(task.name).changed(**numbers)
        engine = Engine.of(task.searched_network(network), model.frame_seconds, settings)
        live = LiveCommands if task.must_complete else LiveDictation
        return FrameTranscriber(model, scorer, engine, task, live, lattices)

    def _language(self, network: Network, grammar: Grammar | None, bonus: Bonus) -> Language:
        model, dictate = self._acoustic, None
        if grammar and DICTATION in network.words:
            dictate = self._free_text(grammar, bonus)
        elif self.options.hotwords:
            hotwords = Hotwords(self.options.hotwords)
            network = boosted(network, hotwords, bonus, model, self.pronouncer)
        task = Commands(grammar, network, model, dictate) if grammar else Dictation(model)
        scorer = task.scorer(lambda columns: model.segment_scorer(columns, task.name), network)
        return Language(network, task, scorer)

    def _free_text(self, grammar: Grammar, bonus: Bonus) -> Dictate:
        """Under the model's own n-gram, with its defaults."""
        model = self._acoustic
        if not model.ngram_path and not model.letters:
            raise OptionError(f"{grammar.source}: <DICTATION> needs a model that has an n-gram")
        language = self._language(*network_for(model, self.pronouncer), bonus)
        transcriber = self._searching(language._replace(task=FreeText(model)), lattices=False)

        def dictate(whole: Segment, part: Segment) -> list[Word]:
            words = [*transcriber.decode_within(whole, part).result.words] if len(part) else []
            if words and model.writes_sentences:
                words[-1] = dataclasses.replace(words[-1], word=without_stop(words[-1].word))
            return words

        return dictate
