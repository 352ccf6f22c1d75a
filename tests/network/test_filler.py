import itertools

import numpy as np
import pytest

from harpynet import Decoder, Objective, Units, compile_network
from harpynet.confidence.path_fit import path_fit
from harpynet.language.automaton import WordAutomaton
from harpynet.models.costs import PrecomputedScorer
from harpynet.network.filler import Filler, any_speech
from harpynet.segmentation.segments import ScoredSegment

UNITS = Units.context_free(["SIL", "A", "B", "C"], "SIL")
AROUND, WITHIN, N_FRAMES = 3.0, 1.0, 9


@pytest.mark.parametrize("seed", range(20))
def test_the_best_path_is_the_best_of_all_ways_to_cut_the_frames(seed):
    """The sentence is A, free speech, B. No word has C, which the filler must still see."""
    costs = np.random.default_rng(seed).uniform(0, 9, (N_FRAMES, 4)).astype(np.float32)
    best = costs.min(axis=1)
    pause, free = (np.minimum(costs[:, 0], best + penalty) for penalty in (AROUND, WITHIN))
    rows = pause, costs[:, 1], free, costs[:, 2], pause
    ways = [
        np.concatenate(
            [row[a:b] for row, (a, b) in zip(rows, itertools.pairwise(cuts), strict=True)]
        )
        for inner in itertools.combinations(range(N_FRAMES + 1), 4)
        if inner[2] - inner[1] >= 2
        for cuts in [(0, *inner, N_FRAMES)]
    ]
    expected = min(ways, key=np.sum)

    words = {"a": [["A"]], "any": [any_speech(UNITS)], "b": [["B"]]}
    plain = compile_network(WordAutomaton.from_sentence([*words]), words, UNITS)
    filler = Filler(plain, AROUND, WITHIN)
    scored = filler.scorer(PrecomputedScorer, np.arange(4)).score(ScoredSegment(0, best, costs))
    blocks = list(scored)
    decoder = Decoder(filler.network, Objective(pause_cost=1))
    path = decoder.decode(blocks[0])
    assert path.cost == pytest.approx(expected.sum(), abs=0.01)
    fit = path_fit(decoder, filler, path.route, blocks)
    assert fit.excess == pytest.approx(expected - best, abs=1e-5)
    assert decoder.decode(costs[:, filler.network.columns]).cost == pytest.approx(
        Decoder(plain, decoder.objective).decode(costs).cost
    )
