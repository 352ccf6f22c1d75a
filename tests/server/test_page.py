"""The page, in a real browser whose microphone plays a sample."""

import base64
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from neural_fakes import tones
from recordings import (
    COFFEE_GRAMMAR,
    DIGITS,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    hiss,
    recognizer,
    samples_of,
)
from serving import PATIENCE, Gated, encoded, serving, wait_until

import harpynet
from harpynet.output.writers import FORMATS
from harpynet.server.guards import Access

playwright = pytest.importorskip("playwright.sync_api", reason="needs the dev extra")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]

FAKE_MICROPHONE = [
    "--use-fake-ui-for-media-stream",
    "--use-fake-device-for-media-stream",
    f"--use-file-for-fake-audio-capture={ORDER}%noloop",
]
DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, encoded] of Object.entries(files)) {
        const bytes = Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
        dataTransfer.items.add(new File([bytes], name));
    }
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""
PHONE = {"width": 375, "height": 600}
N_SENTENCES = 40


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "talk.wav"
    path.write_bytes(encoded(tones(*["the cat sat", 3.5] * N_SENTENCES)))
    return path


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=FAKE_MICROPHONE)


@contextmanager
def opened(browser, served):
    """Whatever a test does, nothing may be fetched from elsewhere, no script may fail, and the
    page must fit a phone."""
    with browser.new_page(viewport=PHONE) as page:
        requests, faults, messages = [], [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(served.url)
        page.wait_for_selector("#model:not(:empty), #token")
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert faults == [] == [text for text in messages if "Content Security Policy" in text]
    assert all(url.startswith((served.url, "data:")) for url in requests)


@pytest.fixture
def page(browser, served):
    with opened(browser, served) as page:
        yield page


def drop(page, files):
    page.evaluate(DROP, {name: base64.b64encode(data).decode() for name, data in files.items()})


def wait_until_done(page):
    page.wait_for_selector("#status:text-is('Done.')")


def error_of(page, id="error"):
    """It must be in view."""
    text = page.wait_for_selector(f"#{id}:not(:empty)").inner_text()
    assert is_in_view(page, f"#{id}")
    return text


def is_in_view(page, selector):
    """And not under anything else."""
    return page.locator(selector).evaluate("""one => {
        const {x, y, width, height} = one.getBoundingClientRect();
        return [y + 1, y + height - 1].every(
            (at) => one.contains(document.elementFromPoint(x + width / 2, at)));
    }""")


def focused(page):
    return page.evaluate("document.activeElement.id")


def paragraphs(page):
    return page.locator("#text p").all_inner_texts()


def rows(table):
    return [row.split("\t") for row in table.locator("tbody tr").all_inner_texts()]


def downloaded(page, kind):
    with page.expect_download() as download:
        page.click(f"#get-{kind}")
    return download.value


# ── The microphone ────────────────────────────────────────────────────────────────────────────────


def test_the_microphone_by_keyboard_with_a_token(browser):
    with serving(access=Access(token="s&cret")) as served, opened(browser, served) as page:
        assert "needs its token" in error_of(page)
        page.fill("#token", "s&cret")
        for key in "Tab", "Tab", "Enter":
            page.keyboard.press(key)
        page.wait_for_selector("#partial:not(:empty)")
        drop(page, {"late.wav": DIGITS.read_bytes()})
        assert error_of(page).startswith("late.wav was not opened. Press Stop")
        page.wait_for_selector("#text:has-text('latte')")
        assert (focused(page), page.inner_text("#record")) == ("record", "Stop")
        page.keyboard.press("Enter")
        wait_until_done(page)
        assert "large latte" in downloaded(page, "srt").path().read_text()
        assert ["size", "large"] in rows(page.locator("#commands table"))

        # One Enter too many starts another recording, which must not cost the first.
        page.focus("#record")
        page.keyboard.press("Enter")
        page.wait_for_selector("#record:text-is('Stop')")
        page.keyboard.press("Enter")
        page.select_option("#takes", index=0)
        assert "large latte" in page.inner_text("#text")


@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_upload": 0.05}, "--max-upload"), ({"max_duration": 1}, "duration")]
)
def test_dictation_outlasts_a_failed_upload_after_stop(browser, limit, cause):
    with serving(**limit) as served, opened(browser, served) as page:
        page.click("#record")
        heard = page.wait_for_selector("#text p:has-text('latte')").inner_text()
        page.click("#record")
        assert cause in error_of(page)
        assert paragraphs(page) == [heard]
        assert downloaded(page, "text").path().read_text() == f"{heard}\n"
        sound = downloaded(page, "audio").path()
        assert recognizer(grammar=COFFEE_GRAMMAR).transcribe(sound).text == heard


