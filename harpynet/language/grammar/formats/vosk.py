"""Reads the JSON list of phrases that Vosk's recogniser takes.

Vosk makes a bigram with back-off of it, so the words may come in any order. Its own examples rely
on that: `["oh one two three ...", "[unk]"]` is any string of digits. So this too is a loop, in
which a whole phrase is far likelier than a loose word.
"""

import json
import math
import re

from harpynet.errors import InputError
from harpynet.language.grammar.formats.phrase_list import check_size
from harpynet.language.grammar.graph import FINAL, START, TaggedGraph
from harpynet.language.grammar.lists import Lists
from harpynet.language.grammar.written import written_words
from harpynet.text.json_text import parse_json

OPENING = re.compile(r'\A\s*\[\s*("|\]\s*\Z)')

_LOOSE_WORD = 0.1  # the chance of one, in place of a phrase
_GOING_ON = 0.5


def read_vosk(text: str, path: str, lists: Lists) -> TaggedGraph:
    check_size(text, path)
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
