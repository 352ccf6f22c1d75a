"""`harpynet listen`: live recognition."""

import contextlib
import dataclasses
import itertools
import json
import logging
import shutil
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click

from harpynet.cli.shared.batches import phrases_sought
from harpynet.cli.shared.options import (
    keyword_options,
    recognition_options,
    track_option,
    with_keywords,
)
from harpynet.cli.shared.terminal import printable, shows_progress
from harpynet.errors import OptionError
from harpynet.output.writers import open_output
from harpynet.results.joining import MISSED
from harpynet.results.result import Result

SURE_SECONDS = 1.0  # of audio that a warning must last for, since the first guess may be wrong
CLEAR_LINE = "\r\x1b[K"

logger = logging.getLogger(__name__)


@click.command("listen")
@click.argument("source", metavar="[FILE]", required=False)
@click.option("-f", "--format", type=click.Choice(["text", "json"]), default="text")
@click.option("--rate", default=16000, show_default=True, help="Samples a second, in a pipe.")
@click.option("--input", "microphone", metavar="NAME", help="The microphone's name or number.")
@click.option("--partial", is_flag=True, help='With -f json, also print {"partial": words} lines.')
@keyword_options
@recognition_options("adapt")
@track_option
def command(
    source: str | None,
    format: str,
    rate: int,
    microphone: str | None,
    partial: bool,
    track: int | None,
    **options: Any,
) -> None:
    """Recognise live speech, and print each utterance as it ends. Ctrl-C stops.

    It listens to the microphone or, if something is piped in, to raw 16-bit little-endian mono
    samples on standard input. A FILE is played to it, as fast as it can take it. On a terminal,
    words show while they are being spoken.

    \b
    Examples:
      harpynet listen
      harpynet listen --grammar commands.txt --wake "hey computer"
      harpynet listen --keyword "smart mirror" --keyword jarvis
      arecord -t raw -f S16_LE -r 16000 | harpynet listen -f json
    """
    from harpynet.audio import live_input
    from harpynet.audio.recording import open_recording
    from harpynet.recognition.recognizer import Recognizer

    if partial and format != "json":
        raise OptionError("--partial goes with -f json")
    if source and microphone:
        raise OptionError("--input names a microphone; give that or a file, and not both")
    if track and source in (None, "-"):
        raise OptionError("--track chooses among a FILE's sound tracks; name the file")
    options, recording = with_keywords(options), None
    chunks: Iterator[Any]
    if source and source != "-":
        recording = open_recording(source, rate, track=track)
        recording = click.get_current_context().with_resource(recording)
        chunks = live_input.played_chunks(recording)
    elif source or (not microphone and live_input.is_piped()):
        chunks = live_input.watched_for_muting(live_input.piped_chunks(rate), rate)
    else:
        chunks = live_input.watched_for_muting(live_input.microphone_chunks(rate, microphone), rate)
    recognizer = Recognizer(**options)
    stream = recognizer.stream(rate)
    # The search for a command's partial words also finds its end sooner.
    stream.partials = partial or sys.stderr.isatty() or not recognizer.parts.pipeline.dictates
    numbers, shown = itertools.count(1), ""
    warnings, heard = _Warnings(), False

    def publish(utterances: tuple[Result, ...]) -> None:
        nonlocal heard
        if utterances:
            heard = True
            _show("")
        for utterance in utterances:
            if utterance.words or format == "json":
                output.write(dataclasses.replace(utterance, id=str(next(numbers))))
            else:
                logger.info("no match")

    with open_output(format, None, [], bare=True) as output:
        with contextlib.suppress(KeyboardInterrupt):
            for chunk in chunks:
                with _uninterrupted():
                    result = stream.feed(chunk)
                    publish(stream.take_utterances())
                    warnings.tell(result, SURE_SECONDS)
                if result.utterances:
                    shown = ""
                elif result.text != shown:
                    _show(shown := result.text)
                    if partial:
                        click.echo(json.dumps({"partial": shown}))
        result = stream.finish()
        if recording:
            result = dataclasses.replace(result, warnings=(*result.warnings, *recording.warnings))
        publish(result.utterances)
        _show("")
        warnings.tell(result, 0)
        if not heard:
            sought = phrases_sought(options) or "speech"
            logger.info("no %s was found in %.1f s of audio", sought, result.duration)


class _Warnings:
    """Prints each kind of warning once, though the figure in its brackets keeps changing."""

    def __init__(self) -> None:
        self._since: dict[str, float] = {}
        self._told: set[str] = set()

    def tell(self, result: Result, least_seconds: float) -> None:
        kinds = {warning.partition("(")[0]: warning for warning in result.warnings}
        self._since = {kind: self._since.get(kind, result.duration) for kind in kinds}
        for kind, warning in kinds.items():
            has_lasted = result.duration - self._since[kind] >= least_seconds
            if kind not in self._told and (has_lasted or kind.startswith(MISSED)):
                self._told.add(kind)
                logger.warning("%s", warning)


def _show(words: str) -> None:
    if shows_progress():
        tail = printable(words)[1 - shutil.get_terminal_size().columns :]
        click.echo(CLEAR_LINE + tail, nl=False, err=True)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back, so that the stream is whole when it is asked for its last words."""
    caught = []
    usual = signal.signal(signal.SIGINT, lambda *_: caught.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if caught:
        raise KeyboardInterrupt