def test_a_recording_outlasts_its_connection(browser, served):
    with opened(browser, served) as page:
        page.click("#record")
        heard = page.wait_for_selector("#text p:has-text('latte')").inner_text()
        for connection in [*served.server.server_state.connections]:
            connection.loop.call_soon_threadsafe(connection.transport.abort)
        assert "connection to the server closed" in error_of(page)
        assert (paragraphs(page), page.inner_text("#record")) == ([heard], "Use the microphone")
        page.click("#text .time")
        page.wait_for_function("() => document.querySelector('audio').played.length")
        page.click("#retry")
        wait_until_done(page)
        assert (paragraphs(page), page.inner_text("#error")) == ([heard], "")
        assert page.is_visible("#get-srt")


def test_a_refused_microphone_is_explained_and_erases_nothing(page):
    page.set_input_files("#file", ORDER)
    wait_until_done(page)
    page.evaluate("""() => { navigator.mediaDevices.getUserMedia =
        () => Promise.reject(new DOMException("Permission denied", "NotAllowedError")) }""")
    page.click("#record")
    assert "Allow it in this site's settings" in error_of(page)
    assert paragraphs(page) == [ORDER_TEXT]


# ── Files ─────────────────────────────────────────────────────────────────────────────────────────


def test_a_dropped_file_shows_its_words_and_gives_every_format(page):
    result = recognizer(grammar=COFFEE_GRAMMAR).transcribe(ORDER)
    drop(page, {"<b>order.wav": ORDER.read_bytes()})
    wait_until_done(page)
    assert paragraphs(page) == [ORDER_TEXT]
    assert page.inner_text("#name").startswith("<b>order.wav")
    page.click("#timing summary")
    page.wait_for_selector("#words td")
    for (word, start, end, sure), one in zip(
        rows(page.locator("#words")), result.words, strict=True
    ):
        assert (word, float(start), float(end)) == (one.word, one.start, one.end)
        assert int(sure.strip("%")) == pytest.approx(100 * one.confidence, abs=0.6)
    assert downloaded(page, "srt").path().read_text() == harpynet.render(result, "srt")
    assert all(page.is_visible(f"#get-{format}") for format in FORMATS)


def test_a_conversation_comes_in_paragraphs_by_speaker(browser, with_granite, conversation):
    with opened(browser, with_granite) as page:
        page.select_option("#speakers", "2")
        page.set_input_files("#file", conversation[0])
        wait_until_done(page)
        assert page.locator(".speaker").all_inner_texts() == ["Speaker 1", "Speaker 2"] * 2
        assert "**Speaker 2:**" in downloaded(page, "md").path().read_text()


def test_each_command_has_its_own_slots(page):
    page.click("#try summary")
    page.fill("#grammar", f"[Code]\n({DIGITS_TEXT}){{code}}\n[Order]\n({ORDER_TEXT}){{wish}}")
    drop(page, {"a.wav": encoded(np.concatenate([samples_of(DIGITS), hiss(2), samples_of(ORDER)]))})
    wait_until_done(page)
    tables = page.locator("#commands table").all()
    assert [*map(rows, tables)] == [[["code", DIGITS_TEXT]], [["wish", ORDER_TEXT]]]


def test_what_goes_wrong_with_a_file_is_told_with_its_name(browser):
    with serving() as served, opened(browser, served) as page:
        sphere = encoded(samples_of(ORDER), format="NIST")
        drop(page, {"first.sph": sphere, "second.wav": DIGITS.read_bytes()})
        wait_until_done(page)
        assert "Give second.wav after it" in error_of(page)
        page.wait_for_selector("#warnings:has-text('cannot play first.sph')")
        drop(page, {"notes.txt": b"not audio"})
        assert "notes.txt could not be recognised. It is text, not audio" in error_of(page)
        served.server.should_exit = True
        wait_until(lambda: not served.server.servers[0].is_serving())
        drop(page, {"third.wav": ORDER.read_bytes()})
        assert "third.wav could not be recognised. The server does not answer" in error_of(page)
        assert paragraphs(page) == [ORDER_TEXT]


