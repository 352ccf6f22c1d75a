"""What people put around the entries of a list, and do not mean as a part of them."""

import re
from collections.abc import Mapping

_MARK = re.compile(r"(\d++[.)]|\(\d++\)|\[\d++\]|[-*•–])\s++")


def without_marks(lines: Mapping[int, str]) -> dict[int, str]:
    """Without numbers or bullets, if every one of several lines has one."""
    if len(lines) > 1 and all(map(_MARK.match, lines.values())):
        return {number: line.split(maxsplit=1)[1] for number, line in lines.items()}
    return dict(lines)


def bare_entries(lines: Mapping[int, str]) -> dict[int, str]:
    """Also without a title such as "Rooms:" on the first line. The keys are lines' numbers."""
    entries = dict(lines)
    if len(entries) > 1 and entries[first := min(entries)].endswith(":"):
        del entries[first]
    return without_marks(entries)
