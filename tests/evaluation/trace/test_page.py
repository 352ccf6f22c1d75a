import functools
import json
import math
import re

import numpy as np
import pytest
from recordings import COFFEE_GRAMMAR, DIGITS, DIGITS_GRAMMAR, ORDER, ROOT, recognizer
from slow_decoder import random_task

import harpynet
from harpynet.evaluation.trace import page as page_module
from harpynet.evaluation.trace.page import Drawing
from harpynet.language.automaton import WordAutomaton

pytestmark = pytest.mark.slow

HOSTILE = "</script><img/src=x/onerror=alert(1)>&amp;"
ROWS = "$$('tbody tr[class]').map(row => [...row.cells].map(cell => cell.textContent))"


@functools.cache
def order():
    one = recognizer(grammar=ROOT / "docs" / "small.jsgf").with_options(beam=60, max_active=8)
    return harpynet.trace(one, ORDER, start=0.75, end=1.82, paths=8)


def tiny(word="no", backs_off=False):
    """The example of how-it-works.md. A network that backs off is not drawn."""
    units = harpynet.Units.context_free(["G", "N", "M", "OW", "IY", "SIL"], silence="SIL")
    lexicon = {"go": [("G", "OW")], word: [("N", "OW")], "me": [("M", "IY")]}
    arcs, backoffs = [(0, one, 1, 0.0) for one in lexicon], {1: (0, 99.0)} if backs_off else {}
    network = harpynet.compile_network(
        WordAutomaton.from_arcs(arcs, {1: 0}, backoffs), lexicon, units
    )
    costs = [[4, 2, 1, 9, 9], [3, 2, 1, 6, 7], [6, 4, 5, 1, 4], [8, 7, 7, 1, 3]]
    costs, pruning = (
        [[*row, math.inf] for row in costs],
        harpynet.Pruning(beam=20, look_ahead=False),
    )
    return harpynet.trace_costs(harpynet.Decoder(network), costs, pruning)


def heading(page):
    return page.get("$('#frame').textContent")


def test_the_keys_step_and_the_table_and_network_follow(page):
    page.show(tiny().to_html().encode())
    page.press("ArrowRight")
    assert heading(page) == "Frame 1"
    assert page.get(ROWS)[-1] == ["5", "go", "OW0 → SIL", "–", "10.0", "8.0", "recombined into 3 ≠"]
    marked = "$$('.rows').map(label => label.parentNode.textContent).sort()"
    assert page.get(marked) == ["G2", "IYmeme4", "M0", "N1", "OWgogo5", "OWnono3"]
    page.press("Shift+ArrowRight")
    assert page.get("$('#ending').textContent") == 'Complete: "no" at 6.0, "me" at 9.0'

    page.focus("#back")
    page.press("Enter")
    assert heading(page) == "Frame 2"
    page.press("Tab")
    page.press("ArrowLeft")
    assert (page.get("document.activeElement.id"), heading(page)) == ("slider", "Frame 1")
    page.press("Home")
    page.click("#rivals")
    assert heading(page) == "Frame 1"


def test_the_audio_and_the_frames_follow_each_other(page):
    page.need_sound()
    page.show(order().to_html().encode())
    page.wait_for("$('audio').readyState > 0")
    page.click("#timeline svg")
    assert heading(page) in ("Frame 53 at 1.28 s", "Frame 54 at 1.29 s")
    assert page.get("$('audio').currentTime") == pytest.approx(0.535, abs=0.01)
    page.wait_for("!$('audio').seeking || $('audio').error")
    assert page.get("$('audio').error?.message") is None
    page.get("void $('audio').play()")
    page.wait_for("$('audio').ended && $('#ending').textContent.includes('a large latte')")


@pytest.mark.parametrize("focus", ["audio", "#timeline", "#view"])
def test_the_keys_step_after_playing(page, focus):
    page.need_sound()
    page.show(order().to_html().encode(), width=375)
    page.get("$('audio').loop = true")
    page.wait_for("$('audio').readyState > 0")
    page.click("audio", left=20)  # its button
    page.wait_for("$('#slider').value > 5")
    if focus != "audio":
        page.click(focus)
    page.press("ArrowLeft")
    page.wait_for("$('audio').paused && !$('audio').seeking")
    before = page.get("$('#slider').valueAsNumber")
    for key, step in ("ArrowLeft", -1), ("Shift+ArrowRight", 10):
        page.press(key)
        page.wait_for("!$('audio').seeking")
        before = min(max(before + step, 0), len(order().frames) - 1)
        assert page.get("$('#slider').valueAsNumber") == before


