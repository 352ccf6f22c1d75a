"""`harpynet models`: lists the models that have names, and fetches them."""

import importlib.util
from pathlib import Path

import click

from harpynet.cli.shared.terminal import printable
from harpynet.errors import OptionError
from harpynet.models.catalogue import CATALOGUE
from harpynet.storage.files import writing


@click.group("models", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """List the models that --model knows by name. With none, and no HARPYNET_MODEL, the job
    chooses.

    \b
    Examples:
      harpynet models
      harpynet models get granite
    """
    if context.invoked_subcommand:
        return
    has_extra = all(map(importlib.util.find_spec, ["torch", "transformers"]))
    for model in CATALOGUE:
        state = "on this machine" if model.is_here else "not downloaded yet"
        if model.needs_extra and not has_extra:
            state += "; needs the 'neural' extra"
        click.echo(f"{model.name}\n  {model.purpose}")
        click.echo(f"  {model.megabytes} MB, {state}. Licence: {model.licence}")


@command.command()
@click.argument("name")
@click.option(
    "-o", "--output", type=Path, metavar="FOLDER", help="Save a copy that needs no network."
)
def get(name: str, output: Path | None) -> None:
    """Fetch the model NAME and prepare it, so that its first use is quick.

    \b
    Example:
      harpynet models get granite -o offline-model
      harpynet transcribe --model offline-model talk.wav
    """
    import numpy as np

    from harpynet.models.registry import (
        load_model,  # these load numba, and --help should not
        save_copy,  # these load numba, and --help should not
    )
    from harpynet.recognition.recognizer import Recognizer

    if output:
        with writing(output):
            if output.exists() and any(output.iterdir()):
                raise OptionError(f"{output}: is not empty; name a new folder")
            load_model(name)
            output.mkdir(parents=True, exist_ok=True)
            save_copy(name, output)
    else:
        recognizer = Recognizer(name)
        # Decoding anything at all compiles the kernels and the network.
        recognizer.transcribe(np.random.default_rng(0).normal(0, 0.01, 8000), 16000)
    click.echo(printable(f"Ready. Use it with --model {output or name}"))
