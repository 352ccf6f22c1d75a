"""The recogniser that users hold. It settles which model does a job, and hands the work on."""

import copy
import dataclasses
import logging
from collections.abc import Collection
from typing import Any, Self

from harpynet.errors import OptionError
from harpynet.models.catalogue import OWN_NAMES, Job
from harpynet.models.registry import DefaultModels, Model, known_abilities, load_model, name_of
from harpynet.network.network import Network
from harpynet.recognition.job import check_before_loading, check_files, job_of
from harpynet.recognition.live.stream import Stream
from harpynet.recognition.options import Options
from harpynet.recognition.parts import Memo, Parts
from harpynet.recognition.pipeline import OnUtterance
from harpynet.results.result import Channel, Progress, Result
from harpynet.segmentation.segmenter import Audio
from harpynet.storage.files import PathLike

logger = logging.getLogger(__name__)


class Recognizer:
    """Turns speech into words. One recogniser serves any number of threads and streams.

    `model` is a name or folder that `load_model` takes, or an AcousticModel. With none, and no
    HARPYNET_MODEL, the job chooses, and Granite is not loaded until it is needed. The `options`
    are those of the command line, such as `grammar`, `hotwords`, `language`, `beam` and `jobs`;
    `Options` describes each. A number that is not given takes its value from the `settings` file,
    or else the default for the model and the task.
    """

    def __init__(self, model: PathLike | Model | None = None, **options: Any) -> None:
        self._models, self._memo = DefaultModels(), Memo()
        self.options = Options().changed(model=model, **options)
        self.arguments = options  # as they were given, with the names of files, for reports
        self._check({"model", *options})

    def with_options(self, **options: Any) -> Self:
        """A recogniser like this one but for these arguments. It shares the loaded models, and
        the network too unless a language, lists or a lexicon is among them."""
        other = copy.copy(self)
        other.options, other._memo = self.options.changed(**options), self._memo.after(options)
        other.arguments = self.arguments | options
        if self.options.lists and options.get("lists"):  # a new list joins the old ones
            other.arguments["lists"] = dict(self.arguments["lists"]) | dict(options["lists"])
        other._check(options)
        return other

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        *,
        channel: Channel = None,
        track: int | None = None,
        start: float = 0.0,
        end: float | None = None,
        progress: Progress | None = None,
        on_utterance: OnUtterance = None,
    ) -> Result:
        """Recognise a file (a path, "-" or an open binary file), or samples at `sample_rate`.

        `channel` counts from 1; without it, the channels are mixed, and with "each" they are
        decoded apart, as a dialogue. `start` and `end` choose a stretch of a file, in seconds.
        `track` is a video's sound track, from 1. Audio that cannot be read raises InputError.
        `on_utterance` is given each utterance as soon as it is decoded.
        """
        part: dict[str, Any] = {"channel": channel, "track": track, "start": start, "end": end}
        return self.parts.pipeline.transcribe(audio, sample_rate, progress, on_utterance, **part)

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
        progress: Progress | None = None,
    ) -> Result:
        """Find the times of the words and phones of `text`: plain text, a script, SRT or WebVTT.

        It may lack some of the speech, and hold passages that nobody says; the result lists both.
        """
        if not isinstance(text, str):
            raise OptionError(f"text must be the words as one string, not {type(text).__name__}")
        part: dict[str, Any] = {"channel": channel, "track": track, "start": start, "end": end}
        return self.for_job("align").parts.align(audio, text, sample_rate, progress, **part)

    def stream(self, sample_rate: int = 16000, *, channel: int | None = None) -> Stream:
        """Begin recognising live audio."""
        if self.options.adapt:
            raise OptionError("adapting takes a second pass, which live audio cannot wait for")
        if self.options.labels_speakers:
            raise OptionError("speakers are told apart in a whole recording, and not in live audio")
        return Stream(self.parts.pipeline, sample_rate, channel)

    @property
    def model(self) -> Model:
        if (model := self.options.model) is None:
            return self._models.load(self._job, self.options.device)
        return self._memo.get("model", lambda: load_model(model, self.options.device))

    @property
    def network(self) -> Network:
        return self.parts.language.network

    @property
    def parts(self) -> Parts:
        """What the package's tools build on."""
        model = self.model
        return self._memo.get(
            "parts", lambda: Parts(self.options.fitted_to(model), model, self._memo)
        )

    def for_job(self, *uses: str) -> Self:
        """With its model settled and loaded, as if the user had named it. `uses` are what the job
        involves beyond the options; see models/catalogue.py."""
        if self.options.model is not None:
            return self
        job = self._job._replace(involves={*self._job.involves, *uses})
        model = self._models.load(job, self.options.device)
        device = self.options.device if self._models.takes_device(job) else "cpu"
        other = copy.copy(self)
        other.options = dataclasses.replace(self.options, model=model, device=device)
        other._memo = self._memo.after(["model"])
        return other

    @property
    def _job(self) -> Job:
        return self._memo.get("job", lambda: job_of(self.options, self._models))

    def _check(self, changed: Collection[str]) -> None:
        """Reports a faulty option or file now, and before any download."""
        options = self.options
        if options.model is not None:
            check_before_loading(options, options.model)
        elif not self._models.loaded(self._job, options.device):
            check_before_loading(options, name := self._models.name_for(self._job))
            if known_abilities(name) and not self._job.made_for:
                check_files(options)
                return  # it may never dictate
        self.parts.check()

        names = options.saved_for, name_of(self.model)
        is_tuned_for_another = all(name in OWN_NAMES for name in names) and len(set(names)) > 1
        if is_tuned_for_another and ("model" in changed or "settings" in changed):
            logger.warning("%s: was tuned for %s, and may not suit %s", options.settings, *names)
        wants_rejection = options.min_confidence and "min_confidence" in changed
        if wants_rejection and "min_confidence" not in self.parts.transcriber.active_settings:
            logger.warning("min-confidence rejects only under a grammar, and there is none")


def as_recognizer(given: Recognizer | PathLike | Model | None) -> Recognizer:
    """For a function that takes a model in place of a recogniser, or nothing for the default."""
    return given if isinstance(given, Recognizer) else Recognizer(given)
