"""The system's Chromium and Firefox, headless and off the network, for tests of pages.

A test that takes the fixture `page` runs in both. Playwright drives Chromium. It can drive only its
own build of Firefox, so the system's is spoken to in WebDriver BiDi, which needs no driver.
"""

import base64
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

PATIENCE = 120  # seconds; only a test that fails waits so long
_SCRIPT = """async () => {{
    const $ = (selector) => document.querySelector(selector);
    const $$ = (selector) => [...document.querySelectorAll(selector)];
    const box = (selector) => $(selector).getBoundingClientRect();
    await new Promise(requestAnimationFrame);
    return JSON.stringify((await ({})) ?? null);
}}"""
# WebDriver's names for keys.
_KEYS = {"Backspace": 3, "Tab": 4, "Enter": 6, "Shift": 8, "Space": 13, "End": 16, "Home": 17}
_KEYS |= {"ArrowLeft": 18, "ArrowUp": 19, "ArrowRight": 20, "ArrowDown": 21}


class Page:
    """Clicks and keys are real input. Each browser adds `press("Shift+Tab")`, `type(text)` and
    `screenshot()`, which gives a PNG's bytes."""

    def __init__(self, folder):
        self.file, self.requests, self.faults = folder / "page.html", [], []

    def need_sound(self):
        """For a test that plays audio."""

    def show(self, html, width=1280, height=720):
        self.file.write_bytes(html)
        self._open("about:blank", width, height)  # or it would count as a reload
        self._open(self.file.as_uri(), width, height)

    def get(self, expression):
        """The value of some JavaScript, which may use $, $$ and box, each of a selector."""
        return json.loads(self._call(_SCRIPT.format(expression)))

    def wait_for(self, expression):
        _wait_until(lambda: self.get(expression), expression)

    def click(self, selector, left=None):
        """In its middle, or so many pixels from its left."""
        self.get(f"$({selector!r}).scrollIntoView({{block: 'center'}})")
        box = self.get(f"box({selector!r})")
        self._click(
            round(box["x"] + (left or box["width"] / 2)), round(box["y"] + box["height"] / 2)
        )

    def focus(self, selector):
        self.get(f"$({selector!r}).focus()")

    def fill(self, selector, text):
        """As if it were pasted."""
        self.get(
            f"Object.assign($({selector!r}), {{value: {json.dumps(text)}}})"
            ".dispatchEvent(new Event('input', {bubbles: true}))"
        )


class _Chromium(Page):
    def __init__(self, folder, tab):
        super().__init__(folder)
        self._tab, self._call, self._click = tab, tab.evaluate, tab.mouse.click
        self.press, self.type = tab.keyboard.press, tab.keyboard.type
        self.screenshot = tab.screenshot
        tab.set_default_timeout(1000 * PATIENCE)
        tab.on("request", lambda request: self.requests.append(request.url))
        tab.on("console", lambda message: self.faults.append(message.text))
        tab.on("pageerror", lambda fault: self.faults.append(fault))

    def _open(self, url, width, height):
        self._tab.set_viewport_size({"width": width, "height": height})
        self._tab.goto(url)


class _Firefox(Page):
    def __init__(self, folder, connection):
        super().__init__(folder)
        self.need_sound = lambda: _program("pulseaudio")
        self._connection, self._ids = connection, itertools.count()
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self._send("session.subscribe", events=events, contexts=[self._tab])

    def press(self, keys):
        codes = [chr(0xE000 + _KEYS[key]) if key in _KEYS else key for key in keys.split("+")]
        self._act("key", [*_strokes("keyDown", codes), *_strokes("keyUp", codes[::-1])])

    def type(self, text):
        pairs = zip(_strokes("keyDown", text), _strokes("keyUp", text), strict=True)
        self._act("key", [*itertools.chain(*pairs)])

    def screenshot(self):
        shot = self._send("browsingContext.captureScreenshot", context=self._tab)
        return base64.b64decode(shot["data"])

    def _open(self, url, width, height):
        size = {"width": width, "height": height}
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")
        self._send("browsingContext.setViewport", context=self._tab, viewport=size)

    def _call(self, function):
        options = {"target": {"context": self._tab}, "awaitPromise": True}
        answer = self._send("script.callFunction", functionDeclaration=function, **options)
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return answer["result"]["value"]

    def _click(self, x, y):
        click = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *click])

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])

    def _send(self, method, **params):
        self._connection.send(
            json.dumps({"id": next(self._ids), "method": method, "params": params})
        )
        while (answer := json.loads(self._connection.recv(PATIENCE)))["type"] == "event":
            if answer["method"] == "log.entryAdded":
                self.faults.append(answer["params"]["text"])
            else:
                self.requests.append(answer["params"]["request"]["url"])
        assert answer["type"] == "success", answer
        return answer["result"]


def _strokes(kind, keys):
    return [{"type": kind, "value": key} for key in keys]


def _wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.05)


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@contextmanager
def _dead_proxy():
    """A port of our own that refuses. All that a browser asks of the network is sent there."""
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield unheard.getsockname()


@contextmanager
def _running(command, environment):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | environment, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def _silent_speaker():
    """Firefox plays nothing without a sound device. This gives the environment that names one."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())  # a socket's path must be short
        if shutil.which("pulseaudio"):
            command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--realtime=no"]
            command += ["--high-priority=no", "-L", "module-null-sink norewinds=1"]
            command += ["-L", f"module-native-protocol-unix auth-anonymous=1 socket={folder}/sound"]
            own = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"], folder)
            stack.enter_context(_running(command, own))
            _wait_until(Path(folder, "sound").exists, "PulseAudio starts")
        yield {"PULSE_SERVER": f"unix:{folder}/sound"}


@contextmanager
def chromium(folder):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the dev extra")
    program = _program("chromium", "chromium-browser")
    with _dead_proxy() as (host, port), playwright.sync_playwright() as driver:
        proxy = {"server": f"http://{host}:{port}"}
        with driver.chromium.launch(executable_path=program, proxy=proxy) as browser:
            yield _Chromium(folder, browser.new_page())


@contextmanager
def firefox(folder):
    client = pytest.importorskip("websockets.sync.client", reason="needs the test extra")
    command = [_program("firefox", "firefox-esr"), "--headless", "--no-remote", "about:blank"]
    (profile := folder / "profile").mkdir()
    command += ["--profile", profile, "--remote-debugging-port=0"]
    with _dead_proxy() as (host, port), _silent_speaker() as environment:
        settings = {
            "network.proxy.type": 1,
            "network.proxy.socks": host,
            "network.proxy.socks_port": port,
            "network.proxy.failover_direct": False,
            "network.proxy.allow_bypass": False,
            "network.dns.disabled": True,
            "dom.ipc.processPrelaunch.enabled": False,  # spare processes only slow the start
        }
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
        (profile / "user.js").write_text("".join(lines))
        with _running(command, environment):
            told = profile / "WebDriverBiDiServer.json"
            _wait_until(lambda: told.exists() and "}" in told.read_text(), "Firefox starts")
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(told.read_text()))
            with client.connect(url, proxy=None, max_size=None, ping_interval=None) as link:
                yield _Firefox(folder, link)


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser_tab(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as tab:
        yield tab


@pytest.fixture
def page(browser_tab):
    """Whatever a test does with it, there must be no request and no error."""
    browser_tab.requests.clear()
    browser_tab.faults.clear()
    yield browser_tab
    browser_tab.get("0")  # which collects the last events
    own = "data:", "about:", browser_tab.file.as_uri()
    assert [url for url in browser_tab.requests if not url.startswith(own)] == []
    assert browser_tab.faults == []
