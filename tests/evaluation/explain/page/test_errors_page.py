"""The page, in Chromium and in Firefox."""

import dataclasses

import numpy as np
import pytest
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, hiss, recognizer, samples_of
from small_sets import write_set

from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.explain.explanation import explain_set
from harpynet.evaluation.explain.findings import Reason
from harpynet.evaluation.explain.page.errors_page import errors_page
from harpynet.evaluation.wer.alignment import align_words
from harpynet.evaluation.wer.measures import read_test_set
from harpynet.results.result import Result, Word

pytestmark = pytest.mark.slow

FOX = "the quick brown fox jumps over the lazy dog"
HOSTILE = "</title></script>--><img src=x onerror='window.hit=1'>\"&amp;<script>hit=1</script>"
SHOWN = "article:not([hidden])"
# The words that are hidden, cut off at the right or broken in two. A path may break.
UNREADABLE = """(() => {
    const faults = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    for (const article of $$("article")) article.style.contentVisibility = "visible";
    for (let node; (node = walker.nextNode()); ) {
        if (node.parentElement.closest("script, select, #hidden, svg > :not(.pinned)")) continue;
        for (const {0: word, index} of node.data.matchAll(/--[a-z-]+|[A-Za-z]+/g)) {
            const range = new Range();
            range.setStart(node, index);
            range.setEnd(node, index + word.length);
            const boxes = [...range.getClientRects()].filter((one) => one.width);
            if (!boxes.length || boxes.some((one) => one.right > innerWidth)) faults.push(word);
            else if (boxes.at(-1).top > boxes[0].top && !node.data.includes("/")) faults.push(word);
        }
    }
    return faults;
})()"""


@pytest.fixture(scope="module")
def explanation(sample):
    texts = [FOX, FOX.replace("fox", "zqxv")]
    utterances = [Utterance(f"u{n}", str(sample), text, f"s{n}") for n, text in enumerate(texts)]
    return explain_set(recognizer(beam=25), utterances, tracing=True)


@pytest.fixture(scope="module")
def html(explanation):
    about = {"Settings": ["--beam 25", "--max-active 3000"], "Language": ["/a/long/path" * 9]}
    return errors_page(explanation, "test", about)


def test_the_picture_is_drawn_and_one_clip_plays_at_a_time(page, html, explanation):
    page.need_sound()
    page.show(html)
    one, other = "[data-groups~=search] ", "[data-groups~=vocabulary] "
    audio, other_audio = f"$('{one}audio')", f"$('{other}audio')"
    seconds = explanation.findings[0].result.duration
    picture = f"Object.assign(new Image(), {{src: $('{one}image').href.baseVal}})"
    columns = page.get(f"(async (image) => (await image.decode(), image.width))({picture})")
    assert columns == pytest.approx(100 * seconds, abs=2)
    page.get(f"{other_audio}.loop = true")
    page.focus(other + "button")
    page.press("Enter")
    page.wait_for(f"!{other_audio}.paused && {other_audio}.played.length")
    page.click(one + "image")
    page.wait_for(f"{other_audio}.paused && {audio}.ended")
    played = page.get(f"[{audio}.played.start(0), {audio}.played.end(0)]")
    assert played == pytest.approx([seconds / 2, seconds], abs=0.05)
    for part in "image", ".active", ".drop":
        assert page.get(f"box('{one}{part}').height") > 20

    page.focus(other + "audio")
    page.press("Space")
    page.wait_for(f"!{other_audio}.paused")
    page.fill("#find", "u0")
    assert page.get(f"{other_audio}.paused")


def test_a_narrow_window_shows_everything_and_hides_no_focus(page, html):
    page.show(html, width=375, height=500)
    page.focus("summary")
    page.press("Enter")
    assert page.get(UNREADABLE) == []
    assert page.get("document.documentElement.scrollWidth") <= 375
    page.get("$$('main button')[1].focus()")
    page.get("scrollBy(0, box('main button').top - 10)")
    page.press("Shift+Tab")
    assert page.get("document.activeElement === $('main button')")
    page.wait_for("box('main button').top >= box('nav').bottom")


