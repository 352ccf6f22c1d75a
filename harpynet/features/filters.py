"""The fixed matrices of the front end: mel filters and the cosine transform."""

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.features.front_end import FrontEnd


def mel_filters(front_end: FrontEnd) -> Float64Array:
    """Triangles spaced evenly in mel, as weights of shape (filters, FFT bins)."""
    left, centre, right = front_end.filter_corners
    hz = front_end.bin_hz * np.arange(front_end.fft_length // 2 + 1)
    rising, falling = (hz - left) / (centre - left), (right - hz) / (right - centre)
    weights = np.maximum(0, np.minimum(rising, falling))
    weights[:, -1] = 0  # Sphinx leaves out the Nyquist bin
    return weights * 2 / (right - left) if front_end.unit_area else weights


def cosine_transform(front_end: FrontEnd) -> Float64Array:
    """The matrix (filters, cepstra) that takes log energies to cepstra, lifter included."""
    n_filters, order = front_end.n_filters, np.arange(front_end.n_cepstra)
    matrix = np.cos(np.pi * np.outer(np.arange(n_filters) + 0.5, order) / n_filters)
    if front_end.cosine_transform == "legacy":
        matrix /= n_filters
        matrix[0] /= 2
    else:
        matrix *= np.sqrt(2 / n_filters)
    if front_end.cosine_transform == "dct":
        matrix[:, 0] /= np.sqrt(2)
    if front_end.lifter:
        matrix *= 1 + front_end.lifter // 2 * np.sin(np.pi * order / front_end.lifter)
    return matrix
