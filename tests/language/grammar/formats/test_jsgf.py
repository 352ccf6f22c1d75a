import math
import random

import pytest
from grammar_reference import automaton_sentences, jsgf

from harpynet.errors import InputError
from harpynet.language.grammar.grammar import Grammar


def sentences(grammar, longest=4):
    found = automaton_sentences(grammar.automaton, longest)
    return {" ".join(words): math.exp(-cost) for words, cost in found.items()}


def tags(grammar, text):
    return [(tag.name, tag.value) for tag in grammar.tags(text.split())]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("public <a> = hello there | (red)+ light;", "hello there,red light,red red light"),
        ("public <a> = p <b> q | r <b> s; <b> = x;", "p x q,r x s"),
        ("public <a> = yes; public <b> = no; <c> = never;", "yes,no"),
        ("public <a> = <a> x | y;", "y,y x,y x x"),
        ("public <a> = x <a> | y;", "y,x y,x x y"),
        ("public <a> = x [<b>]; <b> = y <a>;", "x,x y x"),
        ("public <a> = <b> x | z; <b> = <a> y;", "z,z y x"),
        ("public <a> = x <a> <NULL> | y;", "y,x y,x x y"),
        ("public <a> = x <NULL> y | <VOID> z;", "x y"),
        ("public <a> = x y*;", "x,x y,x y y"),
        ("public <a> = /0/ never | /1/ always;", "always"),
        (r'public <a> = "New York" | "say \"and/or\"" | "C++";', "new york,say and or,c++"),
        ("public <a> = grammar /* x */ | public // y\n | import;", "grammar,public,import"),
        ("public <a> = Hello , world !;", "hello world"),
        (r'public <a> = caf\u00e9 | "na\uu00EFve" | \ud801\udc28;', "café,naïve,\U00010428"),
        (r"public <a> = x \u007c y; // C:\users", "x,y"),
        ("public <a> = at 10:30 | pay $5 | note: it;", "at 10:30,pay $5,note it"),
        ("public <a> = <h>:30 | <h>:<h> | 1...2; <h> = 9;", "9 30,9 9,1 2"),
        ('public <a> = "re:zero" | "$uicide";', "re zero,uicide"),
        ("public <a> = <b>'s door | <b> x; <b> = al | jo;", "al's door,jo's door,al x,jo x"),
        ("public <a> = <b> ’s door; <b> = dr [jo];", "dr's door,dr jo's door"),
        ("public <a> = (i | we)'ll go | (do)n't;", "i'll go,we'll go,don't"),
        ("public <a> = <n>th <b>s; <n> = 4 | six; <b> = cup;", "4th cups,sixth cups"),
        ("public <a> = light[s] | box(es) x;", "light,lights,box x,boxes x"),
        ("public <a> = (x)+'s;", "x's,x x's,x x x's"),
        ("public <a> = <b>'s; <b> = x [<b>];", "x's,x x's,x x x's"),
        ("public <a> = <b>stop | <b> s | <b> 's'; <b> = x;", "x stop,x s"),
        ("public <$1+2=3|(é)> = <test.b>; <b> = x;", "x"),
    ],
)
def test_language(from_rules, rules, expected):
    assert sentences(from_rules(rules), 3).keys() == set(expected.split(","))


def test_weights_are_shares(from_rules):
    assert sentences(from_rules("public <a> = /9/ two | /1/ too;")) == pytest.approx(
        {"two": 0.9, "too": 0.1}, rel=1e-5
    )
    grammar = from_rules("public <a> = / 3e0 / x [y] | /1f/ z;")
    assert sentences(grammar) == pytest.approx({"x": 0.375, "x y": 0.375, "z": 0.25}, rel=1e-5)


