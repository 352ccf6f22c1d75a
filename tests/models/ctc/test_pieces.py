"""Word pieces, checked against every string of labels that a few frames can hold."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import log_softmax

from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.models.ctc.pieces import WordPieces, symbols_for
from harpynet.models.ctc.speller import PieceSpeller
from harpynet.models.ctc.tokenising import Segmenter
from harpynet.network.compiler import compile_network
from harpynet.network.open_vocabulary import joined_pieces, spelling_alone
from harpynet.search.decoder import Decoder
from harpynet.settings import Objective

# Each label, and what it writes.
VOCABULARIES = [
    {"▁a": " a", "a": "a", "b": "b", "▁ab": " ab", "▁": " "},
    {"a": " a", "##a": "a", "##b": "b", "b": " b", "##ab": "ab"},
    {"a@@": "a", "a": "a ", "b": "b ", "b@@": "b", "ab": "ab "},
]
WORDS = ["a", "aa", "ab", "abb", "bab", "ba"]


def random_task(seed):
    """Labels with the blank at a random place, and the least cost of all that they can write."""
    random, writes = np.random.default_rng(seed), {**VOCABULARIES[seed % 3], "<blank>": ""}
    labels = random.permutation(list(writes)).tolist()
    scores = log_softmax(2 * random.normal(size=(random.integers(1, 6), len(labels))), axis=1)
    rows, costs = scores.tolist(), {}
    for path in itertools.product(range(len(labels)), repeat=len(rows)):
        text = "".join(writes[labels[label]] for label, _ in itertools.groupby(path))
        cost = -sum(row[label] for row, label in zip(rows, path, strict=True))
        costs[text] = min(cost, costs.get(text, math.inf))
    return WordPieces(labels), scores, costs


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(45))
def test_the_exact_search_finds_the_best_labels_that_spell_a_sentence(seed):
    pieces, scores, costs = random_task(seed)
    prices = dict(zip(WORDS, np.random.default_rng(seed).uniform(-3, 1, 6).tolist(), strict=True))
    automaton = WordAutomaton.from_arcs([(0, word, 0, prices[word]) for word in WORDS], {0: 0.0})
    spelled = PieceSpeller(pieces).pronounce(WORDS).pronunciations
    best = Decoder(compile_network(automaton, spelled, pieces.units)).decode(pieces.costs(scores))

    edge = -1 if seed % 3 == 2 else 0  # where a sentence has a space
    expected = min(
        (cost + sum(map(prices.get, text.split())), " ".join(text.split()))
        for text, cost in costs.items()
        if set(text.split()) <= set(WORDS) and (not text or text[edge] == " ")
    )
    assert (best.cost, best.text) == (pytest.approx(expected[0], abs=0.01), expected[1])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(45))
def test_with_free_spelling_the_search_is_greedy_decoding(seed):
    pieces, scores, costs = random_task(seed)
    network = compile_network(*spelling_alone(pieces.letters), pieces.units)
    best = Decoder(network, Objective()).decode(pieces.costs(scores))
    if seed % 3 == 2:
        costs = {text: cost for text, cost in costs.items() if text[-1:] in " "}
    text = min(costs, key=costs.get)
    assert joined_pieces(best.text).split() == text.split()
    assert best.cost == pytest.approx(costs[text], abs=0.01)
    assert seed % 3 == 2 or pieces.greedy(scores).split() == text.split()


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (["▁the", "▁ca", "t", "<pad>"], "the cat"),
        (["The", "ĠCa", "t", "<|endoftext|>"], "The Cat"),
        (["the", "ca", "##t", "[PAD]"], "the cat"),
        (["the", "ca@@", "t", "<blank>"], "the cat"),
        (["the</w>", "ca", "t</w>", "<blk>"], "the cat"),
        ([" the", " ca", "t", ""], "the cat"),
        (["the", "|", "cat", "<pad>"], "the cat"),
        (["▁caf", "<0xC3>", "<0xA9>", "<pad>"], "café"),
        (["ĠÐ´", "Ð", "°", "<pad>"], "да"),
        (["打", "开", "灯", "<blank>"], "打开灯"),
    ],
)
def test_each_toolkit_marks_words_in_its_own_way(labels, text):
    assert symbols_for(labels).greedy(np.log(np.eye(4) + 1e-9)) == text


def test_a_bpe_is_followed_as_its_own_tokenizer_follows_it():
    tokenizers = pytest.importorskip("tokenizers", reason="needs the neural extra")
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcde"), random.integers(1, 9))) for _ in range(600)]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=80, show_progress=False)
    tokenizer.train_from_iterator(words[:300], trainer)
    pieces = WordPieces({**tokenizer.get_vocab(), "<pad>": 80})
    segmenter = Segmenter(pieces.texts)
    for word in words[300:]:
        first = [
            piece.decode().replace(" ", "▁") for piece in segmenter.likeliest(f" {word}", 1)[0]
        ]
        assert first == tokenizer.encode(word).tokens


def spellings(labels, word, extras=()):
    found = PieceSpeller(WordPieces([*labels, "<pad>"]), extras).pronounce([word])
    return {" ".join(cut) for cut in found.pronunciations.get(word, [])}


@pytest.mark.parametrize(
    ("labels", "word", "expected"),
    [
        (["▁ca", "fe", "f", "e"], "Café", {"▁ca fe", "▁ca f e"}),
        (["▁twenty", "▁one", "▁2", "1"], "21", {"▁2 1", "▁twenty ▁one"}),
        (["▁3", ".", "5"], "3.5", {"▁3 5"}),
        (["▁", "打", "开"], "打开", {"▁ 打 开", "打 开"}),
        (["▁ᄒ", "ᅡ", "ᆫ"], "한", {"▁ᄒ ᅡ ᆫ"}),
        (["▁", "<0xD1>", "<0x8F>", "<0xD0>", "<0xAF>"], "я", {r"▁ \xd1 \x8f", r"▁ \xd0 \xaf"}),
        (["▁a", "b"], "привет", set()),
        (["▁unk", "b"], "<unk>", set()),
    ],
)
def test_words_are_spelled_as_the_model_can_write_them(labels, word, expected):
    assert spellings(labels, word) == expected


@pytest.mark.parametrize("entry", ["latte l a | t a y", "latte ▁la ▁t ay"])
def test_a_lexicon_adds_spellings_in_letters_or_pieces(tmp_path, entry):
    (path := tmp_path / "more.dict").write_text(entry, encoding="utf-8")
    found = spellings(["▁la", "▁t", "ay", "tte"], "latte", [path])
    assert found == {"▁la ▁t ay", "▁la tte"}


def test_a_long_word_has_a_bounded_number_of_segmentations_with_the_finest():
    found = spellings(["▁", "a", "aa", "aaa"], "a" * 150)
    assert len(found) <= 66
    assert " ".join("▁" + "a" * 150) in found


@pytest.mark.slow
def test_a_vocabulary_beyond_sixteen_bits_is_refused():
    with pytest.raises(InputError, match="70,000 word pieces"):
        symbols_for([f"▁{number}" for number in range(70_000)])
