"""Finds typed phrases in any speech.

A search of the keyword loop proposes a phrase wherever it fits better than the filler. What
decides is how well its *phones* fit, each counting the same however long it lasts, so that a
drawn-out vowel cannot make up for a missing consonant. A longer phrase may fit worse, since
chance is less likely to say it. Nothing else about the phrase enters its threshold.

A phrase that passes must still not be a mere part of a longer word; see longer_words.py.
"""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.confidence.path_fit import PathFit, path_fit
from harpynet.features.cepstra import decibel_of
from harpynet.language.figure_arcs import shares_of, words_in
from harpynet.lexicon.pronouncer import Pronouncer, describe_guesses
from harpynet.models.base import AcousticModel
from harpynet.models.calibration import Evidence, chance
from harpynet.models.costs import Costs
from harpynet.models.transcriber import Ending, LiveUtterance, OpenSegment
from harpynet.network.filler import FilledScorer, Filler
from harpynet.network.keyword_loop import GAP, KeywordLoop, keyword_loop, place_of
from harpynet.network.sources import listed
from harpynet.recognition.live.search import LiveSearch, trigger_schedule
from harpynet.recognition.longer_words import is_spelled_on, longer_phrases
from harpynet.results.joining import join
from harpynet.results.result import Hit, Result, Word
from harpynet.search.decoder import Decoder
from harpynet.search.engine import Engine
from harpynet.search.hypothesis import Hypothesis, Span
from harpynet.search.readout import Readout, readout_for
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings
from harpynet.text.words import split_words

logger = logging.getLogger(__name__)

DEFAULT_SENSITIVITY = 0.5
SHORTEST = 5  # phones, or letters where a model spells
CLOSING_PAUSE = 0.8
# In filler penalties: what each phone must save to be proposed, and the beam beyond that.
PHONE_COST, BEAM = 0.5, 12
# In the model's temperatures: what a longer word must save, or "computer, stop" is "computers".
HANDICAP = 1.8
MAX_ACTIVE = 3000
RIVAL_LOOPS = 16  # that are kept, for the phrases that were last heard
# Live, in seconds: what a second look hears before a phrase, and what is waited for after it.
BEFORE, AFTER = 1.0, 0.15
AFTER_A_PREFIX = 1.2  # if it may be the beginning of a longer one
AFTER_MORE_SOUND = 0.45  # if the speaker goes on, perhaps with the rest of a longer word
QUIET = 15.0  # decibels under a phrase, from which a sound is not its speaker going on

NO_KEYWORD = "No keyword was found."


class Sighting(NamedTuple):
    phrase: int
    words: tuple[Span, ...]
    spelled_until: int  # a word piece is taken to last a while, by when the next word may begin

    @property
    def frames(self) -> slice:
        return slice(self.words[0].start, self.words[-1].end)