def test_cancel_stops_the_work_and_keeps_the_words_so_far(browser, talk):
    model = Gated(n_free=4)
    with serving({"model": model}) as served, opened(browser, served) as page:
        model.gate.clear()
        page.set_input_files("#file", talk)
        page.wait_for_selector("#text section")
        assert 0 < page.evaluate("document.querySelector('progress').value") < 0.3
        page.press("#cancel", "Enter")
        page.wait_for_selector("#warnings:has-text('only a part')")
        served.get("/health"), served.get("/health")  # by now the server has seen it go
        model.gate.set()
        served.wait_for(requests=0)
        n_before = model.count
        assert focused(page) == "retry"
        assert downloaded(page, "text").suggested_filename == "talk.part.txt"
        page.click("#retry")
        wait_until_done(page)
        assert paragraphs(page) == ["The cat sat."] * N_SENTENCES
        assert n_before < (model.count - n_before) / 2


def test_the_player_stays_in_reach_and_marks_its_word(browser, talk):
    with serving({"model": Gated()}) as served, opened(browser, served) as page:
        page.set_input_files("#file", talk)
        wait_until_done(page)
        page.press("#text section:nth-child(30) .time", "Enter")
        page.wait_for_selector("#text section:nth-child(n + 30) [aria-current]")
        assert page.evaluate("scrollY") > 2 * PHONE["height"] and is_in_view(page, "#player")
        page.evaluate("document.querySelector('audio').pause()")

        word = served.post(talk).json()["words"][4]
        page.evaluate(
            "time => { document.querySelector('audio').currentTime = time }", word["start"]
        )
        page.wait_for_selector("#text section:nth-child(2) [aria-current]:text-is('cat')")
        assert is_in_view(page, "[aria-current]")

        page.click("#timing summary")
        page.wait_for_selector("#words td")
        assert (
            len({*page.eval_on_selector_all("#words td", "all => all.map(c => c.offsetHeight)")})
            == 1
        )


# ── Grammars ──────────────────────────────────────────────────────────────────────────────────────


def test_a_broken_grammar_is_shown_at_its_line_before_any_recording(page):
    page.set_viewport_size({"width": 375, "height": 320})
    page.click("#try summary")
    lines = ["#JSGF V1.0; grammar g;", *["// a comment"] * 18, "public <code> = (yes;", *[""] * 20]
    page.fill("#grammar", "\n".join(lines))
    page.press("#again", "Enter")
    assert error_of(page, "grammar-error").startswith("Line 20: ")
    assert page.inner_text(".faulty") == "20" and is_in_view(page, ".faulty")


def test_a_file_waits_for_its_grammar_to_be_mended(page):
    page.click("#try summary")
    page.fill("#grammar", "#JSGF V1.0; grammar g;\npublic <code> = <img>;")
    page.click("#try summary")
    page.set_input_files("#file", DIGITS)
    assert "<img> is not defined" in error_of(page, "grammar-error")
    page.fill("#grammar", "[Code]\n$digit{first} two seven one nine")
    page.fill("#lists", '{"digit": ["six", "four:FOUR"]}')
    page.click("#again")
    wait_until_done(page)
    assert (paragraphs(page), page.inner_text("caption b")) == ([DIGITS_TEXT], "Intent: Code")
    assert rows(page.locator("#commands table")) == [["first", "FOUR"]]


def test_the_grammar_in_force_is_named(page):
    assert page.inner_text("#expected") == "the server's grammar, coffee.jsgf"
    page.click("#try summary")
    page.fill("#grammar", "open the window")
    page.click("#try summary")
    page.set_input_files("#file", ORDER)
    page.wait_for_selector("#status:has-text('under your grammar, “open the window”')")
    page.click("#no-grammar")
    page.set_input_files("#file", ORDER)
    wait_until_done(page)
    assert paragraphs(page) == [ORDER_TEXT]
