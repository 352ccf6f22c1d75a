"""Gives a capital to an utterance that begins a sentence. Only the one before it can say so."""

import dataclasses

from harpynet.models.transcriber import Transcriber
from harpynet.recognition.options import Options
from harpynet.recognition.pipeline import Stage
from harpynet.results.result import Alternative, Result
from harpynet.text.written import capitalised, ends_sentence


def stage(options: Options, transcriber: Transcriber) -> Stage | None:
    return _cased if getattr(transcriber, "writes_sentences", False) else None


def _cased(result: Result, previous: Result | None) -> Result:
    if not result.words or (previous and not ends_sentence(previous.words[-1].word)):
        return result
    first, *rest = result.words
    return dataclasses.replace(
        result,
        words=(dataclasses.replace(first, word=capitalised(first.word)), *rest),
        alternatives=tuple(Alternative(capitalised(a.text), a.cost) for a in result.alternatives),
    )
