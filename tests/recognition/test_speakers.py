"""`speakers` and `speaker`, from the options to the result."""

import dataclasses
import json

import numpy as np
import pytest
import soundfile
from tiny_granite import write_granite

import harpynet
from harpynet.audio.recording import read_audio
from harpynet.corpus.sets import read_set
from harpynet.models.catalogue import Job, default_model
from harpynet.models.ctc.granite.checkpoint import PUBLISHED
from harpynet.recognition.frame_transcriber import FrameTranscriber

RATE = 16000
needs_granite = pytest.mark.skipif(
    not PUBLISHED.is_here, reason="needs `harpynet models get granite`"
)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speakers": 0}, "from 1 to 20, or auto"),
        ({"speakers": "two"}, "from 1 to 20, or auto"),
        ({"speakers": True}, "from 1 to 20, or auto"),
        ({"speaker": ["host.wav"]}, "must map names"),
        ({"speaker": {" ": "host.wav"}}, "a name of their own"),
        ({"speaker": {"A": "a.wav", "B": "b.wav"}, "speakers": 1}, "2 voices are named"),
        ({"speakers": 2, "wake": "computer"}, "in dictation"),
        ({"speakers": " Auto"}, "use --model granite"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(harpynet.OptionError, match=message):
        harpynet.Recognizer("en-us", **options)


def test_speakers_choose_granite_whatever_else_the_job_involves():
    assert default_model(Job({"speakers", "lexicon"})) == "granite"


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [2, 70])
def test_each_frame_has_the_embedding_of_its_own_audio(tmp_path, sample, seconds):
    """The model also hears added silence at a recording's edges, and its neighbours at a cut."""

    def with_first_samples(samples):
        return tiny.network(samples), samples.reshape(-1, 1280)[:, :8]

    tiny = harpynet.load_model(write_granite(tmp_path))
    model = dataclasses.replace(tiny, with_embeddings=with_first_samples)
    pipeline = harpynet.Recognizer(model, speakers=2).parts.pipeline
    speech = np.resize(read_audio(sample, RATE)[RATE // 2 : 2 * RATE], seconds * RATE)
    with pipeline.open(speech, RATE) as source:
        for segment in source.segments:
            embeddings = pipeline.transcriber.scorer.score(segment).embeddings
            assert np.array_equal(embeddings, segment.samples[:, :8])
    assert segment.start > 0 or seconds < 32


@pytest.fixture
def talk(shared, tmp_path, monkeypatch, no_model_named):
    """Two readers of LibriSpeech take turns, and each has a sample. Gives when each turn ends."""
    monkeypatch.chdir(tmp_path)
    utterances = read_set(shared / "speech" / "libri-dev")
    first, second = (
        [read_audio(one.path, RATE)[: 5 * RATE] for one in utterances if one.speaker == reader][:3]
        for reader in ("1272", "174")
    )
    soundfile.write("first.wav", first[2], RATE)
    soundfile.write("second.wav", second[2], RATE)
    turns = [first[0], second[0], np.zeros(2 * RATE), first[1], second[1]]
    soundfile.write("talk.wav", np.concatenate(turns), RATE)
    return np.cumsum([len(turn) for turn in turns])[[0, 1, 3]] / RATE


@pytest.mark.slow
@needs_granite
def test_two_readers_are_told_apart_and_named(talk):
    recognizer = harpynet.Recognizer(speaker={"Guest": "second.wav"})
    result = recognizer.transcribe("talk.wav", start=0.4)
    turns = talk.searchsorted([(word.start + word.end) / 2 for word in result.words])
    assert [word.speaker for word in result.words] == [["Speaker 1", "Guest"][n % 2] for n in turns]
    plain = recognizer.with_options(speaker=None).transcribe("talk.wav", start=0.4)
    assert (result.text, plain.words[0].speaker) == (plain.text, None)

    with pytest.raises(harpynet.OptionError, match="not in live audio"):
        recognizer.stream()
    with pytest.raises(harpynet.OptionError, match="a channel is a speaker"):
        recognizer.transcribe("talk.wav", channel="each")
    soundfile.write("silence.wav", np.zeros(RATE), RATE)
    with pytest.raises(harpynet.InputError, match="the sample of Host has no words"):
        recognizer.with_options(speaker={"Host": "silence.wav"}).transcribe("talk.wav")


@pytest.mark.slow
@needs_granite
def test_an_interrupted_recording_keeps_its_speakers(talk, harpynet_cli, monkeypatch):
    def first_half(self, segment):
        if segment.start * 0.08 > talk[1]:
            raise KeyboardInterrupt
        return transcribe(self, segment)

    def turns(ran):
        return [part["speaker"] for part in json.loads(ran.stdout)["utterances"]]

    transcribe = FrameTranscriber.transcribe
    command = "transcribe", "talk.wav", "--speakers", "2", "-f", "json", "-j", "1"
    with monkeypatch.context() as patch:
        patch.setattr(FrameTranscriber, "transcribe", first_half)
        assert turns(harpynet_cli(*command)) == ["Speaker 1", "Speaker 2"]
    resumed = harpynet_cli(*command, "--resume")
    assert "1 in part" in resumed.stderr
    assert turns(resumed) == ["Speaker 1", "Speaker 2"] * 2
