"""Servers on loopback, in a thread of the test, and plain clients for them."""

import asyncio
import functools
import io
import json
import socket
import threading
import time
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest
import soundfile
from neural_fakes import ToneWriter
from recordings import COFFEE_GRAMMAR, RATE, recognizer

pytest.importorskip("fastapi", reason="needs the server extra")
httpx = pytest.importorskip("httpx2", reason="needs the test extra")
openai = pytest.importorskip("openai", reason="needs the test extra")

from websockets.sync.client import connect  # noqa: E402
from wyoming.audio import AudioChunk, AudioStart, AudioStop  # noqa: E402
from wyoming.client import AsyncTcpClient  # noqa: E402

from harpynet.server.app import Server  # noqa: E402
from harpynet.server.guards import Access  # noqa: E402
from harpynet.server.limits import Limits  # noqa: E402
from harpynet.server.process import Address  # noqa: E402
from harpynet.server.service import Service  # noqa: E402

LOOPBACK = "127.0.0.1"
PATIENCE = 120  # seconds; only a test that fails waits so long


@functools.cache
def http():
    return httpx.Client(timeout=PATIENCE, trust_env=False, verify=False)


class Served(NamedTuple):
    port: int
    wyoming_port: int
    server: Server | None = None

    @property
    def url(self):
        return f"http://{LOOPBACK}:{self.port}"

    def get(self, path, **more):
        return http().get(self.url + path, **more)

    def post(self, audio, path="/v1/recognize", headers=None, files=(), **fields):
        file = (
            ("audio.wav", audio) if isinstance(audio, bytes) else (audio.name, audio.read_bytes())
        )
        files = {"file": file, **dict(files)}
        return http().post(self.url + path, files=files, data=fields, headers=headers)

    def websocket(self, path="", **more):
        return connect(f"ws://{LOOPBACK}:{self.port}{path}", proxy=None, **more)

    def raw(self, data=b"", wyoming=False):
        port = self.wyoming_port if wyoming else self.port
        (connection := socket.create_connection((LOOPBACK, port), PATIENCE)).sendall(data)
        return connection

    def wyoming(self, events, until):
        """Sends all the events, as Home Assistant does, and then reads up to the type `until`."""

        async def converse():
            async with AsyncTcpClient(LOOPBACK, self.wyoming_port, read_timeout=PATIENCE) as client:
                for event in events:
                    await client.write_event(event.event() if hasattr(event, "event") else event)
                answers = [await client.read_event()]
                while answers[-1].type != until:
                    answers.append(await client.read_event())
                return answers

        return asyncio.run(converse())

    def wait_for(self, **health):
        wait_until(lambda: health.items() <= self.get("/health").json().items())


class Gated(ToneWriter):
    """It counts the utterances that it is given, and holds all but the first few until the gate
    is open."""

    def __init__(self, n_free=0):
        self.gate, self.count, self._n_free = threading.Event(), 0, n_free
        self.gate.set()

    def encode(self, samples, hints):
        self.count += 1
        assert self.count <= self._n_free or self.gate.wait(PATIENCE)
        return super().encode(samples, hints)


@contextmanager
def serving(options=None, access=None, languages=(), **limits):
    """By default, of the coffee grammar."""
    options = {"model": recognizer().model, "jobs": 2, **(options or {"grammar": COFFEE_GRAMMAR})}
    service, ready = Service(options, 2, Limits(**limits), languages), threading.Event()
    listener, wyoming = (Address.of(LOOPBACK, 0).listen() for _ in range(2))
    server = Server(service, access or Access(), 8000, wyoming, ready.set)
    served = Served(listener.getsockname()[1], wyoming.getsockname()[1], server)
    (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
    assert ready.wait(PATIENCE)
    try:
        yield served
    finally:
        server.should_exit = True
        thread.join(PATIENCE)
        assert not thread.is_alive()


def client_of(served):
    """It checks each answer against its own types."""
    return openai.OpenAI(
        base_url=f"{served.url}/v1",
        api_key="none",
        max_retries=0,
        http_client=http(),
        _strict_response_validation=True,
    )


def transcribe(served, audio, **fields):
    return client_of(served).audio.transcriptions.create(model="whisper-1", file=audio, **fields)


def events_of(response):
    return [json.loads(event.removeprefix("data: ")) for event in response.text.split("\n\n")[:-1]]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def pcm(samples):
    return np.round(np.clip(samples * 32768, -32768, 32767)).astype("<i2").tobytes()


def encoded(samples, rate=RATE, format="WAV", subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), samples, rate, format=format, subtype=subtype)
    return file.getvalue()


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def vosk_answers(served, messages, config=None, **more):
    """As Vosk's example clients do: a wait for the answer to each message, and the end."""
    with served.websocket(**more) as connection:
        if config:
            connection.send(json.dumps({"config": config}))
        answers = []
        for message in [*messages, '{"eof" : 1}']:
            connection.send(message)
            answers.append(json.loads(connection.recv(PATIENCE)))
            if "error" in answers[-1]:
                break
        return answers


def audio_events(data, rate=RATE, width=2, channels=1, size=2048):
    chunks = [AudioChunk(rate, width, channels, piece) for piece in pieces(data, size)]
    return [AudioStart(rate, width, channels), *chunks, AudioStop()]


def form_request(audio, **fields):
    """The bytes of an upload, for a client that misbehaves."""
    request = httpx.Request(
        "POST", f"http://{LOOPBACK}/v1/recognize", files={"file": ("a.wav", audio)}, data=fields
    )
    headers = b"".join(b"%s: %s\r\n" % pair for pair in request.headers.raw)
    return b"POST /v1/recognize HTTP/1.1\r\n" + headers + b"\r\n" + request.read()


def message_of(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]
