"""Traces of audio, from Python and from the shell."""

import io
import json

import numpy as np
import pytest
import soundfile
from neural_fakes import ToneWriter, tone_ctc, tone_pieces, tones
from recordings import (
    COFFEE_GRAMMAR,
    DICTATION,
    DICTATION_TEXT,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    RATE,
    ROOT,
    hiss,
    recognizer,
    samples_of,
)

import harpynet
from harpynet import Grammar, InputError, OptionError, Recognizer

pytestmark = pytest.mark.slow

SMALL = ["--grammar", ROOT / "docs" / "small.jsgf", "--start", 0.75, "--end", 1.82]
STORED = ROOT / "tests" / "stored"


def check(one, audio, *rate):
    """The result is the usual one, and the table leads to it."""
    trace = harpynet.trace(one, audio, *rate, paths=3)
    assert trace.result.to_dict() == one.transcribe(audio, *rate).to_dict()
    endings = [frame.endings[0] for frame in trace.frames if frame.endings]
    heard = [(part.text, pytest.approx(part.cost)) for part in trace.result.utterances]
    assert [(ending.text, ending.cost) for ending in endings] == heard
    assert max(len(frame.paths) for frame in trace.frames) <= 12
    assert all(frame.paths[0].behind == 0 for frame in trace.frames)
    return trace


def test_dictation():
    trace = check(recognizer(), DICTATION)
    assert " ".join(trace.frames[-1].paths[0].words) == DICTATION_TEXT
    assert 1000 < max(frame.counts["kept"] for frame in trace.frames) <= 3000
    market = next(word for word in trace.result.words if word.word == "market")
    during = [frame.paths[0] for frame in trace.frames if market.start < frame.time < market.end]
    assert any(path.phone == "K" and "market" in path.towards for path in during)


def test_two_commands_are_two_searches_on_one_clock():
    samples = np.concatenate([samples_of(DIGITS), hiss(3), samples_of(DIGITS)])
    trace = check(recognizer(grammar=DIGITS_GRAMMAR), samples, RATE)
    assert trace.result.text == f"{DIGITS_TEXT} {DIGITS_TEXT}"
    times = [frame.time for frame in trace.frames]
    assert times == sorted(set(times)) == [pytest.approx(f.frame / 100) for f in trace.frames]
    assert {round(part.start, 6) for part in trace.result.utterances} <= set(times)


def test_an_adapted_search_is_the_one_shown():
    check(recognizer(grammar=DIGITS_GRAMMAR).with_options(adapt=True), DIGITS)


def test_a_hybrid():
    options = {"grammar": Grammar.from_phrases(["ab", "ba"]), "min_confidence": 0}
    trace = harpynet.trace(Recognizer(STORED / "hybrid-1", **options), DIGITS)
    assert trace.frames[1].time - trace.frames[0].time == pytest.approx(0.02)
    assert trace.frames[-1].endings[0].text == trace.result.text != ""


