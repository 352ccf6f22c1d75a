"""The decoder that docs/how-it-works.md ends with."""

import itertools
import math
import runpy

import numpy as np
import pytest
from recordings import ROOT

import harpynet
from harpynet.language.automaton import WordAutomaton
from harpynet.search import decoder as fast

FILE = ROOT / "docs" / "plain_decoder.py"
plain = runpy.run_path(FILE)


def fast_decode(frames, lexicon, grammar, beam=math.inf, max_active=None):
    phones, number = [*frames[0], "SIL"], {state: n for n, state in enumerate(grammar)}
    arcs = [(number[s], w, number[t], cost) for s in grammar for w, t, cost in grammar[s]]
    network = harpynet.compile_network(
        WordAutomaton.from_arcs(arcs, {number["end"]: 0}, start=number["start"]),
        {word: [spelling] for word, spelling in lexicon.items()},
        harpynet.Units.context_free(phones, "SIL"),
    )
    pruning = harpynet.Pruning(beam=beam, max_active=max_active or 0, look_ahead=False)
    best = harpynet.Decoder(network).decode([[*f.values(), math.inf] for f in frames], pruning)
    return (best.cost, tuple(best.text.split())) if best.complete else None


def steps(rng, most):
    """A cost that the fast search holds exactly."""
    return int(rng.integers(1024 * most)) / 1024


def test_the_page_shows_the_file():
    page = (ROOT / "docs" / "how-it-works.md").read_text(encoding="utf-8")
    assert f"```python\n{FILE.read_text(encoding='utf-8')}```" in page


@pytest.mark.parametrize("seed", range(30))
def test_without_pruning_they_agree_on_any_grammar(seed):
    rng, states = np.random.default_rng(seed), ["start", "middle", "end"]
    lexicon = {f"w{n}": tuple(rng.choice([*"abc"], rng.integers(1, 4)).tolist()) for n in range(5)}
    grammar = {
        state: [(word, str(rng.choice(states)), steps(rng, 3)) for word in lexicon]
        for state in states
    }
    frames = [{phone: steps(rng, 8) for phone in "abc"} for _ in range(rng.integers(1, 12))]
    ours, theirs = plain["decode"](frames, lexicon, grammar), fast_decode(frames, lexicon, grammar)
    # The same words in another order can cost the same.
    assert (ours and (ours[0], sorted(ours[1]))) == (theirs and (theirs[0], sorted(theirs[1])))


@pytest.mark.slow
def test_with_pruning_they_make_the_same_errors(monkeypatch):
    """Where no two words begin alike, both have the same paths. The plain one has no word beam."""
    monkeypatch.setattr(fast, "WORD_BEAM", 100)
    lexicon = {first + last: (first, last) for first, last in zip("abcd", "xxyz", strict=True)}
    n_errors = 0
    for seed, beam, k in itertools.product(range(10), [1, 2.5, math.inf], [1, 3, None]):
        rng = np.random.default_rng(seed)
        grammar = {"start": [(word, "end", steps(rng, 2)) for word in lexicon], "end": []}
        task = [{p: steps(rng, 4) for p in "abcdxyz"} for _ in range(6)], lexicon, grammar
        found = plain["decode"](*task, beam, k)
        assert found == fast_decode(*task, beam, k)
        n_errors += found != plain["decode"](*task)
    assert 20 < n_errors < 80


@pytest.mark.parametrize("pruning", [{}, {"beam": 5}, {"beam": 2}, {"max_active": 1}])
def test_they_agree_on_the_example(pruning):
    task = plain["FRAMES"], plain["LEXICON"], plain["GRAMMAR"]
    assert plain["decode"](*task, **pruning) == fast_decode(*task, **pruning)
