"""What `train` and `adapt` share: their progress, and their report."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harpynet.cli.shared.options import Command
from harpynet.cli.shared.terminal import printable, shows_progress

if TYPE_CHECKING:
    from harpynet.training.job import Report

logger = logging.getLogger(__name__)

output_option = click.option(
    "-o", "--output", type=Path, metavar="MODEL", required=True, help="The folder to write."
)


def hybrid_options(command: Command) -> Command:
    help = "Where a hybrid trains: cpu or cuda."
    command = click.option("--device", metavar="NAME", default="cpu", help=help)(command)
    help = "A hybrid's training steps. Default: by the size of the set and the device."
    return click.option("--steps", type=click.IntRange(1), metavar="N", help=help)(command)


@contextlib.contextmanager
def showing_stages() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and elsewhere a line for each stage and each tenth of the work."""
    if not shows_progress():
        begun = set()

        def announce(stage: str, share: float) -> None:
            if (mark := (stage, int(10 * share))) not in begun:
                begun.add(mark)
                logger.info("%3.0f%% %s", 100 * share, stage)

        yield announce
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    with progress.Progress(
        "{task.description:<10}", *columns, console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)


def print_report(report: "Report", output: Path) -> None:
    """Exits with status 1 if an utterance could not be read. The model is written all the same."""
    for key, cause in report.unread.items():
        logger.error("%s", printable(f"left out {key}: {cause}"))
    for key, cause in report.unaligned.items():
        logger.warning("%s", printable(f"left out {key}: {cause}"))
    units, n_left_out = report.model.units, len(report.unread) + len(report.unaligned)
    click.echo(
        f"{output}: {len(units.phones)} phones, {units.n_columns:,} senones, "
        f"from {report.n_utterances:,} utterances"
        + (f"; {n_left_out:,} left out" if n_left_out else "")
    )
    if report.unread:
        sys.exit(1)
