import csv
import json
import subprocess
import sys

import pytest
from text_files import write_files


@pytest.fixture
def score(harpynet_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(arguments, **files):
        write_files(tmp_path, files)
        return harpynet_cli("score", *arguments.split())

    return run


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", (1.0, 5, 0, 0)),
        ("--sclite", (1.2, 0, 3, 3)),
        ("--no-normalise --sclite", (1.0, 5, 0, 0)),
    ],
)
def test_json(score, options, expected):
    run = score(f"ref hyp --json {options}", ref="u1 A B C D E.\n", hyp="u1 d e x y z\n")
    record = json.loads(run.stdout)
    keys = "wer", "substitutions", "deletions", "insertions", "words", "utterances"
    assert tuple(record[key] for key in keys) == (*expected, 5, 1)


def test_the_report(score):
    run = score(
        "ref hyp --details --alignments --speakers who",
        ref="u1 go to the shop\nu2 stop\n",
        hyp="u1 go two the shop now\n",
        who="u1 s1\nu2 s2\x1b[2J\n",
    )
    assert run.exit_code == 0
    assert (
        "  REF go to  the shop ***\n  HYP go two the shop now\n         S            I\n"
        in run.stdout
    )
    assert "WER          60.00%" in run.stdout
    assert "1  to -> two" in run.stdout
    assert "s2" in run.stdout and "[2J" not in run.stdout
    assert "no hypothesis for 'u2'" in run.stderr


def test_two_systems(score):
    files = {
        name: "".join(f"u{n} {words}\n" for n in range(12))
        for name, words in {"ref": "a b", "old": "a", "new": "a b"}.items()
    }
    assert "new is better" in score("ref old new", **files).stdout
    assert "could be chance" in score("ref old old").stdout
    record = json.loads(score("ref old new --json").stdout)
    assert (record["wer"], record["second"]["wer"]) == (0.5, 0.0)
    assert record["comparison"]["wer_difference"] == -0.5


def test_slots_of_a_data_set(score):
    files = {
        "set/wav.scp": "a a.wav\nb b.wav\n",
        "set/slots.json": '{"a": {"size": "large"}, "b": {"size": "small"}}',
        "hyp": '{"id": "a", "text": "large", "slots": {"size": "large"}}\n',
    }
    record = json.loads(score("set hyp --json", **files).stdout)
    assert (record["slot_accuracy"], record["wer"], record["utterances"]) == (0.5, None, 2)
    assert "size: small -> (nothing)" in score("set hyp --alignments").stdout
    assert "-f json" in score("set words", words="a large\n").stderr


def test_bad_input_gets_one_line(score):
    for arguments, message in [("ref hyp", "'u9'"), ("ref gone", "no such file")]:
        run = score(arguments, ref="u1 a\n", hyp="u9 a\n")
        assert (run.exit_code, run.stdout, run.stderr.count("\n")) == (1, "", 1)
        assert message in run.stderr
    assert score("ref hyp --format yaml").exit_code == 2


def test_the_published_figure_for_pocketsphinx(harpynet_cli, shared):
    folder = shared / "speech" / "an4-test"
    record = json.loads(harpynet_cli("score", folder, folder / "pocketsphinx.txt", "--json").stdout)
    assert (round(record["wer"], 3), len(record["speakers"])) == (0.238, 10)


@pytest.mark.slow
def test_scoring_imports_nothing_heavy():
    program = "import sys, harpynet.cli.score; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numba", "scipy", "librosa", "soundfile", "rich"} & set(modules)


def figures(run, *keys):
    assert run.exit_code == 0, run.stderr
    return tuple(json.loads(run.stdout)[key] for key in keys or ("errors", "words"))


def test_the_english_normaliser_is_suggested_and_used(score):
    files = {"ref": "u1 Mr. Hale hadn't paid $25\n"}
    files["hyp"] = "u1 mister hale had not paid twenty five dollars uh\n"
    run = score("ref hyp --json", map="uh\n", **files)
    assert (figures(run), figures(run, "scoring")[0]["normaliser"]) == ((3, 5), "spoken")
    assert "--normaliser english forgives" in run.stderr
    assert figures(score("ref hyp --json --map map")) == (2, 5)
    run = score("ref hyp --json --normalizer english")
    assert (figures(run), run.stderr) == ((0, 6), "")
    assert figures(run, "scoring")[0]["normaliser"] == "english"
    for name in "basic", "default":  # as the last release called it
        run = score(f"ref hyp --json --normaliser {name}")
        assert (figures(run), run.stderr) == ((7, 5), "")
    assert score("ref hyp --normaliser english --no-normalise").exit_code == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["an4-test", "libri-dev", "digits-test"])
def test_it_is_not_suggested_for_plain_words(harpynet_cli, shared, name):
    folder = shared / "speech" / name
    assert not harpynet_cli("score", folder, folder / "pocketsphinx.txt").stderr


def test_common_ids(score):
    files = {"ref": "u1 a b\nu2 c\nu3 d\n", "one": "u1 a\nu2 c\nu9 z\n", "two": "u1 a b\nu3 d\n"}
    assert "--common-ids" in score("ref one", **files).stderr
    assert figures(score("ref one --json --common-ids"), "words", "missing") == (3, [])
    run = score("ref one two --json --common-ids")
    assert [one["wer"] for one in figures(run, "systems")[0]] == [0.5, 0]
    assert "1 of the reference's 3" in run.stderr
    assert "no id is in all" in score("ref one three --common-ids", three="u3 d\n").stderr


