import pytest
from slow_decoder import random_task

from harpynet.network.network import phone_arcs


@pytest.mark.parametrize("seed", range(10))
def test_the_graph_spells_every_arc_at_its_cost(seed):
    task = random_task(seed)
    network = task.decoder().network
    arcs = list(phone_arcs(network))

    def walks(place, phones=(), paid=0.0):
        for source, target, phone, word, cost, _ in arcs:
            if source == place and word:
                yield word, target, (*phones, phone), round(paid + cost, 3)
            elif source == place:
                yield from walks(target, (*phones, phone), paid + cost)

    for state in range(len(network.tables.states)):
        assert set(walks(state)) == {
            (word, target, phones, round(cost, 3))
            for source, word, target, cost in task.arcs
            for phones in task.lexicon[word]
            if source == state
        }