@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        ("public <a> = x y {n};", "x y", [("n", "y")]),
        ("public <a> = (x y) { n } {m = 1=2};", "x y", [("n", "x y"), ("m", "1=2")]),
        ("public <a> = (x {in} y) {out};", "x y", [("in", "x"), ("out", "x y")]),
        ("public <a> = (x | y) {n}+;", "x y", [("n", "x"), ("n", "y")]),
        ("public <a> = x [y] {n} {};", "x", []),
        ("public <a> = x <NULL> {flag};", "x", [("flag", "")]),
        (r"public <a> = x {n=\}\\;};", "x", [("n", "}\\;")]),
        ("public <a> = /1/ x {rare} | /2/ x {usual};", "x", [("usual", "x")]),
        ("public <a> = x {first} | x {second};", "x", [("first", "x")]),
        ("public <a> = x {p} y | x {q} z;", "x z", [("q", "x")]),
        ("public <a> = (x <a>) {r} | y;", "x x y", [("r", "x y"), ("r", "x x y")]),
        ("public <a> = (<a> x) {l} | y;", "y x x", [("l", "y x"), ("l", "y x x")]),
        ("public <s> = go <a>; <a> = <a> {l} x | y;", "go y x x", [("l", "y"), ("l", "y x")]),
        ("public <a> = x {n};", "y", []),
        ("public <a> = x {n={1};", "x", [("n", "{1")]),
        (r"public <a> = x {n=\u00e9\\u00e9};", "x", [("n", r"é\u00e9")]),
        ("public <a> = (al | jo) {who}'s door;", "jo's door", [("who", "jo")]),
        ("public <a> = <b>'s {all}; <b> = jo {who};", "jo's", [("who", "jo"), ("all", "jo's")]),
    ],
)
def test_tags(from_rules, rules, text, expected):
    assert tags(from_rules(rules), text) == expected


def test_an_ending_keeps_the_weights_tags_and_capitals_of_its_words(from_rules):
    grammar = from_rules("public <a> = (/3/ LED | /1/ lamp) {thing}[s] on;")
    grammar = Grammar.from_json(grammar.to_json())
    expected = {"led on": 0.375, "leds on": 0.375, "lamp on": 0.125, "lamps on": 0.125}
    assert sentences(grammar) == pytest.approx(expected, rel=1e-5)
    assert tags(grammar, "lamps on") == [("thing", "lamp")]
    assert grammar.spelled.keys() == {"led", "leds"} and grammar.accepts("L E D on")


@pytest.mark.parametrize(
    ("body", "said", "warning"),
    [("x #metoo", "x metoo", "taken for a word"), ("x {t y {u}", "x", "taken for one tag")],
)
def test_a_legal_token_that_may_be_a_slip_gets_a_warning(from_rules, caplog, body, said, warning):
    assert sentences(from_rules(f"public <a> = {body};")).keys() == {said}
    assert "test.jsgf:3: " in caplog.text and warning in caplog.text


