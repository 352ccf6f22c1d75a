"""The page, in a real browser whose microphone plays a sample."""

import base64
import shutil
from contextlib import contextmanager

import pytest
from recordings import COFFEE_GRAMMAR, DIGITS, DIGITS_TEXT, ORDER, ORDER_TEXT, recognizer
from serving import PATIENCE, serving

import harpynet
from harpynet.server.guards import Access

playwright = pytest.importorskip("playwright.sync_api", reason="needs the test extra")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]

FAKE_MICROPHONE = [
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
    f"--use-file-for-fake-audio-capture={ORDER}%noloop",
]
DROP = """encoded => {
    const bytes = Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([bytes], "<b>order.wav"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FAKE_MICROPHONE)


@contextmanager
def opened(browser, served):
    """Whatever a test does, nothing may be fetched from elsewhere, and no script may fail."""
    with browser.new_page() as page:
        requests, faults, messages = [], [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(served.url)
        yield page
    assert faults == [] == [text for text in messages if "Content Security Policy" in text]
    assert all(url.startswith((served.url, "data:")) for url in requests)


@pytest.fixture(scope="module")
def page(browser, served):
    with opened(browser, served) as page:
        yield page


def rows(page, table):
    return [row.split("\t") for row in page.locator(f"#{table} tbody tr").all_inner_texts()]


def test_the_microphone_gives_partial_words_and_then_the_result(browser):
    with serving(access=Access(token="s&cret")) as served, opened(browser, served) as page:
        page.fill("#token", "s&cret")
        page.click("#record")
        page.wait_for_selector("#partial:not(:empty)")
        page.wait_for_selector("#text:has-text('latte')")
        page.click("#record")
        page.wait_for_selector("#downloads")
        assert "large latte" in page.inner_text("#text")
        assert ["size", "large"] in rows(page, "slots")


def test_a_dropped_file_shows_its_words_and_gives_subtitles(page):
    result = recognizer(grammar=COFFEE_GRAMMAR).transcribe(ORDER)
    page.evaluate(DROP, base64.b64encode(ORDER.read_bytes()).decode())
    page.wait_for_selector("#downloads")
    assert page.inner_text("#text") == ORDER_TEXT
    assert page.inner_text("#status").startswith("<b>order.wav")
    for (word, start, end, confidence), one in zip(rows(page, "words"), result.words, strict=True):
        assert (word, float(start), float(end)) == (one.word, one.start, one.end)
        assert int(confidence.strip("%\n ")) == pytest.approx(100 * one.confidence, abs=0.6)
    with page.expect_download() as download:
        page.click("#srt")
    assert download.value.path().read_text() == harpynet.render(result, "srt")


def test_a_grammar_shows_its_error_or_its_slots(page):
    page.click("summary")
    page.fill("#grammar", "#JSGF V1.0; grammar g;\npublic <code> = <img>;")
    page.set_input_files("#file", DIGITS)
    assert "<img> is not defined" in page.wait_for_selector("#error:not(:empty)").inner_text()
    page.fill("#grammar", "[Code]\n$digit{first} two seven one nine")
    page.fill("#lists", '{"digit": ["six", "four:FOUR"]}')
    page.click("#again")
    page.wait_for_selector("#downloads")
    assert (page.inner_text("#text"), page.inner_text("#intent")) == (DIGITS_TEXT, "Intent: Code")
    assert rows(page, "slots") == [["first", "FOUR"]]
