"""The task of a grammar: one of its sentences, amid silence, noise or other speech."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from harpynet.arrays import Float32Array, Int32Array, moving_max, quantile
from harpynet.confidence.commands import (
    OTHERS,
    chance_of_no_interruption,
    chance_of_no_more,
    command_evidence,
    word_chances,
)
from harpynet.confidence.dictation import log_odds_of
from harpynet.confidence.path_fit import path_fit
from harpynet.features.cepstra import decibel_of
from harpynet.features.vectors import near_speech
from harpynet.language.grammar.grammar import Grammar
from harpynet.language.grammar.graph import DICTATION, FREE_WORDS
from harpynet.language.grammar.parsing import Free, Label
from harpynet.language.grammar.rivals import opposites_of
from harpynet.models.base import AcousticModel, TaskName
from harpynet.models.calibration import Evidence
from harpynet.models.costs import Costs, SegmentScorer
from harpynet.network.filler import Filler
from harpynet.network.network import Network
from harpynet.recognition.tasks import LIKELY, Confidence, Decode, DecodedUtterance, Searched, Task
from harpynet.results.result import Alternative, Result, Status, Word
from harpynet.search.engine import Decoded, Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings

# ── Intents and slots ─────────────────────────────────────────────────────────────────────────────
# From a sentence's words to its intent and slots. Its free text is dictated now, in a second
# pass over those frames alone, so that no network need hold both a grammar and an n-gram.

Dictate = Callable[[Segment, Segment], Sequence[Word]]  # from a segment, and a part of it


def _with_slots(
    result: Result,
    grammar: Grammar,
    segment: Segment,
    frame_seconds: float,
    dictate: Dictate,
) -> Result | None:
    """None if the sentence needs free text and there is none."""
    sure = result.confidence or 0
    labels: list[Label] = []
    words: list[Word] = []
    for index, word in enumerate(result.words):
        said: Sequence[Word] = () if word.word in FREE_WORDS else [word]
        if word.word == DICTATION:  # it takes in the pauses around it
            start = result.words[index - 1].end if index else result.start
            after = result.words[index + 1 :]
            end = round(after[0].start / frame_seconds) if after else None
            part = segment.between(round(start / frame_seconds), end)
            if not (said := dictate(segment, part)):
                continue
        words += said
        is_free = word.word in FREE_WORDS
        labels.append(Free(word.word, tuple(w.word for w in said)) if is_free else word.word)
    if not words or not (parse := grammar.parse(labels)):
        return None
    tags = tuple(
        dataclasses.replace(
            tag, confidence=min((w.confidence or 0 for w in words[span]), default=sure)
        )
        for tag, span in zip(parse.tags, parse.spans, strict=True)
    )
    meant = dataclasses.replace(result, words=tuple(words), intent=parse.intent, tags=tags)
    # Only the best path's free text is dictated, so other paths with any have no text.
    alternatives = [
        Alternative(meant.text, one.cost) if one.text == result.text else one
        for one in result.alternatives
        if one.text == result.text or not any(word in FREE_WORDS for word in one.text.split())
    ]
    return dataclasses.replace(meant, alternatives=tuple(alternatives))


# ── The task ──────────────────────────────────────────────────────────────────────────────────────

SURE = 0.9  # the confidence from which a command is cut out of other speech
NOISE_RATIO = 0.1  # of the confidence of a recording's best command
SPEECH_GAIN = 2.5  # filler penalties that must be saved over one long pause, for there to be speech
HOPELESS = 4  # filler penalties by which the best sentence may lose to no words, and be looked for
MARGIN = 0.2  # seconds that a command keeps on each side, when it is cut from other speech
# A breath or a rustle often opens a segment long before its command. It is this many decibels under
# the segment's peak, and these seconds are kept before the first louder sound.
RUSTLE, LEAD = 40.0, 0.35
# The user is taken to be the loudest voice. A cheap filler would swallow the user's own unclear
# words, and a dear one would make words of another voice. So its penalty is scaled by the loudest
# moment within a syllable, in decibels under the segment's peak.
DECIBELS, PENALTIES, SYLLABLE = (-14, -5), (0.7, 1.75), 0.15
# Free speech that a sentence asks for is cheaper than the speech around it, by this ratio, or the
# words of another sentence could not be dictated.
FREE_SPEECH = 0.6

RUNS_ON = "Words that the grammar lacks were said just before or after the command."
INTERRUPTED = "Words that the grammar lacks were said in the middle of the command."
OUT_OF_RANGE = "The number that was said is outside the grammar's range."
OPPOSITE = "The opposite of a command was said, and the grammar lacks it."
NO_FREE_TEXT = "The command needs free text, and none was heard."
FAINT = "The words fit far worse than the recording's best command."
RIVALS = OUT_OF_RANGE, OPPOSITE  # the reasons for which words that were heard well are refused


class Commands(Task):
    """`dictate` is for a grammar that has free text."""

    name: TaskName = "commands"
    # One may stop to think in a command. A murmur after one must not be made into another.
    cutting = Cutting(pause=1.5, keeps_faint=False)
    must_complete, thresholds = True, ("min_confidence",)

    def __init__(
        self, grammar: Grammar, plain: Network, model: AcousticModel, dictate: Dictate | None
    ) -> None:
        self.grammar, self._dictate = grammar, dictate
        # Free text that is cut from its command would match nothing.
        self.cutting = self.cutting._replace(keeps_long=dictate is not None)
        self._calibration, self._frame_seconds = model.calibration, model.frame_seconds
        penalty = model.calibration.filler
        self.filler = Filler(plain, penalty, FREE_SPEECH * penalty)
        self._decibel, self._rivals = decibel_of(model.front_end), model.filler_columns

    def searched_network(self, compiled: Network) -> Network:
        return self.filler.network

    def scorer(
        self, plain_scorer: Callable[[Int32Array], SegmentScorer], network: Network
    ) -> SegmentScorer:
        return self.filler.scorer(plain_scorer, self._rivals, self._penalties)

    def search(self, engine: Engine, costs: Costs) -> Decoded:
        """The baseline is one long pause that may be filler."""
        paused = np.concatenate([[0], *map(self.filler.pause, costs)]).cumsum()
        wordless = self.filler.one_long_pause(costs)
        return engine.decode(costs)._replace(baseline=paused, wordless=wordless)

    def second_pricing(self, best: Hypothesis, costs: Costs) -> Costs | None:
        """Cheap free speech may have drawn the search away from a command amid other speech."""
        if any(word.label in FREE_WORDS for word in best.words):
            return Costs([self.filler.evened(block) for block in costs])
        return None

    def confidence(self, searched: Searched, path: Hypothesis) -> Confidence:
        is_spelled = [word.label not in FREE_WORDS for word in path.words]
        chances, is_all, is_unbroken = np.ones(len(is_spelled)), 1.0, 1.0
        if any(is_spelled):
            evidence = self.evidence(searched, path)
            chances[is_spelled] = word_chances(evidence, self._calibration)
            is_all, is_unbroken = chance_of_no_more(evidence), chance_of_no_interruption(evidence)
        least, doubt = float(chances.min()), None
        if min(is_all, is_unbroken) < LIKELY <= least:
            doubt = RUNS_ON if is_all < LIKELY else INTERRUPTED
        is_alone = is_all * is_unbroken
        return Confidence((is_alone * chances).tolist(), is_alone * least, doubt)

    def evidence(self, searched: Searched, path: Hypothesis) -> Evidence:
        engine, segment, costs, decoded = searched
        fit = path_fit(engine.decoder, self.filler, path.route, list(costs))
        return command_evidence(
            fit,
            [span for span, _ in engine.readout.words(fit.path)],
            log_odds_of(decoded.outcome.lattice, path, self._calibration.temperature),
            segment.levels / self._decibel,
            self.filler.penalty,
            self._frame_seconds,
            has_spikes=engine.network.unit_kind == "pieces",
        )

    def accepts(
        self, overall: float, settings: Settings, words: Sequence[Word], segment: Segment
    ) -> bool:
        return overall >= settings.min_confidence

    def understood(self, result: Result, segment: Segment) -> Result:
        if not self.allows(result.text):
            is_opposite = any(map(self.allows, opposites_of(result.text)))
            return _rejected(result, OPPOSITE if is_opposite else OUT_OF_RANGE)
        others = (o for o in result.alternatives if o.text == result.text or self.allows(o.text))
        result = dataclasses.replace(result, alternatives=tuple(others))
        meant = _with_slots(result, self.grammar, segment, self._frame_seconds, self._free_text)
        return meant or _rejected(result, NO_FREE_TEXT)

    def _free_text(self, whole: Segment, part: Segment) -> Sequence[Word]:
        """Doubtful words are kept if the user was plainly speaking, and are otherwise a noise."""
        if not (words := self._dictate(whole, part) if self._dictate else ()):
            return ()
        least = quantile(whole.levels, 0.9) - OTHERS * self._decibel
        is_loud = (part.levels > least).sum() * self._frame_seconds >= SYLLABLE
        chance = np.mean([word.confidence or 0 for word in words])
        return words if is_loud or chance >= self._calibration.least_confidence else ()

    def allows(self, text: str) -> bool:
        """All that the network has beyond the grammar is the rivals of its words."""
        labels = [Free(word, ()) if word in FREE_WORDS else word for word in text.split()]
        return self.grammar.parse(labels) is not None

    def utterances(self, segment: Segment, decode: Decode) -> list[DecodedUtterance]:
        """Several, if the segment proves to hold several commands."""
        start = self._after_rustles(segment)
        if start and _is_sure(rest := decode(segment.part(start))):
            return self._with_neighbours(rest, decode)
        whole = decode(segment)
        if whole.is_likely and (whole.result.words or whole.result.reason in RIVALS):
            return self._with_neighbours(whole, decode)
        if in_a_row := self._in_a_row(whole, decode):
            return in_a_row
        if self._is_hopeless(whole) or not (cut := self._longest_pause(segment)):
            return [whole]
        sides = segment.part(0, cut), segment.part(cut)
        parts = [part for side in sides for part in self.utterances(side, decode)]
        if carried := self._carried_on(parts, segment, decode):
            return carried
        n_likely = sum(part.is_likely for part in parts if part.result.words)
        return parts if n_likely >= 2 or any(map(_is_sure, parts)) else [whole]

    def wordless_status(self, decoded: Decoded) -> Status:
        best = decoded.outcome.best
        as_speech = min(decoded.baseline[-1], best.cost if best.complete else np.inf)
        return "no-match" if self._is_speech(decoded.pause[-1] - as_speech) else "no-speech"

    def screened(self, utterances: Sequence[Result]) -> Sequence[Result]:
        """With rejection off, a grammar makes a command of any noise. A recording does without
        those that are far less likely than its best."""
        floor = NOISE_RATIO * max((part.confidence or 0 for part in utterances), default=0)
        return [
            _rejected(part, FAINT) if part.words and (part.confidence or 0) < floor else part
            for part in utterances
        ]

    def _with_neighbours(self, whole: DecodedUtterance, decode: Decode) -> list[DecodedUtterance]:
        """The speech that a command leaves to the filler may hold other commands."""
        segment, words, decoded = whole.segment, whole.best.words, whole.decoded
        saved, margin = decoded.pause - decoded.baseline, round(MARGIN / self._frame_seconds)
        last_end = words[-1].end
        if whole.result.words:  # a word piece ends later than its spike
            last_end = round(whole.result.words[-1].end / self._frame_seconds) - segment.start

        def commands_in(start: int, end: int, edge: str) -> list[DecodedUtterance]:
            if edge in FREE_WORDS or end <= start or not self._is_speech(saved[end] - saved[start]):
                return []
            parts = self.utterances(segment.part(start, end), decode)
            return parts if any(map(_is_sure, parts)) else []

        start, end = max(0, words[0].start - margin), min(len(segment), last_end + margin)
        before = commands_in(0, start, words[0].label)
        after = commands_in(end, len(segment), words[-1].label)
        if not before and not after:
            return [whole]
        own = segment.part(start if before else 0, end if after else None)
        return [*before, decode(own), *after]

    def _in_a_row(self, whole: DecodedUtterance, decode: Decode) -> list[DecodedUtterance]:
        """The words that run into a command do no harm if they are all commands too."""
        if whole.result.reason != RUNS_ON:
            return []
        segment, words = whole.segment, whole.best.words
        saved = whole.decoded.pause - whole.decoded.baseline
        start, end = words[0].start, words[-1].end
        cuts = [
            0,
            *([start] if self._is_speech(saved[start]) else []),
            *([end] if self._is_speech(saved[-1] - saved[end]) else []),
            len(segment),
        ]
        found = []
        for first, last in itertools.pairwise(cuts):
            if last - first == len(segment):
                return []
            part = decode(segment.part(first, last))
            if not (own := [part] if _is_sure(part) else self._in_a_row(part, decode)):
                return []
            found += own
        return found

    def _carried_on(
        self, parts: Sequence[DecodedUtterance], segment: Segment, decode: Decode
    ) -> list[DecodedUtterance] | None:
        """Free text runs on past a cut. The words before it are still scored without it, since
        the model did not hear them well with it."""
        for index, part in enumerate(parts[:-1]):
            if part.is_likely and (last := part.best.words[-1]).label in FREE_WORDS:
                cut = min(len(part.segment), last.start + round(MARGIN / self._frame_seconds))
                longer = decode(segment.between(part.segment.start), cut)
                if longer.is_likely and longer.result.words:
                    return [*parts[:index], longer]
        return None

    def _penalties(self, segment: Segment) -> Float32Array:
        decibels, reach = segment.levels / self._decibel, round(SYLLABLE / self._frame_seconds)
        peaks = moving_max(decibels, reach) - quantile(decibels, 0.98)
        ratios = np.interp(peaks, DECIBELS, PENALTIES)
        return (self.filler.penalty * ratios).astype(np.float32)

    def _is_speech(self, saved: float) -> bool:
        return saved > SPEECH_GAIN * self.filler.penalty

    def _is_hopeless(self, whole: DecodedUtterance) -> bool:
        """A command in any part of it would have fitted better than the filler does."""
        loss = whole.best.cost - whole.decoded.wordless
        return whole.best.complete and loss > HOPELESS * self.filler.penalty

    def _after_rustles(self, segment: Segment) -> int:
        """The frame from which a segment needs scoring, if its command turns out to be sure."""
        least = quantile(segment.levels, 0.98) - RUSTLE * self._decibel
        start = int((segment.levels > least).argmax()) - round(LEAD / self._frame_seconds)
        return start if start * self._frame_seconds >= MARGIN else 0

    def _longest_pause(self, segment: Segment) -> int | None:
        """The middle of the longest stretch without speech that has speech on both sides."""
        speech = np.flatnonzero(near_speech(segment.levels, round(1 / self._frame_seconds)))
        gaps = np.diff(speech)
        if not len(gaps) or gaps.max() == 1:
            return None
        return int(speech[gaps.argmax()] + gaps.max() // 2)


def _is_sure(utterance: DecodedUtterance) -> bool:
    return bool(utterance.result.words) and (utterance.result.confidence or 0) >= SURE


def _rejected(result: Result, reason: str) -> Result:
    return dataclasses.replace(
        result, status="no-match", reason=reason, words=(), intent=None, tags=(), alternatives=()
    )
