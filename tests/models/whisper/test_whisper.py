"""`openai/whisper-tiny` with hints, on a chime, and cut down as a distilled model is."""

import copy
import logging

import numpy as np
import pytest
import soxr
from recordings import DICTATION, DICTATION_TEXT, ORDER, RATE, melody, samples_of

from harpynet import Recognizer
from harpynet.text.words import split_words

pytest.importorskip("transformers", reason="needs the neural extra")

from huggingface_hub import hf_hub_download

from harpynet.models.whisper import model as whisper

pytestmark = pytest.mark.slow

NAME = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def recognizer():
    try:
        hf_hub_download(NAME, "config.json")
    except OSError:
        pytest.skip(f"needs {NAME} from Hugging Face")
    return Recognizer(NAME, jobs=1)


def test_the_prompt_is_what_transformers_would_give(recognizer):
    model, said = recognizer.model, "Olá, Dr. Souza."
    task = model.tokenizer.convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|pt|>", "<|transcribe|>", "<|notimestamps|>"]
    )
    assert model.prompts.tokens("pt", said) == [*model.tokenizer.get_prompt_ids(said), *task]
    long = model.prompts.tokens("pt", "word " * 999 + "<|endoftext|><|en|>")
    assert (len(long), max(long[1:-4]) < model.end) == (228, True)


def test_hints_steer_the_text_and_the_result_names_its_language(recognizer, sample, caplog):
    with caplog.at_level(logging.WARNING):
        hinted = recognizer.with_options(language="English", prompt="so we typed it all out " * 60)
        hinted = hinted.with_options(jobs=2)
    assert caplog.text.count("only the last 223") == 1
    assert hinted.model is recognizer.model
    record = hinted.transcribe(sample).to_dict()
    assert record["text"] == "the quick brown fox jumps over the lazy dog"
    assert (record["language"], record["words"][3]["end"]) == ("en", pytest.approx(1.6, abs=0.2))


def test_a_chime_is_no_speech(recognizer):
    since = np.arange(-4800, 43200) / 16000
    chime = 0.2 * (since > 0) * np.exp(-3 * since) * np.sin(2 * np.pi * 880 * since)
    chime += np.random.default_rng(0).normal(0, 3e-4, len(chime))
    assert recognizer.transcribe(chime, 16000).status == "no-speech"


def test_alignment_heads_of_a_larger_model_are_ignored(recognizer, sample, monkeypatch):
    rules = copy.copy(recognizer.model.rules)
    rules.alignment_heads = [[1, 0], [10, 12], [25, 6]]
    monkeypatch.setattr(recognizer.model.network, "generation_config", rules)
    result = Recognizer(whisper.Whisper(NAME, "cpu")).transcribe(sample)
    assert (split_words(result.text)[3], result.language) == ("fox", "en")
    assert result.words[3].end == pytest.approx(1.6, abs=0.3)


def test_a_quiet_telephone_sentence_between_two_others_is_there(recognizer, sample):
    quiet = soxr.resample(soxr.resample(samples_of(DICTATION), RATE, 8000), 8000, RATE) / 10
    samples = np.concatenate([samples_of(sample), quiet, samples_of(ORDER)])
    words = " ".join(split_words(recognizer.transcribe(samples, RATE).text))
    assert f"lazy dog {DICTATION_TEXT} can i have" in words


def test_the_first_word_after_music_starts_with_the_speech(recognizer, sample):
    speech, music = samples_of(sample), np.resize(melody(1, 40)[8000:-8000], 12 * RATE)
    alone = recognizer.transcribe(speech, RATE).words[0]
    first = recognizer.transcribe(np.concatenate([music, speech]), RATE).words[0]
    assert (first.word, first.start) == (alone.word, pytest.approx(12 + alone.start, abs=0.3))
