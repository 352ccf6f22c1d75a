"""Whisper as a model of the next token, given an utterance."""

import itertools
import logging
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from harpynet.arrays import Float32Array
from harpynet.errors import InputError, OptionError
from harpynet.models.catalogue import WHISPER
from harpynet.models.huggingface import inference, load_parts
from harpynet.models.transcriber import Hints
from harpynet.models.whisper.transcriber import Seq2SeqModel
from harpynet.segmentation.segments import WaveformFrontEnd

logger = logging.getLogger(__name__)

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

    def __init__(self, model: Whisper, decoder: "TextDecoder", n_frames: int, hints: Hints) -> None:
        self._model, self._decoder, self._n_frames = model, decoder, n_frames
        self._rows: dict[tuple[int, ...], int] = {}  # of the decoder's cache, by prefix
        rules, prompts = model.rules, model.prompts
        # The audio alone says whether there is speech, and in what language: a prompt has no say.
        first = decoder.start([rules.decoder_start_token_id])
        chances = decoder.log_probs(first)[0].exp().cpu().numpy()
        self.silence = float(chances[rules.no_timestamps_token_id - 1])
        language = prompts.language(hints.language) or prompts.detected(
            chances, hints.usual_language or _ENGLISH
        )
        self.language: str | None = language
        self._prompt = prompts.tokens(language, hints.prompt)
        rate = ENGLISH_TOKENS_A_SECOND if language == _ENGLISH else OTHER_TOKENS_A_SECOND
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


# ── The prompt ────────────────────────────────────────────────────────────────────────────────────
# The tokens that Whisper reads before it writes:
#
#   [<|startofprev|> earlier text]  <|startoftranscript|>  [<|pt|> <|transcribe|>]  <|notimestamps|>
#
# A checkpoint that knows only English has no language or task there.

_ENGLISH, DETECT = "en", "auto"
RULED_OUT = 0.1  # the usual language is assumed, unless its chance is under this
_OTHER_CODES = {"nb": "no", "jv": "jw", "fil": "tl", "iw": "he", "cmn": "zh"}


class Prompts:
    """What one checkpoint takes. `rules` is its generation_config."""

    def __init__(self, rules: Any, config: Any, tokenizer: Any) -> None:
        self._rules, self._tokenizer = rules, tokenizer
        self._most_earlier = config.max_target_positions // 2 - 1  # as in training
        named = getattr(rules, "is_multilingual", False) and getattr(rules, "lang_to_id", None)
        self._token_of = {name.strip("<|>"): token for name, token in (named or {}).items()}
        self._own_language = self._made_for(config) if self._token_of else _ENGLISH

    def language(self, name: str | None) -> str | None:
        """The code of the language to write, or None if each window's is to be detected."""
        if name is None:
            return self._own_language
        if name.strip().lower() == DETECT:
            return None if self._token_of else _ENGLISH
        if (code := _code(name)) in (self._token_of or [_ENGLISH]):
            return code
        if not self._token_of:
            raise OptionError(
                f"this Whisper knows only English, not {name!r}; use one without .en, "
                f"such as --model {WHISPER}"
            )
        raise OptionError(
            f"this Whisper knows no language {name!r:.40}; give {DETECT} or one of "
            f"{', '.join(sorted(self._token_of))}"
        )

    def detected(self, chances: Float32Array, usual: str = _ENGLISH) -> str:
        """`chances` are those of the token after <|startoftranscript|>."""
        chance_of = {code: chances[token] for code, token in self._token_of.items()}
        best = max(chance_of, key=chance_of.__getitem__)
        return best if chance_of[usual] < RULED_OUT * sum(chance_of.values()) else usual

    def tokens(self, language: str, earlier: str | None) -> list[int]:
        rules, tokens = self._rules, []
        if earlier:
            marker = self._tokenizer.convert_tokens_to_ids("<|startofprev|>")
            tokens += [marker, *self._encoded(earlier)[-self._most_earlier :]]
        tokens.append(rules.decoder_start_token_id)
        if self._token_of:
            tokens += [self._token_of[language], rules.task_to_id["transcribe"]]
        return [*tokens, rules.no_timestamps_token_id]

    def warn_if_cut(self, earlier: str) -> None:
        if (count := len(self._encoded(earlier))) > self._most_earlier:
            logger.warning(
                "the hotwords and the prompt take %d tokens, and Whisper reads only the last %d",
                count,
                self._most_earlier,
            )

    def _encoded(self, text: str) -> list[int]:
        """Users' text stays text, even where it spells a token such as <|en|>."""
        words = " " + " ".join(text.replace("<|", "< |").split())
        return self._tokenizer.encode(words, add_special_tokens=False, verbose=False)

    def _made_for(self, config: Any) -> str | None:
        """Fine-tuning has noted its language in each of these places over the years."""
        code_of = {token: code for code, token in self._token_of.items()}
        in_rules, in_config = (
            code_of.get(dict(getattr(one, "forced_decoder_ids", None) or ()).get(1, -1))
            for one in (self._rules, config)
        )
        names = [
            getattr(self._rules, "language", None),
            in_rules,
            in_config != _ENGLISH and in_config,  # OpenAI's own say English there
            getattr(self._tokenizer, "language", None),
        ]
        codes = (_code(name) for name in names if isinstance(name, str))
        return next((code for code in codes if code in self._token_of), None)


def _code(name: str) -> str:
    """Of "pt", "pt-BR", "<|pt|>" or "Portuguese"."""
    name = re.split("[-_]", name.strip("<|> ").lower())[0]
    return TO_LANGUAGE_CODE.get(name) or _OTHER_CODES.get(name, name)


# ── Whisper's text decoder (Radford and others, 2022), run a token at a time for a whole beam ─────
# Each layer's keys and values for the tokens so far are kept, a row for each hypothesis, and the
# rows follow the beam as it is reordered. Those for the audio are the same for every hypothesis,
# so they exist once, and the beam's queries go against them as if they were one sequence.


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
