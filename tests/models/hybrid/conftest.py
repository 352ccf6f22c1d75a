import shutil
from pathlib import Path

import numpy as np
import pytest

STORED = Path(__file__).parents[2] / "stored"


@pytest.fixture
def folder(request, tmp_path, monkeypatch):
    """A copy of the stored model, which has random weights. Its parameter is the version."""
    monkeypatch.setenv("HARPYNET_CACHE", str(tmp_path / "cache"))
    version = getattr(request, "param", 2)
    return Path(shutil.copytree(STORED / f"hybrid-{version}", tmp_path / "model"))


@pytest.fixture
def noise():
    """Makes so many samples of noise that swells and fades."""

    def make(n_samples):
        swell = 1.01 + np.sin(np.arange(n_samples) / 900)
        return (np.random.default_rng(0).normal(0, 0.05, n_samples) * swell).astype(np.float32)

    return make
