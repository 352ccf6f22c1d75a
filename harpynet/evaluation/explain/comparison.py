"""Compares what one search found with the reference's best path through the same frames.

Where both paths take the same arc on the same frame, either could go on as the other does. So
between two such meetings the difference in cost belongs to that stretch alone: if the reference
is cheaper there, a better path existed and pruning lost it, whatever happens elsewhere.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.network.network import END
from harpynet.search.decoder import Decoder, Outcome
from harpynet.search.hypothesis import Hypothesis
from harpynet.search.inspect.replay import Replay, replay
from harpynet.search.route import language_costs
from harpynet.settings import Pruning

TRIES = 16  # wider searches, before giving up on finding the reference
MOST_PATHS = 200_000  # the widest k that is tried
_BEAM_GROWTH, _K_GROWTH = 1.5, 2

Limit = Literal["beam", "word-end beam", "max-active"]


class Difference(NamedTuple):
    """The reference's cost less the hypothesis's, in nats."""

    total: float
    language: float  # weighted, with the word penalties

    @property
    def acoustic(self) -> float:
        """With the costs of pauses."""
        return self.total - self.language


def summed(parts: Sequence[Difference | None]) -> Difference | None:
    known = [part for part in parts if part]
    total = Difference(sum(part.total for part in known), sum(part.language for part in known))
    return total if len(known) == len(parts) else None


class Loss(NamedTuple):
    """Where pruning dropped the reference."""

    frame: int
    limit: Limit
    needed: float | None  # the Δ that would keep it to the end of its stretch, if that is wider
    is_outside: bool  # or else it only came close to the edge of the beam


class Region(NamedTuple):
    """From just after one meeting of the paths up to the next, inclusive."""

    reference: range  # of the words of its path
    hypothesis: range
    frames: range
    difference: Difference | None  # None if the hypothesis was left incomplete

    @property
    def is_search_error(self) -> bool:
        return self.difference is None or self.difference.total < 0


@dataclasses.dataclass(frozen=True)
class Comparison:
    decoder: Decoder
    costs: Sequence[Float32Array]
    outcome: Outcome
    reference: Hypothesis

    @functools.cached_property
    def regions(self) -> list[Region]:
        heard, wanted = self.outcome.best, self.reference
        heard_steps = {key: index for index, key in enumerate(self._meeting_points(heard))}
        meetings = [
            (index, heard_steps[key], wanted.route[index].frame)
            for index, key in enumerate(self._meeting_points(wanted))
            if key in heard_steps
        ]
        meetings.append((len(wanted.route), len(heard.route), len(self.outcome.log)))
        wanted_costs, heard_costs = self._so_far(wanted), self._so_far(heard)
        regions, (last_i, last_j, start), before = [], (-1, -1, 0), np.zeros(2)
        for i, j, frame in meetings:
            known = heard.complete or j < len(heard.route)
            now = wanted_costs[i] - heard_costs[j] if known else before
            difference = Difference(*(now - before).tolist()) if known else None
            words = range(last_i + 1, i + 1), range(last_j + 1, j + 1)
            regions.append(Region(*words, range(start, frame), difference))
            last_i, last_j, start, before = i, j, frame, now
        return regions

    @property
    def whole(self) -> Region:
        """All the regions as one."""
        words, heard, frames, _ = self.regions[-1]
        total = summed([region.difference for region in self.regions])
        return Region(range(words.stop), range(heard.stop), range(frames.stop), total)

    @functools.cached_property
    def replayed(self) -> Replay:
        """After each meeting the reference starts level with the hypothesis, as a path that
        followed the one up to there and then the other would. So one error does not hide the next.
        """
        forgiven = np.zeros(len(self.outcome.log))
        for region in self.regions[:-1]:
            forgiven[region.frames.stop :] += region.difference.total if region.difference else 0
        return replay(self.decoder, self.costs, self.reference, self.outcome.log, forgiven)

    def loss(self, region: Region, beam: float) -> Loss:
        """The first frame of the region on which the reference was outside the beam. If it never
        quite was, a newcomer's stricter test dropped it, most likely where it came closest."""
        frames = slice(region.frames.start, max(region.frames.stop, region.frames.start + 1))
        behind, needed, width = (values[frames] for values in self.replayed)
        beam = self.final_beam(beam)
        excess = np.maximum(behind - width, needed - beam)
        at = int(np.argmax(excess >= 0) if excess.max() >= 0 else excess.argmax())
        limit: Limit = "word-end beam" if needed[at] > behind[at] else "beam"
        if needed[at] < beam and width[at] < beam - 0.01:
            limit = "max-active"
        most = float(needed[at:].max())
        return Loss(frames.start + at, limit, most if most >= beam else None, excess[at] >= 0)

    def final_beam(self, beam: float) -> float:
        """A search that finds no complete path with this Δ is run again with a wider one."""
        widest = float(self.replayed.width.max())
        return widest if widest > beam + 0.01 else beam

    def _meeting_points(self, path: Hypothesis) -> Iterator[tuple[int, ...]]:
        """All that a path's future depends on at each word. The word's last phone is still to be
        spoken, and if it is the only one, its left neighbour lies outside the word."""
        network = self.decoder.network
        spelling, last_phone, last_end = network.tables.spelling, network.silence, 0
        for word, step in zip(path.words, path.route, strict=True):
            left = spelling.item(step.spelling - 1)
            if left == END:
                left = last_phone if word.start == last_end else network.silence
            yield step.spelling, step.state, step.frame, left
            last_phone, last_end = spelling.item(step.spelling), word.end

    def _so_far(self, path: Hypothesis) -> np.ndarray:
        """(words + 1, 2) the whole cost and its language part, at each word and at the end."""
        objective, network = self.decoder.objective, self.decoder.network
        language = np.array(language_costs(network, path.route))
        language = objective.lm_weight * np.where(np.isfinite(language), language, 0)
        is_piece = network.tables.states["mid_word"][[step.state for step in path.route]]
        language[:-1] += objective.word_penalty * ~is_piece
        return np.column_stack(
            [[*(step.cost for step in path.route), path.cost], language.cumsum()]
        )


