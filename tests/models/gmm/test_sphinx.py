"""The expected values were worked out from PocketSphinx 5.1.1's own use of the en-us files."""

import math
import shutil
import struct

import numpy as np
import pytest

from harpynet.errors import InputError
from harpynet.features.cepstra import compute_cepstra
from harpynet.features.vectors import feature_vectors
from harpynet.models.gmm import sphinx
from harpynet.models.gmm.sphinx import POSITION_LETTERS, read_definition
from harpynet.models.gmm.tied_scorer import TiedScorer
from harpynet.models.registry import load_model
from harpynet.storage.bundled import bundled_model_folder


@pytest.fixture(scope="module")
def model():
    return load_model()


def test_sizes(model):
    assert len(model.units.phones) == 42
    assert model.units.columns.shape == (29_324, 3)
    assert model.mixtures.means.shape == (42, 128, 39)
    assert [model.units.phones[phone] for phone in model.noise_phones] == ["+NSN+", "+SPN+"]
    triphones = read_definition(bundled_model_folder() / "mdef").triphones
    assert np.bincount(triphones[:, 0]).tolist() == [19_733, 37_960, 36_160, 43_200]


def test_gaussians_and_weights(model):
    mixtures = model.mixtures
    assert mixtures.means[0, 0, :3] == pytest.approx([-5.78669, -15.78693, -14.43417], abs=1e-5)
    assert mixtures.variances[0, 0, :3] == pytest.approx([12.93712, 35.43836, 86.56184], abs=1e-5)
    steps = np.rint(-np.log(mixtures.weights) / sphinx.QUANTUM).astype(int)
    assert steps[0, :8, 0].tolist() == [42, 111, 62, 100, 41, 105, 44, 111]
    assert (steps.min(), steps.max(), steps.sum()) == (2, 158, 146_800_805)
    sums = mixtures.weights.sum(axis=1)
    assert sums[:, 0] == pytest.approx([0.94582, 0.95736, 0.95338], abs=1e-5)
    assert [sums.min(), sums.mean(), sums.max()] == pytest.approx(
        [0.90955, 0.95068, 0.98859], abs=1e-5
    )


@pytest.mark.parametrize(
    ("phone", "loops"), [("AE", [0.70774, 0.78654, 0.59191]), ("SIL", [0.91803, 0.86812, 0.83088])]
)
def test_transitions(model, phone, loops):
    costs = model.units.transitions[model.units.phones.index(phone)]
    assert np.exp(-costs.diagonal()) == pytest.approx(loops, abs=1e-5)


@pytest.mark.parametrize(
    ("triphone", "senones"),
    [
        ("SIL K AE b", [2770, 2841, 2904]),
        ("K AE T i", [247, 274, 335]),
        ("AE T SIL e", [4242, 4423, 4519]),
        ("SIL AH SIL s", [507, 622, 796]),
        ("+NSN+ K AE b", [2770, 2841, 2904]),
        ("AE NG K s", [3501, 3515, 3533]),
        ("K NG AE i", [75, 76, 77]),
    ],
)
def test_triphones_back_off(model, triphone, senones):
    *phones, position = triphone.split()
    units = model.units
    unit = units.unit_of[POSITION_LETTERS.index(position), *map(units.phones.index, phones)]
    assert units.columns[unit].tolist() == senones


def test_exact_scores_of_the_test_signal(model):
    n = np.arange(16000)
    signal = ((n * n % 2003) - 1001) * (1 + n // 4000) / 32768
    cepstra = compute_cepstra(model.front_end, signal).cepstra
    features = feature_vectors(model.front_end, cepstra - cepstra.mean(axis=0))
    costs = TiedScorer(model.mixtures, np.array([0, 96, 247, 5125]), math.inf).costs(features)
    assert costs[50] == pytest.approx([149.184, 146.230, 148.769, 148.326], abs=2e-3)


def test_a_constant_signal_does_not_land_on_a_collapsed_gaussian(model):
    costs = model.scorer(np.arange(126)).costs(np.zeros((1, 39), np.float32))[0]
    by_phone = dict(zip(model.units.phones, costs.reshape(42, 3).min(axis=1), strict=True))
    assert by_phone["SIL"] < by_phone["ZH"]


def test_big_endian_parameters(tmp_path):
    values = np.arange(1, 13, dtype=">f4")
    header = b"s3\nversion 1.0\n  endhdr\n" + struct.pack(">7i", 0x11223344, 1, 2, 4, 1, 2, 12)
    (tmp_path / "means").write_bytes(header + values.tobytes())
    means, sizes = sphinx.read_gaussians(tmp_path / "means")
    assert sizes == (1, 2)
    assert means.tolist() == [[[1, 5, 6], [2, 7, 8], [3, 9, 10], [4, 11, 12]]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mdef", "means", "variances", "sendump", "transition_matrices"])
def test_a_damaged_file_loads_or_is_named(tmp_path, name):
    folder = shutil.copytree(bundled_model_folder(), tmp_path / "model")
    whole, rng = (folder / name).read_bytes(), np.random.default_rng(0)
    for size in 0, 10, len(whole) // 2:
        (folder / name).write_bytes(whole[:size])
        with pytest.raises(InputError, match=name):
            load_model(folder)
    for _ in range(8):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(1130 if name == "mdef" else 80, size=4)] = rng.integers(256, size=4)
        (folder / name).write_bytes(damaged.tobytes())
        try:
            assert load_model(folder).mixtures.n_senones == 5126
        except InputError as error:
            assert str(folder) in str(error)


def test_a_folder_that_is_no_model(tmp_path):
    with pytest.raises(InputError, match="is not a model"):
        load_model(tmp_path)
