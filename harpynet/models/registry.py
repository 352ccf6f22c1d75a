"""Finds a model by its name or its folder. Nothing else knows the kinds of model."""

import dataclasses
import difflib
import logging
import os
import shutil
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from harpynet.errors import InputError, OptionError
from harpynet.models.base import AcousticModel
from harpynet.models.catalogue import (
    GRANITE,
    GRANITE_FAST,
    Job,
    default_model,
    model_of_environment,
    name_meant,
)
from harpynet.models.ctc.granite import checkpoint
from harpynet.models.hub import is_hub_name
from harpynet.models.transcriber import TextModel
from harpynet.models.transfer import DiskError, UnreachableError
from harpynet.models.units import Units
from harpynet.storage.bundled import (
    BUNDLED_HYBRID,
    BUNDLED_MODEL,
    bundled_lexicon_path,
    bundled_model_folder,
    bundled_ngram_path,
)
from harpynet.storage.files import PathLike

Model = AcousticModel | TextModel

_names: weakref.WeakKeyDictionary[Model, str] = weakref.WeakKeyDictionary()

logger = logging.getLogger(__name__)


def load_model(name: PathLike | Model | None = None, device: str = "cpu") -> Model:
    """`name` is one that `harpynet models` lists, a model's folder, or a Hugging Face name. The
    default is HARPYNET_MODEL, or else the model for dictation. `device` is where a large one runs.
    """
    if name is None and (name := model_of_environment()) is None:
        return DefaultModels().load(Job(), device)
    if not isinstance(name, str | os.PathLike):
        return name
    try:
        return _load_named(name, device)
    except UnreachableError as error:
        if isinstance(error, DiskError) or name not in _BY_NAME:  # these come with their remedies
            raise
        raise UnreachableError(
            f"{error}; on a machine with a network, run `harpynet models get {name} -o FOLDER`, "
            "and give that folder as --model"
        ) from None


def _load_named(name: PathLike, device: str) -> Model:
    kind = _kind_of(name)
    if device != "cpu" and not kind.takes_device:
        raise OptionError(f"--device goes with Hugging Face models; {name} runs on the CPU alone")
    model = kind.load(name, device) if kind.takes_device else kind.load(name)
    _names[model] = os.fspath(name)
    return model


def load_english_for_partials() -> Model:
    """The model that gives English partial words for one that has a `lighter` form."""
    return load_model(BUNDLED_HYBRID)


def load_understudy(folder: Path) -> Model:
    """It runs the same code as the model that is being downloaded to this folder."""
    from harpynet.models.ctc.granite import model

    return model.load_understudy(folder)


def name_of(model: Model) -> str | None:
    """As it was given to `load_model`. A model of the user's own making has none."""
    return next((name for known, name in list(_names.items()) if known is model), None)


def save_copy(name: PathLike, folder: Path) -> None:
    """Fill an empty folder with all that a model needs to load with no network."""
    if not (copy := _kind_of(name).copy):
        raise OptionError(f"{name}: needs no network as it is; copy its folder")
    copy(name, folder)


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


class Abilities(Protocol):
    """What options are checked against."""

    @property
    def unsupported(self) -> Mapping[str, str]: ...

    @property
    def languages(self) -> Sequence[str]: ...


def known_abilities(name: object) -> Abilities | None:
    """Those of a large model that are known before it is downloaded."""
    if name not in (GRANITE, GRANITE_FAST):
        return None
    from harpynet.models.ctc.granite.model import GraniteModel

    return cast(Abilities, GraniteModel)


