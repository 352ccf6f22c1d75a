import pytest
from recordings import DICTATION, DICTATION_TEXT, DIGITS, ROOT

from harpynet import Recognizer


def test_the_list_says_what_is_on_this_machine(harpynet_cli, mock_hub):
    lines = harpynet_cli("models").stdout.splitlines()
    assert lines[::3][:4] == ["granite", "granite-fast", "en-us-hybrid", "en-us"]
    assert lines[2] == lines[5] == "  948 MB, not downloaded yet. Licence: Apache 2.0"
    assert lines[11] == "  37 MB, on this machine. Licence: BSD 2-Clause"
    assert not mock_hub.requests


@pytest.mark.slow
def test_a_copy_of_a_bundled_model_gives_its_results(harpynet_cli, tmp_path):
    assert harpynet_cli("models", "get", "en-us", "-o", tmp_path / "copy").exit_code == 0
    assert Recognizer(tmp_path / "copy").transcribe(DIGITS) == Recognizer().transcribe(DIGITS)
    again = harpynet_cli("models", "get", "en-us", "-o", tmp_path / "copy")
    assert (again.exit_code, "is not empty" in again.stderr) == (2, True)


def test_an_unknown_name_leaves_no_folder(harpynet_cli, tmp_path):
    run = harpynet_cli("models", "get", "en-gb", "-o", tmp_path / "copy")
    assert "`harpynet models` lists" in run.stderr
    assert not (tmp_path / "copy").exists()


@pytest.mark.slow
def test_the_environment_changes_the_default_model_and_the_flag_wins(harpynet_cli, monkeypatch):
    monkeypatch.setenv("HARPYNET_MODEL", str(ROOT / "tests" / "stored" / "model-1"))
    assert harpynet_cli("lexicon", "iu").stdout.split() == ["iu", "i", "u"]
    assert (
        harpynet_cli("transcribe", DICTATION, "--model", "en-us").stdout.strip() == DICTATION_TEXT
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("whisper-tiny", "openai/whisper-tiny"),
        ("whisper", "openai/whisper-tiny"),
        ("Whisper_Small", "openai/whisper-small"),
        ("base.en", "openai/whisper-base.en"),
        ("turbo", "openai/whisper-large-v3-turbo"),
        ("hybrid", "en-us-hybrid"),
        ("en_US", "en-us"),
        ("Granite", "granite"),
        ("granit", "granite"),
        ("granite-speech-5.0", "granite"),
        ("granite_fast", "granite-fast"),
        ("parakeet", "nvidia/parakeet-ctc-0.6b"),
        ("wav2vec2", "facebook/wav2vec2-base-960h"),
    ],
)
def test_a_near_name_gets_the_one_that_was_meant(harpynet_cli, typed, meant):
    run = harpynet_cli("transcribe", DIGITS, "-m", typed)
    assert (run.exit_code, f"did you mean {meant}?" in run.stderr) == (1, True)


@pytest.mark.parametrize("typed", ["--help", "xyzzy"])
def test_the_command_that_only_a_download_runs_is_not_offered(harpynet_cli, typed):
    shown = harpynet_cli("models", typed).output
    assert "get" in shown
    assert "rehearse" not in shown
