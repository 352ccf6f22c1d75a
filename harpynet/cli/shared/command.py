"""What every command gets: help in sections, -q, a suggestion for a mistyped name, and completion.

A command's file uses plain click. `dressed` adds these as the command is looked up.
"""

import difflib
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from harpynet.cli.shared.sections import SECTIONS, section_of

FEW_OPTIONS = 9  # are easier to read as one list

# What other programs call our commands and options.
_OTHER_NAMES = {
    "transcribe": "decode recognise recognize asr stt",
    "score": "wer",
    "listen": "live mic dictate stream",
    "get": "download pull",
    "clear": "purge",
    "--format": "--output-format --response-format --json --srt --vtt",
    "--output": "--output-dir --output-file --out-dir",
    "--jobs": "--threads --workers --num-workers --cores",
    "--speakers": "--diarize --diarise --num-speakers",
    "--prompt": "--initial-prompt",
    "--beam": "--beam-size",
    "--quiet": "--silent",
}


def name_meant(typed: str, names: Collection[str]) -> str | None:
    """The command or option that a user had in mind, who typed something that is none."""
    typed = typed.lower().replace("_", "-")
    others = [name for name in names if typed in _OTHER_NAMES.get(name, "").split()]
    # Dashes would make any two options look alike.
    typed, bare = typed.lstrip("-"), {name.lstrip("-"): name for name in names}
    begun = sorted((name for name in bare if len(typed) > 1 and name.startswith(typed)), key=len)
    alike = difflib.get_close_matches(typed, bare, cutoff=0.7)
    return next(iter([*others, *(bare[name] for name in (*begun, *alike))]), None)


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            names = [name for one in self.get_params(ctx) for name in one.opts + one.secondary_opts]
            meant = name_meant(error.option_name, [name for name in names if name[:2] == "--"])
            hint = f"Did you mean {meant}?" if meant else self._without_a_near_option(ctx)
            raise click.UsageError(f"No such option: {error.option_name}. {hint}", ctx) from None

    def _without_a_near_option(self, ctx: click.Context) -> str:
        return f"`{ctx.command_path} --help` lists those that it takes."

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [one for one in self.get_params(ctx) if isinstance(one, click.Option)]
        rows: dict[str, list[tuple[str, str]]] = {name: [] for name in SECTIONS}
        for option in options:
            name = "running" if {"--help", "--quiet"} & {*option.opts} else section_of(option)
            if row := option.get_help_record(ctx):
                rows[name if len(options) > FEW_OPTIONS else "own"].append(row)
        for name in filter(rows.get, SECTIONS):
            with formatter.section(SECTIONS[name]):
                formatter.write_dl(rows[name], col_max=24)


class Group(Command, click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.list_commands(ctx) and not ctx.resilient_parsing:
            ctx.fail(f"No such command: {args[0]!r}. {self._without_a_command(ctx, args)}")
        return super().resolve_command(ctx, args)

    def _without_a_command(self, ctx: click.Context, args: list[str]) -> str:
        hidden = {name for name, command in self.commands.items() if command.hidden}
        names = [name for name in self.list_commands(ctx) if name not in hidden]
        if meant := name_meant(args[0], names):
            return f"Did you mean `{ctx.command_path} {meant}`?"
        return f"The commands are {', '.join(names)}."

    def _without_a_near_option(self, ctx: click.Context) -> str:
        return f"Options go after the command, as in `{ctx.command_path} COMMAND --help`."

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        super().format_options(ctx, formatter)


def dressed(plain: click.Command) -> click.Command:
    for parameter in plain.params:
        _give_completion(parameter)
    params = [*plain.params, quiet_option()]
    parts: dict[str, Any] = {"callback": plain.callback, "params": params, "help": plain.help}
    if not isinstance(plain, click.Group):
        return Command(plain.name, epilog=plain.epilog, hidden=plain.hidden, **parts)
    commands = {name: dressed(command) for name, command in plain.commands.items()}
    return Group(plain.name, commands, plain.invoke_without_command, **parts)


def quiet_option() -> click.Option:
    def silence(ctx: click.Context, _: click.Parameter, quiet: bool) -> None:
        if quiet:  # the libraries' warnings too. Progress bars ask whether warnings are shown
            logging.disable(logging.WARNING)
            ctx.call_on_close(lambda: logging.disable(logging.NOTSET))

    help = "Print only results and errors."
    names = ["-q", "--quiet"]
    return click.Option(names, is_flag=True, expose_value=False, callback=silence, help=help)


# ── Completion. Click completes commands, options and choices, but not a name typed as text ───────


def _give_completion(parameter: click.Parameter) -> None:
    own: Any = parameter
    if parameter.name in ("model", "models", "name"):
        own.shell_complete = _model_names
    elif _may_be_a_file(parameter):
        own.shell_complete = lambda ctx, typed: [CompletionItem(typed, type="file")]


def _may_be_a_file(parameter: click.Parameter) -> bool:
    if isinstance(parameter.type, click.Choice):
        return False
    placeholders = "FILE", "PATH", "FOLDER", "MODEL", "LM", "SET"
    is_named_so = any(word in (parameter.metavar or "") for word in placeholders)
    return isinstance(parameter, click.Argument) or is_named_so


def _model_names(ctx: click.Context, typed: str) -> list[CompletionItem]:
    from harpynet.models.catalogue import CATALOGUE  # --help does without

    known = [one for one in CATALOGUE if one.name.startswith(typed)]
    if not known or (typed and Path(typed).is_dir()):
        return [CompletionItem(typed, type="dir")]
    return [CompletionItem(one.name, help=one.purpose) for one in known]
