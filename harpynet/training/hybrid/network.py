"""The hybrid's network in torch: Whisper's encoder, and a head that gives the senones' logits.

models/hybrid/graph.py builds the same network for ONNX Runtime, from the same names.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from harpynet.arrays import Float32Array
from harpynet.models.hybrid.encoder import POSITIONS, count_layers
from harpynet.models.hybrid.model import HISTORY
from harpynet.models.units import Units
from harpynet.storage.archive import Arrays

BOTTLENECK = 192
HEAD = ("hidden.", "bottleneck.", "output.", "by_phone")  # how its parameters' names start
_ALIGNMENT = 64  # a GPU multiplies matrices far faster when their sizes are multiples of this


class Network(nn.Module):
    def __init__(self, weights: Arrays, n_heads: int, units: Units, dropout: float = 0.0) -> None:
        super().__init__()
        width, self.n_bands, _ = weights["conv1.weight"].shape
        self.n_senones, n_bottleneck = weights["output.weight"].shape
        self.n_outputs = self.n_senones + -self.n_senones % _ALIGNMENT
        n_inner = len(weights["layers.0.fc1.bias"])
        with torch.device("meta"):
            self.conv1 = nn.Conv1d(self.n_bands, width, 3)
            self.conv2 = nn.Conv1d(width, width, 3, stride=2)
            self.embed_positions = nn.Embedding(*weights[POSITIONS].shape).requires_grad_(False)
            self.layers = nn.ModuleList(
                _Layer(width, n_inner, n_heads, dropout) for _ in range(count_layers(weights))
            )
            self.layer_norm = nn.LayerNorm(width)
            self.hidden = nn.Linear(width, width)
            self.bottleneck = nn.Linear(width, n_bottleneck)
            self.output = nn.Linear(n_bottleneck, self.n_senones)
        self.load_state_dict({name: torch.tensor(a) for name, a in weights.items()}, assign=True)
        # A senone's weights are its phone's plus its own, so that a rare one learns from the rest.
        self.by_phone = nn.Parameter(torch.zeros(len(units.phones), n_bottleneck))
        self.register_buffer("phone_of", torch.tensor(_phone_of(units)), persistent=False)

    def encode(self, mels: Tensor, chunk: int = 0, position: int = 0) -> Tensor:
        """(rows, frames, width) of (rows, 2 · frames + 3, bands). With a `chunk` size, a frame
        attends only to its own chunk and the HISTORY frames before that."""
        x = functional.gelu(self.conv2(functional.gelu(self.conv1(mels.mT)))).mT
        n_frames, mask = x.shape[1], None
        x = x.contiguous() + self.embed_positions.weight[position : position + n_frames]
        if chunk:
            frames = torch.arange(n_frames, device=x.device)
            starts = (frames // chunk * chunk)[:, None]
            mask = (frames >= starts - HISTORY) & (frames < starts + chunk)
        for layer in self.layers:
            x = layer(x, mask)
        return self.layer_norm(x)

    def forward(self, mels: Tensor, chunk: int = 0, position: int = 0) -> Tensor:
        """Log posteriors. Columns beyond `n_senones` are padding, and impossible."""
        x = self.bottleneck(functional.gelu(self.hidden(self.encode(mels, chunk, position))))
        padding = self.n_outputs - self.n_senones
        weight = functional.pad(self._output_weight(), (0, 0, 0, padding))
        bias = functional.pad(self.output.bias, (0, padding), value=-1e4)
        return functional.linear(x, weight, bias).log_softmax(-1)

    def weights(self) -> Arrays:
        tensors = self.state_dict() | {"output.weight": self._output_weight()}
        del tensors["by_phone"]
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}

    def _output_weight(self) -> Tensor:
        return self.output.weight + functional.embedding(self.phone_of, self.by_phone)


class _Layer(nn.Module):
    def __init__(self, width: int, n_inner: int, n_heads: int, dropout: float) -> None:
        super().__init__()
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.self_attn = _Attention(width, n_heads)
        self.fc1, self.fc2 = nn.Linear(width, n_inner), nn.Linear(n_inner, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        x = x + self.dropout(self.self_attn(self.self_attn_layer_norm(x), mask))
        return x + self.dropout(self.fc2(functional.gelu(self.fc1(self.final_layer_norm(x)))))


class _Attention(nn.Module):
    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.q_proj, self.k_proj = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.v_proj, self.out_proj = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        weight = torch.cat([self.q_proj.weight, self.k_proj.weight, self.v_proj.weight])
        bias = torch.cat([self.q_proj.bias, torch.zeros_like(self.q_proj.bias), self.v_proj.bias])
        parts = functional.linear(x, weight, bias).unflatten(-1, (3, self.n_heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        return self.out_proj(_attend(query, key, value, mask).transpose(1, 2).flatten(2))


def _attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    if query.is_cuda:
        return functional.scaled_dot_product_attention(query, key, value, mask)
    # On a processor, the gradient of torch's fused attention takes twice as long as this one's.
    scores = query * query.shape[-1] ** -0.5 @ key.mT
    return (scores if mask is None else scores.masked_fill(~mask, -torch.inf)).softmax(-1) @ value


def with_new_head(encoder: Arrays, log_priors: Float32Array, seed: int) -> Arrays:
    """The weights of a network that gives about the priors, whatever it hears."""
    random, width = np.random.default_rng(seed), encoder[POSITIONS].shape[1]
    n_bottleneck = min(BOTTLENECK, width)
    head: Arrays = {
        "hidden.weight": random.normal(0, width**-0.5, (width, width)),
        "hidden.bias": np.zeros(width),
        "bottleneck.weight": random.normal(0, width**-0.5, (n_bottleneck, width)),
        "bottleneck.bias": np.zeros(n_bottleneck),
        "output.weight": random.normal(0, 0.01, (len(log_priors), n_bottleneck)),
        "output.bias": log_priors,
    }
    return encoder | {name: array.astype(np.float32) for name, array in head.items()}


def _phone_of(units: Units) -> np.ndarray:
    """The phone that each senone is a state of."""
    phones = np.zeros(units.n_columns, np.int64)
    for phone in range(len(units.phones)):
        phones[units.columns[np.unique(units.unit_of[:, :, phone])]] = phone
    return phones
