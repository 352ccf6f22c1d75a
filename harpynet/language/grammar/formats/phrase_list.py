"""Reads a phrase list: one phrase a line, all equally likely.

Titles hold every sign that grammars and tables do. So a line is an error only if it can hardly be
a phrase. One that is merely odd gets a warning, unless half of the list is like it.
"""

import json
import logging
import math
import re
from collections.abc import Collection, Iterator, Mapping

from harpynet.errors import InputError
from harpynet.language.grammar.expansion import MAX_SIZE, expand
from harpynet.language.grammar.formats.unsupported import RANGE, refuse_other_formats
from harpynet.language.grammar.graph import FINAL, START, TaggedGraph
from harpynet.language.grammar.lists import LIST_FORM, Lists
from harpynet.language.grammar.rules import (
    RANGE_FORM,
    Expansion,
    Reference,
    Rule,
    Series,
    Tagged,
    Words,
    one_of,
    range_of,
)
from harpynet.language.grammar.spellings import written_words
from harpynet.text.typed import bare_entries, parse_json, without_marks

logger = logging.getLogger(__name__)

MAX_LINE = 100_000  # characters

# The sign of "lamp #2" or "lamp # 2" begins no comment.
_COMMENT = re.compile(r"^(#(?!\d)|//|;;;).*|((\s\s#|\t#|\s#\s)(?!\s*+\d++(?![.)]))|\s//).*")
_DOUBTFUL_COMMENT = re.compile(r"#[^\W\d]| # ")
_SPACED_NUMBER = re.compile(r"(?<!\S)#\s++(?=\d)")
_SENTENCE_MARK = re.compile(r"</?s>", re.IGNORECASE)
_OPTIONAL = re.compile(r"(?<!\w)(?P<stem>\w++)[(\[](?P<ending>e?s)[)\]]|\[(?P<words>[^\[\]]*+)\]")
_RANGE_OR_LIST = re.compile(
    rf"(\(\s*{RANGE_FORM}\s*\)|(?<![\w$.]){LIST_FORM})(?![\w$'’:%°]|[-./]\w)"
)

_SYNTAX = (
    "holds grammar syntax; a JSGF file must begin with '#JSGF V1.0;', "
    "and a phrase list holds only words"
)
_ERRORS = [
    (
        re.compile(r"/[-+.\de]+/$", re.IGNORECASE),
        "ends in a keyword list's threshold, which a phrase list cannot hold; remove it",
    ),
    (
        re.compile(r"\||>\s*=|^grammar \S+;|^/[\d.]+/|[)\]][*+]|\]\(|\[[^\[\]]*+\["),
        _SYNTAX,
    ),
    (
        re.compile(r"^\W*\[unk\]\W*$"),
        "is Vosk's word for other speech, which harpynet rejects without it; remove the line",
    ),
    (re.compile(r"\\(u[\da-fA-F]{4}|x[\da-fA-F]{2})"), "holds an escape; write the letter itself"),
    (re.compile(rf"(?<![\w$.])(?:{RANGE[0].pattern})"), f"holds {RANGE[1]}"),
    (re.compile(r"(?<![\w$.])\$[^\W\d]"), "joins a list's name to a sign; write it in JSGF"),
    (
        re.compile(r"[^\W\d]:-?\d++(?![\w:])|[)\]]:\w"),
        "holds a substitution, but a phrase has no slot for it; write it in JSGF",
    ),
]
_ODDITIES = [
    (
        re.compile(r"\s[*#@](\s|$)"),
        "holds a sign that cannot be spoken; write it as a word",
    ),
    (re.compile(r"[<>={}]"), _SYNTAX),
    (
        re.compile(r"""\w["']?( *+[\t;]++\s*+["']?\w|,++["']?[^\W\d])|[^\W\d]["']?,\d"""),
        "seems to have several columns; keep one phrase on each line",
    ),
    (
        re.compile(r"\((?=[\w-]{0,80}[^\W\d]-?\d)[\w-]++\)$"),
        "seems to end in an utterance's id; remove it",
    ),
]
_NOTICES = [
    (
        re.compile(r"^\[[^\[\]]*+\]$"),
        "is taken for a phrase; if it is a heading, begin it with '# '",
    ),
    (
        re.compile(r"[^\W\d]:[^\W\d]"),
        "is said in full, as a colon makes no substitution; put a space after the colon",
    ),
]


