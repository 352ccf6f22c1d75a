"""A CTC model as an acoustic model."""

import math
import string
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.base import NEEDS_GAUSSIANS, AcousticModel, Spelling, Streaming, TaskName
from harpynet.models.calibration import Calibration, bundled_calibration
from harpynet.models.costs import Costs, CostStream, SegmentScorer, in_blocks, no_costs
from harpynet.models.ctc.alphabet import Alphabet
from harpynet.models.ctc.formatting import Writer, Written
from harpynet.models.ctc.pieces import WordPieces
from harpynet.models.ctc.shortlists import shortlists
from harpynet.models.ctc.speller import PieceSpeller, Speller
from harpynet.models.ctc.symbols import Symbols
from harpynet.models.units import Units
from harpynet.results.result import Word
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings
from harpynet.storage.bundled import english_ngram_path

# A word's delimiter takes in the silence after it, so a pause is never worth paying for.
SETTINGS = {
    "dictation": Settings(beam=14, max_active=300, lm_weight=0.3, word_penalty=-1, pause_cost=100),
    "commands": Settings(
        beam=100,
        max_active=2000,
        lm_weight=0.5,
        word_penalty=-3,
        pause_cost=100,
        min_confidence=0.35,
    ),
    "transcript": Settings(beam=math.inf, max_active=2000, pause_cost=100),
}
# A model over word pieces has learned much of the language itself. Only a pause can take in a
# stray space, as before a quotation mark.
PIECE_SETTINGS = {
    "dictation": Settings(beam=12, max_active=300, lm_weight=0.08, word_penalty=0, pause_cost=0.01),
    "commands": SETTINGS["commands"].changed(pause_cost=1),
    "transcript": SETTINGS["transcript"].changed(pause_cost=1),
}
PIECE_CUTTING = Cutting(pause=1.5)  # the words on each side of a shorter one help with the others
UNSUPPORTED = {
    **NEEDS_GAUSSIANS,
    "pause_cost": "under CTC, silence is blanks, which need no pause between words; "
    "use --model en-us-hybrid",
}
# Labels in a frame's shortlist. A grammar or a text may insist on what the model thinks unlikely.
SHORTLIST, LONG_SHORTLIST = 32, 256
BLOCK = 2**17  # costs, which stay in the processor's cache until the search has them

_ENGLISH = frozenset(string.ascii_lowercase)


@dataclass(frozen=True, eq=False, kw_only=True)
class CtcModel(AcousticModel):
    alphabet: Symbols
    log_probs: Callable[[Float32Array], Float32Array]  # of a whole utterance's samples
    sample_rate: int = 16000
    frame_seconds: float = 0.02
    batch_size: int = 1

    streaming, unsupported = Streaming(incremental=False), UNSUPPORTED

    @property
    def calibration(self) -> Calibration:
        """That of pieces differs in a word's intercept: Parakeet errs too seldom to fit more."""
        is_of_letters = isinstance(self.alphabet, Alphabet)
        return bundled_calibration("ctc-letters" if is_of_letters else "ctc-pieces")

    @property
    def units(self) -> Units:
        return self.alphabet.units

    @property
    def letters(self) -> Sequence[str]:
        return self.alphabet.letters

    @property
    def ngram_path(self) -> Path | None:
        """The English trigram, if the letters are those of English."""
        letters = {letter for letter in self.alphabet.text(self.letters) if letter.isalpha()}
        return english_ngram_path() if letters == _ENGLISH else None

    @property
    def cutting(self) -> Cutting:
        return Cutting() if isinstance(self.alphabet, Alphabet) else PIECE_CUTTING

    def defaults(self, task: TaskName) -> Settings:
        return (SETTINGS if isinstance(self.alphabet, Alphabet) else PIECE_SETTINGS)[task]

    def pronouncer(self, extras: Sequence[Path] = ()) -> Pronouncer:
        if isinstance(self.alphabet, Alphabet):
            return Speller(self.alphabet, extras)
        return PieceSpeller(cast(WordPieces, self.alphabet), extras)

    def segment_scorer(self, columns: Int32Array, task: TaskName) -> SegmentScorer:
        return _Scorer(self, columns, task)

    def start(self) -> CostStream:
        return _Scorer(self, np.arange(self.units.n_columns, dtype=np.int32), "commands").start()

    def written(
        self, words: Sequence[Word], spellings: Iterable[Spelling], segment: Segment, costs: Costs
    ) -> Sequence[Word] | None:
        if not self.alphabet.written_texts:
            return None
        rows = np.concatenate(costs.kept)
        written = Writer(self.alphabet, rows, self.frame_seconds).words(words, list(spellings))
        return self.punctuated(written, segment, rows)

    def punctuated(
        self, written: Sequence[Written], segment: Segment, rows: Float32Array
    ) -> Sequence[Word]:
        return [one.word for one in written]

    def shortlists_of(self, segment: Segment, k: int) -> Float32Array:
        return self.shortlists(segment.observations, k)

    def shortlists(self, observations: Float32Array, k: int) -> Float32Array:
        """Of an utterance: with the closing frames, at most a row for each frame."""
        n_frames = max(1, len(observations) // round(self.sample_rate * self.frame_seconds))
        # Convolutions lose a frame at the end, which leaves room for a closing one.
        scores = self.log_probs(observations)[: n_frames - self.alphabet.closing_frames]
        return shortlists(self.alphabet.checked(scores), k)


@dataclass(frozen=True)
class _Scorer:
    model: CtcModel
    columns: Int32Array
    task: TaskName

    def score(self, segment: Segment) -> Costs:
        symbols = self.model.alphabet
        is_short = self.task == "dictation" and len(symbols.labels) >= LONG_SHORTLIST
        rows = self.model.shortlists_of(segment, SHORTLIST if is_short else LONG_SHORTLIST)
        rows = self.for_task(symbols.closed(rows, len(segment)))
        blocks = in_blocks(rows, max(1, BLOCK // len(symbols.phones)))
        narrowed = symbols.narrowed if is_short else None
        picked = symbols.picked if self._is_whole else None
        return Costs(blocks, self.expand, narrowed=narrowed, picked=picked)

    def for_task(self, rows: Float32Array) -> Float32Array:
        return rows if self.task == "dictation" else self.model.alphabet.for_phrases(rows)

    @property
    def _is_whole(self) -> bool:
        return len(self.columns) == len(self.model.alphabet.phones) + 1

    def expand(self, rows: Float32Array) -> Float32Array:
        symbols = self.model.alphabet
        return symbols.expand(rows) if self._is_whole else symbols.picked(rows, self.columns)[0]

    def start(self) -> CostStream:
        return _WholeUtterance(self)


class _WholeUtterance:
    """The network attends to all of an utterance, so no cost is known until that has ended."""

    def __init__(self, scorer: _Scorer) -> None:
        self._scorer, self._pieces = scorer, [np.empty(0, np.float32)]

    def feed(self, samples: Float32Array) -> Float32Array:
        self._pieces.append(np.array(samples, np.float32))
        return no_costs(len(self._scorer.columns))

    def finish(self) -> Float32Array:
        model = self._scorer.model
        rows = model.shortlists(np.concatenate(self._pieces), LONG_SHORTLIST)
        return self._scorer.expand(self._scorer.for_task(model.alphabet.closed(rows, 1)))
