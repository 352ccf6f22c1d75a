"""Granite as an acoustic model: where its files come from, and its defaults."""

import contextlib
import dataclasses
import functools
import json
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from harpynet.arrays import Float32Array, Int32Array
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.base import Spelling, SpellingCosts, TaskName
from harpynet.models.calibration import Calibration, Evidence, bundled_calibration
from harpynet.models.costs import Costs, CostStream, SegmentScorer
from harpynet.models.ctc import model as ctc
from harpynet.models.ctc.figures import FigurePieces, FigureSpeller
from harpynet.models.ctc.formatting import Written
from harpynet.models.ctc.granite.checkpoint import (
    FILES,
    PUBLISHED,
    Checkpoint,
    Shape,
    is_lower_half,
)
from harpynet.models.ctc.granite.embeddings import EmbeddingNetwork, embedding_network
from harpynet.models.ctc.granite.network import SAMPLE_RATE, GraniteNetwork, frame_samples
from harpynet.models.ctc.granite.rehearsal import Understudy, rehearsing
from harpynet.models.ctc.pieces import WordPieces
from harpynet.models.ctc.punctuation import in_sentences
from harpynet.models.ctc.shortlists import costs_of, labels_of, shortlists
from harpynet.models.onnx_runtime import check_device
from harpynet.models.units import name_of
from harpynet.results.result import Word
from harpynet.segmentation.segments import Segment, SurroundedSegment, WaveformSegment
from harpynet.settings import Settings
from harpynet.storage.archive import Arrays, pack_strings, unpack_strings
from harpynet.storage.cache import bypassing, cached_arrays, fingerprint
from harpynet.threads import return_freed_memory

# CTC spells each frame apart from the others, and so can mix two spellings of a word, as in
# "labelelled". A light preference for real words mends that. Any other word can still be written.
WORD_LIST = Path(__file__).with_name("english.arpa.gz")
DICTATION = Settings(beam=12, max_active=300, lm_weight=0.08, word_penalty=0, pause_cost=0.01)
# A long name must not cost much more than a short one, nor each word of another language as much.
SPELLING_COSTS = SpellingCosts(word=14, piece=4, next_word=6)
# In doubt the model would rather say nothing, and so drops words. Blanks therefore cost these nats,
# from clear reading to overlapping talk, where these shares of its pieces lose to a blank.
BLANK_COSTS, DOUBTS = (0.5, 2.0), (0.01, 0.02)
FEW_PIECES = 80  # a short segment says little about its doubts, so it is taken to be clearer

