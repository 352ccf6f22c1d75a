"""An n-gram whose words are the model's phones, with which speech is written down as it sounds."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.models.units import MAX_PHONES, Units
from harpynet.network.compiler import compile_network
from harpynet.network.network import Network
from harpynet.text.words import fold

_PAUSE = re.compile(r"sil|sp|\+.*\+")
_ONLY_ARPABET = frozenset({"dh", "hh", "iy", "uw"})


def is_arpabet(words: Sequence[str]) -> bool:
    """Whether these are the phones of en-us, with or without marks of stress."""
    return len(words) <= MAX_PHONES and _ONLY_ARPABET.issubset(w.rstrip("012") for w in words)


def phones_named(words: Sequence[str], units: Units, path: Path) -> dict[str, str]:
    """The phone of each word, if these are an n-gram of phones, and otherwise nothing.

    The letters "b" and "d" are words too, so the two sets must be nearly the same.
    """
    if len(words) > MAX_PHONES:
        return {}
    phones = units.phones if units.kind == "phones" else ()
    by_name = {fold(phone): phone for phone in phones}
    named = {
        word: phone
        for word in words
        if (phone := by_name.get(word) or by_name.get(word.rstrip("012")))
    }
    is_most = 4 * len(named) > 3 * len(words) and 4 * len(set(named.values())) > 3 * len(phones)
    if not is_most and is_arpabet(words):
        raise InputError(f"{path}: is an n-gram of phones that the model lacks; use --model en-us")
    return named if is_most else {}


def phone_network(automaton: WordAutomaton, named: dict[str, str], units: Units) -> Network:
    """Silence and noises are left to the search's own pauses."""
    spoken = {word: [(phone,)] for word, phone in named.items() if not _PAUSE.fullmatch(word)}
    network = compile_network(automaton, spoken, units)
    left_out = tuple(word for word in network.left_out if not _PAUSE.fullmatch(word))
    return dataclasses.replace(network, left_out=left_out)
