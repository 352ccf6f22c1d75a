"""Tries a wider search before it is advised, so that the advice can say what will happen.

Keeping the reference in the beam does not make it the answer. The wider search often finds a third
path, which the models like better still, and which has errors of its own. It also spoils some
utterances that pruning had put right by luck. So the whole set is decoded again.
"""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from harpynet.evaluation.explain.findings import Finding, flags
from harpynet.settings import Pruning
from harpynet.threads import ordered_map

FEW = 0.02  # of the errors; no wider search is worth its time for fewer
COVERED = 0.9  # of the search errors. The last few can need a search that is many times slower

ErrorsUnder = Callable[[Finding, Pruning], int]  # decodes an utterance again

logger = logging.getLogger(__name__)


class Trial(NamedTuple):
    pruning: Pruning
    errors: int  # in the whole set
    lost: int  # the utterances that had a stretch of search errors
    rescued: int  # those of them that now have no error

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
        if found.result.message:
            return found.alignment.errors
        reason = found.reason
        if reason and reason.advised == pruning and reason.errors_left is not None:
            return reason.errors_left
        return errors_under(found, pruning)

    logger.info("decoding the set again, to see what %s gives", flags(pruning))
    after = list(ordered_map(errors_after, findings, jobs))
    lost = [
        errors
        for found, errors in zip(findings, after, strict=True)
        if any(stretch.reason.cause == "search" for stretch in found.stretches)
    ]
    return Trial(pruning, sum(after), len(lost), lost.count(0))
