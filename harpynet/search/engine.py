"""Searches a whole utterance: with a baseline cost beside the search, and wider if need be."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harpynet.arrays import Float32Array, Float64Array
from harpynet.models.costs import Costs
from harpynet.network.compiler import narrowed
from harpynet.network.network import Network
from harpynet.search.decoder import Decoder, Outcome
from harpynet.search.phone_loop import GreedyPath
from harpynet.search.readout import Readout, readout_for
from harpynet.search.workspace import Detail
from harpynet.settings import Pruning, Settings

LATTICE_BEAM = 45.0  # nats; rivals further behind add nothing to confidence
NARROW_TREE_CACHE = 2**14  # nodes, to begin with
RETRIES, WIDE_BEAM = 3, 200


class Decoded(NamedTuple):
    outcome: Outcome
    baseline: Float64Array  # (frames + 1,) the cost of free phones up to each frame
    pause: Float64Array  # the same for one long pause, transitions aside
    pruning: Pruning  # wider than the settings, if the search had to be run again
    wordless: float = math.inf  # what no words at all would cost, at most, if the task knows


# Is told of each utterance's search, its number of attempts, and their processor seconds.
Observer = Callable[[Decoded, int, float], object]


@dataclass(frozen=True)
class Engine:
    """A decoder with settings that have its objective. Threads may share one."""

    decoder: Decoder
    readout: Readout
    settings: Settings
    detail: Detail = Detail.WORDS
    observer: Observer | None = None

    @classmethod
    def of(
        cls,
        network: Network,
        frame_seconds: float,
        settings: Settings,
        detail: Detail = Detail.WORDS,
    ) -> "Engine":
        decoder = Decoder(network, settings.objective)
        return cls(decoder, readout_for(network, frame_seconds), settings, detail)

    @property
    def network(self) -> Network:
        return self.decoder.network

    def for_costs(self, costs: Costs) -> tuple["Engine", Costs]:
        """An engine and costs without the phones that are outside the beam in every frame."""
        if costs.narrowed is None or math.isinf(self.settings.beam):
            return self, costs
        phones, units, few = costs.narrowed(costs.kept, self.settings.beam)
        network = narrowed(self.network, phones, units)
        decoder = Decoder(network, self.decoder.objective, NARROW_TREE_CACHE)
        return dataclasses.replace(self, decoder=decoder), few

    def decode(self, costs: Iterable[Float32Array]) -> Decoded:
        """If pruning has lost every complete path, read the costs again under wider beams."""
        began, n_attempts = time.thread_time(), 0
        for pruning in _ever_wider(self.settings.pruning):
            attempt, n_attempts = Attempt(self, pruning), n_attempts + 1
            attempt.advance(costs)
            decoded = attempt.finish()
            if decoded.outcome.best.complete:
                break
        if self.observer:
            self.observer(decoded, n_attempts, time.thread_time() - began)
        return decoded


class Attempt:
    """One search of one utterance."""

    def __init__(self, engine: Engine, pruning: Pruning) -> None:
        settings, tables = engine.settings, engine.network.tables
        # Alternatives are wanted however far behind they are.
        ranks_rivals = settings.nbest > 1 or settings.length_norm > 0
        lattice_beam = max(LATTICE_BEAM, pruning.beam) if ranks_rivals else LATTICE_BEAM
        self.search = engine.decoder.start(
            pruning,
            lattice_beam=lattice_beam if engine.detail == Detail.WORDS else 0,
            detail=engine.detail,
        )
        self._pruning = pruning
        self._baseline, self._pause = engine.readout.baseline(), GreedyPath()
        self._pause_columns = tables.unit_columns[tables.plain_unit[engine.network.silence]]

    def advance(self, blocks: Iterable[Float32Array]) -> None:
        for costs in blocks:
            self.search.advance(costs)
            self._baseline.advance(costs)
            self._pause.advance(costs[:, self._pause_columns])

    def finish(self) -> Decoded:
        outcome, frames = self.search.finish(), slice(self.search.n_frames + 1)
        baseline, pause = self._baseline.totals[frames], self._pause.totals[frames]
        return Decoded(outcome, baseline, pause, self._pruning)


def _ever_wider(pruning: Pruning) -> Iterator[Pruning]:
    yield pruning
    if RETRIES and (beam := 1.5 * pruning.beam) < WIDE_BEAM:  # most often enough, and far quicker
        yield dataclasses.replace(pruning, beam=beam)
    for _ in range(RETRIES):
        wider = dataclasses.replace(
            pruning,
            beam=max(3 * pruning.beam, WIDE_BEAM),
            max_active=pruning.max_active and min(max(2 * pruning.max_active, 4000), 2**30),
        )
        if wider == pruning:
            return
        yield (pruning := wider)
