"""Real models, beside what transformers itself makes of them. They are downloaded once."""

import json
import logging
import shutil

import numpy as np
import pytest

from harpynet import InputError, OptionError, Recognizer, beam_search, load_model
from harpynet.audio.recording import read_audio
from harpynet.models.transcriber import Hints
from harpynet.models.transfer import UnreachableError
from harpynet.text.words import split_words

pytestmark = pytest.mark.slow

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
    writer, (_, encoded, _) = Recognizer(whisper).parts.transcriber, listening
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
    assert {" "} < set(result.text) <= set("ab ")  # random weights may favour one letter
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


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def shard(folder, name):
    """Moves the weights to a file that an index lists."""
    (folder / "model.safetensors").rename(folder / name.rpartition("/")[2])
    index = {"metadata": {}, "weight_map": {"lm_head.weight": name}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


@pytest.fixture
def read():
    from harpynet.models.huggingface import is_whisper, read_parts

    return lambda name="maker/toy": read_parts(str(name), is_whisper(str(name)), "cpu")


@pytest.mark.parametrize("sharded", [False, True])
def test_a_model_is_downloaded_once_with_a_word_of_it(small_ctc, mock_hub, read, sharded, caplog):
    caplog.set_level(logging.INFO, "harpynet")
    if sharded:
        shard(small_ctc, "part-1.safetensors")
    mock_hub.offer(small_ctc)
    needed = sorted(mock_hub.files)
    mock_hub.files |= {"pytorch_model.bin": b"a pickle", "modeling.py": b"code"}
    read()
    assert sorted(mock_hub.downloads) == needed
    mock_hub.requests.clear()
    read()
    assert not mock_hub.requests
    (said,) = (record.message for record in caplog.records if record.name.startswith("harpynet"))
    assert said.startswith("downloading maker/toy (")


def test_a_model_that_transformers_cached_needs_no_request(small_ctc, mock_hub, read):
    from huggingface_hub import hf_hub_download

    mock_hub.offer(small_ctc)
    for name in mock_hub.files:
        hf_hub_download("maker/toy", name)
    mock_hub.requests.clear()
    read()
    assert not mock_hub.requests


def test_any_damaged_or_missing_file_is_fetched_again(small_ctc, mock_hub, read):
    mock_hub.offer(small_ctc)
    read()
    for path in [*mock_hub.cache.glob("*/snapshots/*/*")]:
        path.write_bytes(path.read_bytes()[:-1] + b"?")
        mock_hub.requests.clear()
        read()
        assert mock_hub.downloads == [path.name]
    shutil.rmtree(path.parent)
    read()


def test_a_download_that_was_cut_short_is_finished(small_ctc, mock_hub, read):
    mock_hub.offer(small_ctc)
    for n_arriving in range(len(mock_hub.files)):
        shutil.rmtree(mock_hub.cache, ignore_errors=True)
        mock_hub.get_faults = [None] * n_arriving + [503]
        with pytest.raises(UnreachableError, match="503"):
            read()
        read()
        assert {path.name for path in mock_hub.cache.glob("*/snapshots/*/*")} == {*mock_hub.files}


@pytest.mark.parametrize("on_the_hub", [False, True])
@pytest.mark.parametrize(
    ("route", "message"),
    [
        ("only a pickle", "no safetensors weights"),
        ("part.bin", "'part.bin', which is no safetensors file"),
        ("part.SAFETENSORS", "no safetensors file"),
        ("../part.safetensors", "outside its folder"),
        ("named in the config", "'adapter_model.bin', which is no safetensors file"),
        ("an index named in the config", "'part.bin', which is no safetensors file"),
        ("a quantiser", "is quantised"),
        ("an adapter", "PEFT adapter"),
    ],
)
def test_every_route_to_a_pickle_or_to_code_is_refused(
    small_ctc, mock_hub, read, route, message, on_the_hub, monkeypatch
):
    if route == "only a pickle":
        (small_ctc / "model.safetensors").rename(small_ctc / "pytorch_model.bin")
    elif route == "named in the config":
        shutil.copy(small_ctc / "model.safetensors", small_ctc / "adapter_model.bin")
        edit_config(small_ctc, transformers_weights="adapter_model.bin")
    elif route == "an index named in the config":
        shard(small_ctc, "part.bin")
        (small_ctc / "model.safetensors.index.json").rename(small_ctc / "a.safetensors.index.json")
        edit_config(small_ctc, transformers_weights="a.safetensors.index.json")
    elif route == "a quantiser":
        edit_config(small_ctc, quantization_config={"quant_method": "mxfp4"})
    elif route == "an adapter":
        (small_ctc / "adapter_config.json").write_text("{}")
        monkeypatch.setattr("transformers.utils.is_peft_available", lambda: True)
    else:
        shard(small_ctc, route)
    mock_hub.offer(small_ctc)
    monkeypatch.setattr(transformers.AutoModelForCTC, "from_pretrained", pytest.fail)
    with pytest.raises(InputError, match=message):
        read("maker/toy" if on_the_hub else small_ctc)
    assert not any(name.endswith(".bin") for _, name in mock_hub.requests)


@pytest.mark.parametrize(
    "changes",
    [
        {"attn_implementation": "kernels-community/toy"},
        {"attn_implementation": "flash_attention_2"},
        {"experts_implementation": "kernels-community/toy"},
        {"auto_map": {"AutoConfig": "maker/code--a.B", "AutoModelForCTC": "maker/code--a.C"}},
    ],
)
def test_code_that_a_config_names_is_not_fetched(small_ctc, mock_hub, read, changes):
    edit_config(small_ctc, **changes)
    network, _, _ = read(small_ctc)
    assert type(network) is transformers.HubertForCTC
    assert network.config._attn_implementation == "sdpa" and not mock_hub.requests
