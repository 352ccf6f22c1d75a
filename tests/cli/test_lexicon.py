import gzip

import pytest

from harpynet import load_model
from harpynet.cli.shared import options


def test_known_words_and_numbers_from_the_bundled_lexicon(harpynet_cli):
    result = harpynet_cli("lexicon", "--", "Tomato", "-5", "b12")
    assert result.exit_code == 0
    assert result.stdout.splitlines() == [
        "tomato T AH M EY T OW",
        "tomato(2) T AH M AA T OW",
        "-5 M AY N AH S F AY V",
        "-5(2) N EH G AH T IH V F AY V",
        "b12 B IY T W EH L V",
    ]


@pytest.fixture
def small_stock(tmp_path, monkeypatch):
    (tmp_path / "bundled.dict").write_text("bat B AE T\ntab T AE B\n")
    monkeypatch.setattr(options, "bundled_lexicon_path", lambda: tmp_path / "bundled.dict")


def test_guesses_are_marked_and_can_be_passed_back(harpynet_cli, small_stock, tmp_path):
    first = harpynet_cli("lexicon", "batab", "bat tab")
    assert first.stdout == "batab B AE T AE B  # guessed\nbat tab\tB AE T T AE B\n"
    (tmp_path / "mine.dict").write_text(first.stdout)
    second = harpynet_cli("lexicon", "batab", "bat tab", "--lexicon", tmp_path / "mine.dict")
    assert second.stdout == first.stdout.replace("  # guessed", "")


def test_a_word_that_cannot_be_said_does_not_stop_the_others(harpynet_cli, small_stock):
    result = harpynet_cli("lexicon", "да", "bat")
    assert (result.exit_code, result.stdout) == (1, "bat B AE T\n")
    assert "cannot tell how to say 'да'" in result.stderr


def test_the_phones_are_those_of_the_bundled_model():
    assert tuple(options.BUNDLED_PHONES.split()) == load_model("en-us").units.phones


def test_every_command_takes_a_gzipped_kaldi_lexicon(harpynet_cli, tmp_path):
    lexicon, grammar = tmp_path / "lexicon.txt.gz", tmp_path / "phrases.txt"
    lexicon.write_bytes(gzip.compress(b"!SIL SIL\n<UNK> SPN\n<NOISE> NSN\nzorb Z AO1 R B\n"))
    grammar.write_text("call zorb")
    shown = harpynet_cli("lexicon", "!SIL", "<unk>", "zorb", "--lexicon", lexicon)
    assert shown.stdout == "!sil SIL\n<unk> +SPN+\nzorb Z AO R B\n"
    network = tmp_path / "phrases.net"
    for command in ("grammar", "check", grammar), ("compile", "--grammar", grammar, "-o", network):
        run = harpynet_cli(*command, "--lexicon", lexicon)
        assert run.exit_code == 0 and "warning" not in run.stderr


def test_a_missing_lexicon_is_named(harpynet_cli, small_stock, tmp_path):
    result = harpynet_cli("lexicon", "bat", "--lexicon", tmp_path / "absent.dict")
    assert result.exit_code == 1
    assert "absent.dict: no such file" in result.stderr


def test_a_model_without_a_lexicon_uses_the_bundled_one(harpynet_cli, shared):
    model = shared / "sphinx-models" / "an4_ci_cont"
    result = harpynet_cli("lexicon", "--model", model, "seven")
    assert result.stdout == "seven S EH V AH N\n"
