"""The files of Vosk, Rhasspy and Home Assistant."""

import json
import random
from importlib.resources import files

import hassil
import pytest
import yaml

from harpynet import Grammar, InputError, read_grammar


def test_vosks_words_come_in_any_order_and_its_phrases_are_likelier():
    grammar = Grammar.from_text('[\n "oh one two three",\n "four five", "[unk]"\n]')
    assert grammar.match("four five").cost < grammar.match("five four").cost
    assert grammar.accepts("two two oh four five")
    assert sorted(grammar.automaton.words) == ["five", "four", "oh", "one", "three", "two"]


SENTENCES = r"""
# Comments come first.
[SetLight]
colors = (red | green
    | blue){color}
set [the] (living room lamp){name:lamp_1} to <colors>
\[please] turn (on | off){state!upper} (the: (television | tele):tv){name}

[Level]
    brightness (0..100,10){level!float} [percent]
    (one: hundred:100){level!int} in $rooms{room}
    mute (:true){flag!bool} <SetLight.colors>!
    wait <DURATION> {seconds}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "intent", "values"),
    [
        ("set living room lamp to blue", "SetLight", {"name": "lamp_1", "color": "blue"}),
        ("please turn off the tele", "SetLight", {"state": "OFF", "name": "tv"}),
        ("brightness forty percent", "Level", {"level": 40.0}),
        ("one hundred in kitchen", "Level", {"level": 100, "room": "Kitchen"}),
        ("one hundred in the den", "Level", {"level": 100, "room": "play room"}),
        ("mute red", "Level", {"flag": True, "color": "red"}),
        ("wait two minutes", "Level", {"seconds": 120}),
    ],
)
def test_rhasspy(tmp_path, text, intent, values):
    (tmp_path / "sentences.ini").write_text(SENTENCES)
    (tmp_path / "slots").mkdir()
    (tmp_path / "slots" / "rooms").write_text("Kitchen\n([the] den):(play room)\n")
    grammar = read_grammar(tmp_path / "sentences.ini")
    parse = grammar.match(text)
    assert (parse.intent, repr(parse.values)) == (intent, repr(values))
    assert not grammar.with_lists({"rooms": ["hall"]}).accepts("one hundred in kitchen")


INTENTS = """
language: en
intents:
  Open:
    data:
      - sentences: ["open [the] {name}", "(de|in)crease {name}'s day[ ]light[s]"]
        requires_context: {domain: cover}
        slots: {kind: [blind, shade], fast: true}
  Set:
    data:
      - sentences: ["<set> ({level:to}[ percent];{name})", "wait {1..5:n} {@name}", "say {text}"]
        excludes_context: {domain: cover}
        slots: {to: 0, code: "7"}
expansion_rules:
  set: "(set|make)"
lists:
  level: {range: {from: 1, to: 3, fractions: halves, multiplier: -1}}
  text: {wildcard: true}
  name:
    values:
      - {in: "blind[s]", out: cover.blind, context: {domain: cover}}
      - {in: lamp, out: "101", context: {domain: light}}
