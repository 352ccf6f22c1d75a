"""A caller's own CTC scores, through the whole recogniser."""

import math
import subprocess
import sys

import numpy as np
import pytest
from neural_fakes import LABELS, spikes
from scipy.special import log_softmax

from harpynet import CtcDecoder, InputError, OptionError

ARPA = """\\data\\
ngram 1=7
ngram 2=2

\\1-grams:
-99 <s> -0.3
-1 </s>
-1 the -1
-1 cat
-1.2 cut
-1 sat
-1 café

\\2-grams:
-0.1 <s> the
-0.1 the cat

\\end\\
"""
GRAMMAR = "#JSGF V1.0; grammar g; public <s> = turn (on | off) {state} [room (21 | 7) {room}];"


@pytest.fixture
def lm(tmp_path):
    (path := tmp_path / "small.arpa").write_text(ARPA, encoding="utf-8")
    return path


@pytest.fixture
def grammar(tmp_path):
    (path := tmp_path / "g.jsgf").write_text(GRAMMAR)
    return path


def test_the_ngram_settles_a_doubt_but_not_a_certainty(lm):
    decoder = CtcDecoder(LABELS, lm=lm)
    assert decoder.decode(spikes("the cat sat", doubts=[(5, "u", 1)])).text == "the cat sat"
    assert decoder.decode(spikes("the cat sat", doubts=[(5, "u", 9)])).text == "the cut sat"


def test_the_cost_is_the_objective(lm):
    scores = spikes("the cat")
    result = CtcDecoder(LABELS, lm=lm, lm_weight=2, word_penalty=3).decode(scores)
    language = (0.1 + 0.1 + 1) * math.log(10)
    assert result.cost == pytest.approx(-scores.max(axis=1).sum() + 2 * language + 2 * 3, abs=0.02)


def test_unknown_words_are_spelled_out_with_their_times(lm):
    result = CtcDecoder(LABELS, lm=lm, frame_seconds=0.03).decode(spikes("zoo the cafe o'hara"))
    assert [(word.word, word.start, word.end) for word in result.words] == [
        ("zoo", 0.0, 0.18),
        ("the", 0.24, 0.42),
        ("café", 0.48, 0.72),
        ("o'hara", 0.78, 1.14),
    ]
    assert all(0 < word.confidence < 1 for word in result.words)
    assert result.alternatives[0].text == result.text


def test_alternatives_are_distinct_texts_in_order(lm):
    decoder = CtcDecoder(LABELS, lm=lm, nbest=8, beam=40)
    found = decoder.decode(spikes("the cat sat", doubts=[(5, "u", 1)])).alternatives
    assert [one.text for one in found[:2]] == ["the cat sat", "the cut sat"]
    assert len({one.text for one in found}) == 8
    assert not any("<" in one.text for one in found)
    assert [one.cost for one in found] == sorted(one.cost for one in found)


def test_the_ways_to_spell_one_long_text_do_not_crowd_out_the_others(lm):
    text = " ".join(["the cat sat"] * 8)
    decoder = CtcDecoder(LABELS, lm=lm, nbest=2, beam=40, lm_weight=0.01)
    found = decoder.decode(spikes(text)).alternatives
    assert found[0].text == text != found[1].text


def test_a_lattice_holds_spelled_words_whole_and_at_their_cost(lm):
    decoder = CtcDecoder(LABELS, lm=lm, nbest=5, beam=40, word_penalty=1, lattices=True)
    result = decoder.decode(spikes("the zebra sat", doubts=[(5, "i", 1)]))
    times, links, lm_weight, word_penalty = vars(result.utterances[0].lattice).values()
    assert {"zebra", "zibra"} <= {link.word for link in links}
    assert not any("<" in (link.word or "") for link in links)
    for alternative in result.alternatives:
        costs = {0: 0.0}
        for word in [*alternative.text.split(), None]:
            earlier, costs = costs, {}
            for source, target, label, acoustic, language in links:
                if label == word and source in earlier:
                    cost = earlier[source] + acoustic + lm_weight * language
                    costs[target] = min(cost, costs.get(target, math.inf))
        penalties = word_penalty * len(alternative.text.split())
        assert costs[len(times) - 1] + penalties == pytest.approx(alternative.cost, abs=0.01)


