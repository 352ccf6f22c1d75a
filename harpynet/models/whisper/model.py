"""Whisper as a model of the next token, given an utterance."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from harpynet.arrays import Float32Array
from harpynet.errors import InputError
from harpynet.models.huggingface import inference, load_parts
from harpynet.models.transcriber import Hints
from harpynet.models.whisper.prompt import ENGLISH, Prompts
from harpynet.models.whisper.seq2seq import Seq2SeqModel
from harpynet.models.whisper.text_decoder import TextDecoder
from harpynet.segmentation.waveform import WaveformFrontEnd

# These bound the time spent on a loop. English has about four tokens a second, and some scripts
# take three for each letter.
ENGLISH_TOKENS_A_SECOND, OTHER_TOKENS_A_SECOND, SPARE_TOKENS = 8, 50, 10


class Whisper(Seq2SeqModel):
    def __init__(self, name: str, device: str) -> None:
        self.network, self.extractor, self.tokenizer = load_parts(name, True, device)
        config, self.rules = self.network.config, self.network.generation_config
        if getattr(self.rules, "no_timestamps_token_id", None) is None:
            raise InputError(f"{name}: needs the generation_config.json of its Whisper size")
        self.longest = float(self.extractor.chunk_length)
        self.frame_seconds = self.longest / config.max_source_positions
        self.front_end = WaveformFrontEnd.at(self.extractor.sampling_rate, self.frame_seconds)
        self.end: int = self.tokenizer.eos_token_id
        self.prompts = Prompts(self.rules, config, self.tokenizer)
        self.heads = _alignment_heads(self.rules, config)

    def check(self, hints: Hints) -> None:
        self.prompts.language(hints.language)
        self.prompts.warn_if_cut(hints.prompt or "")

    def encode(self, samples: Float32Array, hints: Hints) -> "WhisperEncoded":
        rate = self.front_end.sample_rate
        with inference():
            inputs = self.extractor(samples, sampling_rate=rate, return_tensors="pt")
            encoded = self.network.model.encoder(inputs.input_features.to(self.network.device))
            decoder = TextDecoder(self.network, encoded.last_hidden_state)
            n_frames = math.ceil(len(samples) / rate / self.frame_seconds)
            return WhisperEncoded(self, decoder, n_frames, hints)

    def text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)


def _alignment_heads(rules: Any, config: Any) -> list[tuple[int, int]]:
    """The (layer, head)s that follow the audio, or else all those of the later layers.

    A distilled model can inherit its teacher's list. None of that list is then to be trusted.
    """
    layers, heads = range(config.decoder_layers), range(config.decoder_attention_heads)
    named = [(layer, head) for layer, head in getattr(rules, "alignment_heads", None) or ()]
    if named and all(layer in layers and head in heads for layer, head in named):
        return named
    return list(itertools.product(layers[len(layers) // 2 :], heads))


class WhisperEncoded:
    """One utterance. It belongs to one thread."""

    def __init__(self, model: Whisper, decoder: TextDecoder, n_frames: int, hints: Hints) -> None:
        self._model, self._decoder, self._n_frames = model, decoder, n_frames
        self._rows: dict[tuple[int, ...], int] = {}  # of the decoder's cache, by prefix
        rules, prompts = model.rules, model.prompts
        # The audio alone says whether there is speech, and in what language: a prompt has no say.
        first = decoder.start([rules.decoder_start_token_id])
        chances = decoder.log_probs(first)[0].exp().cpu().numpy()
        self.silence = float(chances[rules.no_timestamps_token_id - 1])
        language = prompts.language(hints.language) or prompts.detected(
            chances, hints.usual_language or ENGLISH
        )
        self.language: str | None = language
        self._prompt = prompts.tokens(language, hints.prompt)
        rate = ENGLISH_TOKENS_A_SECOND if language == ENGLISH else OTHER_TOKENS_A_SECOND
        self.max_length: int = min(
            model.network.config.max_target_positions - len(self._prompt),
            round(SPARE_TOKENS + rate * n_frames * model.frame_seconds),
        )

    def __call__(self, prefixes: Sequence[tuple[int, ...]]) -> Float32Array:
        with inference():
            if prefixes[0]:
                parents = [self._rows[prefix[:-1]] for prefix in prefixes]
                states = self._decoder.extend(parents, [prefix[-1] for prefix in prefixes])
            else:
                states = self._decoder.start(self._prompt)[-1:]
            self._rows = {prefix: row for row, prefix in enumerate(prefixes)}
            return self._allowed(states, at_start=not prefixes[0])

    def follow(self, tokens: Sequence[int]) -> tuple[Float32Array, Float32Array]:
        first = len(self._prompt) - 1
        earlier = self._prompt.index(self._model.rules.decoder_start_token_id)
        with inference():
            states = self._decoder.start([*self._prompt, *tokens])[first:]
            log_probs = self._allowed(states, at_start=True)
            attention = self._decoder.attention(self._model.heads, self._n_frames)[:, earlier:]
            # Some frames draw every token's attention, so each is judged against its own mean.
            spread = attention.std(dim=1, keepdim=True) + 1e-9
            fit = ((attention - attention.mean(dim=1, keepdim=True)) / spread).mean(dim=0)
        costs = -log_probs[np.arange(len(log_probs)), [*tokens, self._model.end]]
        return costs, fit[first - earlier :].cpu().numpy()

    def _allowed(self, states: Tensor, at_start: bool) -> Float32Array:
        """Log-probabilities of text and of the end. Times, and signs such as ♪, are ruled out."""
        rules, log_probs = self._model.rules, self._decoder.log_probs(states).cpu().numpy()
        log_probs[:, rules.suppress_tokens or []] = -np.inf
        if at_start:
            log_probs[0, rules.begin_suppress_tokens or []] = -np.inf
        return log_probs[:, : self._model.end + 1]
