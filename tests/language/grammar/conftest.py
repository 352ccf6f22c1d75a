import pytest
from grammar_reference import jsgf

from harpynet.language.grammar.grammar import read_grammar


@pytest.fixture
def from_text(tmp_path):
    def read(text, name="test.txt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_grammar(tmp_path / name)

    return read


@pytest.fixture
def from_rules(from_text):
    return lambda rules: from_text(jsgf(rules), "test.jsgf")
