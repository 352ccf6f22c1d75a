"""Loads a Hugging Face model by name or from a folder.

Weights are read from safetensors files alone, and code that comes with a model is never run.
transformers is only ever given a folder, so it makes no request: hub.py does the downloading.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from harpynet.errors import HarpynetError, InputError, MissingExtraError, OptionError
from harpynet.models.hub import Snapshot

try:
    import torch
    import transformers
except ImportError:
    raise MissingExtraError("neural", "a Hugging Face model") from None

_CONFIG, _GENERATION, _ADAPTER = "config.json", "generation_config.json", "adapter_config.json"
_WEIGHTS = "model.safetensors", "model.safetensors.index.json"
_VOCABULARIES = "tokenizer.json", "vocab.json", "vocab.txt", "tokenizer.model", "spiece.model"
_EXTRACTORS = "processor_config.json", "preprocessor_config.json"
# A model has some of these. They are downloaded in order, so one with an extractor has the rest.
_SMALL_FILES = (
    _GENERATION,
    _ADAPTER,
    "tokenizer_config.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "normalizer.json",
    "merges.txt",
    *_VOCABULARIES,
    *_EXTRACTORS,
)
_TRAINING_ONLY = "masked_spec_embed"  # a weight that checkpoints may leave out


def is_whisper(name: str) -> bool:
    with _loading(name):
        folder = Path(name)
        if not folder.is_dir():
            snapshot = Snapshot.cached(name) or Snapshot.newest(name)
            folder = snapshot.fetch([_CONFIG], quietly=True)
        return _read_config(name, folder).model_type == "whisper"


def read_parts(name: str, whisper: bool, device: str) -> tuple[Any, Any, Any]:
    """The network, its feature extractor and its tokenizer."""
    _check_device(device)
    kind = transformers.AutoModelForSpeechSeq2Seq if whisper else transformers.AutoModelForCTC
    with _loading(name):
        folder = Path(name) if Path(name).is_dir() else _fetch(name, whisper)
        config = _read_config(name, folder)
        _weight_files(name, config, lambda file: (folder / file).is_file(), folder.joinpath)
        if transformers.utils.is_peft_available() and (folder / _ADAPTER).exists():
            raise InputError(
                f"{name}: has a PEFT adapter, which could bring in other weights and code; if you "
                "trust it, call merge_and_unload() and save_pretrained(FOLDER), and give that"
            )
        network, report = kind.from_pretrained(
            folder,
            config=config,
            use_safetensors=True,
            trust_remote_code=False,
            # A config may name these, as code on the hub, which would be fetched and run.
            attn_implementation=None,
            experts_implementation=None,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if missing := [key for key in report["missing_keys"] if _TRAINING_ONLY not in key]:
            raise InputError(
                f"{name}: has no weights for {min(missing)}; "
                "give a model that was fine-tuned for speech recognition"
            )
        extractor, tokenizer = (
            reader.from_pretrained(folder, trust_remote_code=False)
            for reader in (transformers.AutoFeatureExtractor, transformers.AutoTokenizer)
        )
        return network.to(device).eval(), extractor, tokenizer


load_parts = functools.lru_cache(maxsize=2)(read_parts)  # for callers that leave them as they are


def _fetch(name: str, whisper: bool) -> Path:
    """The folder of a model on the hub. A model that is wholly cached needs no request."""
    cached = Snapshot.cached(name)
    parts = [_VOCABULARIES, _EXTRACTORS, *([[_GENERATION]] if whisper else [])]
    if cached and all(any(map(cached.holds, choices)) for choices in parts):
        snapshot, small_files = cached, [*filter(cached.holds, _SMALL_FILES)]
    else:
        snapshot, small_files = Snapshot.newest(name), [*_SMALL_FILES]

    def fetch_one(file: str) -> Path:
        return snapshot.fetch([file], quietly=True) / file

    config = _read_config(name, fetch_one(_CONFIG).parent)
    has = snapshot.holds if any(map(snapshot.holds, _WEIGHTS)) else snapshot.offers
    return snapshot.fetch(_weight_files(name, config, has, fetch_one), small_files)


def _read_config(name: str, folder: Path) -> Any:
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type != "whisper" and type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
        raise InputError(f"{name}: is a {config.model_type} model; give a CTC model or Whisper")
    for part in config, config.get_text_config(decoder=True):
        if getattr(part, "quantization_config", None):
            raise InputError(
                f"{name}: is quantised, and its quantiser could fetch and run code; "
                "give the model that it was made from"
            )
    return config


def _weight_files(
    name: str, config: Any, has: Callable[[str], bool], path_of: Callable[[str], Path]
) -> list[str]:
    """The files that transformers will take weights from. It unpickles any whose name does not
    end in .safetensors, even when it is told to use safetensors."""
    first = getattr(config, "transformers_weights", None)
    if first is None:
        first = next(filter(has, _WEIGHTS), None)
    if first is None:
        raise _pickled(name, "has no safetensors weights")
    files = [first]
    if first.endswith(".safetensors.index.json"):
        index = json.loads(path_of(_inside(name, first)).read_bytes())
        files = sorted(set(index["weight_map"].values()))
    for file in files:
        if not _inside(name, file).endswith(".safetensors"):
            raise _pickled(name, f"has weights in {file!r}, which is no safetensors file")
    return files


def _inside(name: str, file: str) -> str:
    path = PureWindowsPath(file)  # which knows both kinds of slash
    if path.anchor or ".." in path.parts:
        raise InputError(f"{name}: names {file!r}, which is outside its folder; give another model")
    return file


def _pickled(name: str, fault: str) -> InputError:
    return InputError(
        f"{name}: {fault}, and pickled weights (.bin) could run code; if you trust it, load it "
        "with transformers, call save_pretrained(FOLDER), and give that"
    )


@contextlib.contextmanager
def inference() -> Iterator[None]:
    """Segments are what is spread over the cores, so each is computed by one thread. That also
    keeps results the same at any number of jobs."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(before)


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # each back end has its own way to be absent
        raise OptionError(
            f"the device {device!r} cannot be used ({_first_line(error)}); try cpu, cuda or mps"
        ) from None


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    """Quiets the library's reports, and turns its failures into ours."""
    logs = transformers.logging
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    hook = logs.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    except HarpynetError:
        raise
    except Exception as error:  # JSON, safetensors and tokenizers share no base class
        raise InputError(
            f"{name}: cannot be loaded ({_first_line(error)}); give the folder or the Hugging "
            "Face name of a model with safetensors weights"
        ) from None
    finally:
        logs.set_verbosity(verbosity)
        logs.set_tqdm_hook(hook)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
