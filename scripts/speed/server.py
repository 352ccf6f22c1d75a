"""The parts of benchmark.py that start `harpynet serve` on loopback. Linux only.

The clients run in this process, on the same cores as the server.
"""

import asyncio
import collections
import contextlib
import io
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx2
import numpy as np
import soundfile
from websockets.asyncio.client import connect
from websockets.sync.client import connect as connect_and_wait
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient

from common import pocketsphinx_peer as peer
from common import speech_sets as sets

HOST = "127.0.0.1"
REPEATS = 15
HYBRID = "en-us-hybrid"
SECONDS = 45  # for which streams are begun
AS_NEW = os.environ | {"HARPYNET_TOKEN": "", "HARPYNET_MODEL": ""}
CONFIG = json.dumps({"config": {"sample_rate": sets.RATE}})


class Server(NamedTuple):
    pid: int
    port: int
    wyoming_port: int

    def client(self):
        return httpx2.Client(base_url=f"http://{HOST}:{self.port}", timeout=120, trust_env=False)

    def processor_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def children(self):
        lists = Path(f"/proc/{self.pid}/task").glob("*/children")
        return [int(pid) for path in lists for pid in path.read_text().split()]


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1.024e-3


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextlib.contextmanager
def serving(*options):
    command = [sys.executable, "-m", "harpynet", "serve", "--port", 0, "--wyoming-port", 0]
    command = [*map(str, [*command, *options])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=AS_NEW) as process:
        try:
            ports = [int(process.stdout.readline().rpartition(":")[2]) for _ in range(3)]
            yield Server(process.pid, *ports[1:])
        finally:
            process.terminate()


def wav(samples):
    soundfile.write(file := io.BytesIO(), samples, sets.RATE, format="WAV")
    return file.getvalue()


# Live streams


class Tally:
    def __init__(self):
        self.delays, self.early_delays, self.clips, self.answers = [], [], [], []
        self.with_partials = 0


async def in_real_time(clip):
    """Each chunk when a microphone would have it, with that time. A late one does not put off
    the rest, so time that the server loses counts against it."""
    data, began = sets.pcm(clip.samples), time.monotonic()
    for start in range(0, len(data), 2 * sets.CHUNK):
        chunk = data[start : start + 2 * sets.CHUNK]
        due = began + (start + len(chunk)) / 2 / sets.RATE
        await asyncio.sleep(due - time.monotonic())
        yield chunk, due


async def speak_to_vosk(server, clip, tally):
    finals, has_partials = [], False
    async with connect(f"ws://{HOST}:{server.port}", proxy=None, compression=None) as connection:
        await connection.send(CONFIG)
        async for chunk, due in in_real_time(clip):
            await connection.send(chunk)
            answer = json.loads(await connection.recv())
            has_partials |= bool(answer.get("partial"))
            if "partial" not in answer:
                finals.append(answer)
                tally.early_delays.append(time.monotonic() - due)
        await connection.send('{"eof" : 1}')
        finals.append(json.loads(await connection.recv()))
        tally.delays.append(time.monotonic() - due)
    tally.with_partials += has_partials
    return " ".join(filter(None, (final["text"] for final in finals)))


async def speak_to_wyoming(server, clip, tally):
    async with AsyncTcpClient(HOST, server.wyoming_port) as client:
        async for chunk, due in in_real_time(clip):  # noqa: B007 - the last is wanted
            await client.write_event(AudioChunk(sets.RATE, 2, 1, chunk).event())
        await client.write_event(AudioStop().event())
        n_chunks = 0
        while (event := await client.read_event()).type != "transcript":
            assert event.type != "error", event.data
            n_chunks += event.type == "transcript-chunk"
        tally.delays.append(time.monotonic() - due)
    tally.with_partials += n_chunks > 2
    return event.data["text"]


async def hold_streams(server, speak, clips, n_streams, seconds):
    """Each client speaks one recording after another, with no rest between them."""
    tally, draw, began = Tally(), random.Random(0), time.monotonic()

    async def client(delay, own_clips):
        await asyncio.sleep(delay)
        for clip in own_clips:
            if time.monotonic() - began < seconds:
                text = await speak(server, clip, tally)
                tally.clips.append(clip)
                tally.answers.append(text)

    plans = [(draw.uniform(0, 5), draw.choices(clips, k=seconds)) for _ in range(n_streams)]
    await asyncio.gather(*(client(*plan) for plan in plans))
    return tally


