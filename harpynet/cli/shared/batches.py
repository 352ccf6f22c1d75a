"""Running a batch from the shell: its progress bar, its messages, its output and exit status."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harpynet.batch.watcher import Unfinished
from harpynet.cli.shared.display import Display
from harpynet.cli.shared.options import OutputPath, together, within
from harpynet.cli.shared.sections import section
from harpynet.cli.shared.terminal import printable, shows_progress
from harpynet.corpus.utterance import Utterance, on_channel, some_of
from harpynet.errors import OptionError
from harpynet.language.hotwords import checked_hotwords
from harpynet.output.file_names import FileEach, refuse_taken, stems_beside, stems_in
from harpynet.output.formats import slf_document
from harpynet.output.layout import DEFAULT_LAYOUT, Layout
from harpynet.output.partial import is_partial
from harpynet.output.writers import FORMATS, Output, ctm_writer, open_outputs
from harpynet.results.result import Result
from harpynet.storage.file_watch import reserved_for_output
from harpynet.text.documents import timestamp

if TYPE_CHECKING:
    from harpynet.batch.operations import Operation
    from harpynet.recognition.recognizer import Recognizer

logger = logging.getLogger(__name__)

# ── Where and how results are written ─────────────────────────────────────────────────────────────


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


_file_options = section(
    "output",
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
)
_paragraph_options = section(
    "output",
    click.option(
        "--paragraphs/--no-paragraphs",
        default=None,
        help="Break a recording's text into paragraphs. Default: if it is over a minute long.",
    ),
    click.option("--timestamps", is_flag=True, help="Start each paragraph with its time."),
)
_subtitle_options = section(
    "output",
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
output_options = together(_file_options, _paragraph_options, _subtitle_options)
hit_output_options = together(_file_options, _subtitle_options)

PLACING_OPTIONS = ("beside", "overwrite", "skip_existing")


def take_layout(options: dict[str, Any]) -> Layout:
    """Removes from a command's options those that make the layout alone."""
    names = "line_length", "line_count", "paragraphs", "timestamps", "lists_hits"
    layout = Layout(**{name: options.pop(name) for name in names if name in options})
    if "hotwords" in options:
        options["hotwords"] = checked_hotwords(options["hotwords"])  # a pipe is read only once
    return layout._replace(phrases=options.get("hotwords", ()))


# ── Running the batch ─────────────────────────────────────────────────────────────────────────────

REPEATS = 3  # of one warning, before the rest are only counted
_BATCH_OPTIONS = ("channel", "track", "scheduler", "resume")
_IF_TAKEN = "give --overwrite to replace what is there, or --skip-existing to keep it"


def is_one_file(inputs: Sequence[str], utterances: Sequence[Utterance]) -> bool:
    is_alone = len(inputs) == len(utterances) == 1 and not utterances[0].cell
    return is_alone and Path(utterances[0].path) == Path(inputs[0])


def write_batch(
    operation: "Operation",
    utterances: Sequence[Utterance],
    format: str | None,
    output: Path | None,
    bare: bool,
    options: dict[str, Any],
) -> None:
    """Exits with status 1 if any input was bad."""
    options = dict(options)
    utterances = within(utterances, options.pop("start", None) or 0.0, options.pop("end", None))
    beside, overwrite, skip_existing = (options.pop(name) for name in PLACING_OPTIONS)
    if beside and output:
        raise OptionError("--beside and -o both say where to write; give one of them")
    if overwrite and skip_existing:
        raise OptionError("--overwrite and --skip-existing are opposites; give one of them")
    if options.get("lattices") and options["channel"] == "each":
        raise OptionError("a lattice is of one channel; give --channel its number")
    if skip_existing and output and output.is_file() and not is_partial(output):
        logger.info("%s", printable(f"{output}: already exists, so nothing was decoded"))
        return

    ids, lattices, failed = [utterance.id for utterance in utterances], None, False
    if folder := options.get("lattices"):
        lattices = FileEach(stems_in(folder, ids), ".slf", overwrite)
    options["lattices"] = bool(folder)
    layout, destination = take_layout(options), stems_beside(utterances) if beside else output
    with contextlib.ExitStack() as stack:
        outputs = stack.enter_context(
            open_outputs(format, destination, ids, bare, layout, overwrite)
        )
        utterances = on_channel(options["channel"], options["track"], utterances)
        writers: list[Callable[[Result], None]] = [
            stack.enter_context(ctm_writer(one, utterances)) if one.format == "ctm" else one.write
            for one in outputs
        ]
        files = [*filter(None, [*(one.files for one in outputs), lattices])]
        recognizer, new = None, ids
        if options["resume"] and files:  # what the interrupted run wrote is no obstacle
            from harpynet.batch.run import unfinished  # it loads numba

            recognizer = recognizer_for(options, utterances, operation)
            new = unfinished(recognizer, utterances, operation)
        if skip_existing:
            skipped = _skipped(files, new)
            utterances = [one for one in utterances if one.id not in skipped]
        for each in files:
            each.prepare(one.id for one in utterances)
        if not (overwrite or skip_existing):
            refuse_taken(files, new, _IF_TAKEN)
        if not utterances:
            return

        formats = {one.format for one in outputs}
        recognizer = recognizer or recognizer_for(options, utterances, operation)
        display = Display(utterances, _read_as_decoded(outputs[0], options))
        explain = formats != {"json"}
        results = reported_batch(operation, utterances, options, explain, recognizer, display)
        if (options.get("nbest") or 1) > 1 and "json" not in formats:
            logger.warning("alternatives are written only with -f json")
        if "rttm" in formats and "speakers" in options and not _has_speakers(options):
            logger.warning("rttm names no speakers without --speakers or --channel each")
        keeping_parts = _keeping_parts(outputs, display, recognizer, len(utterances))
        with keeping_parts, contextlib.closing(results):
            for result in results:
                with display.cleared() if outputs[0].is_printed else contextlib.nullcontext():
                    for write in writers:
                        write(result)
                if lattices and result.words:
                    lattices(result.id, slf_document(result).encode(errors="backslashreplace"))
                failed |= result.status == "error"
    if failed:
        sys.exit(1)


