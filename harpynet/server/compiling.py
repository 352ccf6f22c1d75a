"""Compiles clients' grammars in a second process.

A short grammar can take very long, and only a process can be stopped at any point. Compiling is
also plain Python, which in a thread would keep the interpreter from the live streams.
"""

import faulthandler
import multiprocessing
import signal
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

from anyio.from_thread import check_cancelled

from harpynet import Grammar, GrammarCompiler, HarpynetError, read_grammar
from harpynet.server.limits import Refusal
from harpynet.server.workers import collected_notices, divert_notices

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.5  # for a job whose client has gone; a new process costs more than that
_WARM_UP = "#JSGF V1.0; grammar g; public <g> = harpynet;"  # no lexicon has this word


class Job(NamedTuple):
    text: str | None  # or else the server's own grammar, at `path`
    path: str | None
    lists: dict[str, Any]
    language: str | None = None  # in which its numbers are said


class CompilerProcess:
    """It starts when it is first needed, and again after it was stopped. One thread at a time
    may use it."""

    def __init__(self, time_limit: float) -> None:
        self._time_limit = time_limit
        self._compiler: GrammarCompiler | None = None
        self._running: tuple[BaseProcess, Connection] | None = None
        self._is_ready = False

    def compile(self, compiler: GrammarCompiler, job: Job, network: Path) -> list[str]:
        """Writes the network, and returns the notices."""
        try:
            pipe = self._ready_pipe(compiler)
            pipe.send((job, network))
            fault, notices = self._answer(pipe)
        except (EOFError, OSError):
            self.stop()
            raise Refusal(413, "the compiler stopped, most likely for lack of memory") from None
        if fault:
            raise Refusal(400, fault)
        return notices

    def stop(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.join()
            process.close()
            pipe.close()

    def _ready_pipe(self, compiler: GrammarCompiler) -> Connection:
        if not (self._running and compiler is self._compiler and self._running[0].is_alive()):
            self.stop()
            context = multiprocessing.get_context("spawn")  # forking is unsafe beside threads
            ours, theirs = context.Pipe()
            with theirs:
                arguments = compiler, theirs, self._time_limit
                process = context.Process(target=_compile_on_request, args=arguments, daemon=True)
                process.start()
            self._running, self._compiler, self._is_ready = (process, ours), compiler, False
        pipe = self._running[1]
        while not self._is_ready:
            check_cancelled()
            self._is_ready = pipe.poll(_POLL_SECONDS) and pipe.recv()
        return pipe

    def _answer(self, pipe: Connection) -> tuple[str | None, list[str]]:
        deadline = time.monotonic() + self._time_limit
        while not pipe.poll(_POLL_SECONDS):
            if time.monotonic() > deadline:
                self.stop()
                raise Refusal(
                    413,
                    f"the grammar takes longer to compile than the limit of {self._time_limit:g} s "
                    "(--max-compile-time); make it smaller",
                )
            try:
                check_cancelled()
            except BaseException:
                if not pipe.poll(_GRACE_SECONDS):
                    self.stop()
                    raise
        return pipe.recv()


def _compile_on_request(compiler: GrammarCompiler, pipe: Connection, time_limit: float) -> None:
    # A signal to the whole group must not end a request that the server means to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    divert_notices()
    # The limit is not for loading the lexicon, or for learning to guess from it.
    with tempfile.TemporaryDirectory(prefix="harpynet-") as folder:
        _compile(compiler, Job(_WARM_UP, None, {}), Path(folder, "network"))
    with suppress(EOFError, OSError):  # the server has gone
        pipe.send(True)
        while True:
            job, network = pipe.recv()
            faulthandler.dump_traceback_later(2 * time_limit + 5, exit=True)  # if it was killed
            answer = _compile(compiler, job, network)
            faulthandler.cancel_dump_traceback_later()
            pipe.send(answer)


def _compile(compiler: GrammarCompiler, job: Job, network: Path) -> tuple[str | None, list[str]]:
    """The fault, if there is one, and the notices."""
    compiler.language = job.language
    with collected_notices() as notices:
        try:
            if job.text is not None:
                grammar = Grammar.from_text(job.text, job.lists, compiler.language)
            else:
                grammar = read_grammar(str(job.path), job.lists, compiler.language)
            compiler.compile(grammar, network)
        except HarpynetError as error:
            return str(error), []
        except (RecursionError, MemoryError):
            return "the grammar is too deep or too large to compile; simplify it", []
    return None, notices