# It takes words at the very edge of its audio for the remains of another sentence, and leaves
# them out. So it gets wide margins, and hears its neighbours, or else some silence. It also
# hurries the words of its last two seconds, so it hears that much and more beyond a cut.
CUTTING = ctc.PIECE_CUTTING._replace(margin=8, context=(1.6, 2.4))
SILENT_FRAMES = 4
LONG = 200  # frames, from which the network leaves large holes in the heap
BLANK, SURE = 0, 0.05  # its label, and the nats under which it is beyond doubt
CERTAIN = 1e-3  # a piece's chance counts only to this far from 0 and 1

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, kw_only=True)
class GraniteModel(ctc.CtcModel):
    alphabet: WordPieces
    network: Callable[[Float32Array], Float32Array]  # gives probabilities
    with_embeddings: EmbeddingNetwork | None = None
    lower_half: Callable[[Float32Array], Float32Array] | None = None  # and so does this, sooner

    ngram_path, cutting, writes_sentences = WORD_LIST, CUTTING, True
    spelling_costs = SPELLING_COSTS
    languages = ("en", "de", "es", "fr", "it", "ja", "pt")

    @property
    def calibration(self) -> Calibration:
        return bundled_calibration("granite")

    @functools.cached_property
    def letters(self) -> Sequence[str]:
        of_phrases = set(map(name_of, self.alphabet.more_texts))
        return tuple(letter for letter in self.alphabet.letters if letter not in of_phrases)

    @functools.cached_property
    def embedding_scorer(self) -> Callable[[Int32Array], SegmentScorer] | None:
        return functools.partial(_EmbeddingScorer, self) if self.with_embeddings else None

    @functools.cached_property
    def lighter(self) -> "GraniteModel | None":
        return dataclasses.replace(self, network=self.lower_half) if self.lower_half else None

    def pronouncer(self, extras: Sequence[Path] = ()) -> Pronouncer:
        return FigureSpeller(self.alphabet, extras)

    def defaults(self, task: TaskName) -> Settings:
        return DICTATION if task == "dictation" else super().defaults(task)

    def punctuated(
        self, written: Sequence[Written], segment: Segment, rows: Float32Array
    ) -> Sequence[Word]:
        _, after = cast(WaveformSegment, segment).context
        pause = segment.pause if isinstance(segment, SurroundedSegment) else None
        return in_sentences(written, self.alphabet, rows, goes_on=len(after) > 0, pause=pause)

    def word_evidence(self, spellings: Iterable[Spelling], costs: Costs) -> Evidence:
        """A word is as sure as its least sure piece. The lattice says little here, since one text
        has many paths."""
        words, rows = list(spellings), np.concatenate(costs.kept)
        phones, chances = self.alphabet.phone_of_label[labels_of(rows)], np.exp(-costs_of(rows))
        least = []
        for word, end in zip(words, [*(one.start for one in words[1:]), len(rows)], strict=True):
            own = np.array([phone for step in word.steps for phone in step.phones])
            frames = slice(word.start, end)
            by_frame = np.sum(chances[frames] * (phones[frames] == own[:, None, None]), axis=2)
            least.append(by_frame.max(axis=1).min())
        least_chances = np.clip(least, CERTAIN, 1 - CERTAIN)
        log_odds = np.log(least_chances / (1 - least_chances))
        return {
            "piece_log_odds": log_odds,
            "utterance_log_odds": np.full(len(words), log_odds.mean()),
            "is_unlisted": np.array([word.is_free for word in words], float),
            "log_pieces": np.log([sum(len(step.phones) for step in word.steps) for word in words]),
        }

    def shortlists_of(self, segment: Segment, k: int) -> Float32Array:
        own = cast(WaveformSegment, segment)
        before, after = own.context
        n_leading, n_trailing = _added_silence(own)
        frames = np.pad(
            np.concatenate([before, own.samples, after]), [(n_leading, n_trailing), (0, 0)]
        )
        rows = self.shortlists(frames.ravel(), k)[len(before) :]

        # The last word's mark may come as late as the next word, and any spike may stray into the
        # added silence. They are kept, and blanks near the edges make room for them.
        end = n_leading + len(own)
        trailing = self._before_next_word(rows[end:]) if len(after) else rows[end:][:n_trailing]
        rows = _without_blanks(np.concatenate([rows[:end], trailing]), n_leading)
        return self._with_blank_cost(_without_blanks(rows[::-1], len(trailing))[::-1])

    def _before_next_word(self, rows: Float32Array) -> Float32Array:
        """Less the frames in which the model half hears it: the search would write it twice."""
        rows = rows[: np.append(self.alphabet.is_letter(labels_of(rows)[:, 0]), True).argmax()]
        return rows[(labels_of(rows)[:, 0] != BLANK) | (self._chances_of_letters(rows) < SURE)]

    def _chances_of_letters(self, rows: Float32Array) -> Float32Array:
        return np.sum(np.exp(-costs_of(rows)) * self.alphabet.is_letter(labels_of(rows)), axis=1)

    def _with_blank_cost(self, rows: Float32Array) -> Float32Array:
        spoken = self._chances_of_letters(rows)
        doubt = spoken[spoken < 0.5].sum() / (spoken.sum() + FEW_PIECES)
        costs_of(rows)[labels_of(rows) == BLANK] += np.interp(doubt, DOUBTS, BLANK_COSTS)
        return rows

    def shortlists(self, observations: Float32Array, k: int) -> Float32Array:
        """Taking the logarithms of all the pieces would be wasted."""
        rows = shortlists(self.network(observations), k, logarithmic=False)
        if len(rows) > LONG:
            return_freed_memory()
        return rows


