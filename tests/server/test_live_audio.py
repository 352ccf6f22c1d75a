"""Live audio: Vosk's WebSocket, and Wyoming through its own library."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import soxr
from neural_fakes import ToneWriter, tones
from recordings import (
    COFFEE_GRAMMAR,
    DIGITS,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    hiss,
    recognizer,
    samples_of,
)
from serving import PATIENCE, audio_events, encoded, pcm, pieces, serving, vosk_answers
from wyoming.asr import Transcribe
from wyoming.audio import AudioStop
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.wake import Detect

from harpynet import Grammar
from harpynet.server.workers import Workers

SPEECH, AT_RATE = samples_of(ORDER), {"sample_rate": RATE}
TWO_ORDERS = pcm(np.concatenate([SPEECH, hiss(2), SPEECH]))


def finals(answers):
    return [answer for answer in answers if "partial" not in answer]


@pytest.mark.slow
def test_vosk_clients_get_partial_words_and_the_results_of_a_stream(served):
    answers = vosk_answers(served, pieces(TWO_ORDERS, 6401), AT_RATE)
    with recognizer(grammar=COFFEE_GRAMMAR).stream(RATE) as stream:
        stream.feed(TWO_ORDERS)
        expected = stream.finish().to_dict()["utterances"]
    assert len(expected) == 2
    for final, utterance in zip(finals(answers), expected, strict=True):
        assert (final["text"], final["slots"]) == (ORDER_TEXT, utterance["slots"])
        assert final["result"] == [
            {"conf": word.pop("confidence"), **word} for word in utterance["words"]
        ]
    assert any(answer.get("partial", "").startswith("can i have a large") for answer in answers)


@pytest.mark.slow
def test_under_load_partial_words_go_and_final_ones_stay(served, monkeypatch):
    usual = vosk_answers(served, pieces(TWO_ORDERS, 3200), AT_RATE)
    monkeypatch.setattr(Workers, "load", 1.0)
    with served.websocket(), served.websocket():
        served.wait_for(streams=2)
        answers = vosk_answers(served, pieces(TWO_ORDERS, 3200), AT_RATE)
    assert finals(answers) == finals(usual)
    assert {answer.get("partial", "") for answer in answers} == {""}


@pytest.mark.slow
@pytest.mark.parametrize(
    "data",
    [
        pcm(soxr.resample(SPEECH, RATE, 8000)),  # Vosk's rate, for a client that gives none
        encoded(np.column_stack([soxr.resample(SPEECH, RATE, 44100)] * 2), 44100),
        encoded(soxr.resample(SPEECH, RATE, 96000), 96000, "WAVEX", "PCM_24"),
    ],
    ids=["bare", "wav", "studio"],
)
def test_vosk_clients_that_send_no_config(served, data):
    assert "large latte" in vosk_answers(served, pieces(data, 8000), path="/any")[-1]["text"]


@pytest.mark.slow
def test_two_commands_in_one_message_keep_their_own_slots(served):
    config = {
        **AT_RATE,
        "grammar": f"[Code]\n({DIGITS_TEXT}){{code}}\n[Order]\n({ORDER_TEXT}){{a}}",
    }
    both = pcm(np.concatenate([samples_of(DIGITS), hiss(2), SPEECH, hiss(2)]))
    final, _ = vosk_answers(served, [both], config)
    slots = [{"code": DIGITS_TEXT}, {"a": ORDER_TEXT}]
    assert [one["slots"] for one in final["commands"]] == slots
    assert (final["intent"], final["slots"]) == ("Order", slots[1])


@pytest.mark.slow
def test_vosk_phrases_alternatives_and_reset(served):
    digits = pcm(samples_of(DIGITS))
    config = {**AT_RATE, "phrase_list": ["one two four seven nine", "[unk]"], "max_alternatives": 2}
    answers = vosk_answers(served, [digits, b'{"reset" : 1}', digits], config)
    (first, rival), (second, _) = (final["alternatives"] for final in finals(answers))
    assert first["text"] == second["text"] == DIGITS_TEXT != rival["text"]
    assert first["confidence"] > rival["confidence"]
    later = second["result"][0]["start"] - first["result"][0]["start"]
    assert later == pytest.approx(len(digits) / 2 / RATE, abs=0.001)
    assert "result" not in vosk_answers(served, [pcm(SPEECH)], {**AT_RATE, "words": 0})[-1]
    assert vosk_answers(served, []) == [{"text": ""}]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("hello", "Invalid JSON"),
        ("{}", "must hold config, reset or eof"),
        ('{"config": {"sample_rate": 0}}', "config.sample_rate"),
        ('{"config": {"lists": {"room": "rooms.txt"}}}', "config.lists.room"),
        (b"RIFF and no more", "WAV header"),
        (b"\x1a\x45\xdf\xa3" + bytes(4000), "WebM"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_wrong_message_is_answered_with_its_cause(served, message, cause):
    assert cause in vosk_answers(served, [message])[0]["error"]["message"]
    served.wait_for(streams=0)


def test_wyoming_describes_what_home_assistant_reads(served):
    info = Info.from_event(*served.wyoming([Event("unknown"), Describe()], "info"))
    (program,), (model,) = info.asr, info.asr[0].models
    assert program.installed and model.installed and program.supports_transcript_streaming
    assert (model.languages, info.wake) == (["en"], [])


@pytest.mark.slow
def test_wyoming_streams_a_transcript(served):
    events = [Transcribe(language="en", context={"id": 1}), *audio_events(TWO_ORDERS, size=320)]
    start, *chunks, transcript, _ = served.wyoming(events, "transcript-stop")
    assert (start.type, transcript.type) == ("transcript-start", "transcript")
    assert transcript.data == {"text": f"{ORDER_TEXT} {ORDER_TEXT}", "context": {"id": 1}}
    assert {chunk.type for chunk in chunks} == {"transcript-chunk"}
    texts = [chunk.data["text"] for chunk in chunks]  # each replaces the one before
    assert any(text.startswith("can i") and len(text) < len(ORDER_TEXT) for text in texts)
    assert texts[-1] == transcript.data["text"]


@pytest.mark.slow
def test_wyoming_sends_bytes_in_proportion_to_the_speech():
    sentence, n_bytes = pcm(tones("the cat sat on the mat by the door", 1.5)), []
    with serving({"model": ToneWriter()}) as served:
        for count in 5, 50:  # about 20 s and 200 s
            answers = served.wyoming(audio_events(count * sentence, size=32000), "transcript")
            assert answers[-1].data["text"].count("cat") == count
            n_bytes.append(sum(len(json.dumps(answer.to_dict())) for answer in answers))
    assert n_bytes[1] < 11 * n_bytes[0]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("flite"), reason="needs flite, to synthesise speech")
def test_do_not_unlock_the_door_is_no_command_over_wyoming(tmp_path):
    def transcript(text):
        subprocess.run(["flite", "-voice", "rms", "-t", text, "-o", file], check=True)
        audio = np.concatenate([hiss(0.3), samples_of(file), hiss(0.5)])
        events = [Transcribe(language="en"), *audio_events(pcm(audio))]
        return served.wyoming(events, "transcript")[-1].data["text"]

    file, commands = tmp_path / "said.wav", ["unlock the front door", "turn off the alarm"]
    grammar = Grammar.from_text("\n".join(commands))
    with serving({"model": "en-us-hybrid", "grammar": grammar}) as served:
        assert [*map(transcript, commands)] == commands
        assert transcript("do not unlock the front door") == ""
        assert transcript("did you turn off the alarm") == ""


@pytest.mark.slow
@pytest.mark.parametrize("keywords", [None, ["hey jarvis"]])
def test_words_that_run_into_a_command_are_no_command_over_wyoming(keywords):
    """With a wake word there is a second try, which must not let them through either."""
    grammar = Grammar.from_text(f"a large latte with soy milk\n{DIGITS_TEXT}")
    with serving({"grammar": grammar, "keywords": keywords}) as served:
        for samples, text in (SPEECH, ""), (samples_of(DIGITS), DIGITS_TEXT):
            assert served.wyoming(audio_events(pcm(samples)), "transcript")[-1].data["text"] == text


@pytest.mark.slow
def test_each_wyoming_chunk_has_its_own_format(served):
    wide = (soxr.resample(SPEECH, RATE, 22050) * 2**31).astype("<i4").repeat(2)
    packed = wide.view(np.uint8).reshape(-1, 4)[:, 1:]
    narrow = np.round(128 + 127 * SPEECH / np.abs(SPEECH).max()).astype(np.uint8)
    events = [
        *audio_events(wide.tobytes(), 22050, 4, 2)[1:-1],
        *audio_events(packed.tobytes(), 22050, 3, 2, size=1001)[1:-1],
        *audio_events(narrow.tobytes(), width=1)[1:],
    ]
    assert served.wyoming(events, "transcript")[-1].data["text"].count("large latte") == 3


@pytest.mark.parametrize(
    ("events", "error"),
    [
        ([AudioStop()], None),
        (audio_events(pcm(samples_of(DIGITS))), None),
        (audio_events(bytes(9000), width=7), "width must be 1 to 4"),
        (audio_events(bytes(9000), 0, 0, 0), "rate must be"),
        ([Transcribe(language="de"), *audio_events(pcm(SPEECH))], "not 'de'"),
    ],
)
def test_wyoming_always_sends_a_transcript(served, events, error):
    answers = served.wyoming(events, "transcript")
    assert answers[-1].data["text"] == ""
    errors = [answer.data["text"] for answer in answers if answer.type == "error"]
    assert [error in text for text in errors] == [True] * bool(error)


@pytest.mark.slow
def test_wyoming_wake_words():
    words = ["Large latte", "seven one nine"]
    with serving({"grammar": COFFEE_GRAMMAR, "keywords": words, "sensitivity": 0.9}) as served:
        info = Info.from_event(*served.wyoming([Describe()], "info"))
        assert [(model.name, model.installed) for model in info.wake[0].models] == [
            (word, True) for word in words
        ]
        # Home Assistant sends no audio-stop, and its clock does not begin at 0.
        start, *chunks, stop = audio_events(pcm(np.concatenate([SPEECH, hiss(1)])))
        chunks[0].timestamp = 60_000
        (found,) = served.wyoming([Detect(["large_latte"]), start, *chunks], "detection")
        latte = recognizer(grammar=COFFEE_GRAMMAR).transcribe(ORDER).words[5]
        assert found.data["name"] == "large_latte"
        assert found.data["timestamp"] == pytest.approx(60_000 + 1000 * latte.end, abs=100)
        both = [Detect(words[1:]), start, *chunks, stop, Transcribe(), start, *chunks, stop]
        answers = served.wyoming(both, "transcript")
        assert (answers[0].type, answers[-1].data["text"]) == ("not-detected", ORDER_TEXT)
        error, _ = served.wyoming([Detect(["alexa"]), chunks[0], stop], "not-detected")
        assert "Large latte, seven one nine" in error.data["text"]


@pytest.mark.slow
def test_wyoming_keeps_the_start_of_a_command_that_went_to_the_detection():
    digits, order = samples_of(DIGITS)[:-4000], SPEECH[4000:]
    audio = np.concatenate([digits, order, hiss(1)])
    late = len(digits) + round(0.6 * RATE)

    def transcript(first):
        events = [Transcribe(), *audio_events(pcm(audio[first:]))]
        return served.wyoming(events, "transcript")[-1].data["text"]

    with serving({"grammar": COFFEE_GRAMMAR, "keywords": [DIGITS_TEXT]}) as served:
        assert transcript(0) == ORDER_TEXT  # with the wake word before it
        for first in late, late - RATE // 4:  # the client may have kept some of it
            served.wyoming([Detect(), *audio_events(pcm(audio[:late])), Describe()], "info")
            assert transcript(first) == ORDER_TEXT
        assert transcript(late) != ORDER_TEXT  # it is used once


def test_wyoming_says_when_it_has_no_wake_words(served):
    error, _ = served.wyoming([Detect(), *audio_events(pcm(SPEECH))], "not-detected")
    assert "--keyword" in error.data["text"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'POST / HTTP/1.1\r\n\r\n{"type": "describe"}\n', b""),  # all that a web page can send
        (b"[1]\n", b"JSON object"),
        (b'{"type": "ping", "data": 3}\n', b"JSON object"),
        (json.dumps({"type": "x", "payload_length": 2**40}).encode() + b"\n", b"1,048,576 bytes"),
    ],
)
def test_wyoming_hangs_up_on_what_is_no_event(served, data, cause):
    with served.raw(data, wyoming=True) as connection:
        answer = connection.makefile("rb").read()
    assert cause in answer and bool(answer) == bool(cause)


def test_a_stream_gets_its_last_words_when_the_server_stops(monkeypatch):
    monkeypatch.setattr("harpynet.server.service.CLOSING_SECONDS", 0.01)
    with serving() as served, served.websocket() as connection:
        connection.send(ORDER.read_bytes())
        connection.recv(PATIENCE)
        served.server.should_exit = True
        assert [json.loads(answer)["text"] for answer in connection] == [ORDER_TEXT]
        assert connection.close_code == 1001
