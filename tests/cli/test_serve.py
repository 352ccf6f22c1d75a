"""`harpynet serve` as a process, and what it refuses before it listens."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, ROOT, samples_of
from serving import LOOPBACK, PATIENCE, Served, audio_events, form_request, pcm, wait_until

from harpynet.server.process import Address


class Listens(Exception):
    pass


@pytest.fixture
def serve(harpynet_cli, monkeypatch):
    """It stops short of binding any address."""

    def listen(address):
        raise Listens

    monkeypatch.setattr(Address, "listen", listen)
    monkeypatch.delenv("HARPYNET_TOKEN", raising=False)
    return lambda *arguments: harpynet_cli("serve", *arguments)


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_beyond_loopback_it_needs_a_token_or_a_plain_flag(serve, monkeypatch, host):
    monkeypatch.setenv("HARPYNET_TOKEN", " ")
    run = serve("--host", host)
    assert (run.exit_code, "set HARPYNET_TOKEN" in run.stderr) == (2, True)
    with pytest.raises(Listens):
        serve("--host", host, "--no-auth")
    monkeypatch.setenv("HARPYNET_TOKEN", "secret")
    with pytest.raises(Listens):
        serve("--host", host)
    assert serve("--no-auth").exit_code == 2


@pytest.mark.parametrize("flag", ["--host", "--wyoming-host"])
def test_a_token_does_not_leave_wyoming_open_unasked(serve, monkeypatch, flag):
    monkeypatch.setenv("HARPYNET_TOKEN", "secret")
    beyond = flag, "0.0.0.0", "--wyoming-port", 0
    run = serve(*beyond)
    assert (run.exit_code, "--wyoming-allow" in run.stderr) == (2, True)
    for remedy in ["--wyoming-no-auth"], ["--wyoming-allow=::1"], ["--wyoming-host", LOOPBACK]:
        with pytest.raises(Listens):
            serve(*beyond, *remedy)
    assert serve(*beyond, "--wyoming-no-auth", "--wyoming-allow=::1").exit_code == 2


def test_wrong_options_are_named(serve):
    assert "takes an address" in serve("--wyoming-port", 0, "--wyoming-allow", "hall").stderr
    assert "--wyoming-port" in serve("--wyoming-host", LOOPBACK).stderr
    assert "--wyoming-port" in serve("--keyword", "hey jarvis").stderr
    assert "takes one site" in serve("--allow-origin", "*").stderr


def test_a_port_that_is_taken_is_one_line(harpynet_cli):
    with socket.create_server((LOOPBACK, 0)) as taken:
        run = harpynet_cli("serve", "--port", taken.getsockname()[1])
    assert (run.exit_code, run.stderr.count("\n"), "cannot listen" in run.stderr) == (1, 1, True)


@contextmanager
def running(*options, before=()):
    command = [sys.executable, "-m", "harpynet", "serve", "--port", "0", "--wyoming-port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = {**os.environ, "HARPYNET_TOKEN": ""}
    with subprocess.Popen([*before, *command, *options], cwd=ROOT, env=environment, **pipes) as run:
        try:
            urls = [run.stdout.readline().split()[1] for _ in range(3)]
            assert all(f"://{LOOPBACK}:" in url for url in urls)
            yield run, Served(*(int(url.rpartition(":")[2]) for url in urls[1:]))
        finally:
            run.kill()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs ulimit")
def test_silent_connections_keep_nobody_out_and_cost_one_line():
    few_files = "sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"
    with running("--grammar", DIGITS_GRAMMAR, before=few_files) as (process, served):
        with served.websocket() as live, ExitStack() as silent:
            for count in range(600):
                silent.enter_context(served.raw(wyoming=count % 2))
            assert served.get("/health", timeout=20).json()["streams"] == 1
            assert served.post(DIGITS).json()["text"] == DIGITS_TEXT
            for message in DIGITS.read_bytes(), '{"eof" : 1}':
                live.send(message)
            assert DIGITS_TEXT in "".join(live)
        process.terminate()
        _, log = process.communicate(timeout=PATIENCE)
    (line,) = (line for line in log.splitlines() if "compiling" not in line)
    assert "128 connections are open" in line


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_it_serves_reloads_and_finishes_its_requests(tmp_path):
    (grammar := tmp_path / "code.jsgf").write_text("#JSGF V1.0; grammar g; public <a> = $code;")
    (codes := tmp_path / "codes.txt").write_text("hello world")
    with running("--grammar", grammar, "--list", f"code={codes}", "--adapt") as (process, served):
        assert served.post(DIGITS).json()["status"] == "no-match"

        codes.write_text(DIGITS_TEXT)
        wait_until(lambda: served.post(DIGITS).json()["text"] == DIGITS_TEXT)
        grammar.write_text("#JSGF V1.0; grammar g; public <a> = (;")
        served.wait_for(stale=True)
        events = audio_events(pcm(samples_of(DIGITS)))
        assert served.wyoming(events, "transcript")[-1].data["text"] == DIGITS_TEXT

        request = form_request(DIGITS.read_bytes())
        with served.raw(request[:-100]) as connection:
            served.wait_for(requests=1)
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: not is_listening(served))
            connection.sendall(request[-100:])
            assert DIGITS_TEXT.encode() in connection.makefile("rb").read()
        output, log = process.communicate(timeout=PATIENCE)
    assert (process.returncode, output) == (0, "")
    assert f"loaded {codes} again" in log and f"error: {grammar}:1" in log
    assert "seven" not in log and "Traceback" not in log


def is_listening(served):
    try:
        served.raw().close()
    except ConnectionError:
        return False
    return True
