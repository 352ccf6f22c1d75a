"""The published Granite, on a few clips of real speech."""

import numpy as np
import pytest

import harpynet
from harpynet.audio.recording import read_audio
from harpynet.corpus.sets import read_set
from harpynet.models.ctc.granite.checkpoint import PUBLISHED

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PUBLISHED.is_here, reason="needs `harpynet models get granite`"),
]


@pytest.fixture(scope="module")
def granite():
    return harpynet.Recognizer("granite")


def clips_of(shared, name, count):
    utterances = read_set(shared / "speech" / name)[:count]
    return " ".join(one.text or "" for one in utterances), [
        read_audio(one.path, 16000) for one in utterances
    ]


def wer(reference, texts, normaliser="english"):
    return harpynet.score({"": reference}, {"": " ".join(texts)}, normaliser=normaliser).wer


@pytest.mark.parametrize("model", ["granite", "granite-fast"])
def test_the_sample(model, sample):
    result = harpynet.Recognizer(model).transcribe(sample)
    assert (result.text, result.model) == ("The quick brown fox jumps over the lazy dog.", model)


@pytest.mark.parametrize("name", ["de-dev", "es-dev", "fr-dev"])
def test_other_languages_need_no_hint(granite, shared, name):
    reference, clips = clips_of(shared, name, 4)
    assert wer(reference, [granite.transcribe(c, 16000).text for c in clips], "default") < 0.15


def test_no_word_is_lost_at_an_edge_or_doubled_at_a_cut(granite, shared):
    """These clips begin with their first word, and together make one reading."""
    reference, clips = clips_of(shared, "book-dev", 6)
    assert granite.transcribe(clips[1], 16000).text == "In being comparatively modern."
    joined = granite.transcribe(np.concatenate(clips), 16000)
    assert len(joined.utterances) > 1
    assert wer(reference, [joined.text]) < 0.03


def test_everyday_sounds_give_no_words(granite, shared):
    _, clips = clips_of(shared, "sounds-dev", 45)
    assert sum(bool(granite.transcribe(clip, 16000).text) for clip in clips[::6]) <= 1
