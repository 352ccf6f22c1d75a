"""Draws automata in Graphviz's DOT language."""

import math
from collections.abc import Iterable, Mapping

from harpynet.arrays import Float32Array
from harpynet.language.automaton import WordAutomaton
from harpynet.language.grammar.sentences import arcs_of
from harpynet.network.network import Network, phone_arcs

_LABELS_SHOWN = 12  # on one edge
_LABEL_WIDTH = 60  # characters

# Graphviz reads backslash escapes (\N, \l) and HTML entities (&lt;) even within quotes.
_ESCAPES = str.maketrans(
    dict.fromkeys([*range(32), 127], " ") | {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
)


def words_to_dot(automaton: WordAutomaton) -> str:
    """A grammar's automaton. Costs are shown above the least that any sentence pays."""
    edges = [
        (source, target, _with_cost(word, cost))
        for (source, word, target), cost in zip(
            arcs_of(automaton), automaton.arc_cost.tolist(), strict=True
        )
    ]
    return _to_dot(automaton.start, edges, _finals(automaton.final_cost))


def phones_to_dot(network: Network) -> str:
    """A compiled network. The automaton's states are circles, and places inside words are dots."""
    arcs, n_states = list(phone_arcs(network)), len(network.tables.states)
    edges = [
        (source, target, _with_cost(f"{phone} : {word}" if word else phone, cost))
        for source, target, phone, word, cost, _ in arcs
    ]
    dots = sorted({arc.target for arc in arcs if arc.target >= n_states})
    return _to_dot(network.start, edges, _finals(network.tables.states["final_cost"]), dots)


def _finals(costs: Float32Array) -> dict[int, str]:
    least = costs.min()
    return {
        state: _with_cost(str(state), cost - least)
        for state, cost in enumerate(costs.tolist())
        if cost < math.inf
    }


def _to_dot(
    start: int,
    edges: Iterable[tuple[int, int, str]],
    finals: Mapping[int, str],
    dots: Iterable[int] = (),
) -> str:
    """Edges that join the same two states are drawn as one."""
    labels: dict[tuple[int, int], list[str]] = {}
    for source, target, label in edges:
        labels.setdefault((source, target), []).append(label)
    lines = [
        "rankdir=LR",
        "node [shape=circle]",
        "start [shape=point]",
        f"start -> {start}",
        *(f"{place} [shape=point]" for place in dots),
        *(
            f"{state} [shape=doublecircle, label={_quoted([text])}]"
            for state, text in finals.items()
        ),
        *(f"{a} -> {b} [label={_quoted(texts)}]" for (a, b), texts in labels.items()),
    ]
    return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _with_cost(label: str, cost: float) -> str:
    return f"{label} / {cost:.2f}" if cost >= 0.005 else label


def _quoted(lines: list[str]) -> str:
    if len(lines) > _LABELS_SHOWN:
        lines = [*lines[: _LABELS_SHOWN - 1], f"… {len(lines) - _LABELS_SHOWN + 1:,} more"]
    lines = [line if len(line) <= _LABEL_WIDTH else f"{line[:_LABEL_WIDTH]}…" for line in lines]
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'
