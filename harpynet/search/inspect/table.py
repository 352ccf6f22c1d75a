"""What a trace holds: the active-path table of each frame. Costs are in nats."""

import collections
import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from harpynet.results.result import Alternative

FORMAT_VERSION = 1  # of the JSON form

Fate = Literal["kept", "max-active", "beam", "recombined"]
FATES: tuple[Fate, ...] = ("kept", "max-active", "beam", "recombined")  # in a table's order


class Place(NamedTuple):
    """Where a path is in the network, by which a drawing finds it."""

    state: int  # of the automaton, after the path's words
    target: int  # of an arc that has the phone chosen next
    spelling: int  # the index of that phone


@dataclass(frozen=True, slots=True)
class Path:
    """A row of the table: an HMM at a place in the network, shown by its best state."""

    words: tuple[str, ...]  # a word is added as its last phone begins
    phone: str  # the one being spoken
    state: int  # of that phone's HMM, from 0
    next: str  # the phone that it has chosen to speak after this one
    towards: tuple[str, ...]  # the likeliest few words that the next phone may be part of
    cost: float
    behind: float  # its rank less the frame's best; a rank is a cost with look-ahead added
    fate: Fate
    into: int | None  # the index of the path that it was recombined into
    is_rival: bool = field(repr=False)  # it lost to other words, and not only to other timing
    place: Place = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "words": list(self.words),
            "phone": self.phone,
            "state": self.state,
            "next": self.next,
            "towards": list(self.towards),
            "cost": round(self.cost, 3),
            "behind": round(self.behind, 3),
            "fate": self.fate,
            "into": self.into,
        }


@dataclass(frozen=True, slots=True)
class Frame:
    frame: int
    time: float | None  # seconds into the recording; a matrix of costs has none
    cutoff: float  # a path this far behind is dropped: Δ, or less where k has tightened it
    counts: Mapping[Fate, int]  # of all its paths, listed or not
    paths: tuple[Path, ...]  # the best few of each fate
    endings: tuple[Alternative, ...] | None = None  # the complete paths, if an utterance ends here

    def shortened(self, most: int) -> "Frame":
        """With at most this many paths of each fate."""
        paths: list[Path] = []
        moved: dict[int | None, int | None] = {None: None}
        counts: collections.Counter[Fate] = collections.Counter()
        for index, path in enumerate(self.paths):
            if counts[path.fate] < most and path.into in moved:
                counts[path.fate] += 1
                moved[index], into = len(paths), moved[path.into]
                paths.append(path if into == path.into else dataclasses.replace(path, into=into))
        return dataclasses.replace(self, paths=tuple(paths))

    def to_dict(self) -> dict[str, Any]:
        """The frame as `trace --json` prints it."""
        record: dict[str, Any] = {
            "frame": self.frame,
            "time": None if self.time is None else round(self.time, 3),
            "cutoff": round(self.cutoff, 3) if self.cutoff < math.inf else None,
            "counts": dict(self.counts),
            "paths": [path.to_dict() for path in self.paths],
        }
        if self.endings is not None:
            record["endings"] = [{"text": e.text, "cost": round(e.cost, 3)} for e in self.endings]
        return record | {"version": FORMAT_VERSION}

    def __str__(self) -> str:
        from harpynet.search.inspect.text import frame_lines  # it imports this module

        return "\n".join(frame_lines(self))
