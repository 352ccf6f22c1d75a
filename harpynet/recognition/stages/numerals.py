"""Writes the numbers of a result in digits. A number lasts from its first word to its last."""

import dataclasses
from collections.abc import Iterator, Sequence

from harpynet.models.catalogue import ENGLISH
from harpynet.models.transcriber import Transcriber
from harpynet.recognition.options import Options
from harpynet.recognition.pipeline import Stage
from harpynet.results.result import Alternative, Result, Word, between_pauses, text_of
from harpynet.text.numerals import LANGUAGES, numerals_in
from harpynet.text.words import phrase_spans

PAUSE = 0.5  # seconds: "twenty", such a pause, and "five" are two numbers


def stage(options: Options, transcriber: Transcriber) -> Stage | None:
    language, phrases = options.language_code or ENGLISH, options.hotwords
    return (
        (lambda result, _: with_numerals(result, language, phrases)) if options.numerals else None
    )


def with_numerals(result: Result, language: str, phrases: tuple[str, ...] = ()) -> Result:
    """`language` serves where the result names none. `phrases` keep their spelling."""
    language = result.language or language
    if language not in LANGUAGES:
        return result
    words = tuple(_rewritten(result.words, language, phrases))

    def alternative(one: Alternative) -> Alternative:
        untimed = [Word(word, 0, 0) for word in one.text.split()]
        its_words = words if one.text == result.text else _rewritten(untimed, language, phrases)
        return Alternative(text_of(its_words), one.cost)

    distinct: dict[str, Alternative] = {}
    for one in map(alternative, result.alternatives):
        distinct.setdefault(one.text, one)
    return dataclasses.replace(
        result,
        words=words,
        alternatives=tuple(distinct.values()),
        utterances=tuple(with_numerals(part, language, phrases) for part in result.utterances),
    )


def _rewritten(words: Sequence[Word], language: str, phrases: tuple[str, ...]) -> Iterator[Word]:
    for run in between_pauses(words, PAUSE):
        texts, done = [word.word for word in run], 0
        kept = {place for span in phrase_spans(texts, phrases) for place in span}
        for first, end, digits in numerals_in(texts, language, kept):
            yield from run[done:first]
            rated = [word.confidence for word in run[first:end] if word.confidence is not None]
            yield Word(digits, run[first].start, run[end - 1].end, min(rated, default=None))
            done = end
        yield from run[done:]
