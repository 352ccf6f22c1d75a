import gzip

import numpy as np
import pytest

from harpynet import Grammar, InputError, Recognizer, Units, load_model
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import build_ngram
from harpynet.language.ngram.sentences import read_lines
from harpynet.network.network import END
from harpynet.network.sources import phones_named
from harpynet.storage.bundled import bundled_ngram_path

PHONE_NGRAM = bundled_ngram_path().with_name("en-us-phone.lm.bin")


@pytest.fixture(scope="module")
def model():
    return load_model("en-us")


def pronunciations(network, word):
    spelling, word_at = network.tables.spelling, network.tables.word_at
    found = set()
    for start in network.tables.arcs["spelling"]:
        if network.words[word_at[start]] == word:
            phones = spelling[start : start + np.argmax(spelling[start:] == END)]
            found.add(" ".join(network.phones[phone] for phone in phones))
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("phrase", "word", "expected"),
    [
        ("the led", "led", {"L EH D"}),
        ("the LED", "led", {"L EH D", "EH L IY D IY"}),
        ("the AIDs", "aids", {"EY D Z", "EY AY D IY Z"}),
        ("lamp #2", "#2", {"N AH M B ER T UW", "T UW", "HH AE SH T UW"}),
    ],
)
def test_the_writing_of_a_grammar_reaches_its_network(model, phrase, word, expected):
    network = Recognizer(model, grammar=Grammar.from_text(phrase)).network
    assert pronunciations(network, word) == expected


@pytest.mark.slow
def test_words_that_only_the_lexicon_has_are_named_each_time(model, tmp_path, caplog):
    text, ngram, lexicon = (tmp_path / name for name in ("text.gz", "my.arpa", "my.dict"))
    text.write_bytes(gzip.compress(b"call home\n"))
    write_arpa(build_ngram(read_lines([text])), ngram)
    lexicon.write_text("!SIL SIL\nhome HH AA M\n")
    Recognizer(model, lm=ngram, lexicon=lexicon)
    lexicon.write_text("!SIL SIL\nhome HH AA M\nZorb Z AO R B\n")
    Recognizer(model, grammar=Grammar.from_text("call home"), lexicon=lexicon)
    Recognizer(model, lm=ngram, lexicon=lexicon, hotwords=["Zorb"])
    assert "lacks" not in caplog.text
    for _ in range(2):
        Recognizer(model, lm=ngram, lexicon=lexicon)
    assert caplog.text.count("my.arpa lacks 'zorb', and") == 2
    assert f"harpynet lm build TEXT --mix {ngram} " in caplog.text


def test_an_ngram_of_phones_gives_phones(model, sample, caplog):
    text = Recognizer(model, lm=PHONE_NGRAM).transcribe(sample).text
    assert "r aw n" in text and "f aa k s" in text
    assert set(text.upper().split()) < set(model.units.phones) - {"SIL"}
    assert "WARNING" not in caplog.text


def test_an_ngram_of_phones_is_refused_by_a_model_with_others(model):
    words = [phone.lower() for phone in model.units.phones]
    with pytest.raises(InputError, match="phones that the model lacks"):
        phones_named(words, Units.context_free(["a", "b", "sil"], "sil"), PHONE_NGRAM)


def test_an_ngram_of_letters_is_not_one_of_phones(model):
    assert not phones_named("bdfgklmnprstvwyz", model.units, PHONE_NGRAM)
    stressed = [f"{p.lower()}1" if p[0] in "AEIOU" else p.lower() for p in model.units.phones]
    assert phones_named(stressed, model.units, PHONE_NGRAM)["aa1"] == "AA"
