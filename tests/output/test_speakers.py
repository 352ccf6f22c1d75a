"""Every format carries the speaker, as other people's parsers read it and as `score` does."""

import csv
import html
import io
import json
import re
import shutil
import subprocess

import pysubs2
import pytest
from markdown_it import MarkdownIt
from praatio import textgrid

from harpynet import Result, Word, render
from harpynet.errors import OptionError
from harpynet.output.writers import open_output
from harpynet.results.joining import join
from harpynet.results.turns import by_speaker

TURNS = [
    ("Dr. Anna Roth", "Good morning. What brings you here?"),
    ("Speaker 2", "My knee."),
    ("Dr. Anna Roth", "Which one?"),
]
HOSTILE = [
    ("=cmd|' /C calc'!A0", "-5 is <script>alert(1)</script> & &amp; `code` **bold** $x$ [a](b)"),
    ('<b>"Bob"</b> --', '"quoted" _under_ \\ # ~~gone~~ a|b'),
    ("*a*\n\n\tb", "1. item"),
    (None, "# title"),
    (None, "1999. + more"),
]
needs_sctk = pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")


def conversation(turns=TURNS, key="talk", pause=0.0):
    """A word every half second, in one utterance."""
    words, now = [], 0.0
    for speaker, text in turns:
        for word in text.split():
            words.append(Word(word, now, now + 0.4, 0.9, speaker=speaker))
            now += 0.5
        now += pause
    joined = by_speaker(join([Result(duration=now, words=tuple(words))], 1, now + 5))
    return Result.from_dict(joined.to_dict() | {"id": key})


def tidy(name):
    return " ".join(name.split())


def test_text_has_a_line_or_a_paragraph_for_each_turn():
    lines = [f"{speaker}: {text}" for speaker, text in TURNS]
    assert render(conversation(), "text", bare=True).splitlines() == lines
    assert render(conversation(), "text").splitlines() == [f"talk: {line}" for line in lines]
    assert render(conversation(pause=1900), "text", bare=True, timestamps=True) == (
        f"[00:00:00] {lines[0]}\n\n[00:31:43] {lines[1]}\n\n[01:03:24] {lines[2]}\n"
    )


@pytest.mark.parametrize("timestamps", [False, True])
def test_markdown_shows_names_and_words_as_they_are(timestamps):
    document = render(conversation(HOSTILE, "a_b_ <i>", pause=9), "md", timestamps=timestamps)
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(document)
    assert set(re.findall(r"<(\w+)", page)) == {"h1", "p", "strong"}
    shown = [html.unescape(re.sub(r"<.*?>|\[[\d:]+\] ", "", line)) for line in page.splitlines()]
    assert shown == ["a_b_ <i>"] + [
        f"{tidy(who)}: {text}" if who else text for who, text in HOSTILE
    ]


def test_a_cue_never_holds_two_speakers():
    cues = pysubs2.SSAFile.from_string(render(conversation(), "srt", line_length=60), "srt")
    assert [cue.plaintext for cue in cues] == [
        "Dr. Anna Roth: Good morning.",
        "Dr. Anna Roth: What brings you here?",
        "Speaker 2: My knee.",
        "Dr. Anna Roth: Which one?",
    ]
    voices = re.findall(r"(?m)^<v (.*?)>(.*)", render(conversation(), "vtt"))
    assert voices == [tuple(cue.plaintext.split(": ")) for cue in cues]


@pytest.mark.slow
def test_a_browser_reads_the_voices_of_webvtt(page):
    turns = [(who, "Some words.") for who, _ in HOSTILE[:3]]
    script = """async (vtt) => {
        const track = document.createElement("track");
        track.src = "data:text/vtt," + encodeURIComponent(vtt);
        document.body.appendChild(document.createElement("video")).append(track);
        track.track.mode = "hidden";
        await new Promise(loaded => track.onload = loaded);
        const spans = [...track.track.cues].map(cue => cue.getCueAsHTML().firstChild);
        return spans.map(span => [span.title.trim(), span.textContent]);
    }"""
    page.show(b"<!doctype html><body>")
    read = page.get(f"({script})({json.dumps(render(conversation(turns), 'vtt'))})")
    assert [[html.unescape(who), text] for who, text in read] == [[tidy(w), t] for w, t in turns]


