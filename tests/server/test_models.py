"""One server holds the default models, and each job gets its own. A toy takes Granite's place."""

import openai
import pytest
from neural_fakes import tone_pieces, tones
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, RATE, samples_of
from serving import (
    audio_events,
    client_of,
    encoded,
    message_of,
    pcm,
    serving,
    transcribe,
    vosk_answers,
    wait_until,
)
from wyoming.asr import Transcribe
from wyoming.info import Describe, Info
from wyoming.wake import Detect

from harpynet.models.ctc.granite import model as granite

pytestmark = pytest.mark.slow

HYBRID, LANGUAGES = "en-us-hybrid", [*granite.GraniteModel.languages]
TONES = tones(0.3, "the cat", 0.3)


@pytest.fixture(scope="module")
def toy_loads():
    def load(*arguments):
        loads.append(toy := tone_pieces())
        object.__setattr__(toy, "languages", tuple(LANGUAGES))
        return toy

    loads = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(granite, "load_granite", load)
        patch.delenv("HARPYNET_MODEL")
        yield loads


@pytest.fixture
def loads(toy_loads):
    toy_loads.clear()
    return toy_loads


@pytest.fixture(scope="module")
def both(toy_loads):
    with serving({"model": None, "keywords": ["seven one nine"], "language": "English"}) as served:
        yield served


def advertised(served):
    info = Info.from_event(*served.wyoming([Describe()], "info"))
    return {model.name: model.languages for one in info.asr + info.wake for model in one.models}


def test_the_job_chooses(both, loads):
    for audio, fields, model, text in [
        (encoded(TONES), {}, "granite", "the cat"),
        (encoded(TONES), {"hotwords": "cat"}, "granite", "the cat"),
        (DIGITS, {"grammar": DIGITS_TEXT, "language": "en-GB"}, HYBRID, DIGITS_TEXT),
        (DIGITS, {"keywords": "seven one"}, HYBRID, "seven one"),
        (DIGITS, {"transcript": DIGITS_TEXT}, HYBRID, DIGITS_TEXT),
        (encoded(TONES), {"grammar": "the cat", "language": "de"}, "granite", "the cat"),
        (encoded(TONES), {"grammar": "the cat", "model": "granite"}, "granite", "the cat"),
    ]:
        result = both.post(audio, **fields).json()
        assert (result["model"], result["text"]) == (model, text)
    assert not loads


def test_live_audio_is_shared_out_alike(both):
    digits, at_rate = pcm(samples_of(DIGITS)), {"sample_rate": RATE}
    assert vosk_answers(both, [pcm(TONES)], at_rate)[-1]["text"] == "the cat"
    spotted = vosk_answers(both, [digits], {**at_rate, "keywords": ["two seven"]})
    assert "two seven" in [answer.get("text") for answer in spotted]
    for name, is_heard in (None, True), (HYBRID, False):
        events = [Transcribe(name, "en"), *audio_events(pcm(TONES))]
        assert (both.wyoming(events, "transcript")[-1].data["text"] == "the cat") == is_heard
    both.wyoming([Detect(), *audio_events(digits)], "detection")
    assert advertised(both) == {"granite": LANGUAGES, HYBRID: ["en"], "seven one nine": ["en"]}


def test_openais_model_chooses_among_those_loaded_and_loads_no_other(both, loads, mock_hub):
    client = client_of(both)
    assert [model.id for model in client.models.list()] == ["granite", HYBRID]
    for name in HYBRID, "granite", "whisper-1", "granite-fast", "openai/whisper-tiny", "en-us":
        used = HYBRID if name == HYBRID else "granite"
        assert client.audio.transcriptions.create(model=name, file=DIGITS).model == used
        assert client.models.retrieve(name).id == used
    assert not loads and not mock_hub.requests


def test_openais_languages_count_as_its_language(both):
    for languages, told in (["de"], "de"), (["ko", "fr"], "fr"), (["de", "fr"], "en"):
        fields = {"languages": languages, "response_format": "verbose_json"}
        assert transcribe(both, encoded(TONES), **fields).language == told
    with pytest.raises(openai.BadRequestError, match="not 'ko'"):
        transcribe(both, DIGITS, languages=["ko"])


def test_a_server_of_commands_never_loads_granite(loads):
    with serving({"model": None, "grammar": DIGITS_GRAMMAR}, languages=["English"]) as served:
        assert advertised(served) == {HYBRID: ["en"]}
        assert "is for en, not 'de'" in message_of(served.post(DIGITS, language="de"), 400)
        answer = client_of(served).audio.transcriptions.create(model="granite", file=DIGITS)
        assert (answer.model, answer.text) == (HYBRID, DIGITS_TEXT)
    assert not loads


def test_a_changed_file_loads_no_model_again(loads, tmp_path):
    (words := tmp_path / "wake.txt").write_text("hey jarvis")
    with serving({"model": None, "keywords": [words]}) as served:
        for phrase in "hello computer", "good morning":
            words.write_text(phrase)
            wait_until(lambda: phrase in advertised(served))  # noqa: B023
        assert [*advertised(served)] == ["granite", HYBRID, "good morning"]
    assert len(loads) == 1
