"""Ends a live command when the search knows that it is over, though the room may never be quiet.

A live search says when the best path has finished a sentence and paused. The sentence is then
decoded whole, as it would be in a file, and that result decides.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import numpy as np

from harpynet.arrays import BoolArray, quantile
from harpynet.confidence.commands import APART, FOLLOWED, RINGING
from harpynet.features.cepstra import decibel_of
from harpynet.language.grammar.graph import DICTATION, FREE_WORDS
from harpynet.models.transcriber import Ending, LiveUtterance, OpenSegment
from harpynet.recognition.commands import RUNS_ON
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.live.instalments import Instalments, OutOfTimeError
from harpynet.recognition.live.search import LiveSearch, trigger_schedule
from harpynet.recognition.tasks import DecodedUtterance
from harpynet.results.result import Result, Word
from harpynet.search.hypothesis import Hypothesis
from harpynet.segmentation.segments import Segment

# All in seconds. The pause that ends a sentence that cannot go on, and one that can:
CLOSED_PAUSE, OPEN_PAUSE = 0.3, 1.0
SEARCHED_PAUSE = 0.04  # of it that the live search must have seen, if the rest is quiet
SILENCE = 0.8  # that ends a likely sentence which the live search has missed
ABANDONED = 2.0  # after its last word, a sentence is over whether it is whole or not
BEFORE, AFTER = 2.0, 0.6  # that a second look hears around the words
LOOK_AGAIN = 0.5  # between second looks
FORGOTTEN, KEPT = 10.0, 3.0  # so much speech with no word in it is dropped, but for its end
UNWATCHED = 6.0  # that a segment runs without a search, if nobody wants its partial words
CATCH_UP = 2.0  # that a search which is behind takes in one tick
QUIET = 12.0  # decibels under a sentence, from which a sound is not its speaker going on
NEARLY_BEST = 2.5  # filler penalties by which a finished sentence may trail the best path

Look = Callable[[], Ending | None]  # decodes what was heard up to some tick, and decides


class LiveCommands(LiveUtterance):
    def __init__(self, transcriber: FrameTranscriber) -> None:
        self._transcriber, model = transcriber, transcriber.model
        schedule = trigger_schedule(model, transcriber.settings.pruning)
        self._live = LiveSearch(model, transcriber.scorer, transcriber.engine, schedule)
        self._instalments = Instalments(transcriber)
        self._look: Look | None = None  # that has been broken off
        self._n_offered = self._n_heard = self._n_searched = self._next_look = 0
        self._best: Hypothesis | None = None
        self._finished: Hypothesis | None = None  # a whole sentence that is nearly the best
        self._last_whole: Hypothesis | None = None
        self._doubted = ""  # the last sentence that a second look found unlikely

    def update(self, heard: OpenSegment) -> tuple[Word, ...]:
        self._catch_up(heard)
        words = self._transcriber.timed_words(heard.latest, self._best) if self._best else ()
        return tuple(word for word in words if word.word not in FREE_WORDS)

    def ended_early(self, heard: OpenSegment) -> Ending | None:
        if len(heard.latest) > self._frames(UNWATCHED):
            self._catch_up(heard)
        self._instalments.begin_tick()
        try:
            if self._look:
                return self._take(self._look)
            self._instalments.begin_look()
            ending = self._by_search(heard) if self._n_heard == len(heard.latest) else None
            return ending or self._take(self._by_silence, heard)
        except OutOfTimeError:
            return None

    def finish(self, segment: Segment) -> list[Result]:
        self.close()
        self._instalments.begin_tick(is_last=True)
        return self._results(segment)

    def close(self) -> None:
        self._live.close()

    def _take(self, look: Callable[..., Ending | None], *arguments: object) -> Ending | None:
        """A look that runs out of time is kept for the next tick."""
        self._look = functools.partial(look, *arguments)
        ending, self._look = self._look(), None
        return ending

    def _results(self, segment: Segment) -> list[Result]:
        return [utterance.result for utterance in self._instalments.utterances(segment)]

    def _catch_up(self, heard: OpenSegment) -> None:
        if self._n_offered == len(heard.latest):
            return
        taken = heard.latest.part(0, self._n_heard + self._frames(CATCH_UP))
        self._n_offered, self._n_heard = len(heard.latest), len(taken)
        search = self._live.catch_up(taken)
        if search.n_frames != self._n_searched:
            self._n_searched, self._best = search.n_frames, search.partial()
            finished = search.ending() if self._best.words else None
            slack = NEARLY_BEST * self._transcriber.model.calibration.filler
            is_near = finished and finished.words and finished.cost < self._best.cost + slack
            self._finished = finished if is_near else None
            self._last_whole = self._finished or self._last_whole

    def _by_search(self, heard: OpenSegment) -> Ending | None:
        latest = heard.latest
        finished = self._finished or self._still_whole(latest)
        path = finished or self._best
        if path is None or not path.words:
            is_long = len(latest) > self._frames(FORGOTTEN)
            return Ending([], latest.end - self._frames(KEPT)) if is_long else None
        if path.words[-1].label in FREE_WORDS:  # only silence can end it
            return None
        path = self._unbroken(path)
        first, end = self._extent(path)
        window = latest.part(max(0, first - self._frames(BEFORE)))
        if self._n_searched - end > self._frames(ABANDONED):
            if self._may_be_dictating(path) or (cut := self._next_pause(latest, path)) is None:
                return None
            return self._take(self._abandoned, window, latest.start + cut)
        if (
            finished is None
            or self._n_searched - end < self._frames(SEARCHED_PAUSE)
            or len(latest) - end < self._pause_after(path)
            or len(latest) < self._next_look
            or path.text == self._doubted
            or self._may_go_on(latest, path)
        ):
            return None
        return self._take(self._second_look, window, path)

    def _unbroken(self, path: Hypothesis) -> Hypothesis:
        """Up to its first long gap. In other speech, the search strings stray words together,
        and each new one would put off the sentence's end."""
        if not any(word.label in FREE_WORDS for word in path.words):
            for count, (word, following) in enumerate(itertools.pairwise(path.words), 1):
                if following.start - word.end > self._frames(ABANDONED):
                    words, route = path.words[:count], path.route[:count]
                    return dataclasses.replace(path, words=words, route=route)
        return path

    def _abandoned(self, window: Segment, cut: int) -> Ending:
        """What follows the cut may begin the next command, so it is left out. But only that can
        show that the words which ran into this one were another talker's."""
        end = cut + self._frames(AFTER)
        results = self._results(window.between(0, end))
        if any(one.reason == RUNS_ON for one in results):
            longer = self._results(window)
            ends = [self._frames(one.words[-1].end) for one in longer if one.words]
            if ends and ends[-1] <= end:
                return Ending([one for one in longer if self._frames(one.start) < cut], cut)
        return Ending(results, cut)

    def _may_be_dictating(self, path: Hypothesis) -> bool:
        """A word shows only once its last phone begins, which free text may put off to its end."""
        network = self._transcriber.engine.network
        state = network.tables.states[path.route[-1].state]
        spellings = network.tables.arcs["spelling"][state["first_arc"] : state["end_arc"]]
        return any(network.words[word] == DICTATION for word in network.tables.word_at[spellings])

    def _may_go_on(self, latest: Segment, path: Hypothesis) -> bool:
        """The search runs behind the audio. A loud sound in the pause must wait for it, and
        so must one that has just begun."""
        end, is_loud = self._extent(path)[1], self._loud_frames(latest, path)
        lately = max(end + self._frames(RINGING), len(latest) - self._frames(RINGING))
        unsearched = is_loud[self._n_searched : end + self._pause_after(path)]
        return bool(unsearched.any() or is_loud[lately:].any())

    def _still_whole(self, latest: Segment) -> Hypothesis | None:
        """The live search does not know who is loudest, so another talker can lead it on from a
        sentence that was finished."""
        if not (path := self._last_whole) or path.text == self._doubted:
            return None
        after = self._loud_frames(latest, path)[self._extent(path)[1] + self._frames(RINGING) :]
        return path if after.sum() < self._frames(RINGING) else None

    def _next_pause(self, latest: Segment, path: Hypothesis) -> int | None:
        """Where the speaker stops, after the path's words. A cut before that could fall within a
        word, or part a command from the words that run into it."""
        end = self._extent(path)[1]
        loud = np.flatnonzero(self._loud_frames(latest, path)[end:]) + 1
        starts, stops = np.append(0, loud), np.append(loud, len(latest) - end)
        if len(pauses := starts[stops - starts > self._frames(APART)]):
            return end + int(pauses[0])
        return end if len(latest) - end > self._frames(FORGOTTEN) else None

    def _loud_frames(self, latest: Segment, path: Hypothesis) -> BoolArray:
        """Those in which the speaker of the path's words may be going on."""
        first, end = self._extent(path)
        margin = QUIET * decibel_of(self._transcriber.model.front_end)
        return latest.levels > quantile(latest.levels[first : end + 1], 0.75) - margin

    def _by_silence(self, heard: OpenSegment) -> Ending | None:
        if heard.quiet_seconds not in (SILENCE, OPEN_PAUSE):
            return None
        *_, last = utterances = self._instalments.utterances(heard.so_far)
        is_over = last.is_likely and last.best.words[-1].label != DICTATION
        if not is_over or self._frames(heard.quiet_seconds) < self._pause_after(last.best):
            return None
        return Ending([one.result for one in utterances], heard.so_far.end)

    def _second_look(self, window: Segment, seen: Hypothesis) -> Ending | None:
        utterances = self._instalments.utterances(window)
        last, self._next_look = utterances[-1], self._n_heard + self._frames(LOOK_AGAIN)
        if not last.is_likely:
            self._doubted = seen.text
            return None
        path = last.best
        end = last.segment.start + self._extent(path)[1]
        if path.words[-1].label in FREE_WORDS or 2 * (window.end - end) < self._pause_after(path):
            return None
        if self._has_new_speech(last):
            return None
        if self._transcriber.engine.network.unit_kind == "pieces":
            # The last word's end is a guess, and what is left of it could pass for a short command.
            end = max(end, min(end + self._frames(APART), window.end - self._frames(RINGING)))
        return Ending([one.result for one in utterances], end)

    def _has_new_speech(self, utterance: DecodedUtterance) -> bool:
        """After its words, and too lately to tell whether it belongs with them."""
        saved = utterance.decoded.pause - utterance.decoded.baseline
        end = min(self._extent(utterance.best)[1], len(utterance.segment))
        is_speech = saved[end:] - saved[end] > self._transcriber.model.calibration.filler
        return 0 < is_speech.sum() < self._frames(FOLLOWED)

    def _extent(self, path: Hypothesis) -> tuple[int, int]:
        words = self._transcriber.engine.readout.words(path)
        return words[0][0].start, words[-1][0].end

    def _pause_after(self, path: Hypothesis) -> int:
        state = self._transcriber.engine.network.tables.states[path.route[-1].state]
        return self._frames(OPEN_PAUSE if state["end_arc"] > state["first_arc"] else CLOSED_PAUSE)

    def _frames(self, seconds: float) -> int:
        return round(seconds / self._transcriber.model.frame_seconds)
