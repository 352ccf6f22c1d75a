"""The tokens that Whisper reads before it writes:

    [<|startofprev|> earlier text]  <|startoftranscript|>  [<|pt|> <|transcribe|>]  <|notimestamps|>

A checkpoint that knows only English has no language or task there.
"""

import logging
import re
from typing import Any

from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from harpynet.arrays import Float32Array
from harpynet.errors import OptionError

ENGLISH, DETECT = "en", "auto"
RULED_OUT = 0.1  # the usual language is assumed, unless its chance is under this
_OTHER_CODES = {"nb": "no", "jv": "jw", "fil": "tl", "iw": "he", "cmn": "zh"}

logger = logging.getLogger(__name__)


class Prompts:
    """What one checkpoint takes. `rules` is its generation_config."""

    def __init__(self, rules: Any, config: Any, tokenizer: Any) -> None:
        self._rules, self._tokenizer = rules, tokenizer
        self._most_earlier = config.max_target_positions // 2 - 1  # as in training
        named = getattr(rules, "is_multilingual", False) and getattr(rules, "lang_to_id", None)
        self._token_of = {name.strip("<|>"): token for name, token in (named or {}).items()}
        self._own_language = self._made_for(config) if self._token_of else ENGLISH

    def language(self, name: str | None) -> str | None:
        """The code of the language to write, or None if each window's is to be detected."""
        if name is None:
            return self._own_language
        if name.strip().lower() == DETECT:
            return None if self._token_of else ENGLISH
        if (code := _code(name)) in (self._token_of or [ENGLISH]):
            return code
        if not self._token_of:
            raise OptionError(f"this Whisper knows only English, not {name!r}; use another model")
        raise OptionError(
            f"this Whisper knows no language {name!r:.40}; give {DETECT} or one of "
            f"{', '.join(sorted(self._token_of))}"
        )

    def detected(self, chances: Float32Array, usual: str = ENGLISH) -> str:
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
            in_config != ENGLISH and in_config,  # OpenAI's own say English there
            getattr(self._tokenizer, "language", None),
        ]
        codes = (_code(name) for name in names if isinstance(name, str))
        return next((code for code in codes if code in self._token_of), None)


def _code(name: str) -> str:
    """Of "pt", "pt-BR", "<|pt|>" or "Portuguese"."""
    name = re.split("[-_]", name.strip("<|> ").lower())[0]
    return TO_LANGUAGE_CODE.get(name) or _OTHER_CODES.get(name, name)
