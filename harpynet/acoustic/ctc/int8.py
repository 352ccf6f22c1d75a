"""Runs a torch network's dense layers in 8-bit integers, through ONNX Runtime's matrix product.

Each output's weights and each frame's inputs have a scale of their own, so a loud frame costs a
quiet one no precision. torch's own dynamic quantisation has one scale for all frames.
"""

from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from harpynet.onnx_runtime import session

# Without VNNI, x86 adds pairs of products in 16 bits, which weights of 8 bits would overflow.
LARGEST_WEIGHT, LARGEST_INPUT = 63, 255
_TINY = 1e-20


def quantise(network: torch.nn.Module) -> None:
    """In place. A convolution over one frame is a dense layer too."""
    for name, layer in network.named_children():
        if type(layer) is torch.nn.Linear:
            setattr(network, name, _Dense(layer.weight, layer.bias))
        elif type(layer) is torch.nn.Conv1d and _is_pointwise(layer):
            setattr(network, name, _Pointwise(layer.weight[:, :, 0], layer.bias))
        else:
            quantise(layer)


def _is_pointwise(layer: torch.nn.Conv1d) -> bool:
    return (layer.kernel_size, layer.stride, layer.padding, layer.groups) == ((1,), (1,), (0,), 1)


class _Dense(torch.nn.Module):
    """With inputs = low + step · codes, the outputs are
    step · (codes @ weights) + low · (the weights' sums) + bias."""

    @torch.no_grad()
    def __init__(self, weights: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        scales = weights.abs().amax(dim=1).clamp(min=_TINY) / LARGEST_WEIGHT
        rounded = (weights / scales[:, None]).round_()
        self._sums = rounded.sum(dim=1) * scales
        self._bias = torch.zeros(len(weights)) if bias is None else bias.clone()
        self._product = _product_with(rounded.to(torch.int8).T.contiguous(), scales)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        low = rows.amin(dim=1, keepdim=True)
        step = (rows.amax(dim=1, keepdim=True) - low).clamp_(min=_TINY) / LARGEST_INPUT
        codes = (rows - low).div_(step).round_().to(torch.uint8).contiguous()
        (products,) = self._product.run(None, {"codes": codes.numpy()})
        outputs = torch.addcmul(self._bias, low, self._sums)
        return outputs.addcmul_(torch.from_numpy(products), step).view(*inputs.shape[:-1], -1)


class _Pointwise(_Dense):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return super().forward(inputs.transpose(1, 2)).transpose(1, 2)


def _product_with(weights: torch.Tensor, scales: torch.Tensor) -> Any:
    """From (frames, inputs) codes to their product with (inputs, outputs) weights, scaled."""
    constants = {"weights": weights.numpy(), "one": np.ones(1, "f"), "scales": scales.numpy()}
    domain = "com.microsoft"
    graph = helper.make_graph(
        [helper.make_node("MatMulIntegerToFloat", ["codes", *constants], ["out"], domain=domain)],
        "product",
        [helper.make_tensor_value_info("codes", TensorProto.UINT8, [None, len(weights)])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, [None, len(scales)])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(domain, 1)]
    model = helper.make_model(graph, opset_imports=versions, ir_version=8)
    return session(model.SerializeToString(), arena=False)  # each layer would keep its own
