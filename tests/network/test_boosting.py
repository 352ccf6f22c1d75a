import dataclasses
import math

import numpy as np
import pytest
from slow_decoder import random_task, slow_viterbi

from harpynet.network.boosting import with_phrases
from harpynet.network.compiler import compile_network
from harpynet.network.storage import read_network, write_network
from harpynet.search.decoder import Decoder


def with_arcs_for(task, phrases, lexicon):
    """The same phrases, written into the task by hand."""
    arcs, after = list(task.arcs), {word: to for at, word, to, _ in task.arcs if at == 0}
    state = task.automaton().n_states
    for words, cost in phrases.items():
        source = 0
        for word in words[:-1]:
            arcs.append((source, word, state, cost))
            source, state, cost = state, state + 1, 0.0
        arcs.append((source, words[-1], after.get(words[-1], 0), cost))
    return dataclasses.replace(task, arcs=arcs, lexicon=lexicon)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_a_spliced_network_equals_the_plain_decoder_with_those_arcs(seed, tmp_path):
    task, rng = random_task(seed, n_frames=9), np.random.default_rng(seed)
    lexicon = task.lexicon | {
        f"new{n}": [tuple(rng.choice(list("abc"), rng.integers(1, 4)).tolist())] for n in range(3)
    }
    phrases = {
        tuple(rng.choice(list(lexicon), rng.integers(1, 4)).tolist()): rng.uniform(-2, 1)
        for _ in range(4)
    }
    plain = compile_network(task.automaton(), task.lexicon, task.units)
    write_network(with_phrases(plain, phrases, lexicon, task.units), tmp_path / "spliced.net")
    spliced = read_network(tmp_path / "spliced.net")  # which checks every index

    by_hand = with_arcs_for(task, phrases, lexicon)
    best = Decoder(spliced, task.objective).decode(task.costs)
    assert (best.cost if best.complete else math.inf) == pytest.approx(
        slow_viterbi(by_hand), abs=0.03
    )
    compiled = compile_network(by_hand.automaton(), lexicon, task.units)
    assert spliced.tables.states["least_cost"] == pytest.approx(
        compiled.tables.states["least_cost"], abs=1e-5
    )
