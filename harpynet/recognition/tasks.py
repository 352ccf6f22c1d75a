"""What is being listened for. A task owns its pauses, splitting, confidence and rejection.

The task of a grammar is in commands.py, and that of a known transcript in alignment/.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from harpynet.arrays import Int32Array
from harpynet.confidence.dictation import dictation_evidence, is_speech
from harpynet.models.base import AcousticModel, SpelledStep, Spelling, TaskName
from harpynet.models.calibration import Evidence, chance
from harpynet.models.costs import Costs, SegmentScorer
from harpynet.network.network import Network, first_place
from harpynet.network.open_vocabulary import piece_in
from harpynet.results.result import Result, Status, Word
from harpynet.search.engine import Decoded, Engine
from harpynet.search.hypothesis import Hypothesis
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.missed_speech import SecondHearing, Sound
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings

LIKELY = 0.5  # the confidence from which a command needs no second look


class Searched(NamedTuple):
    engine: Engine
    segment: Segment
    costs: Costs
    decoded: Decoded


class Confidence(NamedTuple):
    words: list[float]
    overall: float
    doubt: str | None = None  # the reason to give, if it is rejected


class DecodedUtterance(NamedTuple):
    """An utterance's result, with the search that led to it."""

    result: Result
    segment: Segment
    decoded: Decoded
    costs: Costs

    @property
    def best(self) -> Hypothesis:
        return self.decoded.outcome.best

    @property
    def is_likely(self) -> bool:
        return (self.result.confidence or 0) >= LIKELY


class Decode(Protocol):
    def __call__(self, segment: Segment, cut: int = 0) -> DecodedUtterance:
        """The whole segment as one utterance. The two sides of a `cut` are scored apart."""


class Task(Protocol):
    """The defaults take every segment for one utterance, and accept its words."""

    name: TaskName
    cutting: Cutting
    must_complete: bool = False  # a path that stops short of an end gives no words
    thresholds: tuple[str, ...] = ()  # the settings that it reads

    def searched_network(self, compiled: Network) -> Network:
        return compiled

    def scorer(
        self, plain_scorer: Callable[[Int32Array], SegmentScorer], network: Network
    ) -> SegmentScorer:
        """`plain_scorer` makes a scorer of some of the model's columns."""
        return plain_scorer(network.columns)

    def search(self, engine: Engine, costs: Costs) -> Decoded:
        engine, costs = engine.for_costs(costs)
        return engine.decode(costs)

    def second_pricing(self, best: Hypothesis, costs: Costs) -> Costs | None:
        """Other costs to search, once this path has been rejected."""
        return None

    def confidence(self, searched: Searched, path: Hypothesis) -> Confidence: ...

    def utterances(self, segment: Segment, decode: Decode) -> list[DecodedUtterance]:
        return [decode(segment)]

    def runner_up(self, engine: Engine, decoded: Decoded, segment: Segment) -> Hypothesis | None:
        """A path to take in place of a best one that has no words."""
        return None

    def wordless_status(self, decoded: Decoded) -> Status:
        return "no-speech"

    def allows(self, text: str) -> bool:
        """A network may hold sentences that are there only to be refused."""
        return True

    def accepts(
        self, overall: float, settings: Settings, words: Sequence[Word], segment: Segment
    ) -> bool: ...

    def understood(self, result: Result, segment: Segment) -> Result:
        """An accepted result, with what its words mean."""
        return result

    def reviewed(self, result: Result, segment: Segment) -> Result:
        """Any result, with what it may have left out."""
        return result

    def screened(self, utterances: Sequence[Result]) -> Sequence[Result]:
        """A recording's utterances, once they can be judged beside each other."""
        return utterances


class Dictation(Task):
    name: TaskName = "dictation"
    cutting = Cutting(pause=0.8)

    def __init__(self, model: AcousticModel) -> None:
        self._model, self._calibration = model, model.calibration

    def confidence(self, searched: Searched, path: Hypothesis) -> Confidence:
        """The whole has its words' mean: the share of them that can be expected to be right."""
        chances = chance(self.evidence(searched, path), self._calibration.word)
        return Confidence(chances.tolist(), float(chances.mean()))

    def evidence(self, searched: Searched, path: Hypothesis) -> Evidence:
        engine, _, costs, decoded = searched
        own = self._model.word_evidence(spellings_of(engine, path), costs)
        return own or dictation_evidence(engine, decoded, path, self._calibration.temperature)

    def accepts(
        self, overall: float, settings: Settings, words: Sequence[Word], segment: Segment
    ) -> bool:
        sound = Sound(segment, self._model.front_end)
        return is_speech(words, overall, sound, self._calibration.least_confidence)

    def runner_up(self, engine: Engine, decoded: Decoded, segment: Segment) -> Hypothesis | None:
        """The n-gram makes a lone word so dear that silence can win over a short one. The next
        best path is taken if there is a voice, and if the model can tell its words from noise."""
        lattice, sound = decoded.outcome.lattice, Sound(segment, self._model.front_end)
        if lattice is None or not self._calibration.least_confidence or not sound.is_one_word():
            return None
        return next((path for path in engine.readout.hypotheses(lattice) if path.words), None)

    def utterances(self, segment: Segment, decode: Decode) -> list[DecodedUtterance]:
        hearing = SecondHearing(decode, lambda one: one.result, self._model.front_end)
        return hearing.parts(segment, decode(segment))

    def reviewed(self, result: Result, segment: Segment) -> Result:
        return Sound(segment, self._model.front_end).with_untranscribed(result)


class FreeText(Dictation):
    """Within a command, which has already shown that somebody is speaking."""

    def runner_up(self, engine: Engine, decoded: Decoded, segment: Segment) -> Hypothesis | None:
        lattice = decoded.outcome.lattice
        paths = engine.readout.hypotheses(lattice) if lattice else ()
        return next((path for path in paths if path.words), None)

    def accepts(
        self, overall: float, settings: Settings, words: Sequence[Word], segment: Segment
    ) -> bool:
        return True


def spellings_of(engine: Engine, path: Hypothesis) -> Iterator[Spelling]:
    """Of each word. Most models never ask, so none is made until one does."""
    tables = engine.network.tables
    steps = [
        SpelledStep(
            tables.spelling[first_place(tables, step.spelling) : step.spelling + 1].tolist(),
            span.start,
            step.frame,
        )
        for step, span in zip(path.route, path.words, strict=True)
    ]
    for _, own in engine.readout.words(path):
        yield Spelling(steps[own], is_free=piece_in(path.words[own.start].label) is not None)
