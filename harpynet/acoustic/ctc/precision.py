"""Chooses the numbers in which a CTC network computes, and converts it."""

import os

import torch

from harpynet.errors import OptionError

VARIABLE = "HARPYNET_PRECISION"
PRECISIONS = "float32", "bfloat16", "int8"
LARGE = 200_000_000  # weights; a smaller network is quick enough as it is
# The architectures that are known to lose no accuracy in int8.
INT8_IS_SAFE = frozenset({"parakeet_ctc"})


def chosen_precision(model_type: str, n_weights: int, device: str) -> str:
    kind = torch.device(device).type
    if wanted := os.environ.get(VARIABLE, "").strip().lower():
        if wanted not in PRECISIONS:
            raise OptionError(f"{VARIABLE} must be one of {', '.join(PRECISIONS)}, not {wanted!r}")
        if wanted == "int8" and kind != "cpu":
            raise OptionError(f"{VARIABLE}=int8 goes with the CPU, and the device is {device}")
        return wanted
    if n_weights < LARGE:
        return "float32"
    if kind == "cpu" and model_type in INT8_IS_SAFE:
        return "int8"
    return "bfloat16" if _has_bfloat16(kind) else "float32"


def _has_bfloat16(kind: str) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def convert(network: torch.nn.Module, precision: str) -> None:
    """In place. Under int8 the first and last layers, which are small, stay as they are."""
    if precision == "int8":
        from harpynet.acoustic.ctc.int8 import quantise

        for name, module in list(network.named_modules()):
            if name.endswith("encoder.layers"):
                quantise(module)
    elif precision == "bfloat16":
        # What was not learned, such as the frequencies of positions, stays exact.
        for weights in network.state_dict(keep_vars=True).values():
            if weights.is_floating_point():
                weights.data = weights.data.to(torch.bfloat16)
