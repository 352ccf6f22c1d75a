import math
from collections import Counter, defaultdict

import pytest
from ngram_reference import assert_normalised, parse_arpa, random_text

from harpynet.errors import InputError, OptionError
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import build_ngram


def textbook_kneser_ney(lines, order):
    """P(word | history) as a recursive function, and how many orders estimated their discounts."""
    sentences = [("<s>", *line.split(), "</s>") for line in lines]
    seen = Counter(
        s[i : i + n] for s in sentences for n in range(1, order + 1) for i in range(len(s) - n + 1)
    )
    preceded = Counter(ngram[1:] for ngram in seen)
    counts = {g: c if len(g) == order or g[0] == "<s>" else preceded[g] for g, c in seen.items()}
    del counts[("<s>",)]
    following, discounts = defaultdict(dict), {}
    for ngram, count in counts.items():
        following[ngram[:-1]][ngram[-1]] = count
    for length in range(1, order + 1):
        n = Counter(count for ngram, count in counts.items() if len(ngram) == length)
        if n[1] and n[2] and n[3] and n[4]:
            y = n[1] / (n[1] + 2 * n[2])
            estimate = [1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]
            if min(estimate) >= 0.1:
                discounts[length] = estimate

    def probability(history, word):
        lower = probability(history[1:], word) if history else 1 / (len(following[()]) + 1)
        if not (after := following[history]):
            return lower
        d = [0, *discounts.get(len(history) + 1, [0.5, 1, 1.5])]
        count, taken = after.get(word, 0), sum(d[min(c, 3)] for c in after.values())
        return (count - d[min(count, 3)] + taken * lower) / sum(after.values())

    return probability, len(discounts)


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("sentences", [1, 10, 600])
def test_probabilities_are_the_textbooks(order, sentences):
    lines = random_text(order, sentences, vocabulary=300)
    model = build_ngram(lines, order)
    probability, estimated = textbook_kneser_ney(lines, order)
    assert estimated or sentences < 600
    for line in lines[:5] + random_text(99, 10, vocabulary=300):
        words = ["<s>", *(w if w in model.words else "<unk>" for w in line.split()), "</s>"]
        for i in range(1, len(words)):
            expected = probability(tuple(words[max(0, i - order + 1) : i]), words[i])
            assert math.exp(-model.cost_of(words[i], words[:i])) == pytest.approx(
                expected, rel=1e-5
            )


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize(
    "lines",
    [["yes"], ["stop now"] * 1000, ["a <unk> b"], random_text(0, 10), random_text(1, 60, 10)],
)
def test_each_historys_probabilities_sum_to_1(order, lines, tmp_path):
    write_arpa(build_ngram(lines, order), tmp_path / "model.arpa")
    assert_normalised(parse_arpa((tmp_path / "model.arpa").read_text()))


def test_the_order_is_no_higher_than_the_longest_sentence():
    assert build_ngram(["yes", "no"], order=5).counts == [5, 4, 2]


def test_the_order_of_the_lines_does_not_matter(tmp_path):
    lines = random_text(0, 50)
    write_arpa(build_ngram(lines), tmp_path / "one.gz")
    write_arpa(build_ngram(reversed(lines)), tmp_path / "two.gz")
    assert (tmp_path / "one.gz").read_bytes() == (tmp_path / "two.gz").read_bytes()


def test_wrong_calls():
    with pytest.raises(OptionError, match="order"):
        build_ngram(["a"], order=0)
    with pytest.raises(OptionError, match="not one string"):
        build_ngram("corpus.txt")
    with pytest.raises(InputError, match="no words"):
        build_ngram(["", "..."])
