"""A tiny Parakeet with random weights, beside what transformers itself makes of it."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harpynet import InputError, OptionError, Recognizer, load_model
from harpynet.audio.recording import read_audio
from harpynet.models.ctc.batching import Batcher

torch = pytest.importorskip("torch", reason="needs the neural extra")
transformers = pytest.importorskip("transformers", reason="needs the neural extra")

PIECES = ["<unk>", "▁д", "▁да", "ет", "▁н", "▁", *"данет", "<pad>"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    import tokenizers

    folder = tmp_path_factory.mktemp("models") / "nvidia" / "tiny"
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE({p: n for n, p in enumerate(PIECES)}, []))
    bpe.decoder = tokenizers.decoders.Metaspace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe, unk_token="<unk>", pad_token="<pad>"
    )
    sizes = {"hidden_size": 32, "intermediate_size": 64, "subsampling_conv_channels": 8}
    encoder = {"num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2, **sizes}
    config = transformers.ParakeetCTCConfig(
        vocab_size=len(PIECES), pad_token_id=len(PIECES) - 1, encoder_config=encoder
    )
    torch.manual_seed(0)
    network = transformers.ParakeetForCTC(config)
    torch.nn.init.normal_(network.ctc_head.weight, std=1)
    for part in tokenizer, transformers.ParakeetFeatureExtractor(), network:
        part.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def speech(sample):
    return read_audio(sample, 16000)[: 1280 * 40]


def scorer(folder, precision="float32"):
    from harpynet.models.ctc.precision import convert
    from harpynet.models.ctc.pretrained import NetworkScorer
    from harpynet.models.huggingface import read_parts

    network, extractor, _ = read_parts(str(folder), False, "cpu")
    convert(network, precision)
    return NetworkScorer(network, extractor, "cpu")


def test_with_no_ngram_it_writes_what_its_tokenizer_makes_of_its_best_labels(folder, speech):
    from harpynet.segmentation.segmenter import whole_segment

    recognizer = Recognizer(folder, word_penalty=0)
    assert recognizer.model.frame_seconds == 0.08
    segment = whole_segment(speech, recognizer.model.front_end)
    scores = recognizer.model.log_probs(segment.observations)[: len(segment)]
    scores[:, -1] = np.logaddexp(scores[:, -1], scores[:, 0])  # <unk> is a blank too
    best = scores.argmax(axis=1)
    merged = best[np.diff(best, prepend=-1) != 0]
    theirs = transformers.AutoTokenizer.from_pretrained(folder).decode(merged, True).split()
    result = recognizer.parts.transcriber.decode(segment).result
    assert result.text.split() == theirs
    assert len(theirs) > 2


def test_fewer_bits_give_nearly_the_same_scores(folder, speech):
    exact, quick = scorer(folder).one(speech)[:-1], scorer(folder, "bfloat16").one(speech)[:-1]
    divergence = (np.exp(exact) * (exact - quick)).sum(axis=1).mean()
    assert 0 < divergence < 0.1


def test_only_large_networks_lose_bits_and_the_user_may_choose(monkeypatch):
    from harpynet.models.ctc.precision import chosen_precision

    monkeypatch.delenv("HARPYNET_PRECISION", raising=False)
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: True)
    assert chosen_precision(600_000_000, "cpu") == "bfloat16"
    assert chosen_precision(95_000_000, "cpu") == "float32"
    monkeypatch.setenv("HARPYNET_PRECISION", "Float32")
    assert chosen_precision(600_000_000, "cpu") == "float32"
    for precision in "half", "int8":
        monkeypatch.setenv("HARPYNET_PRECISION", precision)
        with pytest.raises(OptionError, match="HARPYNET_PRECISION must be one of float32, bf"):
            chosen_precision(600_000_000, "cpu")


def test_a_segment_scores_the_same_in_a_batch(folder, speech):
    network, segments = scorer(folder), [speech[: 1280 * n] for n in (9, 40, 1, 23)]
    for samples, batched in zip(segments, network.many(segments), strict=True):
        alone, n_frames = network.one(samples), len(samples) // 1280
        assert len(batched) - len(alone) in (0, 1)
        assert batched[:n_frames] == pytest.approx(alone[:n_frames], abs=0.01)


@pytest.mark.parametrize("fails", [False, True])
def test_threads_that_wait_for_the_device_share_batches_that_fit(fails):
    batches, lengths, first_may_end = [], [5, 5, 6, 7, 8, 9, 40], threading.Event()

    def run(segments):
        batches.append([len(samples) for samples in segments])
        first_may_end.wait()
        if fails:
            raise MemoryError
        return [2 * samples for samples in segments]

    batcher = Batcher(run, room=30)
    with ThreadPoolExecutor(len(lengths)) as pool:
        futures = [pool.submit(batcher, np.full(size, n)) for n, size in enumerate(lengths)]
        while not batches or len(batches[0]) + len(batcher._waiting) < len(lengths):
            time.sleep(0.001)
        first_may_end.set()
    if fails:
        assert all(isinstance(future.exception(), MemoryError) for future in futures)
    else:
        assert [f.result().tolist() for f in futures] == [
            [2 * n] * s for n, s in enumerate(lengths)
        ]
    assert sorted(size for batch in batches for size in batch) == lengths
    assert all(len(batch) * max(batch) <= 30 or len(batch) == 1 for batch in batches)
    assert len(batches) < len(lengths)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Puts the model in an offline cache as nvidia/tiny, and works in a folder
    that has another called nvidia."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, commit = tmp_path / "cache" / "models--nvidia--tiny", "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    (tmp_path / "nvidia" / "my-own-model").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(folder, repository / "snapshots" / commit)


def test_a_hub_name_is_found_though_its_owner_is_also_a_folder(hub):
    assert load_model("nvidia/tiny").alphabet.labels == tuple(PIECES)
    with pytest.raises(InputError, match="is not a model"):
        load_model("nvidia/my-own-modle")
