"""`harpynet tune`: finds the best weights and the cheapest beam for a data set."""

import contextlib
import json
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harpynet.cli.shared.batches import progress_bar
from harpynet.cli.shared.error_rates import (
    Scoring,
    as_json,
    normaliser_options,
    provenance,
)
from harpynet.cli.shared.options import OutputPath, recognition_options, set_options
from harpynet.cli.shared.terminal import printable
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.wer.measures import has_markup, read_test_set
from harpynet.storage.files import written_whole

if TYPE_CHECKING:
    from harpynet.evaluation.tune.tuning import Tuning

BAR = 24  # characters
FEW_ERRORS = 50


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
@click.option("--json", "wants_json", is_flag=True, help="Print one JSON object.")
@normaliser_options
@recognition_options("wake", "sensitivity", "numerals", "length_norm", "prompt")
def command(
    data_set: str,
    split: str | None,
    ref_column: str | None,
    output: Path,
    loss: float,
    plot: Path | None,
    wants_json: bool,
    scoring: Scoring,
    **options: Any,
) -> None:
    """Find the LM weight, word penalty, beam and rejection threshold that suit a data SET, and
    save them for --settings. A setting that is given as a flag is held at that value.

    \b
    Example:
      harpynet tune data/dev --lm test.arpa -o tuned.json --plot beams.svg
    """
    if not 0 <= loss <= 1000:
        raise OptionError(f"--loss must be from 0 to 1000 per cent, not {loss}")
    if plot and (plot.suffix.lower() != ".svg" or plot == output):
        raise OptionError(f"{plot}: the plot is an SVG file of its own; give it a name.svg")
    if output.is_dir() or not output.parent.is_dir():  # found now, and not after the work
        raise InputError(f"{output}: cannot be written; name a file in a folder that exists")
    from harpynet.evaluation.tune.tuning import (
        beam_plot,
        tune_set,  # these load numba
    )
    from harpynet.recognition.options import write_settings
    from harpynet.recognition.recognizer import Recognizer

    utterances, recognizer = read_test_set(data_set, split, ref_column), Recognizer(**options)
    held = [name for name, value in options.items() if value is not None]
    with written_whole(plot) if plot else contextlib.nullcontext() as picture:
        with progress_bar(0) as advance:
            tuning = tune_set(
                recognizer,
                utterances,
                loss=loss / 100,
                held=held,
                normaliser=scoring.normaliser,
                progress=advance,
            )
        if wants_json:
            record = provenance(recognizer, options) | scoring.to_dict(has_markup(utterances))
            record |= {"settings": tuning.after, "notes": list(_notes(tuning, held))}
            click.echo(json.dumps(as_json(tuning.to_dict() | record)))
        else:
            click.echo("\n".join(map(printable, [*_beams(tuning), "", *_changes(tuning)])))
        write_settings(tuning.after, output, recognizer.parts.model_name)
        if picture:
            picture.write(beam_plot(tuning))
    scoring.advise(tuning.transcripts)
    saved = f"Saved. Use them with --settings {output}"
    for note in () if wants_json else (*_notes(tuning, held), saved):
        click.echo("\n" + "\n".join(map(printable, textwrap.wrap(note, 100))))
    if tuning.n_unread:
        sys.exit(1)


def _beams(tuning: "Tuning") -> Iterator[str]:
    row = "{:>7} {:>10} {:>12} {:>14} {:>10}  {}".format
    longest = max(1e-9, *(point.seconds for point in tuning.points))
    yield row("Beam", "Max-active", tuning.measure, "Search errors", "Search s", "").rstrip()
    for point in tuning.points:
        settings, rate, search_errors, seconds = point
        bar = "#" * round(BAR * seconds / longest) + " <- chosen" * (point is tuning.chosen)
        cells = f"{settings.beam:g}", settings.max_active, f"{rate:.2%}", search_errors
        yield row(*cells, f"{seconds:.2f}", bar).rstrip()


def _changes(tuning: "Tuning") -> Iterator[str]:
    row = "{:<16}{:>9}{:>9}".format
    yield row("", "Before", "After")
    for name, value in tuning.after.items():
        yield row(name.replace("_", "-"), f"{tuning.before[name]:g}", f"{value:g}")
    yield row(tuning.measure, *map("{:.2%}".format, tuning.rates))


def _notes(tuning: "Tuning", held: list[str]) -> Iterator[str]:
    before, after = tuning.rates
    if tuning.n_foreign:
        yield (
            f"Utterances from outside the grammar: {tuning.n_foreign:,}. "
            "Each counts as wholly wrong unless it is rejected."
        )
    elif "min_confidence" in tuning.after and "min_confidence" not in held:
        yield (
            "min-confidence was left alone, since the set has nothing that should be rejected. "
            "To tune it, add speech from outside the grammar."
        )
    if after != before and tuning.p_value >= 0.05:
        yield f"The change in errors could be chance (paired test, p = {tuning.p_value:.2f})."
    if after * tuning.size < FEW_ERRORS:
        yield (
            "The set has too few errors to show a small loss, so this beam may be too narrow for "
            "other speech. Check it on a second set, or hold it with --beam and --max-active."
        )
