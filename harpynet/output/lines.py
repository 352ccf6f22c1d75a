"""The formats in which many results share one file. Each function returns whole lines."""

import json
import re
from urllib.parse import quote

from harpynet.corpus.ids import escape_id
from harpynet.output.layout import words_by_channel
from harpynet.output.prose import one_line, turns
from harpynet.results.result import Result, Word

_LINE_BREAK = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
# What would hide where "id: " begins or ends, or make the line a comment.
_NOT_IN_A_LABEL = re.compile(rf"{_LINE_BREAK.pattern}|(?<=:)\s|^\s|^#(?=\s)|^;(?=;)")


def text_lines(result: Result, bare: bool) -> str:
    """A line, or one for each turn of a dialogue. Unless `bare`, each begins with the id."""
    name = _NOT_IN_A_LABEL.sub(lambda match: quote(match[0]), result.id)
    label = "" if bare else f"{name}: "
    return "".join(f"{label}{line}\n" for line in list(turns(result)) or [_words(result)])


def json_line(result: Result) -> str:
    line = json.dumps(result.to_dict(), ensure_ascii=False)
    return _LINE_BREAK.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def kaldi_line(result: Result) -> str:
    return f"{escape_id(result.id)} {_words(result)}".rstrip() + "\n"


def trn_line(result: Result) -> str:
    return f"{_words(result)} ({escape_id(result.id, also='()')})".lstrip() + "\n"


def ctm_lines(result: Result) -> str:
    return "".join(
        ctm_line(escape_id(result.id), str(channel or 1), word)
        for channel, words in words_by_channel(result).items()
        for word in words
    )


def ctm_line(recording: str, channel: str, word: Word) -> str:
    """The recording's id, the channel, the start, the duration, the word, and any confidence."""
    start, end = round(word.start, 3), round(word.end, 3)
    confidence = "" if word.confidence is None else f" {word.confidence:.3f}"
    spelling = "_".join(word.word.split())
    return f"{recording} {channel} {start:.3f} {end - start:.3f} {spelling}{confidence}\n"


def _words(result: Result) -> str:
    return one_line(result.words)
