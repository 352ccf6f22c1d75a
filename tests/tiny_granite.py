"""A Granite of the real architecture, but tiny and with random weights. It needs no torch."""

import json
import string

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

from harpynet.models.ctc import punctuation
from harpynet.recognition.live import cuts

LABELS = ["<unk>", "<|nospeech|>", "▁", ".", ",", "▁The", "▁the"]
LABELS += [space + letter for space in ("▁", "") for letter in string.ascii_lowercase]
WIDTH, N_HEADS, N_BLOCKS, WINDOW, N_BANDS = 32, 2, 4, 16, 80
ENCODER = {
    "model_type": "granite_speech5_encoder",
    "hidden_size": WIDTH,
    "intermediate_size": 2 * WIDTH,
    "num_hidden_layers": N_BLOCKS,
    "num_attention_heads": N_HEADS,
    "num_key_value_heads": N_HEADS,
    "head_dim": WIDTH // N_HEADS,
    "context_size": WINDOW,
    "max_position_embeddings": 2 * WINDOW,
    "num_mel_bins": N_BANDS,
    "subsample_layers": [0, 1],
    "vocab_size": len(LABELS),
}


def end_sentences_at_long_pauses(monkeypatch):
    """As in a file. Random weights cannot tell a stream whether a sentence is over."""
    monkeypatch.setattr(cuts, "SHORT_PAUSE", 60)
    monkeypatch.setattr(cuts, "ends_sentence", lambda word: True)
    monkeypatch.setattr(punctuation, "_is_whole", lambda *call: True)


def write_granite(folder, seed=0):
    rng, arrays = np.random.default_rng(seed), {}

    def dense(name, n_inputs, n_outputs, has_bias=True, gain=1):
        arrays[f"{name}.weight"] = rng.normal(0, gain * n_inputs**-0.5, (n_outputs, n_inputs))
        if has_bias:
            arrays[f"{name}.bias"] = rng.normal(0, 0.1, n_outputs)

    def norm(name, width):
        arrays[f"{name}.weight"] = rng.uniform(0.5, 1.5, width)
        arrays[f"{name}.bias"] = rng.normal(0, 0.1, width)

    dense("input_linear", 4 * N_BANDS, WIDTH)
    dense("out", WIDTH, len(LABELS), gain=3)
    dense("out_mid", len(LABELS), WIDTH, gain=3)
    for block in (f"layers.{number}" for number in range(N_BLOCKS)):
        for name in "feed_forward1", "self_att", "conv", "feed_forward2", "out":
            norm(f"{block}.norm_{name}", WIDTH)
        for name in "feed_forward1", "feed_forward2":
            dense(f"{block}.{name}.linear1", WIDTH, 2 * WIDTH)
            dense(f"{block}.{name}.linear2", 2 * WIDTH, WIDTH)
        for part in "qkvo":
            dense(f"{block}.self_attn.{part}_proj", WIDTH, WIDTH, has_bias=part == "o")
        dense(f"{block}.self_attn.rel_pos_emb", WIDTH // N_HEADS, 4 * WINDOW + 1, False, gain=4)
        dense(f"{block}.conv.pointwise_lin1", WIDTH, 4 * WIDTH)
        dense(f"{block}.conv.pointwise_lin2", 2 * WIDTH, WIDTH)
        norm(f"{block}.conv.norm", 2 * WIDTH)
        arrays[f"{block}.conv.depthwise_conv.weight"] = rng.normal(0, 0.4, (2 * WIDTH, 1, 7))
        arrays[f"{block}.conv.norm.running_mean"] = rng.normal(0, 0.1, 2 * WIDTH)
        arrays[f"{block}.conv.norm.running_var"] = rng.uniform(0.2, 1, 2 * WIDTH)

    folder.mkdir(parents=True, exist_ok=True)
    weights = {f"encoder.{name}": a.astype(ml_dtypes.bfloat16) for name, a in arrays.items()}
    save_file(weights, folder / "model.safetensors")
    config = {"model_type": "granite_speech5_ctc", "encoder_config": ENCODER, "pad_token_id": 0}
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": len(LABELS)}))
    vocabulary = {label: number for number, label in enumerate(LABELS)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    return folder
