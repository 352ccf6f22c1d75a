"""The trace against a plain computation of every path's fate, and against the unwatched search."""

import collections
import math

import numpy as np
import pytest
from slow_decoder import random_task

import harpynet
from harpynet import Decoder, InputError, OptionError, Pruning, Units
from harpynet.language.automaton import WordAutomaton
from harpynet.search.decoder import WORD_BEAM
from harpynet.search.inspect import watched
from harpynet.search.inspect.watched import WatchedSearch

PHONES = ["a", "b", "c", "SIL"]
Arrival = collections.namedtuple("Arrival", "place phone state cost words has_stayed")


class Plain:
    """A random grammar with loops, and its search with dicts. It never pauses.

    A place is ("tree", state, phones chosen), ("tail", target, word, index) or ("pause", state).
    """

    def __init__(self, seed, n_states):
        rng, self.n_states = np.random.default_rng(seed), n_states
        spellings = {tuple(rng.choice(PHONES[:3], rng.integers(2, 4)).tolist()) for _ in range(6)}
        self.lexicon = {"".join(phones): phones for phones in sorted(spellings)}
        self.arcs = [
            (source, word, int(rng.integers(3)), rng.integers(1, 1500) / 1024)
            for source in range(3)
            for word in self.lexicon
            if rng.random() < 0.7
        ]
        self.costs = rng.integers(4096, size=(9, 4 * n_states)) / 1024
        self.costs[:, 3 * n_states :] = np.inf
        automaton = WordAutomaton.from_arcs(self.arcs, dict.fromkeys(range(3), 0.0))
        units = Units.context_free(PHONES, "SIL", n_states)
        lexicon = {word: [phones] for word, phones in self.lexicon.items()}
        self.decoder = Decoder(harpynet.compile_network(automaton, lexicon, units))

    def chosen(self, place):
        if place[0] == "pause":
            return "SIL"
        return place[2][-1] if place[0] == "tree" else place[2][place[3]]

    def choices(self, state, begun=""):
        """Each next place, and what it adds to the least that a word which is so begun costs."""
        arcs = [a for a in self.arcs if a[0] == state and a[1].startswith(begun) and a[1] != begun]
        paid, groups = min(arc[3] for arc in arcs) if begun else 0, collections.defaultdict(list)
        for arc in arcs:
            groups[arc[1][: len(begun) + 1], len(arc[1]) == len(begun) + 1].append(arc)
        for (longer, _), group in groups.items():
            (_, word, target, _), cost = group[0], min(arc[3] for arc in group) - paid
            is_tail = len(group) == 1
            yield ("tail", target, word, len(begun)) if is_tail else ("tree", state, longer), cost

    def onward(self, place, may_end_word):
        """Each place after this one, with its cost and the word that it ends."""
        if place[0] == "tree":
            yield from ((*choice, ()) for choice in self.choices(*place[1:]))
        elif place[0] == "tail" and place[3] + 1 < len(place[2]):
            yield (*place[:3], place[3] + 1), 0, ()
        elif place[0] == "tail" and may_end_word:
            for choice in [*self.choices(place[1]), (("pause", place[1]), 0)]:
                yield *choice, (place[2],)

    def tables(self, beam, k):
        """Each frame's arrivals, each state's winner, the best cost and each HMM's fate."""
        alive, best = [], 0
        leaving = [(place, cost, ()) for place, cost in self.choices(0)]
        for row in self.costs:
            moves = [
                (*one[:2], state, one.cost, one.words, True)
                for one in alive
                for state in range(one.state, min(one.state + 2, self.n_states))
            ]
            moves += [
                (later, self.chosen(place), 0, cost + price, words + word, False)
                for place, cost, words in leaving
                for later, price, word in self.onward(place, cost < best + WORD_BEAM * beam)
            ]
            arrivals = [
                Arrival(place, phone, state, cost + paid, *rest)
                for place, phone, state, cost, *rest in moves
                for paid in [row[PHONES.index(phone) * self.n_states + state]]
            ]
            winners, hmms = {}, {}
            for one in sorted(arrivals, key=lambda one: one.cost):
                winners.setdefault(one[:3], one)
                hmms.setdefault(one[:2], one)
            best, fates = min(one.cost for one in arrivals), {}
            first_out = [*hmms.values()][k].cost if 0 < k < len(hmms) else math.inf
            for one in hmms.values():  # those that tie share a fate
                by_k = "max-active" if one.cost >= first_out and one.cost > best else "kept"
                fates[one] = "beam" if one.cost >= best + beam else by_k
            yield arrivals, winners, best, fates
            alive = [one for one in winners.values() if fates[hmms[one[:2]]] == "kept"]
            leaving = [(o.place, o.cost, o.words) for o in alive if o.state == self.n_states - 1]

    def shown(self, one):
        return one.words, one.phone, one.state, self.chosen(one.place), one.cost


