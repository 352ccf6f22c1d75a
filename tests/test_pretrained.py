"""Real models, beside what transformers itself makes of them. They are downloaded once."""

import json

import numpy as np
import pytest

from harpynet import InputError, OptionError, Recognizer, beam_search, load_model
from harpynet.audio.recording import read_audio
from harpynet.text.words import split_words
from harpynet.transcriber import Hints

torch = pytest.importorskip("torch", reason="needs the neural extra")
transformers = pytest.importorskip("transformers", reason="needs the neural extra")

SENTENCE = "the quick brown fox jumps over the lazy dog"


def reachable(name):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "config.json")
    except OSError:
        pytest.skip(f"needs {name} from Hugging Face")
    return name


@pytest.fixture(scope="module")
def wav2vec2():
    return reachable("facebook/wav2vec2-base-960h")


@pytest.fixture(scope="module")
def whisper():
    return reachable("openai/whisper-tiny")


@pytest.fixture(scope="module")
def listening(whisper, sample):
    model, samples = load_model(whisper), read_audio(sample, 16000)
    features = model.extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    with torch.inference_mode():
        return model, model.encode(samples, Hints()), model.network.model.encoder(features)


def test_ctc_follows_a_grammar_from_the_shell(wav2vec2, sample, harpynet_cli):
    grammar = sample.parents[1] / "lexicons" / "coffee" / "coffee.jsgf"
    order = sample.with_name("order.wav")
    options = "--model", wav2vec2, "--grammar", grammar
    run = harpynet_cli("transcribe", order, sample, *options, "-fjson")
    heard, other = map(json.loads, run.stdout.splitlines())
    assert heard["text"] == "can i have a large latte with soy milk"
    assert "latte" in heard["slots"].values()
    assert other["status"] == "no-match"


def test_neural_models_time_words_as_the_gmm_aligns_them(wav2vec2, whisper, sample):
    expected = [word.end for word in Recognizer().align(sample, SENTENCE).words]
    aligned = Recognizer(wav2vec2).align(sample, SENTENCE)
    written = Recognizer(whisper).transcribe(sample)
    assert split_words(written.text) == SENTENCE.split()
    for result in aligned, written:
        assert [word.end for word in result.words] == pytest.approx(expected, abs=0.2)


def test_the_cache_gives_what_a_whole_forward_pass_does(listening):
    model, encoded, encoding = listening
    prompt = model.tokenizer.convert_tokens_to_ids(
        ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    )
    found = beam_search(encoded, end=model.end, max_length=20, width=4, nbest=4)
    assert len(found) == 4
    for one in found:
        with torch.inference_mode():
            inputs = torch.tensor([[*prompt, *one.tokens]])
            logits = model.network(encoder_outputs=encoding, decoder_input_ids=inputs).logits
        log_probs = logits[0, len(prompt) - 1 :].log_softmax(-1).numpy()
        costs = -log_probs[np.arange(len(log_probs)), [*one.tokens, model.end]]
        assert one.cost == pytest.approx(costs.sum(), abs=1e-3)
        assert encoded.follow(one.tokens)[0] == pytest.approx(costs, abs=1e-3)


def test_a_beam_of_one_is_what_transformers_generates(listening):
    model, encoded, encoding = listening
    theirs = model.network.generate(encoder_outputs=encoding, language="en", task="transcribe")
    (ours,) = beam_search(encoded, end=model.end, max_length=40, width=1)
    assert list(ours.tokens) == [token for token in theirs[0].tolist() if token < model.end]


def test_a_bare_reference_scores_as_the_written_sentence(whisper, listening):
    writer, (_, encoded, _) = Recognizer(whisper).transcriber, listening
    best, reference = writer.search(encoded)[0], writer.force(encoded, SENTENCE.split())
    assert reference.tokens == best.tokens
    assert reference.score == pytest.approx(best.score, abs=1e-4)


def test_bursts_of_noise_are_no_speech_to_whisper(whisper):
    noise = np.random.default_rng(0).normal(0, 0.1, 48000).astype(np.float32)
    noise[np.arange(len(noise)) % 16000 < 10000] *= 0.01
    assert Recognizer(whisper).transcribe(noise, 16000).status == "no-speech"


def test_a_wrong_call_is_refused_in_one_line(whisper, sample, harpynet_cli):
    for arguments in ["--adapt"], ["--device", "abacus"], ["--device", "cuda:99"]:
        run = harpynet_cli("transcribe", sample, "--model", whisper, *arguments)
        assert (run.exit_code, len(run.stderr.splitlines())) == (2, 1)
    with pytest.raises(OptionError, match="no lexicon or network"):
        _ = Recognizer(whisper).network


@pytest.fixture
def small_ctc(tmp_path):
    """The folder of an untrained model of another architecture, with 40 ms frames."""
    vocabulary = {label: index for index, label in enumerate(["a", "b", "|", "[UNK]", "[PAD]"])}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        str(tmp_path / "vocab.json"), unk_token="[UNK]", pad_token="[PAD]"
    )
    config = transformers.HubertConfig(
        vocab_size=5,
        pad_token_id=4,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        conv_dim=[8] * 7,
        conv_stride=[10, 2, 2, 2, 2, 2, 2],
    )
    torch.manual_seed(0)
    for part in (
        tokenizer,
        transformers.Wav2Vec2FeatureExtractor(),
        transformers.HubertForCTC(config),
    ):
        part.save_pretrained(tmp_path)
    return tmp_path


def test_a_folder_gives_its_own_letters_and_frame_rate(small_ctc, sample):
    model = load_model(small_ctc)
    assert (model.alphabet.letters, model.frame_seconds) == (("a", "b"), 0.04)
    result = Recognizer(small_ctc).transcribe(sample)
    assert set(result.text) == set("ab ")
    assert 3 < result.words[-1].end <= result.duration


@pytest.mark.parametrize("fault", ["pickled", "cut short", "no head", "another kind"])
def test_a_folder_that_cannot_be_used_is_named(small_ctc, fault):
    weights = small_ctc / "model.safetensors"
    if fault == "pickled":
        weights.rename(small_ctc / "pytorch_model.bin")
    elif fault == "cut short":
        weights.write_bytes(weights.read_bytes()[:1000])
    elif fault == "no head":
        config = transformers.AutoConfig.from_pretrained(small_ctc)
        transformers.HubertModel(config).save_pretrained(small_ctc)
    else:
        transformers.BertConfig().save_pretrained(small_ctc)
    with pytest.raises(InputError, match=small_ctc.name) as raised:
        load_model(small_ctc)
    assert "\n" not in str(raised.value)
