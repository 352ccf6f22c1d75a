"""Finds typed phrases in any speech.

A search of the keyword loop proposes a phrase wherever it fits better than the filler. What
decides is how well its *phones* fit, each counting the same however long it lasts, so that a
drawn-out vowel cannot make up for a missing consonant. A longer phrase may fit worse, since
chance is less likely to say it. Nothing else about the phrase enters its threshold.
"""

import dataclasses
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harpynet.confidence.path_fit import PathFit, path_fit
from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.language.figure_arcs import figure_arcs, shares_of, words_in
from harpynet.language.grammar.spellings import spelled_capitals, written_words
from harpynet.lexicon.pronouncer import Pronouncer, describe_guesses
from harpynet.models.base import AcousticModel
from harpynet.models.calibration import Evidence, chance
from harpynet.models.costs import SegmentScorer
from harpynet.models.transcriber import Ending, LiveUtterance, OpenSegment
from harpynet.models.units import Units
from harpynet.network.compiler import compile_network
from harpynet.network.filler import Filler, any_speech
from harpynet.network.network import Network
from harpynet.network.sources import listed
from harpynet.recognition.live.search import LiveSearch, trigger_schedule
from harpynet.results.joining import join
from harpynet.results.result import Hit, Result, Word
from harpynet.search.decoder import Decoder
from harpynet.search.engine import Engine
from harpynet.search.hypothesis import Hypothesis, Span
from harpynet.search.readout import Readout, readout_for
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings
from harpynet.text.words import fold, split_words

logger = logging.getLogger(__name__)

DEFAULT_SENSITIVITY = 0.5
SHORTEST = 5  # phones, or letters where a model spells
CLOSING_PAUSE = 0.8
# In filler penalties: what each phone must save to be proposed, and the beam beyond that.
PHONE_COST, BEAM = 0.5, 12
MAX_ACTIVE = 3000
# Live, in seconds: what a second look hears before a phrase, and what is waited for after it.
BEFORE, AFTER = 1.0, 0.15
AFTER_A_PREFIX = 1.2  # if it may be the beginning of a longer one

NO_KEYWORD = "No keyword was found."


class Sighting(NamedTuple):
    phrase: int
    words: tuple[Span, ...]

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
    scorer: SegmentScorer
    decoder: Decoder
    readout: Readout
    settings: Settings

    active_settings = "beam", "max_active"

    @classmethod
    def of(cls, model: AcousticModel, pronouncer: Pronouncer, phrases: Sequence[str]) -> "Spotter":
        penalty = model.calibration.keyword_filler
        plain, n_phones = _keyword_loop(phrases, pronouncer, model.units, PHONE_COST * penalty)
        words = [tuple(split_words(phrase)) for phrase in phrases]
        lengths = [len("".join(phrase)) for phrase in words] if model.letters else n_phones
        if short := tuple(p for p, n in zip(phrases, lengths, strict=True) if n < SHORTEST):
            logger.warning(
                "too short to spot well: %s; expect misses and false alarms, or add a word",
                listed(short),
            )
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
        rated = (
            (sighting, float(chance(evidence, self.model.calibration.keyword)))
            for sighting, evidence in self.candidates(segment)
        )
        return [
            self._result(segment, sighting, confidence)
            for sighting, confidence in rated
            if confidence >= self.settings.min_confidence
        ]

    def candidates(self, segment: Segment) -> Iterator[tuple[Sighting, Evidence]]:
        """Each phrase that the search proposes, with the evidence for it."""
        if not len(segment):
            return
        blocks, search = (
            list(self.scorer.score(segment)),
            self.decoder.start(self.settings.pruning),
        )
        for costs in blocks:
            search.advance(costs)
        path = search.finish().best
        if sightings := self.sightings(path):
            last = sightings[-1].words[-1].start  # an unfinished phrase may follow
            steps = zip(path.route, path.words, strict=True)
            route = [step for step, word in steps if word.start <= last]
            fit = path_fit(self.decoder, self.filler, route, blocks)
            for sighting in self.sightings(fit.path):
                yield sighting, self._evidence(fit, sighting)

    def sightings(self, path: Hypothesis) -> list[Sighting]:
        """The whole phrases on a path."""
        found, words = [], []
        for word, steps in self.readout.words(path):
            if word.label != _GAP:
                words.append(word)
                if path.route[steps][-1].state == self.filler.network.start:
                    found.append(Sighting(_place_of(word.label), tuple(words)))
                    words = []
        return found

    def frame_at(self, seconds: float) -> int:
        return round(seconds / self.model.frame_seconds)

    def _evidence(self, fit: PathFit, sighting: Sighting) -> Evidence:
        phones = np.concatenate([fit.phone_excesses(word) for word in sighting.words])
        frames, penalty = sighting.frames, self.filler.penalty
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
            wait = AFTER_A_PREFIX if sighting.phrase in spotter.prefixes else AFTER
            end = sighting.frames.stop
            if end >= search.n_frames or end + spotter.frame_at(wait) > len(heard.latest):
                break
            if results := self._second_look(heard.latest, sighting):
                return Ending(results, spotter.frame_at(results[-1].hits[0].end))
        return None

    def finish(self, segment: Segment) -> list[Result]:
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

    def _second_look(self, segment: Segment, sighting: Sighting) -> list[Result]:
        """The hits whose middles lie within the sighting."""
        spotter, frames = self._spotter, sighting.frames
        start, end = segment.start + frames.start, segment.start + frames.stop
        if (start + end) / 2 <= self._judged:
            return []
        self._judged, reach = end, spotter.frame_at(BEFORE)
        return [
            result
            for result in spotter.spot(segment.between(start - reach, end + reach))
            if start <= spotter.frame_at(result.start + result.duration / 2) <= end
        ]


