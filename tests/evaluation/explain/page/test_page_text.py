"""What the page says, as `explain --html` writes it. These need no browser."""

import base64
import html
import re
import subprocess
import sys
import zlib

import numpy as np
import pytest
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, hiss, samples_of
from small_sets import write_set

from harpynet.report.media import spectrogram_url

WRONG = DIGITS_TEXT.replace("two", "six")


@pytest.fixture
def explain(harpynet_cli, tmp_path):
    """The page's header and articles, and what was printed."""

    def run(entries, *options, grammar=("--grammar", DIGITS_GRAMMAR)):
        data, page = write_set(tmp_path, *entries), tmp_path / "page.html"
        printed = harpynet_cli("explain", data, *grammar, "--html", page, *options).stdout
        header, *articles = page.read_text("utf-8").partition("<script>")[0].split("<article")
        return header, {re.search(r"<bdi>(\w+)", one)[1]: one for one in articles}, printed

    return run


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.mark.slow
def test_it_says_what_gave_the_figures(explain):
    header, *_ = explain([(DIGITS, WRONG)], "--adapt", "--beam", "inf", "--normaliser", "none")
    about = text_of(re.search('<dl id="about">.*?</dl>', header)[0])
    assert about.startswith("Model en-us, in harpynet")
    assert f"Language {DIGITS_GRAMMAR} (grammar) Settings --beam inf --max-active" in about
    assert about.endswith("Options --adapt --normaliser none")


@pytest.mark.slow
def test_unreadable_and_clipped_files_are_shown_and_the_rows_add_up(explain, tmp_path):
    clipped = np.clip(30 * samples_of(DIGITS), -1, 1)
    entries = [(DIGITS, WRONG), (tmp_path / "gone.wav", "one two three"), (clipped, DIGITS_TEXT)]
    header, articles, printed = explain(entries)
    table = text_of(re.search('<table id="causes">.*?</table>', header)[0])
    rows = {name: (int(a), int(b)) for name, a, b in re.findall(r"(\w+) (\d+) (\d+)", table)}
    total = rows.pop("all")
    assert (rows["unreadable"], total[0]) == ((1, 3), 3)
    assert tuple(map(sum, zip(*rows.values(), strict=True))) == total
    assert "1 utterance could not be read. 1 utterance had a warning." in text_of(header)
    assert re.search("Warning: [^<]*clipped", articles["u2"])
    assert re.search(r"\nunreadable +1 +3\n", printed)
    assert "Left out 1 utterance" in text_of(explain(entries, "--common-ids")[0])


@pytest.mark.slow
def test_an_utterance_without_audio_says_why_and_gives_its_file(explain, harpynet_cli):
    entries = [(DIGITS, "six six six six six"), (DIGITS, WRONG), (np.zeros(8000), "one")]
    header, articles, _ = explain(entries, "--pictures", 1)
    assert ["<audio" in articles[key] for key in ("u0", "u1", "u2")] == [True, False, True]
    assert "--pictures 3 gives them to all" in text_of(articles["u1"])
    assert f'href="{DIGITS.as_uri()}"' in articles["u1"]
    group = re.search(r'data-show="([^"]+)">listen to those \(&#x27;u2', header)[1]
    assert [key for key, article in articles.items() if group in article] == ["u2"]
    for most, n_players in (3, 3), (0, 0):
        assert (
            "".join(explain(entries, "--pictures", most)[1].values()).count("<audio") == n_players
        )
    assert "give --html" in harpynet_cli("explain", ".", "--pictures", 1).stderr


@pytest.mark.slow
def test_a_page_is_drawn_without_librosa_which_compiles_for_long():
    program = "import sys, harpynet.evaluation.explain.page.errors_page; print(*sys.modules)"
    assert "librosa" not in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_a_tone_is_drawn_in_its_mel_band():
    tone = np.sin(2 * np.pi * 1000 * np.arange(8000) / 16000).astype(np.float32)
    png = base64.b64decode(spectrogram_url(tone, 16000).partition(",")[2])
    rows = np.frombuffer(zlib.decompress(png[41:-16]), np.uint8).reshape(64, -1)
    assert 63 - rows[:, 25].argmin() == int(64 * 1000 / 2840)  # 1 kHz and 8 kHz, in mels


def test_rejected_words_are_not_drawn_as_right(explain):
    article = explain([(DIGITS, DIGITS_TEXT)], "--min-confidence", 1)[1]["u0"]
    boxes = re.findall(r'<rect [^>]*rx="2" ([^>]*)>', article)
    assert boxes == ['class="rejected"'] * 10
    assert article.count("line-through") == 5 and "found and then rejected" in article


@pytest.mark.slow
def test_a_picture_of_part_of_an_utterance_says_so(explain):
    audio = np.concatenate([samples_of(DIGITS), hiss(60), samples_of(DIGITS)])
    article = text_of(explain([(audio, f"{WRONG} six six six six six")])[1]["u0"])
    seconds = len(audio) / 16000
    assert f"cover only {seconds - 30:.1f} to {seconds:.1f} s" in article
    assert "The rest has 1 error," in article


@pytest.mark.slow
def test_with_no_beam_only_max_active_is_blamed(explain, sample):
    entries = [(sample, "the quick brown fox jumps over the lazy dog")]
    article = text_of(explain(entries, "--beam", "inf", "--max-active", 3, grammar=())[1]["u0"])
    assert "--max-active first dropped it" in article
    assert "needed Δ" not in article and "Δ has no limit" in article
