"""Ranges, substitutions, lists and the built-in rules, and what they give to slots."""

import pickle
import random

import pytest
from grammar_reference import jsgf
from num2words import num2words

from harpynet import Grammar, InputError, OptionError, read_grammar


def grammar_of(rules, **lists):
    return Grammar.from_text(jsgf(rules), lists)


def spoken(number, **how):
    return num2words(number, **how).replace("-", " ").replace(",", "")


def typed(values):
    return {name: (value, type(value)) for name, value in values.items()}


@pytest.mark.parametrize(
    ("body", "text", "slot", "value"),
    [
        ("five:5 {x}", "five", "5", 5),
        ("five:5{x} now", "5 now", "5", 5),
        ("(living room):lounge {x}", "living room", "lounge", "lounge"),
        ("(tv | telly):media.TV_1 {x}", "telly", "media.TV_1", "media.TV_1"),
        ('(on:(switch on) | off:"switch off") {x}', "off", "switch off", "switch off"),
        ('(the:"" big one:1) {x}', "the big one", "big 1", "big 1"),
        ("half:0.5 {x}", "half", "0.5", 0.5),
        ("bond:007 {x}", "bond", "007", "007"),
        ("noon:12:00 {x}", "noon", "12:00", "12:00"),
        ("10:30:late {x}", "ten thirty", "late", "late"),
        ("(sam:Samuel) {x}'s door", "sam's door", "Samuel", "Samuel"),
        ("full {x=100}", "full", "100", 100),
        ("(10:30 | $5) {x}", "ten thirty", "10:30", "10:30"),
        ("(10:30 | $5) {x}", "five dollars", "$5", "$5"),
        ("(0..100) {x} percent", "21%", "21", 21),
        ("(0..100) {x}", "zero", "0", 0),
        ("(0..100) {x}", "a hundred", "100", 100),
        ("(-5 .. 5, 2) {x}", "minus three", "-3", -3),
        ("(1000..3000,100) {x}", "twenty seven hundred", "2700", 2700),
    ],
)
def test_a_slot_has_its_text_and_its_typed_value(body, text, slot, value):
    written = grammar_of(f"public <order> = {body};")
    for grammar in written, Grammar.from_json(written.to_json()):
        parse = grammar.match(text)
        assert (parse.intent, parse.slots) == ("order", {"x": slot})
        assert typed(parse.values) == typed({"x": value})


def test_a_range_holds_its_numbers_and_no_others():
    grammar = grammar_of("public <a> = (-10..130,5) {n};")
    found = {n: grammar.tags(spoken(n).split()) for n in range(-20, 150)}
    assert {n: tags[0].typed for n, tags in found.items() if tags} == {
        n: n for n in range(-10, 131, 5)
    }


def test_the_intent_is_the_public_rule_that_matched():
    grammar = grammar_of("public <stop> = stop; public <go> = go [and <stop>];")
    assert [grammar.match(text).intent for text in ("stop", "go and stop")] == ["stop", "go"]
    assert Grammar.from_phrases(["stop"]).match("stop").intent is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "kind", "top"), [("NUMBER", "cardinal", 9), ("ORDINAL", "ordinal", 3)]
)
def test_numbers_are_read_as_num2words_writes_them(rule, kind, top):
    grammar, rng = grammar_of(f"public <a> = <{rule}> {{n}};"), random.Random(0)
    for number in [
        *range(1, 121),
        *(rng.randrange(1, 10 ** rng.randint(3, top)) for _ in range(80)),
    ]:
        words = spoken(number, to=kind)
        for text in words, words.replace(" and ", " "):
            assert typed(grammar.match(text).values) == typed({"n": number}), text


BUILT_IN = {
    "NUMBER": {
        "zero": 0, "minus twelve": -12, "three point one four": 3.14, "point five": 0.5,
        "two and a half": 2.5, "fifteen hundred": 1500, "a thousand and one": 1001,
        "-2.05": -2.05, "1984": 1984, "120": 120,
    },
    "ORDINAL": {"21st": 21, "hundredth": 100},
    "DURATION": {
        "five minutes": 300, "an hour and a half": 5400, "half an hour": 1800, "90 seconds": 90,
        "two hours ten minutes and one second": 7801, "one and a half hours": 5400,
        "a quarter of an hour": 900, "1.1 hours": 3960, "two days": 172800,
    },
    "TIME": {
        "seven": "07:00", "seven thirty pm": "19:30", "7:05 a.m.": "07:05", "twelve am": "00:00",
        "twelve fifteen pm": "12:15", "quarter to one": "12:45", "half past six": "06:30",
        "ten to midnight": "23:50", "noon": "12:00", "eleven o'clock at night": "23:00",
        "two at night": "02:00", "oh six hundred": "06:00", "twenty one": "21:00", "7pm": "19:00",
        "19:30": "19:30", "19:00": "19:00", "20:40": "20:40", "00:15": "00:15",
        "twenty five past nine in the evening": "21:25",
    },
    "SPELLING": {"a b c": "abc", "k nine": "k9", "one two": "12"},
}  # fmt: skip


