"""Loads a Hugging Face model by name or from a folder.

Weights are read from safetensors files alone, and code that comes with a model is never run.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from harpynet.errors import HarpynetError, InputError, MissingExtraError, OptionError

try:
    import torch
    import transformers
except ImportError:
    raise MissingExtraError("neural", "a Hugging Face model") from None

_WEIGHTS = "model.safetensors", "model.safetensors.index.json"
_TRAINING_ONLY = "masked_spec_embed"  # a weight that checkpoints may leave out


def is_whisper(name: str) -> bool:
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.model_type != "whisper" and type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
        raise InputError(f"{name}: is a {config.model_type} model; give a CTC model or Whisper")
    return config.model_type == "whisper"


def read_parts(name: str, whisper: bool, device: str) -> tuple[Any, Any, Any]:
    """The network, its feature extractor and its tokenizer."""
    _check_device(device)
    kind = transformers.AutoModelForSpeechSeq2Seq if whisper else transformers.AutoModelForCTC
    with _loading(name):
        _check_weights(name)
        network, report = kind.from_pretrained(
            name,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if missing := [key for key in report["missing_keys"] if _TRAINING_ONLY not in key]:
            raise InputError(
                f"{name}: has no weights for {min(missing)}; "
                "give a model that was fine-tuned for speech recognition"
            )
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        return network.to(device).eval(), extractor, tokenizer


load_parts = functools.lru_cache(maxsize=2)(read_parts)  # for callers that leave them as they are


def _check_weights(name: str) -> None:
    """Asked for a model that has only pickled weights, transformers would have the hub convert
    it."""
    options = {"_raise_exceptions_for_missing_entries": False}
    if not any(transformers.utils.cached_file(name, file, **options) for file in _WEIGHTS):
        raise InputError(
            f"{name}: has no safetensors weights, and pickled ones (.bin) could run code; if you "
            "trust it, load it with transformers, call save_pretrained(FOLDER), and give that"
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
    """Quiets the library's reports, though not its downloads, and turns its failures into ours."""
    logs = transformers.logging
    verbosity = logs.get_verbosity()
    logs.set_verbosity_error()
    hook = logs.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    except HarpynetError:
        raise
    except Exception as error:  # the hub, JSON, safetensors and tokenizers share no base class
        raise InputError(
            f"{name}: cannot be loaded ({_first_line(error)}); give the folder or the Hugging "
            "Face name of a model with safetensors weights"
        ) from None
    finally:
        logs.set_verbosity(verbosity)
        logs.set_tqdm_hook(hook)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
