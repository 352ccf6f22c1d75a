import json
import logging
import random
import runpy
from importlib import resources, util
from pathlib import Path

import pytest
from text_files import write_files

import harpynet
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.wer.normaliser import BASIC, DEFAULT, Normaliser, english_words
from harpynet.evaluation.wer.slots import score_slots
from harpynet.evaluation.wer.suggestion import MANY, forgiven_share

PIECES = """Mr. Mrs. Dr. St. won't can't she'd been it's they're I’m y'all gonna kinda sorta dunno
cause 'cause the colour centre analysed café İzmir Straße one two seven oh twelve twenty fifty
hundred thousand million and point a half double first third 1 25 3.5 1,000 1960s 21st 20mm $ $5.50
£3 €0.07 % dollars cents pounds per cent percent minus plus uh um hmm [noise] (laughs) <unk> ( ] ,
. - ' " well-known""".split()  # noqa: SIM905


@pytest.mark.slow
def test_english_equals_the_normaliser_in_transformers():
    if not (package := util.find_spec("transformers")):
        pytest.skip("needs the neural extra")
    # Importing it through its package would load torch.
    theirs = runpy.run_path(Path(package.origin).parent / "models/whisper/english_normalizer.py")
    spellings = resources.files("whisper_normalizer") / "normalizers" / "english.json"
    normalise, rng = (
        theirs["EnglishTextNormalizer"](json.loads(spellings.read_text())),
        random.Random(0),
    )
    for _ in range(2000):
        spaces = rng.choices([" ", "", "\n", "    "], [20, 1, 1, 1], k=rng.randint(0, 12))
        text = "".join(rng.choice(PIECES) + space for space in spaces)
        assert english_words(text) == normalise(text).split(), text


def test_english_forgives_ways_of_writing():
    files = {"u": "Mr. Hale paid $25"}, {"u": "mister hale paid twenty five dollars"}
    assert harpynet.score(*files, normaliser="basic").errors == 4
    assert harpynet.score(*files, normaliser="english").errors == 0
    assert english_words("the cause is kinda grey") == ["the", "cause", "is", "kinda", "gray"]


@pytest.mark.parametrize("text", ["( " * 5000, "9" * 5000])
def test_what_the_english_normaliser_cannot_take_is_refused(text):
    with pytest.raises(InputError, match="the transcript of 'u'"):
        harpynet.score({"u": text}, {"u": "a"}, normaliser="english")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("İstanbul İZMİR", "istanbul izmir"),
        ("I\N{COMBINING DOT ABOVE}stanbul", "İstanbul".lower()),
        ("Isparta IŞIK KIRMIZI İYİLİĞI", "ısparta ışık kırmızı iyiliğı"),
        ("IŞIK", "Işık"),
        ("STRASSE GROẞ", "Straße groß"),
        ("ΟΔΟΣ ΚΑΛΌΣ", "οδός καλόσ"),
        ("ﬁnal 5µm", "FINAL 5μm"),
    ],
)
def test_case_counts_for_nothing_in_any_alphabet(one, other):
    assert DEFAULT.align(one, other).errors == DEFAULT.align(other, one).errors == 0
    assert not score_slots({"u": {"city": one}}, {"u": {"city": other}}).wrong


@pytest.mark.parametrize(
    ("one", "other"), [("sık", "sik"), ("Sik", "sık"), ("Maße", "Masse"), ("πότε", "ποτέ")]
)
def test_different_letters_stay_different(one, other):
    assert DEFAULT.align(one, other).errors == 1


@pytest.fixture
def mapped(tmp_path):
    def normaliser(lines, name="spoken"):
        return Normaliser(name, write_files(tmp_path, {"map": lines}) / "map")

    return normaliser


