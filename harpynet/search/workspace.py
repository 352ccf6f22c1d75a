"""The memory that one search writes to. Python allocates and grows it; kernels fill it."""

import enum
from typing import NamedTuple

import numpy as np

from harpynet.arrays import Int32Array, Int64Array, UInt16Array, UInt32Array
from harpynet.network.network import Tables

NONE = 0  # record 0 of paths, word ends, nodes and traces is never used, so 0 ends a chain
HISTOGRAM_BINS = 512
CACHE_LINE = 64  # bytes


class Detail(enum.IntEnum):
    """What a search records along its paths."""

    WORDS = 0
    PHONES = 1
    STATES = 2


class Shortage(enum.IntEnum):
    """What ran out in the middle of a frame."""

    NOTHING = 0
    PATHS = 1
    WORD_ENDS = 2
    NODES = 3
    TRACES = 4
    FORKS = 5
    CHOICES = 6
    NEWCOMERS = 7


class Rules(NamedTuple):
    """The objective and the pruning, in the search's units."""

    lm_weight: float
    word_penalty: int
    pause_cost: int
    beam: int
    word_beam: int
    max_active: int
    look_ahead: int  # 1 or 0
    this_frame: float  # weights, as in LookAhead
    next_frame: float
    lattice_beam: int
    detail: int
    keeps_newcomers: int = 0  # 1 leaves all of a frame's in their table, for tracing/ to read


class Hmms(NamedTuple):
    """The network's units as the kernel steps them: padded to three states or to five."""

    columns: UInt16Array  # (units, states)
    matrices: np.ndarray  # (matrices,) of transitions, (states, states + 1) to add to a token
    entry_column: UInt16Array  # the first state's column of each unit in `context_unit`
    runs: UInt32Array  # (runs, 3) a phone, and the first and end of a run of its columns
    entry_runs: UInt32Array  # the same for the columns in which its units begin


def path_record(n_states: int) -> np.dtype:
    """An active path: an HMM at a place in the network. The state count is part of the type."""
    fields = [
        ("place", "i8"),  # it has chosen the next phone; see tree.py
        ("tokens", "i8", (n_states,)),
        ("unit", "u4"),  # speaks the phone before the chosen one
        ("node", "u4"),  # the place's node in the tree cache, if it has one
        ("context", "u4"),  # of the chosen phone
        ("chain", "u4"),  # the next path in its hash bucket
        ("columns", "u2", (n_states,)),
        ("matrix", "u2"),
        ("phone", "u2"),  # the chosen one
        ("ends_word", "?"),  # the unit is a word's last phone, or a pause
    ]
    return np.dtype(fields, align=True)


EXIT = np.dtype([("token", "i8"), ("path", "u4")], align=True)
FORK = np.dtype(  # a path about to choose among a node's children
    [
        ("token", "i8"),
        ("node", "u4"),
        ("context", "u4"),
        ("spoken", "u2"),  # the context's phone
        ("ends_word", "?"),
    ],
    align=True,
)
CHOICE = np.dtype([("fork", "u4"), ("child", "u4")], align=True)
NEWCOMER = np.dtype(  # the fields mean what a path's do
    [
        ("token", "i8"),
        ("place", "i8"),
        ("rank", "i4"),
        ("node", "u4"),
        ("unit", "u4"),
        ("context", "u4"),  # of the spoken phone, until it is admitted
        ("spoken", "u2"),
        ("right", "u2"),  # the chosen phone's column of `context_unit`
        ("phone", "u2"),
        ("position", "u1"),
        ("ends_word", "?"),
    ],
    align=True,
)
WORD_END = np.dtype(
    [("token", "i8"), ("state", "u4"), ("context", "i4"), ("chain", "u4"), ("level", "u4")],
    align=True,
)
NODE = np.dtype(
    [
        ("place", "i8"),
        ("cost", "i4"),  # what choosing it adds to the language cost paid so far
        ("end_arc", "u4"),
        ("first_child", "u4"),  # NONE until a path leaves it
        ("end_child", "u4"),
        ("phone", "u2"),
        ("position", "u1"),
    ],
    align=True,
)
TRACE = np.dtype(
    [
        ("kind", "i4"),
        ("previous", "u4"),
        ("label", "i4"),
        ("frame", "i4"),  # frames consumed
        ("cost", "i4"),  # the path's, or the rival's extra
        ("state", "u4"),  # of the automaton, after a word
        ("history", "u4"),  # a hash of the words so far
    ],
    align=True,
)
FRAME = np.dtype(
    [
        ("least", "i8"),  # of its acoustic costs
        ("best", "i4"),  # rank, above that least and the frame before's best
        ("width", "i4"),  # of the beam, once k has tightened it
        ("active", "i4"),  # paths kept
    ],
    align=True,
)
TALLY = np.dtype(
    [
        (name, "i8")
        for name in (
            "frame",
            "n_old",  # counts include the unused record 0
            "n_new",
            "n_live",
            "n_exits",
            "n_pause_exits",
            "n_forks",
            "n_newcomers",
            "n_settled",  # newcomers that have been admitted or turned away
            "n_ends",
            "n_pause_ends",  # those that follow a pause come first
            "n_nodes",
            "n_traces",
            "best",  # rank among the old paths
            "old_cutoff",
            "cutoff",  # of the new paths
            "hash_shift",
            "shortage",
            "unheard",  # a phone that the trees leave out, or -1
        )
    ],
    align=True,
)


