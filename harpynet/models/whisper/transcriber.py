"""Turns a segment into a result with an encoder-decoder, by the label-synchronous beam search."""

import dataclasses
import functools
import itertools
import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from harpynet.arrays import Float32Array, Int64Array
from harpynet.errors import OptionError
from harpynet.features.vectors import moving_sum, near_speech
from harpynet.models.base import NEEDS_GAUSSIANS
from harpynet.models.transcriber import Hints, LiveUtterance
from harpynet.models.whisper.beam import (
    Encoded,
    EncoderDecoder,
    Finished,
    ForcedWords,
    Prefix,
    beam_search,
)
from harpynet.results.joining import join
from harpynet.results.result import Alternative, Result, Word
from harpynet.segmentation.endpointer import Cutting
from harpynet.segmentation.missed_speech import SecondHearing, Sound
from harpynet.segmentation.segments import Segment
from harpynet.settings import Settings
from harpynet.text.words import split_words
from harpynet.text.written import written_words

# Seconds. A short segment takes as long to encode as a full window, and has less context.
CLOSING_PAUSE, LIVE_PAUSE = 3.0, 0.8
MAX_WIDTH = 256  # each hypothesis holds megabytes of keys and values
FORCED_WIDTH = 8
# Given noise, Whisper makes up words. It has heard no speech if it is sure of that, or if it
# suspects so and its tokens cost this many nats each.
SURE_OF_SILENCE, SUSPECTS_SILENCE, DOUBTFUL_COST = 0.9, 0.5, 0.8
# It knows other languages less well, so real speech costs more in one that the user names.
DOUBTFUL_FOREIGN_COST = 1.3
LEAST_WORDS = 0.7  # that a stretch must gain when it is heard alone, against words made of a noise
LONGEST_TOKEN = 0.8  # seconds

Decoded = TypeVar("Decoded")


def novel_length(tokens: Prefix) -> int:
    """The number of tokens, less those that end a run of three that has come before.

    A model that has begun to repeat itself goes on almost for free. If those tokens counted, the
    best cost for each token would be that of the longest loop.
    """
    return len(tokens[:2]) + len(set(zip(tokens, tokens[1:], tokens[2:], strict=False)))


