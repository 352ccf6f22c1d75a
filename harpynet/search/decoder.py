"""The frame-synchronous beam search: Viterbi decoding with pruning, as in Harpy (Lowerre, 1976).

It looks for the path through the network that has the least

    acoustic + lm_weight · language + word_penalty · words + pause_cost · pauses

where the acoustic cost includes the HMMs' transitions, and the language cost may back off
freely. A pause at either end of the audio is free. A path is complete when it leaves its last
HMM, on the last frame, in a final state.

Its only approximations are these. Costs are rounded to 1/1024 nat. After each frame, a path
ranked more than Δ behind the best is dropped, and so is any outside the best k; a rank is a
cost with look-ahead added (tree.py, look_ahead.py). A word may end only within WORD_BEAM · Δ
of the best. With Δ = inf and k = 0 the result is exact.
"""

import collections
import copy
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, Int64Array, UInt32Array
from harpynet.errors import InputError, OptionError
from harpynet.network.network import MAX_COLUMNS, Network, Tables
from harpynet.search import workspace
from harpynet.search.frame import advance, list_endings
from harpynet.search.hypothesis import Hypothesis, compact, path_to, read_back
from harpynet.search.lattice import Lattice
from harpynet.search.look_ahead import NOT_A_NUMBER, Block, held_frames, prepare, prepare_ctc
from harpynet.search.tokens import OUT_OF_REACH, PER_NAT, to_steps
from harpynet.search.tree import empty_cache
from harpynet.search.workspace import FRAME, Detail, Hmms, Rules, Shortage, Work
from harpynet.settings import Objective, Pruning
from harpynet.threads import count_jobs

WORD_BEAM = 0.7  # a word end is about to pay for the next word, so it needs room to spare
BLOCK = 2**20  # costs that are looked over at once
TREE_CACHE = 2**20  # nodes
MAX_PATHS = 2**23  # a gigabyte of tables
MAX_TRACES = 2**26
_LOGGED_FRAMES = 2**10  # to begin with
_TRACE_BITS = 0xFFFFFFFF


class Outcome(NamedTuple):
    best: Hypothesis
    lattice: Lattice | None  # if one was asked for, and a path is complete
    log: np.ndarray  # (frames,) FRAME


class Decoder:
    """A network under an objective. It can serve any number of searches and threads at once."""

    def __init__(
        self, network: Network, objective: Objective | None = None, tree_cache: int = TREE_CACHE
    ) -> None:
        self.objective = objective or Objective()
        self.hmms = _prepare_hmms(network.tables)
        self._word_penalty = int(to_steps(self.objective.word_penalty))
        self._pause_cost = int(to_steps(self.objective.pause_cost))
        self._take(network, tree_cache)

    def through(self, network: Network, tree_cache: int) -> "Decoder":
        """A decoder like this one, of another network that has the same units."""
        other = copy.copy(self)
        other._take(network, tree_cache)
        return other

    def _take(self, network: Network, tree_cache: int) -> None:
        self.network = network
        # A server keeps many small grammars, and none has nodes enough to fill the whole cache.
        self._tree_cache = min(tree_cache, 2**12 + 64 * len(network.tables.arcs))
        # From finished searches, with their trees still cached. One for each core is enough.
        self._idle: collections.deque[Work] = collections.deque(maxlen=1 + count_jobs(None))

    def start(
        self,
        pruning: Pruning | None = None,
        *,
        lattice_beam: float = 0.0,
        detail: Detail = Detail.WORDS,
    ) -> "Search":
        """Begin an utterance. Rivals within `lattice_beam` of the best path are remembered."""
        try:
            work = self._idle.pop()
        except IndexError:
            network = self.network
            work = workspace.allocate(network.tables, self.hmms, self._tree_cache, network.unheard)
        return Search(self, self.rules(pruning or Pruning(), lattice_beam, detail), work)

    def rules(
        self, pruning: Pruning, lattice_beam: float = 0.0, detail: Detail = Detail.WORDS
    ) -> Rules:
        window = self.network.look_ahead
        return Rules(
            lm_weight=float(self.objective.lm_weight),
            word_penalty=self._word_penalty,
            pause_cost=self._pause_cost,
            beam=_width(pruning.beam),
            word_beam=_width(WORD_BEAM * pruning.beam),
            max_active=int(pruning.max_active) or MAX_PATHS,
            look_ahead=int(pruning.look_ahead),
            this_frame=float(window.this_frame * pruning.look_ahead),
            next_frame=float(window.next_frame * pruning.look_ahead),
            lattice_beam=_width(lattice_beam) if lattice_beam else 0,
            detail=int(detail),
        )

    def look_ahead(
        self, costs: Float32Array, held: Block | None = None, guesses: bool = True
    ) -> Block:
        """What the kernel needs to know of these frames, after those that were `held` back."""
        network, n_held = self.network, len(held.least) if held else 0
        runs = self.hmms.runs if guesses else self.hmms.runs[:0]
        fill, n_fits = prepare, len(network.phones)
        if network.unit_kind != "phones":
            fill, n_fits = prepare_ctc, costs.shape[1]
        block = Block.empty(n_held + len(costs), n_fits, len(network.phones))
        if held and n_held:
            block.least[:n_held], block.fit[:n_held] = held.least, held.fit
        row = np.empty(costs.shape[1], np.int32)
        fill(costs, runs, network.silence, network.look_ahead, block, row)
        if len(costs) and block.least.min() == NOT_A_NUMBER:
            raise InputError("the costs hold NaN; use inf for what is impossible")
        return block

    def decode(self, costs: Float32Array, pruning: Pruning | None = None) -> Hypothesis:
        search = self.start(pruning)
        search.advance(costs)
        return search.finish().best