def test_a_table_has_one_header_and_no_formulas(tmp_path):
    results = [conversation(key="@a\tb"), conversation(HOSTILE[:3])]
    with open_output(None, tmp_path / "all.tsv", ["@a\tb", "talk"]) as output:
        for result in results:
            output.write(result)
    table = io.StringIO((tmp_path / "all.tsv").read_text())
    rows = [list(row.values()) for row in csv.DictReader(table, dialect="excel-tab")]
    assert rows[1] == ["'@a%09b", "3.000", "3.900", "Speaker 2", "My knee."]
    assert [row[3:] for row in rows[3:]] == [
        [f"'{HOSTILE[0][0]}", f"'{HOSTILE[0][1]}"],
        list(HOSTILE[1]),
        ["*a* b", "1. item"],
    ]


def test_praatio_finds_a_tier_for_each_speaker(tmp_path):
    (path := tmp_path / "x.TextGrid").write_text(render(conversation(HOSTILE[:3]), "textgrid"))
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False, reportingMode="error")
    said = {tier.name: " ".join(entry.label for entry in tier.entries) for tier in grid.tiers}
    assert said == {f"{tidy(who)} - words": text for who, text in HOSTILE[:3]}


def test_rttm_keeps_names_apart_and_ends_a_turn_at_a_long_pause():
    turns = [("A B", "one two"), ("A_B", "three"), ("A_B", "four")]
    rows = [line.split() for line in render(conversation(turns, "a b", 2), "rttm").splitlines()]
    assert [(row[1], row[3], row[4], row[7], len(row)) for row in rows] == [
        ("a%20b", "0.000", "0.900", "A_B", 10),
        ("a%20b", "3.000", "0.400", "A_B-2", 10),
        ("a%20b", "5.500", "0.400", "A_B-2", 10),
    ]


def sctk(command, folder):
    run = subprocess.run(["sctk", *command.split()], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@needs_sctk
def test_nists_tools_read_rttm_and_ctm(tmp_path):
    for format in "rttm", "ctm":
        (tmp_path / format).write_text(render(conversation(), format))
    assert (tmp_path / "ctm").read_text().startswith("talk 1 0.000 0.400 Good 0.900 lex Dr._Anna_")
    (tmp_path / "stm").write_text(f"talk 1 s 0 9 {conversation().text}\n")
    report = sctk("sclite -r stm stm -h ctm ctm -o pralign stdout", tmp_path)
    assert re.findall(r"\(#C #S #D #I\) (.*)", report) == ["10 0 0 0"]
    # The doctor's last turn is somebody else's here: 0.9 s of 4.7.
    spans = ("0 2.9", "a"), ("3 0.9", "b"), ("4 0.9", "c")
    lines = [f"SPEAKER talk 1 {times} <NA> <NA> {who} <NA> <NA>\n" for times, who in spans]
    (tmp_path / "ref").write_text("".join(lines))
    assert "DIARIZATION ERROR = 19.15" in sctk("md-eval -r ref -s rttm", tmp_path)


LONG_TURN = [(None, "It was the best of times, it was the worst of times. " * 30)]


@pytest.mark.parametrize("turns", [TURNS, [("Anna", "Yes: no."), ("Bob", "A * b.")] * 2, LONG_TURN])
@pytest.mark.parametrize(
    ("name", "format", "options"),
    [
        ("talk.txt", "text", {"bare": True}),
        ("talk.txt", "text", {"bare": True, "timestamps": True}),
        ("all.txt", "text", {}),
        ("all.txt", "text", {"timestamps": True}),
        ("talk.md", "md", {}),
        ("talk.md", "md", {"timestamps": True}),
        *((f"talk.{format}", format, {}) for format in ("tsv", "srt", "vtt", "ctm", "textgrid")),
    ],
)
def test_score_counts_only_the_words(harpynet_cli, tmp_path, turns, name, format, options):
    result = conversation(turns)
    (tmp_path / "text").write_text(f"talk {result.text} more\n")
    (tmp_path / name).write_text(render(result, format, **options))
    run = harpynet_cli("score", tmp_path / "text", tmp_path / name, "--json")
    assert run.exit_code == 0, run.stderr
    assert json.loads(run.stdout)["errors"] == 1


@pytest.mark.parametrize("options", [{"line_length": 0}, {"line_count": "2"}, {"hotwords": "a b"}])
def test_render_refuses_a_wrong_option(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        render(conversation(), "srt", **options)
