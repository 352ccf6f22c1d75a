"""Who is served, and how much."""

import ipaddress
import json

import numpy as np
import pytest
from neural_fakes import ToneWriter, tones
from recordings import ORDER, ORDER_TEXT
from serving import (
    LOOPBACK,
    PATIENCE,
    Gated,
    audio_events,
    encoded,
    form_request,
    http,
    message_of,
    pcm,
    serving,
    vosk_answers,
    wait_until,
)
from websockets.exceptions import InvalidStatus
from wyoming.info import Describe

from harpynet.server.guards import Access

WITH_TOKEN = {"Authorization": "Bearer secret"}
WORD = encoded(tones(0.3, "yes", 0.3))


@pytest.fixture(scope="module")
def guarded():
    access = Access(token="secret", hosts=("speech.test",), origins=("https://app.test",))
    with serving(access=access) as served:
        yield served


@pytest.fixture(scope="module")
def model():
    return Gated()


@pytest.fixture(scope="module")
def small(model):
    limits = {"max_upload": 5, "max_duration": 100, "max_requests": 2, "max_streams": 1}
    with serving({"model": model}, **limits) as served:
        yield served


def handshake(served, path="", **headers):
    """The status that a WebSocket gets. The headers are only text: it connects to loopback."""
    headers = {"Host": LOOPBACK, "Upgrade": "websocket", "Connection": "Upgrade", **headers}
    headers |= {"Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Version": "13"}
    lines = [f"GET /{path} HTTP/1.1", *map(": ".join, headers.items()), "\r\n"]
    with served.raw("\r\n".join(lines).encode()) as connection:
        return int(connection.recv(100).split()[1])


def test_all_but_the_page_and_the_health_need_the_token(guarded):
    assert [guarded.get(path).status_code for path in ("/", "/page.js", "/health")] == [200] * 3
    for headers in {}, {"Authorization": "Bearer secre"}, {"Authorization": "Basic secret"}:
        assert "HARPYNET_TOKEN" in message_of(guarded.post(ORDER, headers=headers), 401)
        assert guarded.get("/v1/models?token=secret", headers=headers).status_code == 401
    assert guarded.post(ORDER, headers=WITH_TOKEN).json()["text"] == ORDER_TEXT
    for path in "", "/health", "/?token=%C3%A9":
        with pytest.raises(InvalidStatus, match="401"):
            guarded.websocket(path).__enter__()
    assert handshake(guarded, "?token=secret") == handshake(guarded, **WITH_TOKEN) == 101


@pytest.mark.parametrize(
    ("headers", "is_served"),
    [
        ({"Host": "localhost:81", "Origin": "http://localhost:81"}, True),
        ({"Host": "[::1]:81"}, True),
        ({"Host": "Speech.test", "Origin": "https://speech.test"}, True),
        ({"Origin": "https://app.test"}, True),
        ({"Origin": "https://other.test"}, False),
        ({"Origin": "null"}, False),
        ({"Host": "localhost:81", "Origin": "http://localhost:82"}, False),
        ({"Host": "other.test", "Origin": "http://other.test"}, False),
        ({"Host": "localhost.other.test"}, False),
        ({"Host": "[::1"}, False),
    ],
)
def test_other_sites_are_refused(guarded, headers, is_served):
    answer = guarded.post(WORD, headers=headers | WITH_TOKEN)
    statuses = answer.status_code, handshake(guarded, **headers, **WITH_TOKEN)
    assert statuses == ((200, 101) if is_served else (403, 403))
    is_shared = answer.headers.get("Access-Control-Allow-Origin") == "https://app.test"
    assert is_shared == (headers.get("Origin") == "https://app.test")


def test_too_large_an_upload_is_refused_with_or_without_its_length(small):
    request = form_request(bytes(6 * 10**6))
    with small.raw(request[:1000]) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    head, _, body = request.partition(b"\r\n\r\n")
    kind = head.decode().rpartition("Content-Type: ")[2].split("\r")[0]
    answer = http().post(
        f"{small.url}/v1/recognize", content=iter([body]), headers={"Content-Type": kind}
    )
    assert "5 MB (--max-upload)" in message_of(answer, 413)


@pytest.mark.slow
def test_too_long_a_recording_is_refused_before_any_of_it_is_recognised(small, model):
    before, speech = model.count, tones(0.3, "yes", 0.3)
    long = encoded(np.pad(speech, (0, 101 * 16000)), format="FLAC")
    assert "100 s (--max-duration)" in message_of(small.post(long), 413)
    dense = encoded(np.zeros((13 * 192_000, 8), np.int16), 192_000, "FLAC")
    assert "fewer channels" in message_of(small.post(dense), 413)
    assert model.count == before


def test_a_full_queue_is_refused_while_other_work_goes_on(small, model):
    model.gate.clear()
    with small.raw(form_request(WORD)) as first, small.raw(form_request(WORD)) as second:
        small.wait_for(requests=2)
        answer = small.post(WORD)
        assert "2 requests (--max-requests)" in message_of(answer, 429)
        assert answer.headers["Retry-After"] == "1"
        model.gate.set()
        assert first.recv(12) == second.recv(12) == b"HTTP/1.1 200"
    small.wait_for(requests=0)


def test_a_client_that_hangs_up_frees_its_work(small, model):
    n_utterances, before = 24, model.count
    model.gate.clear()
    with small.raw(form_request(encoded(tones(*["yes", 3.5] * n_utterances)))):
        wait_until(lambda: model.count > before)
    small.get("/health"), small.get("/health")  # by now the server has seen it go
    model.gate.set()
    small.wait_for(requests=0)
    assert model.count - before < n_utterances / 2
    with small.raw(form_request(WORD)[:-100]):
        small.wait_for(requests=1)
    small.wait_for(requests=0)


def test_live_streams_are_counted_over_both_protocols(small):
    with small.websocket():
        small.wait_for(streams=1)
        with small.websocket() as second:
            assert "--max-streams" in json.loads(second.recv(PATIENCE))["error"]["message"]
        answers = small.wyoming(audio_events(WORD[44:]), "transcript")
        assert "--max-streams" in answers[0].data["text"]
    small.wait_for(streams=0)
    assert vosk_answers(small, [WORD])[-1]["text"] == "Yes."


@pytest.mark.slow
def test_idle_clients_and_endless_commands_are_cut_off():
    with serving({"model": ToneWriter()}, idle_timeout=0.5, max_duration=1) as served:
        silent = [served.raw(), served.raw(b"GET / HT")]
        told = [served.raw(form_request(WORD)[:-100]), served.raw(wyoming=True)]
        with served.websocket() as connection:
            assert "--idle-timeout" in connection.recv(PATIENCE)
        for client in silent + told:
            with client:
                try:
                    answer = client.makefile("rb").read()
                except ConnectionResetError:
                    answer = b""
            assert (b"--idle-timeout" in answer) == (client in told)
        answers = served.wyoming(audio_events(pcm(tones("yes", 2)), size=10**5), "transcript")
        assert any("--max-duration" in answer.data.get("text", "") for answer in answers)
        assert answers[-1].data["text"] == ""


@pytest.mark.parametrize(("network", "answer"), [("127.0.0.0/30", "info"), ("::1", "error")])
def test_wyoming_serves_only_the_listed_addresses(network, answer):
    access = Access(wyoming_clients=(ipaddress.ip_network(network),))
    with serving({"model": ToneWriter()}, access) as served:
        (event,) = served.wyoming([Describe()] * (answer == "info"), answer)
    assert answer == "info" or "--wyoming-allow" in event.data["text"]
