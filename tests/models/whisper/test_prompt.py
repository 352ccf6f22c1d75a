from types import SimpleNamespace as Fields

import pytest

from harpynet import OptionError

pytest.importorskip("transformers", reason="needs the neural extra")

from harpynet.models.whisper.model import Prompts

LANGUAGES = {"<|en|>": 1, "<|pt|>": 2, "<|no|>": 3}


def prompts(rules=(), config=(), tokenizer=()):
    """By default, as OpenAI's multilingual checkpoints are."""
    usual = {"is_multilingual": True, "lang_to_id": LANGUAGES, "forced_decoder_ids": [[1, None]]}
    sizes = {"max_target_positions": 448, "forced_decoder_ids": [[1, 1]]}
    return Prompts(
        Fields(**usual | dict(rules)), Fields(**sizes | dict(config)), Fields(**dict(tokenizer))
    )


def test_a_language_is_named_as_people_name_it():
    names = "pt", "PT", "pt-BR", "pt_BR.UTF-8", "Portuguese", "nb", "auto", None
    assert [*map(prompts().language, names)] == ["pt"] * 5 + ["no", None, None]
    with pytest.raises(OptionError, match="one of en, no, pt"):
        prompts().language("klingon")


@pytest.mark.parametrize(
    "place",
    [
        {"rules": {"language": "portuguese"}},
        {"rules": {"language": "<|pt|>"}},
        {"rules": {"forced_decoder_ids": [[1, 2], [2, 9]]}},
        {"config": {"forced_decoder_ids": [[1, 2]]}},
        {"tokenizer": {"language": "Portuguese"}},
    ],
)
def test_a_checkpoint_made_for_one_language_uses_it_unless_told(place):
    assert [*map(prompts(**place).language, [None, "en", "auto"])] == ["pt", "en", None]


def test_an_english_checkpoint_refuses_another_language():
    english = prompts({"is_multilingual": False})
    assert [*map(english.language, [None, "en-GB", "auto"])] == ["en"] * 3
    with pytest.raises(OptionError, match="only English"):
        english.language("pt")


def test_english_is_assumed_unless_the_model_rules_it_out():
    assert prompts().detected([0.5, 0.01, 0.48, 0.01]) == "pt"
    assert prompts().detected([0.0, 0.15, 0.8, 0.05]) == "en"
    assert prompts().detected([0.0, 0.05, 0.6, 0.35]) == "pt"
    assert prompts().detected([0.0, 0.6, 0.3, 0.1], usual="pt") == "pt"
