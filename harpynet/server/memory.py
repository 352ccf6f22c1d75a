"""Settings of the whole process that keep its memory from creeping up over many requests."""

import ctypes
import gc
import platform

_M_ARENA_MAX = -8  # from glibc's malloc.h


def share_one_heap() -> None:
    """glibc gives each busy thread a heap, and each stays as large as it ever was. Threads
    allocate under the GIL, so they lose nothing by sharing. Call it before any starts."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def collect_garbage_promptly() -> None:
    """A failed request can leave its audio in a cycle. Python makes a full collection only when
    the old objects have grown by a quarter, so what is loaded by now is set aside."""
    gc.freeze()
    gc.collect()
    gc.set_threshold(2000)
