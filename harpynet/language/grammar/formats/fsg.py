"""Reads CMU Sphinx's finite-state grammars.

FSG_BEGIN turtle
NUM_STATES 2
START_STATE 0
FINAL_STATE 1
TRANSITION 0 1 0.5 go
FSG_END
"""

import math
import re

from harpynet.errors import InputError
from harpynet.language.grammar.graph import FINAL, START, TaggedGraph
from harpynet.language.grammar.spellings import written_words

_KEYWORDS = {"N": "NUM_STATES", "S": "START_STATE", "F": "FINAL_STATE", "T": "TRANSITION"}


def read_fsg(text: str, path: str) -> TaggedGraph:
    builder = _Builder()
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.split()
        if fields and not fields[0].startswith("#"):
            keyword = fields[0].upper()
            try:
                builder.add(_KEYWORDS.get(keyword, keyword), fields[1:])
            except ValueError as error:
                raise InputError(f"{path}:{number}: {error}") from None
    if builder.expected:
        raise InputError(f"{path}: ends before FSG_END; check that the file is whole")
    return builder.graph


class _Builder:
    def __init__(self) -> None:
        self.graph = TaggedGraph()
        self.expected = ["FSG_BEGIN", "NUM_STATES", "START_STATE", "FINAL_STATE", "FSG_END"]
        self._n_states = 0
        self._states: dict[int, int] = {}  # only those in use, whatever NUM_STATES claims

    def add(self, keyword: str, fields: list[str]) -> None:
        if not self.expected:
            raise ValueError("there is more after FSG_END; keep one grammar in a file")
        if keyword == "TRANSITION" and self.expected == ["FSG_END"]:
            self._add_transition(fields)
            return
        if keyword != (wanted := self.expected.pop(0)):
            wanted = wanted if self.expected else "TRANSITION or FSG_END"
            raise ValueError(f"expected {wanted}, but found {keyword[:40]!r}")
        value = " ".join(fields).partition("#")[0].strip()
        if keyword == "NUM_STATES":
            self._n_states = _whole_number(value)
        elif keyword == "START_STATE":
            self.graph.jump(START, self._state(value))
        elif keyword == "FINAL_STATE":
            self.graph.jump(self._state(value), FINAL)

    def _add_transition(self, fields: list[str]) -> None:
        if len(fields) < 3 or not all(field.startswith("#") for field in fields[4:5]):
            raise ValueError("write a transition as: TRANSITION from to probability [word]")
        source, target = self._state(fields[0]), self._state(fields[1])
        try:
            probability = float(fields[2])
        except ValueError:
            probability = math.nan
        if not 0 < probability <= 1:
            raise ValueError(f"{fields[2][:40]!r} is no probability; give one above 0, at most 1")
        token = fields[3] if fields[3:] and not re.match(r"#(?!\d)", fields[3]) else ""
        words = written_words(token)
        if token and not words:
            raise ValueError(f"{token[:40]!r} cannot be spoken; write it as a word")
        if token.lower() in ("<sil>", "<s>", "</s>"):  # silence may come between any words
            words = []
        self.graph.jump(self.graph.read(source, words), target, -math.log(probability))

    def _state(self, field: str) -> int:
        number = _whole_number(field)
        if number >= self._n_states:
            raise ValueError(f"state {number} is out of range; raise NUM_STATES, or count from 0")
        if number not in self._states:
            self._states[number] = self.graph.new_state()
        return self._states[number]


def _whole_number(field: str) -> int:
    if not field.isdecimal() or len(field) > 18:
        raise ValueError(f"expected a whole number, but found {field[:40]!r}")
    return int(field)
