"""The options that every command that decodes shares. Their names are Recognizer's arguments."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from harpynet.audio.suffixes import AUDIO_SUFFIXES
from harpynet.errors import OptionError
from harpynet.recognition.options import FIELDS
from harpynet.storage.file_watch import reserved_for_output
from harpynet.storage.files import is_taken, writing

Command = TypeVar("Command", bound=Callable[..., Any])


class OutputPath(click.ParamType):
    """Where a command writes. It may be no input of the command, and no recording."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(value)
        if str(value).endswith("/"):
            with writing(path):
                path.mkdir(parents=True, exist_ok=True)
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            raise OptionError(f"{path}: is named like a recording; name the file to write")
        is_taken(path)  # raises now for a name that cannot be followed
        if ctx:
            ctx.with_resource(reserved_for_output(path))
        return path


class _Channel(click.ParamType):
    name = "channel"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).lower() == "each":
            return "each"
        with contextlib.suppress(ValueError):
            if int(value) >= 1:
                return int(value)
        self.fail(f"{value!r} is no channel; give a number from 1, or each", param, ctx)


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def _option(*names: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    return click.option(*names, metavar=metavar, help=help, **more)


def _named_files(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    files: dict[str, str] = {}
    for name, _, path in (pair.partition("=") for pair in given):
        if not name or not path:
            raise click.BadParameter("give a name and a file, as in room=rooms.txt")
        if name in files:
            raise click.BadParameter(f"{name!r} is given twice; put its values in one file")
        files[name] = os.path.expanduser(path)  # noqa: PTH111 - a shell leaves a ~ after the =
    return files


_SPELLINGS = {"model": ("-m", "--model"), "jobs": ("-j", "--jobs"), "lists": ("--list",)}


def flag(name: str, **changes: Any) -> Callable[[Any], Any]:
    """The flag of one of Recognizer's options."""
    field = FIELDS[name]
    about = {key: value for key, value in field.metadata.items() if key != "check"}
    if field.default == ():
        about |= {"multiple": True, "callback": _named_files if name == "lists" else None}
    else:
        about |= {"default": field.default, "is_flag": field.default is False}
    spellings = _SPELLINGS.get(name, [f"--{name.replace('_', '-')}"])
    return click.option(*spellings, name, **about | changes)


def flags(*names: str) -> Callable[[Command], Command]:
    return together(*map(flag, names))


def recognition_options(*refused: str) -> Callable[[Command], Command]:
    """All of them that the command takes. Keywords and lattices need flags of their own."""
    return flags(*(name for name in FIELDS if name not in ("keywords", "lattices", *refused)))


def model_option(help: str) -> Callable[[Any], Any]:
    return flag("model", help=f"{help} Default: $HARPYNET_MODEL, or else the job chooses.")


split_option = _option("--split", metavar="NAME", help="One split of a set that has several.")
set_options = together(
    split_option,
    _option("--ref-column", metavar="NAME", help="The column of a table that has the references."),
)
keyword_options = together(
    _option("--keyword", metavar="PHRASE", multiple=True, help="A phrase to spot; repeatable."),
    flag("keywords"),
)


def with_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with those of `keyword_options` as Recognizer takes them."""
    rest = {name: value for name, value in options.items() if name != "keyword"}
    return rest | {"keywords": [*options["keyword"], *map(Path, options["keywords"])] or None}


def batch_options(dialogues: bool = True) -> Callable[[Command], Command]:
    if dialogues:
        help = "One channel, from 1, or each apart, as a dialogue. Default: mix."
        channel = _option("--channel", metavar="N|each", type=_Channel(), help=help)
    else:
        help = "One channel, from 1. Default: mix."
        channel = _option("--channel", metavar="N", type=click.IntRange(1), help=help)
    return together(channel, _batch_options)


_batch_options = together(
    _option(
        "--track",
        metavar="N",
        type=click.IntRange(1),
        help="A video's sound track, from 1. Default: the one that it marks as such.",
    ),
    _option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--resume", is_flag=True, help="Skip what an interrupted run finished."),
)