@dataclass(frozen=True)
class _EmbeddingScorer:
    """Scores as the model does, through a network that sets each frame's embedding aside."""

    model: GraniteModel
    columns: Int32Array

    def score(self, segment: Segment) -> Costs:
        def network(samples: Float32Array) -> Float32Array:
            assert self.model.with_embeddings
            probabilities, embeddings = self.model.with_embeddings(samples)
            set_aside.append(embeddings)
            return probabilities

        set_aside: list[Float32Array] = []
        own = cast(WaveformSegment, segment)
        model = dataclasses.replace(self.model, network=network)
        costs = model.segment_scorer(self.columns, "dictation").score(segment)
        first = len(own.context[0]) + _added_silence(own)[0]
        return dataclasses.replace(costs, embeddings=set_aside[0][first : first + len(own)].copy())

    def start(self) -> CostStream:
        return self.model.segment_scorer(self.columns, "dictation").start()


def _added_silence(segment: WaveformSegment) -> tuple[int, int]:
    """The frames before it and after it, where its speech reaches an edge that has no neighbour."""
    before, after = segment.context
    is_loud = segment.levels > (segment.levels.min() + segment.levels.max()) / 2
    n_leading = SILENT_FRAMES if is_loud[:2].any() and not len(before) else 0
    return n_leading, SILENT_FRAMES if is_loud[-2:].any() and not len(after) else 0


def _without_blanks(rows: Float32Array, count: int) -> Float32Array:
    """Without the first frames that are sure to be blank."""
    is_blank = (labels_of(rows)[:, 0] == BLANK) & (costs_of(rows)[:, 0] < SURE)
    return np.delete(rows, np.argsort(~is_blank, kind="stable")[:count], axis=0)


def load_granite(
    folder: Path | None, lower_half: bool = False, device: str = "cpu"
) -> GraniteModel:
    """Without a folder, it is the published model, whose files are read only to prepare it."""
    check_device(device)
    lower_half = is_lower_half(folder) if folder else lower_half
    key = repr([fingerprint(folder / name) for name in FILES] if folder else PUBLISHED.files)

    @functools.cache
    def checkpoint() -> Checkpoint:
        if not folder and not PUBLISHED.is_here:
            meanwhile.enter_context(rehearsing(PUBLISHED.folder))
        found = Checkpoint(folder or PUBLISHED.fetch())
        logger.info("preparing Granite for this machine, which is done once")
        return found

    with contextlib.ExitStack() as meanwhile:
        return _model(key, checkpoint, lower_half=lower_half, device=device)


def load_understudy(folder: Path) -> GraniteModel:
    """For a rehearsal, while the weights are on their way to this folder."""
    understudy = Understudy(folder)
    with bypassing("granite"):
        return _model("understudy", lambda: understudy)


def _model(key: str, checkpoint: Callable[[], Checkpoint], **options: Any) -> GraniteModel:
    def description() -> Arrays:
        shape = json.dumps(checkpoint().shape)
        return {"shape": pack_strings([shape]), "labels": pack_strings(checkpoint().labels)}

    described = cached_arrays("granite", key, description)
    shape = Shape(*json.loads(*unpack_strings(described["shape"])))
    network = GraniteNetwork(shape, key, checkpoint, **options)
    return GraniteModel(
        alphabet=FigurePieces(unpack_strings(described["labels"]), blank=BLANK),
        network=network,
        with_embeddings=embedding_network(network, shape),
        lower_half=network.lower_half(),
        log_probs=lambda samples: np.log(np.maximum(network(samples), np.finfo("f").tiny)),
        frame_seconds=frame_samples(shape) / SAMPLE_RATE,
    )
