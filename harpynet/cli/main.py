"""The `harpynet` command: finds the subcommand, and turns errors into one line and a status."""

import errno
import gc
import importlib
import io
import logging
import os
import shlex
import signal
import sys
from typing import Any

import click
from click.shell_completion import CompletionItem

from harpynet.cli.shared.command import Group, dressed, quiet_option
from harpynet.errors import HarpynetError, OptionError, shortened

# Summaries stand here so that --help imports no command, and a command imports no other.
_GROUPS = {
    "Recognise speech": {
        "transcribe": "Turn recordings into text or subtitles.",
        "listen": "Recognise live speech.",
        "align": "Find the times of the words of a known text.",
        "spot": "Find phrases in any speech.",
        "serve": "Serve recognition over HTTP, a WebSocket and Wyoming.",
    },
    "Measure and improve": {
        "evaluate": "Decode a data set and measure its word error rate.",
        "score": "Measure the word error rate of transcript files.",
        "explain": "Find the cause of each error on a data set.",
        "tune": "Find the best weights and the cheapest beam for a data set.",
    },
    "Say what to expect": {
        "grammar": "Check, test, sample or draw a grammar.",
        "lexicon": "Show how words are pronounced.",
        "lm": "Build and measure n-gram language models.",
        "compile": "Compile a recognition network to a file.",
    },
    "Models": {
        "models": "List the models that have names, or fetch one.",
        "train": "Train an acoustic model from transcribed speech.",
        "adapt": "Adapt an acoustic model to a voice or a microphone.",
    },
    "Look inside": {
        "trace": "Show the search's paths, frame by frame.",
        "features": "Write features or log-likelihoods as a Kaldi archive.",
        "cache": "Show where the cache is and how large, or empty it.",
    },
}
COMMANDS = {name: summary for group in _GROUPS.values() for name, summary in group.items()}


class _Commands(Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return dressed(importlib.import_module(f"harpynet.cli.{cmd_name}").command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, group in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in group.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Click's own would import each command for its summary."""
        names = (name for name in COMMANDS if name.startswith(incomplete))
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [*(CompletionItem(name, help=COMMANDS[name]) for name in names), *options]

    def _without_a_command(self, ctx: click.Context, args: list[str]) -> str:
        typed = args[0]
        if typed == "help":
            return f"Did you mean `{shlex.join(['harpynet', *args[1:], '--help'])}`?"
        if typed == "-" or "." in typed or "/" in typed or os.path.exists(typed):  # noqa: PTH110
            return f"Did you mean `{shortened(shlex.join(['harpynet', 'transcribe', *args]))}`?"
        return super()._without_a_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        # Work is shared out by -j alone. BLAS reads this as numpy loads, which is yet to happen.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().invoke(ctx)
        except HarpynetError as error:
            logging.getLogger("harpynet").error("%s", error)
            ctx.exit(2 if isinstance(error, OptionError) else 1)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            logging.getLogger("harpynet").error("%s", _described(error))
            ctx.exit(1)
        except KeyboardInterrupt:
            logging.getLogger("harpynet").info("interrupted")
            ctx.exit(130)


class _Messages(logging.Handler):
    """Prints the library's notices, warnings and errors on standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        kind = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        # By name, since a progress bar stands in for it to keep messages above itself.
        click.echo(f"harpynet: {kind}{shortened(record.getMessage())}", file=sys.stderr)


@click.group(
    "harpynet",
    cls=_Commands,
    params=[quiet_option()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="harpynet")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Speech recognition with one network and one beam search.

    \b
    Begin with `harpynet transcribe talk.wav`. Each command has its own --help.
    """
    logger, messages = logging.getLogger("harpynet"), _Messages()
    logger.setLevel(logging.INFO)
    logger.addHandler(messages)
    ctx.call_on_close(lambda: logger.removeHandler(messages))


def _described(error: OSError) -> str:
    """Files have their own messages, so an error with no name is that of standard output."""
    if error.filename or error.errno not in (errno.EBADF, errno.ENOSPC):
        return str(error)
    return f"standard output: cannot be written ({error.strerror}); send it somewhere else"


class _ClosedOutput(io.TextIOBase):
    def write(self, text: str) -> int:
        raise OSError(errno.EBADF, "it is closed")


def _replace_closed_streams() -> None:
    """Python makes them None. Their numbers are taken too, or a library's remarks could land in
    whichever file was opened next."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            stand_in = os.fdopen(descriptor, mode, errors="backslashreplace", closefd=False)
            setattr(sys, name, _ClosedOutput() if name == "stdout" else stand_in)


def run() -> None:
    """The process's entry point."""
    _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidies up, as Ctrl-C does
    # Imports make many objects and little garbage. Looking for it takes a fifth of a short run.
    gc.set_threshold(20_000)
    try:
        main(prog_name="harpynet")
    except OSError as error:  # in printing --help or --version
        sys.exit(f"harpynet: error: {_described(error)}")
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # it was reported, and Python would report it again as it exits
            sys.stdout = _ClosedOutput()
        gc.freeze()
