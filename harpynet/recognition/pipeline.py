"""The one way from a recording to a result. Files, streams, archives, `explain`, `tune` and
`trace` all take it, and so give the same words.

    recording ─▶ segments ─▶ transcriber ─▶ utterances ─▶ stages ─▶ joined result
    archive ──────┘
"""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from harpynet.audio.recording import channels_of
from harpynet.corpus.utterance import ids_for_paths
from harpynet.errors import OptionError
from harpynet.models.costs import PrecomputedScorer
from harpynet.models.registry import Model, with_frames
from harpynet.models.transcriber import Transcriber
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.live.partials import Partials
from harpynet.recognition.tasks import DecodedUtterance
from harpynet.recognition.wake_gate import Wake, WakeGate
from harpynet.results.dialogue import Crosstalk, dialogue
from harpynet.results.joining import shifted
from harpynet.results.result import Progress, Result, heard_on
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segmenter import Audio, open_audio, segments
from harpynet.segmentation.segments import Segment
from harpynet.threads import ordered_map

# Rewrites an utterance's result, given the last one before it that had words.
Stage = Callable[[Result, Result | None], Result]
ClosingStage = Callable[[Result], Result]  # rewrites a whole recording's
OnUtterance = Callable[[Result], object] | None
Transcribe = Callable[[Segment], list[Result]]


class Length(Protocol):
    """A recording's, which is complete once its last segment has been taken."""

    @property
    def duration(self) -> float: ...

    @property
    def warnings(self) -> Sequence[str]: ...


class KnownLength(NamedTuple):
    duration: float
    warnings: Sequence[str] = ()


class Source(NamedTuple):
    """A recording, cut into segments."""

    segments: Iterable[Segment]
    length: Length
    start: float = 0.0  # the time in its file at which it begins
    is_scored: bool = False  # the segments hold costs

    def held(self) -> "Source":
        """Read into memory, so that it can be decoded again and again."""
        parts = list(self.segments)
        length = KnownLength(self.length.duration, tuple(self.length.warnings))
        return self._replace(segments=parts, length=length)


