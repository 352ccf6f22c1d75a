"""Runs Granite: from a segment's samples to the probability of each piece, every 80 ms.

    samples ─▶ log-mel ─▶ lower blocks ─┬───────────────────▶ + ─▶ upper blocks ─▶ output layer
                                        └─▶ output layer ─▶ feedback

The output layer reads the lower half too, and its guesses are fed back in (Nozaki and Komatsu,
2021). Those guesses are a recogniser in themselves, which is `granite-fast`.
"""

import copy
import functools
import logging
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harpynet.arrays import Float32Array
from harpynet.jit.kernel import kernel
from harpynet.models.ctc.granite import conformer
from harpynet.models.ctc.granite.checkpoint import Checkpoint, Shape
from harpynet.models.ctc.granite.compiled import Compiled, packed
from harpynet.models.onnx_runtime import session
from harpynet.models.quantising import quantised
from harpynet.models.x86 import tiles
from harpynet.storage.archive import Arrays
from harpynet.storage.cache import cached_arrays, cached_folder, mapped_arrays

Step = Callable[[Float32Array], Float32Array]  # a block, or the output layer

SAMPLE_RATE = 16_000
WINDOW, HOP, N_FFT = 400, 160, 512  # samples
DYNAMIC_RANGE = 8.0  # powers of ten under a segment's loudest band, where the floor is
FED_BACK = math.exp(-9)  # a less likely piece adds too little to the feedback to matter
_VERSION = 2  # of the weights and graphs in the cache

_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)

logger = logging.getLogger(__name__)


class GraniteNetwork:
    """Threads may share one. `key` stands for the weights, and `checkpoint` is asked for them
    only if the cache lacks something. On the CPU, its products are in int8 unless `exact`."""

    def __init__(
        self,
        shape: Shape,
        key: str,
        checkpoint: Callable[[], Checkpoint],
        *,
        lower_half: bool = False,
        device: str = "cpu",
        exact: bool = False,
    ) -> None:
        self._shape, self._checkpoint, self._device = shape, checkpoint, device
        self._quantise = device.lower() == "cpu" and not exact
        self._key = _VERSION, key, shape, self._quantise
        middle = shape.n_blocks // 2
        self._lower = [self._part(number) for number in range(middle)]
        self._output = self._part(None)
        self._upper = []
        if not lower_half:
            self._upper = [self._part(number) for number in range(middle, shape.n_blocks)]
            self._feedback = cached_arrays("granite", self._key, self._feedback_weights)

    def __call__(self, samples: Float32Array) -> Float32Array:
        """(frames, pieces) probabilities."""
        *_, hidden = self.lower_states(samples)
        return self.probabilities(hidden)

    def lower_states(self, samples: Float32Array) -> Iterator[Float32Array]:
        """The output of each block of the lower half, in turn."""
        shortfall = max(0, frame_samples(self._shape) - len(samples))
        hidden = features(np.pad(samples, (0, shortfall)), self._shape)
        for block in self._lower:
            yield (hidden := _through([block], hidden))

    def probabilities(self, hidden: Float32Array) -> Float32Array:
        """From the last of the lower states, which it overwrites."""
        probabilities = _through([self._output], hidden)
        if not self._upper:
            return probabilities
        hidden += self._feedback["bias"]
        _feed_back(probabilities, self._feedback["rows"], self._feedback["scales"], hidden)
        del probabilities
        return _through([*self._upper, self._output], hidden)

    def lower_half(self) -> "GraniteNetwork":
        """It shares this one's weights."""
        half = copy.copy(self)
        half._upper = []
        return half

    def _part(self, part: conformer.Part) -> Step:
        def weights() -> conformer.Weights:
            return conformer.folded(self._checkpoint(), part)

        def write(folder: Path) -> None:
            from harpynet.models.ctc.granite.graph import write_graph  # which imports onnx

            write_graph(folder / "graph.onnx", weights(), part, self._shape, self._quantise)

        if self._quantise and tiles.INSTRUCTIONS:
            key = self._key, part, tiles.INSTRUCTIONS
            arrays = mapped_arrays("granite", key, lambda: packed(weights()))
            operations = Compiled(arrays, self._shape)
            return functools.partial(conformer.through, operations, part, self._shape)
        with cached_folder("granite", (self._key, part), write) as folder:
            # With an arena, each of the sessions would keep the memory of its longest segment.
            loaded = session(folder / "graph.onnx", self._device, arena=False)
        return lambda rows: loaded.run(None, {"in": rows})[0]

    def _feedback_weights(self) -> Arrays:
        weight, bias = self._checkpoint().layer("out_mid")
        rows, scales = np.ascontiguousarray(weight.T), np.ones(weight.shape[1], np.float32)
        if self._quantise:
            rows, scales = quantised(rows, limit=127)
        return {"rows": rows, "scales": scales.ravel(), "bias": bias}


