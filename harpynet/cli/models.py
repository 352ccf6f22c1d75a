"""`harpynet models`: lists the models that have names, and fetches them."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harpynet.cli.shared.terminal import printable
from harpynet.errors import OptionError
from harpynet.models.catalogue import CATALOGUE
from harpynet.storage.files import writing

if TYPE_CHECKING:
    from harpynet.models.registry import Model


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
    # This loads numba, and --help should not.
    from harpynet.models.registry import load_model, save_copy

    if output:
        with writing(output):
            if output.exists() and any(output.iterdir()):
                raise OptionError(f"{output}: is not empty; name a new folder")
            load_model(name)
            output.mkdir(parents=True, exist_ok=True)
            save_copy(name, output)
    else:
        _fill_cache(load_model(name))
    click.echo(printable(f"Ready. Use it with --model {output or name}"))


@command.command(hidden=True)
@click.argument("folder", type=Path)
def rehearse(folder: Path) -> None:
    """Compile what a model will need, while another process downloads it to FOLDER."""
    from harpynet.models.registry import load_understudy

    _fill_cache(load_understudy(folder))


def _fill_cache(model: "Model") -> None:
    """Decoding anything at all compiles the kernels and the network."""
    import numpy as np

    from harpynet.recognition.recognizer import Recognizer

    Recognizer(model).transcribe(np.random.default_rng(0).normal(0, 0.01, 8000), 16000)