class Seq2SeqTranscriber:
    """Threads may share one."""

    active_settings = ("beam", "max_active", "length_norm")

    def __init__(self, model: EncoderDecoder, settings: Settings, hints: Hints) -> None:
        if not 1 <= settings.max_active <= MAX_WIDTH:
            raise OptionError(
                f"with Whisper, max-active is the beam's width, from 1 to {MAX_WIDTH}, "
                f"not {settings.max_active}"
            )
        self.model, self.settings, self.hints = model, settings, hints

    def with_settings(self, **changes: float) -> "Seq2SeqTranscriber":
        return Seq2SeqTranscriber(self.model, self.settings.changed(**changes), self.hints)

    def cutting(self, live: bool = False) -> Cutting:
        return Cutting(LIVE_PAUSE if live else CLOSING_PAUSE)

    def start(self) -> LiveUtterance:
        return _DecodedAtItsEnd(self)

    def transcribe(self, segment: Segment) -> list[Result]:
        return list(self.decoded(segment, self._decode, lambda result: result))

    def _decode(self, window: Segment, language: str | None) -> Result:
        encoded = self.encode(window, language)
        return self.conclude(window, encoded, self.search(encoded))

    def decoded(
        self,
        segment: Segment,
        decode: Callable[[Segment, str | None], Decoded],
        result_of: Callable[[Decoded], Result],
    ) -> Iterator[Decoded]:
        """What `decode` gives for each window, or for its parts if it is cut at a gap.

        It is told the language of the whole that a part was cut from.
        """

        def in_language(language: str | None, part: Segment) -> Decoded:
            return decode(part, language)

        for window in self.windows(segment):
            whole = decode(window, None)
            again = functools.partial(in_language, result_of(whole).language)
            # Long music is cut out as a pause would be, or a word may be timed across it.
            hearing = SecondHearing(
                again, result_of, self.model.front_end, LEAST_WORDS, CLOSING_PAUSE
            )
            yield from hearing.parts(window, whole)

    def join(self, utterances: Sequence[Result], duration: float) -> Result:
        return join(utterances, self.settings.nbest, duration)

    def windows(self, segment: Segment) -> Iterator[Segment]:
        """The segment, cut at quiet moments into parts that the model can take."""
        most = round(self.model.longest / self.model.frame_seconds)
        while (length := len(segment)) > most:
            levels = moving_sum(segment.levels, round(0.1 / self.model.frame_seconds))
            cut = most // 3 + int(levels[most // 3 : min(most, length - most // 3)].argmin())
            yield segment.part(0, cut)
            segment = segment.part(cut)
        if length:
            yield segment

    def encode(self, window: Segment, language: str | None = None) -> Encoded:
        """`language` is the one to assume, if none is named and the audio leaves it in doubt."""
        return self.model.encode(window.observations, self.hints._replace(usual_language=language))

    def search(self, encoded: Encoded, settings: Settings | None = None) -> list[Finished]:
        settings = settings or self.settings
        return beam_search(
            encoded,
            end=self.model.end,
            max_length=encoded.max_length,
            width=settings.max_active,
            threshold=settings.beam,
            length_norm=settings.length_norm,
            nbest=settings.nbest,
            length_of=novel_length,
        )

    def force(self, encoded: Encoded, words: Sequence[str], like: str = "") -> Finished | None:
        """The best way found to write these words, scored as `search` scores. None if the model
        cannot write them, or not within its length."""
        found = beam_search(
            ForcedWords(self.model, encoded, words, like),
            end=self.model.end,
            max_length=encoded.max_length,
            width=FORCED_WIDTH,
            length_norm=self.settings.length_norm,
            length_of=novel_length,
        )
        return found[0] if found else None

    def conclude(self, window: Segment, encoded: Encoded, ranked: Sequence[Finished]) -> Result:
        result = self._result(window, encoded, ranked)
        return Sound(window, self.model.front_end).with_untranscribed(result)

    def _result(self, window: Segment, encoded: Encoded, ranked: Sequence[Finished]) -> Result:
        seconds = self.model.frame_seconds
        result = Result(
            status="no-speech", start=window.start * seconds, duration=len(window) * seconds
        )
        if not ranked or self.is_noise(encoded, ranked[0]):
            return result
        words = tuple(self.timed_words(window, encoded, ranked[0].tokens))
        costs: dict[str, float] = {}
        for one in ranked:
            costs.setdefault(" ".join(self.model.text(one.tokens).split()), one.cost)
        return dataclasses.replace(
            result,
            status="ok",
            words=words,
            language=encoded.language,
            cost=ranked[0].cost,
            confidence=sum(word.confidence or 0 for word in words) / len(words),
            alternatives=tuple(itertools.starmap(Alternative, costs.items())),
        )

    def timed_words(self, window: Segment, encoded: Encoded, tokens: Prefix) -> Iterator[Word]:
        """A word's confidence is the probability of its tokens, punctuation aside."""
        costs, fit = encoded.follow(tokens)
        seconds = self.model.frame_seconds
        spans = token_spans(fit, round(LONGEST_TOKEN / seconds))
        is_speech = near_speech(window.levels, self.model.front_end.frame_rate)
        for text, places, attached in written_words(tokens, self.model.text):
            spoken = [place for place in places if not self._is_mark(tokens[place])] or [*places]
            frames = _without_pauses(is_speech, spans[spoken[0]][0], spans[spoken[-1]][1])
            start, end = (round((window.start + int(frame)) * seconds, 6) for frame in frames)
            confidence = math.exp(-max(0.0, costs[spoken].sum()))
            yield Word(text, start, end, confidence, attached=attached)

    def _is_mark(self, token: int) -> bool:
        text = self.model.text([token])
        if text.isascii():
            return not any(map(str.isalnum, text))
        return all(unicodedata.category(character)[0] in "PZ" for character in text)

    def is_noise(
        self, encoded: Encoded, best: Finished, length_of: Callable[[Prefix], int] = novel_length
    ) -> bool:
        is_foreign = self.hints.language and encoded.language != "en"
        limit = DOUBTFUL_FOREIGN_COST if is_foreign else DOUBTFUL_COST
        is_doubtful = best.cost / (length_of(best.tokens) + 1) > limit
        threshold = SUSPECTS_SILENCE if is_doubtful else SURE_OF_SILENCE
        return encoded.silence > threshold or not split_words(self.model.text(best.tokens))


