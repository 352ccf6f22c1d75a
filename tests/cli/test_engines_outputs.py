"""`score` on what other recognisers write, and `evaluate` on several models."""

import json
import shutil

import pytest
from text_files import write_files

pytestmark = pytest.mark.slow

SAID = ["turn the light on", "play some music now", "what time is it"]
HEARD = ["turn the night on", "play music now", "what time is it"]
WER = 2 / 12
REFERENCE = "".join(f"u{n} {text.upper()}\n" for n, text in enumerate(SAID))


@pytest.fixture
def score(harpynet_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(arguments, files):
        write_files(tmp_path, files)
        return harpynet_cli("score", *arguments.split())

    return run


@pytest.fixture
def wer(score):
    def figure(arguments, files):
        run = score(f"{arguments} --json", files)
        assert run.exit_code == 0, run.stderr
        return json.loads(run.stdout)["wer"]

    return figure


def table(said, heard, name="out.csv", key="id"):
    rows = [
        {key: f"u{n}" + ".wav" * (key != "id"), said: a, heard: b}
        for n, (a, b) in enumerate(zip(SAID, HEARD, strict=True))
    ]
    if ".json" in name:
        return {name: "".join(json.dumps(row) + "\n" for row in rows)}
    separator = "," if name.endswith(".csv") else "\t"
    return {name: "".join(separator.join(row) + "\n" for row in [rows[0], *map(dict.values, rows)])}


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.json"])
@pytest.mark.parametrize(
    ("said", "heard"),
    [
        ("text", "pred_text"),
        ("reference", "prediction"),
        ("sentence", "Hypothesis"),
        ("ref", "hyp"),
        ("Ground Truth", "transcription"),
        ("target", "text"),
        ("transcript", "whisper_large_v3"),
        ("text", "asr_output"),
        ("reference", "engine_b"),
    ],
)
def test_a_table_with_both_sides(wer, said, heard, name):
    files = table(said, heard, name, "audio_filepath") | {"ref": REFERENCE}
    assert wer(f"ref {name}", files) == wer(name, files) == WER


def test_it_may_be_given_twice_or_have_no_ids(wer):
    assert wer("out.csv out.csv", table("text", "pred_text")) == WER
    rows = "".join(f"{a};{b}\n" for a, b in zip(SAID, HEARD, strict=True))
    assert wer("t.csv", {"t.csv": f"reference;prediction\n{rows}"}) == WER
    assert wer("t.csv --ref-column a --hyp-column B", {"t.csv": f"a;b\n{rows}"}) == WER


@pytest.mark.parametrize(("said", "heard"), [("text", "mine"), ("sentence", "transcription")])
def test_where_headings_do_not_tell_the_reference_does(wer, score, said, heard):
    files = table(said, heard) | {"ref": REFERENCE}
    assert wer("ref out.csv", files) == wer(f"out.csv --hyp-column {heard}", files) == WER
    assert "name the column with --hyp-column" in score("out.csv", files).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,text,pred_a,pred_b\nu0,turn the light on,turn the light,the light on", "'pred_a', "),
        ("id,text,mine\nu0,turn the light on,thanks for watching this", "'text', 'mine'"),
    ],
)
def test_a_doubt_about_the_column_is_an_error(score, text, message):
    run = score("ref out.csv", {"out.csv": text, "ref": REFERENCE})
    assert (run.exit_code, run.stdout) == (1, "")
    assert message in run.stderr


def test_each_named_column_is_a_system(score):
    files = {"t.csv": "text,old,new\ngo left now,go,go left\n"}
    record = json.loads(score("t.csv --hyp-column old --hyp-column new --json", files).stdout)
    assert [(one["system"], one["errors"]) for one in record["systems"]] == [("old", 2), ("new", 1)]
    assert (
        "no column 'odl'; it begins with 'text,old,new'"
        in score("t.csv --hyp-column odl", files).stderr
    )


def test_an_empty_or_missing_prediction_is_not_filled_from_the_reference(wer):
    rows = '{"id": "a", "text": "go", "pred_text": ""}\n{"id": "b", "text": "on"}\n'
    assert wer("out.jsonl", {"out.jsonl": rows}) == 1


def test_segments_with_no_ids_are_paired_by_their_times(wer):
    def rows(order):
        cells = ({"audio_filepath": "a.wav", "offset": n, "duration": 1} for n in order)
        return "".join(json.dumps(c | {"text": SAID[c["offset"]]}) + "\n" for c in cells)

    assert (
        wer("ref.json out.json", {"ref.json": rows([0, 1, 2]), "out.json": rows([2, 0])}) == 1 / 3
    )


