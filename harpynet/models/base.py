"""The seam between acoustic models and everything that uses them.

    samples ─▶ AcousticModel.start() ─▶ CostStream.feed() ─▶ costs ─▶ search

A model must have the first four members. The others have defaults, which it gets by subclassing.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np

from harpynet.arrays import Int32Array
from harpynet.features.front_end import FrontEnd
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.lexicon.reader import Lexicon
from harpynet.models.calibration import Calibration, Evidence, bundled_calibration
from harpynet.models.costs import Costs, CostStream, SegmentScorer, StreamScorer
from harpynet.models.units import Units
from harpynet.results.result import Word
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segments import Segment, WaveformFrontEnd
from harpynet.settings import Settings
from harpynet.storage.bundled import BUNDLED_NGRAM, SMALL_NGRAM

if TYPE_CHECKING:
    from builtins import property as member
else:  # unlike a property, this lets a subclass assign to the name
    from functools import cached_property as member

TaskName = Literal["dictation", "commands", "transcript"]
# Each frame's column on the best path under a model, or -1 throughout if there is no such path.
FirstPass = Callable[["AcousticModel", Segment], Int32Array]

# The reason against each option or use that only a GMM has.
NEEDS_GAUSSIANS = MappingProxyType(
    {
        "adapt": "adapting fits a speaker to Gaussians, and this model has none; use --model en-us",
        "archives": "archives go with GMM models; use --model en-us",
    }
)


class Streaming(NamedTuple):
    """How far a model's live costs can be trusted. Times are seconds into an utterance."""

    incremental: bool = True  # otherwise it must score the utterance so far, again and again
    settles_at: float = 0.0  # until then, a new start gives much better costs
    final_after: float = math.inf  # a shorter utterance is scored again, whole, when it ends
    step: float = 0.0  # dictation gathers this much before it scores, since less would be slow


class SpellingCosts(NamedTuple):
    """The language costs of spelling out a word that the n-gram lacks."""

    word: float = 8.0
    piece: float | None = None  # by default, that of one in as many as there are
    next_word: float | None = None  # in place of `word`, straight after a spelled one


class SpelledStep(NamedTuple):
    """An arc of a path. Frames count from the segment's start."""

    phones: Sequence[int]
    first: int  # the frame on which its first phone begins
    last: int  # and its last


class Spelling(NamedTuple):
    """How a path spelled a dictated word."""

    steps: Sequence[SpelledStep]
    is_free: bool  # it is no word of the n-gram, and no hotword

    @property
    def start(self) -> int:
        return self.steps[0].first


class AcousticModel(Protocol):
    """It never changes, so threads share it."""

    @member
    def units(self) -> Units:
        """The HMM of each phone, whose states name the columns of the costs."""

    @member
    def sample_rate(self) -> int: ...

    @member
    def frame_seconds(self) -> float:
        """From one row of costs to the next."""

    def start(self) -> CostStream:
        """Begin an utterance of mono samples, on a scale of ±1."""

    @member
    def lexicon(self) -> Lexicon | Path | None:
        """Each word's pronunciations, or their file."""
        return None

    @member
    def ngram_path(self) -> Path | None:
        """Its language model for dictation."""
        return None

    @member
    def languages(self) -> Sequence[str]:
        """The codes of those that it is known to write, which needs no hint of which is spoken."""
        is_english = self.ngram_path and Path(self.ngram_path).name in (
            BUNDLED_NGRAM,
            SMALL_NGRAM.name,
        )
        return ("en",) if is_english else ()

    @member
    def letters(self) -> Sequence[str]:
        """Those of its phones that spell words, so that dictation can go beyond the n-gram."""
        return ()

    @member
    def spelling_costs(self) -> SpellingCosts:
        return SpellingCosts()

    @member
    def calibration(self) -> Calibration:
        return bundled_calibration()

    @member
    def filler_columns(self) -> Int32Array:
        """The columns among which the filler takes each frame's best; see network/filler.py."""
        return np.arange(self.units.n_columns, dtype=np.int32)

    @member
    def streaming(self) -> Streaming:
        return Streaming()

    @member
    def lighter(self) -> "AcousticModel | None":
        """A quicker form with the same units, if it is too slow to give its own partial words."""
        return None

    @member
    def cutting(self) -> Cutting:
        """How it wants a file cut. A task may ask for a longer pause."""
        return Cutting()

    @member
    def writes_sentences(self) -> bool:
        """Whether its dictation has capitals and full stops."""
        return False

    @member
    def embedding_scorer(self) -> Callable[[Int32Array], SegmentScorer] | None:
        """If it can tell voices apart: makes dictation's scorer, whose costs have embeddings."""
        return None

    @member
    def batch_size(self) -> int:
        """How many segments it scores together, if that many threads ask."""
        return 1

    @member
    def unsupported(self) -> Mapping[str, str]:
        """The options and uses that it refuses, each with the reason."""
        return NEEDS_GAUSSIANS

    @member
    def front_end(self) -> FrontEnd:
        """What cuts recordings into segments for it."""
        return WaveformFrontEnd.at(self.sample_rate, self.frame_seconds)

    def defaults(self, task: TaskName) -> Settings:
        """These suit costs that are −ln p. A long transcript needs no limit on Δ."""
        beam = math.inf if task == "transcript" else 100
        return Settings(beam=beam, max_active=3000, min_confidence=0.3 * (task == "commands"))

    def pronouncer(self, extras: Sequence[Path] = ()) -> Pronouncer:
        """Its lexicon, with the user's files added."""
        return Pronouncer(self.lexicon, extras, self.units.phones)

    def segment_scorer(self, columns: Int32Array, task: TaskName) -> SegmentScorer:
        """A model overrides this if it is quicker on some columns or on whole utterances."""
        return StreamScorer(self.start, self.units.n_columns, columns)

    def written(
        self, words: Sequence[Word], spellings: Iterable[Spelling], segment: Segment, costs: Costs
    ) -> Sequence[Word] | None:
        """The words with capitals and punctuation, if it writes those. `costs` are its own."""
        return None

    def word_evidence(self, spellings: Iterable[Spelling], costs: Costs) -> Evidence | None:
        """That each dictated word is right, if it has better than the search's lattice gives."""
        return None

    def adapted(self, segments: Iterable[Segment], first_pass: FirstPass) -> "AcousticModel":
        """A model for the speaker of these segments, or this one if they teach it nothing."""
        return self
