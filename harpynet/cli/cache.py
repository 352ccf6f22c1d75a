"""`harpynet cache`: says where the cache is and how large, and empties it."""

import collections
from pathlib import Path

import click

from harpynet.cli.shared.terminal import printable
from harpynet.storage.bundled import cache_folder
from harpynet.storage.cache import contents, delete, size_of
from harpynet.storage.files import writing

_KINDS = {
    "granite": "Granite, prepared for this machine",
    "network": "Compiled networks",
    "kernels": "The compiled decoder",
    "batches": "Unfinished batches, for --resume",
}


@click.group("cache", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Show where the cache is, and how large. It holds what is slow to make, and
    $HARPYNET_CACHE moves it.

    \b
    Examples:
      harpynet cache
      harpynet cache clear
    """
    if context.invoked_subcommand:
        return
    from huggingface_hub.constants import HF_HUB_CACHE

    sizes: collections.Counter[str] = collections.Counter()
    for kind, path in contents():
        sizes[_KINDS.get(kind, "Other tables")] += size_of(path)
    click.echo(printable(f"{cache_folder()}: {_megabytes(sizes.total())}"))
    for name, size in sizes.most_common():
        click.echo(f"{_megabytes(size):>12}  {name}")
    click.echo(printable(f"Downloaded models are apart, in {Path(HF_HUB_CACHE)}"))


@command.command()
def clear() -> None:
    """Empty the cache. Downloaded models stay.

    The next run is slow, and a batch that was interrupted can no longer be resumed.
    """
    freed = 0
    for _, path in contents():
        freed += size_of(path)
        with writing(path):
            delete(path)
    click.echo(printable(f"{cache_folder()}: freed {_megabytes(freed)}"))


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
