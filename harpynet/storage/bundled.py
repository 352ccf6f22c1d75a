"""Where harpynet's own files are: its cache, and the en-us acoustic model, lexicon and trigram.

Those three are data files in the pocketsphinx wheel, which is located but never imported.
"""

import importlib.util
import os
from pathlib import Path

from harpynet.errors import InputError

BUNDLED_MODEL, BUNDLED_HYBRID = "en-us", "en-us-hybrid"
BUNDLED_NGRAM = "en-us.lm.bin"


def cache_folder() -> Path:
    import platformdirs  # --help does without

    return Path(os.environ.get("HARPYNET_CACHE") or platformdirs.user_cache_dir("harpynet"))


def bundled_model_folder() -> Path:
    return _bundled_path("en-us")


def bundled_lexicon_path() -> Path:
    return _bundled_path("cmudict-en-us.dict")


def bundled_ngram_path() -> Path:
    return _bundled_path(BUNDLED_NGRAM)


def _bundled_path(name: str) -> Path:
    package = importlib.util.find_spec("pocketsphinx")
    for folder in (package and package.submodule_search_locations) or ():
        path = Path(folder, "model", "en-us", name)
        if path.exists():
            return path
    raise InputError(
        f"{name}: this part of the en-us model is not installed; "
        "in a clone of harpynet, run: pip uninstall pocketsphinx && pip install ."
    )
