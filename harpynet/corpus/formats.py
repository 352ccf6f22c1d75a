"""The formats of transcript files, and how they are told apart.

Subtitles, JSON, tables, ctm, stm and trn show what they are. The hard case is a Kaldi `text` file
against plain lines, since an id is just a line's first word; the files being compared settle that
together.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import groupby, pairwise
from pathlib import Path

from harpynet.corpus.entries import (
    TRN_LINE,
    Entry,
    kaldi_entries,
    numbered_lines,
    parse_seconds,
    trn_entries,
)
from harpynet.corpus.nist import TimedWord, Track
from harpynet.corpus.tables import JSON_SUFFIXES, find_fleurs, find_header, is_json
from harpynet.corpus.utterance import plain_id
from harpynet.errors import InputError
from harpynet.text.documents import TIMESTAMP, document_words, without_names
from harpynet.text.subtitles import subtitle_format
from harpynet.text.words import is_unspaced

SUBTITLES = ("srt", "vtt")
TRANSCRIPT_FORMATS = (
    "kaldi",
    "text",
    "trn",
    "ctm",
    "stm",
    "json",
    "csv",
    "lines",
    "whole",
    *SUBTITLES,
)

_SAMPLE_LINES = 500  # enough to tell a file's shape
_TIME = r"\d+(?:[.,]\d+)?"
_CTM_LINE = re.compile(rf"\S+\s+\S+\s+(?={_TIME}\s+{_TIME}\s+\S)(?:\d+\s+)?\d+[.,]")
_STM_LINE = re.compile(rf"(?:\S+\s+){{3}}(?={_TIME}\s+{_TIME}(?!\S))(?:\d+\s+)?\d+[.,]")
_ID_SHAPE = re.compile(r"[\d_/]")
_WRITTEN_NUMBER = re.compile(r"[$£€][\d.,]+|[\d.]+%|\d+(?:st|nd|rd|th|0s)|\d{1,3}(?:,\d{3})+")
# Sentences often begin with these, and recordings are hardly ever named so.
_OPENING_WORDS = frozenset(
    "the an i it he she we you they this that there these those and but in if is are was "  # noqa: SIM905
    "what who how when where why my his her our your can do please i'm it's i'd".split()
)


def evident_format(path: Path, text: str) -> str | None:
    """The format, where the file's name or shape leaves no doubt."""
    suffix = path.suffix.lower()
    if suffix in (".trn", ".transcription"):
        return "trn"
    if suffix in (".ctm", ".stm", ".srt", ".vtt"):
        return suffix[1:]
    if subtitles := subtitle_format(text):
        return "vtt" if subtitles == "vtt" else "srt"  # other subtitles are read as SubRip
    if is_json(text) or suffix in JSON_SUFFIXES:
        return "json"
    if suffix == ".csv" or find_header(text, least_columns=2) or find_fleurs(text):
        return "csv"
    lines = [line for _, line in numbered_lines(_sample(text))]
    is_ctm = _most([bool(_CTM_LINE.match(line)) for line in lines])
    # A speaker's number looks like a time in ctm, whose lines are short.
    if _most([bool(_STM_LINE.match(line)) for line in lines]) and (
        not is_ctm or any(len(line.split()) > 6 for line in lines)
    ):
        return "stm"
    if is_ctm:
        return "ctm"
    endings = [TRN_LINE.fullmatch(line) for line in lines]
    if _most([bool(ending) for ending in endings]):
        starts_with_ids = _look_like_ids(list(kaldi_entries(_sample(text))))
        if not starts_with_ids or _most([bool(_ID_SHAPE.search(e[2])) for e in endings if e]):
            return "trn"
        raise InputError(
            f"{path}: its lines seem to have an id at both ends; "
            "say which with --format kaldi or --format trn"
        )
    return None


def format_matching(path: Path, text: str, known_ids: Set[str]) -> str:
    """The format under which a file has the ids that another file is known to have."""
    found = {
        format: sum(plain_id(entry.id) in known_ids for entry in entries)
        for format, entries in (("kaldi", kaldi_entries(text)), ("text", _colon_entries(text)))
    }
    if any(found.values()):
        return max(found, key=found.__getitem__)
    own = own_format(path, text)
    if own is None and text.strip():
        raise InputError(
            f"{path}: no line starts with an id from the other file, such as "
            f"{min(known_ids)[:80]!r}; start each line with its id"
        )
    return own or "kaldi"


def has_ids(path: Path, text: str, known_ids: Set[str]) -> bool:
    """Whether its lines start with ids, as opposed to being running text."""
    firsts = (plain_id(entry.id.removesuffix(":")) for entry in kaldi_entries(_sample(text)))
    return any(first in known_ids for first in firsts) or own_format(path, text) == "kaldi"


def has_kaldi_ids(path: Path, text: str) -> bool:
    """Whether its lines start as Kaldi's do, whatever empty ones lie between them."""
    entries = list(kaldi_entries(_sample(text)))
    return path.name == "text" or _look_like_ids(entries)


def own_format(path: Path, text: str) -> str | None:
    """Kaldi's or harpynet's text format, if the lines plainly start with ids."""
    entries = list(kaldi_entries(_sample(text)))
    if _most([entry.id.endswith(":") for entry in entries]):
        return "text"
    if not has_kaldi_ids(path, text):
        return None
    if _most([bool(re.search("[,;|]", entry.id)) for entry in entries]):
        raise InputError(
            f"{path}:{entries[0].line}: {entries[0].id[:80]!r} looks like a row of a table; "
            "add a header such as id,text, or pass --format kaldi if that is an id"
        )
    return "kaldi"