def test_a_long_picture_opens_at_its_error_and_a_time_plays_from_there(page, tmp_path):
    page.need_sound()
    audio = np.concatenate([part for _ in range(4) for part in (samples_of(DIGITS), hiss(3))])
    said = [DIGITS_TEXT.replace("two", "six"), DIGITS_TEXT, DIGITS_TEXT, "six six six six six"]
    utterances = read_test_set(write_set(tmp_path, (audio, " ".join(said))))
    explanation = explain_set(recognizer(grammar=DIGITS_GRAMMAR), utterances, tracing=True)
    page.show(errors_page(explanation, "test"), height=1800)
    is_in_view = (
        "(({{left, right}}) => left >= box('figure').left && right <= box('figure').right)"
        "($$('figure {}').at({}).getBoundingClientRect())"
    ).format
    page.wait_for(is_in_view("rect.model", -1))
    page.wait_for(is_in_view(".pinned text", 0))
    assert not page.get(is_in_view("rect.model", 0))
    page.click("td button")
    page.wait_for(is_in_view("rect.model", 0))
    page.click("article tr:last-child button")
    seconds = page.get("$('audio').currentTime")
    assert seconds > explanation.findings[0].stretches[-1].start - 0.4 > 10


def test_hostile_text_stays_text(page, explanation, monkeypatch):
    found, word = explanation.findings[0], Word(HOSTILE, 0.5, 1.0)
    reason = Reason("vocabulary", missing=(HOSTILE,), note=HOSTILE)
    stretch = found.stretches[0]._replace(said=HOSTILE, heard=HOSTILE, reason=reason)
    hostile = dataclasses.replace(
        found,
        utterance=dataclasses.replace(found.utterance, id=f"{HOSTILE}\0\udcff", speaker=HOSTILE),
        result=dataclasses.replace(found.result, warnings=(HOSTILE,)),
        alignment=found.alignment._replace(reference=[HOSTILE] * len(found.alignment.reference)),
        reason=reason,
        stretches=(stretch, stretch),
        traces=(found.traces[0]._replace(heard=(word,)),),
    )
    unread = dataclasses.replace(
        explanation.findings[1],
        utterance=Utterance("u1", HOSTILE, speaker="s1"),
        result=Result(status="error", message=HOSTILE),
        reason=None,
        stretches=(),
    )
    explanation = dataclasses.replace(explanation, findings=[hostile, unread])
    monkeypatch.setattr("harpynet.evaluation.explain.page.article.ENOUGH_WORDS", 1)
    page.show(errors_page(explanation, HOSTILE, {"Model": [HOSTILE]}))
    page.fill("#find", f"{HOSTILE} nowhere")
    assert page.get("document.title") == f"Errors in {HOSTILE}"
    assert page.get("[$$('script').length, $$('img').length, window.hit]") == [1, 0, None]
    places = "h1", "h2", "#about", "#speakers", "#confusions", "option", ".words", ".warning"
    for place in *places, "#wrong-words", "#hidden", "article td", "svg text", ".file":
        assert HOSTILE in page.get(f"$$('{place}').map((one) => one.textContent).join()"), place


def with_texts(explanation, *entries):
    """Each entry is a speaker, what was said and what was heard."""
    found = dataclasses.replace(explanation.findings[0], reason=None, stretches=(), traces=())
    findings = [
        dataclasses.replace(
            found,
            utterance=Utterance(f"u{n}", "a.wav", said, speaker),
            alignment=align_words(said.split(), heard.split()),
        )
        for n, (speaker, said, heard) in enumerate(entries)
    ]
    return dataclasses.replace(explanation, findings=findings)


def rows_of(page, table):
    return page.get(f"$$('{table} tbody tr').map((r) => [...r.cells].map((c) => c.textContent))")


def test_the_word_that_goes_wrong_most_need_not_lead_the_pairs(page, explanation):
    texts = [("e n", "a m"), ("e n", "b m"), ("e x e", "x e"), ("n", "n o")]
    page.show(errors_page(with_texts(explanation, *((None, *pair) for pair in texts)), "test"))
    assert rows_of(page, "#confusions")[0][0] == "n → m"
    assert rows_of(page, "#wrong-words") == [["e", "3", "4", "3"], ["n", "2", "3", "2"]]
    page.click("#wrong-words a")
    assert page.get("$$('.picked del').map((word) => word.textContent)") == ["e"] * 3


