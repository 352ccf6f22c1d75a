"""The headings under which --help lists options. An option says where it is defined which is its
own. One that says nothing is taken for the command's own, and comes first."""

from collections.abc import Callable
from typing import Any

import click

SECTIONS = {
    "own": "Options",
    "output": "Output",
    "recognition": "Recognition",
    "input": "Input",
    "language": "What may be said",
    "running": "Running",
    "search": "The search's numbers",
}


def section(name: str, *options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A decorator that adds click's options under one heading."""

    def add(command: Any) -> Any:
        for option in reversed(options):
            n_before = len(getattr(command, "__click_params__", ()))
            command = option(command)
            for added in command.__click_params__[n_before:]:
                vars(added).setdefault("section", name)
        return command

    return add


def section_of(option: click.Option) -> str:
    return getattr(option, "section", "own")
