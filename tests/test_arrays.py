import numpy as np
import pytest

from harpynet.arrays import moving_max, quantile


@pytest.mark.parametrize("length", [1, 2, 7, 100])
@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.98, 1])
def test_a_quantile_is_numpys(length, share):
    values = np.random.default_rng(length).normal(size=length)
    assert quantile(values, share) == pytest.approx(np.quantile(values, share))


@pytest.mark.parametrize("length", [0, 1, 3, 50])
@pytest.mark.parametrize("reach", [0, 1, 8])
def test_a_moving_maximum_is_that_of_each_values_neighbours(length, reach):
    values = np.random.default_rng(length).normal(size=length)
    expected = [values[max(0, at - reach) : at + reach + 1].max() for at in range(length)]
    assert moving_max(values, reach).tolist() == expected
