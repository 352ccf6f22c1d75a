import math
import random

import pytest
from ngram_reference import LN10, load, log10_probability, random_ngrams, random_text

from harpynet.language.ngram import sentences as sentences_module
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import build_ngram, mix_ngrams
from harpynet.language.ngram.sentences import perplexity


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_against_the_dictionary_scorer(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(sentences_module, "_BLOCK_SENTENCES", 3)
    ngrams, rng = random_ngrams(seed), random.Random(seed)
    sentences = [rng.choices("aabbcdz", k=rng.randint(1, 8)) for _ in range(10)]
    costs = []
    for sentence in sentences:
        words = ["<s>", *(word if (word,) in ngrams else "<unk>" for word in sentence), "</s>"]
        known = [i for i in range(1, len(words)) if words[i] != "<unk>"]
        costs += [-LN10 * log10_probability(ngrams, words[:i], words[i]) for i in known]
    possible = list(filter(math.isfinite, costs))
    result = perplexity(load(tmp_path, ngrams), map(" ".join, sentences))
    assert result.perplexity == pytest.approx(math.exp(sum(possible) / len(possible)), rel=1e-5)
    assert (result.scored, result.impossible) == (len(possible), len(costs) - len(possible))
    assert result.words + result.sentences == len(costs) + result.unknown


def test_a_uniform_model_has_the_perplexity_of_its_size(tmp_path):
    model = load(tmp_path, {(word,): (math.log10(1 / 4), 0) for word in "abcd"})
    result = perplexity(model, ["A b x c.", "y d y"])
    assert result.perplexity == pytest.approx(4)
    assert list(result.unknown_words.items()) == [("y", 2), ("x", 1)]


@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("sentences", [10, 1000])
@pytest.mark.parametrize("mixed", [False, True])
def test_kenlm_reads_our_files_and_agrees(order, sentences, mixed, tmp_path):
    kenlm = pytest.importorskip("kenlm", reason="needs kenlm, which .ci/run builds")
    model = build_ngram(random_text(0, sentences, 200), order)
    if mixed:
        model = mix_ngrams(build_ngram(random_text(2, 300, 100)), model)
    write_arpa(model, tmp_path / "model.arpa")
    peer, lines = kenlm.Model(str(tmp_path / "model.arpa")), random_text(1, 100, 300)
    scores = [
        score for line in lines for score, _, unknown in peer.full_scores(line) if not unknown
    ]
    result = perplexity(model, lines)
    assert result.scored == len(scores)
    assert result.perplexity == pytest.approx(10 ** -(sum(scores) / len(scores)), rel=1e-5)
