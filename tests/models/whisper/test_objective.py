"""A model that is unsure of a sentence, but sure of saying it again."""

from types import SimpleNamespace

import numpy as np
import pytest
from neural_fakes import ToneWriter

from harpynet.models.transcriber import Hints
from harpynet.models.whisper.beam import Finished, beam_search
from harpynet.models.whisper.transcriber import Seq2SeqTranscriber, novel_length
from harpynet.settings import Settings

SENTENCE = (1, 2, 3, 4, 5, 6)


def parrot(prefixes):
    chances = np.full((len(prefixes), 8), 1e-6)
    for row, prefix in zip(chances, prefixes, strict=True):
        said, place = divmod(len(prefix), len(SENTENCE))
        row[SENTENCE[place]] = [0.5, 0.9, 0.999][min(said, 2)]
        if len(prefix) == 3:
            row[0] = 0.2  # it could stop halfway
        elif said and not place:
            row[0], row[SENTENCE[0]] = (0.9, 0.1) if said == 1 else (0.3, 0.7)
    return np.log(chances)


def best(**options):
    return beam_search(parrot, end=0, max_length=61, **options)[0].tokens


def test_only_new_tokens_as_length_give_the_whole_sentence_once():
    assert best(length_norm=1, width=1) == SENTENCE
    assert best(length_norm=1) == SENTENCE * 10
    assert best(length_norm=0) == SENTENCE[:3]
    assert best(length_norm=1, length_of=novel_length) == SENTENCE


@pytest.mark.parametrize(
    ("tokens", "length"), [("", 0), ("aa", 2), ("aaaaaa", 3), ("abcabd", 6), ("abcdabcdabcd", 6)]
)
def test_novel_length(tokens, length):
    assert novel_length(tuple(tokens.encode())) == length


@pytest.mark.parametrize(
    ("named", "written", "cost", "is_noise"),
    [("pt", "pt", 1, False), ("pt", "pt", 1.5, True), ("en", "en", 1, True), (None, "nn", 1, True)],
)
def test_speech_may_cost_more_in_a_language_that_the_user_names(named, written, cost, is_noise):
    writer = Seq2SeqTranscriber(ToneWriter(), Settings(max_active=5), Hints(named, None))
    best = Finished(tuple(b" liga"), 6 * cost, cost)
    assert writer.is_noise(SimpleNamespace(silence=0.67, language=written), best) == is_noise
