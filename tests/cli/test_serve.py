"""`harpynet serve` as a process, and what it refuses before it listens."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from recordings import DIGITS, DIGITS_TEXT, ROOT, samples_of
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


def test_wrong_options_are_named(serve):
    assert "--wyoming-port" in serve("--wyoming-host", LOOPBACK).stderr
    assert "--wyoming-port" in serve("--keyword", "hey jarvis").stderr
    assert "takes one site" in serve("--allow-origin", "*").stderr


def test_a_port_that_is_taken_is_one_line(harpynet_cli):
    with socket.create_server((LOOPBACK, 0)) as taken:
        run = harpynet_cli("serve", "--port", taken.getsockname()[1])
    assert (run.exit_code, run.stderr.count("\n"), "cannot listen" in run.stderr) == (1, 1, True)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_it_serves_reloads_and_finishes_its_requests(tmp_path):
    (grammar := tmp_path / "code.jsgf").write_text("#JSGF V1.0; grammar g; public <a> = $code;")
    (codes := tmp_path / "codes.txt").write_text("hello world")
    command = [sys.executable, "-m", "harpynet", "serve", "--port", "0", "--wyoming-port", "0"]
    command += ["--grammar", grammar, "--list", f"code={codes}", "--adapt"]
    environment = {**os.environ, "HARPYNET_TOKEN": ""}
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            urls = [process.stdout.readline().split()[1] for _ in range(3)]
            assert all(f"://{LOOPBACK}:" in url for url in urls)
            served = Served(*(int(url.rpartition(":")[2]) for url in urls[1:]))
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
        finally:
            process.kill()
    assert (process.returncode, output) == (0, "")
    assert f"loaded {codes} again" in log and f"error: {grammar}:1" in log
    assert "seven" not in log and "Traceback" not in log


def is_listening(served):
    try:
        served.raw().close()
    except ConnectionError:
        return False
    return True
