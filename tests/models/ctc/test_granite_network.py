"""A tiny Granite with random weights, beside what transformers makes of it."""

import importlib
import logging
from types import SimpleNamespace

import numpy as np
import pytest
from tiny_granite import end_sentences_at_long_pauses, write_granite

from harpynet import InputError, OptionError, Recognizer, load_model
from harpynet.audio.recording import read_audio
from harpynet.models.ctc.granite import compiled
from harpynet.models.ctc.granite.checkpoint import Checkpoint
from harpynet.models.ctc.granite.network import GraniteNetwork, features
from harpynet.models.x86 import tiles
from harpynet.recognition.tasks import Dictation
from harpynet.threads import ordered_map

pytestmark = pytest.mark.slow

# Around one frame, odd counts of frames at each rate, a whole window, and several with a part.
LENGTHS = [1280, 1441, 2559, 9000, 1280 * 16, 1280 * 35 + 700]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_granite(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="module")
def speech(sample):
    return np.tile(read_audio(sample, 16000), 2)[4000:]


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("transformers", reason="needs the neural extra")
    return pytest.importorskip("torch", reason="needs the neural extra")


@pytest.fixture(params=["our kernels", "ONNX Runtime"])
def engine(request, monkeypatch):
    if request.param == "ONNX Runtime":
        monkeypatch.setattr(tiles, "INSTRUCTIONS", None)
    elif not tiles.INSTRUCTIONS:
        pytest.skip("our kernels do not suit this processor")


def network_of(folder, **options):
    checkpoint = Checkpoint(folder)
    return GraniteNetwork(checkpoint.shape, str(folder), lambda: checkpoint, **options)


@pytest.mark.parametrize("length", LENGTHS)
def test_the_front_end_is_transformers_own(torch, folder, speech, length, monkeypatch):
    """Other libraries stand in for its two calls to torchaudio, with torchaudio's defaults."""
    from scipy.signal import savgol_filter
    from transformers.audio_utils import mel_filter_bank

    def mel(audio):
        spectra = torch.stft(audio, 512, 160, 400, torch.hann_window(400), return_complex=True)
        filters = mel_filter_bank(257, 80, 0, 8000, 16000, norm=None, mel_scale="htk")
        return torch.tensor(filters.T, dtype=audio.dtype) @ spectra.abs() ** 2

    def deltas(rows, win_length):
        return torch.tensor(savgol_filter(rows.numpy(), win_length, 1, deriv=1, mode="nearest"))

    name = "transformers.models.granite_speech5.feature_extraction_granite_speech5"
    module = importlib.import_module(name)
    stand_in = SimpleNamespace(
        transforms=SimpleNamespace(MelSpectrogram=lambda **_: mel),
        functional=SimpleNamespace(compute_deltas=deltas),
    )
    monkeypatch.setattr(module, "torchaudio", stand_in, raising=False)
    extractor = module.GraniteSpeech5FeatureExtractor()
    theirs = extractor(speech[:length], sampling_rate=16000, device=None)["input_features"][0]
    np.testing.assert_allclose(
        features(speech[:length], Checkpoint(folder).shape), theirs, atol=1e-3
    )


def test_both_halves_of_the_float_graph_are_transformers_own(torch, folder, speech):
    from transformers import AutoModelForCTC

    reference = AutoModelForCTC.from_pretrained(folder, dtype=torch.float32).eval()
    middle = []
    reference.encoder.out.register_forward_hook(lambda _, __, logits: middle.append(logits))
    whole, half = (network_of(folder, exact=True, lower_half=low) for low in (False, True))
    for length in LENGTHS:
        inputs = torch.tensor(features(speech[:length], Checkpoint(folder).shape))[None]
        middle.clear()
        with torch.no_grad():
            logits = reference(input_features=inputs).logits
        for ours, theirs in (whole, logits), (half, middle[0]):
            np.testing.assert_allclose(ours(speech[:length]), theirs[0].softmax(-1), atol=2e-3)


