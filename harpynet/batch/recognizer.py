"""The public Recognizer. Batches are built on the one in recognition/, and here are added to it."""

import contextlib
import os
from collections.abc import Callable, Iterable
from typing import Any

from harpynet.batch.run import run_batch
from harpynet.corpus.sets import gather_inputs
from harpynet.corpus.utterance import Utterance, on_channel
from harpynet.errors import OptionError
from harpynet.recognition import recognizer
from harpynet.results.notebook import html_table
from harpynet.results.result import Channel, Progress, Result
from harpynet.storage.files import PathLike


class Results(list[Result]):
    """A batch's results: a list, which a notebook shows as a table."""

    def _repr_html_(self) -> str:
        rows = (
            (r.id, r.status, f"{r.duration:.1f}", r.text or r.message or r.reason) for r in self
        )
        return html_table(("Id", "Status", "Seconds", "Text"), rows, len(self))


class Recognizer(recognizer.Recognizer):
    __doc__ = recognizer.Recognizer.__doc__

    def transcribe_all(
        self,
        inputs: PathLike | Iterable[PathLike | Utterance],
        *,
        split: str | None = None,
        channel: Channel = None,
        track: int | None = None,
        scheduler: str | None = None,
        resume: bool = False,
        progress: Progress | None = None,
        on_result: Callable[[Result], object] | None = None,
    ) -> Results:
        """Recognise files, folders and data sets on every core, as `harpynet transcribe` does.

        The results are in the inputs' order, and `on_result` is given each as soon as it is ready.
        A bad input gives a result with the status "error", and the others are still done.
        `scheduler` is the address of a Dask cluster.
        """
        is_one = isinstance(inputs, str | os.PathLike) or not isinstance(inputs, Iterable)
        listed: list[Any] = [inputs] if is_one else list(inputs)  # type: ignore[arg-type]
        if not all(isinstance(one, str | os.PathLike | Utterance) for one in listed):
            raise OptionError("inputs must be paths or Utterances; give samples to transcribe")
        utterances = on_channel(channel, track, gather_inputs(listed, split))
        batch = run_batch(self, utterances, scheduler=scheduler, resume=resume, progress=progress)
        results = Results()
        with contextlib.closing(batch):  # type: ignore[type-var]
            for result in batch:
                results.append(result)
                if on_result:
                    on_result(result)
        return results
