"""The options that every command that decodes shares. Their names are Recognizer's arguments."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from harpynet.audio.suffixes import AUDIO_SUFFIXES
from harpynet.errors import OptionError
from harpynet.files import is_taken, writing
from harpynet.watching import reserved_for_output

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


def model_option(help: str) -> Callable[[Any], Any]:
    help += " Default: $HARPYNET_MODEL, or else the job chooses."
    return _option("-m", "--model", metavar="NAME", help=help)


_any_model_option = model_option(
    "A name that `harpynet models` lists, a model's folder, or a Hugging Face name."
)
_lexicon_option = _option(
    "--lexicon", metavar="FILE", multiple=True, help="Added pronunciations; repeatable."
)
model_options = together(_any_model_option, _lexicon_option)
split_option = _option("--split", metavar="NAME", help="One split of a set that has several.")
set_options = together(
    split_option,
    _option("--ref-column", metavar="NAME", help="The column of a table that has the references."),
)
device_option = _option(
    "--device", metavar="NAME", default="cpu", help="Where a large model runs: cpu, cuda..."
)
list_option = _option(
    "--list",
    "lists",
    metavar="NAME=FILE",
    multiple=True,
    callback=_named_files,
    help="The values of the grammar's list $NAME, one on each line; repeatable.",
)
source_options = together(
    _option(
        "--grammar",
        metavar="FILE",
        help="What may be said: JSGF, FSG, phrases, Rhasspy, hassil or Vosk.",
    ),
    list_option,
    _option("--lm", metavar="FILE", help="An n-gram, ARPA or .lm.bin. Default: the model's own."),
)
pruning_options = together(
    _option("--beam", metavar="Δ", type=float, help="Threshold beam in nats; inf for none."),
    _option("--max-active", metavar="K", type=int, help="Paths kept; 0 for all."),
)
jobs_option = _option("-j", "--jobs", metavar="N", type=int, help="Cores to use. Default: all.")

keyword_options = together(
    _option("--keyword", metavar="PHRASE", multiple=True, help="A phrase to spot; repeatable."),
    _option(
        "--keywords",
        metavar="FILE",
        multiple=True,
        help="Phrases to spot, one on each line, or a keyword list of PocketSphinx's.",
    ),
)
sensitivity_option = _option(
    "--sensitivity",
    metavar="S",
    type=float,
    help="Of keywords and wake phrases, from 0 to 1; higher misses less. Default: 0.5.",
)


def with_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The options, with those of `keyword_options` as Recognizer takes them."""
    rest = {name: value for name, value in options.items() if name != "keyword"}
    return rest | {"keywords": [*options["keyword"], *map(Path, options["keywords"])] or None}


decoding_options = together(
    _lexicon_option,
    device_option,
    source_options,
    _option("--network", metavar="FILE", help="A network made by `harpynet compile`."),
    _option(
        "--wake",
        metavar="PHRASE",
        multiple=True,
        help="Recognise only the utterance that follows this phrase; repeatable.",
    ),
    sensitivity_option,
    _option(
        "--hotwords",
        metavar="FILE",
        type=Path,
        multiple=True,
        help="Names and phrases to expect, one on each line; repeatable.",
    ),
    _option("--language", metavar="CODE", help="What is spoken: de, German, pt-BR..."),
    _option("--prompt", metavar="TEXT", help="For Whisper: text whose names and style to follow."),
    click.option("--numerals", is_flag=True, help='Write "twenty five" as 25.'),
    pruning_options,
    _option("--lm-weight", metavar="W", type=float, help="Weight of the language cost."),
    _option("--word-penalty", metavar="P", type=float, help="Cost of each word, in nats."),
    _option("--pause-cost", metavar="C", type=float, help="Cost of each pause between words."),
    _option(
        "--length-norm",
        metavar="α",
        type=float,
        help="Rank by language cost / words^α; with Whisper, by cost / tokens^α.",
    ),
    _option("--nbest", metavar="N", type=int, help="Alternatives to list."),
    _option(
        "--min-confidence",
        metavar="C",
        type=float,
        help="Under a grammar, less is a no-match; 0 turns rejection off.",
    ),
    click.option("--adapt", is_flag=True, help="Decode again, adapted to each speaker."),
    _option("--settings", metavar="FILE", help="Settings saved by `tune`; flags override them."),
    jobs_option,
)
recognition_options = together(_any_model_option, decoding_options)
batch_options = together(
    _option(
        "--channel",
        metavar="N|each",
        type=_Channel(),
        help="One channel, from 1, or each apart, as a dialogue. Default: mix.",
    ),
    _option(
        "--track",
        metavar="N",
        type=click.IntRange(1),
        help="A video's sound track, from 1. Default: the one that it marks as such.",
    ),
    _option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    click.option("--resume", is_flag=True, help="Skip what an interrupted run finished."),
)
