"""The recogniser that users hold: a model, what may be said, and settings."""

import dataclasses
import logging
import os
import threading
from collections.abc import Callable, Iterable, Sequence, Set
from pathlib import Path
from typing import Any, cast

from harpynet.alignment import aligner
from harpynet.alignment.frames import Frames
from harpynet.audio.channels import channels_of
from harpynet.audio.recording import Recording
from harpynet.cache import fingerprint
from harpynet.catalogue import ENGLISH, OWN_NAMES, Job
from harpynet.corpus.ids import ids_for_paths
from harpynet.dialogue import Crosstalk, dialogue
from harpynet.errors import InputError, OptionError
from harpynet.features.segmenting import Audio, open_audio, segments
from harpynet.features.segments import Segment
from harpynet.files import PathLike
from harpynet.joining import shifted
from harpynet.language.grammar.grammar import Grammar
from harpynet.language.grammar.lists import CheckedLists, GivenLists
from harpynet.language.hotwords import GivenHotwords, Hotwords
from harpynet.language.keywords import Phrases
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models import DefaultModels, Model, known_abilities, load_model, name_of, with_frames
from harpynet.network.network import Network
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.job import JOB_OPTIONS, check_before_loading, check_files, job_of
from harpynet.recognition.language import Language
from harpynet.recognition.numerals import with_numerals
from harpynet.recognition.options import LANGUAGES, Options
from harpynet.recognition.spotter import Spotter
from harpynet.recognition.stream import Stream
from harpynet.recognition.wake import WakeGate
from harpynet.results import Channel, Result
from harpynet.search.engine import Engine
from harpynet.threads import ordered_map
from harpynet.transcriber import TextModel, Transcriber

Progress = Callable[[float], object] | None  # is told the seconds of each further stretch done

logger = logging.getLogger(__name__)


