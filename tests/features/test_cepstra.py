import dataclasses
from pathlib import Path

import numpy as np
import pocketsphinx
import pytest
import soundfile

from harpynet.errors import InputError, OptionError
from harpynet.features.cepstra import CepstrumStream, compute_cepstra
from harpynet.features.front_end import FrontEnd, read_feat_params
from harpynet.features.vectors import feature_vectors

EN_US_FOLDER = Path(pocketsphinx.get_model_path("en-us/en-us"))
EN_US = read_feat_params(EN_US_FOLDER / "feat.params")

n = np.arange(16000)
SIGNAL = ((n * n % 2003 - 1001) * (1 + n // 4000) / 32768).astype(np.float32)


def test_check_values_of_en_us():
    cepstra = compute_cepstra(EN_US, SIGNAL).cepstra
    assert cepstra.shape == (99, 13)
    assert cepstra.dtype == np.float32
    expected = [
        [64.346, -29.847, -12.260, 1.547, -7.231],
        [75.185, -29.689, -15.494, -0.459, -8.132],
        [77.982, -26.884, -22.176, -8.050, -9.365],
    ]
    np.testing.assert_allclose(cepstra[[0, 50, 98], :5], expected, atol=1e-3)
    vector = feature_vectors(EN_US, cepstra - cepstra.mean(axis=0))[50]
    expected = [[4.602, -3.722, -6.874], [-0.356, -2.070, 8.058], [-9.817, -30.069, 16.455]]
    np.testing.assert_allclose(vector.reshape(3, 13)[:, :3], expected, atol=1e-3)


def test_log_energies_come_before_noise_removal():
    plain = compute_cepstra(dataclasses.replace(EN_US, remove_noise=False), SIGNAL)
    expected = [75.790, -29.433, -14.698, -0.067, -7.642]
    np.testing.assert_allclose(plain.cepstra[50, :5], expected, atol=1e-3)
    log_energies = compute_cepstra(EN_US, SIGNAL).log_energies
    np.testing.assert_array_equal(log_energies, plain.log_energies)
    assert log_energies[50].sum() / np.sqrt(25) == pytest.approx(75.790, abs=1e-3)


def test_digital_silence():
    cepstra = compute_cepstra(EN_US, np.zeros(4000, np.float32)).cepstra
    np.testing.assert_allclose(cepstra[:, 0], -46.052, atol=1e-3)


def test_the_largest_samples_that_audio_input_allows_stay_finite():
    loudest = np.resize(np.float32([1, 1, -1, -1]), 4000) * 2**32
    assert np.isfinite(compute_cepstra(EN_US, loudest).cepstra).all()


@pytest.mark.parametrize(
    ("length", "frames"), [(0, 0), (1, 1), (409, 1), (410, 2), (569, 2), (570, 3)]
)
def test_frame_count(length, frames):
    result = compute_cepstra(EN_US, SIGNAL[:length])
    assert (result.cepstra.shape, result.log_energies.shape) == ((frames, 13), (frames, 25))


@pytest.mark.parametrize("front_end", [EN_US, FrontEnd(remove_dc=True, window_seconds=0.025)])
def test_chunking_changes_no_bit(front_end, sample):
    samples, _ = soundfile.read(sample, dtype="float32")
    whole = compute_cepstra(front_end, samples)
    stream = CepstrumStream(front_end)  # reused, so that finish() must reset it
    random = np.random.default_rng(0)
    for count in (1, 10, 100, 3000):
        chunks = np.split(samples, np.sort(random.integers(0, len(samples), count)))
        parts = [*map(stream.feed, chunks), stream.finish()]
        for expected, pieces in zip(whole, zip(*parts, strict=True), strict=True):
            np.testing.assert_array_equal(np.concatenate(pieces), expected)


def assert_matches_pocketsphinx(model, sample, folder):
    (folder / "empty.dic").touch()
    (folder / "log").mkdir()
    decoder = pocketsphinx.Decoder(
        hmm=str(model), lm=None, dict=str(folder / "empty.dic"), mfclogdir=str(folder / "log")
    )
    decoder.add_word("a", "AH")
    decoder.set_align_text("a")
    samples, _ = soundfile.read(sample, dtype="int16")
    decoder.start_utt()
    decoder.process_raw(samples.tobytes(), no_search=True, full_utt=True)
    decoder.end_utt()
    del decoder
    (log,) = (folder / "log").iterdir()
    theirs = np.fromfile(log, ">f4", offset=4).reshape(-1, 13)
    ours = compute_cepstra(read_feat_params(model / "feat.params"), samples / 32768).cepstra
    np.testing.assert_allclose(ours, theirs, atol=5e-3)


@pytest.mark.parametrize("name", ["an4_ci_cont", "hub4wsj_sc_8k"])
def test_other_models_against_pocketsphinx(name, shared, sample, tmp_path):
    assert_matches_pocketsphinx(shared / "sphinx-models" / name, sample, tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        (EN_US_FOLDER / "feat.params").read_text(),
        "-transform htk -lifter 7 -unit_area no -nfft 1024 -alpha 0.9",
        "-doublebw yes -lowerf 300 -upperf 6000 -nfilt 24 -frate 80",
        "-samprate 8000 -upperf 3500 -nfilt 15 -remove_noise yes -remove_dc yes -round_filters no",
    ],
    ids=["en-us", "htk", "doublebw", "8k"],
)
def test_settings_against_pocketsphinx(settings, sample, tmp_path):
    model = tmp_path / "model"
    model.mkdir()
    for file in EN_US_FOLDER.iterdir():
        (model / file.name).write_bytes(file.read_bytes())
    if "-svspec" not in settings:
        settings += " -svspec 0-12/13-25/26-38 -cmn batch"
    (model / "feat.params").write_text(settings + "\n")
    assert_matches_pocketsphinx(model, sample, tmp_path)


def test_refusals():
    with pytest.raises(InputError, match="mono"):
        compute_cepstra(EN_US, np.zeros((100, 2)))
    with pytest.raises(OptionError, match="fewer filters"):
        CepstrumStream(FrontEnd(n_filters=200))