def _skipped(files: Sequence[FileEach], ids: Sequence[str]) -> set[str]:
    """The ids that have any of their files already."""
    skipped = [key for key in ids if any(one.is_taken(key) for one in files)]
    if skipped:
        logger.info("skipped the inputs that have a file already: %s", some_of(skipped))
    if lacking := [str(one.paths[key]) for key in skipped for one in files if one.lacks(key)]:
        logger.info("so these are not written: %s", some_of(lacking))
    return set(skipped)


def _read_as_decoded(output: Output, options: Mapping[str, Any]) -> Output | None:
    """The output, if it is text for a terminal, and no word waits for the end to get a speaker."""
    is_read = output.is_printed and output.format == "text" and output.bare and sys.stdout.isatty()
    return output if is_read and not _has_speakers(options) else None


def _has_speakers(options: Mapping[str, Any]) -> bool:
    return bool(options["channel"] == "each" or options.get("speakers") or options.get("speaker"))


@contextlib.contextmanager
def _keeping_parts(
    outputs: Sequence[Output], watched: Unfinished, recognizer: "Recognizer", n_inputs: int
) -> Iterator[None]:
    """After Ctrl-C, writes what was decoded of the unfinished recordings, and says how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        parts = [recognizer.parts.pipeline.closed(part) for part in watched.results()]
        if paths := [str(path) for output in outputs for path in output.write_partial(parts)]:
            logger.info("%s", printable(f"the part that was decoded is in {some_of(paths)}"))
        if n_inputs > 1:
            logger.info("the output lacks the unfinished inputs; --resume adds them")
        elif parts and Path(parts[0].path or "").is_file():
            stop = timestamp(parts[0].start + parts[0].duration).strip("[]")
            logger.info("to go on from %s, give the same command with --resume", stop)
        raise


def recognizer_for(
    options: dict[str, Any], utterances: Sequence[Utterance], operation: "Operation"
) -> "Recognizer":
    """From a command's options, less those that concern only the batch. Its model is loaded."""
    from harpynet.batch.run import for_batch  # these load numba
    from harpynet.recognition.recognizer import Recognizer

    recognizer = Recognizer(**{k: v for k, v in options.items() if k not in _BATCH_OPTIONS})
    return for_batch(recognizer, utterances, operation)


def reported_batch(
    operation: "Operation",
    utterances: Sequence[Utterance],
    options: dict[str, Any],
    explain_silence: bool,
    recognizer: "Recognizer | None" = None,
    display: Display | None = None,
) -> Any:
    """A generator of the results, which reports their errors and warnings as they pass."""
    from harpynet.batch.run import run_batch  # it loads numba, which --help should not

    options = dict(options)
    channel, track, scheduler, resume = (options.pop(name) for name in _BATCH_OPTIONS)
    utterances = on_channel(channel, track, utterances)
    recognizer = recognizer or recognizer_for(options, utterances, operation)
    seen: dict[str, int] = {}
    with display or Display(utterances) as display:
        results = run_batch(
            recognizer, utterances, operation, scheduler=scheduler, resume=resume, watcher=display
        )
        with contextlib.closing(results):  # type: ignore[type-var]
            for one, result in zip(utterances, results, strict=True):
                report_result(result, seen, explain_silence, phrases_sought(options))
                display.finished(one)  # also if a cluster or an earlier run did it
                yield result
    for warning, count in seen.items():
        if count > REPEATS:
            logger.warning("%d more: %s", count - REPEATS, printable(warning))


def phrases_sought(options: Mapping[str, Any]) -> str:
    """What to call the phrases that are spotted, if any are."""
    return "keyword" if options.get("keywords") else "wake phrase" if options.get("wake") else ""


def _advice(result: Result, sought: str) -> str:
    """On how to get words where there were none."""
    if result.status == "no-speech":
        return ""
    if sought and not result.hits:
        return " (a higher --sensitivity misses less)"
    is_forcible = not sought and (result.confidence or 0) < 0.5
    return " (--min-confidence 0 forces a match)" if is_forcible else ""


def report_result(
    result: Result, seen: dict[str, int], explain_silence: bool, sought: str = ""
) -> None:
    if result.message:
        logger.error("%s", printable(result.message))
    notes = list(result.warnings)
    if explain_silence and result.reason:
        notes.append(result.reason[0].lower() + result.reason[1:-1] + _advice(result, sought))
    elif explain_silence and (rejected := [u.start for u in result.utterances if not u.words]):
        places = some_of([f"{start:.1f} s" for start in rejected], show=str)
        notes.append(f"left out sounds that do not match the grammar, at {places}")
    for note in notes:
        seen[note] = seen.get(note, 0) + 1
        if seen[note] <= REPEATS:
            logger.warning("%s", printable(f"{result.path}: {note}"))


@contextlib.contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int, float], None]]:
    """Gives a function that takes items and seconds of audio done. It draws only on a terminal."""
    if not shows_progress():
        yield lambda items, seconds: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[minutes]:.1f} min of audio"),
        progress.TimeElapsedColumn(),
    )
    bar = progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )
    with bar:
        task = bar.add_task("", total=total if total > 1 else None, minutes=0.0)

        def advance(items: int, seconds: float) -> None:
            bar.update(task, advance=items, minutes=bar.tasks[0].fields["minutes"] + seconds / 60)

        yield advance
