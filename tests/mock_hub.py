"""A Hugging Face hub on loopback, with the faults that real ones have."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "0" * 40


class MockHub(ThreadingHTTPServer):
    """Every repository has `files`. `fault` applies to all requests, and each of `get_faults` to
    one download."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.headers = {}, [], []
        self.fault, self.get_faults = None, []
        self.closing = threading.Event()

    def offer(self, folder):
        self.files |= {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}

    @property
    def downloads(self):
        return [name for method, name in self.requests if method == "GET"]

    def handle_error(self, *_):
        """Clients hang up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, name = self.server, self.path.partition("/resolve/")[2].partition("/")[2]
        hub.requests.append((self.command, name or self.path))
        hub.headers.append(self.headers)
        fault = hub.get_faults.pop(0) if self.command == "GET" and hub.get_faults else hub.fault
        if fault == "silent":
            hub.closing.wait()
        elif fault == "portal":
            self._start(200, {"Content-Type": "text/html"})
            self._send(b"<html>Sign in to the hotel's network</html>")
        elif isinstance(fault, int) or name not in hub.files:
            self._start(fault if isinstance(fault, int) else 404, {"Content-Length": 0})
        else:
            self._serve(name, hub.files[name], fault)

    do_HEAD = do_GET

    def _serve(self, name, content, fault):
        etag = hashlib.sha1(b"blob %d\0%b" % (len(content), content))
        if name.endswith((".safetensors", ".bin")):
            etag = hashlib.sha256(content)
        start = 0 if fault == "no ranges" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        body = bytes(len(content) - start) if fault == "damaged" else content[start:]
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{etag.hexdigest()}"'}
        self._start(206 if start else 200, headers | {"Content-Length": len(body)})
        self._send(body[: len(body) // 2])
        if fault == "stalls":
            self.server.closing.wait()
        if fault == "slow":
            time.sleep(1)
        if fault != "breaks":
            self._send(body[len(body) // 2 :])

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, body):
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    """This process and its children use the mock, with an empty cache at `mock_hub.cache`."""
    from huggingface_hub import constants

    hub = MockHub()
    hub.cache = tmp_path / "hf" / "hub"
    threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
    for name in "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(hub.cache.parent))
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    for name, value in {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(hub.cache),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_ETAG_TIMEOUT": 10,
        "HF_HUB_DOWNLOAD_TIMEOUT": 10,
    }.items():
        monkeypatch.setattr(constants, name, value)
    yield hub
    hub.closing.set()
    hub.shutdown()
    hub.server_close()
