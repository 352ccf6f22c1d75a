import importlib.util

import pytest

from harpynet.errors import InputError
from harpynet.storage.bundled import bundled_lexicon_path, bundled_model_folder, bundled_ngram_path


def test_the_bundled_files_are_found():
    assert (bundled_model_folder() / "mdef").is_file()
    assert bundled_lexicon_path().read_text().startswith("'bout B AW T\n")
    assert bundled_ngram_path().read_bytes().startswith(b"Trie Language Model")


def test_a_missing_wheel_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        bundled_model_folder()