def test_tags_of_a_long_ambiguous_sentence(from_rules):
    grammar = from_rules("public <a> = (x | x x)+ {all} end;")
    assert tags(grammar, "x " * 5000 + "end") == [("all", " ".join(["x"] * 5000))]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("public <a> = z |\n x <a> y;", r":4: in rule <a>: <a> makes recursion in the middle"),
        ("public <a> = x <b> | z;\n<b> = <a> y;", r":4: in rule <b>: .* at both ends"),
        ("public <a> = x <a>*;", r":3: in rule <a>: .* in the middle"),
        ("public <a> = x\n <b>;", r":4: in rule <a>: <b> is not defined"),
        ("public <a> = <B>; <b> = x;", r":3: in rule <a>: .* write <b>"),
        ("import <gone.b>;\npublic <a> = <b>;", r":3: cannot import <gone.b>: there is no gone"),
        ("import <../x.b>;\npublic <a> = x;", r":3: cannot import .*name a grammar and a rule"),
        ("public <a> = x\npublic <b> = y;", r":4: in rule <a>: expected ';'"),
        ("public <a> = x", r":3: in rule <a>: expected ';', but found the end"),
        ("<b> = y;\npublic <a> = (x | y;", r":4: in rule <a>: expected '\)'"),
        ("public <a> = [x);", r":3: in rule <a>: expected '\]'"),
        ("public <a> = x | ;", r":3: in rule <a>: expected a word"),
        ("public <a> x;", r":3: in rule <a>: expected '='"),
        ('public <a> = "x;', r":3: in rule <a>: a quoted token is not closed"),
        ("public <a> = x {t;", r":3: in rule <a>: a tag is not closed"),
        ("public <a> = x {t;\n<b> = y {u};", r":3: in rule <a>: a tag is not closed"),
        ("public <a> = x {t | y {u};", r":3: in rule <a>: a tag is not closed"),
        ("public <a> = x {t={1}};", r":3: in rule <a>: a tag ends at its first"),
        ("public <a> = x |\n wait :5;", r":4: in rule <a>: ':5' makes a substitution"),
        ("public <a> = on:(a | b);", r":3: .* a substitution"),
        ("public <a> = five {n}:5;", r":3: .* put it before the tag"),
        ("public <a> = five:5!int;", r":3: .* a converter"),
        ("public <a> = (1..12):30;", r":3: .* use <TIME>"),
        ("public <a> = (1..31)th;", r":3: .* use <ORDINAL>"),
        ("public <a> = (9..1);", r":3: .* runs backwards"),
        ("public <a> = (0..10,000);", r":3: .* a step of 0"),
        ("public <a> = (1,000..2,000);", r":3: .* a range"),
        ("public <a> = (0..99999999999);", r":3: .* the limit is 10,001"),
        ("public <a> = <number>;", r":3: .* write <NUMBER>"),
        ("public <a> = (0.5..2.5);", r":3: .* a range"),
        ("public <a> = (a..z);", r":3: .* a range"),
        ("public <a> = pay $<b>; <b> = 5;", r":3: .* '\$' cannot be spoken"),
        ("public <a> = <b>°; <b> = 5;", r":3: .* '°' cannot be spoken"),
        (r"public <a> = caf\xe9;", r":3: .* unknown escape"),
        (r"public <a> = \ud801;", r":3: .* half a character"),
        ("public <a> = cat[s]'s;", r":3: in rule <a>: two endings"),
        ("public <a> = /2/ x | y;", r":3: in rule <a>: only some alternatives have a weight"),
        ("public <a> = /-1/ x | /2/ y;", r":3: in rule <a>: the weight /-1/"),
        ("public <a> = /0,5/ x | /2/ y;", r":3: in rule <a>: the weight /0,5/"),
        ("public <a> = /0/ x | /0/ y;", r":3: in rule <a>: the weights must"),
        ("public <a> = x # note\n | y;", r":3: in rule <a>: '#' is neither"),
        ('public <a> = x | "-";', r":3: in rule <a>: .* cannot be spoken"),
        ('public <a> = press ("*" | one);', r":3: in rule <a>: .* cannot be spoken"),
        ('public <a> = press "*";', r":3: in rule <a>: .* cannot be spoken"),
        ("public <a> = x;\n<a> = y;", r":4: in rule <a>: it is also defined on line 3"),
        ("public <NULL> = x;", r":3: in rule <NULL>: that name is reserved"),
        ("<a> = x;", r": has no public rule"),
        ("public <a> = <VOID>;", r": accepts no sentence"),
        ("public <a> = <NULL>;", r": accepts no sentence"),
        ("public <a> = x <a>;", r": accepts no sentence"),
        pytest.param(
            "public <a> = " + "[x " * 3000 + "]" * 3000 + ";", r":3: .* limit of 200", id="deep"
        ),
    ],
)
def test_errors(from_rules, rules, message):
    with pytest.raises(InputError, match=r"test\.jsgf" + message):
        from_rules(rules)


def test_nesting_up_to_the_limit_works(from_rules):
    assert from_rules("public <a> = " + "[x " * 99 + "]" * 99 + ";").automaton.n_arcs == 99


def test_thirty_doubling_rules_are_refused(from_rules):
    rules = "".join(f"<r{n}> = <r{n - 1}> <r{n - 1}>;" for n in range(1, 31))
    with pytest.raises(InputError, match="limit of 2,000,000"):
        from_rules(f"<r0> = a | b; {rules} public <top> = <r30>;")


