"""The recogniser that users hold: a model, what may be said, and settings."""

import copy
import dataclasses
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from harpynet.acoustic.ctc import CtcModel
from harpynet.acoustic.gmm import GmmModel
from harpynet.acoustic.models import STOCK_MODEL, FrameModel, Model, load_model, pronouncer_of
from harpynet.audio.recording import Recording
from harpynet.cache import fingerprint
from harpynet.errors import InputError, OptionError
from harpynet.features.segments import Segment
from harpynet.files import PathLike
from harpynet.network.network import Network
from harpynet.network.sources import network_for
from harpynet.recognition import aligner
from harpynet.recognition.ctc_transcriber import CtcTranscriber
from harpynet.recognition.engine import Engine
from harpynet.recognition.joining import shifted
from harpynet.recognition.reading import Audio, open_audio, segments
from harpynet.recognition.refusals import NO_NETWORK, refuse_unfit
from harpynet.recognition.settings import DEFAULTS, read_settings
from harpynet.recognition.stream import Stream
from harpynet.recognition.transcriber import Transcriber
from harpynet.recognition.whisper_transcriber import WhisperTranscriber
from harpynet.results import Result
from harpynet.text.words import split_words
from harpynet.threads import count_jobs, ordered_map

Progress = Callable[[float], object] | None  # is told the seconds of each further stretch done

# Dictation mixes fewer Gaussians: it has many more senones to score, and loses nothing by it.
GAUSSIAN_BEAMS = {"ngram": 3.0, "grammar": 5.0}

logger = logging.getLogger(__name__)


