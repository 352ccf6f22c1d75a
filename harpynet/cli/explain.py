"""`harpynet explain`: finds the cause of each error on a data set."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.batches import progress_bar
from harpynet.cli.shared.error_rates import common_ids_option, echo_lines, normaliser_options
from harpynet.cli.shared.options import OutputPath, recognition_options, set_options
from harpynet.errors import OptionError
from harpynet.evaluation.wer.measures import read_test_set


@click.command("explain")
@click.argument("data_set", metavar="SET")
@set_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--html", type=OutputPath(), metavar="FILE", help="Also write a page, with audio and plots."
)
@click.option(
    "--pictures",
    type=click.IntRange(0),
    metavar="N",
    help="The worst utterances that get audio and plots on the page. Default: 12.",
)
@click.option(
    "--worst",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="Wrong utterances to print. Default: 10.",
)
@normaliser_options
@common_ids_option
@recognition_options("wake", "sensitivity", "numerals", "nbest")
def command(
    data_set: str,
    split: str | None,
    ref_column: str | None,
    as_json: bool,
    html: Path | None,
    pictures: int | None,
    worst: int,
    counting: dict[str, Any],
    **options: Any,
) -> None:
    """Decode a data SET, and find the cause of each error: search, model, vocabulary, grammar
    or rejected.

    \b
    Example:
      harpynet explain data/test --lm test.arpa --html errors.html
    """
    from harpynet.evaluation.explain.analysis import explain  # these load numba
    from harpynet.recognition.recognizer import Recognizer

    if pictures is not None and not html:
        raise OptionError("--pictures is for the page; give --html too")
    utterances = read_test_set(data_set, split, ref_column)
    with progress_bar(len(utterances)) as advance:
        analysis = explain(
            utterances,
            Recognizer(**options),
            html=html,
            pictures=pictures,
            progress=advance,
            **counting,
        )
    echo_lines(json.dumps(analysis.to_dict()) if as_json else analysis.report(worst))
    if analysis.explanation.n_unread:
        sys.exit(1)