@pytest.mark.parametrize(
    "lines",
    [
        "colour => color\ngonna => going to\nuh\n",
        "\ufeff# mine\r\nColour->color\r\n\r\nGONNA = Going To \r\nUh =>\r\n",
        "colour color\ngonna going to\nuh\n",
        "colour\tcolor\ngonna\tgoing to\nuh\t\n",
        'My words,\nFrom,To\ncolour,color,\n,\n"gonna", "going to"\nuh,\n',
        "to\tfrom\tnote\ncolor\tcolour\tUK\ngoing to\tgonna\n\tuh\n",
        "colour;color\t\ngonna;going to\nuh;\n",
        '{"colour": "color", "gonna": "going to", "uh": ""}',
    ],
)
def test_a_map_is_read_as_people_write_it(mapped, lines):
    words = mapped(lines).words("Uh, I'm gonna colour from here")
    assert words == ["i'm", "going", "to", "color", "from", "here"]


@pytest.mark.parametrize(
    ("lines", "text", "words"),
    [
        ("new => old\nnew york => nyc", "new new york new", "old nyc old"),
        ("you know =>\n[noise]\n%hm", "you [NOISE] noise, %hm hm you know", "you noise hm"),
        ("a,b\nword,target", "a word", "b target"),
        ("a => b\nb => c", "a b c", "c c c"),
        ("a => b\nb => a\nb => b", "a b", "b b"),
        ("york => new york", "york and new york", "new york and new york"),
        ("1,000 thousand", "1,000", "thousand"),
    ],
)
def test_what_a_map_does(mapped, lines, text, words):
    assert mapped(lines).words(text) == words.split()


def test_a_map_follows_the_normaliser(mapped):
    assert mapped("Grey => dull", "english").words("gray or grey") == ["dull", "or", "dull"]
    assert mapped("Grey => dull", "none").words("grey Grey") == ["grey", "dull"]


def test_excels_line_that_names_the_separator_is_no_rule(mapped):
    assert mapped("sep=,\nfrom,to\ncolour,color\n").words("sep from colour") == [
        "sep",
        "from",
        "color",
    ]


def test_a_line_that_could_be_a_phrase_to_ignore_is_pointed_out(mapped, caplog):
    with caplog.at_level(logging.INFO, "harpynet"):
        mapped("uh\nyou know\n")
    assert "map:2: took a line's first word" in caplog.text


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("a => b\nyou know\n", "map:2: the line has no =>"),
        ("a => b\nA => c\n", "map:2: 'A' already counts as 'b'"),
        ("ok, okay, o.k.\n", "map:1: write one pair"),
        ("colour => color / [ ] __ [ ]\n", "no alternatives or contexts"),
        ("=> b\n", "map:1: write one pair"),
        ('{"a": ["b"]}', "one object of words"),
        ("# nothing\n", "holds no words"),
    ],
)
def test_a_map_that_could_be_misread_is_refused(mapped, lines, message):
    with pytest.raises(InputError, match=message):
        mapped(lines)


@pytest.mark.parametrize(
    "options",
    [
        {"normaliser": "french"},
        {"word_map": {"a": 1}},
    ],
)
def test_wrong_arguments(options):
    with pytest.raises(OptionError):
        harpynet.score({"u": "a"}, {"u": "a"}, **options)


@pytest.mark.slow
def test_the_share_that_english_would_forgive():
    written = "It's a grey hat", "uh it is a gray cat"
    assert forgiven_share([written]) == pytest.approx(0.8)
    assert forgiven_share([written] * 5000) == pytest.approx(0.8)
    assert forgiven_share([tuple((text + " ") * 5000 for text in written)]) > 0.7
    assert forgiven_share([("one two three four", "one five six seven")]) < MANY
    money = [("“Mr. Hale paid £25”", "mister hale paid twenty five pounds")]
    assert (forgiven_share(money, BASIC), forgiven_share(money)) == (1, 0)
    assert forgiven_share([("très déçu", "tres decu")]) == 0


def test_scripts_without_spaces_have_none_in_their_cer(harpynet_cli, tmp_path):
    write_files(tmp_path, {"ref": "u1 你好，世界 ok\n", "hyp": "u1 你 好世间ok\n"})
    run = harpynet_cli("score", tmp_path / "ref", tmp_path / "hyp", "--json")
    assert json.loads(run.stdout)["cer"] == 1 / 6
