import collections
import itertools
import json
import random

import numpy as np
import pytest
from grammar_reference import (
    WORDS,
    as_jsgf,
    automaton_sentences,
    random_rules,
    short_sentences,
)

from harpynet.errors import InputError
from harpynet.language.grammar.grammar import Grammar
from harpynet.language.grammar.sentences import count_sentences, describe_size, is_deterministic


@pytest.mark.slow
@pytest.mark.parametrize("recursive", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_sentences_costs_and_tags_equal_a_plain_matchers(from_text, seed, recursive):
    rules, public = random_rules(seed, recursive)
    expected = short_sentences(rules, public)
    try:
        grammar = Grammar.from_json(from_text(as_jsgf(rules, public)).to_json())
    except InputError as error:
        assert "accepts no sentence" in str(error) and not any(expected)
        return
    costs = {sentence: cost for sentence, (cost, _) in expected.items()}
    assert automaton_sentences(grammar.automaton) == pytest.approx(costs, abs=1e-4)
    assert recursive or is_deterministic(grammar.automaton)
    for sentence in itertools.product(WORDS, repeat=3):
        assert grammar.accepts(" ".join(sentence)) == (sentence in expected)
    for sentence, (_, tag_lists) in expected.items():
        assert tuple((tag.name, tag.value) for tag in grammar.tags(sentence)) in tag_lists


@pytest.mark.parametrize("seed", range(20))
def test_a_phrase_list_has_one_state_for_each_set_of_endings(from_text, seed):
    rng = random.Random(seed)
    phrases = {tuple(rng.choices("xy", k=rng.randint(1, 6))) for _ in range(30)}
    endings = collections.defaultdict(set)
    for phrase in phrases:
        for cut in range(len(phrase) + 1):
            endings[phrase[:cut]].add(phrase[cut:])
    automaton = from_text("\n".join(map(" ".join, phrases))).automaton
    assert automaton.n_states == len(set(map(frozenset, endings.values())))
    assert count_sentences(automaton) == len(phrases)


def test_loops_written_twice_are_merged(from_rules):
    automaton = from_rules("public <a> = p (x y)+ {t} | q x y (x y)*;").automaton
    assert (automaton.n_states, count_sentences(automaton)) == (4, None)


def test_exponential_determinisation_is_given_up(from_rules):
    grammar = from_rules("public <a> = (a | b)* a" + " (a | b)" * 40 + ";")
    assert grammar.automaton.n_states < 50
    assert not is_deterministic(grammar.automaton)
    assert all(grammar.sample(random.Random(n)).split()[-41] == "a" for n in range(20))


def test_loops_that_owe_ever_more_keep_exact_costs(from_rules):
    automaton = from_rules("public <a> = (a | b)+ c | a+ d;").automaton
    found = automaton_sentences(automaton, 9)
    assert found[(*"a" * 8, "c")] == pytest.approx(np.log(2 * 4**8), abs=1e-4)
    assert found[(*"a" * 8, "d")] == pytest.approx(np.log(2 * 2**8), abs=1e-4)


@pytest.mark.slow
def test_a_loop_over_overlapping_names_stays_small(from_rules):
    names = "|".join(f"n{number} | n{number} s{number}" for number in range(1000))
    assert from_rules(f"public <a> = ({names})+;").automaton.n_arcs < 10_000


@pytest.mark.slow
def test_thousands_of_optional_words_in_a_row_are_refused(from_rules):
    grammar = from_rules("public <a> = " + " ".join(f"[w{n}]" for n in range(2000)) + ";")
    with pytest.raises(InputError, match="limit of"):
        describe_size(grammar.automaton)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Turn ON", "turn on!"),
        ("I’d like", "i'd like"),
        ("café", "CAFE"),
        ("cafe", "Café"),
        ("room 21", "room twenty one"),
        ("room 21", "Room twenty-one."),
        ("room twenty one", "room 21"),
        ("gate b12", "gate b twelve"),
        ("stop.", "stop"),
    ],
)
def test_text_matches_as_it_is_spoken(from_text, written, typed):
    grammar = from_text(written)
    assert grammar.accepts(written) and grammar.accepts(typed)
    assert not grammar.accepts(f"{typed} two")


def test_slots_keep_the_written_form(from_rules):
    grammar = from_rules("public <a> = room (20 | 21) {room} [two];")
    assert grammar.match("room twenty one").tags[0].value == "21"
    assert grammar.match("room twenty two").tags[0].value == "20"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stop", 'at the start, expected "go", but found "stop"'),
        ("go", 'after "go", expected "left" or "right", but the text ends'),
        ("go left up", 'after "go left", expected "now" or the end, but found "up"'),
    ],
)
def test_a_mismatch_says_where(from_rules, text, message):
    assert str(from_rules("public <a> = go (left | right) [now];").match(text)) == message


@pytest.mark.slow
@pytest.mark.parametrize("rng", [random.Random(1), np.random.default_rng(1)])
def test_samples_follow_the_weights(from_rules, rng):
    grammar = from_rules("public <a> = /1/ stop | /3/ go (a | b | c | d | e | f)+;")
    lengths = collections.Counter(len(grammar.sample(rng).split()) for _ in range(2000))
    assert [lengths[n] / 2000 for n in (1, 2, 3)] == pytest.approx([1 / 4, 3 / 8, 3 / 16], abs=0.04)


def test_samples_end_even_where_a_loop_costs_nothing(from_text):
    loops = "".join(f"T 0 0 1 {word}\n" for word in "abc")
    grammar = from_text(f"FSG_BEGIN\nN 2\nS 0\nF 1\n{loops}T 0 1 0.001 end\nFSG_END")
    assert grammar.accepts(grammar.sample(random.Random(0)))


@pytest.mark.parametrize(
    "change",
    [
        {"jumps": [[[0, 0, ["open", "", None]], [1, 0, ["compute", "eval", None]]], []]},
        {"steps": []},
        {"steps": [{"x": 9}, {}]},
        {"steps": [{"x": 1.0}, {}]},
        {"steps": ["x", {}]},
        {"jumps": [[[1, -1, None]], []]},
        {"jumps": [[[1, float("nan"), None]], []]},
        {"jumps": [[[1, 0, ["jump", "", None]]], []]},
        {"jumps": [[[1, 0, ["close", "never opened", None]]], []]},
        {"jumps": [[], [[0, 0, None]]]},
        {"jumps": None},
    ],
)
def test_a_damaged_saved_grammar_is_refused(change):
    record = {"version": 1, "steps": [{"x": 1}, {}], "jumps": [[], []]}
    assert Grammar.from_json(json.dumps(record)).accepts("x")
    with pytest.raises(InputError, match=r"net\.bin: its grammar .* compile it again"):
        Grammar.from_json(json.dumps(record | change), "net.bin").tags([])