def test_rules_may_chain_deeper_than_the_python_stack(from_rules):
    rules = "".join(f"<r{n}> = x <r{n + 1}> | y;" for n in range(2000))
    grammar = from_rules(f"public <top> = <r0>; {rules} <r2000> = z;")
    assert grammar.automaton.n_states == 2002


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("#JSGF V1.0 ISO8859-1 fr;", "latin-1"),
        ("#JSGF v1.0 UTF-8;", "utf-8-sig"),
        ("#JSGF V1.0 MacRoman;", "mac-roman"),
        ("#JSGF V1.0 UTF-16;", "utf-16"),
        ("#JSGF V1.0 ISO8859-1;", "utf-8"),  # saved anew, with its old header
        ("#JSGF V1.0 UTF-8;", "cp1252"),
        ("// a licence\n\n#JSGF V1.0;", "utf-8"),
    ],
)
def test_headers(from_text, header, encoding):
    text = f"{header}\r\ngrammar g;\r\npublic <a> = Café;\r\n"
    assert list(from_text(text.encode(encoding)).automaton.words) == ["café"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#JSGF V1.0 Klingon;\ngrammar g;\npublic <a> = x;", ":1: cannot be read as Klingon"),
        ("#JSGF V1.0\ngrammar g;\npublic <a> = x;", ":1: expected the header"),
        ("#JSGF V1.0;\npublic <a> = x;", ":2: expected the grammar's name"),
    ],
)
def test_bad_headers(from_text, text, message):
    with pytest.raises(InputError, match=message):
        from_text(text)


class TestImports:
    @pytest.fixture(autouse=True)
    def library(self, tmp_path):
        (tmp_path / "org" / "shop").mkdir(parents=True)
        for path, name, rules in [
            ("shirts.gram", "shirts", "public <colour> = white; <secret> = x;"),
            ("org/shop/hats.jsgf", "org.shop.hats", "public <colour> = <org.shop.dyes.dye>;"),
            ("org/shop/dyes.gram", "org.shop.dyes", "public <dye> = red;"),
            ("back.gram", "back", "import <test.a>; public <more> = and <a>;"),
            ("broken.gram", "broken", "public <b> = <nothing>;"),
        ]:
            (tmp_path / path).write_text(jsgf(rules, name))

    @pytest.mark.parametrize(
        ("rules", "expected"),
        [
            ("import <shirts.colour>; public <a> = a <colour>;", {"a white"}),
            ("import <org.shop.hats.*>; public <a> = <hats.colour>;", {"red"}),
            ("public <a> = <org.shop.hats.colour> | <shirts.colour>;", {"red", "white"}),
            ("import <shirts.*>; public <a> = <colour>; <colour> = own;", {"own"}),
            ("import <shirts.*>; import <shirts.colour>; public <a> = <colour>;", {"white"}),
            ("import <back.more>; public <a> = x [<more>];", {"x", "x and x"}),
        ],
    )
    def test_names(self, from_rules, rules, expected):
        assert sentences(from_rules(rules)).keys() == expected

    @pytest.mark.parametrize(
        ("rules", "message"),
        [
            ("import <shirts.secret>; public <a> = x;", "<secret> is private"),
            ("import <shirts.*>; public <a> = <secret>;", "<secret> is not defined"),
            ("import <shirts.size>; public <a> = x;", "has no rule <size>"),
            ("import <shirts.*>; import <org.shop.hats.*>; public <a> = <colour>;", "full name"),
            ("import <broken.b>; public <a> = <b>;", r"broken\.gram:3: in rule <b>"),
        ],
    )
    def test_errors(self, from_rules, rules, message):
        with pytest.raises(InputError, match=message):
            from_rules(rules)


@pytest.mark.slow
def test_damaged_files_give_a_grammar_or_a_one_line_error(from_text):
    good = jsgf('public <a> = /2/ <b>+ {t=1} | /1/ ["x y"] z*; /* c */ <b> = (p | q) [<b>];')
    rng, refused = random.Random(0), 0
    for _ in range(500):
        text = list(good)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice([*'<>()[]{}|*+/";=\\#.\n é', ""])
        try:
            grammar = from_text("".join(text))
            assert grammar.accepts(grammar.sample(rng))
        except InputError as error:
            assert "\n" not in str(error)
            refused += 1
    assert 0 < refused < 500
