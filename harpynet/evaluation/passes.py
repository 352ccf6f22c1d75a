"""One model's pass over a data set, with its time and its memory.

A process never gives back all that it has held, so a model's peak memory can be measured only in
a process of its own. That one sends its results, its progress and its log to ours as they come.
"""

import collections
import contextlib
import dataclasses
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harpynet.batch.operations import run_operation
from harpynet.batch.run import for_batch, run_batch
from harpynet.corpus.runs import Run
from harpynet.corpus.utterance import Utterance, on_channel
from harpynet.errors import HarpynetError, InputError
from harpynet.evaluation.provenance import provenance
from harpynet.recognition.recognizer import Recognizer
from harpynet.results.result import Channel, Progress, Result

WARM_UP_SECONDS = 2.0

Pass = Generator[Result, None, Run]  # yields each result, and returns what it all took


@dataclass(frozen=True)
class Batch:
    """What to decode, and where."""

    utterances: Sequence[Utterance]
    channel: Channel = None
    track: int | None = None
    scheduler: str | None = None
    resume: bool = False

    @property
    def inputs(self) -> Sequence[Utterance]:
        return on_channel(self.channel, self.track, self.utterances)


def pass_here(
    recognizer: Recognizer, batch: Batch, progress: Progress | None, *, is_alone: bool = False
) -> Pass:
    """Memory is reported only if the model `is_alone` in this process."""
    recognizer = _ready(recognizer, batch)
    statuses, audio_seconds = collections.Counter[str](), 0.0
    began = time.perf_counter()
    results = run_batch(
        recognizer, batch.inputs, scheduler=batch.scheduler, resume=batch.resume, progress=progress
    )
    with contextlib.closing(results):  # type: ignore[type-var]
        for result in results:
            statuses[result.status] += 1
            audio_seconds += result.duration
            yield result
    seconds = time.perf_counter() - began
    about = provenance(recognizer, channel=batch.channel, track=batch.track)
    return Run(
        about.pop("model"),
        audio_seconds,
        seconds,
        seconds / audio_seconds if audio_seconds and not batch.resume else None,
        _peak_megabytes() if is_alone and not batch.scheduler else None,
        dict(statuses),
        about,
    )


def _ready(recognizer: Recognizer, batch: Batch) -> Recognizer:
    """Loaded, and tried on a little audio, since the first use of a kernel is no part of speed."""
    recognizer = for_batch(recognizer, batch.utterances, "transcribe")
    readable = (one for one in batch.inputs if not one.problem and Path(one.path).is_file())
    if not batch.scheduler and (first := next(readable, None)):
        end = min(first.start + WARM_UP_SECONDS, first.end or float("inf"))
        run_operation(recognizer.parts, "transcribe", [dataclasses.replace(first, end=end)])
    return recognizer


def _peak_megabytes() -> float | None:
    if sys.platform == "linux":  # where getrusage would start from the parent process's peak
        with contextlib.suppress(OSError):
            if peak := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
                return round(int(peak[1]) * 1024 / 1e6, 1)
    elif sys.platform == "darwin":
        import resource

        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 1)
    return None


# ── In a process of its own ───────────────────────────────────────────────────────────────────────

_CHILD = f"from {__name__} import serve; serve()"

Tell = Callable[[int, str], object]  # takes a log record's level and its message


def rehearse(options: Mapping[str, Any], batch: Batch, tell: Tell) -> None:
    """Finds a mistake before any long work, and fills the caches, which takes time and memory."""
    collections.deque(_in_child(options, batch, True, None, tell), maxlen=0)


def pass_apart(
    options: Mapping[str, Any], batch: Batch, progress: Progress | None, tell: Tell
) -> Pass:
    """`options` are the arguments of its Recognizer."""
    return _in_child(options, batch, False, progress, tell)


def _in_child(
    options: Mapping[str, Any],
    batch: Batch,
    is_rehearsal: bool,
    progress: Progress | None,
    tell: Tell,
) -> Pass:
    job = pickle.dumps((dict(options), batch, is_rehearsal))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    environment.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    command = [sys.executable, "-P", "-c", _CHILD]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as child:
        assert child.stdin and child.stdout
        try:
            with contextlib.suppress(BrokenPipeError), child.stdin:
                child.stdin.write(job)
            while True:
                try:
                    kind, value = pickle.load(child.stdout)
                except (EOFError, pickle.UnpicklingError):
                    raise InputError(
                        f"{options['model']}: its process ended with status {child.wait()}; "
                        "if it ran out of memory, give fewer --jobs"
                    ) from None
                match kind:
                    case "result":
                        yield value
                    case "seconds" if progress:
                        progress(value)
                    case "log":
                        tell(*value)
                    case "error":
                        raise value
                    case "done":
                        child.wait()
                        return value
        finally:
            child.kill()


def serve() -> None:
    """The other process: it reads one job from standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # its parent ends it
    replies, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # what a library prints must not come between the replies

    def reply(kind: str, value: object) -> None:
        with lock:
            try:
                pickle.dump((kind, value), replies)
                replies.flush()
            except BrokenPipeError:  # its parent has gone
                os._exit(1)

    class Forwarding(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            reply("log", (record.levelno, record.getMessage()))

    logging.getLogger("harpynet").addHandler(Forwarding())
    logging.getLogger("harpynet").setLevel(logging.INFO)
    options, batch, is_rehearsal = pickle.load(sys.stdin.buffer)
    try:
        recognizer = Recognizer(**options)
        if is_rehearsal:
            _ready(recognizer, batch)
            return reply("done", None)
        results = pass_here(recognizer, batch, lambda n: reply("seconds", n), is_alone=True)
        while True:
            reply("result", next(results))
    except StopIteration as end:
        reply("done", end.value)
    except (HarpynetError, OSError) as error:
        reply("error", error)
