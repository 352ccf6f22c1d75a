"""Subtitles and TextGrids, as other people's parsers read them."""

import random
import shutil
import subprocess
from itertools import pairwise

import pytest
from praatio import textgrid

from harpynet.output.cues import cues_of
from harpynet.output.writers import render
from harpynet.results.result import Phone, Result, Word

HOSTILE = ["<script>", "<b>x</b>", "-->", '"quoted"', "=1+1", "&amp;", "{\\an8}", "a\n\nb", "café"]


def spoken(words, step=1.0):
    timed = (Word(word, n * step, n * step + 0.25) for n, word in enumerate(words))
    return Result(id="x", duration=len(words) * step, words=tuple(timed))


def as_ffmpeg_reads(tmp_path, result, format):
    """Each cue's start, end and text, after conversion to ASS, where styling is in braces."""
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    (path := tmp_path / f"in.{format}").write_text(render(result, format), encoding="utf-8")
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", path, "-f", "ass", "-"]
    script = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    events = [line.split(",", 9) for line in script.splitlines() if line.startswith("Dialogue")]
    return [(event[1], event[2], event[9].replace("\u2060", "")) for event in events]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_ffmpeg_reads_the_cues(tmp_path, format):
    words = (Word("good", 0.5, 0.9), Word("day", 1.0, 1.8), Word("bye", 3599.9996, 3600.25))
    assert as_ffmpeg_reads(tmp_path, Result(duration=3600.5, words=words), format) == [
        ("0:00:00.50", "0:00:01.80", "good day"),
        ("1:00:00.00", "1:00:00.50", "bye"),
    ]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_hostile_words_stay_text_in_subtitles(tmp_path, format):
    shown = [text for _, _, text in as_ffmpeg_reads(tmp_path, spoken(HOSTILE), format)]
    assert shown[:6] + shown[7:] == [*HOSTILE[:6], "a b", "café"]
    document = render(spoken(HOSTILE), format)
    assert document.count("-->") == len(HOSTILE)
    assert "<script" not in document
    assert format == "vtt" or "{\\an8}" not in document  # braces are markup in SubRip alone


def test_cues_are_readable_and_break_at_every_pause():
    rng, words, now = random.Random(0), [], 0.0
    for _ in range(2000):
        now += rng.choice([0] * 30 + [0.1, 0.3, 0.8])
        words.append(Word("x" * rng.randint(1, 12), now, now := now + rng.uniform(0.1, 0.7)))
    result = Result(duration=now, words=tuple(words))
    cues = cues_of(result)
    assert " ".join(cue.text for cue in cues).split() == result.text.split()
    for cue in cues:
        lines = cue.text.split("\n")
        assert len(lines) <= 2 and max(map(len, lines)) <= 42
        assert 0 < cue.end - cue.start <= 7
    assert all(one.end <= other.start for one, other in pairwise(cues))
    after_pauses = {round(b.start, 3) for a, b in pairwise(words) if b.start - a.end > 0.7}
    assert after_pauses <= {cue.start for cue in cues}


def test_a_long_stretch_is_cut_at_its_longest_gap():
    words = [
        Word("word", 0.3 * n + 0.2 * (n >= 8), 0.3 * (n + 1) + 0.2 * (n >= 8)) for n in range(22)
    ]
    assert [len(cue.text.split()) for cue in cues_of(Result(words=tuple(words)))] == [8, 14]


def as_praatio_reads(tmp_path, result):
    (path := tmp_path / "x.TextGrid").write_text(render(result, "textgrid"), encoding="utf-8")
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="error")
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in grid.tiers}


def test_praatio_reads_words_and_phones(tmp_path):
    word = Word("go", 10.1, 10.3, phones=(Phone("G", 10.1, 10.2), Phone("OW", 10.2, 10.3)))
    assert as_praatio_reads(tmp_path, Result(start=10.0, duration=1.0, words=(word,))) == {
        "words": [(0, 10.1, ""), (10.1, 10.3, "go"), (10.3, 11, "")],
        "phones": [(0, 10.1, ""), (10.1, 10.2, "G"), (10.2, 10.3, "OW"), (10.3, 11, "")],
    }


def test_praatio_reads_hostile_words_and_degenerate_times(tmp_path):
    labels = [label for _, _, label in as_praatio_reads(tmp_path, spoken(HOSTILE))["words"]]
    assert labels[::2] == [" ".join(word.split()) for word in HOSTILE]
    assert as_praatio_reads(tmp_path, Result(status="no-speech")) == {"words": [(0, 0.001, "")]}
    instant = Result(words=(Word("a", 0, 0), Word("b", 0, 1)))
    assert as_praatio_reads(tmp_path, instant) == {"words": [(0, 0.001, "a"), (0.001, 1, "b")]}
