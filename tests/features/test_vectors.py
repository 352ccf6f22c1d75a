import numpy as np
import pytest

from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import CONTEXT, feature_vectors, stream_sizes

CEPSTRA = np.random.default_rng(0).normal(size=(40, 13)).astype(np.float32)
TRANSFORM = np.random.default_rng(1).normal(size=(29, 39)).astype(np.float32)
FOUR_STREAMS = FrontEnd(vector_type="s2_4x")


def plain_parts(cepstra, t):
    def c(offset):
        return cepstra[min(max(t + offset, 0), len(cepstra) - 1)]

    return c(0), c(2) - c(-2), c(3) - c(-1) - c(1) + c(-3), c(4) - c(-4)


@pytest.mark.parametrize("count", [0, 1, 2, 5, 40])
def test_against_the_formulas(count):
    cepstra = CEPSTRA[:count]
    one, four = feature_vectors(FrontEnd(), cepstra), feature_vectors(FOUR_STREAMS, cepstra)
    assert (one.shape, four.shape) == ((count, 39), (count, 51))
    for t in range(count):
        c, d, dd, long = plain_parts(cepstra, t)
        np.testing.assert_allclose(one[t], [*c, *d, *dd], atol=1e-5)
        expected = [*c[1:], *d[1:], *long[1:], c[0], d[0], dd[0], *dd[1:]]
        np.testing.assert_allclose(four[t], expected, atol=1e-5)


def test_the_transform_comes_before_the_streams():
    front_end = FrontEnd(streams=((5, 1), (28,)))
    expected = (feature_vectors(FrontEnd(), CEPSTRA) @ TRANSFORM.T)[:, [5, 1, 28]]
    np.testing.assert_allclose(feature_vectors(front_end, CEPSTRA, TRANSFORM), expected, atol=1e-4)
    assert stream_sizes(front_end, TRANSFORM) == (2, 1)


def test_stream_sizes():
    assert stream_sizes(FrontEnd()) == (39,)
    assert stream_sizes(FrontEnd(), TRANSFORM) == (29,)
    assert stream_sizes(FOUR_STREAMS) == (12, 24, 3, 12)


@pytest.mark.parametrize(
    ("front_end", "transform"), [(FOUR_STREAMS, None), (FrontEnd(), TRANSFORM)]
)
def test_context_is_enough_for_identical_bits(front_end, transform):
    whole = feature_vectors(front_end, CEPSTRA, transform)
    for t in range(CONTEXT, len(CEPSTRA) - CONTEXT):
        part = feature_vectors(front_end, CEPSTRA[t - CONTEXT : t + CONTEXT + 1], transform)
        np.testing.assert_array_equal(part[CONTEXT], whole[t])


def test_wrong_shapes_are_refused():
    with pytest.raises(InputError, match="39 columns"):
        feature_vectors(FrontEnd(), CEPSTRA, TRANSFORM.T)
    with pytest.raises(InputError, match="frames, 13"):
        feature_vectors(FrontEnd(), CEPSTRA.T)
