"""What the columns of a table hold: audio, ids, times, and whose words.

An engine's output often keeps the references beside its hypotheses, under any names. So the
columns of words are found by their headings and by their contents, and a doubt is an error.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harpynet.corpus.utterance import some_of
from harpynet.errors import InputError
from harpynet.text.words import by_character, split_words

logger = logging.getLogger(__name__)

# Headings are matched in lower case, without spaces or punctuation. Each role's best is first.
_ROLES = {
    "audio": "audiofilepath audiopath audiofile wavfilename wavpath wavfile filepath path "
    "filename file audio wav audiofilename",
    "id": "id uttid utteranceid utt key",
    "name": "segmentid audioid sampleid clipid fileid name",  # an id, where nothing else is one
    "speaker": "speaker speakerid spkid spk clientid",
    "channel": "channel",
    "slots": "slots",
    "split": "split",
    "status": "status",
}

# Words, which may be either side's.
_TEXT = (
    *("text", "sentence", "transcript", "transcription", "wrd", "words"),
    *("normalizedtext", "textnormalized", "rawtranscription", "rawtext"),
)
_NOUN = "(?:text|txt|transcript(?:ion)?s?|sentences?|str|words)?"
_REFERENCE = re.compile(f"{_NOUN}(?:ref(?:erence)?s?|(?:ground)?truth|gt|gold){_NOUN}")
_HYPOTHESIS = re.compile(
    f"(?:model|asr)?{_NOUN}(?:hyp(?:o|othes[ie]s)?s?|pred(?:icted|iction)?s?){_NOUN}"
)
# These are used for other things too, as "label" is for an intent.
_MAYBE_REFERENCE = re.compile(
    "^(?:ref|gt|true)|reference|truth|gold|actual|expected|human|manual|correct|target|tgt|label"
)
_MAYBE_HYPOTHESIS = re.compile(
    "^(?:hyp|pred|stt)|asr|hypothes|predict|recogni[sz]|decoded|generated|output|whisper"
)
_OTHER_SPELLING = re.compile("norm|raw|clean|itn|punct|pnc|unprocessed")

NO_VALUE = "(none)"
_SAMPLE_ROWS = 200
_SHARED_WORDS = 0.3  # between two columns that transcribe the same speech

_TIME_NAMES = {
    "start": "start|begin|beginning|onset|offset|[tx]min|from",
    "end": "end|stop|finish|[tx]max|to",
    "duration": "duration|dur|length",
}
_TIME = (
    "(?:segment|seg|audio|clip|utterance|utt|speech|time|timestamp|t)?(?P<name>{})"
    "(?:time|timestamp|ts|offset)?(?:in)?"
    "(?:(?P<ms>ms|msecs?|millis|milliseconds?)|(?P<samples>samples?)|s|secs?|seconds?)?"
)
_TIME_OF_SEGMENT = ("from", "to", "length")  # elsewhere, these may be callers or counts
_TIME_LIKE = re.compile(r"start|begin|onset|offset|^end|end$|stop|^t\d$|timestamps?$|^time|^span")

Unit = Literal["seconds", "ms", "samples"]


class Row(NamedTuple):
    file: Path
    line: int
    cells: dict[str, Any]  # by plain heading

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"

    def get(self, role: str) -> Any:
        """From its best column for the role. The rows of JSON need not all have the same."""
        column = roles_of(tuple(self.cells)).get(role)
        return self.cells[column] if column else None


class TimeColumn(NamedTuple):
    column: str
    unit: Unit


@dataclass
class Table:
    path: Path
    headings: dict[str, str]  # each plain heading, as it is written
    rows: list[Row]
    decimal_comma: bool = False

    def named(self, heading: str) -> str:
        """The column that a user means."""
        if plain(heading) not in self.headings:
            raise InputError(
                f"{self.path}: has no column {heading[:80]!r}; choose from {self.listed()}"
            )
        return plain(heading)

    def listed(self, columns: Iterable[str] | None = None) -> str:
        return some_of((self.headings[column] for column in columns or self.headings), 12)

    @cached_property
    def sample(self) -> list[Row]:
        return self.rows[:: 1 + len(self.rows) // _SAMPLE_ROWS]

    @cached_property
    def spare(self) -> list[str]:
        """The columns that have no other role, and so may hold words."""
        taken = {name for names in _ROLES.values() for name in names.split()}
        if any(isinstance(row.cells.get("words"), list) for row in self.sample):
            taken.add("words")  # with their times
        return [column for column in self.headings if column not in taken]

    def words_of(self, column: str | None) -> list[Any]:
        """Manifests that were joined may have `text` in some rows and `sentence` in the others."""
        names = [name for name in _TEXT if name in self.spare]
        if column in names[:-1] and all(len(row.cells.keys() & names) < 2 for row in self.rows):
            return [next((r.cells[n] for n in names if n in r.cells), None) for r in self.rows]
        return [row.cells.get(column) if column else None for row in self.rows]

    def plain_cells(self, row: Row) -> dict[str, Any]:
        """Those that hold one string or number, by their headings as they are written."""
        cells = ((self.headings.get(column), cell) for column, cell in row.cells.items())
        return {name: cell for name, cell in cells if name and not isinstance(cell, dict | list)}

    def has_phrases(self, column: str) -> bool:
        cells = (row.cells.get(column) for row in self.sample)
        return any(isinstance(cell, str) and len(_words(cell)) > 2 for cell in cells)

    @cached_property
    def word_columns(self) -> list[str]:
        """The one with the best heading, and then the others that transcribe the same speech."""
        known = [column for column in _TEXT if column in self.spare]
        for says in (_REFERENCE.fullmatch, _HYPOTHESIS.fullmatch):
            known += filter(says, self.spare)
        if not known:
            hinted = (c for c in self.spare if _says_reference(c) or says_hypothesis(c))
            known = [column for column in hinted if self.has_phrases(column)]
        if not known:
            return []
        others = (column for column in dict.fromkeys(known + self.spare) if column != known[0])
        return [known[0], *(column for column in others if self._is_rival(column, known[0]))]

    def _is_rival(self, column: str, first: str) -> bool:
        if column in _TEXT or _HYPOTHESIS.fullmatch(column):
            return True
        if _REFERENCE.fullmatch(column) and self.has_phrases(column):
            return True
        shared = total = 0
        for row in self.sample:
            if isinstance(cell := row.cells.get(column), str) and cell:
                ours, theirs = set(_words(cell)), set(_words(str(row.cells.get(first) or "")))
                shared += len(ours & theirs)
                total += max(len(ours), len(theirs))
        return shared > _SHARED_WORDS * total

    def reference_column(self, besides: Sequence[str] = ()) -> str | None:
        """`besides` are the columns that are known to hold hypotheses."""
        columns = [column for column in self.word_columns if column not in besides]
        if not columns:
            return None
        columns = [column for column in columns if not says_hypothesis(column)] or columns
        return next(filter(_REFERENCE.fullmatch, columns), columns[0])

    def hypothesis_columns(self, besides: Sequence[str] = ()) -> list[str]:
        """Those that may hold the hypotheses. It takes the references to tell several apart."""
        columns = [column for column in self.word_columns if column not in besides]
        for is_likely in (
            lambda column: not _says_reference(column),
            says_hypothesis,
            lambda column: not _OTHER_SPELLING.search(column),
        ):
            columns = list(filter(is_likely, columns)) or columns
        return columns

    def time_columns(self, has_segments: bool) -> dict[str, TimeColumn]:
        """Those of the start, the end and the duration. It `has_segments` if rows share a file."""
        found: dict[str, TimeColumn] = {}
        for role, names in _TIME_NAMES.items():
            if role == "end" and "start" in found and "onset" in found["start"].column:
                names += "|offset"  # as phoneticians use the word
            matches = [m for c in self.headings if (m := re.fullmatch(_TIME.format(names), c))]
            for match in sorted(matches, key=lambda one: names.find(one["name"])):
                if has_segments or match["name"] not in _TIME_OF_SEGMENT:
                    unit: Unit = "ms" if match["ms"] else "seconds"
                    found.setdefault(role, TimeColumn(match[0], "samples" if match[3] else unit))
        self._report_other_times(found, has_segments)
        return found

    def _report_other_times(self, found: dict[str, TimeColumn], has_segments: bool) -> None:
        used = [one.column for one in found.values()]
        others = [column for column in self.spare if column not in used and self._counts(column)]
        times = [column for column in others if _TIME_LIKE.search(column)]
        remedy = "head times in seconds 'start' and 'end', or 'start_ms' and 'end_ms'"
        if has_segments and not ("start" in found and found.keys() & {"end", "duration"}):
            if times:
                raise InputError(
                    f"{self.path}: its rows share recordings, and it is not clear which parts "
                    f"{self.listed(times)} mean; {remedy}"
                )
            times = others
        if times:
            logger.warning("%s: ignored %s; %s", self.path, self.listed(times), remedy)

    def _counts(self, column: str) -> bool:
        """Whether its cells are numbers or times, or pairs of them."""
        cells = [str(cell) for row in self.sample if (cell := row.cells.get(column))]
        return bool(cells) and all(re.fullmatch(r"[-\d\s.,:;\[\]()ms]+", cell) for cell in cells)


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


@lru_cache(maxsize=64)
def roles_of(columns: tuple[str, ...]) -> dict[str, str]:
    """The best column for each role that has one."""
    return {
        role: name
        for role, names in _ROLES.items()
        for name in reversed(names.split())
        if name in columns
    }


def values_of_column(
    heading: str,
    ids: Iterable[str],
    columns: Mapping[str, Mapping[str, Any]],
    speakers: Mapping[str, str | None],
) -> dict[str, list[str]]:
    """The ids that have each value, in the values' order. Any layout's speakers are a column."""
    known = dict.fromkeys(name for cells in columns.values() for name in cells)
    if any(speakers.values()):
        known["speaker"] = None
    if not (names := [name for name in known if plain(name) == plain(heading)]):
        remedy = f"choose from {some_of(known, 20)}" if known else "it has only ids and words"
        raise InputError(f"the set has no column {heading[:80]!r}; {remedy}")
    groups = defaultdict(list)
    for key in ids:
        value = columns.get(key, {}).get(names[0])
        if value is None and names[0] == "speaker":
            value = speakers.get(key)
        groups[NO_VALUE if value is None else str(value).strip() or NO_VALUE].append(key)
    return {value: groups[value] for value in sorted(groups, key=_in_order)}


def _in_order(value: str) -> tuple[int, float, str]:
    """Numbers by their size, then words, and then the rows that have neither."""
    if re.fullmatch(r"-?\d+(\.\d+)?", value):
        return 0, float(value), value
    return 1 + (value == NO_VALUE), 0, value.casefold()


def is_known(column: str) -> bool:
    """Whether the heading alone shows that harpynet reads the column."""
    return bool(roles_of((column,))) or names_words(column) or _names_time(column)


def names_words(column: str) -> bool:
    return column in _TEXT or bool(_REFERENCE.fullmatch(column) or _HYPOTHESIS.fullmatch(column))


def is_header(cells: Sequence[str], least: int, named: Sequence[str] = ()) -> bool:
    """Whether `least` cells are known headings, and they are enough to read the table by.

    `named` are the columns that the user asked for.
    """
    columns = tuple(plain(cell) for cell in cells)
    if len(columns) >= least and any(plain(name) in columns for name in named):
        return True
    roles, words = roles_of(columns), set(filter(names_words, columns))
    if roles.keys() & {"id", "name"} and least < 2:
        words.update(c for c in columns if _says_reference(c) or says_hypothesis(c))
    has_ids_and_words = words and (roles.keys() & {"id", "name"} or len(words) > 1)
    return sum(map(is_known, set(columns))) >= least and bool("audio" in roles or has_ids_and_words)


def _names_time(column: str) -> bool:
    match = re.fullmatch(_TIME.format("|".join(_TIME_NAMES.values())), column)
    return bool(match and match["name"] not in _TIME_OF_SEGMENT)


def _says_reference(column: str) -> bool:
    return bool(_REFERENCE.fullmatch(column) or _MAYBE_REFERENCE.search(column))


def says_hypothesis(column: str) -> bool:
    return bool(_HYPOTHESIS.fullmatch(column) or _MAYBE_HYPOTHESIS.search(column))


def _words(text: str) -> list[str]:
    return by_character(split_words(text[:1000]))
