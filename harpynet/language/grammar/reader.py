"""Chooses the reader of a grammar, whose format is told from what it holds."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from harpynet.errors import InputError
from harpynet.language.grammar.expansion import expand
from harpynet.language.grammar.formats import home_assistant, rhasspy
from harpynet.language.grammar.formats.fsg import read_fsg
from harpynet.language.grammar.formats.jsgf_imports import load_rules, read_grammar_text
from harpynet.language.grammar.formats.phrase_list import VOSK_OPENING, read_phrases, read_vosk
from harpynet.language.grammar.graph import TaggedGraph
from harpynet.language.grammar.lists import Lists
from harpynet.storage.files import PathLike

_JSGF = re.compile(r"^[ \t]*#[ \t]*JSGF[ \t]+V?\d", re.IGNORECASE | re.MULTILINE)
_FSG = re.compile(r"^[ \t]*(FSG_BEGIN|NUM_STATES|FSG_END)\b", re.IGNORECASE | re.MULTILINE)
_ARPA = re.compile(r"^[ \t]*\\(data\\|\d-grams:)", re.IGNORECASE | re.MULTILINE)
_NGRAM_NAME = re.compile(r"\.(lm\.bin|dmp|(arpa|lm)\.(gz|bz2|xz))$", re.IGNORECASE)
NO_FILE = "the grammar"
_IS_NGRAM = "is an n-gram model, not a grammar; give it as --lm"


def file_reader(path: PathLike) -> Callable[[Lists], TaggedGraph]:
    if _NGRAM_NAME.search(str(path)):
        raise InputError(f"{path}: {_IS_NGRAM}")
    return text_reader(read_grammar_text(path), str(path))


def text_reader(text: str, name: str) -> Callable[[Lists], TaggedGraph]:
    """`name` is that of the text's file, or NO_FILE."""
    if _ARPA.search(text):
        raise InputError(f"{name}: {_IS_NGRAM}")
    read = next((read for sign, read in _READERS if sign.search(text)), _read_plain)
    return functools.partial(read, text, name)


def _read_jsgf(text: str, path: str, lists: Lists) -> TaggedGraph:
    return expand(*load_rules(text, path, lists, may_import=path != NO_FILE), lists.language)


def _read_fsg(text: str, path: str, lists: Lists) -> TaggedGraph:
    return read_fsg(text, path)


def _read_plain(text: str, path: str, lists: Lists) -> TaggedGraph:
    if Path(path).suffix.lower() in (".dic", ".dict", ".lex"):  # in phones that we cannot know
        raise InputError(f"{path}: is named as a lexicon; give it as --lexicon, or rename it")
    return read_phrases(text, path, lists)


# Each format's reader, after what gives the format away. The first that fits is taken.
_READERS: list[tuple[re.Pattern[str], Callable[[str, str, Lists], TaggedGraph]]] = [
    (_JSGF, _read_jsgf),
    (_FSG, _read_fsg),
    (VOSK_OPENING, read_vosk),
    (rhasspy.OPENING, rhasspy.read_rhasspy),
    (home_assistant.OPENING, home_assistant.read_home_assistant),
    (home_assistant.FRAGMENT, home_assistant.refuse_fragment),
]
