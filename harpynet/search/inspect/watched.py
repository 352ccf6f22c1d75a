"""Runs the real search one frame at a time, and reads the kernel's tables after each.

Nothing else in this package knows how those tables are laid out. After a frame they hold:

- the old paths and the new ones, with each new one's rank, so those that were pruned are there too;
- the newcomers that were proposed (search/newcomers.py), which a watched search leaves in place;
- a RIVAL trace for each path that lost to other words at a word's end (search/hypothesis.py).

A way on that the kernel sees to be hopeless is never proposed, so it has no row.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int64Array
from harpynet.errors import InputError
from harpynet.network.network import FIRST_PRONUNCIATION
from harpynet.network.open_vocabulary import joined_pieces
from harpynet.results.result import Alternative
from harpynet.search import workspace
from harpynet.search.decoder import TREE_CACHE, Decoder, Search
from harpynet.search.hypothesis import RIVAL, WORD
from harpynet.search.inspect.table import FATES, Frame, Path, Place, Winner
from harpynet.search.tokens import OUT_OF_REACH, PER_NAT
from harpynet.search.workspace import NONE, Shortage
from harpynet.settings import Pruning

MAX_WEIGHED = 2**20  # paths and newcomers in one frame
MAX_LISTED = 10**6  # paths in all the frames of a trace
N_TOWARDS, N_ENDINGS = 3, 5

KEPT, BY_K, BY_BEAM, RECOMBINED = range(len(FATES))
_UNSET = 2**32 - 1  # a newcomer's unit, until the kernel looks it up
_LOW_BITS = 0xFFFFFFFF
_ROW = np.dtype(
    [
        *((name, "i8") for name in ("token", "rank", "place", "node", "phone", "chosen", "state")),
        ("fate", "i8"),
        ("into", "i8"),  # the row of the HMM in which it lost
        ("winner", "i8"),  # the token that it lost to
        ("is_rival", "?"),
    ]
)


class _History(NamedTuple):
    words: tuple[str, ...]
    state: int  # of the automaton


class WatchedSearch(Search):
    """It lists the `most` best paths of each fate in `frames`, or all if that is 0.
    `room` is how many it may list in all."""

    def __init__(
        self,
        decoder: Decoder,
        pruning: Pruning,
        lattice_beam: float,
        most: int,
        room: int = MAX_LISTED,
    ) -> None:
        tables = decoder.network.tables
        work = workspace.allocate(tables, decoder.hmms, TREE_CACHE)
        rules = decoder.rules(pruning, lattice_beam)._replace(keeps_newcomers=1)
        super().__init__(decoder, rules, work)
        self.frames: list[Frame] = []
        self._most, self._room = most or None, room
        self._offset = 0  # what the kernel has taken off the costs so far
        self._towards: dict[int, tuple[str, ...]] = {}
        self._unit_phone = np.zeros(len(tables.unit_columns), np.int64)
        self._unit_phone[tables.context_unit] = tables.context_phone[:, None]
        self._forget()

    def endings(self) -> tuple[Alternative, ...]:
        """Take the last frames, and give the cheapest complete paths that differ in their words."""
        self._consume(self._held_costs, len(self._held_costs))
        self._held_costs = self._held_costs[:0]
        found: dict[str, float] = {}
        for token in self._endings().tolist():
            text = " ".join(self._words(self._history(token & _LOW_BITS)))
            found.setdefault(text, self._cost(token))
            if len(found) == N_ENDINGS:
                break
        return tuple(Alternative(*pair) for pair in found.items())

    def _consume(self, costs: Float32Array, n_frames: int) -> None:
        for frame in range(n_frames):
            sources, last_best = (
                self._work.live[: self._tally["n_live"]].copy(),
                self._tally["best"],
            )
            self._offset += int(self._held.least[0] + last_best)
            super()._consume(costs[frame:], 1)
            self._check_size()
            self.frames.append(self._listed(self._rows(sources, int(last_best))))
            self._work.newcomers["unit"][: self._tally["n_newcomers"]] = _UNSET

    def _make_room(self, shortage: Shortage, again: bool) -> None:
        self._check_size()
        super()._make_room(shortage, again)
        self._forget()

    def _check_size(self) -> None:
        if max(self._tally["n_new"], self._tally["n_newcomers"]) >= MAX_WEIGHED:
            raise InputError(
                f"a frame has over {MAX_WEIGHED:,} paths, which is the most that can be traced; "
                "narrow the beam or max-active"
            )

    def _forget(self) -> None:
        """Making room may have renumbered the traces, and the frame will be run again."""
        self._histories = {NONE: _History((), self._network.start)}
        self._work.newcomers["unit"] = _UNSET

    def _rows(self, sources: np.ndarray, last_best: int) -> np.ndarray:
        """Every path of the frame. `sources` are the old paths, which became the first new ones."""
        work, tally, paths = self._work, self._tally, self._old_paths()
        old = work.paths[1 - (self.n_frames & 1)].take(sources)

        # Each token that arrived in each state of a stepped HMM, as (paths, from, to).
        transitions = self._decoder.hmms.matrices["transitions"][old["matrix"], :, :-1]
        paid = work.costs[old["columns"]].astype(np.int64) - last_best
        arrivals = old["tokens"][:, :, None] + transitions + (paid[:, None, :] << 32)

        ranks = work.ranks[1 : tally["n_old"]].astype(np.int64)
        is_kept = np.zeros(len(paths), bool)
        is_kept[work.live[: tally["n_live"]] - 1] = True
        was_open = is_kept | (ranks - OUT_OF_REACH < tally["best"])  # to newcomers
        ranks -= OUT_OF_REACH * ~was_open  # see hash_survivors

        states = self._ranks(paths["tokens"], paths["columns"], paths["phone"][:, None]).argmin(1)
        hmms = self._hmm_rows(paths, np.arange(len(paths)), states)
        hmms["token"], hmms["rank"] = paths["tokens"][np.arange(len(paths)), states], ranks
        hmms["fate"] = np.where(is_kept, KEPT, self._dropped_by(ranks))

        # Inside an HMM the cheapest arrival wins. In its first state, newcomers compete too.
        is_loser = np.arange(arrivals.shape[1])[:, None] != arrivals.argmin(axis=1)[:, None, :]
        is_loser[:, 0, 0] = ~self._is_same(arrivals[:, 0, 0], paths["tokens"][: len(old), 0])
        row, source, state = np.nonzero(is_loser & (arrivals >> 32 < OUT_OF_REACH))
        inner = self._hmm_rows(paths, row, state)
        inner["token"] = arrivals[row, source, state]
        inner["rank"] = self._ranks(inner["token"], old["columns"][row, state], inner["chosen"])
        inner["fate"], inner["into"] = RECOMBINED, row

        has_stayed = np.pad(~is_loser[:, 0, 0], (0, len(paths) - len(old)))
        rows = np.concatenate([hmms, inner, *self._newcomer_rows(paths, was_open, has_stayed)])
        lost = np.flatnonzero(rows["fate"] == RECOMBINED)
        rows["winner"][lost] = winners = paths["tokens"][rows["into"][lost], rows["state"][lost]]
        rows["is_rival"][lost] = self._hash(rows["token"][lost]) != self._hash(winners)
        return rows

    def _hmm_rows(self, paths: np.ndarray, which: np.ndarray, states: np.ndarray) -> np.ndarray:
        rows = np.zeros(len(which), _ROW)
        rows["place"], rows["node"] = paths["place"][which], paths["node"][which]
        rows["chosen"], rows["state"] = paths["phone"][which], states
        rows["phone"] = self._unit_phone[paths["unit"][which]]
        return rows

    def _newcomer_rows(
        self, paths: np.ndarray, was_open: np.ndarray, has_stayed: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Those that did not become the first state of a path, which has its row already."""
        newcomers = self._work.newcomers[: self._tally["n_newcomers"]]
        rows = np.zeros(len(newcomers), _ROW)
        for name in "token", "rank", "place", "node":
            rows[name] = newcomers[name]
        rows["phone"], rows["chosen"] = newcomers["spoken"], newcomers["phone"]
        rows["into"] = _matches(newcomers, paths, np.flatnonzero(was_open))

        entered = np.flatnonzero(rows["into"] >= 0)
        into = rows["into"][entered]
        is_best = (
            self._is_same(rows["token"][entered], paths["tokens"][into, 0]) & ~has_stayed[into]
        )
        _, first = np.unique(into[is_best], return_index=True)
        was_admitted = (rows["rank"] < self._cutoff()) & (rows["into"] >= 0)
        rows["fate"] = np.where(was_admitted, RECOMBINED, self._dropped_by(rows["rank"]))
        yield np.delete(rows, entered[is_best][first])
        yield from self._word_end_losers(rows[entered])

    def _word_end_losers(self, followers: np.ndarray) -> Iterator[np.ndarray]:
        """These lost before they chose a next phone. So that costs can be compared, each is shown
        beside the best newcomer that its winner became."""
        traces, seen = self._work.traces, np.empty(0, np.int64)
        while len(followers):
            heads = followers["token"] & _LOW_BITS
            is_new = (traces["kind"][heads] == RIVAL) & (
                traces["frame"][heads] == self.n_frames - 1
            )
            followers = followers[is_new & ~np.isin(heads, seen)]
            followers = followers[np.argsort(followers["rank"], kind="stable")]
            heads, first = np.unique(followers["token"] & _LOW_BITS, return_index=True)
            winners, losers, rivals = followers[first], followers[first], traces[heads]
            margins = rivals["cost"].astype(np.int64)
            winners["token"] += rivals["previous"] - heads
            losers["token"] += (margins << 32) + rivals["label"] - heads
            losers["rank"] += margins
            losers["fate"] = RECOMBINED
            yield losers
            followers, seen = np.concatenate([winners, losers]), np.append(seen, heads)

    def _ranks(self, tokens: Int64Array, columns: np.ndarray, chosen: np.ndarray) -> Int64Array:
        """As `step_hmms` ranks them."""
        work = self._work
        return (tokens >> 32) + (work.outlook[columns] - work.costs[columns]) + work.ahead[chosen]

    def _cutoff(self) -> int:
        return int(min(self._tally["cutoff"], self._tally["old_cutoff"]))

    def _dropped_by(self, ranks: Int64Array) -> np.ndarray:
        return np.where(ranks - self._tally["best"] >= self._rules.beam, BY_BEAM, BY_K)

    def _hash(self, tokens: Int64Array) -> np.ndarray:
        """Of their words."""
        return self._work.traces["history"][tokens & _LOW_BITS]

    def _is_same(self, ones: Int64Array, others: Int64Array) -> np.ndarray:
        """A winner may have been given a RIVAL trace, so its token need not be equal."""
        return (ones >> 32 == others >> 32) & (self._hash(ones) == self._hash(others))

    def _listed(self, rows: np.ndarray) -> Frame:
        is_possible = (rows["token"] >> 32 < OUT_OF_REACH) & (rows["rank"] < OUT_OF_REACH)
        number = np.full(len(rows), -1)  # each row's index in the list
        listed, counts = np.empty(0, np.int64), {}
        for code, fate in enumerate(FATES):
            found = np.flatnonzero(is_possible & (rows["fate"] == code))
            counts[fate] = len(found)
            if code == RECOMBINED:
                found = found[number[rows["into"][found]] >= 0]
            found = found[np.lexsort([rows["rank"][found], ~rows["is_rival"][found]])[: self._most]]
            number[found] = len(listed) + np.arange(len(found))
            listed = np.append(listed, found)

        self._room -= len(listed)
        if self._room < 0:
            raise InputError(
                f"the trace would list over {MAX_LISTED:,} paths; ask for fewer in each frame, "
                "or trace a shorter stretch"
            )
        rows = rows[listed]
        rows["into"] = number[rows["into"]]
        width = self._cutoff() - int(self._tally["best"])
        cutoff = width / PER_NAT if counts["kept"] and width < OUT_OF_REACH // 2 else math.inf
        paths = tuple(map(self._path, rows.tolist()))
        return Frame(self.n_frames - 1, None, cutoff, counts, paths)

    def _path(self, row: tuple[int, ...]) -> Path:
        token, rank, place, node, phone, chosen, state, fate, into, winner, is_rival = row
        history, phones = self._history(token & _LOW_BITS), self._network.phones
        return Path(
            words=self._words(history),
            phone=phones[phone],
            state=state,
            next=phones[chosen],
            towards=self._words_ahead(place, node),
            cost=self._cost(token),
            behind=(rank - int(self._tally["best"])) / PER_NAT,
            fate=FATES[fate],
            into=into if fate == RECOMBINED else None,
            winner=self._winner(winner, state) if fate == RECOMBINED else None,
            is_rival=bool(is_rival),
            place=self._place(history.state, place),
        )

    def _winner(self, token: int, state: int) -> Winner:
        return Winner(self._words(self._history(token & _LOW_BITS)), state, self._cost(token))

    def _cost(self, token: int) -> float:
        return (self._offset + (token >> 32)) / PER_NAT

    def _history(self, last: int) -> _History:
        traces, network, unread = self._work.traces, self._network, []
        while last not in self._histories:
            unread.append(last)
            last = traces["previous"].item(last)
        history = self._histories[last]
        for index in reversed(unread):
            if (trace := traces[index])["kind"] == WORD:
                word = network.words[network.tables.word_at[trace["label"]]]
                history = _History((*history.words, word), int(trace["state"]))
            self._histories[index] = history
        return history

    def _words(self, history: _History) -> tuple[str, ...]:
        if self._network.unit_kind != "phones":  # some may be spelled out
            return tuple(joined_pieces(" ".join(history.words)).split())
        return history.words

    def _place(self, state: int, place: int) -> Place:
        """See search/tree.py."""
        if place >= 0:
            return Place(state, place >> 32, place & _LOW_BITS)
        spelling, target, _ = self._network.tables.arcs.item(~place >> 16)
        return Place(state, target, spelling + (~place & 0xFFFF) - 1)

    def _words_ahead(self, place: int, node: int) -> tuple[str, ...]:
        if place not in self._towards:
            tables = self._network.tables
            if place >= 0:
                spellings = [at for at in [place & _LOW_BITS] if at >= FIRST_PRONUNCIATION]
            else:
                arcs = tables.arcs[~place >> 16 : self._work.nodes["end_arc"][node]]
                spellings = arcs["spelling"][np.argsort(arcs["cost"], kind="stable")[:50]].tolist()
            names = (self._network.words[tables.word_at[at]] for at in spellings)
            words = [*dict.fromkeys(filter(None, map(joined_pieces, names)))]
            self._towards[place] = (*words[:N_TOWARDS], *["…"] * (len(words) > N_TOWARDS))
        return self._towards[place]


def _matches(newcomers: np.ndarray, paths: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each newcomer, the index of the path that has its place and unit, or -1."""
    _, places = np.unique(np.append(paths["place"][among], newcomers["place"]), return_inverse=True)
    keys = places << 32 | np.append(paths["unit"][among], newcomers["unit"])
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    return np.append(among, np.full(len(newcomers), -1))[first[same[len(among) :]]]
