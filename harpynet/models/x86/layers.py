"""What a conformer does between its products. Each array has a row for each frame."""

import math

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.jit.kernel import helper, larger, vector_kernel
from harpynet.models.x86.products import empty, multiply
from harpynet.models.x86.tiles import COLUMNS, ROWS

NORM_EPSILON = np.float32(1e-5)
_ONE, _LOG2_E = np.float32(1), np.float32(math.log2(math.e))
# 2^f between −½ and ½, to a few parts in a million.
_FIT = np.polynomial.Chebyshev.interpolate(np.exp2, 4, [-0.5, 0.5])
_C0, _C1, _C2, _C3, _C4 = map(np.float32, _FIT.convert(kind=np.polynomial.Polynomial).coef)


@helper
def _exp(x: np.float32) -> np.float32:
    """The C library's takes one number at a time. This stops at 2^±60, short of slow subnormals."""
    power = min(max(x * _LOG2_E, np.float32(-60)), np.float32(60))
    whole = np.rint(power)
    f = power - whole
    two_to_whole = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return two_to_whole * (_C0 + f * (_C1 + f * (_C2 + f * (_C3 + f * _C4))))


@helper
def _softmax(row: Float32Array) -> None:
    peak, total = row[0], np.float32(0)
    for place in range(len(row)):
        peak = larger(peak, row[place])
    for place in range(len(row)):
        row[place] = _exp(row[place] - peak)
        total += row[place]
    for place in range(len(row)):
        row[place] *= _ONE / total


@vector_kernel
def softmax(x: Float32Array) -> None:
    for row in range(len(x)):
        _softmax(x[row])


@vector_kernel
def silu(x: Float32Array) -> None:
    for row in range(len(x)):
        values = x[row]
        for place in range(len(values)):
            values[place] /= _ONE + _exp(-values[place])


@vector_kernel
def gate(x: Float32Array, out: Float32Array) -> None:
    """The first half of each row, times the sigmoid of the second."""
    width = out.shape[1]
    for row in range(len(x)):
        values, gates, own = x[row], x[row, width:], out[row]
        for place in range(width):
            own[place] = values[place] / (_ONE + _exp(-gates[place]))


@vector_kernel
def layer_norm(x: Float32Array, gain: Float32Array, bias: Float32Array, out: Float32Array) -> None:
    width = x.shape[1]
    for row in range(len(x)):
        values, own = x[row], out[row]
        total = squares = np.float32(0)
        for place in range(width):
            total += values[place]
        mean = total / np.float32(width)
        for place in range(width):
            squares += (values[place] - mean) * (values[place] - mean)
        scale = _ONE / np.sqrt(squares / np.float32(width) + NORM_EPSILON)
        for place in range(width):
            own[place] = (values[place] - mean) * scale * gain[place] + bias[place]


@vector_kernel
def convolve(
    x: Float32Array, taps: Float32Array, bias: Float32Array, stride: int, out: Float32Array
) -> None:
    """Each channel along time, with its own column of `taps`."""
    for row in range(len(out)):
        own, start = out[row], row * stride - len(taps) // 2
        _copy(bias, own)
        for frame in range(max(start, 0), min(start + len(taps), len(x))):
            values, weights = x[frame], taps[frame - start]
            for place in range(len(own)):
                own[place] += values[place] * weights[place]


def attend(
    projected: Float32Array, by_distance: Float32Array, window: int, heads: range, out: Float32Array
) -> None:
    """Attention within each window, for these heads.

    A row of `projected` is the queries of all heads, then their keys, then their values. Column c
    of `by_distance` is added to a key that is c − window + 1 frames after its query.
    """
    assert by_distance.shape[1] >= 2 * window + COLUMNS
    side = max(window, len(by_distance), ROWS)
    scratch = empty(5, side, math.ceil((side + ROWS) / COLUMNS) * COLUMNS)
    scratch[:2] = 0  # whole tiles are multiplied, and stray bits could be slow subnormals
    _attend(projected, by_distance, window, heads.start, heads.stop, scratch, out)


@vector_kernel
def _attend(
    projected: Float32Array,
    by_distance: Float32Array,
    window: int,
    first_head: int,
    end_head: int,
    scratch: Float32Array,
    out: Float32Array,
) -> None:
    width, all_heads = len(by_distance), out.shape[1]
    keys, values, scores, placed, mixed = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for start in range(0, len(out), window):
        frames = projected[start : start + window]
        n_frames = len(frames)
        for head in range(first_head * width, end_head * width, width):
            for frame in range(n_frames):
                _copy(frames[frame, all_heads + head :], keys[:width, frame])
                _copy(frames[frame, 2 * all_heads + head :], values[frame, :width])
            for first in range(0, n_frames, ROWS):
                queries = frames[first : first + ROWS, head:]
                n_rows = len(queries)
                multiply(queries, keys[:width], n_frames, scores)
                # Each query's distances begin one column before those of the query before it.
                distances = by_distance[:, window - first - n_rows :]
                multiply(queries, distances, n_frames + n_rows - 1, placed)
                for row in range(n_rows):
                    own, shifted = scores[row, :n_frames], placed[row, n_rows - 1 - row :]
                    for place in range(n_frames):
                        own[place] += shifted[place]
                    _softmax(own)
                multiply(scores[:n_rows], values[:n_frames], width, mixed)
                for row in range(n_rows):
                    _copy(mixed[row], out[start + first + row, head : head + width])


@helper
def _copy(source: Float32Array, target: Float32Array) -> None:
    for place in range(len(target)):
        target[place] = source[place]
