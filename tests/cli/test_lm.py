import json
import subprocess
import sys

import pytest


@pytest.fixture
def notes(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("Call Zorblatt today. Call the office!\nEmail Zorblatt the report.\n")
    return path


def test_build_then_measure(harpynet_cli, notes, tmp_path):
    built = harpynet_cli("lm", "build", notes, "--order", 2, "-o", tmp_path / "my.arpa.gz")
    assert (built.exit_code, built.stdout) == (0, "")
    assert "10 1-grams, 12 2-grams" in built.stderr

    (tmp_path / "test.txt").write_text("call Quux\n")
    arguments = ["lm", "perplexity", tmp_path / "my.arpa.gz", tmp_path / "test.txt"]
    result = json.loads(harpynet_cli(*arguments, "--json").stdout)
    assert (result["words"], result["scored"], result["unknown_words"]) == (2, 2, {"quux": 1})
    text = harpynet_cli(*arguments).stdout
    assert f"perplexity  {result['perplexity']:.2f}" in text
    assert "1 (50.0%)" in text and "quux" in text


def test_mixing_adds_words_and_the_weight_favours_them(harpynet_cli, notes, tmp_path):
    general, base, mixed = tmp_path / "general.txt", tmp_path / "base.lm", tmp_path / "mixed.lm"
    general.write_text("the weather is fine\ncall me later\n")
    harpynet_cli("lm", "build", general, "-o", base)
    results = []
    for weight in ([], ["--weight", 0.6]):
        harpynet_cli("lm", "build", notes, "--mix", base, *weight, "-o", mixed)
        results.append(json.loads(harpynet_cli("lm", "perplexity", mixed, notes, "--json").stdout))
    assert results[1]["perplexity"] < results[0]["perplexity"]
    both = harpynet_cli("lm", "perplexity", mixed, notes, general, "--json")
    assert json.loads(both.stdout)["unknown"] == 0


@pytest.mark.slow
def test_the_bundled_model_has_a_name(harpynet_cli, notes):
    result = json.loads(harpynet_cli("lm", "perplexity", "en-us", notes, "--json").stdout)
    assert result["unknown_words"] == {"zorblatt": 2}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("build missing.txt -o my.arpa", 1, "missing.txt: no such file"),
        ("build notes.txt -o nowhere/my.arpa", 1, "cannot be written"),
        ("build notes.txt --mix missing.lm -o my.arpa", 1, "missing.lm: no such file"),
        ("build notes.txt --weight 0.5 -o my.arpa", 2, "add --mix"),
        ("build notes.txt --mix en-us --weight 1 -o my.arpa", 2, "--weight"),
        ("build notes.txt -o my.lm.bin", 2, "written as ARPA"),
        ("build notes.txt -o ./notes.txt", 2, "is an input"),
        ("perplexity notes.txt notes.txt", 1, "is not an ARPA"),
        ("perplexity . notes.txt", 1, "cannot be read"),
    ],
)
def test_errors(harpynet_cli, notes, monkeypatch, arguments, status, message):
    monkeypatch.chdir(notes.parent)
    result = harpynet_cli("lm", *arguments.split())
    assert result.exit_code == status
    assert message in result.stderr
    assert list(notes.parent.iterdir()) == [notes]


def test_the_command_imports_nothing_slow():
    code = "import sys, harpynet.cli.lm; print({'numba', 'scipy', 'librosa'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
