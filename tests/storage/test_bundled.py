import importlib.util
import lzma

import pytest
from recordings import DICTATION, DICTATION_TEXT, DIGITS, DIGITS_GRAMMAR

from harpynet import Recognizer
from harpynet.errors import InputError
from harpynet.storage.bundled import (
    LEXICON_COPY,
    bundled_lexicon_path,
    bundled_model_folder,
    bundled_ngram_path,
)


def uninstall(monkeypatch, data_folder):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if name == "pocketsphinx" else find_spec(name, *rest),
    )
    monkeypatch.setattr("platformdirs.user_data_dir", lambda name: str(data_folder))


def test_the_bundled_files_are_found():
    assert (bundled_model_folder() / "mdef").is_file()
    assert bundled_lexicon_path().read_text().startswith("'bout B AW T\n")
    assert bundled_ngram_path().read_bytes().startswith(b"Trie Language Model")


def test_the_copy_of_the_lexicon_is_the_wheels():
    copy = lzma.decompress(LEXICON_COPY.read_bytes()).decode()
    assert copy.splitlines() == bundled_lexicon_path().read_text().splitlines()


def test_the_data_is_found_where_the_message_says_to_put_it(monkeypatch, tmp_path):
    installed = bundled_model_folder()
    uninstall(monkeypatch, tmp_path)
    with pytest.raises(InputError, match=r"the model en-us .* run: pip install") as refusal:
        Recognizer("en-us")
    target = tmp_path.joinpath(str(refusal.value).split('"')[1])
    target.mkdir()
    (target / "pocketsphinx").symlink_to(installed.parents[2])
    assert bundled_model_folder().samefile(installed)


@pytest.mark.slow
def test_without_the_wheel_the_hybrid_follows_commands_alike_and_dictates(
    monkeypatch, tmp_path, caplog
):
    def command():
        return Recognizer("en-us-hybrid", grammar=DIGITS_GRAMMAR).transcribe(DIGITS).to_dict()

    usual = command()
    uninstall(monkeypatch, tmp_path)
    assert command() == usual and "pocketsphinx" not in caplog.text
    assert Recognizer("en-us-hybrid", language="en").transcribe(DICTATION).text == DICTATION_TEXT
    assert "makes more errors; to get it, run: pip install" in caplog.text
