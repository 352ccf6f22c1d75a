"""Live recognition: audio arrives in chunks, and words come back while it does.

Every decision is made on a tick of the audio's own clock, so the sizes of the chunks cannot matter.
"""

import dataclasses
from typing import Self

from harpynet.arrays import Float32Array
from harpynet.audio.converter import SampleConverter
from harpynet.audio.samples import Chunk
from harpynet.errors import OptionError
from harpynet.models.transcriber import Ending, OpenSegment
from harpynet.recognition.live.cuts import Cuts
from harpynet.recognition.pipeline import Pipeline, Run
from harpynet.results.joining import join
from harpynet.results.result import Result, Word
from harpynet.segmentation.endpointer import TICKS_A_SECOND, Endpointer
from harpynet.segmentation.segmenter import SegmentStream
from harpynet.segmentation.segments import Segment


class Stream:
    """Made by `Recognizer.stream`. It belongs to one thread, and is a context manager.

    While `partials` is false, no time goes on the words of an utterance that has not ended.
    """

    def __init__(self, pipeline: Pipeline, sample_rate: int, channel: int | None) -> None:
        self.partials = True
        self._run, front_end = Run(pipeline), pipeline.model.front_end
        self._transcriber = self._run.transcriber
        self._converter = SampleConverter(
            sample_rate, front_end.sample_rate, channel, needed_hz=front_end.upper_hz
        )
        self._cuts = Cuts(self._transcriber, front_end) if pipeline.dictates else None
        self._quicker = pipeline.partials() if pipeline.partials else None
        cutting = self._cuts.cutting if self._cuts else self._transcriber.cutting(live=True)
        # None once the stream is closed.
        self._segments: SegmentStream | None = SegmentStream(front_end, cutting)
        self._earlier = join([], 1, 0.0)  # the utterances that have ended, as one result
        self._live = self._transcriber.start()
        self._partial: tuple[Word, ...] = ()  # the words of the open utterance
        self._final: Result | None = None

    def feed(self, chunk: Chunk) -> Result:
        """Take an array of samples, or bytes of 16-bit PCM, and return all the words so far.

        Utterances that have ended are in the result's `utterances`, and will not change.
        """
        segments = self._open_segments()
        if len(samples := self._converter.feed(chunk)):
            self._follow(segments, samples, last=False)
        partial = self._run.staged(Result(words=self._partial_words(segments.endpointer)))
        words = self._earlier.words + partial.words
        return dataclasses.replace(
            self._earlier,
            status="ok" if words else self._earlier.status,
            words=words,
            model=partial.model,
            hits=self._earlier.hits + self._live.hits,
            duration=self._converter.duration,
            warnings=(*self._converter.warnings, *self._earlier.warnings),
        )

    def take_utterances(self) -> tuple[Result, ...]:
        """Hand over the utterances that have ended, and forget them, for streams without end."""
        ended, self._run.utterances = self._earlier.utterances, []
        self._earlier = join([], 1, 0.0)
        return ended

    def finish(self) -> Result:
        """Decode what is left, close the stream, and return the final result."""
        if self._final is None:
            self._follow(self._open_segments(), self._converter.finish(), last=True)
            self._final = self._run.result(self._converter)
            self.close()
        return self._final

    def close(self) -> None:
        """Give back the stream's memory. An utterance that has not ended is dropped."""
        self._end([])
        self._segments = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_segments(self) -> SegmentStream:
        if self._segments is None:
            state = "closed" if self._final is None else "finished"
            raise OptionError(f"this stream is {state}; start another for more audio")
        return self._segments

    def _follow(self, segments: SegmentStream, samples: Float32Array, last: bool) -> None:
        endpointer = segments.endpointer
        for ended in segments.feed(samples, last):
            if ended is not None:
                self._end(self._results_of(ended, last))
            elif endpointer.is_open and not last and len(so_far := endpointer.so_far()):
                heard = OpenSegment(so_far, endpointer.latest(), endpointer.quiet / TICKS_A_SECOND)
                if ending := self._tick(heard, endpointer):
                    endpointer.resume_at(ending.frame)
                    self._end(ending.results)

    def _results_of(self, segment: Segment, last: bool) -> list[Result]:
        if self._cuts:
            return self._cuts.finish(self._live, segment, last)
        return self._live.finish(segment)

    def _tick(self, heard: OpenSegment, endpointer: Endpointer) -> Ending | None:
        self._partial = self._live.update(heard) if self.partials and not self._quicker else ()
        if self._cuts:
            return self._cuts.ended_early(self._live, heard, endpointer.pause())
        return self._live.ended_early(heard)

    def _partial_words(self, endpointer: Endpointer) -> tuple[Word, ...]:
        """Those of a quicker model decide nothing, so they are made only when a chunk ends."""
        words = self._partial
        if self._quicker and self.partials and endpointer.is_open:
            words = self._quicker.words(endpointer.latest())
        return self._cuts.new_words(words) if self._cuts else words

    def _end(self, results: list[Result]) -> None:
        self._live.close()
        self._live, self._partial = self._transcriber.start(), ()
        if self._quicker:
            self._quicker.end([word for result in results for word in result.words])
        if spoken := [one for one in results if one.status != "no-speech" or one.untranscribed]:
            self._run.add(spoken)
            nbest = self._transcriber.settings.nbest
            self._earlier = join(self._run.utterances, nbest, self._converter.duration)
