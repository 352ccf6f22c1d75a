from pathlib import Path

import pytest

from harpynet.language.grammar.grammar import read_grammar
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.lexicon.reader import read_lexicon
from harpynet.storage.bundled import bundled_lexicon_path

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).resolve().parents[1] / "lexicons"


def grammar_of(name):
    return read_grammar(EXAMPLES / name / f"{name}.jsgf")


@pytest.mark.parametrize("name", ["digits", "coffee", "retrieval"])
def test_each_lexicon_holds_its_grammars_words(name):
    words, lexicon = grammar_of(name).automaton.words, EXAMPLES / name / f"{name}.dict"
    assert sorted(read_lexicon(lexicon)) == sorted(words)
    _, guessed, missing = Pronouncer(bundled_lexicon_path(), [lexicon]).pronounce(words)
    assert guessed == missing == []


@pytest.mark.parametrize(
    ("name", "text", "slots"),
    [
        ("digits", "four two seven one nine", {"number": "four two seven one nine"}),
        (
            "coffee",
            "can i have a large latte with soy milk",
            {"size": "large", "drink": "latte", "milk": "soy"},
        ),
        (
            "retrieval",
            "find recent papers about speech recognition from japan since nineteen ninety",
            {
                "action": "find",
                "order": "newest",
                "kind": "papers",
                "topic": "speech recognition",
                "place": "japan",
                "after": "nineteen ninety",
            },
        ),
    ],
)
def test_slots(name, text, slots):
    assert {tag.name: tag.value for tag in grammar_of(name).tags(text.split())} == slots


def test_the_retrieval_task_has_about_a_thousand_words():
    assert 950 < len(grammar_of("retrieval").automaton.words) < 1100


@pytest.mark.parametrize(
    ("text", "intent", "values"),
    [
        ("turn the lounge telly off", "switch", {"room": "lounge", "device": "tv", "state": "off"}),
        ("dim the lights in the hallway to 35%", "dim", {"room": "hall", "level": 35}),
        ("set a timer for an hour and ten minutes", "timer", {"seconds": 4200}),
        ("wake me up at quarter to seven", "alarm", {"time": "06:45"}),
    ],
)
def test_the_home(text, intent, values):
    home = read_grammar(EXAMPLES / "home/home.jsgf", {"room": EXAMPLES / "home/rooms.txt"})
    parse = home.match(text)
    assert (parse.intent, parse.values) == (intent, values)
