"""`--start` and `--end`, which choose a stretch of each input."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import click

from harpynet.cli.shared.options import Command
from harpynet.corpus.utterance import Utterance
from harpynet.errors import OptionError

_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):(?=[0-5]\d(?!\d)))?(\d{1,8}(?:\.\d*)?|\.\d+)s?")


class _Time(click.ParamType):
    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        if not (match := _TIME.fullmatch(str(value).strip())):
            self.fail(f"{value!r} is not a time; give seconds, as in 90.5, or 1:30.5", param, ctx)
        hours, minutes, seconds = (float(part or 0) for part in match.groups())
        return 3600 * hours + 60 * minutes + seconds


def stretch_options(command: Command) -> Command:
    help = "Stop at this time in each input."
    command = click.option("--end", metavar="S", type=_Time(), help=help)(command)
    help = "Begin at this time in each input: seconds, or as in 1:30."
    return click.option("--start", metavar="S", type=_Time(), help=help)(command)


def check_order(start: float, end: float | None) -> None:
    if end is not None and end <= start:
        raise OptionError(f"--end must be after --start, and {end:g} s is not after {start:g} s")


def within(utterances: Sequence[Utterance], start: float, end: float | None) -> Sequence[Utterance]:
    """Times are on the recording's clock, so a set's segments are cut to them, or left out."""
    if not start and end is None:
        return utterances
    check_order(start, end)
    kept = []
    for one in utterances:
        first = max(start, one.start)
        last = min((time for time in (end, one.end) if time is not None), default=None)
        if one.offset is not None:
            problem = f"{one.path}: is an archive, and --start and --end go with audio; give that"
            kept.append(dataclasses.replace(one, problem=problem))
        elif one.problem or last is None or first < last:
            kept.append(dataclasses.replace(one, start=first, end=last))
    if utterances and not kept:
        raise OptionError("every segment lies outside --start and --end")
    return kept
