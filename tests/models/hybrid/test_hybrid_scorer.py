import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harpynet.errors import InputError, OptionError
from harpynet.models.hybrid.folder import read_hybrid
from harpynet.models.hybrid.model import HybridScorer
from harpynet.models.hybrid.sessions import Sessions

N_SENONES = 9


@pytest.fixture
def scorer_of(folder):
    hybrid = read_hybrid(folder)
    sessions = Sessions.load(hybrid)

    def make(columns=range(N_SENONES), **options):
        return HybridScorer(sessions, hybrid.log_priors, np.array(columns, np.int32), **options)

    return make


def live(scorer, pieces, chunk):
    stream = scorer.start(chunk)
    return np.concatenate([*map(stream.feed, pieces), stream.finish()])


@pytest.mark.slow
@pytest.mark.parametrize("n_samples", [0, 1, 320, 321, 5120, 5480, 10_601, 128_001, 560_000])
def test_every_frame_gets_posteriors_that_sum_to_one(scorer_of, noise, n_samples):
    scorer, samples = scorer_of(prior_scale=0), noise(n_samples)
    for costs in scorer.costs(samples), live(scorer, [samples], 16):
        assert costs.shape == (-(-n_samples // 320), N_SENONES) and costs.dtype == np.float32
        assert np.allclose(np.exp(-costs).sum(axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("long_run", [1, 64])
def test_costs_follow_the_columns_and_the_priors(scorer_of, folder, noise, long_run, monkeypatch):
    monkeypatch.setattr("harpynet.models.hybrid.model._LONG_RUN", long_run)
    samples, priors = noise(9000), read_hybrid(folder).log_priors
    plain = scorer_of(prior_scale=0).costs(samples)
    costs = scorer_of([7, 2, 3, 4], prior_scale=0.5).costs(samples)
    assert np.allclose(costs, (plain + 0.5 * priors)[:, [7, 2, 3, 4]], atol=1e-5)


def test_blocks_of_costs_are_the_whole(scorer_of, noise):
    scorer, samples = scorer_of(), noise(300_000)
    blocks = [*map(scorer.costs_of, scorer.bottlenecks(samples))]
    assert np.array_equal(np.concatenate(blocks), scorer.costs(samples))


@pytest.mark.parametrize("chunk", [16, 32])
def test_live_costs_do_not_depend_on_how_audio_is_fed(scorer_of, noise, chunk):
    scorer, samples = scorer_of(), noise(330_000)  # well past the encoder's last position
    cuts = np.sort(np.random.default_rng(chunk).integers(0, len(samples), 200))
    pieces = np.split(samples, [0, 1, *cuts, cuts[-1]])
    assert np.array_equal(live(scorer, pieces, chunk), live(scorer, [samples], chunk))


def test_a_chunk_is_given_once_its_margin_has_come(scorer_of, noise):
    stream = scorer_of().start(16)
    assert len(stream.feed(noise(16 * 320 + 359))) == 0
    assert len(stream.feed(noise(1))) == 16


def test_a_finished_live_scorer_starts_afresh(scorer_of, noise):
    stream, samples = scorer_of().start(), noise(30_000)
    first, second = (np.concatenate([stream.feed(samples), stream.finish()]) for _ in range(2))
    assert np.array_equal(first, second)


def test_threads_share_a_scorer(scorer_of, noise):
    scorer, utterances = scorer_of(), [noise(n) for n in range(20_000, 60_000, 5000)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(scorer.costs, utterances))
    assert all(map(np.array_equal, together, map(scorer.costs, utterances)))


def test_digital_silence_has_finite_costs(scorer_of):
    assert np.isfinite(scorer_of().costs(np.zeros(8000, np.float32))).all()


def test_bad_arguments_are_refused(scorer_of):
    with pytest.raises(InputError, match="finite"):
        scorer_of().costs(np.full(400, np.nan, np.float32))
    with pytest.raises(OptionError, match="senones"):
        scorer_of([N_SENONES])
    with pytest.raises(OptionError, match="chunk"):
        scorer_of().start(0)


@pytest.mark.slow
@pytest.mark.parametrize("folder", [1], indirect=True)
def test_a_warm_start_needs_neither_the_encoder_nor_the_libraries_that_build(scorer_of, folder):
    (folder / "encoder.safetensors").unlink()
    program = (
        "import sys\n"
        "from harpynet.models.hybrid import folder, model, sessions\n"
        "sessions.Sessions.load(folder.read_hybrid(sys.argv[1]))\n"
        "print({'onnx', 'torch', 'safetensors', 'huggingface_hub'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)
    assert run.stdout == "set()\n", run.stderr


def test_a_damaged_cache_entry_is_built_again(scorer_of, folder, noise, tmp_path):
    (entry,) = (tmp_path / "cache").glob("hybrid-*")
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    entry.write_bytes(damaged)
    hybrid, samples = read_hybrid(folder), noise(5000)
    again = HybridScorer(Sessions.load(hybrid), hybrid.log_priors, np.arange(N_SENONES))
    assert np.array_equal(again.costs(samples), scorer_of().costs(samples))