def test_slots_that_came_with_the_references_are_not_hypotheses(score):
    row = '{"id": "a", "text": "big", "slots": {"size": "big"}, "pred_text": "pig"}\n'
    for arguments in "out.json", "out.json out.json":
        assert "Slots" not in score(arguments, {"out.json": row}).stdout


def test_a_reference_scored_against_itself_is_noticed(score):
    assert "letter for letter" in score("ref copy", {"ref": REFERENCE, "copy": REFERENCE}).stderr
    for files in {"f": REFERENCE}, {"f": "id,text\nu0,go\n"}:
        assert score("f", files).exit_code == 1


A, B = " Turn the night", " on."
WHISPER_SEGMENTS = [
    {"id": n, "seek": 0, "start": n, "end": n + 1, "text": text, "tokens": [1], "avg_logprob": -0.1}
    for n, text in enumerate([A, B])
]
ENGINES = {
    "whisper": {"text": A + B, "segments": WHISPER_SEGMENTS, "language": "en"},
    "openai": {"text": A + B},
    "faster-whisper": WHISPER_SEGMENTS,
    "whisperx": {"segments": [{"start": 0, "end": 1, "text": t, "words": []} for t in (A, B)]},
    "whisper.cpp": {
        "model": {"type": "base"},
        "result": {"language": "en"},
        "transcription": [{"offsets": {"from": 0, "to": 1}, "text": t} for t in (A, B)],
    },
    "transformers": {"text": A + B, "chunks": [{"timestamp": [0, 1], "text": A + B}]},
    "vosk": [{"result": [{"word": "x"}], "text": A}, {"text": B}],
    "google": {
        "results": [{"alternatives": [{"transcript": t}, {"transcript": "x"}]} for t in (A, B)]
    },
    "amazon": {
        "jobName": "j",
        "status": "COMPLETED",
        "results": {"transcripts": [{"transcript": A + B}]},
    },
    "deepgram": {
        "metadata": {"duration": 2.0, "channels": 1},
        "results": {"channels": [{"alternatives": [{"transcript": A + B, "words": []}]}]},
    },
    "assemblyai": {"id": "5f1", "status": "completed", "text": A + B, "words": [{"text": "x"}]},
    "azure": {"RecognitionStatus": "Success", "Offset": 0, "DisplayText": A + B},
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("indent", [None, 2])
def test_an_engines_json_alone_or_in_a_folder(wer, engine, indent):
    text = json.dumps(ENGINES[engine], indent=indent)
    files = {"ref.txt": "Turn the\nlight on", "out/u0.json": text, "out/u1.wav.json": text}
    assert wer("ref.txt out/u0.json", files) == 0.25
    assert wer("ref.txt out/u0.json --format whole", files) == 0.25
    assert wer("ref out", {"ref": "u0 turn the light on\nu1 turn the night on\n"}) == 0.125


@pytest.mark.parametrize(
    "files",
    [
        {"u0.tsv": f"start\tend\ttext\n0\t1000\t{A}\n1000\t2000\t{B}\n"},
        {"u0.csv": f'start,end,text\n0,1000,"{A}"\n1000,2000,"\\"{B}\\""\n'},
        {"u0.csv": f"Text;Start;End;Notes;\r\n{A};0;1000;checked;\r\n;;;;\r\n{B};1000;2000;;\r\n"},
        {"u0.tsv": f'"id"\t"start"\t"end"\t"text"\tok\nu0\t0\t1\t{A}\tyes\nu0\t1\t2\t{B}\tno\n'},
        {"u0.csv": f"id;start;end;speaker;text\nu0;0,5;1;Ann;{A}\nu0;1;2;Bob;{B}\n"},
        {"u0.txt": f"[00:00.000 --> 00:01.000] {A}\n[00:01.000 --> 00:02.000] {B}\n"},
        {"u0.jsonl": "".join(json.dumps(one) + "\n" for one in WHISPER_SEGMENTS)},
    ],
)
def test_segments_as_engines_and_spreadsheets_write_them(wer, files):
    files = {f"out/{name}": text for name, text in files.items()} | {"ref": f"u0 {SAID[0]}\n"}
    assert wer("ref out", files) == wer(f"ref {next(iter(files))}", files) == 0.25


def test_json_written_into_the_set_is_the_hypothesis(wer):
    files = {"set/a.wav": "", "set/a.txt": SAID[0], "set/a.json": json.dumps(ENGINES["whisper"])}
    assert wer("set set", files) == 0.25


@pytest.mark.parametrize(
    "heard",
    [
        {f"u{n}": text for n, text in enumerate(HEARD)},
        {f"u{n}": {"text": text} for n, text in enumerate(HEARD)},
        {"model": "m", "results": [{"file": f"u{n}.wav", "text": t} for n, t in enumerate(HEARD)]},
    ],
)
def test_one_object_may_hold_every_hypothesis(wer, heard):
    assert wer("ref out.json", {"ref": REFERENCE, "out.json": json.dumps(heard)}) == WER


@pytest.mark.parametrize(
    ("said", "heard", "expected"),
    [
        ("Hello there my friend", "Hello there my fiend", 1 / 4),
        ("21 guns were fired", "21 guns were tired", 1 / 4),
        ("21st century begins now", "21st century begins", 1 / 4),
        ("Good morning\nto you all", "Good morning to you", 1 / 5),
        ("Hello, you.\nGood day to you.", "Hello, you.\nGood day to ewe.", 1 / 6),
        ("我们明天，去北京。", "我们明天去北京", 0),
        ("今日は、いい天気です", "今日はいい天気です", 0),
        ("u1 我们 明天 去 北京", "u1 我们明天去南京", 1 / 7),
        ("2020年我用Python写", "2020年我用python些", 1 / 6),
        ("สวัสดี ครับ", "สวัสดีครับ", 0),
        ("안녕 하세요 여러분", "안녕 하세요 여러", 1 / 3),
        ("go [door closes] left <unk> {NOISE} ++UM++ c++", "go left [BLANK_AUDIO] c++", 0),
    ],
)
def test_prose(wer, said, heard, expected):
    assert wer("ref.txt hyp.txt", {"ref.txt": said, "hyp.txt": heard}) == expected


def test_the_report_says_that_characters_are_counted(score):
    files = {"ref": "我们去北京", "hyp": "我们去南京"}
    assert "1 in 5 characters" in score("ref hyp", files).stdout
    for options in "", "--table text", "--normaliser none":
        assert "counted by character" in score(f"ref hyp {options}", files).stdout
    assert json.loads(score("ref hyp --json", files).stdout)["by_character"] is True


@pytest.fixture
def evaluate(harpynet_cli, toy_data, toy_model):
    return lambda *more: harpynet_cli("evaluate", toy_data, "--model", toy_model, *more)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("hyp.jsonl", '{"'),
        ("hyp.JSON", '{"'),
        ("hyp.csv", "id,hypothesis\n"),
        ("hyp.tsv", "id\thypothesis\n"),
        *((name, "") for name in ("hyp.txt", "hyp", "hyp.trn", "hyp.ctm", "folder/")),
    ],
)
def test_saved_hypotheses_score_the_same(evaluate, harpynet_cli, toy_data, tmp_path, name, start):
    path = f"{tmp_path}/{name}"
    first = json.loads(evaluate("--save-hyp", path, "--json", "--word-penalty", -300).stdout)
    second = json.loads(harpynet_cli("score", toy_data, path, "--json").stdout)
    assert first["errors"] == second["errors"] > 0
    assert not start or (tmp_path / name).read_text().startswith(start)


