import math
import os

import pytest
from grammar_reference import automaton_sentences

from harpynet import Grammar, HarpynetError, InputError
from harpynet.language.grammar.grammar import read_grammar

FSG = """# a comment
FSG_BEGIN moves
NUM_STATES 4
START_STATE 2
FINAL_STATE 0
TRANSITION 2 1 1.0 GO
T 1 3 0.2 left
T 1 3 0.5 left
T 1 3 0.1 right  # rare
T 3 3 1
T 3 0 0.5
FSG_END
"""


def sentences(grammar):
    found = automaton_sentences(grammar.automaton)
    return {" ".join(words): math.exp(-cost) for words, cost in found.items()}


@pytest.mark.parametrize(
    "text",
    [
        "open the door\nclose the window",
        "\ufeffOpen the door.\r\n\r\n  CLOSE  the window!\r\n",
        "# commands\nopen the door  # usual\nclose the window\nopen the door\n",
        '"open the door",,\n,,\n"close the window",,\n',
        "open the door\t\t\nclose the window;\n",
        "1. open the door\n2. close the window\n",
        "- open the door\n* close the window\n",
        "<s> open the door </s>\n<s> close the window </s>\n",
    ],
)
def test_phrases_stay_whole(from_text, text):
    expected = {"open the door": 0.5, "close the window": 0.5}
    assert sentences(from_text(text)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "text",
    ["plan B\nvitamin D", "turn it on\nturn it up", "call B B C", "yes, please.", "pay 1,000"],
)
def test_phrases_that_resemble_other_formats(from_text, text):
    assert from_text(text).accepts(text.split("\n")[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("made by a tool\n\\data\\\nngram 1=1\n\n\\1-grams:\n-1 a\n\\end\\\n", "give it as --lm"),
        (";;; mine\nHELLO  HH AH0 L OW1\nA  AH0\nWORLD(2)  W ER1 L D\n", "give it as --lexicon"),
        ("hello 1.0 hh ah l ow\nworld 0.5 w er l d\n", "give it as --lexicon"),
        ("hello h ə l oʊ\nship ʃ ɪ p\n", "give it as --lexicon"),
        ("grammar g;\npublic <a> = yes | no;\n", ":2: .* must begin with '#JSGF V1.0;'"),
        ("stop\nturn (on | off)\n", ":2: .* holds grammar syntax"),
        ("['yes', 'no']", ":1: looks like JSON"),
        ('{\n"phrases": ["yes"]\n}', ":1: looks like JSON"),
        ('{"text": "yes"}\n{"text": "no"}', ":1: looks like JSON"),
        ("---\n# mine\nsentences:\n- open the door\n- stop\n", ":3: looks like YAML"),
        ("language: en\nname: my home\n", ":1: looks like YAML"),
        ("- intent: greet\n  examples: hello\n", ":1: looks like YAML"),
        ("examples: |\n  hello\n  hi\n", ":1: looks like YAML"),
        ("; mine\n[window]\nwidth = 80\n", ":1: looks like INI"),
        ('[[intent]]\nname = "stop"\n', ":1: looks like INI or TOML"),
        ('title = "home"\n', ":1: looks like TOML"),
        ('<?xml version="1.0"?>\n<grammar>\nyes\nno\nstop\n</grammar>', ":1: looks like XML"),
        ("<one-of>\n<item>yes</item>\n</one-of>", ":1: looks like XML"),
        ("#ABNF 1.0;\nroot $a;\n", ":1: looks like SRGS"),
        ("yes\nno\n[unk]\n", ":3: .* Vosk"),
        ("yes\nno\nvolume (0.5..2.5)\n", ":3: .* a range"),
        ("yes\nno\nplay $uicideboy$\n", ":3: .* a list"),
        ("yes\nno\nwait five:5 minutes\n", ":3: .* a substitution"),
        ("yes\nno\n(living room):lounge\n", ":3: .* a substitution"),
        ("yes\nno\ncaf\\u00e9\n", ":3: .* an escape"),
        ("yes\nno\n- fly to [rome](city)\n", ":3: .* grammar syntax"),
        ("turn on {name}\nopen <door>\nstop\n", ":1: .* grammar syntax"),
        ("<s> yes </s> (an4-cen1-b)\n<s> no </s> (utt_02)\n", ":1: .* utterance's id"),
        ("good morning /1e-20/\n", ":1: .* threshold"),
        ("open the door,OPEN\n", ":1: .* several columns"),
        ("open the door\t3\n", ":1: .* several columns"),
        ("1,open the door\n", ":1: .* several columns"),
        ("yes; no\n", ":1: .* several entries"),
        ("yes, no, maybe", ":1: .* several entries"),
        ("on, off, dim,\nopen, close, stop", ":1: .* several entries"),
        ("press one\npress *\n", ":2: .* cannot be spoken"),
        ("", "accepts no sentence"),
        ("# nothing\n...\n", "accepts no sentence"),
        (b"RIFF\x00\x00\xff\xfe", "is not UTF-8 text"),
    ],
)
def test_other_files_are_not_taken_for_phrases(from_text, text, message):
    with pytest.raises(InputError, match=message):
        from_text(text)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("#9 Dream", "#9 dream"),
        ("revolution #9", "revolution #9"),
        ("revolution  #9", "revolution #9"),
        ("lamp #2  # the red one", "lamp #2"),
        ("lamp # 2 on  # a note", "lamp #2 on"),
        ("Prelude in C# minor", "prelude in c# minor"),
        ("rain song (live)", "rain song live"),
        ("(Don't Fear) The Reaper", "don't fear the reaper"),
        ("help (remastered (2009))", "help remastered 2009"),
        ("rain song [live]", "rain song live,rain song"),
        ("[please] stop [it]", "please stop it,please stop,stop it,stop"),
        ("dim the light(s)", "dim the light,dim the lights"),
        ("Alien: Covenant", "alien covenant"),
        ("pay $5 at 10:30", "pay $5 at 10:30"),
        ("1...2...3", "1 2 3"),
    ],
)
def test_titles_load_without_a_word(from_text, caplog, line, said):
    found = sentences(from_text(f"{line}\n# a comment\n## another\nyesterday\n"))
    ways = said.split(",")
    assert found == pytest.approx({"yesterday": 0.5} | dict.fromkeys(ways, 0.5 / len(ways)), 1e-5)
    assert not caplog.text


