"""The one record that every kind of input becomes, and its id."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from harpynet.corpus.markup import Marked, Text
from harpynet.corpus.parquet import AudioCell, open_cell
from harpynet.results.notebook import html_table
from harpynet.results.result import Channel


@dataclass(frozen=True)
class Utterance:
    """A recording, or a stretch of one, and what is known about it."""

    id: str
    path: str  # "-" is standard input
    text: str | None = None  # None when there is no transcript; "" when nothing is said
    speaker: str | None = None
    start: float = 0.0  # seconds
    end: float | None = None  # None for the end of the recording
    channel: int | None = None  # counted from 1
    slots: Mapping[str, str] | None = field(default=None, hash=False)
    problem: str | None = None  # why this entry alone cannot be decoded
    offset: int | None = None  # where its matrix begins, if `path` is a Kaldi archive
    cell: AudioCell | None = None  # where its audio lies, if `path` is a Parquet or Arrow file
    recording: str | None = None  # the id of the recording that it is a part of, if it is one
    channel_name: str | None = None  # what NIST's files call its channel, such as "A"
    marked: Marked | None = None  # the text in NIST's markup, if it came from a file in that
    track: int | None = None  # a video's sound track, from 1; None for its default
    each_channel: bool = False  # its channels are decoded apart, as a dialogue
    # A transcript that has a file to itself, with its lines, labels and cues. This is aligned.
    document: str | None = field(default=None, repr=False, compare=False)
    # What else the set says of it, such as its accent, by the column's heading.
    columns: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.path, str):  # a user may give a Path
            object.__setattr__(self, "path", os.fspath(self.path))

    @property
    def reference(self) -> Text:
        """What a hypothesis is scored against."""
        return (self.text or "") if self.marked is None else self.marked

    def audio(self) -> str | BinaryIO:
        """What to open for its sound."""
        return open_cell(self.path, self.cell) if self.cell else self.path

    @property
    def voice(self) -> str:
        """Its speaker. Where that is unknown, each recording is taken to have its own."""
        return self.speaker or (self.id if self.cell else self.path)


class Utterances(list[Utterance]):
    """A data set's utterances: a list, which a notebook shows as a table."""

    def __init__(self, utterances: Iterable[Utterance] = (), path: str | None = None) -> None:
        super().__init__(utterances)
        self.path = path  # of the set

    def _repr_html_(self) -> str:
        rows = ((one.id, one.path, one.speaker, one.text) for one in self)
        return html_table(("Id", "Path", "Speaker", "Text"), rows, len(self))


def on_channel(
    channel: Channel, track: int | None, utterances: Sequence[Utterance]
) -> Sequence[Utterance]:
    if track is not None:
        utterances = [replace(u, track=track) for u in utterances]
    if channel == "each":  # a set that names an entry's channel has taken its calls apart already
        return [replace(u, each_channel=not u.channel) for u in utterances]
    return utterances if channel is None else [replace(u, channel=channel) for u in utterances]


# ── Ids: making them from paths, keeping them distinct, and fitting them in one field ─────────────


def ids_for_paths(paths: Sequence[str]) -> list[str]:
    """Each file's name without its extension, with as much of the path as keeps ids distinct.

    A file that is named twice gets the same id twice.
    """
    files = [PurePath(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - keep links' names
    namesakes = defaultdict(list)
    for file in dict.fromkeys(files):
        namesakes[file.stem].append(file)
    ids = {}
    for group in namesakes.values():
        in_folder = Counter(file.parent for file in group)
        for depth in range(max(len(file.parts) for file in group)):
            names = {
                file: "/".join(
                    (
                        *file.parts[1:-1][max(0, len(file.parts) - 2 - depth) :],
                        file.stem if in_folder[file.parent] == 1 else file.name,
                    )
                )
                for file in group
            }
            if len(set(names.values())) == len(group):
                break
        ids.update(names)
    return [_writable(ids[file]) for file in files]


def _writable(name: str) -> str:
    """A byte of a file's name that is not UTF-8 is written as %E9, which every format can hold.

    Python makes it a lone surrogate, which older results have spelled out.
    """
    spelled = name.encode(errors="backslashreplace").decode()
    return re.sub(r"\\udc([89a-f][\da-f])", lambda byte: f"%{byte[1].upper()}", spelled)


def segment_id(recording: str, start: float, end: float) -> str:
    """With the times in hundredths of a second, as in Kaldi's recipes."""
    return f"{recording}-{round(100 * start):07}-{round(100 * end):07}"


def made_distinct(names: Sequence[str], key: Callable[[str], str] = str) -> list[str]:
    """The names with -2, -3... added to repeats. Two names are the same if their keys are."""
    taken = {key(name) for name in names}
    last_number: dict[str, int] = {}
    distinct = []
    for name in names:
        first = key(name)
        if first in last_number:
            number = last_number[first] + 1
            while key(f"{name}-{number}") in taken:
                number += 1
            last_number[first], name = number, f"{name}-{number}"
            taken.add(key(name))
        else:
            last_number[first] = 1
        distinct.append(name)
    return distinct


def escape_id(utterance_id: str, also: str = "") -> str:
    """The id as one field of a line: spaces, comment marks and `also` are percent-encoded."""
    unsafe = rf"[\s\x00-\x1f\x7f{re.escape(also)}]|^[;#]"
    return re.sub(unsafe, lambda match: quote(match[0], safe=""), utterance_id)


def plain_id(utterance_id: str) -> str:
    """One spelling for an id, whether or not it was escaped or had its accents decomposed."""
    return unicodedata.normalize("NFC", _writable(unquote(utterance_id, errors="surrogateescape")))


def some_of(names: Iterable[str], shown: int = 3, show: Callable[[str], str] = repr) -> str:
    """The first few names, for a message."""
    names = list(names)
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(show(name[:80]) for name in names[:shown]) + rest