@pytest.mark.parametrize("model", [tone_ctc, tone_pieces])
def test_ctc_models_show_spelled_words_whole(model, tmp_path):
    unigrams = "".join(f"-1 {word}\n" for word in ["<s>", "</s>", "the", "cat"])
    (lm := tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=4\n\\1-grams:\n{unigrams}\\end\\\n")
    trace = check(Recognizer(model(), lm=lm), tones(0.5, "the zorb", 0.5), RATE)
    assert trace.frames[-1].endings[0].text == "the zorb"
    assert "<+" not in str(trace)


def test_what_has_no_table_is_refused():
    with pytest.raises(OptionError, match="Whisper does, so it has no frames"):
        harpynet.trace(Recognizer(ToneWriter()), DIGITS)
    with pytest.raises(OptionError, match="--wake"):
        harpynet.trace(recognizer(grammar=DIGITS_GRAMMAR).with_options(wake=["jarvis"]), DIGITS)
    with pytest.raises(OptionError, match="one channel"):
        harpynet.trace(recognizer(grammar=DIGITS_GRAMMAR), DIGITS, channel="each")


def test_long_audio_is_refused_but_a_stretch_of_it_is_not():
    soundfile.write(file := io.BytesIO(), hiss(62), RATE, format="WAV")
    one, wav = recognizer(grammar=DIGITS_GRAMMAR), file.getvalue()
    with pytest.raises(InputError, match="at most 60 s can be traced; choose a stretch"):
        harpynet.trace(one, io.BytesIO(wav))
    assert harpynet.trace(one, io.BytesIO(wav), start=60).result.status == "no-speech"


def test_json_has_the_frames_and_then_the_usual_result(harpynet_cli):
    options = [*SMALL, "--beam", 60, "--max-active", 6]
    *lines, last = harpynet_cli("trace", ORDER, *options, "--json").stdout.splitlines(True)
    assert last == harpynet_cli("transcribe", ORDER, *options, "-f", "json").stdout
    frames = [*map(json.loads, lines)]
    assert [(f["frame"], f["time"]) for f in frames[:2]] == [(0, 0.75), (1, 0.76)]
    assert max(frame["counts"]["kept"] for frame in frames) == 6
    paths = [path for frame in frames for path in frame["paths"]]
    assert {path["fate"] for path in paths} == {"kept", "beam", "max-active", "recombined"}
    assert frames[-1]["endings"][0] == {"text": "a large latte", "cost": json.loads(last)["cost"]}

    stored = json.loads((STORED / "trace-1.jsonl").read_text().splitlines()[-1])
    assert stored.keys() <= frames[-1].keys()
    assert stored["paths"][0].keys() <= paths[0].keys()


def test_a_search_that_loses_every_path_is_shown_and_not_its_retry():
    one = Recognizer(tone_ctc(), grammar=Grammar.from_phrases(["the cat"]), beam=5)
    trace = harpynet.trace(one, tones(0.5, "the", 0.5), RATE)
    assert trace.frames[-1].endings == ()
    assert trace.result.cost > 0
    assert 'id="node0"' in trace.to_html()
    retry = trace.frames[-1].to_dict()["retry"]
    wider = f"run again with Δ = {retry['beam']:g}, k = {retry['max_active']:,}"
    assert str(trace).endswith(f"{wider}, which gave the result.")
    again = harpynet.trace(one.with_options(**retry), tones(0.5, "the", 0.5), RATE)
    assert again.frames[-1].endings[0].cost == pytest.approx(trace.result.cost)
    assert again.retry_note == ""


def test_the_heading_tells_of_a_retry(harpynet_cli):
    heading = harpynet_cli(
        "trace", ORDER, "--grammar", COFFEE_GRAMMAR, "--beam", 8
    ).stdout.partition("\n\n")[0]
    assert "with Δ = 8, k = 4,000, left no complete path. It was run again with Δ = " in heading


def test_a_winner_that_has_no_row_is_spelled_out():
    one = recognizer(grammar=ROOT / "docs" / "small.jsgf")
    frames = harpynet.trace(one, ORDER, start=0.75, end=1.82, paths=8).frames
    seen = set()
    for frame in frames:
        for path, line in zip(frame.paths, str(frame).splitlines()[2:], strict=True):
            if winner := path.winner:
                row = frame.paths[path.into]
                seen.add(is_row := winner == (row.words, row.state, row.cost))
                words = " ".join(winner.words)
                own = f'"{words}" at {winner.cost:.1f}, in state {path.state} of row '
                assert line.endswith(f"recombined into {'' if is_row else own}{path.into}")
                assert winner.cost <= path.cost
    assert seen == {True, False}


def test_text_from_a_pipe(harpynet_cli):
    run = harpynet_cli("trace", "-", *SMALL, stdin=ORDER.read_bytes())
    assert run.stdout.startswith("Searching with Δ = 200, k = 4,000.")
    assert "\nFrame 1 at 0.76 s: " in run.stdout
    assert run.stdout.endswith("\n\nResult: a large latte\n")


def test_bad_input_leaves_no_page(harpynet_cli, tmp_path):
    run = harpynet_cli("trace", tmp_path / "no.wav", *SMALL, "--html", tmp_path / "a.html")
    assert (run.exit_code, run.stdout, [*tmp_path.iterdir()]) == (1, "", [])
    assert "no.wav" in run.stderr
    assert harpynet_cli("trace", ORDER, "--start", 2, "--end", 1).exit_code == 2


def test_a_page_replaces_the_text(harpynet_cli, tmp_path):
    run = harpynet_cli("trace", ORDER, *SMALL, "--html", tmp_path / "a.html")
    assert run.stdout == "a large latte\n"
    assert "<title>The search of order.wav</title>" in (tmp_path / "a.html").read_text("utf-8")