@pytest.mark.parametrize(
    ("line", "said", "warning"),
    [
        ("#selfie", "yes", "taken for a comment"),
        ("stop # usual", "stop", "taken for a comment"),
        ("rain song {demo}", "rain song demo", "grammar syntax"),
        ("i <3 you", "i 3 you", "grammar syntax"),
        ("live @ wembley", "live wembley", "cannot be spoken"),
        ("crazy; stupid", "crazy stupid", "several columns"),
        ("[untitled]", "untitled", "a heading"),
        ("Re:Zero", "re zero", "no substitution"),
    ],
)
def test_one_odd_line_gets_a_warning(from_text, caplog, line, said, warning):
    found = sentences(from_text(f"yes\n{line}\nno\n"))
    assert found.keys() - {""} == {"yes", said, "no"}
    assert len(caplog.messages) == 1 and "test.txt:2: " in caplog.text and warning in caplog.text


@pytest.mark.parametrize(
    "text", ["Phrase\nyes\nno", "Say:\n1. yes\n2. no", "Good:\nyes\nBad:\nno", '"yes",,\n,,\nno,,']
)
def test_titles_and_a_spreadsheets_marks_are_no_phrases(from_text, text):
    assert sentences(from_text(text)).keys() == {"yes", "no"}


def test_a_yaml_name_refuses_only_a_file_with_keys(from_text):
    assert sentences(from_text("---\n- yes\n- no\n", "list.yaml")).keys() == {"yes", "no"}
    with pytest.raises(InputError, match=":1: looks like YAML"):
        from_text("Greeting: hello there\n", "list.yaml")


@pytest.mark.parametrize("text", ["lamp #2", "lamp number two", "lamp two", "lamp 2"])
def test_a_numbered_thing_is_said_with_or_without_its_sign(from_text, from_rules, text):
    fsg = "FSG_BEGIN\nN 3\nS 0\nF 2\nT 0 1 1 lamp\nT 1 2 1 #2\nFSG_END"
    for grammar in from_text("lamp #2"), from_rules("public <a> = lamp #2;"), from_text(fsg):
        assert grammar.match(text).words == ("lamp", "#2")