@pytest.mark.parametrize("rule", BUILT_IN)
def test_built_in_rules(rule):
    grammar, rng = grammar_of(f"public <a> = <{rule}> {{x}};"), random.Random(0)
    found = {text: grammar.match(text).values["x"] for text in BUILT_IN[rule]}
    assert typed(found) == typed(BUILT_IN[rule])
    assert all(grammar.tags(grammar.sample(rng).split()) for _ in range(30))


@pytest.mark.parametrize("name", ["NUMBER", "DICTATION"])
def test_a_grammars_own_rule_hides_a_built_in_one(name):
    grammar = grammar_of(f"public <a> = <{name}> {{x}} <DURATION>; <{name}> = many;")
    assert grammar.match("many five minutes").values == {"x": "many"}
    assert not grammar.accepts("two five minutes")


def test_lists_can_be_given_late_and_changed_one_at_a_time():
    bare = grammar_of("public <a> = $who {who}'s $room {room}; <$who> = nobody;")
    with pytest.raises(InputError, match=r":3: needs the lists 'who', 'room'; give --list who="):
        bare.accepts("sam's hall")
    first = pickle.loads(pickle.dumps(bare)).with_lists({"who": ["Sam"], "room": ["hall"]})
    second = first.with_lists({"room": ["(den | living room):lounge", "Room 2"]})
    assert first.match("sam's hall").values == {"who": "Sam", "room": "hall"}
    assert second.match("sam's living room").values == {"who": "Sam", "room": "lounge"}
    assert second.match("sam's room two").values["room"] == "Room 2"
    assert not second.accepts("sam's hall") and not first.accepts("sam's den")


def test_a_list_file_and_a_phrase_list(tmp_path, caplog):
    (tmp_path / "rooms").write_bytes(b"\xef\xbb\xbf# mine\r\n Hall \r\n\r\nloo:wc\r\nHall\r\n")
    (tmp_path / "phrases").write_text("stop\ndim [the] $room light(s) to (0..100,10)\n")
    grammar = read_grammar(tmp_path / "phrases", {"room": tmp_path / "rooms", "rom": []})
    assert grammar.match("dim loo lights to fifty").values == {"room": "wc"}
    assert grammar.match("dim the hall light to 0").values == {"room": "Hall"}
    assert grammar.accepts("stop") and not grammar.accepts("dim mine light to ten")
    assert "has no list 'rom'" in caplog.text


@pytest.mark.parametrize(
    "typed", ["Rooms:\n\nhall\nroom 2", "1. hall\n2. room 2\n", "# mine\nRooms:\n- hall\n- room 2"]
)
def test_a_list_file_may_have_a_title_and_numbers(tmp_path, typed):
    (tmp_path / "rooms").write_text(typed)
    grammar = grammar_of("public <a> = $room {room};", room=tmp_path / "rooms")
    assert sorted(grammar.automaton.words) == ["2", "hall", "room"]
    assert grammar.match("hall").values == {"room": "hall"}


def test_an_empty_list_file_is_named(tmp_path, caplog):
    (tmp_path / "rooms").touch()
    assert grammar_of("public <a> = go [$room];", room=tmp_path / "rooms").accepts("go")
    assert "rooms: holds no values" in caplog.text


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (["hall", "living room:lounge"], InputError, "the list 'room':2: .* a substitution"),
        (["hall | den"], InputError, "a substitution"),
        (["hall,light.hall"], InputError, "columns"),
        (['["hall"]'], InputError, "JSON"),
        (["???"], InputError, "cannot be spoken"),
        ([], InputError, "accepts no sentence"),
        ("kitchen", InputError, "kitchen: no such file"),
        ([1], OptionError, "must be strings"),
        ({"den": "lounge"}, OptionError, "must be strings"),
    ],
)
def test_bad_lists(values, error, message):
    with pytest.raises(error, match=message):
        grammar_of("public <a> = $room;", room=values)