class Search:
    """One utterance. How its frames are divided into blocks makes no difference."""

    def __init__(self, decoder: Decoder, rules: Rules, work: Work) -> None:
        self._decoder, self._rules, self._work = decoder, rules, work
        self._is_finished = False
        self._network = decoder.network
        self._log = np.zeros(_LOGGED_FRAMES, FRAME)
        self._held = Block.empty(0, 0, 0)  # frames that wait for those ahead of them
        self._held_costs = np.empty((0, len(work.costs)), np.float32)
        self._tally, self.n_frames = work.tally, 0
        self._tally["frame"] = self._tally["best"] = self._tally["n_live"] = 0
        self._tally["n_old"] = self._tally["n_traces"] = 1

    def advance(self, costs: Float32Array) -> None:
        """Consume (frames, columns) costs: the network's own columns, or all of the model's."""
        self._check_unfinished()
        columns, costs = self._network.columns, np.asarray(costs)
        if costs.ndim == 2 and len(columns) != costs.shape[1] > columns[-1]:
            costs = costs[:, columns]
        if costs.ndim != 2 or costs.shape[1] != len(columns):
            raise InputError(f"costs must be (frames, {columns[-1] + 1}), not {costs.shape}")
        costs = np.require(costs, np.float32, ["C", "W"])
        size = max(1, BLOCK // len(columns))
        for start in range(0, len(costs), size):
            self._take(costs[start : start + size])

    def _take(self, costs: Float32Array) -> None:
        guesses, earlier = bool(self._rules.look_ahead), self._held_costs
        self._held = self._decoder.look_ahead(costs, self._held, guesses)
        n_held = held_frames(self._network.look_ahead) if guesses else 0
        n_ready = max(0, len(earlier) + len(costs) - n_held)
        n_new = max(0, n_ready - len(earlier))
        if n_ready > n_new:
            self._consume(np.concatenate([earlier, costs[:1]]), n_ready - n_new)
        self._consume(costs, n_new)
        self._held_costs = np.concatenate([earlier[n_ready:], costs[n_new:]])

    def _consume(self, costs: Float32Array, n_frames: int) -> None:
        """The first frames of the costs. The one after them is looked ahead at."""
        while self.n_frames + n_frames > len(self._log):
            self._log = workspace.doubled(self._log)
        log = self._log[self.n_frames :][:n_frames]
        fixed = self._network.tables, self._decoder.hmms, self._rules
        done, last_shortage, start = 0, None, self._network.start
        while done < n_frames:
            consumed = advance(*fixed, self._work, start, costs[done:], self._held, log[done:])
            done, self._held = done + consumed, self._held.rows(consumed)
            self.n_frames += consumed
            if shortage := Shortage(self._tally["shortage"]):
                self._make_room(shortage, again=last_shortage == (shortage, done))
                last_shortage = (shortage, done)

    def partial(self) -> Hypothesis:
        """The best path so far, wherever it is."""
        self._check_unfinished()
        tokens = self._live_paths()["tokens"]
        token = int(tokens.min()) if tokens.size else OUT_OF_REACH << 32
        return self._read_back(token, complete=False)

    def ending(self) -> Hypothesis | None:
        """The best path that would be complete if no frame came after those consumed."""
        self._check_unfinished()
        endings = self._endings()
        return self._read_back(int(endings[0]), True) if len(endings) else None

    def finish(self) -> Outcome:
        """End the search. If no complete path is left, the best is the best partial one."""
        self._check_unfinished()
        self._consume(self._held_costs, len(self._held_costs))
        endings = self._endings()
        best = self._read_back(int(endings[0]), True) if len(endings) else self.partial()
        lattice = self._lattice(endings, best) if best.complete else None
        self.close()
        return Outcome(best, lattice, self._log[: self.n_frames])

    def close(self) -> None:
        """Give up the search, if it is not finished, so that another can have its workspace."""
        if not self._is_finished:
            self._tally, self._is_finished = self._tally.copy(), True
            self._decoder._idle.append(self._work)

    def _check_unfinished(self) -> None:
        if self._is_finished:
            raise OptionError("this search is finished; start another")

    def _offsets(self) -> Int64Array:
        """What the kernel had taken off the costs, as each frame began and after the last."""
        log, offsets = self._log[: self.n_frames], np.zeros(self.n_frames + 1, np.int64)
        offsets[1:] = log["least"]
        offsets[2:] += log["best"][:-1]
        return offsets.cumsum()

    def _read_back(self, token: int, complete: bool) -> Hypothesis:
        offsets, steps = self._offsets(), token >> 32
        cost = float(offsets[-1] + steps) / PER_NAT if steps < OUT_OF_REACH else np.inf
        path = path_to(self._work.traces, token & _TRACE_BITS)
        return read_back(self._network, path, offsets, cost, complete)

    def _lattice(self, endings: Int64Array, best: Hypothesis) -> Lattice | None:
        if not self._rules.lattice_beam:
            return None
        margins = (endings >> 32) - (endings[0] >> 32)
        margins = margins[margins < self._rules.lattice_beam]
        last_traces = self._compact(endings[: len(margins)] & _TRACE_BITS, margins)
        return Lattice(
            network=self._network,
            traces=self._work.traces[: self._tally["n_traces"]].copy(),
            endings=last_traces.astype(np.int64),
            margins=margins,
            offsets=self._offsets(),
            best_cost=best.cost,
            beam=self._rules.lattice_beam / PER_NAT,
        )

    def _old_paths(self) -> np.ndarray:
        return self._work.paths[self.n_frames & 1, 1 : self._tally["n_old"]]

    def _live_paths(self) -> np.ndarray:
        return self._work.paths[self.n_frames & 1].take(self._work.live[: self._tally["n_live"]])

    def _endings(self) -> np.ndarray:
        """The tokens of the complete paths, cheapest first."""
        states, weight = self._network.tables.states, self._rules.lm_weight
        if self.n_frames == 0:
            final = states["final_cost"][[self._network.start]].astype(np.float64)
            return to_steps(weight * final[np.isfinite(final)]) << 32
        paths, live = self._work.paths[self.n_frames & 1], self._work.live[: self._tally["n_live"]]
        tokens, matrices = np.empty(len(live), np.int64), self._decoder.hmms.matrices
        return np.sort(tokens[: list_endings(paths, live, states, matrices, weight, tokens)])

    def _make_room(self, shortage: Shortage, again: bool) -> None:
        """`again` says that the same frame has run short of the same thing before."""
        work = self._work
        n_paths = max(work.paths.shape[1], len(work.forks), len(work.newcomers))
        if n_paths > MAX_PATHS or len(work.traces) > MAX_TRACES:
            raise InputError("the search outgrew its memory limit; narrow the beam or max-active")
        if shortage == Shortage.PATHS:
            self._work = workspace.with_more_paths(work)
        elif shortage == Shortage.WORD_ENDS:
            self._work = workspace.with_more_ends(work)
        elif shortage == Shortage.FORKS:
            self._work = work._replace(forks=workspace.doubled(work.forks))
        elif shortage == Shortage.CHOICES:
            self._work = work._replace(choices=workspace.doubled(work.choices))
        elif shortage == Shortage.NEWCOMERS:
            self._work = workspace.with_more_newcomers(work)
        elif shortage == Shortage.NODES:
            empty_cache(work, self._old_paths())
            if again or 4 * self._tally["n_nodes"] > len(work.nodes):
                self._work = work._replace(nodes=workspace.doubled(work.nodes))
        else:
            work.traces[workspace.NONE] = 0  # it took the writes that found no room
            tokens = self._old_paths()["tokens"]
            traces = tokens & _TRACE_BITS
            tokens += self._compact(traces, np.zeros_like(traces)) - traces
            if again or 4 * self._tally["n_traces"] > len(work.traces):
                self._work = work._replace(traces=workspace.doubled(work.traces))

    def _compact(self, wanted: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Keep what leads to the wanted traces, and return their new indices."""
        slack = np.full(self._tally["n_traces"], OUT_OF_REACH, np.int32)
        np.minimum.at(slack, wanted.ravel(), margins.ravel().astype(np.int32))
        self._tally["n_traces"] = compact(self._work.traces, slack, self._rules.lattice_beam)
        return slack[wanted]


def _width(nats: float) -> int:
    return max(1, int(min(nats * PER_NAT, OUT_OF_REACH)))


# ── HMMs for the kernel ───────────────────────────────────────────────────────────────────────────

_STRIDE = MAX_COLUMNS + 1  # packs a phone and a column, so that no run of columns spans two phones


def _prepare_hmms(tables: Tables) -> Hmms:
    """Units are padded to three states or to five, so that there are two kernels to compile."""
    n_states = tables.unit_columns.shape[1]
    size = 3 if n_states <= 3 else 5
    transitions = np.full((len(tables.transitions), size, size + 1), np.inf)
    transitions[:, :n_states, :n_states] = tables.transitions[:, :, :-1]
    transitions[:, :n_states, -1] = tables.transitions[:, :, -1]

    # No two phones share a unit. Those that are only spoken out of context are left out.
    phone_of_unit = np.full(len(tables.unit_columns), -1)
    phone_of_unit[tables.context_unit] = tables.context_phone[:, None]
    in_context = phone_of_unit >= 0
    pairs = phone_of_unit[in_context, None] * _STRIDE + tables.unit_columns[in_context]
    steps = to_steps(transitions) << 32
    return Hmms(
        columns=np.pad(tables.unit_columns, [(0, 0), (0, size - n_states)], mode="edge"),
        # As records, since the compiler then knows their shape.
        matrices=steps.reshape(len(steps), -1).view([("transitions", "i8", steps.shape[1:])])[:, 0],
        entry_column=np.ascontiguousarray(tables.unit_columns[tables.context_unit, 0]),
        runs=_runs(pairs),
        entry_runs=_runs(pairs[:, 0]),
    )


def _runs(pairs: np.ndarray) -> UInt32Array:
    used = np.unique(pairs)
    phones, starts = np.divmod(used[np.diff(used, prepend=-2) > 1], _STRIDE)
    ends = used[np.diff(used, append=used[-1] + 2) > 1] % _STRIDE + 1
    return np.column_stack([phones, starts, ends]).astype(np.uint32)
