"""What a model's pass over a data set took. `evaluate --json` stores it with the hypotheses, so
that an earlier result can be compared with new ones.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from harpynet.corpus.entries import as_slots
from harpynet.errors import InputError
from harpynet.results.result import bounded
from harpynet.storage.files import check_version

FORMAT_VERSION = 1
_PROVENANCE = ("harpynet_version", "language", "settings", "options", "sha256")


@dataclass(frozen=True)
class Run:
    """The time and memory that a model took to decode a set. What was not measured is None."""

    model: str | None
    audio_seconds: float
    decode_seconds: float  # by the clock, once the model was loaded
    real_time_factor: float | None  # the second over the first
    peak_megabytes: float | None  # of a process that ran this model alone
    statuses: Mapping[str, int]  # how many results had each
    provenance: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        record = {one.name: getattr(self, one.name) for one in fields(self)}
        return {**record.pop("provenance"), **record}

    def summary(self) -> Iterator[tuple[str, str]]:
        yield "Model", self.model or "your own"
        if others := [f"{n} {status}" for status, n in self.statuses.items() if status != "ok"]:
            yield "No words", ", ".join(others)
        share = f" ({self.real_time_factor:.3f} of real time)" if self.real_time_factor else ""
        yield "Time", f"{self.decode_seconds:.1f} s for {self.audio_seconds:.1f} s of audio{share}"
        if self.peak_megabytes:
            yield "Memory", f"{self.peak_megabytes:,.0f} MB at most"


class EarlierResult(NamedTuple):
    name: str
    texts: dict[str, str]
    slots: dict[str, dict[str, str]]
    run: Run | None


def earlier_results(path: Path, text: str) -> list[EarlierResult]:
    """Each system's, if the text is a report of `evaluate --json`, and otherwise none."""
    if '"wrong_utterances"' not in text:
        return []
    try:
        report = json.loads(text)
    except (ValueError, RecursionError):
        return []
    if not isinstance(report, dict) or not report.keys() >= {"wer", "version"}:
        return []
    check_version(report["version"], FORMAT_VERSION, path)
    try:
        return [_earlier(path, system) for system in report["systems"] or [{}]]
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise InputError(
            f"{path}: is a report with no hypotheses to score; "
            "give the file of --save-hyp, or run `evaluate --json` again"
        ) from None


def _earlier(path: Path, record: Mapping[str, Any]) -> EarlierResult:
    def number(key: str) -> float | None:
        return None if record[key] is None else bounded(record[key])

    texts = {key: "" + text for key, text in record["hypotheses"].items()}
    slots = {key: as_slots(str(path), own) for key, own in record.get("slots", {}).items()}
    run = None
    if "decode_seconds" in record:  # a file that joined that table has none
        run = Run(
            record["model"] and str(record["model"]),
            bounded(record["audio_seconds"]),
            bounded(record["decode_seconds"]),
            number("real_time_factor"),
            number("peak_megabytes"),
            {status: int(count) for status, count in record["statuses"].items()},
            {key: record[key] for key in _PROVENANCE if key in record},
        )
    return EarlierResult(f"{path}:{record['system']}", texts, slots, run)
