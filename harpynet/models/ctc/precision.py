"""Chooses the numbers in which a CTC network computes, and converts it."""

import os

import torch

from harpynet.errors import OptionError

VARIABLE = "HARPYNET_PRECISION"
PRECISIONS = "float32", "bfloat16"
LARGE = 200_000_000  # weights; a smaller network is quick enough as it is


def chosen_precision(n_weights: int, device: str) -> str:
    kind = torch.device(device).type
    if wanted := os.environ.get(VARIABLE, "").strip().lower():
        if wanted not in PRECISIONS:
            raise OptionError(f"{VARIABLE} must be one of {', '.join(PRECISIONS)}, not {wanted!r}")
        return wanted
    if n_weights < LARGE:
        return "float32"
    return "bfloat16" if _has_bfloat16(kind) else "float32"


def _has_bfloat16(kind: str) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def convert(network: torch.nn.Module, precision: str) -> None:
    """In place."""
    if precision == "bfloat16":
        # What was not learned, such as the frequencies of positions, stays exact.
        for weights in network.state_dict(keep_vars=True).values():
            if weights.is_floating_point():
                weights.data = weights.data.to(torch.bfloat16)
