import random
import tracemalloc

import numpy as np
import pytest
from ngram_reference import LN10, random_text

from harpynet.errors import InputError
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import build_ngram
from harpynet.language.ngram.reader import read_ngram
from harpynet.storage.bundled import bundled_ngram_path

PHONE_MODEL = bundled_ngram_path().with_name("en-us-phone.lm.bin")


@pytest.mark.slow
def test_the_bundled_trigram_has_its_known_values():
    model = read_ngram(bundled_ngram_path())
    assert model.counts == [72_547, 2_051_541, 1_669_625]
    assert [model.words[i] for i in (0, 6, 7, 29157)] == ["'bout", "</s>", "<s>", "hello"]
    for text, log10 in [
        ("the", -1.3895),
        ("of the", -0.6986),
        ("one of the", -0.3058),
        ("<s> hello world", -1.7197),
        ("zebra hello world", -1.7764),
        ("the the zebra", -5.2699),
    ]:
        *history, word = text.split()
        assert model.cost_of(word, history) / -LN10 == pytest.approx(log10, abs=1e-4)
    assert model.backoff[1 + model.word_index["the"]] / -LN10 == pytest.approx(-0.5416, abs=1e-4)
    log10 = np.maximum(model.cost.astype(float) / -LN10, -99)
    sums = [log10[model.level(order)].sum() for order in (1, 2, 3)]
    assert sums == pytest.approx([-476_855.2, -6_951_391, -3_523_815], rel=1e-6)
    # The file has this trigram out of order.
    assert model.cost_of("bullhorns", ["whips", "and"]) < model.cost_of("bullhorns", ["and"]) - 3


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_files_that_pocketsphinx_converted(order, tmp_path):
    pocketsphinx = pytest.importorskip("pocketsphinx")
    model = build_ngram(random_text(order, 60), order)
    write_arpa(model, tmp_path / "model.arpa")
    peer = pocketsphinx.NGramModel.readfile(str(tmp_path / "model.arpa"))
    peer.write(str(tmp_path / "model.lm.bin"), peer.str_to_type("bin"))
    converted = read_ngram(tmp_path / "model.lm.bin")
    assert converted.words == model.words
    assert converted.key.tolist() == model.key.tolist()
    assert converted.cost[1:] == pytest.approx(model.cost[1:], abs=1e-3)
    assert converted.backoff[1:] == pytest.approx(model.backoff[1:], abs=1e-3)


@pytest.mark.slow
def test_damage_gets_a_clear_error_and_no_large_allocation(tmp_path):
    assert read_ngram(PHONE_MODEL).counts == [43, 1_509, 21_837]
    clean, path, rng = PHONE_MODEL.read_bytes(), tmp_path / "bad.lm.bin", random.Random(0)
    unigrams = 36 + 3 * 4 * 2**16
    cut = [clean[:size] for size in (19, 22, 1000, unigrams + 100, len(clean) - 1)]
    places = [19, 20, 24, 28, unigrams, unigrams + 8, unigrams + 43 * 12 + 8]
    overwritten = [clean[:place] + b"\xff" * 4 + clean[place + 4 :] for place in places]
    tracemalloc.start()
    try:
        for data in cut + overwritten:
            path.write_bytes(data)
            with pytest.raises(InputError, match=r"bad.lm.bin: is a damaged Sphinx model"):
                read_ngram(path)
        for _ in range(40):
            place = rng.randrange(unigrams, unigrams + 12_000)
            path.write_bytes(clean[:place] + rng.randbytes(4) + clean[place + 4 :])
            try:
                assert not np.isnan(read_ngram(path).cost).any()
            except InputError as error:
                assert "damaged" in str(error)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