def test_only_speakers_with_enough_words_are_ranked(page, explanation):
    def said(speaker, n_wrong, n_words):
        return speaker, "yes " * n_words, "no " * n_wrong + "yes " * (n_words - n_wrong)

    brief = [said(f"brief{n}", 1, 1) for n in range(7)]
    page.show(errors_page(with_texts(explanation, *brief), "test"))
    assert "None of the 7 speakers" in page.get("$('#speakers').textContent")
    unlucky = [said(f"unlucky{n}", 4, 10) for n in range(6)]
    page.show(errors_page(with_texts(explanation, *brief, *unlucky, said("long", 70, 200)), "test"))
    assert page.get("$('#speakers caption').textContent").endswith(
        "7 speakers with 10 words or more"
    )
    assert [row[1] for row in rows_of(page, "#speakers")] == [*["40.0%"] * 5, "35.0%"]


@pytest.mark.parametrize("width", [1280, 375])
def test_a_search_says_what_the_filter_hides_and_back_returns(page, html, width):
    page.show(html, width=width, height=600)
    page.click("#causes [data-show=search]")
    page.focus("#find")
    page.type("zqxv")
    assert page.get(f"$$('{SHOWN}').length") == 0
    assert "“zqxv” is in 1 utterance, which “Show search" in page.get("$('#hidden').innerText")
    assert 0 < page.get("box('#hidden').bottom") < 600
    page.click("#hidden a")
    assert page.get(f"[$$('{SHOWN}').length, $('#hidden').hidden]") == [1, True]
    page.type("x")
    assert page.get("$('#hidden').innerText").startswith("No utterance has “zqxvx”")

    page.get("history.back()")
    page.wait_for(f"$$('{SHOWN}').length === 2")
    assert page.get("[document.activeElement.dataset.show, $('#find').value]") == ["search", ""]
    assert 0 <= page.get("box('#causes [data-show=search]').top") < 600
    page.get("history.forward()")
    page.wait_for("$('#find').value === 'zqxvx' && box('nav').top < 1")


def test_many_utterances_are_found_by_word_id_and_link(page, explanation):
    def changed(n, found):
        utterance = dataclasses.replace(found.utterance, id=f"an{n}-a", speaker=f"s{n % 3}")
        return dataclasses.replace(found, utterance=utterance, traces=())

    findings = [changed(*pair) for pair in enumerate(150 * list(explanation.findings))]
    spelled = align_words(["n", "Don't,", "你好"], ["n", "Don't,", "你好"])
    findings[7] = dataclasses.replace(findings[7], alignment=spelled, reason=None, stretches=())
    explanation = dataclasses.replace(explanation, findings=findings)
    page.show(errors_page(explanation, "test", pictures=0))
    laid_out = "$$('h2').filter((one) => one.checkVisibility({contentVisibilityAuto: true}))"
    assert page.get(f"{laid_out}.length") < 50
    for typed, count, marked in [
        ("N", 1, ["n"]),
        ("don’t 好", 1, ["Don't", "好"]),
        ("az", 0, []),
        ("AN299-a zqxv", 1, ["an299-a", "zqxv"]),
    ]:
        page.fill("#find", typed)
        found = page.get(f"[$$('{SHOWN}').length, $$('mark').map((mark) => mark.textContent)]")
        assert found == [count, marked]

    # Each number of utterances in the summary is the number that its link shows.
    links, cell = (
        "$$('table [data-show]')",
        "(a.closest('#causes') ? a : a.closest('tr').lastChild)",
    )
    told = page.get(f"{links}.map((a) => Number({cell}.textContent.match(/[0-9]+/)))")
    assert told == page.get(f"{links}.map((a) => (a.click(), $$('{SHOWN}').length))")
    assert {1, 100, 149, 150} <= {*told}
    page.focus("#advice [data-show=any-vocabulary]")
    page.press("Enter")
    assert page.get("[$('#count').value, document.activeElement.value]") == [
        "149",
        "any-vocabulary",
    ]

    page.get(f"$$('{SHOWN}')[100].scrollIntoView()")
    page.press("Tab")
    page.type("s1")
    assert page.get("$('#count').value") == "49"
    assert page.get("box('main').top - box('nav').bottom") == pytest.approx(0, abs=2)
    assert "in 51 more utterances" in page.get("$('#hidden').innerText")