def live(clips, n_streams, seconds, chosen, *options):
    protocols = {"vosk": speak_to_vosk, "wyoming": speak_to_wyoming}
    with serving(*options) as server:
        for protocol in chosen or protocols:
            before = server.processor_seconds()
            load = hold_streams(server, protocols[protocol], clips, n_streams, seconds)
            tally = asyncio.run(load)
            audio = sets.seconds(tally.clips)
            yield f"{protocol}, {n_streams} streams, {len(tally.clips)} recordings"
            yield f"  from the end of the audio to its result: {spread(tally.delays)}"
            if tally.early_delays:
                yield f"  results at a pause, from the chunk answered: {spread(tally.early_delays)}"
            share = (server.processor_seconds() - before) / audio
            yield f"  {share:.3f} of real time for each stream; {megabytes(server.pid):.0f} MB"
            yield f"  {tally.with_partials / len(tally.clips):.0%} had partial words"
            if tally.clips[0].utterance.text is None:
                yield f"  {statistics.fmean(map(bool, tally.answers)):.1%} matched the grammar"
            else:
                yield f"  {sets.wer(tally.clips, tally.answers):.1%} WER"


def spread(delays):
    median, high = np.percentile(delays, [50, 95])
    within = statistics.fmean(delay <= 1 for delay in delays)
    return f"median {median:.3f} s, 95% {high:.3f} s, most {max(delays):.3f} s; {within:.1%} in 1 s"


def commands(data, model=HYBRID, streams=40, seconds=SECONDS, protocol=()):
    options = "--model", model, "--grammar", data / "grammars" / "coffee.jsgf"
    yield from live(sets.load(data, "coffee-dev", 2), streams, seconds, protocol, *options)


def dictation(data, model=None, streams=10, seconds=SECONDS, protocol=()):
    yield from live(sets.load(data, "libri-dev", 2), streams, seconds, protocol, *named(model))


def named(model):
    return ("--model", model) if model else ()


# Uploads


def uploads(data, model=None, requests=10, seconds=60):
    """Each is another stretch of libri-dev, end to end, and all are sent at once."""

    def post(path):
        with server.client() as client:
            files = {"file": (path.name, path.read_bytes())}
            return client.post("/v1/recognize", files=files, timeout=None).json()

    speech = np.concatenate([clip.samples for clip in sets.load(data, "libri-dev", 1)])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number:03}.wav") for number in range(requests)]
        for number, path in enumerate(paths):
            path.write_bytes(wav(speech[number * seconds * sets.RATE :][: seconds * sets.RATE]))
        with serving(*named(model)) as server, ThreadPoolExecutor(requests) as clients:
            idle, began = megabytes(server.pid), time.perf_counter()
            served = list(clients.map(post, paths))
            took, peak = time.perf_counter() - began, peak_megabytes(server.pid)
        command = [sys.executable, "-m", "harpynet", "transcribe", "-f", "json", *named(model)]
        command += [path.name for path in paths]
        began = time.perf_counter()
        printed = subprocess.check_output(command, cwd=folder, env=AS_NEW)
        ratio = took / (time.perf_counter() - began)
    pairs = zip(served, map(json.loads, printed.splitlines()), strict=True)
    yield f"{requests} uploads of {seconds} s: {took:.1f} s, {ratio:.2f} of the command line's time"
    yield f"{sum(ours == its for ours, its in pairs)} have exactly its result"
    yield f"{idle:.0f} MB before, and at most {peak:.0f} MB"


# One command


def latency(data, model=HYBRID):
    """The peer is a process that loads its model and the same grammar, and decodes the file."""
    clips, grammar = sets.load(data, "coffee-dev", 8), data / "grammars" / "coffee.jsgf"
    spoken = [np.frombuffer(peer.endpointed(sets.pcm(clip.samples)), "<i2") for clip in clips]
    samples = min(spoken, key=lambda samples: abs(len(samples) - 3 * sets.RATE))
    program = (
        "import sys, pocketsphinx_peer as peer; decoder = peer.grammar_decoder(sys.argv[1]); "
        "print(peer.transcribe(decoder, open(sys.argv[2], 'rb').read()[44:]))"
    )
    options = "--model", model, "--grammar", grammar
    with (
        serving(*options) as server,
        server.client() as client,
        tempfile.NamedTemporaryFile(buffering=0) as file,
    ):
        file.write(audio := wav(samples))
        command = [sys.executable, "-c", program, grammar, file.name]
        ways = {
            "harpynet serve": lambda: (
                client.post(
                    "/v1/audio/transcriptions",
                    files={"file": audio},
                    data={"model": "whisper-1", "response_format": "text"},
                    headers={"Connection": "close"},
                ).text
            ),
            "a PocketSphinx process": lambda: subprocess.check_output(
                command, cwd=Path(peer.__file__).parent, text=True
            ),
        }
        times, texts = collections.defaultdict(list), {}
        for _ in range(REPEATS):
            for name, way in ways.items():
                began, texts[name] = time.perf_counter(), way().strip()
                times[name].append(time.perf_counter() - began)
    yield f"a command of {len(samples) / sets.RATE:.2f} s, {REPEATS} times"
    for name in ways:
        median, first = statistics.median(times[name]), times[name][0]
        yield f"{name}: median {median:.3f} s, the first {first:.3f} s; {texts[name]!r}"
    ours, theirs = map(statistics.median, times.values())
    yield f"ratio {ours / theirs:.3f}"