@dataclass(frozen=True)
class Pipeline:
    """It never changes, so any number of threads and streams may share it."""

    model: Model
    model_name: str | None
    transcriber: Transcriber
    stages: Sequence[Stage] = ()
    wake: Wake | None = None  # only what follows its phrases is transcribed
    adapts: bool = False  # each recording is decoded again, adapted to its speaker
    jobs: int = 1
    closing_stages: Sequence[ClosingStage] = ()
    # Makes `transcribe` keep its results, and give those that an interrupted run kept.
    journalled: Callable[[Transcribe], Transcribe] | None = None
    dictates: bool = False  # any words may come, so live speech may be cut between any two
    partials: Callable[[], Partials] | None = None  # gives a stream its partial words

    @property
    def cutting(self) -> Cutting:
        return self.transcriber.cutting()

    @contextlib.contextmanager
    def open(self, audio: Audio, sample_rate: int | None = None, **part: Any) -> Iterator[Source]:
        """`part` may have a channel, a track, a start and an end."""
        front_end = self.model.front_end
        with open_audio(audio, front_end, sample_rate, **part) as recording:
            parts = segments(recording.blocks(), front_end, self.cutting)
            yield Source(parts, recording, part.get("start", 0.0))

    def run(
        self,
        source: Source,
        progress: Progress | None = None,
        on_utterance: OnUtterance = None,
        transcribe: Transcribe | None = None,
    ) -> Result:
        """A tool that must see inside each search gives its own way to `transcribe` a segment."""
        if self.adapts:
            source = source.held()
            return self.adapted(source.segments).run(source, progress, on_utterance, transcribe)
        run, reported = Run(self._for_costs() if source.is_scored else self), 0.0
        work, jobs = transcribe or run.transcriber.transcribe, self.jobs
        if self.wake:
            jobs = 1  # the gate must see every segment, and in order
        elif self.journalled:
            work = self.journalled(work)
        for end, results in ordered_map(lambda one: (one.end, work(one)), source.segments, jobs):
            for utterance in run.add(results):
                if on_utterance:
                    on_utterance(shifted(utterance, source.start))
            if progress:  # reading runs ahead of decoding
                done = min(end * self.model.frame_seconds, source.length.duration)
                progress(done - reported)
                reported = done
        if progress and source.length.duration > reported:
            progress(source.length.duration - reported)
        return shifted(self.closed(run.result(source.length)), source.start)

    def closed(self, result: Result) -> Result:
        for stage in self.closing_stages:
            result = stage(result)
        return result

    def searched(self, source: Source) -> tuple[Result, list[DecodedUtterance]]:
        """The result, and the costs and the search of each utterance in it."""

        def transcribe(segment: Segment) -> list[Result]:
            found.extend(utterances := transcriber.utterances(segment))
            return [utterance.result for utterance in utterances]

        if self.adapts:
            source = source.held()
            return self.adapted(source.segments).searched(source)
        transcriber = self.frame_transcriber
        found: list[DecodedUtterance] = []
        return dataclasses.replace(self, jobs=1).run(source, transcribe=transcribe), found

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int | None = None,
        progress: Progress | None = None,
        on_utterance: OnUtterance = None,
        **part: Any,
    ) -> Result:
        if part.get("channel") == "each":
            return named(self._dialogue(audio, sample_rate, progress, on_utterance, part), audio)
        with self.open(audio, sample_rate, **part) as source:
            return named(self.run(source, progress, on_utterance), audio)

    def adapted(self, segments: Iterable[Segment]) -> "Pipeline":
        """Once and for all, to the speaker of these segments."""
        transcriber = self.frame_transcriber.adapted(segments)
        return dataclasses.replace(self, transcriber=transcriber, adapts=False)

    @functools.cached_property
    def frame_transcriber(self) -> FrameTranscriber:
        """For what needs a search through a network."""
        with_frames(self.model)
        if self.wake or not isinstance(self.transcriber, FrameTranscriber):
            raise OptionError(
                "keywords and --wake go only with recordings that are transcribed or listened to"
            )
        return self.transcriber

    def _for_costs(self) -> "Pipeline":
        transcriber = self.frame_transcriber.scored_by(PrecomputedScorer)
        return dataclasses.replace(self, transcriber=transcriber)

    def _dialogue(
        self,
        audio: Audio,
        sample_rate: int | None,
        progress: Progress | None,
        on_utterance: OnUtterance,
        part: dict[str, Any],
    ) -> Result:
        """Each channel is decoded apart, without what leaks into it from the others."""

        def tell(utterance: Result) -> None:
            if on_utterance and (own := crosstalk.own(utterance, channel)):
                on_utterance(heard_on(own, channel))

        if self.closing_stages:
            raise OptionError("with --channel each, a channel is a speaker; leave out --speakers")
        front_end, results = self.model.front_end, []
        with channels_of(audio, part.get("track")) as (audio, channels):
            parts = {channel: part | {"channel": channel} for channel in channels}
            sounds = (open_audio(audio, front_end, sample_rate, **one) for one in parts.values())
            blocks = (sound.blocks() for sound in sounds)
            crosstalk = Crosstalk(blocks, front_end.sample_rate, part.get("start", 0.0))
            for channel, one in parts.items():  # noqa: B007 - `tell` reads it
                results.append(self.transcribe(audio, sample_rate, progress, tell, **one))
        merged = dialogue(results, self.transcriber.settings.nbest, crosstalk)
        return dataclasses.replace(merged, model=self.model_name)


class Run:
    """One recording on its way through a pipeline. Its utterances come in order."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self.transcriber = pipeline, pipeline.transcriber
        if pipeline.wake:
            self.transcriber = WakeGate(pipeline.wake, pipeline.transcriber)
        self.utterances: list[Result] = []
        self._previous: Result | None = None

    def staged(self, result: Result) -> Result:
        """As the stages write it, if it comes next."""
        for stage in self._pipeline.stages:
            result = stage(result, self._previous)
        name = self._pipeline.model_name
        return result if result.model == name else dataclasses.replace(result, model=name)

    def add(self, results: Iterable[Result]) -> list[Result]:
        n_before = len(self.utterances)
        for result in map(self.staged, results):
            self.utterances.append(result)
            self._previous = result if result.words else self._previous
        return self.utterances[n_before:]

    def result(self, length: Length) -> Result:
        joined = self.transcriber.join(self.utterances, length.duration)
        warnings = *length.warnings, *joined.warnings
        return dataclasses.replace(joined, model=self._pipeline.model_name, warnings=warnings)


def named(result: Result, audio: Audio) -> Result:
    """After its file, if it has one."""
    path = os.fspath(audio) if isinstance(audio, str | os.PathLike) else None
    return dataclasses.replace(result, id=ids_for_paths([str(path)])[0] if path else "", path=path)
