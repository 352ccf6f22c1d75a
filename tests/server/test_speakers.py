"""Who speaks, through OpenAI's client and our own route."""

import base64
import itertools

import numpy as np
import pytest
import soxr
from recordings import DICTATION, DIGITS, DIGITS_TEXT, ORDER, RATE, hiss, samples_of
from serving import client_of, encoded, message_of, openai, serving, transcribe, vosk_answers

pytestmark = pytest.mark.slow

DIARIZED = {"response_format": "diarized_json"}


def data_url(audio):
    return "data:audio/wav;base64," + base64.b64encode(audio).decode()


def turns(speakers):
    return [speaker for speaker, _ in itertools.groupby(speakers)]


def test_openai_gets_letters_for_voices(with_granite, conversation):
    answer = transcribe(with_granite, conversation[0], chunking_strategy="auto", **DIARIZED)
    segments = openai.types.audio.TranscriptionDiarized.model_validate(answer.to_dict()).segments
    assert turns(one.speaker for one in segments) == [*"ABAB"]
    assert " ".join(one.text for one in segments) == answer.text


def test_openai_names_a_voice_from_a_studio_sample_in_a_stream(with_granite, conversation):
    talk, sample = conversation
    url = data_url(
        encoded(np.column_stack([soxr.resample(samples_of(sample), RATE, 48000)] * 2), 48000)
    )
    assert len(url) > 2**20
    known = {"known_speaker_names": ["A"], "known_speaker_references": [url]}
    *segments, done = transcribe(with_granite, talk, stream=True, **known, **DIARIZED)
    assert turns(one.speaker for one in segments) == [*"BABA"]  # the letter A is taken
    assert done.type == "transcript.text.done"


@pytest.mark.parametrize(
    ("names", "references", "cause"),
    [
        (["a", "b"], [data_url(DIGITS.read_bytes())], "one sample for each"),
        (["a", "a"], [data_url(DIGITS.read_bytes())] * 2, "the same name"),
        (["a"], [str(DIGITS)], "data:audio/wav;base64"),
        (["a"], [data_url(b"not audio")], "the sample of 'a'"),
        (["a"], [data_url(encoded(hiss(1)))], "has no words"),
        (["a"], [data_url(encoded(np.zeros(61 * RATE), format="FLAC"))], "limit of 60 s"),
    ],
    ids=["count", "twice", "path", "text", "silence", "long"],
)
def test_a_faulty_sample_is_refused(with_granite, names, references, cause):
    known = {"known_speaker_names": names, "known_speaker_references": references}
    with pytest.raises(openai.APIStatusError, match=cause):
        transcribe(with_granite, DIGITS, **known, **DIARIZED)


def test_our_route_gives_the_command_lines_speakers(with_granite, conversation, harpynet_cli):
    talk, sample = conversation
    files = {"speaker": ("Second reader.flac", sample.read_bytes())}
    result = with_granite.post(talk, files=files, speakers=2, formats="rttm").json()
    assert turns(word["speaker"] for word in result["words"]) == ["Speaker 1", "Second reader"] * 2
    options = "-m", "granite", "--speakers", 2, "--speaker", f"Second reader={sample}"
    assert (
        result["formats"]["rttm"] == harpynet_cli("transcribe", talk, *options, "-f", "rttm").stdout
    )


def test_a_server_that_labels_speakers_still_takes_commands_and_live_audio(
    with_granite, no_model_named, monkeypatch
):
    model = with_granite.server._service.loaded.own.recognizer.model
    monkeypatch.setattr("harpynet.models.ctc.granite.model.load_granite", lambda *_: model)
    with serving({"model": None, "speakers": 1}) as served:
        assert served.post(ORDER).json()["words"][0]["speaker"] == "Speaker 1"
        assert served.post(DIGITS, keywords="seven one").json()["hits"]
        assert served.post(DIGITS, transcript=DIGITS_TEXT).json()["text"] == DIGITS_TEXT
        assert "market" in vosk_answers(served, [DICTATION.read_bytes()])[-1]["text"]


def test_a_model_that_cannot_tell_voices_apart_says_so(served):
    create = client_of(served).audio.transcriptions.with_raw_response.create
    answer = create(model="", file=ORDER, **DIARIZED)
    assert "all are called A" in answer.headers["Harpynet-Notices"]
    assert "speakers" in message_of(served.post(ORDER, speakers=2), 400)