def test_int8_gives_nearly_the_same_probabilities(folder, speech, engine):
    exact, quick = network_of(folder, exact=True), network_of(folder)
    wanted, given = (np.vstack([one(speech[:n]) for n in LENGTHS]) for one in (exact, quick))
    divergences = (wanted * np.log(wanted / given)).sum(axis=1)
    assert 0 < divergences.mean() < 0.02
    assert divergences.max() < 0.1


def test_dividing_an_utterance_among_threads_changes_no_bit(folder, speech, monkeypatch):
    network = network_of(folder)
    alone = network(speech)
    monkeypatch.setattr(compiled, "MOST_FRAMES", 7)
    for jobs in 1, 2, 5:
        np.testing.assert_array_equal(*ordered_map(network, [speech], jobs), alone)


@pytest.mark.parametrize("length", [0, 1, 1279])
def test_less_than_a_frame_is_one_frame(folder, length):
    assert network_of(folder)(np.zeros(length, "f")).sum(axis=1) == pytest.approx([1])


def test_threads_and_streams_change_nothing(folder, speech, monkeypatch):
    monkeypatch.setattr(Dictation, "accepts", lambda *_: True)  # random weights are often unsure
    end_sentences_at_long_pauses(monkeypatch)
    long = np.concatenate([speech, np.zeros(40_000, "f"), 0.5 * speech])
    one, two = (Recognizer(folder, jobs=jobs).transcribe(long, 16000) for jobs in (1, 2))
    assert one == two
    assert len(one.utterances) > 1
    assert one.text[0].isupper()  # a later one may follow an initial, which ends no sentence
    assert all(part.text.endswith(".") for part in one.utterances)
    with Recognizer(folder).stream() as stream:
        for chunk in np.array_split(long, 9):
            stream.feed(chunk)
        assert stream.finish().text == one.text


@pytest.mark.parametrize("fault", ["damaged", "unwritable"])
def test_a_faulty_cache_costs_only_time(
    folder, speech, engine, fault, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("HARPYNET_CACHE", str(cache := tmp_path / "cache"))
    caplog.set_level(logging.INFO, "harpynet")
    first = load_model(folder).network(speech)
    assert caplog.text.count("preparing") == 1
    load_model(folder)
    assert caplog.text.count("preparing") == 1
    if fault == "damaged":
        for path in [*cache.glob("granite-*/graph.onnx"), *cache.glob("granite-*.npz")]:
            path.write_bytes(path.read_bytes()[:-2000] + bytes(2000))
    else:
        monkeypatch.setenv("HARPYNET_CACHE", str(folder / "config.json" / "cache"))
    np.testing.assert_array_equal(load_model(folder).network(speech), first)
    assert caplog.text.count("preparing") == 2


def test_new_weights_in_a_folder_are_noticed(tmp_path, speech):
    first, second = (load_model(write_granite(tmp_path, n)).network(speech) for n in (1, 2))
    assert not np.allclose(first, second, atol=0.01)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:5000], "is not Granite's weights"),
        ("model.safetensors", None, "model.safetensors"),
        ("tokenizer.json", lambda _: b"[]", "is not Granite Speech's"),
        ("tokenizer.json", lambda data: data.replace(b'"<|nospeech|>": 1,', b""), "do not fit"),
        ("config.json", lambda data: data.replace(b'layers": 4', b'layers": 6'), "weights"),
        ("config.json", lambda data: data.replace(b'"head_dim": 16', b'"head_dim": 9'), "not fit"),
        ("config.json", lambda data: data.replace(b'bins": 80', b'bins": 40'), "do not fit"),
    ],
)
def test_a_faulty_folder_is_named(tmp_path, name, change, message):
    path = write_granite(tmp_path) / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_a_device_that_is_not_there_is_refused(folder):
    with pytest.raises(OptionError, match="try cpu or cuda"):
        load_model(folder, "abacus")