def test_a_grammar_mends_the_spelling_and_fills_slots(grammar):
    result = CtcDecoder(LABELS, grammar=grammar).decode(spikes("tern off room twenty one"))
    assert (result.text, result.slots) == ("turn off room 21", {"state": "off", "room": "21"})


def test_other_speech_is_rejected_and_blanks_are_no_speech(grammar, lm):
    other = spikes("my hovercraft is full of eels")
    assert CtcDecoder(LABELS, grammar=grammar).decode(other).status == "no-match"
    assert CtcDecoder(LABELS, grammar=grammar, min_confidence=0).decode(other).status == "ok"
    for decoder in CtcDecoder(LABELS, grammar=grammar), CtcDecoder(LABELS, lm=lm):
        assert decoder.decode(spikes("a" * 30)[1::2]).status == "no-speech"
        assert decoder.decode(np.zeros((0, len(LABELS)))).status == "no-speech"


def test_spreading_words_over_more_blanks_does_not_make_them_surer(grammar):
    decoder, close = CtcDecoder(LABELS, grammar=grammar, min_confidence=0), spikes("tern of")
    spread = np.repeat(close, np.resize([1, 20], len(close)), axis=0)
    assert decoder.decode(spread).confidence <= decoder.decode(close).confidence


def test_alignment_times_the_letters_and_doubts_a_wrong_text(lm):
    decoder = CtcDecoder(LABELS, lm=lm)
    result = decoder.align(spikes("a zoo"), "A zoo!")
    letters = [(p.phone, p.start, p.end) for word in result.words for p in word.phones]
    assert letters == [("a", 0, 0.04), ("z", 0.08, 0.12), ("o", 0.12, 0.16), ("o", 0.16, 0.2)]
    assert not result.warnings
    assert "poorly" in decoder.align(spikes("the cat sat"), "a zoo").warnings[0]
    with pytest.raises(InputError, match="does not fit"):
        decoder.align(spikes("a"), "the cat sat")


@pytest.mark.parametrize("seed", range(5))
def test_an_alphabet_that_is_not_english_gets_no_english_ngram(seed):
    labels = ["д", "а", " ", "н", "_"]
    scores = log_softmax(4 * np.random.default_rng(seed).normal(size=(40, 5)), axis=1)
    best = scores.argmax(axis=1)
    greedy = "".join(labels[label] for label in best[np.diff(best, prepend=-1) != 0])
    result = CtcDecoder(labels, blank="_", word_penalty=0).decode(scores)
    assert result.text.split() == greedy.replace("_", "").split()


def test_a_compiled_network_keeps_its_open_vocabulary(lm, tmp_path):
    from neural_fakes import tone_ctc

    from harpynet import Recognizer
    from harpynet.network.storage import write_network

    write_network(Recognizer(tone_ctc(), lm=lm).network, path := tmp_path / "ctc.net")
    assert CtcDecoder(LABELS, network=path).decode(spikes("the zoo")).text == "the zoo"
    with pytest.raises(InputError, match="another model"):
        CtcDecoder(LABELS[:-1], network=path)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"adapt": True}, "Gaussians"),
        ({"pause_cost": 0}, "blanks"),
        ({"frame_seconds": 0}, "above"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, cause):
    with pytest.raises(OptionError, match=cause):
        CtcDecoder(LABELS, **options)


@pytest.mark.slow
def test_it_needs_no_torch_and_a_hub_model_asks_for_the_extra(lm):
    program = f"""
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
import harpynet
decoder = harpynet.CtcDecoder(["", " ", *"cat"], lm={str(lm)!r})
print(decoder.decode([[-9, -9, *(-9 * (i != j) for j in range(3))] for i in range(3)]).text)
try:
    harpynet.Recognizer("openai/whisper-tiny")
except harpynet.HarpynetError as error:
    print(error)
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    words, message = run.stdout.splitlines()
    assert words == "cat"
    assert 'pip install ".[neural]"' in message