@dataclass(frozen=True)
class Spotter:
    """A transcriber that gives an utterance for each hit."""

    model: AcousticModel
    phrases: Sequence[str]
    lengths: Sequence[int]  # in the units of SHORTEST
    prefixes: frozenset[int]  # the phrases with which another begins
    filler: Filler
    scorer: FilledScorer
    decoder: Decoder
    readout: Readout
    settings: Settings
    among_longer: Callable[[str], "Spotter | None"]  # spots a phrase, and then its longer forms

    active_settings = "beam", "max_active"

    @classmethod
    def of(cls, model: AcousticModel, pronouncer: Pronouncer, phrases: Sequence[str]) -> "Spotter":
        loop = _loop(model, pronouncer, phrases)
        if loop.pronounced.guessed:
            logger.warning("%s", describe_guesses(loop.pronounced))
        spotter = cls._over(loop, model, pronouncer, phrases)
        if short := tuple(p for p, n in zip(phrases, spotter.lengths, strict=True) if n < SHORTEST):
            logger.warning(
                "too short to spot well: %s; expect misses and false alarms, or add a word",
                listed(short),
            )
        return spotter

    @classmethod
    def _over(
        cls, loop: KeywordLoop, model: AcousticModel, pronouncer: Pronouncer, phrases: Sequence[str]
    ) -> "Spotter":
        @functools.lru_cache(maxsize=RIVAL_LOOPS)
        def among_longer(phrase: str) -> Spotter | None:
            if not (longer := longer_phrases(phrase, pronouncer)):
                return None
            rivals = [phrase, *longer]
            return cls._over(_loop(model, pronouncer, rivals, HANDICAP), model, pronouncer, rivals)

        penalty, (plain, n_phones, _) = model.calibration.keyword_filler, loop
        words = [tuple(split_words(phrase)) for phrase in phrases]
        lengths = [len("".join(phrase)) for phrase in words] if model.letters else n_phones
        beginnings = {phrase[:n] for phrase in words for n in range(1, len(phrase))}
        filler = Filler(plain, penalty, in_sentence=math.inf)
        return cls(
            model=model,
            phrases=phrases,
            lengths=lengths,
            prefixes=frozenset(n for n, phrase in enumerate(words) if phrase in beginnings),
            filler=filler,
            scorer=filler.scorer(
                lambda columns: model.segment_scorer(columns, "commands"), model.filler_columns
            ),
            decoder=Decoder(filler.network, tree_cache=2**16),
            readout=readout_for(filler.network, model.frame_seconds),
            settings=Settings(
                beam=penalty * (PHONE_COST * max(n_phones) + BEAM), max_active=MAX_ACTIVE
            ),
            among_longer=among_longer,
        )

    def at(self, sensitivity: float | None, **pruning: float | None) -> "Spotter":
        """A hit needs a confidence of 1 − sensitivity."""
        least = 1 - (DEFAULT_SENSITIVITY if sensitivity is None else sensitivity)
        settings = self.settings.changed(min_confidence=least, **pruning)
        return dataclasses.replace(self, settings=settings)

    def cutting(self, live: bool = False) -> Cutting:
        return Cutting(CLOSING_PAUSE)

    def transcribe(self, segment: Segment) -> list[Result]:
        seconds = self.model.frame_seconds
        start, duration = segment.start * seconds, len(segment) * seconds
        nothing = Result(status="no-match", reason=NO_KEYWORD, start=start, duration=duration)
        return self.spot(segment) or [nothing]

    def join(self, utterances: Sequence[Result], duration: float) -> Result:
        result = join([one for one in utterances if one.hits], 1, duration)
        if utterances and not result.hits:
            return dataclasses.replace(result, status="no-match", reason=NO_KEYWORD)
        return result

    def start(self) -> "LiveSpotting":
        return LiveSpotting(self)

    def spot(self, segment: Segment) -> list[Result]:
        if not len(segment):
            return []
        scored = self.scorer.plain.score(segment)
        rated = (
            (sighting, float(chance(evidence, self.model.calibration.keyword)))
            for sighting, evidence in self._candidates(scored)
        )
        return [
            self._result(segment, sighting, confidence)
            for sighting, confidence in rated
            if confidence >= self.settings.min_confidence
            and not self._is_in_a_longer_word(sighting, segment, scored)
        ]

    def candidates(self, segment: Segment) -> Iterator[tuple[Sighting, Evidence]]:
        """Each phrase that the search proposes, with the evidence for it."""
        return self._candidates(self.scorer.plain.score(segment)) if len(segment) else iter(())

    def _candidates(self, scored: Costs) -> Iterator[tuple[Sighting, Evidence]]:
        blocks = self.scorer.filled(scored, None)
        path = self._best_path(blocks)
        if sightings := self.sightings(path):
            last = sightings[-1].words[-1].start  # an unfinished phrase may follow
            steps = zip(path.route, path.words, strict=True)
            route = [step for step, word in steps if word.start <= last]
            fit = path_fit(self.decoder, self.filler, route, blocks)
            for sighting in self.sightings(fit.path):
                yield _until_next_word(sighting, fit), self._evidence(fit, sighting)

    def _best_path(self, blocks: Iterable[Float32Array]) -> Hypothesis:
        search = self.decoder.start(self.settings.pruning)
        for costs in blocks:
            search.advance(costs)
        return search.finish().best

    def _is_in_a_longer_word(self, sighting: Sighting, segment: Segment, scored: Costs) -> bool:
        phrase, frames = self.phrases[sighting.phrase], sighting.frames
        if self.model.letters:
            spelled = slice(frames.start, sighting.spelled_until)
            return is_spelled_on(phrase, spelled, scored, self.model.units)
        if not (rivals := self.among_longer(phrase)):
            return False
        first = max(0, frames.start - self.frame_at(BEFORE))
        window = segment.part(first, frames.stop + self.frame_at(BEFORE))
        middle = (frames.start + frames.stop) / 2 - first
        found = rivals.sightings(rivals._best_path(rivals.scorer.score(window)))
        return any(one.phrase and one.frames.start <= middle <= one.frames.stop for one in found)

    def sightings(self, path: Hypothesis) -> list[Sighting]:
        """The whole phrases on a path."""
        found, words = [], []
        for word, steps in self.readout.words(path):
            if word.label != GAP:
                words.append(word)
                if path.route[steps][-1].state == self.filler.network.start:
                    end = min(word.end, path.words[steps][-1].end)
                    found.append(Sighting(place_of(word.label), tuple(words), end))
                    words = []
        return found

    def frame_at(self, seconds: float) -> int:
        return round(seconds / self.model.frame_seconds)

    def _evidence(self, fit: PathFit, sighting: Sighting) -> Evidence:
        *firsts, last = sighting.words
        words = *firsts, last._replace(end=sighting.spelled_until)
        phones = np.concatenate(fit.phone_excesses(words))
        frames, penalty = slice(words[0].start, words[-1].end), self.filler.penalty
        saved = (np.minimum(fit.silence_excess[frames], penalty) - fit.excess[frames]).sum()
        return {
            "phone_excess": phones.mean(),
            "worst_phone_excess": phones.max(),
            "gain": np.arcsinh(saved / penalty),
            "length": math.log(self.lengths[sighting.phrase]),
        }

    def _result(self, segment: Segment, sighting: Sighting, confidence: float) -> Result:
        def seconds(frame: float) -> float:
            return round((segment.start + frame) * self.model.frame_seconds, 6)

        phrase = self.phrases[sighting.phrase]
        said = iter(split_words(phrase))
        words = tuple(
            Word(word, seconds(start), seconds(end), confidence)
            for span in sighting.words
            for word, start, end in shares_of(
                [next(said) for _ in words_in(span.label)], span.start, span.end
            )
        )
        start, end = words[0].start, words[-1].end
        hit = Hit(phrase, start, end, confidence)
        return Result(
            start=start, duration=end - start, words=words, confidence=confidence, hits=(hit,)
        )