def test_any_number_of_systems_in_a_table(score):
    said = {"ref": "a b", "old": "a", "=new": "a b", "x_y_*": "a c"}
    files = {name: "".join(f"u{n} {words}\n" for n in range(12)) for name, words in said.items()}
    names = " ".join(files)
    (systems,) = figures(score(f"{names} --json", **files), "systems")
    assert [(s["system"], s["wer"]) for s in systems] == [("old", 0.5), ("=new", 0), ("x_y_*", 0.5)]
    first, better, same = (system["comparison"] for system in systems)
    assert (first, same["p_value"], better["adjusted_p_value"]) == (None, 1, 2 * better["p_value"])

    rows = list(csv.DictReader(score(f"{names} --table csv").stdout.splitlines()))
    assert [(row["system"], row["wer"], row["wer_difference"]) for row in rows] == [
        ("old", "0.5", ""),
        ("'=new", "0.0", "-0.5"),
        ("x_y_*", "0.5", "0.0"),
    ]
    markdown = score(f"{names} --table markdown").stdout.splitlines()
    assert {line.count("|") for line in markdown} == {11}
    assert markdown[4].startswith(r"| x_y\_\* | 50.00% | 50.00 to 50.00 |  12 |")
    assert score(names).stdout.splitlines()[2].split()[:2] == ["=new", "0.00%"]
    assert score(f"{names} --table csv --json").exit_code == 2


SRT = "1\n00:00:01,000 --> 00:00:02,000\n<i>Go left</i>\n\n2\n00:00:03,000 --> 00:00:04,000\nat 5\n"
VTT = "WEBVTT\n\nNOTE take 2\n\n00:01.000 --> 00:04.000\n<v Anna>go right\nat 5\n"
STM = "talk A s 1.0 2.0 go { left / west }\ntalk A s 3.0 4.0 (uh) at 5\n"
CTM = "talk 1 1.0 0.2 go\ntalk 1 1.5 0.2 right\ntalk 1 3.0 0.2 at\ntalk 1 3.5 0.2 5\n"
ROLLING = "WEBVTT\n" + "".join(
    f"\n00:0{n}.000 --> 00:0{n + 1}.000\n{lines}\n"
    for n, lines in enumerate(["go right", "go right", "go right\nat 5", "at 5"])
)
ONE_RECORDING = {
    "hyp.vtt": VTT,
    "unnamed": VTT,
    "captions.srt": SRT.replace("<i>Go left</i>", "[door\nslams]\n- DR. HALE: Go (sighs) right"),
    "rolling.vtt": ROLLING,
    "plain.txt": "Go right\nat 5.\n",
    "hyp.ctm": CTM,
    "hyp.json": '{"id": "talk", "text": "go right at 5"}\n',
    "kaldi": "talk go right at 5\n",
    "text.txt": "talk: go right at 5\n",
    "hyp.stm": "talk A s 1.0 4.0 go right at 5\n",
}


@pytest.mark.parametrize("hypothesis", ONE_RECORDING)
def test_subtitles_and_stm_meet_any_transcript_of_their_recording(score, hypothesis):
    files = {"talk.srt": SRT, "ref.stm": STM, **ONE_RECORDING}
    assert figures(score(f"talk.srt {hypothesis} --json", **files)) == (1, 4)
    assert figures(score(f"{hypothesis} talk.srt --json")) == (1, 4)
    assert figures(score(f"ref.stm {hypothesis} --json")) == (1, 5)


def test_folders_of_subtitles_are_paired_by_name(score):
    files = {"ref/a.srt": SRT, "ref/b.txt": "stop", "hyp/a.vtt": VTT, "hyp/b.srt": ""}
    assert figures(score("ref hyp --json", **files, **{"hyp/a.json": "{}"})) == (2, 5)
    assert figures(score("ref hyp/a.vtt --json"), "missing") == (["b"],)
    assert "has no cues" in score("ref a.srt", **{"a.srt": "go left\n"}).stderr


def test_stm_is_known_by_its_lines_and_keeps_its_speakers(score):
    ignored = "talk A s 4.0 9.0 IGNORE_TIME_SEGMENT_IN_SCORING\nother B 7 0.0 1.0 yes no\n"
    run = score("ref hyp --json", ref=STM + ignored, hyp=CTM + "TALK A 5.0 0.2 noise\n")
    assert figures(run, "errors", "words", "missing") == (3, 7, ["other-B-0000000-0000100"])
    assert list(figures(run, "speakers")[0]) == ["7", "s"]
    assert "  REF (uh) at 5\n  HYP      at 6\n" in (
        score("ref hyp --alignments", hyp=CTM.replace(" 5\n", " 6\n")).stdout
    )


def test_parentheses_in_a_hypothesis_forgive_nothing_against_plain_words(score):
    assert figures(score("ref hyp --json", ref="a (u1)\n", hyp="a (laughs) (u1)\n")) == (1, 1)
