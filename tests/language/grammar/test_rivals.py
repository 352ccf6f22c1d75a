import pytest

from harpynet import Grammar
from harpynet.language.grammar.rivals import opposites_of


def is_searched(grammar, text):
    automaton = grammar.searched_automaton(lambda word: True)
    arcs, states = list(automaton.arcs()), {automaton.start}
    for word in text.split():
        states = {target for source, name, target, _ in arcs if source in states and name == word}
    return any(automaton.final_cost[state] < float("inf") for state in states)


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("(10..30) degrees", "fifty degrees"),
        ("(10..30) degrees", "minus fifteen degrees"),
        ("(10..30) degrees", "twenty point five degrees"),
        ("(10..30) degrees", "twenty and a half degrees"),
        ("(0..100) percent", "a hundred and fifty percent"),
        ("(0..100) percent", "three hundred twenty one percent"),
        ("[please] unlock the door", "please do not unlock the door"),
        ("unlock the door", "lock the door"),
        ("turn (on the light | off the alarm)", "turn off the light"),
    ],
)
def test_a_rival_is_searched_and_is_no_sentence(rule, text):
    grammar = Grammar.from_text(f"#JSGF V1.0; grammar g; public <g> = {rule};")
    assert is_searched(grammar, text)
    assert not is_searched(grammar, text.rpartition(" ")[0])
    assert not grammar.accepts(text)


def test_each_word_is_turned_by_itself():
    assert list(opposites_of("turn off the lock")) == ["turn on the lock", "turn off the unlock"]