skip_words: [please]
"""


@pytest.mark.parametrize(
    "text",
    [
        *["open the blinds", "please open blind", "decrease blind's daylights", "open lamp"],
        *["increase blind's day light", "set 2.5 percent lamp", "make lamp three please"],
        *["set blind two", "wait four lamp", "wait six lamp", "de crease blind's daylight"],
    ],
)
def test_home_assistants_templates_mean_what_hassil_says(caplog, text):
    expected = hassil.recognize(text, hassil.Intents.from_dict(yaml.safe_load(INTENTS)))
    grammar = Grammar.from_text(INTENTS)
    assert "a wildcard (text)" in caplog.text
    assert grammar.accepts(text) == bool(expected)
    if expected:
        assert (grammar.match(text).intent, grammar.match(text).values) == meaning(expected)


SMALL = "language: en\nintents:\n  Go:\n    data:\n      - sentences: ['go {room}']\n"


def test_yaml_may_merge_keys_and_write_its_language_in_capitals():
    lists = "base: &base {from: 1, to: 9}\nlists: {room: {range: {<<: *base, to: 3}}}"
    grammar = Grammar.from_text(SMALL.replace(": en", ": EN-us") + lists)
    assert sorted(grammar.automaton.words) == ["go", "one", "three", "two"]


def test_a_list_gives_a_wildcard_its_values():
    grammar = Grammar.from_text(INTENTS, {"text": ["Hello"]})
    assert grammar.match("say hello").values["text"] == "Hello"


def meaning(result):
    return result.intent.name, {name: entity.value for name, entity in result.entities.items()}


@pytest.mark.slow
def test_home_assistants_own_sentences_agree_with_hassil():
    path = files("home_assistant_intents") / "speech_to_phrase" / "en.json"
    names = {"light": "Desk Lamp", "cover": "blind", "fan": "vent", "lock": "front door"}
    named = [(name, name, {"domain": domain}) for domain, name in names.items()]
    slot_lists = {"name": hassil.TextSlotList.from_tuples(named)}
    lists = {f"name.{domain}": [name] for domain, name in names.items()}
    for name, value in ("area", "den"), ("floor", "attic"):
        lists[name], slot_lists[name] = [value], hassil.TextSlotList.from_strings([value])
    intents = hassil.Intents.from_dict(json.loads(path.read_text(encoding="utf-8")))
    grammar = read_grammar(path, lists)
    assert grammar.match("set the blind to ten").intent == "HassSetPosition"
    rng, compared = random.Random(0), 0
    for text in (grammar.sample(rng) for _ in range(100)):
        parse = grammar.match(text)
        # hassil has fewer ways to say a number. It fills in the room that the speaker is in.
        if found := hassil.recognize_best(text, intents, slot_lists, intent_context={"area": "-"}):
            intent, values = meaning(found)
            assert parse.intent == intent, text
            assert parse.values == {k: v for k, v in values.items() if v != "-"}, text
            compared += 1
    assert compared > 90


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('["yes",\n"no",]', ":2: not valid JSON"),
        ('["yes", 5]', "entry 2, 5, is no phrase"),
        ('["on | off"]', "entry 1, .* is no phrase"),
        ('["[unk]"]', "accepts no sentence"),
        ("[A]\nturn (on | off", r":2: expected '\)'"),
        ("[A]\nturn <state>", ":2: .* <state> is not defined"),
        ("[A]\nturn on # note", ":2: '# note' is not in Rhasspy's"),
        ("[A]\nturn on {state=on}", ":2: .* is not in Rhasspy's"),
        ("[A]\ndim the light[s]", ":2: .* half a word"),
        ("[A]\n(1..3){n!cube}", ":2: .* converter !cube"),
        ("[A]\n(1..999999999)", ":2: .* the limit"),
        ("[A]\n" + "(" * 999, ":2: is nested deeper"),
        ("[A]\non $rhasspy/days", ":2: needs the list 'rhasspy/days'"),
        (INTENTS.replace("language: en", ""), "lacks the key 'language'"),
        (INTENTS.replace("language: en", "language: nl"), "says a range only in de, en"),
        (INTENTS.replace("  Set:", "\tSet:"), ":9: is not sound YAML"),
        (INTENTS.replace("language: en", "language: !!python/name:os.getcwd"), "not sound YAML"),
        (INTENTS.replace("(set|make)", "(set|make"), "match its brackets"),
        (INTENTS.replace("(set|make)", "set [<set>]"), "uses itself"),
        (INTENTS.replace("[the]", "[the"), r"in Open: 'open \[the {name}' is no template"),
        (INTENTS.replace("  set:", "  put:"), "in Set: <set> is not defined"),
        (INTENTS.replace("to: 3,", "to: 99999999,"), "in Set: the range level .* limit"),
        (INTENTS.replace("[please]", "please"), "skip_words must be a list"),
        (INTENTS.replace("{text}", "{area}"), "needs the list 'area'"),
        (INTENTS.replace("  Open:", "  Set:"), r":\d+: the key 'Set' is repeated"),
        ('{"language": "en", "intents": {"A": {"data": []}, "A": {}}}', "the key 'A' is repeated"),
        (SMALL + "lists: {room: {values: hall}}", "the values of 'room' must be a list"),
        (SMALL + "        lists: {room: {values: hall}}", "the values of 'room' must be a list"),
        (SMALL + "wildcard: !!bool maybe", "not sound YAML"),
        (SMALL + "wildcard: !!timestamp soon", "not sound YAML"),
        (SMALL + "x: !!int ''", "not sound YAML"),
        (SMALL.replace("go", "(a|b)" * 12 + "c" * 10_000), "passes the limit"),
        ("[A]\n" + "(0..10000) " * 300, "passes the limit"),
        ("#JSGF V1.0; grammar a; public <a> = " + "(0..10000) " * 300 + ";", "passes the limit"),
        ("".join(f"go ({n}..10000)\n" for n in range(300)), "passes the limit"),
    ],
    ids=lambda value: value[-20:],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(InputError, match=message):
        Grammar.from_text(text).accepts("yes")


def test_unquoted_yaml_is_read_as_it_is_typed():
    grammar = Grammar.from_text("""
language: en
expansion_rules:
  agreed: yes
intents:
  Set:
    data:
      - sentences:
          - no
          - <agreed> {state} at {time}
        slots: {code: 007, day: 2027-01-01, count: 3, loud: true}
lists:
  state:
    values: [on, {in: off, out: off}, 5]
  time:
    values:
      - 10:30
""")
    fixed = {"code": "007", "day": "2027-01-01", "count": 3, "loud": True}
    assert grammar.match("no").values == fixed
    for state in "on", "off", "5":
        said = grammar.match(f"yes {state} at ten thirty")
        assert said.values == fixed | {"state": state, "time": "10:30"}


def test_a_name_without_a_domain_gets_the_intent_that_its_last_word_suggests():
    def intent(domain):
        block = {"sentences": ["set {name} to half"], "requires_context": {"domain": domain}}
        return {"data": [block]}

    text = json.dumps(
        {"language": "en", "intents": {kind: intent(kind) for kind in ("fan", "cover")}}
    )
    grammar = Grammar.from_text(text, {"name": ["Hall Blinds", "Desk Fan"]})
    assert grammar.match("set hall blinds to half").intent == "cover"
    assert grammar.match("set desk fan to half").intent == "fan"
