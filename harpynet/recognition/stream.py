"""Live recognition: audio arrives in chunks, and words come back while it does.

The cepstral mean of a new utterance is not known until some of it has been heard. So while the
utterance is young, its search starts again from the beginning whenever it has doubled in length,
and one that ends young is decoded afresh, exactly as it would be in a file. An older one keeps
its search, and follows a running mean. Every decision is made on a tick of the audio's own
clock, so the sizes of the chunks cannot matter.

A neural model listens to a whole utterance at once. A CTC model is run again as the utterance
grows, for its words so far, and Whisper, which is much slower to start, only when it has ended.
"""

import dataclasses
from collections.abc import Iterator

from harpynet.audio.converter import Chunk, SampleConverter
from harpynet.errors import OptionError
from harpynet.features.mean import Normaliser, voices
from harpynet.features.segments import Segment
from harpynet.features.vectors import CONTEXT
from harpynet.recognition.ctc_transcriber import CtcTranscriber
from harpynet.recognition.engine import Attempt
from harpynet.recognition.joining import join
from harpynet.recognition.reading import Listener
from harpynet.recognition.transcriber import Heard, Transcriber
from harpynet.recognition.whisper_transcriber import WhisperTranscriber
from harpynet.results import Result, Word

YOUNG = 6.0  # seconds
COMMAND_PAUSE = 8  # ticks after which a command that is complete and likely is not waited on
WRITER_PAUSE = 0.8  # seconds that end an utterance for Whisper
REHEARING_GROWTH, REHEARING_WAIT = 1.4, 0.6  # as a ratio, and in seconds at least


class Stream:
    """Made by `Recognizer.stream`. It belongs to one thread."""

    def __init__(
        self, transcriber: Transcriber | WhisperTranscriber, sample_rate: int, channel: int | None
    ) -> None:
        self._transcriber = transcriber
        self._front_end = front_end = transcriber.model.front_end
        self._converter = SampleConverter(
            sample_rate, front_end.sample_rate, channel, needed_hz=front_end.upper_hz
        )
        if isinstance(transcriber, WhisperTranscriber):
            pause, self._nbest = WRITER_PAUSE, transcriber.settings.nbest
        else:
            pause, self._nbest = transcriber.closing_pause, transcriber.engine.settings.nbest
        self._listener = Listener(front_end, pause)
        self._ended: list[Result] = []
        self._earlier = join([], 1, 0.0)  # those utterances, as one result
        self._running: _Running | None = None
        self._partial: tuple[Word, ...] = ()  # the words of the open utterance
        self._rehear_at = 0.0  # its length in seconds
        self._final: Result | None = None

    def feed(self, chunk: Chunk) -> Result:
        """Take an array of samples, or bytes of 16-bit PCM, and return all the words so far.

        Utterances that have ended are in the result's `utterances`, and will not change.
        """
        if self._final is not None:
            raise OptionError("this stream is finished; start another for more audio")
        if len(samples := self._converter.feed(chunk)):
            self._follow(self._listener.feed(samples), last=False)
        words = self._earlier.words + self._partial
        return dataclasses.replace(
            self._earlier,
            status="ok" if words else self._earlier.status,
            words=words,
            duration=self._converter.duration,
            warnings=tuple(self._converter.warnings),
        )

    def take_utterances(self) -> tuple[Result, ...]:
        """Hand over the utterances that have ended, and forget them, for streams without end."""
        ended, self._ended = self._earlier.utterances, []
        self._earlier = join([], 1, 0.0)
        return ended

    def finish(self) -> Result:
        if self._final is None:
            self._follow(self._listener.feed(self._converter.finish(), last=True), last=True)
            result = self._transcriber.joined(self._ended, self._converter.duration)
            self._final = dataclasses.replace(result, warnings=tuple(self._converter.warnings))
        return self._final

    def _follow(self, ticks: Iterator[Segment | None], last: bool) -> None:
        segmenter = self._listener.segmenter
        for ended in ticks:
            if ended is not None:
                self._end(self._hear(ended))
            elif segmenter.is_open and not last and len((segment := segmenter.so_far()).cepstra):
                self._keep_up(segment)
                if self._transcriber.grammar and segmenter.quiet == COMMAND_PAUSE:
                    heard = self._transcriber.hear(segment)
                    if heard[-1].is_likely:
                        segmenter.close()
                        self._end(heard)

    def _keep_up(self, segment: Segment) -> None:
        transcriber, running = self._transcriber, self._running
        if isinstance(transcriber, WhisperTranscriber):
            return
        if isinstance(transcriber, CtcTranscriber):
            self._rehear(transcriber, segment)
            return
        if running is None or (self._is_young(segment) and segment.end >= running.restart_at):
            if running is not None:
                running.attempt.finish()  # which frees its workspace for the next
            running = self._running = _Running(transcriber, segment)
        running.advance(segment, len(segment.cepstra) - CONTEXT)
        self._partial = running.words

    def _rehear(self, transcriber: CtcTranscriber, segment: Segment) -> None:
        seconds = len(segment.cepstra) * transcriber.frame_seconds
        if seconds >= max(self._rehear_at, REHEARING_WAIT):
            self._rehear_at = max(seconds * REHEARING_GROWTH, seconds + REHEARING_WAIT)
            self._partial = transcriber.words_so_far(segment)

    def _hear(self, segment: Segment) -> list[Heard]:
        running, self._running = self._running, None
        if running is None or isinstance(self._transcriber, WhisperTranscriber):
            return self._transcriber.hear(segment)
        if self._transcriber.grammar or self._is_young(segment) or not running.is_within(segment):
            running.attempt.finish()
            return self._transcriber.hear(segment)
        running.advance(segment, len(segment.cepstra))
        return [self._transcriber.conclude(segment, running.attempt.finish())]

    def _end(self, heard: list[Heard]) -> None:
        if self._running is not None:
            self._running.attempt.finish()
        self._running, self._partial, self._rehear_at = None, (), 0.0
        self._ended += [part.result for part in heard if part.result.status != "no-speech"]
        self._earlier = join(self._ended, self._nbest, self._converter.duration)

    def _is_young(self, segment: Segment) -> bool:
        return len(segment.cepstra) <= YOUNG * self._front_end.frame_rate


class _Running:
    """The search of the utterance that is being spoken."""

    def __init__(self, transcriber: Transcriber, segment: Segment) -> None:
        self._transcriber, self._start, self._fed = transcriber, segment.start, 0
        self.attempt = Attempt(transcriber.engine, transcriber.engine.settings.pruning)
        self.restart_at = segment.end + len(segment.cepstra)
        self.words = Result().words

    def is_within(self, segment: Segment) -> bool:
        return self._start == segment.start and self._fed <= len(segment.cepstra)

    def advance(self, segment: Segment, end: int) -> None:
        if end <= self._fed:
            return
        model, first = self._transcriber.model, max(0, self._fed - CONTEXT)
        latest = voices(segment.cepstra, model.front_end.frame_rate)[-1]
        mean = Normaliser.of(model.front_end, latest)
        features = model.features(segment.cepstra[first:], mean)[self._fed - first : end - first]
        self.attempt.advance(self._transcriber.engine.score(features))
        self._fed = end
        self.words = self._transcriber.timed_words(segment, self.attempt.search.partial())
