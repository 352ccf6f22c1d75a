"""What a terminal shows while a batch runs: the latest words, above a bar."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from harpynet.batch.watcher import Unfinished
from harpynet.cli.shared.terminal import printable, shows_progress
from harpynet.corpus.utterance import Utterance
from harpynet.output.documents import text_paragraph, wants_paragraphs
from harpynet.output.layout import DEFAULT_LAYOUT
from harpynet.output.paragraphs import Paragraph, paragraphs
from harpynet.output.writers import Output
from harpynet.results.result import Result

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

MOST_MEASURED = 200  # inputs. Among more, each counts for as much as any other
SHORTEST_SHOWN = 10.0  # seconds. The words of a batch's shorter clips would only flicker
SHOWN_LINES = 8


class Display(Unfinished):
    """It draws only on a terminal, and leaves nothing there. But if the text of one recording is
    bound for that terminal, each paragraph goes to its `output` as soon as it is complete."""

    def __init__(self, inputs: Sequence[Utterance], output: Output | None = None) -> None:
        super().__init__()
        self._inputs, self._output = inputs, output
        self._live: Live | None = None
        self._lengths: dict[str, float] = {}  # seconds to decode, by id, as they become known
        self._seconds: dict[str, float] = {}  # of each, that are done
        self._done: set[str] = set()
        self._shown_id: str | None = None
        self._shown: list[Paragraph] = []

    def __enter__(self) -> Self:
        if shows_progress():
            self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()
        self._live = None

    @contextlib.contextmanager
    def cleared(self) -> Iterator[None]:
        """For writing to standard output, which may be the same terminal."""
        live = self._live if sys.stdout.isatty() else None
        if live:
            live.stop()
        yield
        if live:
            self._draw_from_here()  # the old one would erase as many lines as it last drew

    def advanced(self, one: Utterance, seconds: float) -> None:
        with self._lock:
            self._seconds[one.id] = self._seconds.get(one.id, 0.0) + seconds

    def finished(self, one: Utterance) -> None:
        super().finished(one)
        with self._lock:
            self._done.add(one.id)
            if self._shown_id == one.id:
                self._shown_id, self._shown = None, []

    def heard(self, one: Utterance, utterance: Result) -> None:
        super().heard(one, utterance)
        if not self._live or not utterance.words:
            return
        seconds = utterance.start + utterance.duration - one.start
        with self._lock:
            if self._shown_id is None and (len(self._inputs) == 1 or seconds > SHORTEST_SHOWN):
                self._shown_id = one.id
            if self._shown_id != one.id:
                return
            words = *(word for part in self._shown for word in part.words), *utterance.words
            *complete, last = self._shown = paragraphs(Result(words=words))
            if self._output and not wants_paragraphs(Result(duration=seconds), self._output.layout):
                return  # it may yet be a short recording, which has one line
            self._shown = [last] if self._output else self._shown[-SHOWN_LINES:]
        if self._output and complete:
            with self.cleared():
                self._output.write_ahead(complete)

    def _start(self) -> None:
        from rich import progress
        from rich.console import Console

        counter = ["{task.fields[n_done]}/" + str(len(self._inputs))] if self._inputs[1:] else []
        self._bar = progress.Progress(
            progress.BarColumn(30),
            progress.TaskProgressColumn(),
            *counter,
            "{task.fields[minutes]:.1f} min of audio",
            "{task.fields[left]}",
            speed_estimate_period=60,
        )
        self._task = self._bar.add_task("", total=None)
        self._console = Console(stderr=True, soft_wrap=True)
        self._draw_from_here()
        if len(self._inputs) <= MOST_MEASURED:
            threading.Thread(target=self._measure, daemon=True).start()

    def _draw_from_here(self) -> None:
        from rich.live import Live

        self._live = Live(
            console=self._console, transient=True, redirect_stdout=False, get_renderable=self._drawn
        )
        self._live.start(refresh=True)

    def _measure(self) -> None:
        for one in self._inputs:
            if self._live and (length := _length(one)) is not None:
                self._lengths[one.id] = length

    def _drawn(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        with self._lock:
            share, n_done, seconds = self._share(), len(self._done), sum(self._seconds.values())
            shown = self._shown
        if share is not None:
            self._bar.update(self._task, total=1000, completed=1000 * share)
        left = _time_left(self._bar.tasks[0].time_remaining)
        self._bar.update(self._task, n_done=n_done, minutes=seconds / 60, left=left)
        layout = self._output.layout if self._output else DEFAULT_LAYOUT
        text = "\n\n".join(printable(text_paragraph(one, layout)) for one in shown)
        lines = list(Text(text).wrap(self._console, self._console.width)) if text else []
        room = max(1, min(SHOWN_LINES, self._console.height - 3))
        return Group(*lines[-room:], self._bar)

    def _share(self) -> float | None:
        """None for one recording whose length is not known, such as a pipe's."""
        count, lengths = len(self._inputs), self._lengths
        if len(lengths) < count or not any(lengths.values()):
            return len(self._done) / count if count > 1 else None
        done = sum(
            length if key in self._done else min(self._seconds.get(key, 0.0), length)
            for key, length in lengths.items()
        )
        return done / sum(lengths.values())


def _length(one: Utterance) -> float | None:
    from harpynet.audio.recording import stated_size  # --help does without its libraries

    if one.problem:
        return 0.0
    if one.cell or one.offset is not None or not (size := stated_size(one.path)):
        return None
    seconds, channels = size
    end = seconds if one.end is None else min(one.end, seconds)
    return max(0.0, end - one.start) * (channels if one.each_channel else 1)


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02} left"
