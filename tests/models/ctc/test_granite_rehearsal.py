"""What is done while Granite's weights are on their way."""

import shutil
import subprocess

import pytest
from tiny_granite import write_granite

from harpynet import Recognizer
from harpynet.models.ctc.granite import rehearsal
from harpynet.models.registry import load_understudy

pytestmark = pytest.mark.slow


def test_a_rehearsal_leaves_only_the_weights_to_prepare(tmp_path, monkeypatch, sample):
    whole = write_granite(tmp_path / "whole")
    begun = shutil.copytree(whole, tmp_path / "begun", ignore=shutil.ignore_patterns("model.*"))
    monkeypatch.setenv("HARPYNET_CACHE", str(cache := tmp_path / "cache"))
    Recognizer(load_understudy(begun)).transcribe(sample)
    rehearsed = set(cache.iterdir())
    Recognizer(whole).transcribe(sample)
    assert any(path.name.startswith("network") for path in rehearsed)
    assert {path.name.partition("-")[0] for path in set(cache.iterdir()) - rehearsed} == {"granite"}


def test_a_failed_download_leaves_no_process(tmp_path, monkeypatch):
    def started(*arguments, **options):
        children.append(start(*arguments, **options))
        return children[-1]

    children, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", started)
    with pytest.raises(KeyboardInterrupt), rehearsal.rehearsing(tmp_path):
        raise KeyboardInterrupt
    (child,) = children
    assert child.poll() is not None
