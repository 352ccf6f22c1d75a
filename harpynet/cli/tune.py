"""`harpynet tune`: finds the best weights and the cheapest beam for a data set."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.batches import progress_bar
from harpynet.cli.shared.error_rates import echo_lines, normaliser_options
from harpynet.cli.shared.options import OutputPath, recognition_options, set_options


@click.command("tune")
@click.argument("data_set", metavar="SET")
@set_options
@click.option(
    "-o",
    "--output",
    type=OutputPath(),
    required=True,
    metavar="SETTINGS",
    help="The file to save them in.",
)
@click.option(
    "--loss",
    type=float,
    default=2.0,
    metavar="PERCENT",
    help="How many more errors a cheaper beam may make, per 100 of the best beam's. Default: 2.",
)
@click.option("--plot", type=OutputPath(), metavar="FILE", help="Also plot the beams, as SVG.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@normaliser_options
@recognition_options("wake", "sensitivity", "numerals", "nbest", "length_norm", "prompt")
def command(
    data_set: str,
    split: str | None,
    ref_column: str | None,
    output: Path,
    loss: float,
    plot: Path | None,
    as_json: bool,
    counting: dict[str, Any],
    **options: Any,
) -> None:
    """Find the LM weight, word penalty, beam and rejection threshold that suit a data SET, and
    save them for --settings. A setting that is given as a flag is held at that value.

    \b
    Example:
      harpynet tune data/dev --lm test.arpa -o tuned.json --plot beams.svg
    """
    from harpynet.evaluation.tune.tuning import tune  # these load numba
    from harpynet.recognition.recognizer import Recognizer

    with progress_bar(0) as advance:
        tuning = tune(
            data_set,
            Recognizer(**options),
            output=output,
            loss=loss,
            plot=plot,
            split=split,
            ref_column=ref_column,
            progress=advance,
            **counting,
        )
    if as_json:
        click.echo(json.dumps(tuning.to_dict()))
    else:
        echo_lines(f"{tuning}\n\nSaved. Use them with --settings {output}")
    if tuning.n_unread:
        sys.exit(1)
