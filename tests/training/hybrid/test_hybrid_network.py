"""Holds the ONNX graph to the torch network, and that to transformers' Whisper."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from harpynet.models.hybrid.encoder import read_encoder
from harpynet.models.hybrid.log_mel import (
    count_frames,
    log_mel,
    with_margins,
)
from harpynet.models.hybrid.model import HISTORY, OVERLAP, HybridScorer
from harpynet.models.hybrid.sessions import (
    Sessions,
    build_graphs,
)
from harpynet.training.hybrid.batches import (
    NO_WARP,
    LogMel,
)
from harpynet.training.hybrid.network import Network, with_new_head

pytestmark = pytest.mark.slow

PRIORS = np.log(np.full(3, 1 / 3, np.float32))


def noise(n_frames):
    swell = 1.1 + np.sin(np.arange(n_frames * 320) / 900)
    return (np.random.default_rng(0).normal(0, 0.05, len(swell)) * swell).astype(np.float32)


def mels_of(samples, start=0, end=None, n_bands=80):
    return log_mel(with_margins(samples, start, end or count_frames(len(samples))), n_bands)


@pytest.fixture(scope="module")
def network(whisper, units):
    weights = with_new_head(read_encoder(whisper[1].fetch()), PRIORS, 0)
    network = Network(weights, 2, units).eval().requires_grad_(False)
    network.by_phone.normal_(0, 0.3, generator=torch.Generator().manual_seed(0))
    return network


def torch_costs(network, mels, chunk=0):
    return -network(torch.tensor(mels)[None], chunk)[0, :, :3].numpy()


def scorer_of(network, quantise=False):
    sessions = Sessions(build_graphs(network.weights(), 2, quantise))
    return HybridScorer(sessions, PRIORS, np.arange(3, dtype=np.int32), prior_scale=0)


def live_costs(scorer, samples, chunk):
    live = scorer.start(chunk)
    return np.concatenate([live.feed(samples), live.finish()])


@pytest.mark.parametrize("n_bands", [80, 128])
def test_log_mel_is_whispers(n_bands):
    samples, extractor = noise(50), transformers.WhisperFeatureExtractor(n_bands)
    theirs = extractor(samples, sampling_rate=16_000).input_features[0].T
    # Ours start a step earlier, and Whisper mirrors the audio at its start.
    assert np.allclose(mels_of(samples, n_bands=n_bands)[3:101], theirs[2:100], atol=1e-3)


def test_torchs_log_mel_is_the_same():
    samples, ones = noise(50), torch.ones(1, dtype=torch.long)
    mels = LogMel(80, torch.device("cpu"))(torch.tensor(samples)[None], 50, ones, NO_WARP * ones)
    assert np.allclose(mels[0], mels_of(samples), atol=1e-3)


def test_the_encoder_is_whispers(whisper, network):
    mels = torch.tensor(mels_of(noise(512)))[None]
    mels[:, :2] = mels[:, -1:] = 0  # where Whisper pads
    # It pads between its convolutions too.
    padded = torch.tensor(0)
    handle = network.conv1.register_forward_hook(lambda *call: call[2].index_fill(2, padded, 0))
    with handle, torch.no_grad():
        theirs = whisper[0].encoder(mels[:, 2:-1].mT).last_hidden_state
        assert np.allclose(network.encode(mels), theirs, atol=1e-4)


@pytest.mark.parametrize("n_frames", [32, 70, 512])
def test_the_graph_is_the_network(network, n_frames):
    samples = noise(n_frames)[:-7]
    expected = torch_costs(network, mels_of(samples))
    assert np.allclose(scorer_of(network).costs(samples), expected, atol=1e-4)


@pytest.mark.parametrize("chunk", [16, 32])
def test_the_graph_with_its_cache_is_the_network_with_its_mask(network, chunk):
    samples = noise(300)[:-7]
    expected = torch_costs(network, mels_of(samples), chunk)
    assert np.allclose(live_costs(scorer_of(network), samples, chunk), expected, atol=1e-4)


def test_past_the_last_position_live_audio_starts_again_from_its_history(network):
    samples, first = noise(600), 512 - HISTORY
    expected = torch_costs(network, mels_of(samples, first), 16)[HISTORY:]
    assert np.allclose(live_costs(scorer_of(network), samples, 16)[512:], expected, atol=1e-4)


def test_a_long_utterance_is_scored_in_blocks_that_overlap(network):
    samples = noise(600)
    first = torch_costs(network, mels_of(samples, 0, 300 + OVERLAP))[:300]
    second = torch_costs(network, mels_of(samples, 300 - OVERLAP))[OVERLAP:]
    assert np.allclose(scorer_of(network).costs(samples), np.vstack([first, second]), atol=1e-4)


def test_int8_stays_close(network):
    samples = noise(200)
    expected = torch_costs(network, mels_of(samples))
    errors = scorer_of(network, quantise=True).costs(samples) - expected
    assert 0 < np.abs(errors).mean() < 0.1 * expected.std(axis=0).mean()


def test_a_very_short_utterance_is_scored_amid_silence(network):
    samples, scorer = noise(4), scorer_of(network)
    expected = torch_costs(network, mels_of(np.pad(samples, 14 * 320)))[14:18]
    assert np.allclose(scorer.costs(samples), expected, atol=1e-4)