def read_phrases(text: str, path: str, lists: Lists) -> TaggedGraph:
    _check_size(text, path)
    lines, cut_short = {}, {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if len(line) > MAX_LINE:
            raise InputError(
                f"{path}:{number}: passes the limit of {MAX_LINE:,} characters in a phrase; "
                "write one phrase on each line"
            )
        if comment := _COMMENT.search(line):
            if _DOUBTFUL_COMMENT.match(comment[0]):
                cut_short[number] = line
            line = line[: comment.start()]
        if content := _SENTENCE_MARK.sub(" ", _SPACED_NUMBER.sub("#", line)).strip():
            lines[number] = content
    refuse_other_formats(text, without_marks(lines), path)
    lines = bare_entries(lines, path)
    _check_lines(lines, path)
    if cut_short:
        cause = "has a '#' that is taken for a comment; drop it, or give '# …' a line of its own"
        logger.warning("%s", _describe(cut_short, path, cause))
    if any(map(_RANGE_OR_LIST.search, lines.values())):
        return _graph_with_lists(lines, path, lists)
    graph = TaggedGraph()
    return _finished(graph, {_lay_out(graph, line) for line in dict.fromkeys(lines.values())})


def phrase_graph(phrases: Collection[str], source: str) -> TaggedGraph:
    _check_size(" ".join(phrases), source)
    graph = TaggedGraph()
    return _finished(graph, {graph.read(START, written_words(phrase)) for phrase in phrases})


def _stretches(line: str) -> Iterator[tuple[str, ...]]:
    """The ways to say each stretch of a line. What is in square brackets may be left out."""
    position = 0
    for part in _OPTIONAL.finditer(line):
        yield (line[position : part.start()],)
        stem, position = part["stem"], part.end()
        yield (stem, stem + part["ending"]) if stem else ("", part["words"])
    yield (line[position:],)


def _graph_with_lists(lines: Mapping[int, str], path: str, lists: Lists) -> TaggedGraph:
    """Each range and list is a rule, so that the limit on size is known before it is passed."""
    uses: dict[str, Rule] = {}

    def part(piece: str, number: int) -> Expansion:
        if not _RANGE_OR_LIST.fullmatch(piece):
            return Words(written_words(piece))
        if piece.startswith("$"):
            uses[piece] = lists.rule(piece[1:], f"{path}:{number}")
            return Tagged(Reference(piece, number), piece[1:], None)
        if piece not in uses:
            try:
                uses[piece] = Rule(piece, False, range_of(piece), path, number, {})
            except ValueError as error:
                raise InputError(f"{path}:{number}: {error}") from None
        return Reference(piece, number)

    def stretch(text: str, number: int) -> Expansion:
        return Series([part(piece, number) for piece in _RANGE_OR_LIST.split(text)])

    numbers = {line: number for number, line in reversed([*lines.items()]) if written_words(line)}
    body = one_of(
        Series([one_of(stretch(way, number) for way in ways) for ways in _stretches(line)])
        for line, number in reversed(numbers.items())
    )
    rules = [Rule("phrases", True, body, path, min(lines), uses)]
    return expand(rules, rules, lists.language)


def _lay_out(graph: TaggedGraph, line: str) -> int:
    """The state after the line's words."""
    state = START
    for ways in _stretches(line):
        if len(ways) == 1:
            state = graph.read(state, written_words(ways[0]))
            continue
        ends = {graph.read(state, written_words(way)) for way in ways}
        state = graph.new_state()
        for end in sorted(ends):
            graph.jump(end, state, math.log(len(ends)))
    return state


def _finished(graph: TaggedGraph, ends: set[int]) -> TaggedGraph:
    ends.discard(START)  # of a phrase without words
    for end in ends:
        graph.jump(end, FINAL, math.log(len(ends)))
    return graph


def _check_lines(lines: Mapping[int, str], path: str) -> None:
    signed = {number: line for number, line in lines.items() if not line.replace(" ", "").isalnum()}
    signed = {number: _RANGE_OR_LIST.sub("…", line) for number, line in signed.items()}
    warnings = []
    for checks, fatal_count in (_ERRORS, 1), (_ODDITIES, len(lines) / 2), (_NOTICES, math.inf):
        for pattern, cause in checks:
            if found := {
                number: lines[number] for number, line in signed.items() if pattern.search(line)
            }:
                if len(found) >= fatal_count:
                    raise InputError(_describe(found, path, cause))
                warnings.append(_describe(found, path, cause))
    for warning in warnings:
        logger.warning("%s", warning)


def _describe(lines: Mapping[int, str], path: str, cause: str) -> str:
    first, others = min(lines), len(lines) - 1
    more = f" (and {others:,} more)" if others else ""
    return f"{path}:{first}: {lines[first][:40]!r}{more} {cause}"


def _check_size(text: str, source: str) -> None:
    if len(text.split(maxsplit=MAX_SIZE)) > MAX_SIZE:
        raise InputError(f"{source}: has more than the limit of {MAX_SIZE:,} words; try an n-gram")


# ── Vosk's lists ──────────────────────────────────────────────────────────────────────────────────
# Reads the JSON list of phrases that Vosk's recogniser takes.
#
# Vosk makes a bigram with back-off of it, so the words may come in any order. Its own examples rely
# on that: `["oh one two three ...", "[unk]"]` is any string of digits. So this too is a loop, in
# which a whole phrase is far likelier than a loose word.

VOSK_OPENING = re.compile(r'\A\s*\[\s*("|\]\s*\Z)')

_LOOSE_WORD = 0.1  # the chance of one, in place of a phrase
_GOING_ON = 0.5


def read_vosk(text: str, path: str, lists: Lists) -> TaggedGraph:
    _check_size(text, path)
    entries = parse_json(path, text)
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, str) or re.search(r"[|<>{}\[\]]", entry.replace("[unk]", "")):
            raise InputError(
                f"{path}: entry {number}, {json.dumps(entry):.40}, is no phrase; "
                "a Vosk list holds only strings of words"
            )
    # [unk] is Vosk's word for other speech, which harpynet rejects without one.
    phrases = [written_words(part) for entry in entries for part in entry.split("[unk]")]
    graph = TaggedGraph()
    head, end = graph.new_state(), graph.new_state()
    loose = [[word] for phrase in phrases for word in phrase]
    for sequences, share in (phrases, 1 - _LOOSE_WORD), (loose, _LOOSE_WORD):
        ends = dict.fromkeys(graph.read(head, words) for words in sequences if words)
        for state in ends:
            graph.jump(state, end, math.log(len(ends) / share))
    graph.jump(START, head)
    graph.jump(end, head, -math.log(_GOING_ON))
    graph.jump(end, FINAL, -math.log(1 - _GOING_ON))
    return graph
