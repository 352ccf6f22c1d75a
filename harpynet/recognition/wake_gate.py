"""Recognises only the utterance that follows a wake phrase, with or without a pause between."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from harpynet.models.transcriber import Ending, LiveUtterance, OpenSegment, Transcriber
from harpynet.recognition.keywords import Spotter
from harpynet.results.result import Hit, Result, Word
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings

PATIENCE = 8.0  # seconds after the phrase in which the utterance must begin
FIRST_WORD = 1.5  # seconds by which a live utterance has shown a word
# Seconds of a segment, margins included. Straight after the phrase, less is only its end ringing;
# and less than the second, if it matches nothing, is a breath or a knock.
SHORTEST_REST, SHORTEST_MISS = 0.5, 1.0

NOT_WOKEN = "No wake phrase was found."
NOTHING_FOLLOWED = "Nothing was recognised after the wake phrase."


class Wake(NamedTuple):
    spotter: Spotter
    in_grammar: frozenset[str]  # phrases that a command may hold: "turn off the computer"


class WakeGate:
    """The transcriber of one recording, whose segments it must be given in order.

    Speech that matches nothing is reported, and does not use up the phrase: the user may have
    coughed, or somebody else may have spoken. A further phrase starts afresh.
    """

    def __init__(self, wake: Wake, transcriber: Transcriber) -> None:
        self.spotter, self.in_grammar, self.transcriber = *wake, transcriber
        self.hit: Hit | None = None  # the phrase that is waiting for its utterance
        self.is_reported = self._heard_any = False

    @property
    def settings(self) -> Settings:
        return self.transcriber.settings

    @property
    def active_settings(self) -> Sequence[str]:
        return self.transcriber.active_settings

    def cutting(self, live: bool = False) -> Cutting:
        return self.transcriber.cutting(live)

    def transcribe(self, segment: Segment) -> list[Result]:
        results = self.expire(segment)
        for spotted in self.spotter.spot(self.after_phrase(segment)):
            if not self._is_in_a_command(spotted.hits[0], segment):
                results += self.answer_before(spotted, segment) + self.wake(spotted)
        return results + self.answer(self._heard_in(segment))

    def answer_before(self, spotted: Result, segment: Segment) -> list[Result]:
        """What an earlier phrase was meant for, if this one cuts that short."""
        return self.answer(self._heard_in(segment.between(0, self.spotter.frame_at(spotted.start))))

    def _heard_in(self, segment: Segment) -> list[Result]:
        rest = self.after_phrase(segment)
        is_due = self.hit and len(rest) >= self.spotter.frame_at(SHORTEST_REST)
        return self.transcriber.transcribe(rest) if is_due else []

    def _is_in_a_command(self, hit: Hit, segment: Segment) -> bool:
        if hit.keyword not in self.in_grammar:
            return False
        words = next((result.words for result in self._heard_in(segment) if result.words), ())
        return any(word.start <= (hit.start + hit.end) / 2 <= word.end for word in words)

    def join(self, utterances: Sequence[Result], duration: float) -> Result:
        result = self.transcriber.join([*utterances, *self.sleep()], duration)
        if self._heard_any and result.status == "no-speech":
            return dataclasses.replace(result, status="no-match", reason=NOT_WOKEN)
        return result

    def start(self) -> LiveUtterance:
        return _LiveWakeGate(self)

    def wake(self, spotted: Result) -> list[Result]:
        unanswered = self.sleep()
        self.hit, self.is_reported = spotted.hits[0], False
        return unanswered

    def expire(self, segment: Segment) -> list[Result]:
        """Stop waiting, if the segment begins too late."""
        self._heard_any = True
        return self.sleep() if self.is_late(segment.start) else []

    def is_late(self, frame: int) -> bool:
        return self.hit is not None and frame > self.spotter.frame_at(self.hit.end + PATIENCE)

    def after_phrase(self, segment: Segment) -> Segment:
        return segment.between(self.spotter.frame_at(self.hit.end)) if self.hit else segment

    def end_of(self, results: Sequence[Result]) -> int:
        """The frame after the last word."""
        ends = (word.end for result in results for word in result.words)
        return self.spotter.frame_at(max(ends, default=0))

    def answer(self, results: Sequence[Result]) -> list[Result]:
        """The results that the phrase was meant for: up to the first with words."""
        answers = []
        for result in results:
            start = result.words[0].start if result.words else result.start
            if self.hit is None or self.is_late(self.spotter.frame_at(start)):
                break
            if result.words or (result.status == "no-match" and result.duration >= SHORTEST_MISS):
                answers.append(dataclasses.replace(result, hits=self.unreported))
                self.hit, self.is_reported = None if result.words else self.hit, True
        return answers

    @property
    def unreported(self) -> tuple[Hit, ...]:
        return (self.hit,) if self.hit and not self.is_reported else ()

    def sleep(self) -> list[Result]:
        """A phrase that nothing followed is an utterance of its own."""
        hits, self.hit = self.unreported, None
        unanswered = Result(status="no-match", reason=NOTHING_FOLLOWED)
        return [
            dataclasses.replace(
                unanswered, start=hit.start, duration=hit.end - hit.start, hits=(hit,)
            )
            for hit in hits
        ]


class _LiveWakeGate(LiveUtterance):
    """Listens for the phrase or for the utterance, whichever is due when its segment begins."""

    def __init__(self, owner: WakeGate) -> None:
        self._owner = owner
        self._live: LiveUtterance | None = None
        self._again: LiveUtterance | None = None  # listens for the phrase, beside the utterance
        self._earlier: list[Result] = []

    @property
    def hits(self) -> tuple[Hit, ...]:
        return (*(hit for one in self._earlier for hit in one.hits), *self._owner.unreported)

    def update(self, heard: OpenSegment) -> tuple[Word, ...]:
        return self._begun(heard.so_far).update(self._after_phrase(heard))

    def ended_early(self, heard: OpenSegment) -> Ending | None:
        owner = self._owner
        live, rest = self._begun(heard.so_far), self._after_phrase(heard)
        if self._again and (ending := self._again.ended_early(rest)):
            spotted = ending.results[0]
            answers = owner.answer_before(spotted, rest.latest) + owner.wake(spotted)
            return Ending(self._earlier + answers, owner.end_of([spotted]))
        if not (ending := live.ended_early(rest)):
            return self._given_up(heard)
        if not owner.hit:
            self._earlier += owner.wake(ending.results[0])
            return Ending(self._earlier, owner.end_of(ending.results[:1]))
        answers = owner.answer(ending.results)
        return Ending(self._earlier + answers, owner.end_of(answers) or ending.frame)

    def finish(self, segment: Segment) -> list[Result]:
        owner, live = self._owner, self._begun(segment)
        if not owner.hit and (found := live.finish(segment)):
            self._earlier += owner.wake(found[0])
        return self._earlier + (owner.transcribe(owner.after_phrase(segment)) if owner.hit else [])

    def close(self) -> None:
        for live in filter(None, (self._live, self._again)):
            live.close()

    def _given_up(self, heard: OpenSegment) -> Ending | None:
        """In a room that is never quiet, the segment outlasts the wait. It may hold the phrase."""
        owner = self._owner
        is_late = owner.is_late(heard.latest.end - owner.spotter.frame_at(FIRST_WORD))
        if not is_late or self.update(heard):
            return None
        frame = owner.after_phrase(heard.latest).start
        return Ending(self._earlier + owner.sleep(), frame)

    def _begun(self, segment: Segment) -> LiveUtterance:
        if self._live is None:
            owner = self._owner
            self._earlier += owner.expire(segment)
            self._live = owner.transcriber.start() if owner.hit else owner.spotter.start()
            if owner.hit and not owner.in_grammar:  # or else only the whole segment can tell
                self._again = owner.spotter.start()
        return self._live

    def _after_phrase(self, heard: OpenSegment) -> OpenSegment:
        after = self._owner.after_phrase
        return heard._replace(so_far=after(heard.so_far), latest=after(heard.latest))