class Work(NamedTuple):
    tally: np.record  # TALLY
    costs: Int32Array  # (columns,) this frame's, above their least
    outlook: Int32Array  # (columns,) the same, plus a guess at the frames to come
    ahead: Int32Array  # (phones,) what each chosen phone adds to a path's rank
    cheapest_entry: Int32Array  # (phones,) the least outlook with which each can begin
    paths: np.ndarray  # (2, capacity) the old and the new active paths, swapped each frame
    ranks: Int32Array  # (capacity,) what each new path is pruned by; see look_ahead.py
    live: UInt32Array  # (capacity,) the old paths that were not pruned
    path_buckets: UInt32Array
    histogram: Int32Array
    leaving: Int64Array  # (capacity,) the token with which each live path would leave its HMM
    exits: np.ndarray  # (capacity,) EXIT
    pause_exits: np.ndarray  # the same
    forks: np.ndarray  # FORK
    choices: np.ndarray  # CHOICE
    newcomers: np.ndarray  # NEWCOMER
    admitted: UInt32Array  # (newcomers,) those within the beam
    ends: np.ndarray  # WORD_END
    end_buckets: UInt32Array
    nodes: np.ndarray  # NODE
    roots: UInt32Array  # (states,) each state's node, or NONE
    traces: np.ndarray  # TRACE


def allocate(tables: Tables, hmms: Hmms, n_nodes: int, unheard: int = -1) -> Work:
    tally = np.zeros(1, (np.record, TALLY))[0]
    tally["n_nodes"], tally["unheard"] = 1, unheard
    n_columns, n_phones = int(hmms.columns.max()) + 1, len(tables.phone_class)
    return Work(
        tally=tally,
        costs=np.zeros(n_columns, np.int32),
        outlook=np.zeros(n_columns, np.int32),
        ahead=np.zeros(n_phones, np.int32),
        cheapest_entry=np.zeros(n_phones, np.int32),
        histogram=np.zeros(HISTOGRAM_BINS + 1, np.int32),
        forks=np.zeros(2**9, FORK),
        choices=np.zeros(2**10, CHOICE),
        nodes=_aligned(n_nodes, NODE),
        roots=np.zeros(len(tables.states), np.uint32),
        traces=np.zeros(2**16, TRACE),
        **_path_tables(2**10, path_record(hmms.columns.shape[1])),
        **_newcomer_tables(2**10),
        **_end_tables(2**8),
    )


def with_more_paths(work: Work) -> Work:
    capacity = work.paths.shape[1]
    grown = work._replace(**_path_tables(2 * capacity, work.paths.dtype))
    grown.paths[:, :capacity], grown.live[:capacity] = work.paths, work.live
    return grown


def with_more_newcomers(work: Work) -> Work:
    return work._replace(**_newcomer_tables(2 * len(work.newcomers)))


def with_more_ends(work: Work) -> Work:
    return work._replace(**_end_tables(2 * len(work.ends)))


def doubled(records: np.ndarray) -> np.ndarray:
    grown = _aligned(2 * len(records), records.dtype)
    grown[: len(records)] = records
    return grown


def _aligned(count: int, record: np.dtype) -> np.ndarray:
    """Zeros that begin on a cache line, so that no path or node straddles two."""
    size = count * record.itemsize
    buffer = np.zeros(size + CACHE_LINE, np.uint8)
    return buffer[-buffer.ctypes.data % CACHE_LINE :][:size].view(record)


def _path_tables(capacity: int, record: np.dtype) -> dict:
    return {
        "paths": _aligned(2 * capacity, record).reshape(2, capacity),
        "ranks": np.zeros(capacity, np.int32),
        "live": np.zeros(capacity, np.uint32),
        "path_buckets": np.zeros(4 * capacity + 1, np.uint32),
        "leaving": np.zeros(capacity, np.int64),
        "exits": np.zeros(capacity, EXIT),
        "pause_exits": np.zeros(capacity, EXIT),
    }


def _newcomer_tables(capacity: int) -> dict:
    return {"newcomers": np.zeros(capacity, NEWCOMER), "admitted": np.zeros(capacity, np.uint32)}


def _end_tables(capacity: int) -> dict:
    return {"ends": np.zeros(capacity, WORD_END), "end_buckets": np.zeros(2**10, np.uint32)}