@pytest.mark.slow
def test_several_models_are_each_decoded_and_named(evaluate, toy_model, tmp_path):
    other = shutil.copytree(toy_model, tmp_path / "other")
    saves = ["--save-hyp", tmp_path / "a.txt", "--save-hyp", tmp_path / "b.txt"]
    systems = json.loads(evaluate("--model", other, *saves, "--json").stdout)["systems"]
    assert [one["model"] for one in systems] == [str(toy_model), str(other)]
    assert systems[1]["comparison"]["wer_difference"] == 0
    assert (tmp_path / "a.txt").read_text() == (tmp_path / "b.txt").read_text() != ""
    header, first, second, _ = evaluate(tmp_path / "a.txt").stdout.splitlines()
    assert header.split()[:2] + header.split()[-3:] == ["System", "WER", "Speed", "(RTF)", "Memory"]
    assert (first.split()[0], second.split()[0]) == (str(tmp_path / "a.txt"), str(toy_model))
    assert f"Model        {toy_model}" in evaluate().stdout


@pytest.mark.slow
def test_mistakes_are_found_before_any_model_decodes(evaluate, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr("harpynet.evaluation.evaluate._heard", None)
    assert evaluate("--model", tmp_path).exit_code == 1
    assert "once for each" in evaluate("--model", toy_model, "--save-hyp", tmp_path / "a").stderr
    assert evaluate("--save-hyp", tmp_path / "a.xlsx").exit_code == 2


def test_references_that_are_the_models_own_output_are_noticed(
    harpynet_cli, toy_data, toy_model, tmp_path, monkeypatch
):
    monkeypatch.setattr("harpynet.evaluation.evaluate._TOO_GOOD", 10)
    own = tmp_path / "own.jsonl"
    harpynet_cli("transcribe", toy_data, "--model", toy_model, "-o", own)
    assert "earlier output" in harpynet_cli("evaluate", own, "--model", toy_model).stderr
