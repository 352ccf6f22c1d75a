"""Runs a batch on a Dask cluster. Workers read the audio and the model by their absolute paths.

Dask gives a lost worker's tasks to another, and results do not depend on where they are made.
"""

import contextlib
import dataclasses
import functools
import logging
import queue
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harpynet.batch.operations import Operation, run_operation
from harpynet.corpus.utterance import Utterance
from harpynet.errors import HarpynetError, InputError, MissingExtraError, OptionError
from harpynet.recognition.recognizer import Recognizer
from harpynet.results.result import Result

CONNECT_SECONDS = 10
LOOK_SECONDS, MOST_LOOKS = 3.0, 10  # at a scheduler without workers, before giving up

logger = logging.getLogger(__name__)
_IMPORT = f"import {__name__}"
_loading = threading.Lock()


def run_on_cluster(
    address: str,
    options: Mapping[str, Any],
    operation: Operation,
    groups: Sequence[Sequence[Utterance]],
) -> Iterator[list[Result]]:
    """Each group's results, as they finish."""
    try:
        import distributed
    except ImportError:
        raise MissingExtraError("dask", "--scheduler") from None
    if any(utterance.path == "-" for group in groups for utterance in group):
        raise OptionError("a cluster cannot read standard input; save the audio to a file")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"{address}: no Dask scheduler answers; start one with `dask scheduler`"
        ) from None

    # The batch's name makes workers load again files that were edited since the last batch.
    work = functools.partial(_work, uuid.uuid4().hex, tuple(options.items()), operation)
    with client:
        _check_workers(client, address)
        futures = client.map(
            work, [_absolute(group) for group in groups], key=f"harpynet-{uuid.uuid4().hex}"
        )
        group_of = dict(zip(futures, groups, strict=True))
        for future in _as_finished(client, futures, address):
            group = group_of.pop(future)
            try:
                results = future.result()
            except distributed.KilledWorker:
                message = "{}: every worker that tried it died; try it without --scheduler".format
                results = [Result(id=u.id, status="error", message=message(u.path)) for u in group]
            except distributed.CancelledError:
                raise InputError(f"{address}: the scheduler went away; use --resume") from None
            except HarpynetError as error:
                kind = OptionError if isinstance(error, OptionError) else InputError
                raise kind(f"{address}: on a worker, {error}") from None
            except Exception as error:  # a scheduler or worker that cannot import what it is sent
                cause = str(error.__cause__ or error).strip().partition("\n")[0]
                raise InputError(
                    f"{address}: the cluster failed ({cause}); install the same version of "
                    "harpynet for the scheduler and every worker"
                ) from error
            yield [dataclasses.replace(r, path=u.path) for r, u in zip(results, group, strict=True)]


def _check_workers(client: Any, address: str) -> None:
    """A worker that cannot import its task dies, and only its own log would say why."""
    for worker, error in client.run(exec, _IMPORT, {}, on_error="return").items():
        if isinstance(error, ImportError):
            raise InputError(
                f"{address}: the worker at {worker} cannot run harpynet ({error}); "
                'in a clone there, run: pip install ".[dask]"'
            )


def _as_finished(client: Any, futures: list[Any], address: str) -> Iterator[Any]:
    """Dask would wait for ever for a worker, at the start or after the last one has gone."""
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    for _ in futures:
        looks_without_workers = 0
        while True:
            with contextlib.suppress(queue.Empty):
                future = finished.get(timeout=LOOK_SECONDS)
                break
            try:
                looks_without_workers = 0 if client.nthreads() else looks_without_workers + 1
            except OSError:
                raise InputError(f"{address}: the scheduler went away; use --resume") from None
            if looks_without_workers == 1:
                logger.info("%s: waiting for a worker, since the scheduler has none", address)
            elif looks_without_workers == MOST_LOOKS:
                raise InputError(
                    f"{address}: the scheduler has no workers; start one with "
                    f"`dask worker {address}` where harpynet is installed, and use --resume"
                )
        yield future


def _absolute(group: Sequence[Utterance]) -> list[Utterance]:
    return [dataclasses.replace(one, path=str(Path(one.path).absolute())) for one in group]


def _work(batch: str, options: tuple, operation: Operation, group: list[Utterance]) -> list[Result]:
    with _loading:
        recognizer = _recognizer(batch, options)
    return run_operation(recognizer.parts, operation, group)


@functools.lru_cache(maxsize=2)
def _recognizer(batch: str, options: tuple) -> Recognizer:
    return Recognizer(**dict(options), jobs=1)
