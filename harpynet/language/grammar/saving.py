"""A tagged graph as JSON, so that a network file can carry its grammar."""

import json
from typing import Any, get_args

from harpynet.errors import InputError
from harpynet.language.grammar.graph import FINAL, Jump, Mark, MarkKind, TaggedGraph
from harpynet.storage.versions import check_version

FORMAT_VERSION = 2  # 1 had no marks for values and intents

_MOST_COST = 1e9  # nats; far above what any weights give, and far below an overflow


def graph_to_json(graph: TaggedGraph) -> str:
    record = {"version": FORMAT_VERSION, "steps": graph.steps, "jumps": graph.jumps}
    if graph.spelled:
        record["spelled"] = graph.spelled
    return json.dumps(record, separators=(",", ":"))


def graph_from_json(text: str, source: str) -> TaggedGraph:
    try:
        record = json.loads(text)
        check_version(record["version"], FORMAT_VERSION, source)
        if _is_sound(graph := _decoded(record)):
            return graph
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        pass
    raise InputError(f"{source}: its grammar is damaged; compile it again")


def _decoded(record: Any) -> TaggedGraph:
    jumps = [
        [
            Jump(target, float(cost), None if mark is None else Mark(*mark))
            for target, cost, mark in row
        ]
        for row in record["jumps"]
    ]
    return TaggedGraph(list(record["steps"]), jumps, spelled=record.get("spelled", {}))


def _is_sound(graph: TaggedGraph) -> bool:
    jumps = [jump for row in graph.jumps for jump in row]
    targets = [target for row in graph.steps for target in row.values()]
    return (
        len(graph.steps) == len(graph.jumps)
        and not (graph.steps[FINAL] or graph.jumps[FINAL])
        and all(
            type(target) is int and 0 <= target < len(graph.steps)
            for target in targets + [jump.target for jump in jumps]
        )
        and all(
            isinstance(parts, list) and parts and all(isinstance(part, str) for part in parts)
            for parts in graph.spelled.values()
        )
        and all(0 <= jump.cost < _MOST_COST for jump in jumps)
        and all(
            kind in get_args(MarkKind) and isinstance(name, str) and isinstance(value, str | None)
            for kind, name, value in {jump.mark for jump in jumps if jump.mark}
        )
    )
