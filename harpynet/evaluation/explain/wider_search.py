"""Tries a wider search before it is advised, so that the advice can say what will happen.

Keeping the reference in the beam does not make it the answer. The wider search often finds a third
path, which the models like better still, and which has errors of its own.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from harpynet.evaluation.explain.findings import Finding
from harpynet.settings import Pruning
from harpynet.threads import ordered_map

FEW = 0.02  # of the errors; no wider search is worth its time for fewer
COVERED = 0.9  # of the search errors. The last few can need a search that is many times slower

ErrorsUnder = Callable[[Finding, Pruning], int]  # decodes an utterance again


class Trial(NamedTuple):
    """One pruning, on all the utterances that have a stretch of search errors."""

    pruning: Pruning
    utterances: int
    errors_before: int
    errors_after: int
    right_after: int  # utterances

    def to_dict(self) -> dict[str, Any]:
        pruning, record = self.pruning, self._asdict()
        del record["pruning"]
        beam = "inf" if math.isinf(pruning.beam) else pruning.beam
        return {"beam": beam, "max_active": pruning.max_active, **record}


def are_search_errors_rare(findings: Sequence[Finding]) -> bool:
    lost = (s.errors for found in findings for s in found.stretches if s.reason.cause == "search")
    return sum(lost) < FEW * sum(found.alignment.errors for found in findings)


def try_wider(findings: Sequence[Finding], errors_under: ErrorsUnder, jobs: int) -> Trial | None:
    """With a pruning that is enough for most of them. None if there is none to advise."""
    enough = [found.reason.advised for found in findings if found.reason and found.reason.advised]
    if not enough or are_search_errors_rare(findings):
        return None
    limits = [(one.beam, one.max_active) for one in enough]
    beam, k = np.quantile(limits, COVERED, axis=0, method="higher").tolist()
    pruning = Pruning(beam=beam, max_active=int(k))

    def errors_after(found: Finding) -> int:
        if (
            found.reason
            and found.reason.advised == pruning
            and found.reason.errors_left is not None
        ):
            return found.reason.errors_left
        return errors_under(found, pruning)

    lost = [f for f in findings if any(s.reason.cause == "search" for s in f.stretches)]
    before = sum(found.alignment.errors for found in lost)
    after = list(ordered_map(errors_after, lost, jobs))
    return Trial(pruning, len(lost), before, sum(after), after.count(0))