def kaldi_or_lines(path: Path, reference: str, hypothesis: str) -> str:
    """The format of two files whose first words do not look like ids, though they might be."""
    wanted, heard = list(kaldi_entries(reference)), list(kaldi_entries(hypothesis))
    firsts = {entry.id for entry in wanted}
    could_be_ids = (
        len(firsts) == len(wanted) > 1
        and any(entry.value for entry in wanted + heard)
        and _most([entry.id in firsts for entry in heard])
        and not any(first.lower() in _OPENING_WORDS for first in firsts)
    )
    if not could_be_ids or _is_prose(wanted):
        return "lines"
    if is_wrapped([reference, hypothesis]) and firsts.intersection(heard[0].value.split()):
        return "lines"
    if len(heard) < len(wanted) and len(hypothesis.splitlines()) < wanted[-1].line:
        return "kaldi"  # some are missing, so the lines cannot be parallel
    raise InputError(
        f"{path}:{wanted[0].line}: {wanted[0].id[:80]!r} could be an id or a word; pass "
        "--format kaldi if each line starts with an id, or --format lines to pair lines in order"
    )


def is_wrapped(texts: Sequence[str]) -> bool:
    """Whether one file has on a single line what another has on several."""
    single = [len(text) for text in texts if text.strip() and "\n" not in text.strip()]
    several = [len(text) for text in texts if "\n" in text.strip()]
    return bool(single and several) and 3 * min(single) > 2 * max(several)


def _is_prose(entries: Sequence[Entry]) -> bool:
    """Whether the first words run on into sentences: "Hello, world", "Good morning to you."."""
    if any(entry.id.endswith((",", ".", "?", "!")) for entry in entries):
        return True
    return all(
        entry.id.istitle() and entry.value[:1].islower() and entry.value.endswith((".", "?", "!"))
        for entry in entries
    )


def entries_of(path: Path, text: str, format: str) -> Iterator[Entry]:
    if format == "trn":
        return trn_entries(path, text)
    if format == "ctm":
        return _ctm_entries(path, text)
    return _colon_entries(text) if format == "text" else kaldi_entries(text)


def _colon_entries(text: str) -> Iterator[Entry]:
    """Lines of "id: words", as `transcribe` prints them. The id may have spaces. An input has
    several lines only if they go on with times or speakers."""
    entries = []
    for number, line in numbered_lines(text):
        key, *words = re.split(r":(?:\s|$)", line, maxsplit=1)
        entries.append(Entry(number, key, "".join(words)))
    for _, group in groupby(entries, lambda entry: entry.id):
        own = list(group)
        said = [entry.value for entry in own]
        if all(map(TIMESTAMP.match, said)) or without_names(said) != said:
            own = [own[0]._replace(value=document_words("\n".join(said)))]
        yield from own


def ctm_words(path: Path, text: str) -> Iterator[TimedWord]:
    for number, line in numbered_lines(text):
        place, fields = f"{path}:{number}", line.split()
        if len(fields) < 5 or (fields[5:] and not re.fullmatch(r"NA|[-+\d.,eE]+", fields[5])):
            raise InputError(f"{place}: write an id, a channel, a start, a duration and one word")
        if fields[4].upper() == "<ALT_BEGIN>":
            raise InputError(f"{place}: alternatives are read in trn and stm, not in ctm; keep one")
        start, duration = (parse_seconds(place, time, decimal_comma=True) for time in fields[2:4])
        yield TimedWord(Track(*fields[:2]), start, duration, number, fields[4])


def _ctm_entries(path: Path, text: str) -> Iterator[Entry]:
    """A recording's words in order of time. Where it has several channels, ids are ID-CHANNEL."""
    recordings: dict[str, dict[str, list[tuple[float, int, str]]]] = defaultdict(dict)
    for (key, channel), start, _, number, word in ctm_words(path, text):
        recordings[key].setdefault(channel, []).append((start, number, word))
    for key, channels in recordings.items():
        for channel, words in channels.items():
            name = f"{key}-{channel}" if len(channels) > 1 else key
            yield Entry(words[0][1], name, " ".join(word for _, _, word in sorted(words)))


def _look_like_ids(entries: Sequence[Entry]) -> bool:
    """Ids have a digit, "_" or "/". Bare numbers and letters are ids if they count the lines."""
    firsts = [entry.id.lower() for entry in entries]
    if _most([_is_speech(entry) for entry in entries]):
        return False
    if not all(first.isdecimal() or len(first) == 1 for first in firsts):
        return _most([bool(_ID_SHAPE.search(first)) for first in firsts])
    counting = {"0", "1", "a"} & set(firsts[:1]) and len(firsts) > 1
    padded = all(len(first) > 4 or re.match(r"0\d", first) for first in firsts)
    in_order = all(a.zfill(20) < b.zfill(20) for a, b in pairwise(firsts))
    # Among spelled letters or digits, the first is just one more.
    rest = [word for entry in entries for word in entry.value.split()]
    spelled = _most([len(word) == 1 or word.isdecimal() for word in rest])
    return bool(rest and not spelled and (padded or (counting and in_order)))


def _is_speech(entry: Entry) -> bool:
    """Whether a first word is one, though it may have digits: "21st", or a sentence of Chinese."""
    if is_unspaced(entry.id):
        return not entry.value or bool(re.search("[，。、？！]", entry.id))
    return bool(_WRITTEN_NUMBER.fullmatch(entry.id) or TIMESTAMP.fullmatch(entry.id))


def _sample(text: str) -> str:
    return "\n".join(text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])


def _most(votes: Sequence[bool]) -> bool:
    return 2 * sum(votes) > len(votes)
