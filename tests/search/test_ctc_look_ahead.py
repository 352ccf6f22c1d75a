"""Look-ahead for CTC: it must save work, and change neither costs nor depend on blocks."""

import numpy as np
import pytest
from neural_fakes import LABELS, spikes

from harpynet.models.ctc.alphabet import Alphabet
from harpynet.network.compiler import compile_network
from harpynet.network.open_vocabulary import joined_pieces, spelling_alone
from harpynet.search.decoder import Decoder
from harpynet.settings import Pruning

ALPHABET = Alphabet(LABELS)
TEXT = "a little look ahead keeps all the good paths"


@pytest.fixture(scope="module")
def decoder():
    return Decoder(compile_network(*spelling_alone(ALPHABET.letters), ALPHABET.units))


def search(decoder, blocks, **pruning):
    running = decoder.start(Pruning(**pruning))
    for costs in blocks:
        running.advance(costs)
    return running.finish()


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_the_best_path_with_far_fewer_paths_in_any_blocks(decoder, seed):
    random, scores = np.random.default_rng(seed), spikes(TEXT)
    costs = ALPHABET.costs(np.repeat(scores, random.integers(1, 5, len(scores)), axis=0))
    exact, blind = search(decoder, [costs]), search(decoder, [costs], beam=5, look_ahead=False)
    seeing = search(decoder, [costs], beam=5)
    assert (joined_pieces(seeing.best.text), seeing.best.cost) == (TEXT, exact.best.cost)
    assert 4 * seeing.log["active"].sum() < blind.log["active"].sum()
    in_pieces = search(decoder, np.array_split(costs, 37), beam=5)
    assert np.array_equal(in_pieces.log, seeing.log)


def test_a_letter_beyond_the_horizon_is_not_lost(decoder):
    costs = ALPHABET.costs(np.repeat(spikes("ab c"), [1, 60] * 4, axis=0))
    assert joined_pieces(search(decoder, [costs], beam=2).best.text) == "ab c"
