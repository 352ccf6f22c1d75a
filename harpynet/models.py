"""Finds a model by its name or its folder. Nothing else knows the kinds of model."""

import dataclasses
import difflib
import os
import shutil
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

from harpynet.acoustic.ctc.granite import checkpoint
from harpynet.acoustic.gmm.model import GmmModel
from harpynet.acoustic.gmm.sphinx.folder import read_sphinx_model
from harpynet.acoustic.model import AcousticModel
from harpynet.acoustic.units import Units
from harpynet.bundled import (
    BUNDLED_HYBRID,
    BUNDLED_MODEL,
    bundled_lexicon_path,
    bundled_model_folder,
    bundled_ngram_path,
)
from harpynet.errors import InputError, OptionError
from harpynet.files import PathLike
from harpynet.hub import is_hub_name
from harpynet.transcriber import TextModel

if TYPE_CHECKING:
    from harpynet.acoustic.hybrid.model import HybridModel

Model = AcousticModel | TextModel

GRANITE, GRANITE_FAST = "granite", "granite-fast"
_GRANITE_NAMES = GRANITE, GRANITE_FAST, checkpoint.PUBLISHED.repository


def load_model(name: PathLike | Model = BUNDLED_MODEL, device: str = "cpu") -> Model:
    """`name` is "en-us", "en-us-hybrid", a model's folder, or a Hugging Face name. `device` is
    where torch runs a model of the last kind."""
    if not isinstance(name, str | os.PathLike):
        return name
    if _is_granite(name):
        from harpynet.acoustic.ctc.granite.model import load_granite

        folder = None if name in _GRANITE_NAMES else Path(name)
        return load_granite(folder, name == GRANITE_FAST, device)
    if _is_neural(name):
        from harpynet.pretrained import is_whisper

        if is_whisper(str(name)):
            from harpynet.seq2seq.whisper import Whisper

            return Whisper(str(name), device)
        from harpynet.acoustic.ctc.pretrained import load_ctc

        return load_ctc(str(name), device)
    model = _load_hybrid(name) if _is_hybrid(name) else _load_gmm(name)
    if device != "cpu":
        raise OptionError(f"--device goes with Hugging Face models; {name} runs on the CPU alone")
    return model


def is_model(thing: object) -> bool:
    if AcousticModel not in type(thing).__mro__:
        return isinstance(thing, TextModel)
    kinds: dict[str, type] = {"units": Units, "sample_rate": Integral, "frame_seconds": Real}
    for name, kind in kinds.items():
        if not isinstance(getattr(thing, name), kind):
            raise OptionError(f"the model needs `{name}`; see AcousticModel")
    return True


def with_frames(model: Model) -> AcousticModel:
    """The model, if it can be searched through a network."""
    if isinstance(model, TextModel):
        raise OptionError(f"this needs a search through a network: {model.unsupported['network']}")
    return model


def save_copy(name: PathLike, folder: Path) -> None:
    """Fill an empty folder with all that a model needs to load with no network."""
    if _is_hybrid(name):
        from harpynet.acoustic.hybrid.folder import write_self_contained

        write_self_contained(_load_hybrid(name).files, folder)
    elif name in _GRANITE_NAMES:
        checkpoint.save_copy(folder, lower_half=name == GRANITE_FAST)
    elif _is_neural(name) and not _is_granite(name):
        from harpynet.pretrained import is_whisper, read_parts

        for part in read_parts(str(name), is_whisper(str(name)), "cpu"):
            part.save_pretrained(folder)
    elif name == BUNDLED_MODEL:
        shutil.copytree(bundled_model_folder(), folder, dirs_exist_ok=True)
        for path in bundled_lexicon_path(), bundled_ngram_path():
            shutil.copy(path, folder)
    else:
        raise OptionError(f"{name}: needs no network as it is; copy its folder")


def _is_granite(name: PathLike) -> bool:
    return name in _GRANITE_NAMES or checkpoint.is_granite(Path(name))


def _is_hybrid(name: PathLike) -> bool:
    return name == BUNDLED_HYBRID or (name != BUNDLED_MODEL and Path(name, "hybrid.json").exists())


def _load_hybrid(name: PathLike) -> "HybridModel":
    from harpynet.acoustic.hybrid.folder import BUNDLED_FOLDER, read_hybrid
    from harpynet.acoustic.hybrid.model import HybridModel

    return HybridModel(read_hybrid(BUNDLED_FOLDER if name == BUNDLED_HYBRID else name))


def _is_neural(name: PathLike) -> bool:
    path = Path(name)
    if (
        name == BUNDLED_MODEL
        or _is_hybrid(name)
        or (path / "model.json").exists()
        or (path / "mdef").exists()
    ):
        return False
    if path.exists():
        return (path / "config.json").exists()
    return is_hub_name(name) and not _is_mistyped(path)


def _is_mistyped(path: Path) -> bool:
    """Whether a folder here has nearly this name, in which case the hub is not asked for it."""
    beside = [other.name.lower() for other in path.parent.glob("*/")]
    return bool(difflib.get_close_matches(path.name.lower(), beside, cutoff=0.9))


def _load_gmm(name: PathLike) -> GmmModel:
    if name == BUNDLED_MODEL:
        return dataclasses.replace(
            read_sphinx_model(bundled_model_folder()),
            lexicon_path=bundled_lexicon_path(),
            ngram_path=bundled_ngram_path(),
        )
    folder = Path(name)
    if (folder / "model.json").exists():
        from harpynet.acoustic.gmm.native import read_native_model

        return read_native_model(folder)
    if (folder / "mdef").exists():
        return read_sphinx_model(folder)
    raise InputError(
        f"{name}: is not a model; give a name that `harpynet models` lists, a Hugging Face name, "
        "or a model's folder (the one that holds 'model.json', 'hybrid.json', 'mdef' or "
        "'config.json')"
    )
