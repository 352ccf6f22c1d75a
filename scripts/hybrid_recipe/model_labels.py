"""Transcribes untranscribed speech with a large recogniser, and keeps what it is sure of."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from harpynet.audio.recording import read_audio
from harpynet.corpus.utterance import Utterance
from harpynet.models.huggingface import inference, read_parts

LABELLER, RATE = "nvidia/parakeet-ctc-0.6b", 16_000
GROUP, BATCH = 512, 16  # clips that are sorted by length together, and that are scored together
BLOCK, MARGIN = RATE // 10, 3  # samples whose level is measured, and blocks kept around speech
SURE = 0.85  # the least mean probability of an utterance's word pieces


def model_labelled(utterances: Sequence[Utterance], device: str) -> Iterator[Utterance]:
    """Each is cut to its speech."""
    network, extractor, tokenizer = read_parts(LABELLER, False, device)
    network.to(torch.bfloat16)
    for first in range(0, len(utterances), GROUP):
        clips = sorted(map(_speech, utterances[first : first + GROUP]), key=lambda c: len(c[1]))
        for at in range(0, len(clips), BATCH):
            batch, samples = zip(*clips[at : at + BATCH], strict=True)
            with inference():
                inputs = extractor(list(samples), sampling_rate=RATE, return_tensors="pt")
                logits = network(**inputs.to(device=device, dtype=torch.bfloat16)).logits
            chances, pieces = logits.float().softmax(-1).cpu().max(-1)
            for one, clip, chance, row in zip(batch, samples, chances, pieces, strict=True):
                row = row[: len(clip) // 1280 + 1]
                spoken = chance[: len(row)][row != network.config.pad_token_id]
                if len(spoken) and spoken.mean() >= SURE:
                    text = tokenizer.decode(row, skip_special_tokens=True)
                    yield dataclasses.replace(one, text=text)


def _speech(utterance: Utterance) -> tuple[Utterance, np.ndarray]:
    """Volunteers leave seconds of silence at each end, which would only cost time."""
    samples = read_audio(utterance.path, RATE)
    blocks = np.pad(samples, (0, -len(samples) % BLOCK or BLOCK)).reshape(-1, BLOCK)
    powers = (blocks**2).mean(axis=1)
    loud = np.flatnonzero(powers >= np.quantile(powers, 0.9) / 100)
    start = max(loud[0] - MARGIN, 0) * BLOCK
    end = min((loud[-1] + 1 + MARGIN) * BLOCK, len(samples))
    return dataclasses.replace(utterance, start=start / RATE, end=end / RATE), samples[start:end]
