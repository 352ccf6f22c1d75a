import pytest
from neural_fakes import LABELS, spikes, tones
from recordings import (
    DICTATION,
    DICTATION_TEXT,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    recognizer,
)

from harpynet import InputError, OptionError, Recognizer
from harpynet.language.hotwords import MAX_HOTWORDS, Hotwords, checked_hotwords
from harpynet.models.ctc.alphabet import Alphabet
from harpynet.models.ctc.model import CtcModel
from harpynet.recognition.options import Options
from harpynet.results.result import Alternative, Result, Word

NAMES = ("Anya", "Cape Wrath", "C++", "1,000 Islands")
ARPA = "\\data\\\nngram 1={}\n\n\\1-grams:\n-99 <s>\n{}\n\\end\\\n"


class WithoutNgram(CtcModel):
    ngram_path = None


def unigrams(folder, words):
    lines = [f"-1 {word}\n" for word in ["</s>", *words.split()]]
    (path := folder / "words.arpa").write_text(ARPA.format(len(lines) + 1, "".join(lines)))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "Anya\nCape Wrath\nC++\n1,000 Islands",
        "\ufeffAnya\r\n\r\n Cape  Wrath \r\nC++\r\nAnya\r\n1,000 Islands\r\n",
        "Names to expect:\n# people\n- Anya\n* Cape Wrath\n3. C++\n4) 1,000 Islands\n",
        '"Anya",\n“Cape Wrath”;\nC++\t\n1,000 Islands,,\n',
    ],
)
def test_a_file_as_people_type_it(text, tmp_path):
    (tmp_path / "names.txt").write_bytes(text.encode())
    assert checked_hotwords(tmp_path / "names.txt") == NAMES


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Anya, Bo, Cy", "several hotwords"),
        ("Anya\t20", "columns"),
        ('["Anya"]', "columns"),
        ("Anya :1.5", "weight"),
        ("Anya:20", "weight"),
        ("cape wrath /1e-20/", "weight"),
    ],
)
def test_a_line_that_could_be_misread_is_named(line, cause, tmp_path):
    (tmp_path / "names.txt").write_text(f"Bo\n{line}\n")
    with pytest.raises(InputError, match=f"names.txt:2: .*{cause}"):
        checked_hotwords(tmp_path / "names.txt")


def test_files_and_strings_add_up_and_an_empty_file_is_named(tmp_path, caplog):
    (tmp_path / "names.txt").write_text("Anya\nBo\n")
    (tmp_path / "empty.txt").write_text("# nobody yet\n")
    given = [tmp_path / "names.txt", "Cy", "Bo", tmp_path / "empty.txt"]
    assert checked_hotwords(given) == ("Anya", "Bo", "Cy")
    assert caplog.messages == [f"{given[-1]}: holds no hotwords"]


def test_limits_and_wrong_types():
    with pytest.raises(InputError, match="limit"):
        checked_hotwords(f"w{n}" for n in range(MAX_HOTWORDS + 1))
    with pytest.raises(InputError, match="limit"):
        checked_hotwords(["word " * 21])
    for wrong in 5, [5], {"Anya": 2.0}:
        with pytest.raises(OptionError, match="strings"):
            checked_hotwords(wrong)


def test_the_longest_hotword_is_respelled_and_punctuation_stays():
    hotwords = Hotwords(("New York", "new York TIMES", "iPhone", "Yahoo!", "TCP/IP"))
    said = "new york times, in New york: (iphone) yahoo! new tcp-ip new york's."
    words = tuple(Word(word, 0, 1) for word in said.split())
    result = hotwords.respelled(Result(words=words, alternatives=(Alternative(said, 1),)))
    assert result.text == "new York TIMES, in New York: (iPhone) Yahoo! new TCP/IP New York's."
    assert result.alternatives == (Alternative(result.text, 1),)


def test_inner_capitals_help_to_pronounce_a_word():
    assert Hotwords(("GitHub", "IEEE", "Anya")).parts == {
        "github": ["git", "hub"],
        "ieee": ["i.", "e.", "e.", "e."],
    }


def test_words_that_the_ngram_and_the_lexicon_lack_are_found(tmp_path):
    plain = Recognizer(lm=unigrams(tmp_path, "we are going to the this"))
    assert "market" not in plain.transcribe(DICTATION).text
    hot = plain.with_options(hotwords=["Markitt", "This AfterNoon", "Zebra Crossing"])
    assert hot.transcribe(DICTATION).text == "we are going to the Markitt This AfterNoon"
    assert hot.with_options(hotwords=None).network is plain.network


@pytest.mark.slow
def test_hotwords_that_nobody_says_change_nothing(caplog):
    hot = recognizer().with_options(hotwords=["Kubernetes", "Margate", "Gowing Street", "東京"])
    assert hot.transcribe(DICTATION).text == DICTATION_TEXT
    assert "left out the hotwords with '東京'" in caplog.text


@pytest.mark.parametrize("has_ngram", [True, False])
def test_a_model_that_spells_is_overruled_where_it_doubts(has_ngram, tmp_path):
    log_probs = spikes("the cut sat", doubts=[(5, "a", -0.2)])
    model = WithoutNgram(alphabet=Alphabet(LABELS), log_probs=lambda samples: log_probs)
    plain = Recognizer(model, lm=unigrams(tmp_path, "the cut sat") if has_ngram else None)
    audio = tones(0.2, "the cut sat", 0.2)
    assert plain.transcribe(audio, 16000).text == "the cut sat"
    assert plain.with_options(hotwords=["CAT"]).transcribe(audio, 16000).text == "the CAT sat"


@pytest.mark.parametrize("settings", [{"lm_weight": 3}, {"beam": 3}])
def test_the_bonus_does_not_swamp_the_search_under_other_settings(settings, tmp_path):
    log_probs = spikes("the cut sat", doubts=[(5, "a", -3)], sureness=6)
    model = CtcModel(alphabet=Alphabet(LABELS), log_probs=lambda samples: log_probs)
    lm = unigrams(tmp_path, "the cut sat")
    hot = Recognizer(model, lm=lm, hotwords=["cat", "thermometer"], **settings)
    assert hot.transcribe(tones(0.2, "the cut sat", 0.2), 16000).text == "the cut sat"


def test_whisper_gets_them_before_its_prompt():
    options = Options().changed(hotwords=["Anya", "Cape Wrath"], prompt="Hello.")
    assert options.hints.prompt == "Anya, Cape Wrath. Hello."


def test_a_grammar_is_left_as_it_is(caplog):
    hot = Recognizer(grammar=DIGITS_GRAMMAR, hotwords=["Anya"])
    assert hot.transcribe(DIGITS).text == DIGITS_TEXT
    assert "only in dictation" in caplog.text


@pytest.mark.slow
def test_subtitles_keep_a_hotword_on_one_line(harpynet_cli, tmp_path):
    (names := tmp_path / "names.txt").write_text("going to the Market\n")
    (more := tmp_path / "more.txt").write_text("AfterNoon\n")
    hotwords = "--hotwords", names, "--hotwords", more
    run = harpynet_cli("transcribe", DICTATION, *hotwords, "-f", "srt", "--line-length", 26)
    assert "AfterNoon" in run.stdout
    assert any("going to the Market" in line for line in run.stdout.splitlines())
