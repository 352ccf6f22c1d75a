"""Runs an operation over a list of utterances, and gives the results in their order."""

import contextlib
import dataclasses
import logging
import os
import threading
from collections.abc import Iterator, Sequence

from harpynet.batch.journal import Group, Journal
from harpynet.batch.operations import Operation, run_operation
from harpynet.batch.watcher import Watcher
from harpynet.corpus.utterance import Utterance
from harpynet.errors import OptionError
from harpynet.models.catalogue import is_path
from harpynet.recognition.recognizer import Recognizer
from harpynet.results.result import Progress, Result
from harpynet.threads import ordered_map

logger = logging.getLogger(__name__)

AHEAD = 256  # groups that each thread may finish while a long one holds up the output


class _Stopped(Exception):
    """Ends a thread's work when nobody is waiting for it any more."""


class _Relay(Watcher):
    """Passes news on to the caller, and stops the threads once the caller has gone."""

    def __init__(self, progress: Progress | None, watcher: Watcher) -> None:
        self._progress, self._watcher = progress, watcher
        self.stopped = threading.Event()

    def advanced(self, one: Utterance, seconds: float) -> None:
        if self.stopped.is_set():
            raise _Stopped
        self._watcher.advanced(one, seconds)
        if self._progress:
            self._progress(seconds)

    def heard(self, one: Utterance, utterance: Result) -> None:
        self._watcher.heard(one, utterance)

    def finished(self, one: Utterance) -> None:
        self._watcher.finished(one)


def run_batch(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    operation: Operation = "transcribe",
    *,
    scheduler: str | None = None,
    resume: bool = False,
    progress: Progress | None = None,
    watcher: Watcher | None = None,
) -> Iterator[Result]:
    """With `resume`, what an interrupted run with the same options finished is not done again."""
    if resume and recognizer.options.lattices:
        raise OptionError("lattices are not kept for resuming; leave out --resume or --lattices")
    recognizer = for_batch(recognizer, utterances, operation)
    if recognizer.options.model is None:
        for one in utterances:
            yield Result(id=one.id, path=one.path, status="error", message=one.problem)
        return
    if operation == "transcribe" and not scheduler:
        _ = recognizer.parts.transcriber  # a failure here is the batch's, and not each utterance's
    groups = _groups(recognizer, utterances)
    journal = _journal(recognizer, operation, groups)
    ready = journal.resume() if resume else {}
    if resume:
        n_begun = len(journal.begun - ready.keys())
        begun = f", and {n_begun} in part" if n_begun else ""
        logger.info("resuming: %d of %d are done%s", len(ready), len(utterances), begun)
    groups = [group for group in groups if group[0].id not in ready]
    relay = _Relay(progress, watcher or Watcher())

    def recorded(results: list[Result]) -> list[Result]:
        journal.add(results)
        return results

    if scheduler:
        from harpynet.batch.cluster import run_on_cluster

        arriving = map(
            recorded, run_on_cluster(scheduler, recognizer.parts.portable(), operation, groups)
        )
    else:
        # A few long recordings share the cores among their segments, and many among themselves.
        n_cores = recognizer.parts.options.n_jobs
        jobs = min(n_cores, max(1, len(groups)))
        worker = recognizer.with_options(jobs=n_cores // jobs).parts

        def work(group: Group) -> list[Result]:
            # A line names all of its group, and has no room for a lattice.
            is_journalled = len(group) == 1 and not recognizer.options.lattices
            journalled = journal.of_segments(group) if is_journalled else None
            return recorded(run_operation(worker, operation, group, relay, journalled))

        arriving = ordered_map(work, groups, jobs, AHEAD)  # type: ignore[assignment]
    try:
        for utterance in utterances:
            while utterance.id not in ready:
                ready.update((result.id, result) for result in next(arriving))
            # A worker knows a folder by its absolute path, and an error names no model.
            yield dataclasses.replace(ready.pop(utterance.id), model=recognizer.parts.model_name)
        next(arriving, None)  # lets the source close
        journal.close()
    finally:
        relay.stopped.set()


def for_batch(
    recognizer: Recognizer, utterances: Sequence[Utterance], operation: Operation
) -> Recognizer:
    """One model does the whole batch, so it is settled before any worker or journal hears of it.

    If every input is known to be bad, none is chosen: a mistyped name should start no download.
    """
    if all(one.problem for one in utterances):
        return recognizer
    if operation == "align":
        return recognizer.for_job("align")
    has_archives = any(one.offset is not None for one in utterances)
    return recognizer.for_job("archives") if has_archives else recognizer.for_job()


def unfinished(
    recognizer: Recognizer, utterances: Sequence[Utterance], operation: Operation
) -> list[str]:
    """The ids that resuming would decode."""
    recognizer = for_batch(recognizer, utterances, operation)
    done = _journal(recognizer, operation, _groups(recognizer, utterances)).resume()
    return [one.id for one in utterances if one.id not in done]


def _groups(recognizer: Recognizer, utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    return by_speaker(utterances) if recognizer.options.adapt else [[u] for u in utterances]


def _journal(recognizer: Recognizer, operation: Operation, groups: Sequence[Group]) -> Journal:
    return Journal((operation, recognizer.parts.fingerprint, _model_files(recognizer)), groups)


def _model_files(recognizer: Recognizer) -> list[tuple[str, int]]:
    """A model that was trained again keeps its name, but not its files' times."""
    model = recognizer.parts.model_name
    if model and is_path(model):
        with contextlib.suppress(OSError), os.scandir(model) as entries:
            files = [one for one in entries if one.is_file() and not one.name.startswith(".")]
            return sorted((file.name, file.stat().st_mtime_ns) for file in files)
    return []


def by_speaker(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """Where the speaker is unknown, each file, channel or matrix is taken to have its own."""
    groups: dict[object, list[Utterance]] = {}
    for one in utterances:
        speaker = one.speaker or (one.path, one.channel, one.offset, one.cell)
        groups.setdefault((speaker, one.offset is None), []).append(one)
    return list(groups.values())
