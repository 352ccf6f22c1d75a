"""Fills the cache while Granite's weights download, by dictating without them.

The kernels and the search's network depend only on the small files, which arrive first. It takes
a second process: compiling holds the GIL, and would starve the download.
"""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.models.ctc.granite.checkpoint import TOKENIZER, Checkpoint

PATIENCE = 60  # seconds, for the small files
WIDTH = 4


@contextlib.contextmanager
def rehearsing(folder: Path) -> Iterator[None]:
    """What is not done by the end of the block is left for when it is needed."""
    command = [sys.executable, "-P", "-m", "harpynet", "models", "rehearse", str(folder)]
    with contextlib.ExitStack() as stack:
        if sys.executable and not getattr(sys, "frozen", False):  # else it is not Python
            none = subprocess.DEVNULL
            child = subprocess.Popen(command, stdin=none, stdout=none, stderr=none)
            stack.enter_context(child)
            stack.callback(child.kill)
        yield


class Understudy(Checkpoint):
    """It has Granite's pieces and its kinds of layer, but few weights, and those random."""

    def __init__(self, folder: Path) -> None:
        deadline = time.monotonic() + PATIENCE
        while not (folder / TOKENIZER).exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        super().__init__(folder)
        self.shape = self.shape._replace(n_heads=1, head_width=WIDTH)

    def _fits(self) -> bool:
        return True

    def array(self, name: str) -> Float32Array:
        shapes = {
            "input_linear": (WIDTH, 4 * self.shape.n_bands),
            r"^out\.": (len(self.labels), WIDTH),
            "out_mid": (WIDTH, len(self.labels)),
            "rel_pos_emb": (2 * self.shape.window + 1, WIDTH),
            "pointwise_lin1": (2 * WIDTH, WIDTH),
            "depthwise": (WIDTH, 1, 1),
            "norm": (WIDTH,),
            "": (WIDTH, WIDTH),
        }
        shape = next(shape for pattern, shape in shapes.items() if re.search(pattern, name))
        return np.random.default_rng(0).random(shape[:1] if "bias" in name else shape, np.float32)