@pytest.mark.parametrize("width", [1280, 375])
def test_skipping_shows_and_marks_a_meeting_with_its_winner(page, width):
    one = recognizer(grammar=COFFEE_GRAMMAR)
    trace = harpynet.trace(one, ORDER, end=1.0, paths=8)
    meetings = [(f, p) for f in trace.frames[1:] for p in [p for p in f.paths if p.is_rival][:1]]
    page.show(trace.to_html().encode(), width=width, height=600)
    page.focus("#rivals")
    for frame, loser in meetings[:12]:
        page.press("Enter")
        assert heading(page).startswith(f"Frame {frame.frame} ")
        *_, lost, won = page.get("$$('[data-meeting]').map(row => row.textContent)")
        assert f"{loser.cost:.1f}" in lost and lost.endswith("≠")
        assert f"{' '.join(loser.winner.words[-5:])} at {loser.winner.cost:.1f}, " in won
        boxes = page.get("$$('[data-meeting]').slice(-2).map(row => row.getBoundingClientRect())")
        assert page.get("box('nav').bottom") <= boxes[0]["top"] < boxes[1]["bottom"] <= 600
        assert page.get("box('#rivals').top") >= 0
    assert {frame.shows_winner(loser) for frame, loser in meetings[:12]} == {True, False}


def test_the_heading_tells_of_a_retry(page):
    trace = harpynet.trace(recognizer(grammar=COFFEE_GRAMMAR).with_options(beam=8), ORDER, paths=1)
    page.show(trace.to_html().encode())
    told = " ".join(page.get("$('header p').textContent").split())
    assert (
        f"left no complete path. It was run again with Δ = {trace.frames[-1].retry.beam:g}," in told
    )


@pytest.mark.parametrize("backs_off", [False, True])
def test_text_stays_text_and_fits_a_phone(page, backs_off):
    page.show(tiny(HOSTILE, backs_off).to_html(HOSTILE).encode(), width=375)
    page.fill("#slider", "2")
    assert page.get("[document.title, $('q').textContent, $$('img').length]") == [HOSTILE] * 2 + [0]
    assert page.get(ROWS)[0][1] == HOSTILE
    assert HOSTILE in page.get("$('#view').textContent")
    assert page.get("$$('#tree').length") == backs_off
    page.click("summary")
    assert page.get("document.documentElement.scrollWidth") <= 375
    assert page.get("$$('td').filter(cell => cell.scrollWidth > cell.clientWidth + 1).length") == 0


def test_a_page_of_no_frames(page):
    trace = harpynet.trace(recognizer(grammar=DIGITS_GRAMMAR), np.zeros(8000), 16000)
    page.show(trace.to_html().encode())
    assert "No frames were searched" in page.get("document.body.innerText")


def test_every_path_is_drawn_on_the_phone_that_it_speaks():
    traces = [order(), harpynet.trace(recognizer(grammar=DIGITS_GRAMMAR), DIGITS, end=0.9, paths=9)]
    for task in map(random_task, range(0, 20, 2)):  # these do not back off
        traces.append(harpynet.trace_costs(task.decoder(), task.costs, paths=20))
    for trace in traces:
        drawing = Drawing.of(trace.network)
        shapes = re.findall(
            r'id="node(\d+)" transform="([^"]*)".*?<text[^>]*>([^<]*)', drawing.svg()
        )
        assert len({place for _, place, _ in shapes}) == len(shapes)
        labels = {int(node): label for node, _, label in shapes}
        for path in (path for frame in trace.frames for path in frame.paths):
            wanted = str(path.place.state) if path.phone == "SIL" else path.phone
            assert labels[drawing.node_of(path)] == wanted


def test_a_long_page_lists_fewer_paths(monkeypatch):
    monkeypatch.setattr(page_module, "MAX_ROWS", 400)
    data = json.loads(re.search(r'id="data">(.*?)</script>', order().to_html())[1])
    assert 106 < sum(len(frame["rows"]) for frame in data["frames"]) <= 400
    assert [f["counts"][0] for f in data["frames"]] == [f.counts["kept"] for f in order().frames]
