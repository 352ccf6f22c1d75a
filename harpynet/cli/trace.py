"""`harpynet trace`: the active-path table, frame by frame."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from harpynet.cli.shared.batches import report_result
from harpynet.cli.shared.options import (
    OutputPath,
    check_order,
    one_channel_option,
    recognition_options,
    stretch_options,
    track_option,
)
from harpynet.cli.shared.terminal import printable
from harpynet.output.formats import json_line
from harpynet.results.result import Result
from harpynet.storage.files import written_whole

if TYPE_CHECKING:
    from harpynet.evaluation.trace.trace import Trace

READABLE = 8  # paths of each fate, in text or on the page


@click.command("trace")
@click.argument("audio", metavar="AUDIO")
@click.option(
    "--json", "as_json", is_flag=True, help="Print a line for each frame, and then the result."
)
@click.option(
    "--html",
    type=OutputPath(),
    metavar="FILE",
    help="Write a page that steps through the frames, in place of the text.",
)
@click.option(
    "--paths",
    type=click.IntRange(0),
    metavar="N",
    help=f"Paths of each fate to list in a frame; 0 for all. Default: {READABLE}, or up to 100 "
    "with --json.",
)
@recognition_options("wake", "sensitivity", "prompt")
@stretch_options
@one_channel_option
@track_option
def command(
    audio: str,
    as_json: bool,
    html: Path | None,
    paths: int | None,
    start: float | None,
    end: float | None,
    channel: int | None,
    track: int | None,
    **options: Any,
) -> None:
    """Show the search's table of active paths in each frame of up to a minute of AUDIO: their
    words, phones and costs, and whether each was kept, dropped or recombined.

    \b
    Examples:
      harpynet trace order.wav --grammar coffee.jsgf --beam 40 | less
      harpynet trace talk.wav --start 12 --end 15 --html trace.html
    """
    from harpynet.evaluation.trace.trace import trace
    from harpynet.recognition.recognizer import Recognizer  # these load numba

    start = start or 0.0
    check_order(start, end)
    paths = READABLE if paths is None and not as_json else paths
    with written_whole(html) if html else contextlib.nullcontext() as page:
        recognizer = Recognizer(**options)
        traced = trace(
            recognizer, audio, channel=channel, track=track, start=start, end=end, paths=paths
        )
        if page:
            page.write(traced.to_html().encode())
    result = cast(Result, traced.result)
    report_result(result, {}, explain_silence=not as_json)
    if as_json:
        for frame in traced.frames:
            click.echo(json.dumps(frame.to_dict()))
        click.echo(json_line(result), nl=False)
    elif html:
        click.echo(printable(result.text))
    else:
        sys.stdout.writelines(f"{printable(line)}\n" for line in _lines(traced))


def _lines(traced: "Trace") -> Iterator[str]:
    from harpynet.search.inspect.table import pruning_text

    yield f"Searching with {pruning_text(traced.pruning)}. Costs are in nats."
    if traced.retry_note:
        yield traced.retry_note
    for line in traced.lines():
        if line.startswith("Frame"):
            yield ""
        yield line
    yield ""
    yield f"Result: {traced.result.text or '(no words)'}"
