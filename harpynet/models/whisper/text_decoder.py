"""Whisper's text decoder (Radford and others, 2022), run a token at a time for a whole beam.

Each layer's keys and values for the tokens so far are kept, a row for each hypothesis, and the
rows follow the beam as it is reordered. Those for the audio are the same for every hypothesis,
so they exist once, and the beam's queries go against them as if they were one sequence.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class TextDecoder:
    """The decoder listening to one (1, frames, width) encoding of audio."""

    def __init__(self, network: Any, encoding: Tensor) -> None:
        self._decoder, self._output = network.model.decoder, network.proj_out
        self._n_heads, self._device = network.config.decoder_attention_heads, encoding.device
        self._audio = [
            self._keys_and_values(layer.encoder_attn, encoding) for layer in self._decoder.layers
        ]
        self._past: list[Tensor] = []  # for each layer, (2, rows, heads, tokens, width)
        self._queries: list[Tensor] = []  # to the audio, by each layer, in the last call

    def start(self, tokens: Sequence[int]) -> Tensor:
        """Begin again with one row. Returns the (tokens, width) states after each token."""
        self._past = []
        return self._run([list(tokens)])[0]

    def extend(self, rows: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """The (rows, width) states of the new beam, which adds a token to each of these rows."""
        self._past = [past[:, list(rows)] for past in self._past]
        return self._run([[token] for token in tokens])[:, 0]

    def log_probs(self, states: Tensor) -> Tensor:
        return self._output(states).log_softmax(-1)

    def attention(self, heads: Sequence[Sequence[int]], n_frames: int) -> Tensor:
        """(heads, tokens, frames): where these (layer, head)s listened during `start`."""
        queries = torch.stack([self._queries[layer][0, head] for layer, head in heads])
        keys = torch.stack([self._audio[layer][0, 0, head, :n_frames] for layer, head in heads])
        return (queries @ keys.mT / keys.shape[-1] ** 0.5).softmax(-1)

    def _run(self, tokens: list[list[int]]) -> Tensor:
        done = self._past[0].shape[3] if self._past else 0
        states = self._decoder.embed_tokens(torch.tensor(tokens, device=self._device))
        states = states + self._decoder.embed_positions.weight[done : done + len(tokens[0])]
        pasts, self._past, self._queries = self._past, [], []
        for number, layer in enumerate(self._decoder.layers):
            attention, inputs = layer.self_attn, layer.self_attn_layer_norm(states)
            text = self._keys_and_values(attention, inputs)
            self._past.append(torch.cat([pasts[number], text], dim=3) if done else text)
            queries = self._by_head(attention.q_proj(inputs))
            states = states + _attend(attention, queries, self._past[-1], causal=not done)

            attention, inputs = layer.encoder_attn, layer.encoder_attn_layer_norm(states)
            self._queries.append(self._by_head(attention.q_proj(inputs).flatten(0, 1)[None]))
            heard = _attend(attention, self._queries[-1], self._audio[number], causal=False)
            states = states + heard.view_as(states)

            inputs = layer.final_layer_norm(states)
            states = states + layer.fc2(layer.activation_fn(layer.fc1(inputs)))
        return self._decoder.layer_norm(states)

    def _keys_and_values(self, attention: Any, inputs: Tensor) -> Tensor:
        return torch.stack([self._by_head(p(inputs)) for p in (attention.k_proj, attention.v_proj)])

    def _by_head(self, vectors: Tensor) -> Tensor:
        return vectors.unflatten(2, (self._n_heads, -1)).transpose(1, 2)


def _attend(attention: Any, queries: Tensor, memory: Tensor, causal: bool) -> Tensor:
    mixed = scaled_dot_product_attention(queries, memory[0], memory[1], is_causal=causal)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))
