"""The options that say where and how a batch's results are written."""

from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.options import OutputPath, together
from harpynet.language.hotwords import checked_hotwords
from harpynet.output.layout import DEFAULT_LAYOUT, Layout
from harpynet.output.writers import FORMATS
from harpynet.storage.file_watch import reserved_for_output


class _Formats(click.Choice):
    """One format, or several with commas between them."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        names = [name.strip().lower() for name in value.split(",") if name.strip()] or [value]
        one = super().convert
        return ",".join(dict.fromkeys(one("text" if n == "txt" else n, param, ctx) for n in names))


def _watch_inputs(ctx: click.Context, param: click.Parameter, beside: bool) -> bool:
    """As with -o, the files that are read are noted, so that none is written over."""
    if beside:
        ctx.with_resource(reserved_for_output(Path()))
    return beside


output_options = together(
    click.option(
        "-f",
        "--format",
        type=_Formats(FORMATS, case_sensitive=False),
        help="Or several, as in text,srt. Default: by the output's suffix, or else text "
        "(ctm for align).",
    ),
    click.option(
        "-o",
        "--output",
        type=OutputPath(),
        metavar="PATH",
        help="A file, or a FOLDER/ for a file for each input and format. Default: standard output.",
    ),
    click.option(
        "--beside",
        is_flag=True,
        callback=_watch_inputs,
        help="Write each input's files next to it.",
    ),
    click.option(
        "--overwrite", is_flag=True, help="Replace files that exist, in a FOLDER/ or with --beside."
    ),
    click.option("--skip-existing", is_flag=True, help="Skip each input that already has a file."),
    click.option(
        "--paragraphs", is_flag=True, help="Break text at long pauses, as in a folder's .txt files."
    ),
    click.option(
        "--line-length",
        metavar="N",
        type=click.IntRange(1, 1000),
        default=DEFAULT_LAYOUT.line_length,
        help=f"Characters in a line of subtitles. Default: {DEFAULT_LAYOUT.line_length}.",
    ),
    click.option(
        "--line-count",
        metavar="N",
        type=click.IntRange(1, 100),
        default=DEFAULT_LAYOUT.line_count,
        help=f"Lines in a subtitle. Default: {DEFAULT_LAYOUT.line_count}.",
    ),
)


PLACING_OPTIONS = ("beside", "overwrite", "skip_existing")


def take_layout(options: dict[str, Any]) -> Layout:
    """Removes from a command's options those that make the layout alone."""
    names = "line_length", "line_count", "paragraphs"
    layout = Layout(**{name: options.pop(name) for name in names if name in options})
    if "hotwords" in options:
        options["hotwords"] = checked_hotwords(options["hotwords"])  # a pipe is read only once
    return layout._replace(phrases=options.get("hotwords", ()))
