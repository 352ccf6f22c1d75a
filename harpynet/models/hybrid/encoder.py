"""Finds the published Whisper encoder that training starts from, and reads its weights."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harpynet.errors import InputError
from harpynet.models.hub import Snapshot, is_hub_name
from harpynet.models.transfer import File
from harpynet.storage.archive import Arrays
from harpynet.storage.files import PathLike, read_text, reading, sha256_of

WEIGHTS, CONFIG = "model.safetensors", "config.json"
POSITIONS = "embed_positions.weight"  # the one array that is never trained

_PREFIX = re.compile(r"(model\.)?encoder\.")


@dataclass(frozen=True)
class Encoder:
    source: str  # a repository on the Hugging Face hub, or a folder's absolute path
    revision: str | None  # the repository's commit; None for a folder
    sha256: str  # of its weights file
    n_heads: int

    @classmethod
    def find(cls, name: PathLike) -> "Encoder":
        """A Whisper model's folder, or its name on the hub, which is downloaded if need be."""
        if Path(name).is_dir():
            config = Path(name).resolve() / CONFIG
            n_heads, weights = _count_heads(config), config.with_name(WEIGHTS)
            return cls(str(config.parent), None, sha256_of(weights), n_heads)
        if not is_hub_name(name):
            raise InputError(f"{name}: is neither a Whisper model's folder nor a Hugging Face name")
        snapshot = Snapshot.cached(str(name))
        if not (snapshot and snapshot.holds(WEIGHTS)):
            snapshot = Snapshot.newest(str(name))
        n_heads = _count_heads(snapshot.fetch([CONFIG], quietly=True) / CONFIG)
        weights = snapshot.fetch([WEIGHTS]) / WEIGHTS
        return cls(str(name), snapshot.revision, sha256_of(weights), n_heads)

    def fetch(self, copy: Path | None = None) -> Path:
        """The weights file, checked against its hash. `copy` is used if it exists."""
        if copy and copy.exists():
            path = copy
        elif self.revision is None:
            path = Path(self.source, WEIGHTS)
        else:
            snapshot = Snapshot(self.source, self.revision)
            return snapshot.fetch([WEIGHTS], pins={WEIGHTS: File(self.sha256, 0)}) / WEIGHTS
        if sha256_of(path) != self.sha256:
            raise InputError(
                f"{path}: is not the encoder that the model was trained on (its SHA-256 differs); "
                "delete it and get it again"
            )
        return path


def read_encoder(path: Path) -> Arrays:
    """The encoder's arrays in a Whisper checkpoint, as float32, named from the encoder down."""
    from safetensors import SafetensorError, safe_open

    try:
        with reading(path), safe_open(path, "numpy") as file:
            arrays = {
                name[prefix.end() :]: file.get_tensor(name).astype(np.float32)
                for name in file.keys()  # noqa: SIM118
                if (prefix := _PREFIX.match(name))
            }
    except (SafetensorError, TypeError) as error:
        raise InputError(f"{path}: cannot be read as float16 or float32 ({error})") from None
    if POSITIONS not in arrays or "conv1.weight" not in arrays:
        raise InputError(f"{path}: holds no Whisper encoder; give one such as openai/whisper-tiny")
    return arrays


def count_layers(weights: Arrays) -> int:
    return sum(name.endswith(".fc1.weight") for name in weights)


def _count_heads(config: Path) -> int:
    text = read_text(config)
    try:
        return int(json.loads(text)["encoder_attention_heads"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        raise InputError(
            f"{config}: does not describe a Whisper model; give one such as openai/whisper-tiny"
        ) from None