class _DecodedAtItsEnd(LiveUtterance):
    """The model is too slow to start for it to give words on the way."""

    def __init__(self, transcriber: Seq2SeqTranscriber) -> None:
        self._transcriber = transcriber

    def finish(self, segment: Segment) -> list[Result]:
        return self._transcriber.transcribe(segment)


def _without_pauses(is_speech: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Tokens share out all the frames, so a word keeps only its longest run of speech."""
    changes = np.flatnonzero(np.diff(is_speech[start:end], prepend=False, append=False))
    runs = [(start + first, start + last) for first, last in changes.reshape(-1, 2).tolist()]
    return max(runs, key=lambda run: run[1] - run[0], default=(start, end))


# ── Token times ───────────────────────────────────────────────────────────────────────────────────
# Finds when each token was said, from how well it goes with each frame of the audio.
#
# This is dynamic time warping (Sakoe and Chiba, 1978): the tokens take the frames in order, and
# each takes at least one, which it may share with its neighbours.


def first_frames(fit: Float32Array) -> Int64Array:
    """Where each token begins on the path through (tokens, frames) that gathers the most fit."""
    n_tokens, n_frames = fit.shape
    sums = np.cumsum(fit, axis=1, dtype=np.float64)
    entering = np.full((n_tokens, n_frames), -np.inf)  # less what the token would gather before
    entering[0, 0] = 0
    for token in range(1, n_tokens):
        best = np.maximum.accumulate(entering[token - 1]) + sums[token - 1]
        before = np.maximum(best, np.append(-np.inf, best[:-1]))
        entering[token] = before - (sums[token] - fit[token])

    firsts, last = np.zeros(n_tokens, np.int64), n_frames - 1
    for token in range(n_tokens - 1, 0, -1):
        firsts[token] = last = int(entering[token, : last + 1].argmax())
        best = np.maximum.accumulate(entering[token - 1]) + sums[token - 1]
        last -= bool(last and best[last - 1] >= best[last])
    return firsts


def token_spans(fit: Float32Array, longest: int) -> list[tuple[int, int]]:
    """Each token's first frame, and the one after its last. The end token is left out.

    The path gives music and noise to tokens too, so one that gets more than `longest` frames keeps
    only those around its best fit.
    """
    spans = []
    for token, (first, end) in enumerate(itertools.pairwise(first_frames(fit).tolist())):
        if end - first > longest:
            smoothed = np.convolve(fit[token, first:end], np.ones(longest // 4), "same")
            best = first + int(smoothed.argmax())
            first, end = max(first, best - longest // 3), min(end, best + longest * 2 // 3)
        spans.append((first, end))
    return spans


# ── An encoder-decoder as a model that a Recognizer takes ─────────────────────────────────────────

DEFAULTS = Settings(beam=10, max_active=5, lm_weight=0, length_norm=1)

_UNSUPPORTED = {
    **dict.fromkeys(
        ["grammar", "lm", "network", "lexicon"],
        "Whisper writes its own text, with no lexicon or network; use a CTC model, "
        "such as --model granite, or --model en-us-hybrid",
    ),
    **dict.fromkeys(
        ["lm_weight", "word_penalty", "pause_cost"],
        "Whisper's cost is that of its tokens alone; --length-norm steers the length",
    ),
    "min_confidence": "it rejects speech from outside a grammar, and Whisper has none",
    "lattices": "Whisper's hypotheses never merge; --nbest lists them",
    "tune": "tune scores the audio once, which cannot be done with Whisper: its costs depend on "
    "the words so far, and it has no weights; compare widths with `evaluate --max-active`",
    **NEEDS_GAUSSIANS,
}


class Seq2SeqModel(EncoderDecoder):
    """The base that makes an EncoderDecoder a TextModel."""

    @property
    def unsupported(self) -> Mapping[str, str]:
        return _UNSUPPORTED

    def transcriber(self, settings: Mapping[str, float], hints: Hints) -> Seq2SeqTranscriber:
        self.check(hints)
        return Seq2SeqTranscriber(self, DEFAULTS.changed(**settings), hints)
