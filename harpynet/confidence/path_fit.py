"""How well a path fits each frame, beside the filler. Keywords and commands are judged by it.

A search keeps only its paths' words. Searching again along one path gives its states, for little.
"""

import bisect
import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Float64Array
from harpynet.network.filler import Filler
from harpynet.network.network import ARC, Network, first_place
from harpynet.search.decoder import Decoder
from harpynet.search.hypothesis import Hypothesis, Span, Step
from harpynet.search.workspace import Detail
from harpynet.settings import Pruning

_BEAM = 300.0  # nats, among paths that all say the same words
_PLAINLY = 0.01  # nats


class PathFit(NamedTuple):
    """An *excess* is what a frame costs above its best column."""

    path: Hypothesis  # with its phones
    excess: Float32Array  # (frames,) on the path
    silence_excess: Float32Array  # (frames,) as silence
    best: Float32Array  # (frames,)

    def phone_excesses(self, words: Sequence[Span]) -> list[Float64Array]:
        """The mean of each of each word's phones. Frames that are plainly silence, as the path
        agrees, do not count: under CTC most are."""
        starts, excess = [span.start for span in self.path.phones], self.excess.astype(np.float64)
        counted = np.maximum(excess, self.silence_excess) > _PLAINLY
        found = []
        for word in words:
            first = bisect.bisect_left(starts, word.start)
            inside = starts[first : max(first + 1, bisect.bisect_left(starts, word.end))]
            frames = slice(max(word.end, word.start + 1))
            counts = np.add.reduceat(counted[frames], inside, dtype=int)
            found.append(np.add.reduceat(excess[frames], inside) / np.maximum(counts, 1))
        return found


def path_fit(
    decoder: Decoder, filler: Filler, route: Sequence[Step], blocks: Sequence[Float32Array]
) -> PathFit:
    """`route` is that of a path that the decoder found in these costs."""
    costs = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    network = _along(decoder.network, route)
    forced = decoder.through(network, 4 * len(route) + 8)
    for beam in _BEAM, math.inf:
        search = forced.start(Pruning(beam=beam, look_ahead=False), detail=Detail.STATES)
        search.advance(costs)
        if (path := search.finish().best).complete:
            break
    steps = (own._replace(state=step.state) for own, step in zip(path.route, route, strict=True))
    path, best = dataclasses.replace(path, route=tuple(steps)), filler.best(costs)
    on_path = costs[np.arange(len(costs)), path.columns]
    return PathFit(path, on_path - best, filler.silence(costs) - best, best)


def _along(network: Network, route: Sequence[Step]) -> Network:
    """The network of one route, whose columns are numbered as its costs are."""
    tables, arcs = network.tables, np.zeros(len(route), ARC)
    for index, step in enumerate(route):
        arcs[index] = first_place(tables, step.spelling), index + 1, 0.0
    states = tables.states[[network.start, *(step.state for step in route)]]
    states["first_arc"] = np.arange(len(states))
    states["end_arc"] = np.minimum(states["first_arc"] + 1, len(arcs))
    states["level"] = states["least_cost"] = 0
    states["final_cost"] = [*[np.inf] * len(route), 0]
    return dataclasses.replace(
        network,
        tables=tables._replace(states=states, arcs=arcs),
        start=0,
        columns=np.arange(len(network.columns), dtype=np.int32),
    )
