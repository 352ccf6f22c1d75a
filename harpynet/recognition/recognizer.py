"""The recogniser that users hold: a model, what may be said, and settings."""

import dataclasses
import logging
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

from harpynet.alignment import aligner
from harpynet.alignment.frames import Frames
from harpynet.audio.channels import channels_of
from harpynet.audio.recording import Recording
from harpynet.bundled import BUNDLED_MODEL
from harpynet.cache import fingerprint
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
from harpynet.models import Model, load_model, with_frames
from harpynet.network.network import Network
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.language import Language
from harpynet.recognition.numerals import with_numerals
from harpynet.recognition.options import LANGUAGES, Options
from harpynet.recognition.spotter import Spotter
from harpynet.recognition.stream import Stream
from harpynet.recognition.wake import Wakeful
from harpynet.results import Channel, Result
from harpynet.search.engine import Engine
from harpynet.threads import ordered_map
from harpynet.transcriber import TextModel, Transcriber

Progress = Callable[[float], object] | None  # is told the seconds of each further stretch done

logger = logging.getLogger(__name__)


class Recognizer:
    """Turns speech into words. One recogniser serves any number of threads and streams.

    `model` is a name or folder that `load_model` takes, or an AcousticModel, and `device` is where
    a neural one runs. `lexicon` is one or more files of pronunciations to add to the model's.
    At most one of `grammar`, `lm` and `network` says what may be said; with none, it is the model's
    own n-gram. `lists` gives each list of the grammar its values, or the path of a file of them.
    `hotwords` are names and phrases to expect in dictation, or a file of them.
    `keywords` are phrases to spot in any speech instead, or a file of them. With `wake` phrases,
    only what follows one is recognised. A higher `sensitivity`, from 0 to 1, misses fewer of each.
    Whisper takes a `language`, such as "pt", and a `prompt`: text that it reads before the audio.
    With `numerals`, "twenty five" is written as 25.
    A number left as None takes its value from the
    `settings` file, or else the default for the kind of model and language. With `adapt`, each
    recording is decoded again, adapted to its speaker. With `lattices`, each utterance's result
    has one. `jobs` threads share a long recording; the default is one a core.
    """

    def __init__(
        self,
        model: PathLike | Model = BUNDLED_MODEL,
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
        self.options: Options
        self._assemble(Options().changed(**arguments))
        if jobs is None and not isinstance(self.model, TextModel):  # a batch needs as many threads
            self.options = self.options.changed(jobs=max(self.options.jobs, self.model.batch_size))

    def with_options(self, **options: Any) -> "Recognizer":
        """A recogniser like this one but for these arguments. It shares the loaded model, and
        the network too unless a language, lists or a lexicon is among them."""
        changed, other = self.options.changed(**options), object.__new__(type(self))
        if options.keys() & {"model", "device"}:
            other._assemble(changed)
        elif self._language and options.keys() & {"lexicon", "lists", "keywords", *LANGUAGES}:
            pronouncer = None if "lexicon" in options else self._language.pronouncer
            other._assemble(changed, self.model, pronouncer=pronouncer)
        elif options.keys() <= {"jobs", "adapt", "numerals"}:
            other._assemble(changed, self.model, self._language, transcriber=self._transcriber)
        else:
            other._assemble(changed, self.model, self._language)
        return other

    def with_jobs(self, jobs: int) -> "Recognizer":
        return self.with_options(jobs=jobs)

    def _assemble(
        self,
        options: Options,
        model: Model | None = None,
        language: Language | None = None,
        pronouncer: Pronouncer | None = None,
        transcriber: Transcriber | None = None,
    ) -> None:
        """Makes the parts that are not given."""
        model = model or load_model(options.model, options.device)
        self.model, self.options = model, options.fitted_to(model)
        self._numbers = {**self.options.saved, **self.options.numbers}
        self._hotwords = Hotwords(options.hotwords)
        self._lock, self._language, self._transcriber = threading.Lock(), language, transcriber
        if isinstance(model, TextModel):
            self._transcriber = transcriber or model.transcriber(self._numbers, options.hints)
            return
        self._language = language or Language(model, options, pronouncer)
        if phrases := options.keywords or options.wake:
            self._spotter = self._language.spotter(phrases).at(options.sensitivity)
        if options.keywords:
            pruning = {name: self._numbers.get(name) for name in Spotter.active_settings}
            self._transcriber = self._spotter.at(options.sensitivity, **pruning)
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
            return _labelled(shifted(result, start), audio, recording.warnings)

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
        return _labelled(dialogue(results, self.transcriber.settings.nbest, crosstalk), audio, ())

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
        front_end = with_frames(self.model).front_end
        with open_audio(audio, front_end, sample_rate, channel, start, end, track) as recording:
            transcript = self.transcript(text)
            parts = segments(recording, front_end, transcript.closing_pause)
            with Frames(with_frames(self.model), parts) as frames:
                try:
                    result = transcript.align(
                        frames, recording.duration, progress, self.options.jobs
                    )
                except InputError as error:
                    raise InputError(f"{recording.name}: {error}") from None
            return _labelled(shifted(result, start), audio, recording.warnings)

    def stream(self, sample_rate: int = 16000, *, channel: int | None = None) -> Stream:
        """Begin recognising live audio."""
        if self.options.adapt:
            raise OptionError("adapting takes a second pass, which live audio cannot wait for")
        transcriber, front_end = self._for_one_recording(), self.model.front_end
        return Stream(
            transcriber, front_end, sample_rate, channel, self.written, self._is_unhurried
        )

    @property
    def network(self) -> Network:
        return self._frame_language.expecting(self._hotwords, self._numbers).network

    # The rest is for the package's own use.

    @property
    def transcriber(self) -> Transcriber:
        with self._lock:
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
        return Wakeful(self._spotter, self.transcriber) if self.options.wake else self.transcriber

    @property
    def fingerprint(self) -> str:
        """Changes with the options, and with the contents of the files that they name."""
        sources = [
            self.network.grammar if name == "grammar" else fingerprint(source)
            for name, source in self.options.source.items()
            if name == "grammar" or Path(source).is_file()
        ]
        lexicons = self._language and self._language.pronouncer.key
        return repr((self.options.portable(), lexicons, sources))

    def written(self, result: Result) -> Result:
        """The result as the user asked for it to be written."""
        result, options = self._hotwords.respelled(result), self.options
        if not options.numerals:
            return result
        return with_numerals(result, options.language_of_numerals, options.hotwords)

    def segments(self, recording: Recording) -> Iterable[Segment]:
        pause = self.transcriber.closing_pause()
        return segments(recording, self.model.front_end, pause, self._is_unhurried)

    @property
    def _is_unhurried(self) -> bool:
        """Free text that is cut from its command would match nothing."""
        return self._language is not None and self._language.has_free_text

    def transcript(self, text: str) -> aligner.Transcript:
        language = self._frame_language
        settings = language.model.defaults("transcript").changed(**self._numbers)
        return aligner.Transcript(text, language.pronouncer, settings)

    def adapted_to(self, segments: Iterable[Segment]) -> "Recognizer":
        """A recogniser that is adapted once and for all to the speaker of these segments."""
        other, adapted = object.__new__(type(self)), self.frame_transcriber.adapted(segments)
        options = self.options.changed(adapt=False)
        other._assemble(options, self.model, self._language, transcriber=adapted)
        return other

    @property
    def _frame_language(self) -> Language:
        with_frames(self.model)
        return cast(Language, self._language)


def _labelled(result: Result, audio: Audio, warnings: Sequence[str]) -> Result:
    path = os.fspath(audio) if isinstance(audio, str | os.PathLike) else None
    return dataclasses.replace(
        result,
        id=ids_for_paths([str(path)])[0] if path else "",
        path=path,
        warnings=(*warnings, *result.warnings),
    )