@pytest.mark.parametrize(
    ("written", "spelled"),
    [
        ("call IT.", {"it": "i. t."}),
        ("the LEDs of the WHO's", {"leds": "l. e. d.'s", "who's": "w. h. o.'s"}),
        ("my LED-strip on USB3", {"led-strip": "l. e. d. strip", "usb3": "u. s. b. 3"}),
        ("I said DON'T McDONALD ABSOLUTELY", {}),
        ("TURN ON THE LED", {}),
    ],
)
def test_capitals_among_small_letters_may_be_spelled_out(from_text, written, spelled):
    saved = Grammar.from_json(from_text(written).to_json())
    for grammar in saved, Grammar.from_phrases([written]):
        assert {word: " ".join(parts) for word, parts in grammar.spelled.items()} == spelled


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_a_grammar_may_come_through_a_pipe():
    output, entry = os.pipe()
    os.write(entry, b"yes\nno\n")
    os.close(entry)
    assert sentences(read_grammar(f"/dev/fd/{output}")).keys() == {"yes", "no"}
    os.close(output)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(51 * 10**6)
    with pytest.raises(InputError, match="limit of 50 MB"):
        read_grammar(tmp_path / "huge.txt")


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_grammar(tmp_path / "gone.jsgf")
    with pytest.raises(InputError, match="cannot be read"):
        read_grammar(tmp_path)


@pytest.mark.parametrize("text", [FSG, FSG.lower().replace(" ", "\t").replace("\n", "\r\n")])
def test_fsg_keeps_its_probabilities_and_the_likelier_of_two_arcs(from_text, text):
    expected = {"go left": 0.25, "go right": 0.05}
    assert sentences(from_text(text)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("FSG_END", "", "ends before FSG_END"),
        ("FSG_END", "FSG_END\nT 0 1 1 x", ":13: there is more"),
        ("FSG_BEGIN moves", "", ":3: expected FSG_BEGIN"),
        ("NUM_STATES 4", "NUM_STATES four", ":3: expected a whole number"),
        ("T 3 0 0.5", "T 4 0 0.5", ":11: state 4 is out of range"),
        ("T 3 0 0.5", "T 3 0 1.5", ":11: '1.5' is no probability"),
        ("T 3 0 0.5", "T 3 0 word", ":11: 'word' is no probability"),
        ("T 3 0 0.5", "T 3 0 1 two words", ":11: write a transition as"),
        ("T 3 0 0.5", "", "accepts no sentence"),
    ],
)
def test_fsg_errors(from_text, old, new, message):
    with pytest.raises(InputError, match=message):
        from_text(FSG.replace(old, new))


def test_other_projects_grammars_load(shared):
    paths = [*shared.glob("formats/jsgf/*.gram"), *shared.glob("formats/fsg/*.fsg")]
    paths += shared.glob("grammars/*.jsgf")
    assert len(paths) >= 14
    assert all(read_grammar(path).automaton.n_arcs for path in paths)


@pytest.mark.parametrize("name", ["kleene", "nulltest"])
def test_sphinx_compiled_rules_to_the_same_sentences(shared, from_rules, name):
    """The FSG files are Sphinx's own compilation of two rules of test.gram."""
    lines = (shared / "formats/jsgf/test.gram").read_text().replace("public", "").splitlines()
    rules = "".join(line for line in lines if "=" in line and "Polite" not in line)
    ours = from_rules(f"{rules} public <top> = <{name}>;").automaton
    theirs = read_grammar(shared / f"formats/fsg/test.{name}.fsg").automaton
    expected = automaton_sentences(theirs, 9)
    assert automaton_sentences(ours, 9) == pytest.approx(expected, abs=0.01)


def test_a_text_is_read_as_its_file_would_be_but_opens_no_other_file():
    grammar = Grammar.from_text("\ufeff#JSGF V1.0;\r\ngrammar g;\r\npublic <a> = go [on];")
    assert [grammar.accepts(text) for text in ("go", "go on", "on")] == [True, True, False]
    assert Grammar.from_text("yes\rno thanks\r").accepts("no thanks")
    with pytest.raises(InputError, match="the grammar:2: only a file can import"):
        Grammar.from_text("#JSGF V1.0; grammar g;\nimport <other.*>; public <a> = <b>;")


@pytest.mark.parametrize("phrases", ["yes", [1], [], ["?!"]])
def test_phrases_that_are_none_are_refused(phrases):
    with pytest.raises(HarpynetError, match="the phrases"):
        Grammar.from_phrases(phrases)


def test_text_cannot_reach_a_file_by_a_rules_full_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.gram").write_text("#JSGF V1.0; grammar other; public <b> = yes;")
    with pytest.raises(InputError, match="only a file can use another grammar"):
        Grammar.from_text("#JSGF V1.0; grammar g; public <a> = <other.b>;")
