import numpy as np
import pytest

from harpynet.models.hybrid.encoder import Encoder
from harpynet.models.units import Units
from harpynet.training.hybrid.examples import Example, as_int16, hybrid_units


@pytest.fixture(scope="session")
def whisper(tmp_path_factory):
    """A tiny Whisper with random weights, and the encoder in its folder."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    sizes = {"attention_heads": 2, "ffn_dim": 48, "layers": 2}
    config = transformers.WhisperConfig(
        d_model=32,
        max_source_positions=512,
        vocab_size=8,
        init_std=0.1,
        **{f"{half}_{name}": n for name, n in sizes.items() for half in ("encoder", "decoder")},
        **{f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")},
    )
    model, folder = transformers.WhisperModel(config).eval(), tmp_path_factory.mktemp("whisper")
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model, Encoder.find(folder)


@pytest.fixture(scope="session")
def units():
    return hybrid_units(Units.context_free(["SIL", "LOW", "HIGH"], "SIL"))


@pytest.fixture(scope="session")
def examples():
    """A language of two sounds, which are bands of noise, with pauses between its words."""
    random, made = np.random.default_rng(0), []
    for index in range(12):
        senones = np.repeat(np.tile([0, 1, 2, 0, 2, 1], 2), random.integers(6, 14, 12))
        spectrum = np.fft.rfft(random.normal(0, 0.2, 320 * len(senones)))
        hertz = np.linspace(0, 8000, len(spectrum))
        bands = [np.fft.irfft(spectrum * (abs(hertz - middle) < 250)) for middle in (700, 2400)]
        samples = np.choose(senones.repeat(320), [0, *bands])
        made.append(Example(str(index), "", as_int16(samples), senones.astype(np.int32)[:, None]))
    return made
