"""The native model folder: what is saved comes back, and damage gets an error."""

import json
import random
import shutil

import numpy as np
import pytest

from harpynet import HarpynetError, Recognizer, load_model
from harpynet.models.gmm.native import NativeModel, write_native_model
from harpynet.storage.archive import read_arrays, write_arrays

pytestmark = pytest.mark.slow

ODD_VALUES = [None, True, -1, 0, 3, 1e30, 10**30, float("nan"), "", "x", "../x", [], [[]], [7], {}]


@pytest.fixture
def folder(toy_model, tmp_path):
    return shutil.copytree(toy_model, tmp_path / "model")


def outcome(folder, data):
    try:
        return Recognizer(folder, jobs=1).transcribe(data / "u000.wav").status
    except HarpynetError as error:
        assert str(folder) in str(error) or "no n-gram" in str(error)
        assert "\n" not in str(error)
        return "refused"


@pytest.mark.parametrize("name", ["an4_ci_cont", "hub4wsj_sc_8k"])
def test_a_sphinx_model_scores_the_same_once_saved(shared, tmp_path, name):
    original = load_model(shared / "sphinx-models" / name)
    write_native_model(NativeModel.of(original), tmp_path)
    saved, columns = load_model(tmp_path), np.arange(original.units.n_columns, dtype=np.int32)
    cepstra = np.random.default_rng(0).normal(size=(20, 13)).astype(np.float32)
    costs = [model.scorer(columns).costs(model.features(cepstra)) for model in (original, saved)]
    np.testing.assert_array_equal(*costs)
    assert saved.units.digest == original.units.digest


def test_a_description_saved_by_another_editor_loads(folder, toy_data):
    text = (folder / "model.json").read_text("utf-8")
    (folder / "model.json").write_text(text, "utf-8-sig", newline="\r\n")
    assert outcome(folder, toy_data) == "ok"


def test_a_later_version_is_refused_by_name(folder, harpynet_cli, toy_data):
    (folder / "model.json").write_text('{"version": 2}')
    result = harpynet_cli("transcribe", "--model", folder, toy_data / "u000.wav")
    assert (result.exit_code, "has format version 2; upgrade" in result.stderr) == (1, True)


def test_a_pickle_is_never_loaded(folder, toy_data):
    class Trap:
        def __reduce__(self):
            return open, (str(folder / "ran"), "w")

    np.savez(folder / "arrays.npz", means=np.array([Trap()]))
    assert (outcome(folder, toy_data), (folder / "ran").exists()) == ("refused", False)


def test_missing_cut_and_scrambled_files(folder, toy_data):
    chance = random.Random(0)
    for path in sorted(folder.iterdir()):
        whole = path.read_bytes()
        path.unlink()
        assert outcome(folder, toy_data) == ("ok" if path.name == "calibration.json" else "refused")
        for _ in range(10):
            at = chance.randrange(len(whole))
            path.write_bytes(
                whole[:at] + chance.choice([b"", chance.randbytes(4) + whole[at + 4 :]])
            )
            found = outcome(folder, toy_data)
            assert found == "refused" or path.name != "model.json"
        path.write_bytes(whole)


@pytest.mark.filterwarnings("error")
def test_odd_values_in_the_description(folder, toy_data):
    chance, text, outcomes = random.Random(0), (folder / "model.json").read_text("utf-8"), set()
    for _ in range(200):
        description = json.loads(text)
        part = chance.choice([description, description["front_end"]])
        part[key := chance.choice(list(part))] = chance.choice(ODD_VALUES)
        if chance.random() < 0.1:
            del part[key]
        (folder / "model.json").write_text(json.dumps(description))
        outcomes.add(outcome(folder, toy_data))
    assert outcomes >= {"ok", "refused"}


@pytest.mark.filterwarnings("error")
def test_odd_arrays(folder, toy_data):
    chance, whole, outcomes = random.Random(0), read_arrays(folder / "arrays.npz"), set()

    def spoiled(array):
        array = array.astype(float if array.dtype.kind == "f" else np.uint32)
        values = [0, 1e-30, 1e11, -1e11, 1e300, np.nan, np.inf]
        value = chance.choice(values if array.dtype.kind == "f" else [0, 1, 200, 2**31 - 1])
        array.flat[chance.choice([chance.randrange(array.size), slice(None)])] = value
        return array

    damages = [np.ravel, np.transpose, np.sum, np.negative, *[spoiled] * 8]
    damages += [lambda a: a[1:], lambda a: a[..., 1:], lambda a: a[:0], lambda a: a[None]]
    damages += [lambda a: a[..., None], lambda a: a.astype("S2"), lambda a: a.astype(complex)]
    for _ in range(200):
        arrays = dict(whole)
        array = arrays.pop(name := chance.choice(list(arrays)))
        if chance.random() < 0.95:
            arrays[name] = chance.choice(damages)(array)
        write_arrays(folder / "arrays.npz", arrays)
        outcomes.add(outcome(folder, toy_data))
    assert outcomes >= {"ok", "refused"}
