import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from harpynet import InputError, load_model
from harpynet.models import calibration
from harpynet.models.calibration import (
    CALIBRATION,
    bundled_calibration,
    chance,
    read_calibration,
    write_calibration,
)
from harpynet.models.gmm.native import write_native_model
from harpynet.models.registry import save_copy

STORED = Path(__file__).parents[1] / "stored"
BUNDLED = sorted(Path(calibration.__file__).with_name("calibrations").glob("*.json"))


def test_weights_are_found_by_name():
    evidence = {"unused": 7.0, "b": np.array([0.0, 1.0]), "a": 2.0}
    chances = chance(evidence, {"a": 0.5, "intercept": -1, "b": math.log(3)})
    assert chances == pytest.approx([0.5, 0.75])


@pytest.mark.parametrize("path", BUNDLED, ids=lambda path: path.stem)
def test_a_bundled_file_is_sound(path):
    own = bundled_calibration(path.stem)
    assert read_calibration(path, own if path.stem == "granite" else None) == own


@pytest.mark.parametrize(
    ("folder", "file"),
    [("model-1", "calibration-1.json"), ("hybrid-1", "calibration-1-hybrid.json")],
)
def test_a_folder_without_the_file_keeps_the_weights_that_it_had(folder, file):
    """If a bundled model is fitted again, such folders need a copy of its old file."""
    assert load_model(STORED / folder).calibration == read_calibration(STORED / file)


def test_a_folder_has_its_own_and_passes_it_on(tmp_path):
    own = bundled_calibration()._replace(temperature=3.5)
    for name in "model-1", "hybrid-2":
        write_calibration(own, shutil.copytree(STORED / name, tmp_path / name) / CALIBRATION)
    (tmp_path / "gmm").mkdir()
    write_native_model(load_model(tmp_path / "model-1"), tmp_path / "gmm")
    save_copy(tmp_path / "hybrid-2", tmp_path / "hybrid")
    assert [load_model(tmp_path / name).calibration for name in ("gmm", "hybrid")] == [own, own]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade harpynet"),
        ({"fillre": 1}, "the file must hold just temperature"),
        ({"chosen": [0, 1]}, "'chosen' must hold just intercept, log_odds"),
        ({"chosen": {"intercept": 0, "log_odds": math.nan}}, "'log_odds' must be a number"),
        ({"gap": "80"}, "'gap' must be a number"),
        ({"temperature": 0}, "'temperature' must be above 0"),
    ],
)
def test_a_faulty_file_is_refused(change, message, tmp_path):
    sound = json.loads((STORED / "calibration-1.json").read_text())
    (tmp_path / CALIBRATION).write_text(json.dumps(sound | change))
    with pytest.raises(InputError, match=f"{CALIBRATION}: .*{message}"):
        read_calibration(tmp_path / CALIBRATION)