class Recognizer:
    """Turns speech into words. One recogniser serves any number of threads and streams.

    `model` is a name or folder that `load_model` takes, or an AcousticModel. With none, and no
    HARPYNET_MODEL, the job chooses, and Granite is not loaded until it is needed. `device` is where
    a neural one runs. `lexicon` is one or more files of pronunciations to add to the model's.
    At most one of `grammar`, `lm` and `network` says what may be said; with none, it is the model's
    own n-gram. `lists` gives each list of the grammar its values, or the path of a file of them.
    `hotwords` are names and phrases to expect in dictation, or a file of them.
    `keywords` are phrases to spot in any speech instead, or a file of them. With `wake` phrases,
    only what follows one is recognised. A higher `sensitivity`, from 0 to 1, misses fewer of each.
    `language` is as "pt" or "German". Whisper takes a `prompt`: text to read before the audio.
    With `numerals`, "twenty five" is written as 25.
    A number left as None takes its value from the
    `settings` file, or else the default for the kind of model and language. With `adapt`, each
    recording is decoded again, adapted to its speaker. With `lattices`, each utterance's result
    has one. `jobs` threads share a long recording; the default is one a core.
    """

    def __init__(
        self,
        model: PathLike | Model | None = None,
        *,
        device: str = "cpu",
        lexicon: PathLike | Sequence[PathLike] | None = None,
        grammar: PathLike | Grammar | None = None,
        lists: GivenLists | CheckedLists | None = None,
        lm: PathLike | None = None,
        network: PathLike | None = None,
        hotwords: GivenHotwords | None = None,
        keywords: Phrases | None = None,
        wake: Phrases | None = None,
        sensitivity: float | None = None,
        language: str | None = None,
        prompt: str | None = None,
        numerals: bool = False,
        beam: float | None = None,
        max_active: int | None = None,
        lm_weight: float | None = None,
        word_penalty: float | None = None,
        pause_cost: float | None = None,
        length_norm: float | None = None,
        nbest: int | None = None,
        min_confidence: float | None = None,
        settings: PathLike | None = None,
        adapt: bool = False,
        lattices: bool = False,
        jobs: int | None = None,
    ) -> None:
        arguments = {name: value for name, value in locals().items() if name != "self"}
        self._prepare(DefaultModels(), Job())
        self._begin(Options().changed(**arguments), choose=True)
        if jobs is None and self._model and not isinstance(self._model, TextModel):
            jobs = max(self.options.jobs, self._model.batch_size)  # a batch needs as many threads
            self.options: Options = self.options.changed(jobs=jobs)

    def with_options(self, **options: Any) -> "Recognizer":
        """A recogniser like this one but for these arguments. It shares the loaded models, and
        the network too unless a language, lists or a lexicon is among them."""
        changed, other = self.options.changed(**options), self._relative()
        other._begin(changed, bool(options.keys() & JOB_OPTIONS), self, options.keys())
        return other

    def for_job(self, *uses: str) -> "Recognizer":
        """This recogniser with its model settled and loaded, as if the user had named it.
        `uses` are what the job involves beyond the options; see catalogue.py."""
        if self.options.model is not None:
            return self
        job = self._job._replace(involves={*self._job.involves, *uses})
        with self._lock:
            model = self._defaults.load(job, self.options.device)
            if (name := name_of(model)) not in self._settled:
                options, other = dataclasses.replace(self.options, model=name), self._relative()
                if not self._defaults.takes_device(job):
                    options = dataclasses.replace(options, device="cpu")
                if model is self._model:
                    other._assemble(options, model, self._language, transcriber=self._transcriber)
                else:
                    other._assemble(options, model)
                self._settled[name] = other
            return self._settled[name]

    @property
    def model(self) -> Model:
        if not self._is_assembled:
            with self._lock:
                if not self._is_assembled:
                    model = self._defaults.load(self._job, self.options.device)
                    self._assemble(self.options, model)
        return cast(Model, self._model)

    @property
    def model_name(self) -> str | None:
        _ = self.model
        return self._name

    def _relative(self) -> "Recognizer":
        """One that is yet to be assembled."""
        other = object.__new__(type(self))
        other._prepare(self._defaults, self._job)
        return other

    def _prepare(self, defaults: DefaultModels, job: Job) -> None:
        self._defaults, self._job, self._lock = defaults, job, threading.RLock()
        self._settled: dict[str | None, Recognizer] = {}
        self._model: Model | None = None
        self._name: str | None = None
        self._is_assembled = False

    def _begin(
        self,
        options: Options,
        choose: bool,
        like: "Recognizer | None" = None,
        changes: Set[str] = frozenset(),
    ) -> None:
        """Finds the model. If `like` has the same one, what the `changes` leave is shared."""
        self.options, model = options, like and like._model
        if options.model is None:
            if choose:
                self._job = job_of(options, self._defaults)
            if not (model := self._defaults.loaded(self._job, options.device)):
                check_before_loading(options, name := self._defaults.name_for(self._job))
                if known_abilities(name) and not self._job.made_for:
                    check_files(options)
                    return  # it may never dictate
                model = self._defaults.load(self._job, options.device)
        elif not model or changes & {"model", "device"}:
            check_before_loading(options, options.model)
            model = load_model(options.model, options.device)
        if like is None or changes & {"model", "settings"}:
            _warn_of_other_settings(options, model)

        if like is None or not like._is_assembled or model is not like._model:
            self._assemble(options, model)
        elif like._language and changes & {"lexicon", "lists", "keywords", *LANGUAGES}:
            pronouncer = None if "lexicon" in changes else like._language.pronouncer
            self._assemble(options, model, pronouncer=pronouncer)
        elif changes <= {"jobs", "adapt", "numerals"}:
            self._assemble(options, model, like._language, transcriber=like._transcriber)
        else:
            self._assemble(options, model, like._language)

    def _assemble(
        self,
        options: Options,
        model: Model,
        language: Language | None = None,
        pronouncer: Pronouncer | None = None,
        transcriber: Transcriber | None = None,
    ) -> None:
        """Makes the parts that are not given."""
        self.options, self._model = options.fitted_to(model), model
        named = options.model
        self._name = os.fspath(named) if isinstance(named, str | os.PathLike) else name_of(model)
        self._numbers = {**self.options.saved, **self.options.numbers}
        self._hotwords = Hotwords(options.hotwords)
        self._language, self._transcriber = language, transcriber
        if isinstance(model, TextModel):
            self._transcriber = transcriber or model.transcriber(self._numbers, options.hints)
            self._is_assembled = True
            return
        self._language = language or Language(model, options, pronouncer)
        if phrases := options.keywords or options.wake:
            self._spotter = self._language.spotter(phrases).at(options.sensitivity)
        if options.keywords:
            pruning = {name: self._numbers.get(name) for name in Spotter.active_settings}
            self._transcriber = self._spotter.at(options.sensitivity, **pruning)
        self._is_assembled = True
        wants_rejection = options.numbers.get("min_confidence") and not transcriber
        if wants_rejection and "min_confidence" not in self.transcriber.active_settings:
            logger.warning("min-confidence rejects only under a grammar, and there is none")

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float = 0.0,
        end: float | None = None,
        progress: Progress = None,
        on_utterance: Callable[[Result], object] | None = None,
    ) -> Result:
        """Recognise a file (a path, "-" or an open binary file), or samples at `sample_rate`.

        `channel` counts from 1; without it, the channels are mixed, and with "each" they are
        decoded apart, as a dialogue. `start` and `end` choose a stretch of a file, in seconds.
        `track` is a video's sound track, from 1. Audio that cannot be read raises InputError.
        `on_utterance` is given each utterance as soon as it is decoded.
        """
        part: dict[str, Any] = {"start": start, "end": end, "track": track}
        if channel == "each":
            return self._transcribe_each(audio, sample_rate, on_utterance, progress, part)
        with open_audio(audio, self.model.front_end, sample_rate, channel, **part) as recording:
            transcriber, parts = self._for_one_recording(), self.segments(recording)
            if self.options.adapt:
                transcriber = self.frame_transcriber.adapted(parts := list(parts))
            utterances, reported = [], 0.0
            jobs = 1 if self.options.wake else self.options.jobs
            for results in ordered_map(transcriber.transcribe, parts, jobs):
                results = [*map(self.written, results)]
                utterances += results
                if on_utterance:
                    for utterance in results:
                        on_utterance(shifted(utterance, start))
                if progress:
                    progress(recording.duration - reported)
                    reported = recording.duration
            result = transcriber.join(utterances, recording.duration)
            return self._labelled(shifted(result, start), audio, recording.warnings)

    def _transcribe_each(
        self,
        audio: Audio,
        sample_rate: int | None,
        on_utterance: Callable[[Result], object] | None,
        progress: Progress,
        part: dict[str, Any],
    ) -> Result:
        def tell(utterance: Result) -> None:
            if on_utterance and (own := crosstalk.own(utterance, n)):
                on_utterance(dataclasses.replace(own, channel=n))

        results: list[Result] = []
        front_end = self.model.front_end
        options: dict[str, Any] = {**part, "progress": progress, "on_utterance": tell}
        with channels_of(audio, part["track"]) as (source, channels):
            blocks = (
                open_audio(source, front_end, sample_rate, n, **part).blocks() for n in channels
            )
            crosstalk = Crosstalk(blocks, front_end.sample_rate, part["start"])
            for n in channels:
                results.append(self.transcribe(source, sample_rate, channel=n, **options))
        merged = dialogue(results, self.transcriber.settings.nbest, crosstalk)
        return self._labelled(merged, audio, ())

    def align(
        self,
        audio: Audio,
        text: str,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        track: int | None = None,
        start: float = 0.0,
        end: float | None = None,
        progress: Progress = None,
    ) -> Result:
        """Find the times of the words and phones of `text`: plain text, a script, SRT or WebVTT.

        It may lack some of the speech, and hold passages that nobody says; the result lists both.
        """
        if not isinstance(text, str):
            raise OptionError(f"text must be the words as one string, not {type(text).__name__}")
        if self.options.model is None:
            part: dict[str, Any] = {"channel": channel, "track": track, "start": start, "end": end}
            return self.for_job("align").align(audio, text, sample_rate, progress=progress, **part)
        front_end = with_frames(self.model).front_end
        with open_audio(audio, front_end, sample_rate, channel, start, end, track) as recording:
            transcript = self.transcript(text)
            parts = segments(recording, front_end, transcript.cutting)
            with Frames(with_frames(self.model), parts) as frames:
                try:
                    result = transcript.align(
                        frames, recording.duration, progress, self.options.jobs
                    )
                except InputError as error:
                    raise InputError(f"{recording.name}: {error}") from None
            return self._labelled(shifted(result, start), audio, recording.warnings)

    def stream(self, sample_rate: int = 16000, *, channel: int | None = None) -> Stream:
        """Begin recognising live audio."""
        if self.options.adapt:
            raise OptionError("adapting takes a second pass, which live audio cannot wait for")
        front_end, transcriber = self.model.front_end, self._for_one_recording()
        return Stream(transcriber, front_end, sample_rate, channel, self.written)

    @property
    def network(self) -> Network:
        return self._frame_language.expecting(self._hotwords, self._numbers).network

    # The rest is for the package's own use.

    @property
    def transcriber(self) -> Transcriber:
        with self._lock:
            _ = self.model
            if self._transcriber is None:
                model, (network, task, scorer) = (
                    with_frames(self.model),
                    self._frame_language.expecting(self._hotwords, self._numbers),
                )
                settings = model.defaults(task.name).changed(**self._numbers)
                engine = Engine.of(task.searched_network(network), model.frame_seconds, settings)
                self._transcriber = FrameTranscriber(
                    model, scorer, engine, task, self.options.lattices
                )
            return self._transcriber

    @property
    def frame_transcriber(self) -> FrameTranscriber:
        with_frames(self.model)
        if self.options.keywords or self.options.wake:
            raise OptionError(
                "keywords and --wake go only with recordings that are transcribed or listened to"
            )
        return cast(FrameTranscriber, self.transcriber)

    def _for_one_recording(self) -> Transcriber:
        return WakeGate(self._spotter, self.transcriber) if self.options.wake else self.transcriber

    @property
    def fingerprint(self) -> str:
        """Changes with the options, and with the contents of the files that they name."""
        if self.options.model is None:
            return self.for_job().fingerprint
        sources = [
            self.network.grammar if name == "grammar" else fingerprint(source)
            for name, source in self.options.source.items()
            if name == "grammar" or Path(source).is_file()
        ]
        lexicons = self._language and self._language.pronouncer.key
        return repr((self.options.portable(), lexicons, sources))

    def written(self, result: Result) -> Result:
        """The result as the user asked for it to be written."""
        result = dataclasses.replace(result, model=self.model_name)
        result, options = self._hotwords.respelled(result), self.options
        if not options.numerals:
            return result
        return with_numerals(result, options.language_code or ENGLISH, options.hotwords)

    def segments(self, recording: Recording) -> Iterable[Segment]:
        return segments(recording, self.model.front_end, self.transcriber.cutting())

    def transcript(self, text: str) -> aligner.Transcript:
        language = self._frame_language
        settings = language.model.defaults("transcript").changed(**self._numbers)
        return aligner.Transcript(text, language.pronouncer, settings)

    def adapted_to(self, segments: Iterable[Segment]) -> "Recognizer":
        """A recogniser that is adapted once and for all to the speaker of these segments."""
        other, adapted = self._relative(), self.frame_transcriber.adapted(segments)
        options = self.for_job().options.changed(adapt=False)
        other._assemble(options, self.model, self._language, transcriber=adapted)
        return other

    @property
    def _frame_language(self) -> Language:
        with_frames(self.model)
        return cast(Language, self._language)

    def _labelled(self, result: Result, audio: Audio, warnings: Sequence[str]) -> Result:
        path = os.fspath(audio) if isinstance(audio, str | os.PathLike) else None
        return dataclasses.replace(
            result,
            id=ids_for_paths([str(path)])[0] if path else "",
            path=path,
            model=self.model_name,
            warnings=(*warnings, *result.warnings),
        )


def _warn_of_other_settings(options: Options, model: Model) -> None:
    """Each model's costs have a scale of their own."""
    names = options.saved_for, name_of(model)
    if all(name in OWN_NAMES for name in names) and len(set(names)) > 1:
        logger.warning("%s: was tuned for %s, and may not suit %s", options.settings, *names)
