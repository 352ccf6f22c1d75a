"""The compiled layers, beside NumPy in float64."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.ndimage
import scipy.special
from numba.core.codegen import get_host_cpu_features

from harpynet.models.x86 import layers, products, tiles

pytestmark = pytest.mark.skipif(not tiles.INSTRUCTIONS, reason="they do not suit this processor")


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def check_products():
    """Whole numbers that span each row's range survive the rounding, so the answer is exact."""
    rng, limit = np.random.default_rng(0), 127 if tiles.INSTRUCTIONS.has_vnni else 64
    for n_rows in range(1, 15):
        n_inputs, n_outputs = rng.integers(6, 150, 2)
        weight = rng.integers(-limit, limit + 1, (n_outputs, n_inputs)).astype("f")
        x = rng.integers(-4, 251, (n_rows, n_inputs)).astype("f")
        x[:, :4], x[:, 4], weight[:, :4] = 250, -4, limit  # the sums that could overflow 16 bits
        x *= 2.0 ** rng.integers(-3, 4, (n_rows, 1))
        bias, wanted = normal(n_outputs), np.float64(x) @ weight.T
        given = products.int8_product(x, products.in_panels(weight, bias))
        np.testing.assert_allclose(given, wanted + bias, rtol=1e-6, atol=0.1)
        spacious = np.pad(weight.T, [(0, 0), (0, tiles.COLUMNS)]).copy()
        np.testing.assert_array_equal(products.float_product(x, spacious, n_outputs), wanted)


def test_products_are_exact():
    check_products()


@pytest.mark.slow
@pytest.mark.parametrize("feature", [one.feature for one in tiles.QUICKEST_FIRST])
def test_so_are_those_of_each_lesser_instruction_set(feature):
    order, features = [one.feature for one in tiles.QUICKEST_FIRST], get_host_cpu_features()
    if f"+{feature}" not in features.split(",") or feature == tiles.INSTRUCTIONS.feature:
        pytest.skip("this processor lacks it, or has nothing better")
    for better in order[: order.index(feature)]:
        features = features.replace(f"+{better}", f"-{better}")
    check = f"import runpy; test = runpy.run_path({__file__!r}); test['check_products']()"
    check += f"; assert test['tiles'].INSTRUCTIONS.feature == {feature!r}"
    environment = os.environ | {"NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)


def test_a_row_of_zeros_gives_the_bias():
    panels = products.in_panels(normal(5, 9), bias := normal(5))
    np.testing.assert_array_equal(products.int8_product(np.zeros((1, 9), "f"), panels), [bias])


@pytest.mark.parametrize("scale", [1, 500])
def test_functions_of_each_row(scale):
    x, gain, bias = scale * normal(3, 202), normal(202), normal(1, 202)[0]
    exact = np.float64(x)
    layers.softmax(chances := x.copy())
    np.testing.assert_allclose(chances, scipy.special.softmax(exact, 1), 1e-4, 1e-15)
    layers.silu(activated := x.copy())
    np.testing.assert_allclose(activated, exact * scipy.special.expit(exact), 1e-4, 1e-12)
    layers.gate(x, gated := np.empty((3, 101), "f"))
    wanted = exact[:, :101] * scipy.special.expit(exact[:, 101:])
    np.testing.assert_allclose(gated, wanted, 1e-4, 1e-12)
    layers.layer_norm(x, gain, bias, normalised := np.empty_like(x))
    wanted = (exact - exact.mean(1, keepdims=True)) / exact.std(1, keepdims=True) * gain + bias
    np.testing.assert_allclose(normalised, wanted, atol=1e-4)


@pytest.mark.parametrize(("n_frames", "stride"), [(1, 1), (2, 2), (11, 1), (11, 2)])
def test_convolution(n_frames, stride):
    x, taps, bias = normal(n_frames, 3), normal(7, 3), normal(3)
    layers.convolve(x, taps, bias, stride, out := np.empty((n_frames // stride, 3), "f"))
    columns = [scipy.ndimage.correlate1d(x[:, c], taps[:, c], mode="constant") for c in range(3)]
    np.testing.assert_allclose(out, (np.transpose(columns) + bias)[::stride][: len(out)], atol=1e-5)


@pytest.mark.parametrize(("n_frames", "window", "width"), [(1, 4, 3), (23, 9, 20), (200, 128, 70)])
def test_attention(n_frames, window, width):
    projected, table = normal(n_frames, 3, 2, width) / 2, normal(2 * window, width)
    by_distance = np.pad(table.T, [(0, 0), (0, tiles.COLUMNS)]).copy()
    out = np.empty((n_frames, 2, width), "f")
    flat = (array.reshape(n_frames, -1) for array in (projected, out))
    layers.attend(next(flat), by_distance, window, range(2), next(flat))
    for frame in range(n_frames):
        others = np.arange(n_frames)[frame // window * window :][:window]
        for head in range(2):
            keys = projected[others, 1, head] + table[others - frame + window - 1]
            shares = scipy.special.softmax(np.float64(keys) @ projected[frame, 0, head])
            wanted = shares @ projected[others, 2, head]
            np.testing.assert_allclose(out[frame, head], wanted, atol=1e-4)
