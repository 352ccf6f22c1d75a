"""Knows the files and the syntax of other programs, so that they are refused by name.

Any text at all could pass for a phrase list, and any token for a word.
"""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path

from harpynet.errors import InputError

# Each is a pattern that begins where a token does, with the cause and the remedy.
RANGE = (
    re.compile(
        r"[-+]?[\d.,]{0,40}?\d\s*+\.\.(?!\.)\s*+[-+]?\.?\d"
        r"|(?<=\()(\w\.\.\w|-?\d++(\.\.\.|…)\d++)\)"
    ),
    "a range that harpynet cannot read; write whole numbers, as in (0..100) or (0..100,5)",
)
# Not the colon of 10:30 or <hour>:30, nor one that is punctuation.
SUBSTITUTING_COLON = r"""(?!(?<=\d):\d|(?<=>):[0-5]\d\b):(?=[-+]?[\w("])"""
SUBSTITUTION = (
    re.compile(r"""[^\s;=|*+<>()\[\]{}"/]*?""" + SUBSTITUTING_COLON),
    "a substitution that harpynet cannot read; write it as five:5 or (what is said):(the value)",
)

_OPENINGS = [
    (re.compile(r"""\{\s*(["']|$)|\[\s*(["'{\]]|\[\s*["']|$)"""), "JSON that is no Vosk list"),
    (re.compile(r"<(\?xml|!--|!doctype|grammar\b|\w+\s+[\w:]+=)", re.I), "XML, such as SRGS"),
    (re.compile(r"<([\w-]+)>(.*</\1>)?$", re.I), "XML"),
    (re.compile(r"\[\[?[^\[\]]+\]\]?\s*([#;].*)?$"), "INI or TOML"),
    (re.compile(r"[\w.-]+\s+=\s|[\w.-]+=[\"'\[]"), "TOML or INI"),
    (re.compile(r"%YAML"), "YAML"),
]
_ABNF = re.compile(r"\s*#ABNF\s")
_KEY = r"""(?:- +)?["']?([\w.-]+)["']?:"""
_YAML_PAIR = re.compile(rf"{_KEY}(\s|$)")
_YAML_STRUCTURE = re.compile(rf"{_KEY} +([|>][-+]?|\[.*\]|\{{.*\}})$")
_LINES_SAMPLED = 1000

_VOWEL = r"(A[AEHOWXY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?"
_CONSONANT = r"([CDHSTZ]H|JH|NG|[BDFGKLMNPRSTVWYZ])"
# A word, perhaps its probability, then two phones or more: ARPAbet with a vowel, or IPA.
_LEXICON_ENTRY = re.compile(
    rf"\S+(\s+[\d.]+)?(?=\s+\S+\s+\S)"
    rf"((\s+{_CONSONANT})*\s+{_VOWEL}(\s+({_VOWEL}|{_CONSONANT}))*"
    r"|(?=.*[\u0250-\u02d0])(\s+\S{1,3})+)",
    re.IGNORECASE,
)


def refuse_other_formats(text: str, lines: Mapping[int, str], path: str) -> None:
    """`lines` are those of `text` that hold more than a comment, by their numbers."""
    opening = dict(itertools.islice(lines.items(), _LINES_SAMPLED))
    if 2 * sum(bool(_LEXICON_ENTRY.fullmatch(line)) for line in opening.values()) > len(opening):
        raise InputError(f"{path}: is a lexicon, not a grammar; give it as --lexicon")
    if found := _format_of(text, opening, path):
        raise InputError(
            f"{path}:{found[0]}: looks like {found[1]}, which harpynet does not read; "
            "write it as JSGF, or as one phrase on each line"
        )


def _format_of(text: str, lines: Mapping[int, str], path: str) -> tuple[int, str] | None:
    """The line that gives the format away, and its name."""
    if _ABNF.match(text):
        return 1, "SRGS in ABNF form"
    lines = {n: line for n, line in lines.items() if line != "---" and not line.startswith(";")}
    if not lines:
        return None
    first = min(lines)
    for pattern, name in _OPENINGS:
        if pattern.match(lines[first]):
            return first, name
    number = _yaml_line(text.split("\n", max(lines)), lines, path)
    return (number, "YAML without Home Assistant's intents") if number else None


def _yaml_line(whole_lines: list[str], lines: Mapping[int, str], path: str) -> int | None:
    """Titles have colons too, so it takes nesting, a YAML name, or a key on every line."""
    keys = {number: pair[1] for number, line in lines.items() if (pair := _YAML_PAIR.match(line))}
    is_flat = len({key for key in keys.values() if key.islower()}) == len(lines) > 1
    if keys and (is_flat or Path(path).suffix.lower() in (".yaml", ".yml")):
        return min(keys)
    for number, following in itertools.pairwise(lines):
        line, below = whole_lines[number - 1], whole_lines[following - 1]
        is_nested = _indent(below) > _indent(line)
        if lines[number].endswith(":") and (is_nested or lines[following].startswith("- ")):
            return number
        if number in keys and following in keys and is_nested:
            return number
    return next((number for number in keys if _YAML_STRUCTURE.match(lines[number])), None)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
