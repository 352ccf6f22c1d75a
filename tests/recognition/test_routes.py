"""Every way from a recording to words gives the same ones."""

import json

import numpy as np
import pytest
import soundfile
from neural_fakes import RATE, tone_pieces, tones
from tiny_granite import end_sentences_at_long_pauses, write_granite

from harpynet import Grammar, Recognizer, trace
from harpynet.audio.recording import read_audio
from harpynet.batch.run import run_batch
from harpynet.corpus.sets import read_set
from harpynet.evaluation.explain.explanation import explain_set
from harpynet.evaluation.tune.trials import Bench
from harpynet.recognition.tasks import Dictation

pytestmark = pytest.mark.slow

WORDS = "we are going to the market this afternoon"
FREE_TEXT = "#JSGF V1.0; grammar g; public <s> = we are <DICTATION> {rest};"


@pytest.fixture(scope="module")
def speech(sample):
    """Twice, with a pause that ends an utterance everywhere."""
    said = read_audio(sample.with_name("dictation.wav"), RATE)
    quiet = np.random.default_rng(0).normal(0, 1e-4, 3 * RATE).astype("f")
    return np.concatenate([said, quiet, said])


def set_of(folder, samples, text):
    soundfile.write(folder / "one.wav", samples, RATE, "FLOAT")
    (folder / "one.txt").write_text(text)
    return read_set(folder)


def texts_by_route(recognizer, utterances):
    path = utterances[0].path
    with recognizer.stream(RATE) as stream:
        for chunk in np.array_split(read_audio(path, RATE), 11):
            stream.feed(chunk)
        streamed = stream.finish()
    bench = Bench(recognizer.parts.pipeline, utterances)
    bench.run(recognizer.parts.transcriber.settings)
    bench.close()
    return {
        "transcribe": recognizer.transcribe(path).text,
        "stream": streamed.text,
        "batch": next(run_batch(recognizer, utterances)).text,
        "explain": explain_set(recognizer, utterances).findings[0].result.text,
        "tune": bench.transcripts[0][1],
        "trace": trace(recognizer, path, paths=1).result.text,
    }


def archived_text(harpynet_cli, utterances, folder, *options):
    harpynet_cli("features", utterances[0].path, "-o", folder / "feats.ark")
    done = harpynet_cli("transcribe", folder / "feats.ark", "-f", "json", *options)
    return json.loads(done.stdout)["text"]


@pytest.mark.parametrize("model", ["en-us", "en-us-hybrid"])
@pytest.mark.parametrize("grammar", [None, WORDS, FREE_TEXT], ids=["n-gram", "phrase", "free text"])
def test_the_bundled_models(model, grammar, speech, tmp_path, harpynet_cli):
    (names := tmp_path / "names.list").write_text("the Market")
    options = {"hotwords": names}
    if grammar:
        options["grammar"] = tmp_path / ("g.jsgf" if grammar == FREE_TEXT else "g.list")
        options["grammar"].write_text(grammar)
    (folder := tmp_path / "set").mkdir()
    utterances = set_of(folder, speech, f"{WORDS} {WORDS}")
    texts = texts_by_route(Recognizer(model, **options), utterances)
    if model == "en-us":
        flags = [f"--{name}={value}" for name, value in options.items()]
        texts["archive"] = archived_text(harpynet_cli, utterances, tmp_path, *flags)
    assert texts == dict.fromkeys(texts, " ".join([WORDS.replace("market", "Market")] * 2))


@pytest.mark.parametrize("grammar", [None, Grammar.from_phrases(["the cat", "sat"])])
def test_a_model_of_word_pieces(grammar, tmp_path):
    utterances = set_of(tmp_path, tones(1, "the cat", 2.5, "sat", 1), "the cat sat")
    (lm := tmp_path / "lm.arpa").write_text(
        "\\data\\\nngram 1=3\n\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 the\n\n\\end\\\n"
    )
    recognizer = Recognizer(tone_pieces(), **({"grammar": grammar} if grammar else {"lm": lm}))
    assert set(texts_by_route(recognizer, utterances).values()) == {"the cat sat"}


def test_a_model_that_writes_capitals(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(Dictation, "accepts", lambda *_: True)  # random weights write only noise
    end_sentences_at_long_pauses(monkeypatch)
    (folder := tmp_path / "set").mkdir()
    recognizer = Recognizer(write_granite(tmp_path / "granite"))
    (text,) = set(texts_by_route(recognizer, set_of(folder, speech, WORDS)).values())
    assert text[0].isupper()
    assert text.endswith(".")


def test_long_free_text_is_cut_alike_in_a_file_and_its_archive(speech, tmp_path, harpynet_cli):
    said = speech[RATE // 4 : (len(speech) - 3 * RATE) // 2 - RATE // 4]
    quiet = np.random.default_rng(1).normal(0, 1e-4, round(1.15 * RATE)).astype("f")
    (grammar := tmp_path / "g.jsgf").write_text(FREE_TEXT)
    (folder := tmp_path / "set").mkdir()
    utterances = set_of(folder, np.concatenate([said, quiet] * 7), WORDS)
    result = Recognizer(grammar=grammar).transcribe(utterances[0].path)
    assert result.utterances[0].duration > 20
    assert archived_text(harpynet_cli, utterances, tmp_path, "--grammar", grammar) == result.text


@pytest.mark.parametrize(
    ("command", "option"),
    [
        *[(command, "--wake") for command in ("explain", "tune", "trace")],
        ("explain", "--numerals"),
        ("tune", "--numerals"),
        ("listen", "--adapt"),
        ("align", "each"),
    ],
)
def test_a_command_does_not_offer_what_it_would_refuse(command, option, harpynet_cli):
    assert option in harpynet_cli("transcribe", "--help").stdout
    assert option.replace("each", "N|each") not in harpynet_cli(command, "--help").stdout
