"""Reads Granite's files as its makers publish them, or as transformers saves them."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.models.hub import Pinned
from harpynet.models.transfer import File
from harpynet.storage.files import read_text, reading
from harpynet.text.typed import parse_json

MODEL_TYPE = "granite_speech5_ctc"
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
FILES = CONFIG, TOKENIZER, WEIGHTS
_LOWER_HALF = "lower-half.txt"
# Its makers have put other weights under this name before, so the revision is pinned.
PUBLISHED = Pinned(
    "Granite Speech",
    "ibm-granite/granite-speech-5.0-470m-turboctc",
    "b8e0718e5b6d70b2e079add8a07c7689c95b89f1",
    {
        CONFIG: File("aabd64a2da736a1a1c21237c896b71628f6dd7364f1f5ec8a77f5e04b3ef1011", 921),
        TOKENIZER: File(
            "a1c3ca763ce0690faf0df3456365358547acfdf766122c9e4a69be8e8708042e", 1_699_784
        ),
        WEIGHTS: File(
            "5b569c3744c42a9172ac976881539926b66176d03fbaaa3c51b5d2960067f6fc", 946_311_576
        ),
    },
)


class Shape(NamedTuple):
    n_bands: int
    n_blocks: int
    n_heads: int
    head_width: int
    window: int  # frames that attend to each other
    halving_blocks: list[int]  # each of these halves the frame rate


def is_granite(folder: Path) -> bool:
    if not (folder / CONFIG).is_file():
        return False
    config = _json(folder / CONFIG)
    return isinstance(config, dict) and config.get("model_type") == MODEL_TYPE


def is_lower_half(folder: Path) -> bool:
    return (folder / _LOWER_HALF).exists()


def save_copy(folder: Path, lower_half: bool) -> None:
    """Of the published model, for a machine with no network."""
    published = PUBLISHED.fetch()
    for name in FILES:
        shutil.copyfile(published / name, folder / name)
    if lower_half:
        note = "While this file is here, harpynet runs the model's lower half: granite-fast.\n"
        (folder / _LOWER_HALF).write_text(note, encoding="utf-8")


class Checkpoint:
    """An array is read only when it is asked for, so memory never holds them all."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        config, tokenizer = _json(folder / CONFIG), _json(folder / TOKENIZER)
        try:
            self.shape = _shape(config["encoder_config"])
            vocabulary = tokenizer["model"]["vocab"]
            self.labels = sorted(vocabulary, key=vocabulary.get)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            raise InputError(
                f"{folder}: its {CONFIG} or {TOKENIZER} is not Granite Speech's; get them again"
            ) from None
        if not self._fits():
            raise InputError(f"{folder}: its files do not fit each other; get them all again")

    def _fits(self) -> bool:
        """Kernels check no bounds, and ONNX Runtime's errors name no file."""
        shape, last = self.shape, f"layers.{self.shape.n_blocks - 1}.self_attn"
        width, n_features = self.array("input_linear.weight").shape
        n_distances, head_width = self.array(f"{last}.rel_pos_emb.weight").shape
        return (
            n_features == 4 * shape.n_bands
            and head_width == shape.head_width
            and len(self.array(f"{last}.q_proj.weight")) == shape.n_heads * head_width
            and 0 < 2 * shape.window < n_distances
            and self.array("out.bias").shape == (len(self.labels),)
            and self.array("out_mid.weight").shape == (width, len(self.labels))
            and len({*shape.halving_blocks} & {*range(shape.n_blocks // 2)})
            == len(shape.halving_blocks)
        )

    def layer(self, name: str) -> tuple[Float32Array, Float32Array]:
        return self.array(f"{name}.weight"), self.array(f"{name}.bias")

    def array(self, name: str) -> Float32Array:
        import ml_dtypes  # noqa: F401 - it teaches NumPy bfloat16
        from safetensors import SafetensorError, safe_open

        path = self.folder / WEIGHTS
        try:
            # Opened anew each time, since the pages that it has read count as memory until closed.
            with reading(path), safe_open(path, "numpy") as file:
                return file.get_tensor(f"encoder.{name}").astype(np.float32)
        except SafetensorError as error:
            raise InputError(f"{path}: is not Granite's weights ({error}); get it again") from None


def _json(path: Path) -> Any:
    return parse_json(path, read_text(path))


def _shape(config: dict[str, Any]) -> Shape:
    return Shape(
        n_bands=int(config["num_mel_bins"]),
        n_blocks=int(config["num_hidden_layers"]),
        n_heads=int(config["num_attention_heads"]),
        head_width=int(config["head_dim"]),
        window=int(config["context_size"]),
        halving_blocks=[int(number) for number in config["subsample_layers"]],
    )
