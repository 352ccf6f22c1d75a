import math

import pytest
from ngram_reference import assert_normalised, load, parse_arpa, random_text

from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import build_ngram
from harpynet.language.ngram.model import ngram_automaton
from harpynet.language.ngram.reader import read_ngram


def test_spellings_add_up_as_words_and_average_as_histories(tmp_path):
    probabilities = {
        ("us",): (0.3, 1),
        ("US",): (0.1, 0.2 / 0.8),
        ("army",): (0.2, 1),
        ("the",): (0.4, 0.5 / 0.9),
        ("the", "US"): (0.5, 1),
        ("US", "army"): (0.8, 1),
    }
    model = load(tmp_path, {g: tuple(map(math.log10, pair)) for g, pair in probabilities.items()})
    assert ngram_automaton(model).words == ["us", "army", "the"]
    assert math.exp(-model.cost_of("us")) == pytest.approx(0.4)
    assert math.exp(-model.cost_of("us", ["the"])) == pytest.approx(0.5 + 0.5 / 0.9 * 0.3)
    assert math.exp(-model.cost_of("army", ["us"])) == pytest.approx(0.75 * 0.2 + 0.25 * 0.8)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_a_merged_model_is_normalised(order, tmp_path):
    path = tmp_path / "model.arpa"
    write_arpa(build_ngram(random_text(0, 15, 8, "w") + random_text(1, 15, 8, "x"), order), path)
    path.write_text(path.read_text().replace("x", "W"))
    model = read_ngram(path)
    assert len(model.words) == 3 + 8
    write_arpa(model, path)
    assert_normalised(parse_arpa(path.read_text()))