def shown(path):
    return path.words, path.phone, path.state, path.next, path.cost


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_states", "beam", "k"),
    [(1, math.inf, 0), (3, math.inf, 0), (1, 3, 0), (1, math.inf, 4), (1, 3, 6)],
)
def test_fates_are_those_of_a_plain_search(n_states, beam, k):
    seen = collections.Counter()
    for seed in range(12):
        plain = Plain(seed, n_states)
        pruning = Pruning(beam=beam, max_active=k, look_ahead=False)
        frames = harpynet.trace_costs(plain.decoder, plain.costs, pruning, paths=0).frames
        for frame, table in zip(frames, plain.tables(beam, k), strict=True):
            arrivals, winners, best, fates = table
            listed = collections.defaultdict(list)
            for path in frame.paths:
                assert path.behind == path.cost - best
                listed[path.fate].append(shown(path))
                seen[path.fate, path.is_rival] += 1
            assert frame.counts == {fate: len(listed[fate]) for fate in frame.counts}

            kept = [plain.shown(one) for one, fate in fates.items() if fate == "kept"]
            assert sorted(listed["kept"]) == sorted(kept)
            assert max(cost for *_, cost in kept) < best + frame.cutoff <= best + beam
            for one, fate in fates.items():
                assert plain.shown(one) in listed[fate] or not one.has_stayed
            for fate in "beam", "max-active":
                for one in listed[fate]:
                    assert one in map(plain.shown, arrivals)
                    assert one[-1] >= best + frame.cutoff
                    assert (one[-1] >= best + beam) == (fate == "beam")

            hmms = {one[:2]: plain.shown(one) for one in fates}
            losers = [one for one in arrivals if one is not winners[one[:3]]]
            meetings = [
                (
                    plain.shown(one),
                    hmms[one[:2]],
                    (won.words, won.state, won.cost),
                    one.words != won.words,
                )
                for one in losers
                for won in [winners[one[:3]]]
            ]
            for path in frame.paths:
                if path.fate == "recombined":
                    row = frame.paths[path.into]
                    assert (shown(path), shown(row), path.winner, path.is_rival) in meetings
                    is_row = path.winner == (row.words, row.state, row.cost)
                    assert frame.shows_winner(path) == is_row
            for one in losers:  # one that lost at a word's end is listed with one next phone only
                if one.cost < best + frame.cutoff:
                    assert (one.words, one.phone) in {(p.words, p.phone) for p in frame.paths}
                    assert plain.shown(one) in listed["recombined"] or not one.has_stayed
    assert min(seen["recombined", True], seen["recombined", False]) > 10
    assert (seen["beam", False] > 20, seen["max-active", False] > 20) == (beam < math.inf, k > 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_watching_changes_nothing(seed):
    """With back-off, pauses, context, ties and look-ahead."""
    task = random_task(seed, n_frames=25)
    decoder, pruning = task.decoder(), Pruning(beam=[12, 25, math.inf][seed % 3], max_active=seed)
    plain, watched = decoder.start(pruning, lattice_beam=9), WatchedSearch(decoder, pruning, 9, 5)
    for search in plain, watched:
        for block in np.array_split(task.costs, 3):
            search.advance(block)
    endings = watched.endings()
    (best, _, log), (watched_best, _, watched_log) = plain.finish(), watched.finish()
    assert (best.words, best.cost) == (watched_best.words, watched_best.cost)
    assert log.tolist() == watched_log.tolist()
    assert [frame.counts["kept"] for frame in watched.frames] == log["active"].tolist()
    assert [(one.text, one.cost) for one in endings[:1]] == [(best.text, best.cost)] * best.complete
    for frame in watched.frames:
        for path in frame.paths:
            assert path.fate == "recombined" or (path.behind < frame.cutoff) == (
                path.fate == "kept"
            )
            if path.into is not None:
                winner = frame.paths[path.into]
                assert (winner.phone, winner.next) == (path.phone, path.next)
                assert winner.behind <= path.behind
                assert path.winner.state == path.state and path.winner.cost <= path.cost


@pytest.mark.slow
def test_tables_that_grow_and_are_compacted_give_the_same_trace(monkeypatch):
    task, allocate = random_task(7, n_frames=25), watched.workspace.allocate
    decoder = task.decoder()
    roomy = harpynet.trace_costs(decoder, task.costs, Pruning(beam=20))

    def cramped(tables, hmms, _):
        work = allocate(tables, hmms, 4)
        return work._replace(traces=work.traces[:8], newcomers=work.newcomers[:2])

    monkeypatch.setattr(watched.workspace, "allocate", cramped)
    assert harpynet.trace_costs(decoder, task.costs, Pruning(beam=20)).frames == roomy.frames


def test_a_few_paths_are_the_best_of_all_and_the_counts_stay():
    plain = Plain(0, 1)
    whole, few = (
        harpynet.trace_costs(plain.decoder, plain.costs, Pruning(beam=9), paths=paths).frames
        for paths in (0, 2)
    )
    assert max(len(frame.paths) for frame in few) <= 6 < max(len(frame.paths) for frame in whole)
    assert [frame.shortened(2) for frame in whole] == list(few)


def test_impossible_frames_and_none_at_all():
    plain = Plain(0, 1)
    assert harpynet.trace_costs(plain.decoder, np.zeros((0, 4))).frames == ()
    trace = harpynet.trace_costs(plain.decoder, [[1, 1, 1, 1], [math.inf] * 4, [1, 1, 1, 1]])
    assert "Frame 2: no path is left\nNo path is complete" in str(trace)
    assert "wider" not in str(trace)


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ([[1, 2, 3, 4], [1]], "rows of equal length"),
        ([["x"] * 4], "must be numbers"),
        ([1, 2, 3, 4], r"\(frames, 4\)"),
        ([[math.nan] * 4], "NaN"),
        (np.zeros((30_001, 4)), "at most 30,000 frames"),
    ],
)
def test_bad_costs_are_refused(costs, message):
    with pytest.raises(InputError, match=message):
        harpynet.trace_costs(Plain(0, 1).decoder, costs)


def test_limits_on_paths(monkeypatch):
    plain = Plain(0, 1)
    with pytest.raises(OptionError, match="paths must be a count"):
        harpynet.trace_costs(plain.decoder, plain.costs, paths=-1)
    with pytest.raises(InputError, match="ask for fewer"):
        WatchedSearch(plain.decoder, Pruning(look_ahead=False), 0, 0, room=20).advance(plain.costs)
    monkeypatch.setattr(watched, "MAX_WEIGHED", 10)
    with pytest.raises(InputError, match="narrow the beam"):
        harpynet.trace_costs(plain.decoder, plain.costs)
