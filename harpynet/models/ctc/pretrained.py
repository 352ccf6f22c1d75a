"""Runs a Hugging Face CTC network, such as Parakeet or wav2vec2."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.models.ctc.batching import Batcher
from harpynet.models.ctc.model import CtcModel
from harpynet.models.ctc.pieces import symbols_for
from harpynet.models.ctc.precision import chosen_precision, convert
from harpynet.models.huggingface import inference, read_parts

SHORTEST = 0.2  # seconds; less audio is padded, since convolutions need some
BATCH_SECONDS, BATCH_SEGMENTS = 240, 16
_PROBES = 0.96, 1.92  # seconds, whose difference is a whole number of every usual frame


@functools.lru_cache(maxsize=2)
def load_ctc(name: str, device: str) -> CtcModel:
    network, extractor, tokenizer = read_parts(name, False, device)
    rate, config = extractor.sampling_rate, network.config
    labels = [label or "" for label in tokenizer.convert_ids_to_tokens(range(config.vocab_size))]
    delimiter = str(getattr(tokenizer, "word_delimiter_token", None))
    try:
        symbols = symbols_for(
            labels, config.pad_token_id, delimiter if delimiter in labels else None
        )
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    convert(network, chosen_precision(network.num_parameters(), device))

    scorer = NetworkScorer(network, extractor, device)
    model = CtcModel(
        alphabet=symbols, log_probs=scorer.one, sample_rate=rate, frame_seconds=scorer.hop / rate
    )
    # Padding changes what a network hears, unless it takes a mask.
    if network.device.type == "cpu" or not extractor.return_attention_mask:
        return model
    batcher = Batcher(scorer.many, BATCH_SECONDS * rate)
    return dataclasses.replace(model, log_probs=batcher, batch_size=BATCH_SEGMENTS)


class NetworkScorer:
    """From samples to (frames, labels) log-probabilities."""

    def __init__(self, network: Any, extractor: Any, device: str) -> None:
        self._network, self._extractor, self._device = network, extractor, device
        self._rate = extractor.sampling_rate
        # Not every architecture states its frame rate, but all can be measured.
        short, long = (np.zeros(round(seconds * self._rate), np.float32) for seconds in _PROBES)
        n_frames = self._padded([long]).shape[1] - self._padded([short]).shape[1]
        self.hop = round((len(long) - len(short)) / n_frames)  # samples

    def one(self, samples: Float32Array) -> Float32Array:
        return self.many([samples])[0]

    def many(self, segments: Sequence[Float32Array]) -> list[Float32Array]:
        shortest = round(SHORTEST * self._rate)
        segments = [np.pad(samples, (0, max(0, shortest - len(samples)))) for samples in segments]
        scores, longest = self._padded(segments), max(map(len, segments))
        return [
            rows[: len(rows) - (longest - len(samples)) // self.hop]
            for rows, samples in zip(scores, segments, strict=True)
        ]

    def _padded(self, segments: Sequence[Float32Array]) -> Float32Array:
        with inference():
            inputs = self._extractor(
                list(segments), sampling_rate=self._rate, padding=True, return_tensors="pt"
            ).to(device=self._device, dtype=self._network.dtype)
            return self._network(**inputs).logits.float().log_softmax(-1).cpu().numpy()