class LiveSpotting(LiveUtterance):
    """Live costs only propose phrases. The second or two around each is then scored whole."""

    def __init__(self, spotter: Spotter) -> None:
        self._spotter = spotter
        engine = Engine(spotter.decoder, spotter.readout, spotter.settings)
        schedule = trigger_schedule(spotter.model, spotter.settings.pruning)
        self._live = LiveSearch(spotter.model, spotter.scorer, engine, schedule)
        self._n_searched = 0
        self._sightings: list[Sighting] = []
        self._judged = -1  # the frame where the last phrase that had its second look ended

    def ended_early(self, heard: OpenSegment) -> Ending | None:
        search, spotter = self._live.catch_up(heard.latest), self._spotter
        if search.n_frames != self._n_searched:
            self._n_searched, self._sightings = search.n_frames, spotter.sightings(search.partial())
        for sighting in self._sightings:
            if sighting.frames.stop >= search.n_frames or self._may_go_on(heard.latest, sighting):
                break
            if results := self._second_look(heard.latest, sighting):
                return Ending(results, spotter.frame_at(results[-1].hits[0].end))
        return None

    def finish(self, segment: Segment) -> list[Result]:
        if not self._spotter.model.streaming.incremental:  # pieces get lost between its windows
            self.close()
            return self._spotter.spot(segment)
        path = self._live.catch_up(segment, last=True).finish().best
        self.close()
        return [
            result
            for sighting in self._spotter.sightings(path)
            if sighting.frames.stop <= len(segment)
            for result in self._second_look(segment, sighting)
        ]

    def close(self) -> None:
        self._live.close()

    def _may_go_on(self, latest: Segment, sighting: Sighting) -> bool:
        spotter, frames = self._spotter, sighting.frames
        wait = AFTER_A_PREFIX if sighting.phrase in spotter.prefixes else AFTER
        after = latest.levels[frames.stop :]
        if len(after) < spotter.frame_at(wait):
            return True
        least = latest.levels[frames].max() - QUIET * decibel_of(spotter.model.front_end)
        is_loud = after[spotter.frame_at(AFTER / 2) :] > least
        return len(after) < spotter.frame_at(AFTER_MORE_SOUND) and bool(is_loud.any())

    def _second_look(self, segment: Segment, sighting: Sighting) -> list[Result]:
        """The hits whose middles lie within the sighting, or that hold its middle."""
        spotter, frames = self._spotter, sighting.frames
        start, end = segment.start + frames.start, segment.start + frames.stop
        if (start + end) / 2 <= self._judged:
            return []
        self._judged, reach = end, spotter.frame_at(BEFORE)
        middle = (start + end) / 2 * spotter.model.frame_seconds
        return [
            result
            for result in spotter.spot(segment.between(start - reach, end + reach))
            if start <= spotter.frame_at(result.start + result.duration / 2) <= end
            or 0 <= middle - result.start <= result.duration
        ]


def _until_next_word(sighting: Sighting, fit: PathFit) -> Sighting:
    """A word piece's guessed end must not take in the first word of a command."""
    *firsts, last = sighting.words
    spikes = np.flatnonzero(fit.silence_excess[sighting.spelled_until : last.end + 1] > 0)
    if not len(spikes) or last.end == sighting.spelled_until:
        return sighting
    end = sighting.spelled_until + max(0, int(spikes[0]) - 1)  # a word begins before its spike
    return sighting._replace(words=(*firsts, last._replace(end=end)))


def _loop(
    model: AcousticModel, pronouncer: Pronouncer, phrases: Sequence[str], handicap: float = 0.0
) -> KeywordLoop:
    calibration = model.calibration
    costs = PHONE_COST * calibration.keyword_filler, handicap * calibration.temperature
    return keyword_loop(phrases, pronouncer, model.units, *costs)