# ── The keyword loop ──────────────────────────────────────────────────────────────────────────────
# The network in which keywords are spotted: any of them, any number of times, between pauses.
#
# Once the pause is a filler, the best path takes a keyword wherever that saves more than its arc
# costs. No pause can come within a phrase, but a gap can, which the spotter keeps to true silence.

_GAP = "gap"  # the word between two of a phrase, if they are said apart
GAP_COST = 2.0


def _place_of(name: str) -> int:
    """The phrase that a word of the network belongs to."""
    return int(name.partition(":")[0])


def _keyword_loop(
    phrases: Sequence[str], pronouncer: Pronouncer, units: Units, phone_cost: float
) -> tuple[Network, list[int]]:
    """The network, and each phrase's length in phones, by which it is priced."""
    written = [written_words(phrase) for phrase in phrases]
    words = [[*map(fold, phrase)] for phrase in written]
    spelled = spelled_capitals({word for phrase in written for word in phrase})
    pronounced = pronouncer.pronounce_spelled({w: 0 for phrase in words for w in phrase}, spelled)
    if pronounced.missing:
        raise InputError(
            f"no pronunciation can be found or guessed for {listed(tuple(pronounced.missing))} "
            "in the keywords; give one with --lexicon"
        )
    if pronounced.guessed:
        logger.warning("%s", describe_guesses(pronounced))

    found = pronounced.pronunciations
    lengths = [sum(min(map(len, found[word])) for word in phrase) for phrase in words]
    pronunciations = {_GAP: [any_speech(units)]}
    arcs: list[tuple[int, str, int, float]] = []
    n_states, word_of = 1, {}
    for number, phrase in enumerate(words):
        sources, cost = [0], phone_cost * lengths[number]
        for position, word in enumerate(phrase):
            pronunciations[name := f"{number}:{position}"] = found[word]
            word_of[name] = word
            target = 0 if position == len(phrase) - 1 else n_states
            arcs += [(source, name, target, cost) for source in sources]
            if target:
                arcs.append((target, _GAP, target + 1, GAP_COST))
                sources, cost, n_states = [target, target + 1], 0.0, n_states + 2
    # A figure must not run on from one phrase into the next, so to them the end is another state.
    apart = [(a, name, b or -1, cost) for a, name, b, cost in arcs if name != _GAP]
    figures = figure_arcs(apart, n_states, pronouncer, word_of.__getitem__)
    arcs += [(a, name, max(b, 0), cost) for a, name, b, cost in figures.arcs]
    pronunciations |= figures.pronunciations
    automaton = WordAutomaton.from_arcs(arcs, {0: 0.0})
    automaton = dataclasses.replace(automaton, mid_word_states=tuple(range(1, automaton.n_states)))
    return compile_network(automaton, pronunciations, units), lengths
