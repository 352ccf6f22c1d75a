import math

import pytest
from ngram_reference import (
    assert_normalised,
    load,
    log10_probability,
    parse_arpa,
    random_ngrams,
    random_text,
)

from harpynet.errors import OptionError
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import build_ngram, mix_ngrams


def as_dictionary(model, folder):
    write_arpa(model, folder / "written.arpa")
    return parse_arpa((folder / "written.arpa").read_text())


@pytest.mark.parametrize("orders", [(3, 3), (3, 1), (2, 4), (1, 1)])
def test_stored_ngrams_get_the_weighted_sum(orders, tmp_path):
    base = build_ngram(random_text(0, 30, 10), orders[0])
    added = build_ngram([*random_text(1, 8, 14), "w1 zyx w2"], orders[1])
    one, two = as_dictionary(base, tmp_path), as_dictionary(added, tmp_path)
    mixed = as_dictionary(mix_ngrams(base, added, 0.3), tmp_path)
    assert set(mixed) == set(one) | set(two)
    for (*history, word), (log10, _) in mixed.items():
        p1, p2 = (10 ** log10_probability(part, history, word) for part in (one, two))
        assert 10**log10 == pytest.approx(0.7 * p1 + 0.3 * p2, rel=1e-4)
    assert_normalised(mixed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(25))
def test_the_mixture_is_normalised_even_if_the_base_is_not(seed, tmp_path):
    mixed = mix_ngrams(load(tmp_path, random_ngrams(seed)), build_ngram(["a b e", "e a"]))
    assert_normalised(as_dictionary(mixed, tmp_path))


def test_mixing_a_model_with_itself_changes_nothing():
    model = build_ngram(random_text(0, 40))
    mixed = mix_ngrams(model, model, 0.5)
    for word in model.words:
        assert mixed.cost_of(word, ["w1", "w2"]) == pytest.approx(
            model.cost_of(word, ["w1", "w2"]), abs=1e-4
        )


@pytest.mark.parametrize("weight", [0, 1, -1, math.nan])
def test_the_weight_is_a_share(weight):
    model = build_ngram(["a"])
    with pytest.raises(OptionError, match="weight"):
        mix_ngrams(model, model, weight)
