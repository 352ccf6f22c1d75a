"""Random small tasks, and a plain Viterbi decoder that knows nothing of the compiled network."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from harpynet.language.automaton import WordAutomaton
from harpynet.models.units import Units
from harpynet.network.compiler import compile_network
from harpynet.search.decoder import Decoder
from harpynet.settings import Objective

SILENCE = "SIL"


@dataclass
class Task:
    arcs: list  # (source, word, target, cost)
    finals: dict
    backoffs: dict  # state: (target, cost)
    start: int
    mid_word: tuple
    lexicon: dict
    units: Units
    objective: Objective
    costs: np.ndarray

    def automaton(self):
        plain = WordAutomaton.from_arcs(self.arcs, self.finals, self.backoffs, self.start)
        return WordAutomaton(**{**vars(plain), "mid_word_states": self.mid_word})

    def decoder(self, **options):
        network = compile_network(self.automaton(), self.lexicon, self.units)
        return Decoder(network, self.objective, **options)


def random_units(rng, phones):
    """Units of one to five states, with skips and early exits, that depend on all context."""
    n_states, n_units = int(rng.integers(1, 6)), 40
    transitions = np.full((6, n_states, n_states + 1), np.inf)
    for matrix in transitions:
        size = int(rng.integers(1, n_states + 1))
        for source in range(size):
            onward = source + 1 if source + 1 < size else n_states
            for target in [*range(source, size), n_states]:
                if target == onward or rng.random() < (0.9 if target == source else 0.4):
                    matrix[source, target] = rng.uniform(0, 2)
    return Units(
        phones=tuple(phones),
        silence=phones.index(SILENCE),
        unit_of=rng.integers(n_units, size=(4, *[len(phones)] * 3), dtype=np.int32),
        columns=rng.integers(30, size=(n_units, n_states), dtype=np.int32),
        matrix=rng.integers(len(transitions), size=n_units, dtype=np.int32),
        transitions=transitions.astype(np.float32),
    )


def random_task(seed, n_frames=None):
    """Odd seeds back off. Every third seed has whole-number costs, and so ties."""
    rng = np.random.default_rng(seed)
    phones = ["a", "b", SILENCE, "c"]

    def pronunciation():
        return tuple(rng.choice(["a", "b", "c"], rng.integers(1, 4)).tolist())

    def cost():
        return float(rng.integers(3) if seed % 3 == 0 else rng.uniform(0, 3))

    lexicon = {f"w{i}": [pronunciation() for _ in range(rng.integers(1, 3))] for i in range(4)}
    lexicon["homophone"], lexicon["short"] = lexicon["w0"][:1], [("b",)]
    n_states = int(rng.integers(1, 6))
    arcs = [
        (source, word, int(rng.integers(n_states)), cost())
        for source, word in itertools.product(range(n_states), lexicon)
        if rng.random() < 0.5 or (source == 0 and word == "short")
    ]
    finals = {state: cost() for state in range(n_states) if state == 0 or rng.random() < 0.4}
    backoffs = {
        state: (int(rng.integers(state)), cost() - 0.5) for state in range(1, n_states) if seed % 2
    }
    mid_word = ()
    if seed % 5 == 0:
        mid_word = (n_states,)
        arcs += [(0, "w1", n_states, cost()), (n_states, "short", n_states, cost())]
        arcs += [(n_states, "w2", 0, cost())]
    costs = rng.uniform(0, 8, (rng.integers(0, 16) if n_frames is None else n_frames, 30))
    return Task(
        arcs=arcs,
        finals=finals,
        backoffs=backoffs,
        start=int(rng.integers(n_states)),
        mid_word=mid_word,
        lexicon=lexicon,
        units=random_units(rng, phones),
        objective=Objective(lm_weight=cost(), word_penalty=cost() - 1, pause_cost=cost()),
        costs=(costs.round() if seed % 3 == 0 else costs).astype(np.float32),
    )


def slow_viterbi(task, words=None):
    """The least cost of a complete path, or of one that says exactly `words`; inf if none.

    A path here is (state, words said, phones still to say, left phone, phone, its position,
    right phone). It guesses its right neighbour, and the next phone must bear the guess out.
    """
    units, objective = task.units, task.objective
    number = {phone: index for index, phone in enumerate(units.phones)}

    def chain(state):
        paid = 0.0
        while True:
            yield state, paid
            if state not in task.backoffs:
                return
            state, paid = task.backoffs[state][0], paid + task.backoffs[state][1]

    def successors(state, said, rest, left, wanted, started):
        if rest:
            options = [(state, said, rest, 0, 0.0)]
        else:
            options = [
                (target, said + (words is not None), phones, 1, price)
                for source, paid in chain(state)
                for arc_source, word, target, cost in task.arcs
                if arc_source == source and (words is None or [word] == words[said : said + 1])
                for penalty in [0 if target in task.mid_word else objective.word_penalty]
                for price in [objective.lm_weight * (paid + cost) + penalty]
                for phones in task.lexicon[word]
            ]
            if state not in task.mid_word and wanted in (SILENCE, None):
                yield (state, said, (), SILENCE if started else None, SILENCE, 3, None), 0.0
        for target, count, phones, initial, price in options:
            if wanted in (phones[0], None):
                position = initial + 2 * (len(phones) == 1)
                for right in phones[1:2] or units.phones:
                    yield (target, count, phones[1:], left, phones[0], position, right), price

    def unit(path):
        *_, left, phone, position, right = path
        before, after = number[left or SILENCE], number[right or SILENCE]
        return units.unit_of[position, before, number[phone], after]

    def relax(table, key, cost):
        if cost < table.get(key, math.inf):
            table[key] = cost

    active, leaving = {}, {(task.start, 0, (), SILENCE, None): 0.0}
    for time, frame in enumerate(task.costs, 1):
        arriving = {}
        for (path, source), cost in active.items():
            for target, price in enumerate(
                units.transitions[units.matrix[unit(path)], source, :-1]
            ):
                relax(arriving, (path, target), cost + float(price))
        for origin, cost in leaving.items():
            for path, price in successors(*origin, started=time > 1):
                relax(arriving, (path, 0), cost + price)
        active = {
            (path, state): cost + float(frame[units.columns[unit(path), state]])
            for (path, state), cost in arriving.items()
        }
        leaving = {}
        for (path, state), cost in active.items():
            price = float(units.transitions[units.matrix[unit(path)], state, -1])
            if path[3:5] == (SILENCE, SILENCE) and time < len(task.costs):
                price += objective.pause_cost  # the opening pause has no left phone
            relax(leaving, (*path[:3], path[4], path[6]), cost + price)

    return min(
        (
            cost + objective.lm_weight * (paid + task.finals[final])
            for (state, said, rest, _, wanted), cost in leaving.items()
            if not rest and wanted in (SILENCE, None) and said == len(words or ())
            for final, paid in chain(state)
            if final in task.finals
        ),
        default=math.inf,
    )