def sufficient_pruning(
    comparison: Comparison, pruning: Pruning, is_tried: bool = True
) -> Pruning | None:
    """A pruning at least as wide, under which the search does as well as the reference.

    `is_tried` says that the comparison's own search had this one. A wider beam moves each frame's
    best, so the replay only says what to try next, and each try is a search.
    """
    for _ in range(TRIES):
        if is_tried:
            pruning = _widened(comparison, pruning)
            if pruning.max_active > MOST_PATHS:
                break
        search = comparison.decoder.start(pruning)
        try:
            for block in comparison.costs:
                search.advance(block)
            outcome = search.finish()
        except InputError:  # it outgrew its memory
            break
        if outcome.best.complete and outcome.best.cost <= comparison.reference.cost:
            return pruning
        comparison, is_tried = dataclasses.replace(comparison, outcome=outcome), True
    return None


def _widened(comparison: Comparison, pruning: Pruning) -> Pruning:
    lost = [r.frames for r in comparison.regions if r.is_search_error]
    frames = np.concatenate([np.arange(r.start, r.stop) for r in lost])
    behind, needed, width = (values[frames] for values in comparison.replayed)
    beam, k = pruning.beam, pruning.max_active
    if needed.max(initial=0) >= beam:
        beam = math.ceil(min(needed.max() + 1, _BEAM_GROWTH * beam))
    if np.any((behind >= width) & (width < pruning.beam - 0.01)):
        k *= _K_GROWTH
    if (beam, k) == (pruning.beam, pruning.max_active):
        beam, k = float(np.ceil(1.1 * beam)), _K_GROWTH * k
    return Pruning(beam=beam, max_active=k)