def frame_samples(shape: Shape) -> int:
    return 2 * HOP * 2 ** len(shape.halving_blocks)


def features(samples: Float32Array, shape: Shape) -> Float32Array:
    """(samples / 320, 4 · bands): two frames of log-mel energies, each followed by its deltas."""
    n_frames = 2 * math.ceil(len(samples) // HOP / 2)
    samples = np.pad(samples, (0, max(0, (n_frames - 1) * HOP + 1 - len(samples))))
    reflected = np.pad(samples, WINDOW // 2, mode="reflect")
    windows = sliding_window_view(reflected, WINDOW)[::HOP][:n_frames]
    # Unless it is asked to scale its result, NumPy works in float64, and takes far longer.
    spectra = np.fft.rfft(windows * _HANN, N_FFT, norm="ortho")
    energies = np.empty((n_frames, shape.n_bands), np.float32)
    _filter(spectra.view(np.float32), *_mel_filters(shape.n_bands), energies)

    levels = np.log10(np.maximum(energies, 1e-10))
    levels = np.maximum(levels, levels.max() - DYNAMIC_RANGE) / 4 + 1
    around = np.pad(levels, [(1, 1), (0, 0)], mode="edge")
    deltas = (around[2:] - around[:-2]) / 2
    return np.hstack([levels, deltas]).reshape(n_frames // 2, -1)


@functools.cache
def _mel_filters(n_bands: int) -> tuple[Float32Array, np.ndarray]:
    """(bands, bins) triangles on HTK's scale, and the first and end bin of each."""
    hertz = np.linspace(0, SAMPLE_RATE / 2, N_FFT // 2 + 1)
    edges = 700 * ((1 + hertz[-1] / 700) ** np.linspace(0, 1, n_bands + 2) - 1)
    filters = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(n_bands)]
    spans = np.column_stack([hertz.searchsorted(edges[:-2]), hertz.searchsorted(edges[2:])])
    return N_FFT * np.array(filters, np.float32), np.minimum(spans, len(hertz))


def _through(steps: list[Step], rows: Float32Array) -> Float32Array:
    for step in steps:
        rows = step(rows)
    return rows


@kernel
def _filter(
    spectra: Float32Array, filters: Float32Array, spans: np.ndarray, energies: Float32Array
) -> None:
    """Each bin of `spectra` is two numbers. BLAS would multiply by all the filters' zeros."""
    for frame in range(len(energies)):
        for band in range(len(filters)):
            total = np.float32(0)
            for at in range(spans[band, 0], spans[band, 1]):
                real, imaginary = spectra[frame, 2 * at], spectra[frame, 2 * at + 1]
                total += filters[band, at] * (real * real + imaginary * imaginary)
            energies[frame, band] = total


@kernel
def _feed_back(
    probabilities: Float32Array, rows: np.ndarray, scales: Float32Array, hidden: Float32Array
) -> None:
    """Add probabilities @ rows to `hidden`. Of the 16,384 rows, a frame needs only a few."""
    for frame in range(len(hidden)):
        state = hidden[frame]
        for piece in range(len(rows)):
            if probabilities[frame, piece] > FED_BACK:
                weight, row = probabilities[frame, piece] * scales[piece], rows[piece]
                for place in range(len(state)):
                    state[place] += weight * np.float32(row[place])