class DefaultModels:
    """The models that jobs have chosen, each loaded once. Threads may share it."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[str, str], Model] = {}
        self._lock, self._lacks_granite = threading.RLock(), False

    def name_for(self, job: Job) -> str:
        name = default_model(job)
        may_give_way = name == GRANITE and not job.needs_granite and not job.made_for
        return BUNDLED_HYBRID if may_give_way and self._lacks_granite else name

    def loaded(self, job: Job, device: str) -> Model | None:
        return self._loaded.get((self.name_for(job), device))

    def takes_device(self, job: Job) -> bool:
        return _kind_of(self.name_for(job)).takes_device

    def load(self, job: Job, device: str) -> Model:
        """Where Granite is only the default and cannot be had, the hybrid stands in for good."""
        with self._lock:
            try:
                return self._load(self.name_for(job), device)
            except UnreachableError as error:
                if job.made_for:
                    raise
                if job.needs_granite:
                    raise type(error)(f"{error}; {job.needs_granite}") from None
                logger.warning("%s; using %s, which makes more errors", error, BUNDLED_HYBRID)
                self._lacks_granite = True
                return self._load(self.name_for(job), device)

    def _load(self, name: str, device: str) -> Model:
        if (name, device) not in self._loaded:
            if device != "cpu" and not _kind_of(name).takes_device:
                logger.info("%s runs on the CPU, whatever the device", name)
                self._loaded[name, device] = self._load(name, "cpu")
            else:
                self._loaded[name, device] = _load_named(name, device)
        return self._loaded[name, device]


# The kinds of model. Each imports its code only when it is used.


class _Kind(NamedTuple):
    load: Callable[..., Any]
    copy: Callable[[PathLike, Path], None] | None = None  # a plain folder needs no help
    takes_device: bool = False


def _load_granite(name: PathLike, device: str) -> Model:
    from harpynet.models.ctc.granite.model import load_granite

    return load_granite(None if name in _BY_NAME else Path(name), name == GRANITE_FAST, device)


def _copy_granite(name: PathLike, folder: Path) -> None:
    checkpoint.save_copy(folder, lower_half=name == GRANITE_FAST)


def _load_hybrid(name: PathLike) -> Any:
    from harpynet.models.hybrid.folder import BUNDLED_FOLDER, read_hybrid
    from harpynet.models.hybrid.model import HybridModel

    return HybridModel(read_hybrid(BUNDLED_FOLDER if name == BUNDLED_HYBRID else name))


def _copy_hybrid(name: PathLike, folder: Path) -> None:
    from harpynet.models.hybrid.folder import write_self_contained

    write_self_contained(_load_hybrid(name).files, folder)


def _load_sphinx(name: PathLike) -> Model:
    from harpynet.models.gmm.sphinx import read_sphinx_model

    if name != BUNDLED_MODEL:
        return read_sphinx_model(Path(name))
    return dataclasses.replace(
        read_sphinx_model(bundled_model_folder()),
        lexicon_path=bundled_lexicon_path(),
        ngram_path=bundled_ngram_path(),
    )


def _copy_bundled_gmm(name: PathLike, folder: Path) -> None:
    shutil.copytree(bundled_model_folder(), folder, dirs_exist_ok=True)
    for path in bundled_lexicon_path(), bundled_ngram_path():
        shutil.copy(path, folder)


def _load_trained_gmm(name: PathLike) -> Model:
    from harpynet.models.gmm.native import read_native_model

    return read_native_model(Path(name))


def _load_with_torch(name: PathLike, device: str) -> Model:
    from harpynet.models.huggingface import is_whisper

    if is_whisper(str(name)):
        from harpynet.models.whisper.model import Whisper

        return Whisper(str(name), device)
    from harpynet.models.ctc.pretrained import load_ctc

    return load_ctc(str(name), device)


def _copy_with_torch(name: PathLike, folder: Path) -> None:
    from harpynet.models.huggingface import is_whisper, read_parts

    for part in read_parts(str(name), is_whisper(str(name)), "cpu"):
        part.save_pretrained(folder)


_GRANITE = _Kind(_load_granite, _copy_granite, takes_device=True)
_HYBRID = _Kind(_load_hybrid, _copy_hybrid)
_TORCH = _Kind(_load_with_torch, _copy_with_torch, takes_device=True)

_BY_NAME: dict[PathLike, _Kind] = {
    GRANITE: _GRANITE,
    GRANITE_FAST: _GRANITE,
    checkpoint.PUBLISHED.repository: _GRANITE,
    BUNDLED_HYBRID: _HYBRID,
    BUNDLED_MODEL: _Kind(_load_sphinx, _copy_bundled_gmm),
}
_BY_FILE = {  # that a folder holds
    "hybrid.json": _HYBRID,
    "model.json": _Kind(_load_trained_gmm),
    "mdef": _Kind(_load_sphinx),
    "config.json": _TORCH,
}


def _kind_of(name: PathLike) -> _Kind:
    if name in _BY_NAME:
        return _BY_NAME[name]
    folder = Path(name)
    if checkpoint.is_granite(folder):
        return _GRANITE._replace(copy=None)
    for file, kind in _BY_FILE.items():
        if (folder / file).exists():
            return kind
    if not folder.exists() and is_hub_name(name) and not _is_mistyped(folder):
        return _TORCH
    if not folder.exists() and (meant := name_meant(str(name))):
        raise InputError(
            f"{name}: is not a model; did you mean {meant}? `harpynet models` lists the names"
        )
    raise InputError(
        f"{name}: is not a model; give a name that `harpynet models` lists, a Hugging Face name, "
        f"or a model's folder (the one that holds one of {', '.join(_BY_FILE)})"
    )


def _is_mistyped(path: Path) -> bool:
    """Whether a folder here has nearly this name, in which case the hub is not asked for it."""
    beside = [other.name.lower() for other in path.parent.glob("*/")]
    return bool(difflib.get_close_matches(path.name.lower(), beside, cutoff=0.9))
