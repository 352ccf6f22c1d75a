import pytest

from harpynet.results.result import Word, text_of
from harpynet.text.written import written_words


def words_of(pieces):
    def text(tokens):
        return b"".join(pieces[token] for token in tokens).decode(errors="replace")

    return list(written_words(range(len(pieces)), text))


@pytest.mark.parametrize(
    ("tokens", "words"),
    [
        (" It|'s| caf|é|,| $|2|.|50", ["It's", "café,", "$2.50"]),
        (" 안녕|하세요| 여러|분", ["안녕하세요", "여러분"]),
        (
            "他|说|：|“|你好|”|，|用|i|Phone|打|1|2|次|。",
            ["他", "说：", "“你好”，", "用", "iPhone", "打", "12", "次。"],
        ),
        ("コ|ー|ヒ|ー|を|ち|ょ|っと| ね", ["コー", "ヒー", "を", "ちょっと", "ね"]),
        ("เ|ร|า|ก|ิ|น", ["เรา", "กิ", "น"]),
    ],
)
def test_words_and_the_spaces_between_them(tokens, words):
    found = words_of([token.encode() for token in tokens.split("|")])
    assert [word.text for word in found] == words
    rebuilt = text_of(Word(word.text, 0, 0, attached=word.attached) for word in found)
    assert rebuilt == tokens.replace("|", "").strip()


def test_a_character_may_take_several_tokens_and_a_broken_one_is_dropped():
    found = words_of([bytes([byte]) for byte in "天气好".encode()[:-1]])
    assert [(word.text, word.tokens[0]) for word in found] == [("天", 0), ("气", 3)]
