"""The options that commands share. Those that decode have the names of Recognizer's arguments."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harpynet.audio.formats import AUDIO_SUFFIXES
from harpynet.cli.shared.sections import section
from harpynet.errors import OptionError
from harpynet.models.catalogue import model_for
from harpynet.recognition.options import FIELDS
from harpynet.storage.bundled import BUNDLED_HYBRID, BUNDLED_MODEL, bundled_lexicon_path
from harpynet.storage.file_watch import reserved_for_output
from harpynet.storage.files import is_taken, writing

if TYPE_CHECKING:
    from harpynet.corpus.utterance import Utterance
    from harpynet.lexicon.pronouncer import Pronouncer

Command = TypeVar("Command", bound=Callable[..., Any])


class OutputPath(click.ParamType):
    """Where a command writes. It may be no input of the command, and no recording."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(value)
        if ctx and ctx.resilient_parsing:  # the line is only being completed
            return path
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


_EXAMPLES = {"lists": "room=rooms.txt", "speaker": "Host=host.wav"}


def _named_files(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    files: dict[str, str] = {}
    for name, _, path in (pair.partition("=") for pair in given):
        if not name or not path:
            raise click.BadParameter(f"give a name and a file, as in {_EXAMPLES[str(param.name)]}")
        if name in files:
            raise click.BadParameter(f"{name!r} is given twice; give it one file")
        files[name] = os.path.expanduser(path)  # noqa: PTH111 - a shell leaves a ~ after the =
    return files


_SPELLINGS = {"model": ("-m", "--model"), "jobs": ("-j", "--jobs"), "lists": ("--list",)}


def flag(name: str, **changes: Any) -> Callable[[Any], Any]:
    """The flag of one of Recognizer's options."""
    field = FIELDS[name]
    about = {key: value for key, value in field.metadata.items() if key != "check"}
    if field.default == ():
        is_named = about["metavar"] == "NAME=FILE"
        about |= {"multiple": True, "callback": _named_files if is_named else None}
    else:
        about |= {"default": field.default, "is_flag": field.default is False}
    spellings = _SPELLINGS.get(name, [f"--{name.replace('_', '-')}"])
    about |= changes
    heading = about.pop("section", "recognition")
    return section(heading, click.option(*spellings, name, **about))


def flags(*names: str) -> Callable[[Command], Command]:
    return together(*map(flag, names))


def recognition_options(*refused: str) -> Callable[[Command], Command]:
    """All of them that the command takes. Those that few take are left for them to add."""
    left_out = "keywords", "lattices", "speakers", "speaker", *refused
    return flags(*(name for name in FIELDS if name not in left_out))


def model_option(help: str) -> Callable[[Any], Any]:
    return flag("model", help=f"{help} Default: $HARPYNET_MODEL, or else the job chooses.")


split_option = section(
    "input", _option("--split", metavar="NAME", help="One split of a set that has several.")
)
set_options = section(
    "input",
    split_option,
    _option("--ref-column", metavar="NAME", help="The column of a table that has the references."),
)
keyword_options = together(
    _option("--keyword", metavar="PHRASE", multiple=True, help="A phrase to spot; repeatable."),
    flag("keywords", section="own"),
)


def with_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with those of `keyword_options` as Recognizer takes them."""
    rest = {name: value for name, value in options.items() if name != "keyword"}
    return rest | {"keywords": [*options["keyword"], *map(Path, options["keywords"])] or None}


one_channel_option = section(
    "input",
    _option(
        "--channel", metavar="N", type=click.IntRange(1), help="One channel, from 1. Default: mix."
    ),
)


def batch_options(dialogues: bool = True) -> Callable[[Command], Command]:
    help = "One channel, from 1, or each apart, as a dialogue. Default: mix."
    any_channel = _option("--channel", metavar="N|each", type=_Channel(), help=help)
    channel = any_channel if dialogues else one_channel_option
    return together(section("input", channel), track_option, _batch_options)


track_option = section(
    "input",
    _option(
        "--track",
        metavar="N",
        type=click.IntRange(1),
        help="A video's sound track, from 1. Default: the one that it marks as such.",
    ),
)
_batch_options = section(
    "running",
    _option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--resume", is_flag=True, help="Skip what an interrupted run finished."),
)


# ── --start and --end, which choose a stretch of each input ───────────────────────────────────────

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


stretch_options = section(
    "input",
    _option(
        "--start",
        metavar="S",
        type=_Time(),
        help="Begin at this time in each input: seconds, or as in 1:30.",
    ),
    _option("--end", metavar="S", type=_Time(), help="Stop at this time in each input."),
)


def check_order(start: float, end: float | None) -> None:
    if end is not None and end <= start:
        raise OptionError(f"--end must be after --start, and {end:g} s is not after {start:g} s")


def within(
    utterances: Sequence["Utterance"], start: float, end: float | None
) -> Sequence["Utterance"]:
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


# ── Pronunciations, for commands that work on words with no audio ─────────────────────────────────

# Those of the bundled models, which are slow to load for so little.
BUNDLED_PHONES = (
    "+NSN+ +SPN+ AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH "
    "SIL T TH UH UW V W Y Z ZH"
)


def pronouncer_for(model: str | None, lexicons: Sequence[str]) -> "Pronouncer":
    from harpynet.lexicon.pronouncer import Pronouncer

    extras = [Path(path) for path in lexicons]
    if (name := model_for("lexicon", model)) in (BUNDLED_MODEL, BUNDLED_HYBRID):
        return Pronouncer(bundled_lexicon_path(), extras, BUNDLED_PHONES.split())
    from harpynet.models.registry import load_model, with_frames

    return with_frames(load_model(name)).pronouncer(extras)
