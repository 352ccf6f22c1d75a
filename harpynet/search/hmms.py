"""Lays a network's units out for the kernel."""

import numpy as np

from harpynet.arrays import UInt32Array
from harpynet.network.network import MAX_COLUMNS, Tables
from harpynet.search.tokens import to_steps
from harpynet.search.workspace import Hmms

_STRIDE = MAX_COLUMNS + 1  # packs a phone and a column, so that no run of columns spans two phones


def prepare_hmms(tables: Tables) -> Hmms:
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
