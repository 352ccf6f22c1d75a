import json
import re
import shutil
import subprocess
import sys

import pytest
from recordings import (
    COFFEE_GRAMMAR,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    hiss,
    samples_of,
)

from harpynet.cli.main import COMMANDS

COFFEE = ("--grammar", COFFEE_GRAMMAR)


def records(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.fixture
def data_set(tmp_path):
    shutil.copy(DIGITS, tmp_path)
    (tmp_path / "wav.scp").write_text("a digits.wav\nb digits.wav\n")
    (tmp_path / "text").write_text(f"a {DIGITS_TEXT.upper()}\nb four two six one nine\n")
    return tmp_path


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(harpynet_cli, name):
    assert f"harpynet {name}" in harpynet_cli(name, "--help").stdout


@pytest.mark.slow
def test_one_file_prints_its_words_and_several_print_ids(harpynet_cli):
    assert harpynet_cli("transcribe", ORDER, *COFFEE).stdout == f"{ORDER_TEXT}\n"
    piped = harpynet_cli("transcribe", "-", *COFFEE, stdin=ORDER.read_bytes())
    assert piped.stdout == f"{ORDER_TEXT}\n"
    both = harpynet_cli("transcribe", ORDER, DIGITS, *COFFEE)
    assert both.stdout.splitlines()[0] == f"order: {ORDER_TEXT}"
    assert "digits.wav: the speech does not match the grammar" in both.stderr
    assert both.exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 3])
def test_a_file_gives_the_same_result_wherever_it_comes(harpynet_cli, sample, jobs):
    run = harpynet_cli("transcribe", sample, ORDER, sample, "-f", "json", "-j", jobs)
    first, _, third = records(run.stdout)
    assert first.pop("id") != third.pop("id")
    assert first == third


@pytest.mark.slow
def test_bad_files_are_named_and_the_rest_are_written(harpynet_cli, tmp_path):
    for index in range(9):
        shutil.copy(ORDER, tmp_path / f"{index} é.wav")
    (tmp_path / "4 bad.wav").write_text("not audio")
    run = harpynet_cli("transcribe", tmp_path, tmp_path / "missing.wav", *COFFEE)
    assert (run.exit_code, run.stdout.count(ORDER_TEXT)) == (1, 9)
    bad, missing = [line for line in run.stderr.splitlines() if "error" in line]
    assert "4 bad.wav" in bad
    assert "missing.wav" in missing


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--beam", "-1"], 2),
        ([*COFFEE, "--lm", "x"], 2),
        (["--grammar", "x"], 1),
        (["--lm", "x"], 1),
    ],
)
def test_wrong_calls_and_bad_inputs_get_one_line(harpynet_cli, arguments, status):
    run = harpynet_cli("transcribe", ORDER, *arguments)
    assert (run.exit_code, run.stdout, len(run.stderr.splitlines())) == (status, "", 1)


def test_evaluate(harpynet_cli, data_set):
    saved = data_set / "hyp"
    run = harpynet_cli(
        "evaluate", data_set, "--grammar", DIGITS_GRAMMAR, "--json", "--save-hyp", saved
    )
    report = json.loads(run.stdout)
    assert (report["wer"], report["words"], report["substitutions"]) == (0.1, 10, 1)
    assert report["audio_seconds"] == pytest.approx(2 * len(samples_of(DIGITS)) / 16000)
    assert saved.read_text() == f"a {DIGITS_TEXT}\nb {DIGITS_TEXT}\n"


@pytest.mark.slow
def test_a_compiled_network_keeps_its_slots(harpynet_cli, tmp_path):
    assert "words" in harpynet_cli("compile", *COFFEE, "-o", tmp_path / "net").stdout
    direct = harpynet_cli("transcribe", ORDER, *COFFEE, "-f", "json").stdout
    assert json.loads(direct)["slots"]
    assert (
        harpynet_cli("transcribe", ORDER, "--network", tmp_path / "net", "-f", "json").stdout
        == direct
    )


def test_a_network_for_another_model_is_refused(harpynet_cli, tmp_path, shared):
    harpynet_cli("compile", *COFFEE, "-o", tmp_path / "net")
    model = shared / "sphinx-models" / "hub4wsj_sc_8k"
    run = harpynet_cli("transcribe", ORDER, "--network", tmp_path / "net", "--model", model)
    assert (run.exit_code, "another model" in run.stderr) == (1, True)


@pytest.mark.slow
def test_align_a_file_and_a_set(harpynet_cli, data_set):
    (data_set / "said.txt").write_text("Four, two, seven,\r\none, nine.", encoding="utf-8-sig")
    lines = harpynet_cli("align", DIGITS, data_set / "said.txt").stdout.splitlines()
    assert [line.split()[4] for line in lines] == DIGITS_TEXT.split()
    assert harpynet_cli("align", data_set, "-f", "textgrid", "-o", data_set / "out").exit_code == 0
    assert '"IH"' in (data_set / "out" / "b.TextGrid").read_text()


@pytest.mark.slow
def test_the_best_path_of_the_exported_lattice_is_the_result(harpynet_cli, tmp_path):
    result = json.loads(
        harpynet_cli("transcribe", ORDER, "--lattices", tmp_path, "-f", "json").stdout
    )
    lines = (tmp_path / "order.slf").read_text().splitlines()
    fields = [dict(re.findall(r"(\w+)=(\S+)", line)) for line in lines]
    header, best = fields[2] | fields[3], {"0": (0.0, [])}
    links = [link for link in fields if "J" in link]
    assert len(links) == int(header["L"]) > 2 * len(result["words"])
    for link in links:
        score, words = best[link["S"]]
        score += float(link["a"]) + float(header["lmscale"]) * float(link["l"])
        if link["W"] != "!NULL":
            score, words = score + float(header["wdpenalty"]), [*words, link["W"]]
        best[link["E"]] = max((score, words), best.get(link["E"], (score, words)))
    score, words = best[str(int(header["N"]) - 1)]
    assert (" ".join(words), -score) == (result["text"], pytest.approx(result["cost"], abs=0.05))


@pytest.mark.slow
def test_listen_prints_each_command_of_raw_samples():
    pcm = b"".join((32767 * x).astype("<i2").tobytes() for x in [samples_of(ORDER), hiss(2)] * 2)
    command = [sys.executable, "-m", "harpynet", "listen", *COFFEE, "-f", "json", "--partial"]
    lines = records(subprocess.check_output(command, input=pcm).decode())
    assert [line["text"] for line in lines if "text" in line] == [ORDER_TEXT] * 2
    assert {"partial": "can i have a large latte"} in lines


def test_the_phone_network_is_drawn(harpynet_cli):
    assert '"V : five' in harpynet_cli("grammar", "draw", DIGITS_GRAMMAR, "--phones").stdout
