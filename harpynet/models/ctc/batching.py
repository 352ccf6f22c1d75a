"""Gathers the segments that several threads want scored into batches, for a GPU.

There is no thread of its own and no timer. While one caller runs a batch the others queue up,
and the next to get the device takes those along.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from harpynet.arrays import Float32Array

Run = Callable[[Sequence[Float32Array]], Sequence[Float32Array]]
_Request = tuple[Float32Array, Future[Float32Array]]


class Batcher:
    """`run` gives an answer for each of a batch's segments. A batch holds at most `room` samples
    once its segments are padded to the longest, or else only one segment."""

    def __init__(self, run: Run, room: int) -> None:
        self._run, self._room = run, room
        self._waiting: list[_Request] = []
        self._queue_lock, self._device_lock = threading.Lock(), threading.Lock()

    def __call__(self, samples: Float32Array) -> Float32Array:
        own: _Request = samples, Future()
        with self._queue_lock:
            self._waiting.append(own)
        with self._device_lock:
            if not own[1].done():
                self._serve(self._take_with(own))
        return own[1].result()

    def _take_with(self, own: _Request) -> list[_Request]:
        """Those nearest to it in length, which waste least on padding."""
        with self._queue_lock:
            self._waiting.sort(key=lambda one: (one is not own, abs(len(one[0]) - len(own[0]))))
            count, longest = 0, 0
            for samples, _ in self._waiting:
                longest = max(longest, len(samples))
                if count and (count + 1) * longest > self._room:
                    break
                count += 1
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
        return batch

    def _serve(self, batch: Sequence[_Request]) -> None:
        try:
            answers = self._run([samples for samples, _ in batch])
        except BaseException as error:  # each caller raises it, so none waits for ever
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                future.set_result(answer)