class Recognizer:
    """Turns speech into words. One recogniser serves any number of threads and streams.

    `model` is "en-us", a model's folder or a Hugging Face name, and `device` is where a neural
    one runs. `lexicon` is one or more files of pronunciations to add to the model's.
    At most one of `grammar`, `lm` and `network` says what may be said;
    with none, it is the model's own n-gram. A number left as None takes its value from the
    `settings` file, or else the default for the kind of model and language. With `adapt`, each
    recording is decoded again, adapted to its speaker. With `lattices`, each utterance's result
    has one. `jobs` threads share a long recording; the default is one a core.
    """

    def __init__(
        self,
        model: PathLike | Model = STOCK_MODEL,
        *,
        device: str = "cpu",
        lexicon: PathLike | Sequence[PathLike] | None = None,
        grammar: PathLike | None = None,
        lm: PathLike | None = None,
        network: PathLike | None = None,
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
        self._language = {"grammar": grammar, "lm": lm, "network": network}
        if len(given := [name for name, path in self._language.items() if path is not None]) > 1:
            raise OptionError(f"{' and '.join(given)} each say what may be said; give only one")
        for name in given:
            _check_path(name, self._language[name])
        listed = lexicon if isinstance(lexicon, list | tuple) else [lexicon] * bool(lexicon)
        lexicons = [_check_path("lexicon", path) for path in listed]
        if network is not None and lexicon:
            raise OptionError("a network has its pronunciations; give the lexicon when compiling")
        numbers = {
            "beam": beam,
            "max_active": max_active,
            "lm_weight": lm_weight,
            "word_penalty": word_penalty,
            "pause_cost": pause_cost,
            "length_norm": length_norm,
            "nbest": nbest,
            "min_confidence": min_confidence,
        }
        saved = {} if settings is None else read_settings(_check_path("settings", settings))
        DEFAULTS["gmm", "ngram"].changed(**numbers)  # a wrong call need not wait for the model
        self.jobs = count_jobs(jobs)
        if hasattr(model, "front_end"):
            self._model = cast(Model, model)
        else:
            path = _check_path("model", model)
            self._model, model = load_model(path, device), _anywhere(path)
        kind = _kind_of(self._model)
        if kind == "ctc":
            saved.pop("pause_cost", None)  # `tune` saves every weight
        # What makes an equal recogniser in another process, whatever its working directory.
        self.options: dict[str, Any] = {
            **{name: path and _anywhere(path) for name, path in self._language.items()},
            **saved,
            **{name: value for name, value in numbers.items() if value is not None},
            "model": model,
            "device": device,
            "lexicon": tuple(map(_anywhere, lexicons)),
            "adapt": adapt,
            "lattices": lattices,
        }
        refuse_unfit(kind, saved, settings)
        refuse_unfit(kind, self.options)
        self._settings = {
            language: defaults.changed(**saved).changed(**numbers)
            for (its_kind, language), defaults in DEFAULTS.items()
            if its_kind == kind
        }
        self._lock = threading.Lock()
        self._ready: list[Transcriber] = []  # shared with copies
        self.whisper: WhisperTranscriber | None = None  # in place of a transcriber
        if not isinstance(self._model, FrameModel):
            self.whisper = WhisperTranscriber(self._model, self._settings["text"])
            return
        self._pronouncer = pronouncer_of(self._model, [Path(path) for path in lexicons])
        # A faulty file is reported now. The model's own n-gram can wait: aligning needs none.
        if given:
            _ = self.transcriber
        elif lexicons:
            _ = self._pronouncer.key  # refuses a pipe, before reading would use it up
            self._pronouncer.knows("")
        if min_confidence and not self.transcriber.grammar:
            logger.warning("min-confidence rejects only under a grammar, and there is none")

    @property
    def network(self) -> Network:
        return self.transcriber.engine.network

    @property
    def fingerprint(self) -> str:
        """Changes with the options, and with the contents of the files that they name."""
        files = [path for path in self._language.values() if path and Path(path).is_file()]
        lexicons = None if self.whisper else self._pronouncer.key
        return repr((self.options, lexicons, [*map(fingerprint, files)]))

    def with_jobs(self, jobs: int) -> "Recognizer":
        """The same recogniser, spreading each recording over another number of threads."""
        twin = copy.copy(self)
        twin.jobs = count_jobs(jobs)
        return twin

    def adapted_to(self, recordings: Iterable[Recording]) -> "Recognizer":
        """The same recogniser, adapted once and for all to the speaker of these recordings."""
        from harpynet.recognition.adapting import adapted

        refuse_unfit(_kind_of(self._model), {"adapt": True})
        twin = copy.copy(self)
        parts = (part for recording in recordings for part in self._segments(recording))
        twin._ready = [adapted(self.transcriber, parts)]
        twin.options = {**self.options, "adapt": False}
        return twin

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        start: float = 0.0,
        end: float | None = None,
        progress: Progress = None,
    ) -> Result:
        """Recognise a file (a path, "-" or an open binary file), or samples at `sample_rate`.

        `channel` counts from 1; without it, the channels are mixed. `start` and `end` choose a
        stretch of a file, in seconds. Audio that cannot be read raises InputError.
        """
        with open_audio(
            audio, self._model.front_end, sample_rate, channel, start, end
        ) as recording:
            transcriber, heard, reported = self._hearer, [], 0.0
            parts: Iterable[Segment] = self._segments(recording)
            if self.options["adapt"]:
                from harpynet.recognition.adapting import adapted

                transcriber = adapted(self.transcriber, parts := list(parts))
            for utterances in ordered_map(transcriber.hear, parts, self.jobs):
                heard += [utterance.result for utterance in utterances]
                if progress:
                    progress(recording.duration - reported)
                    reported = recording.duration
            result = transcriber.joined(heard, recording.duration)
            return _labelled(shifted(result, start), audio, recording)

    def align(
        self,
        audio: Audio,
        text: str,
        sample_rate: int | None = None,
        *,
        channel: int | None = None,
        start: float = 0.0,
        end: float | None = None,
        progress: Progress = None,
    ) -> Result:
        """Find the times of the words and phones of `text`, which is what the audio says."""
        if not isinstance(text, str):
            raise OptionError(f"text must be the words as one string, not {type(text).__name__}")
        front_end = self._frame_model.front_end
        with open_audio(audio, front_end, sample_rate, channel, start, end) as recording:
            parts = list(segments(recording, front_end, aligner.CLOSING_PAUSE))
            try:
                result = self.align_segments(parts, text, recording.duration, progress)
            except InputError as error:
                raise InputError(f"{recording.name}: {error}") from None
            return _labelled(shifted(result, start), audio, recording)

    def align_segments(
        self, parts: Sequence[Segment], text: str, duration: float, progress: Progress = None
    ) -> Result:
        """For the package's own use."""
        model, settings, words = self._frame_model, self._settings["transcript"], split_words(text)
        return aligner.align(
            model, self._pronouncer, settings, parts, words, duration, progress, self.jobs
        )

    def stream(self, sample_rate: int = 16000, *, channel: int | None = None) -> Stream:
        """Begin recognising live audio."""
        if self.options["adapt"]:
            raise OptionError("adapting takes a second pass, which live audio cannot wait for")
        return Stream(self._hearer, sample_rate, channel)

    def _segments(self, recording: Recording) -> Iterator[Segment]:
        return segments(recording, self._model.front_end, self._hearer.closing_pause)

    @property
    def _hearer(self) -> Transcriber | WhisperTranscriber:
        return self.whisper or self.transcriber

    @property
    def _frame_model(self) -> FrameModel:
        if not isinstance(self._model, FrameModel):
            raise OptionError(f"this needs a search through a network: {NO_NETWORK}")
        return self._model

    @property
    def transcriber(self) -> Transcriber:
        """The parts that decode one utterance. For the package's own use."""
        with self._lock:
            if not self._ready:
                model = self._frame_model
                network, grammar = network_for(model, self._pronouncer, **self._language)
                language = "grammar" if grammar else "ngram"
                scorer = model.scorer(network.columns, GAUSSIAN_BEAMS[language])
                engine = Engine(network, scorer, self._settings[language])
                parts = engine, grammar, self.options["lattices"]
                self._ready.append(
                    CtcTranscriber(model, *parts)
                    if isinstance(model, CtcModel)
                    else Transcriber(model, *parts)
                )
            return self._ready[0]


def _check_path(name: str, path: Any) -> PathLike:
    if not isinstance(path, str | os.PathLike) or path == "":
        raise OptionError(f"{name} must be a path, not {path!r:.60}")
    return path


def _kind_of(model: object) -> str:
    if isinstance(model, GmmModel):
        return "gmm"
    return "ctc" if isinstance(model, CtcModel) else "whisper"


def _anywhere(path: PathLike) -> str:
    """A name that is no file, such as a stock model's, stays as it is."""
    return str(Path(path).absolute() if path != STOCK_MODEL and Path(path).exists() else path)


def _labelled(result: Result, audio: Audio, recording: Recording) -> Result:
    path = os.fspath(audio) if isinstance(audio, str | os.PathLike) else None
    return dataclasses.replace(
        result,
        id=Path(path).stem if path else "",
        path=path,
        warnings=(*recording.warnings, *result.warnings),
    )
