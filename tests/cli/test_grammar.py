import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "lexicons"
COFFEE = EXAMPLES / "coffee" / "coffee.jsgf"


@pytest.fixture
def phrases(tmp_path):
    def write(text):
        (tmp_path / "phrases.txt").write_text(text, encoding="utf-8")
        return tmp_path / "phrases.txt"

    return write


def test_accepts_prints_the_slots(harpynet_cli):
    result = harpynet_cli("grammar", "accepts", COFFEE, "Can I have a tall latte with soy milk?")
    assert result.exit_code == 0
    assert result.stdout == 'accepted: {"size": "small", "drink": "latte", "milk": "soy"}\n'


def test_accepts_says_where_the_text_leaves(harpynet_cli):
    result = harpynet_cli("grammar", "accepts", COFFEE, "a flat tyre")
    assert result.exit_code == 1
    assert result.stdout == 'not accepted: after "a flat", expected "white", but found "tyre"\n'


@pytest.mark.slow
def test_accepts_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "harpynet", "grammar", "accepts"]
    run = subprocess.run([*command, COFFEE, "a latte"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "lark" in imported and not imported & {"numpy", "numba", "rich", "scipy"}


def test_check_reports_size_and_sound_alikes(harpynet_cli, phrases):
    result = harpynet_cli("grammar", "check", phrases("turn right\nturn write\nstop"))
    assert result.exit_code == 0
    assert "words: 4, states: 3, arcs: 4, sentences: 3\n" in result.stdout
    assert 'the same phones: "turn right" and "turn write"' in result.stdout


def test_check_reports_two_invented_names_at_once(harpynet_cli, phrases):
    result = harpynet_cli("grammar", "check", phrases("call Zorblat\ncall Frimbly"))
    assert result.exit_code == 0
    assert "guessed words: 2\n  frimbly: F R " in result.stdout
    assert "\n  zorblat: Z " in result.stdout


def test_check_hears_capitals_spelled_out(harpynet_cli, phrases):
    result = harpynet_cli("grammar", "check", phrases("call IT\ncall eye tea"))
    assert "also spelled out: it\n" in result.stdout
    assert 'the same phones: "call eye tea" and "call it"' in result.stdout


def test_check_fails_on_a_word_that_cannot_be_said(harpynet_cli, phrases):
    result = harpynet_cli("grammar", "check", phrases("call 北京"))
    assert result.exit_code == 1 and "cannot tell how to say '北京'" in result.stderr


def test_an_error_is_one_line(harpynet_cli, phrases):
    result = harpynet_cli("grammar", "check", phrases("#JSGF V1.0;\ngrammar g;\npublic <a> = <b>;"))
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "phrases.txt:3: in rule <a>: <b> is not defined" in result.stderr


def test_samples_repeat_with_a_seed(harpynet_cli):
    first, second = (harpynet_cli("grammar", "sample", COFFEE, "-n", 3, "--seed", 1) for _ in "12")
    assert first.stdout == second.stdout and len(set(first.stdout.splitlines())) == 3


def test_draw(harpynet_cli, phrases):
    assert '0 -> 1 [label="no\\nyes"]' in harpynet_cli("grammar", "draw", phrases("yes\nno")).stdout
