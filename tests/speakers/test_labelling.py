import numpy as np

from harpynet.results.joining import join
from harpynet.results.result import Result, Word
from harpynet.speakers.labelling import labelled

VOICES = dict(zip("abc", np.random.default_rng(0).normal(0, 1, (3, 160)), strict=True))


def spoken(*utterances):
    """Each letter is a word of four frames, in that voice."""
    parts, random = [], np.random.default_rng(1)
    for number, letters in enumerate(utterances):
        start = 100.0 * number
        times = start + 0.32 * np.arange(len(letters) + 1)
        words = tuple(map(Word, letters, times, times[1:]))
        frames = np.repeat([VOICES[letter] for letter in letters], 4, axis=0)
        embeddings = frames + random.normal(0, 2, frames.shape)
        parts.append(Result(start=start, duration=99, words=words, embeddings=embeddings))
    return join(parts, 1, 1000)


def turns(result):
    return [(part.speaker, "".join(word.word for word in part.words)) for part in result.utterances]


TALK = spoken("b" * 40 + "a" * 30, "a" * 20 + "b" + "a" * 20)


def test_speakers_are_numbered_as_they_first_speak_and_keep_their_numbers():
    result = labelled(TALK, 0.08, None, {})
    assert turns(result) == [
        ("Speaker 1", "b" * 40),
        ("Speaker 2", "a" * 30),
        ("Speaker 2", "a" * 20),
        ("Speaker 1", "b"),
        ("Speaker 2", "a" * 20),
    ]
    assert [word.speaker for word in result.words].count("Speaker 1") == 41
    assert all(part.embeddings is None for part in result.utterances)


def test_a_sample_names_its_voice_and_no_other():
    result = labelled(TALK, 0.08, None, {"Host": VOICES["a"], "Guest": VOICES["c"]})
    assert [speaker for speaker, _ in turns(result)[:2]] == ["Speaker 1", "Host"]
    assert result.warnings == ("no voice is like the sample of Guest",)


def test_where_every_speaker_has_a_sample_the_last_name_goes_to_the_last_voice():
    result = labelled(TALK, 0.08, 2, {"Host": VOICES["a"], "Guest": VOICES["c"]})
    assert [speaker for speaker, _ in turns(result)[:2]] == ["Guest", "Host"]


def test_a_given_name_is_never_a_stranger_s_number():
    result = labelled(TALK, 0.08, 2, {"Speaker 1": VOICES["a"]})
    assert [speaker for speaker, _ in turns(result)[:2]] == ["Speaker 2", "Speaker 1"]


def test_a_speaker_who_is_not_found_is_reported():
    result = labelled(TALK, 0.08, 3, {})
    assert {speaker for speaker, _ in turns(result)} == {"Speaker 1", "Speaker 2"}
    assert result.warnings == ("only 2 of the 3 speakers could be told apart",)


def test_silence_has_no_speakers():
    assert labelled(join([], 1, 5), 0.08, 2, {}).status == "no-speech"