# Memory


def memory(data, model="en-us", requests=5000):
    clips, draw = sets.load(data, "commands-dev", 10), random.Random(0)
    grammar = data / "grammars" / "commands.jsgf"
    statuses = collections.Counter()

    def post(audio, path="/v1/recognize", **fields):
        statuses[client.post(path, files={"file": audio}, data=fields).status_code] += 1

    def new_grammar():
        return "\n".join([*sets.COMMANDS, f"number {draw.randrange(10**4)}"])

    def hang_up(audio, share, **fields):
        request = client.build_request("POST", "/v1/recognize", files={"file": audio}, data=fields)
        headers = b"".join(b"%s: %s\r\n" % pair for pair in request.headers.raw)
        message = b"POST /v1/recognize HTTP/1.1\r\n" + headers + b"\r\n" + request.read()
        with socket.create_connection((HOST, server.port)) as connection:
            connection.sendall(message[: round(share * len(message))])
            time.sleep(draw.uniform(0, 0.01))

    def stream(audio, ends):
        with connect_and_wait(f"ws://{HOST}:{server.port}", proxy=None) as connection:
            for message in [audio, '{"eof" : 1}'] if ends else [audio]:
                connection.send(message)
                connection.recv()

    async def wyoming(audio, ends):
        async with AsyncTcpClient(HOST, server.wyoming_port) as connection:
            await connection.write_event(AudioChunk(sets.RATE, 2, 1, audio[44:]).event())
            if ends:
                await connection.write_event(AudioStop().event())
                while (await connection.read_event()).type != "transcript":
                    pass

    kinds = [
        (6, lambda audio: post(audio)),
        (2, lambda audio: post(audio, "/v1/audio/transcriptions", stream="true")),
        (1, lambda audio: post(audio, transcript="yes")),
        (2, lambda audio: post(audio, grammar=new_grammar())),
        (1, lambda audio: post(audio, grammar="#JSGF V1.0; grammar g; public <a> = (yes;")),
        (2, lambda audio: post(audio[: draw.choice([0, 50, 5000])])),
        (0.2, lambda audio: post(draw.randbytes(3000))),  # which ffmpeg is tried on
        (2, lambda audio: hang_up(audio, draw.choice([0.5, 1]))),
        (0.5, lambda audio: hang_up(audio, 1, grammar=new_grammar())),
        (0.3, lambda audio: hang_up(audio + bytes(2**20), draw.choice([0.99, 1]))),  # on the disk
        (1.5, lambda audio: stream(audio, ends=draw.random() < 0.5)),
        (1.5, lambda audio: asyncio.run(wyoming(audio, ends=draw.random() < 0.5))),
    ]
    weights, actions = zip(*kinds, strict=True)
    options = "--model", model, "--grammar", grammar
    with serving(*options) as server, server.client() as client:
        for count, action in enumerate(draw.choices(actions, weights, k=requests), 1):
            action(wav(draw.choice(clips).samples))
            if count % (requests // 10) == 0:
                time.sleep(0.5)
                health, n_files = client.get("/health").json(), count_files(server.pid)
                yield (
                    f"{count:5} requests: {megabytes(server.pid):.1f} MB, and "
                    f"{sum(map(megabytes, server.children())):.1f} MB in the compiler; {n_files} "
                    f"open files; {health['requests'] + health['streams']} places taken"
                )
    yield f"HTTP statuses: {dict(statuses)}"


def count_files(pid):
    return len([*Path(f"/proc/{pid}/fd").iterdir()])
