"""Reads files of transcripts to be scored. A file's format, or its column, may be told only by the
files beside it, so each is opened first and parsed later. pairing.py puts them side by side.
"""

import contextlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harpynet.corpus import formats
from harpynet.corpus.columns import Table, says_hypothesis
from harpynet.corpus.entries import by_id, trn_markup
from harpynet.corpus.kaldi import read_columns, read_speakers
from harpynet.corpus.manifests import (
    Selection,
    read_table,
    tell_column,
    unclear_hypotheses,
    utterances_of,
    with_row_numbers,
    words_column,
)
from harpynet.corpus.markup import Text, every_word
from harpynet.corpus.nist import parse_stm
from harpynet.corpus.parquet import COLUMNAR_SUFFIXES
from harpynet.corpus.runs import EarlierResult, Run, earlier_results
from harpynet.corpus.sets import check_no_table, read_selection, read_set, selected_rows, table_in
from harpynet.corpus.tables import is_json
from harpynet.corpus.text_files import (
    engine_words,
    recording_name,
    subtitle_words,
    tabled_words,
    without_printed_times,
    words_in,
)
from harpynet.corpus.utterance import Utterance, plain_id
from harpynet.errors import InputError, OptionError
from harpynet.results.result import Result
from harpynet.storage.files import read_text, reading
from harpynet.text.documents import TSV_HEADER, document_words, is_document
from harpynet.text.subtitles import subtitle_format
from harpynet.text.words import split_words

logger = logging.getLogger(__name__)

WITHOUT_IDS = ("lines", "whole")


@dataclass(frozen=True)
class Transcripts:
    """What one file or data set says of each id."""

    texts: Mapping[str, Text]
    speakers: Mapping[str, str] = field(default_factory=dict)
    slots: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    ids: Sequence[str] = ()  # all of them, with or without a text
    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    name: str = ""  # of the system that gave them
    run: Run | None = None

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> "Transcripts":
        return cls(
            {one.id: one.reference for one in utterances if one.text is not None},
            {one.id: one.speaker for one in utterances if one.speaker},
            {one.id: one.slots for one in utterances if one.slots is not None},
            [one.id for one in utterances],
            {one.id: one.columns for one in utterances if one.columns},
        )

    @classmethod
    def of_results(cls, results: Iterable[Result]) -> "Transcripts":
        """One that could not be decoded has no text. Only the words and the slots are kept."""
        ids, texts, slots = [], {}, {}
        for result in results:
            ids.append(result.id)
            if result.status != "error":
                texts[result.id], slots[result.id] = result.text, result.slots
        return cls(texts, slots=slots, ids=ids)

    @classmethod
    def from_texts(cls, texts: Mapping[str, Text]) -> "Transcripts":
        return cls(texts, ids=list(texts))

    @property
    def is_marked(self) -> bool:
        return tuple in set(map(type, self.texts.values()))


@dataclass
class Source:
    """Besides the named formats there are "set", "table", and "document": one recording's words."""

    path: Path
    text: str = ""
    format: str | None = None
    read: Transcripts | None = None
    utterances: list[Utterance] = field(default_factory=list)  # of a data set or an stm file
    table: Table | None = None
    columns: Sequence[str | None] = ()  # those of the table that may hold its words
    is_named: bool = False  # its column or its format, by the user
    earlier: Sequence[EarlierResult] = ()  # of the systems in a report

    @classmethod
    def of(cls, transcripts: Transcripts, utterances: Sequence[Utterance] = ()) -> "Source":
        """For what is not in a file."""
        return cls(
            Path(transcripts.name or "the hypotheses"), "", "set", transcripts, list(utterances)
        )

    def systems(self) -> list["Source"]:
        """Itself, unless it is a report of `evaluate`."""
        return [
            Source(
                self.path, "", "set", Transcripts(texts, {}, slots, [*texts | slots], {}, name, run)
            )
            for name, texts, slots, run in self.earlier
        ] or [self]

    @cached_property
    def segments(self) -> list[Utterance]:
        """Its utterances, if they are parts of recordings."""
        path, utterances = self.path, self.utterances
        if self.table:
            with contextlib.suppress(InputError):  # it names no audio
                utterances = utterances_of(self.table, self.columns[0])
        elif path.name == "text" and all(
            path.with_name(name).is_file() for name in ("segments", "wav.scp")
        ):
            utterances = read_set(path)
        return utterances if any(one.recording for one in utterances) else []


def open_source(path: Path, format: str | None, wanted: Selection) -> Source:
    if format not in (None, *formats.TRANSCRIPT_FORMATS):
        choices = ", ".join(formats.TRANSCRIPT_FORMATS)
        raise OptionError(f"there is no transcript format {format!r}; choose from {choices}")
    path = _path_of(path)
    with reading(path):
        if path.is_dir() or path.suffix.lower() in (".scp", ".fileids"):
            utterances = read_selection(path, wanted)
            return Source(path, "", "set", Transcripts.of(utterances), utterances)
    named = [wanted.column] if wanted.column else []
    if named or path.suffix.lower() in COLUMNAR_SUFFIXES:
        return _from_table(read_table([path], named), wanted)
    source = _open_text(path, format)
    if source.earlier and not wanted.hypotheses:
        raise InputError(f"{path}: is a report of `evaluate`; name the references before it")
    if source.format in ("json", "csv"):
        return _from_table(read_table([path], text=source.text), wanted)
    check_no_table(path, wanted)
    return source


def _path_of(path: Path) -> Path:
    return Path("/dev/stdin") if path == Path("-") else path


def _open_text(path: Path, format: str | None) -> Source:
    if path.suffix.lower() == ".textgrid":
        return Source(path, words_in(path), "document")
    text, is_named = read_text(path), bool(format)
    if any(said := tabled_words(path, text) or {}) or text == TSV_HEADER:
        return Source(path, text, "text", Transcripts.from_texts(said))
    if earlier := earlier_results(path, text):
        return Source(path, earlier=earlier)
    if (words := engine_words(path, text, own=format == "whole")) is not None:
        return Source(path, words, "document")
    if (words := without_printed_times(text)) != text:
        return Source(path, words, "document")
    if format is None or (format in WITHOUT_IDS and (subtitle_format(text) or is_json(text))):
        format = formats.evident_format(path, text)
    if format in (None, "whole") and not formats.has_kaldi_ids(path, text) and is_document(text):
        return Source(path, document_words(text), "document")
    if format in formats.SUBTITLES:
        return Source(path, subtitle_words(path, text), "document")
    if format == "stm":
        utterances = parse_stm(path, text)
        return Source(path, text, format, Transcripts.of(utterances), utterances)
    return Source(path, text, format, is_named=is_named)


def _from_table(table: Table, wanted: Selection) -> Source:
    table = selected_rows(table, wanted)
    columns: Sequence[str | None]
    if wanted.hypotheses and not wanted.column:  # `settle_column` chooses among them
        columns = table.hypothesis_columns() or [None]
    else:
        columns = [words_column(table, wanted)]
    return Source(
        table.path, "", "table", table=table, columns=columns, is_named=bool(wanted.column)
    )


def both_sides(path: Path, wanted: Selection, named: Sequence[str]) -> list[Source]:
    """The references of one table, and then each column of its hypotheses."""
    path, headings = _path_of(path), [*filter(None, [wanted.column]), *named]
    table = with_row_numbers(table_in(path, wanted, headings))
    said = [table.named(wanted.column)] if wanted.column else []
    heard = [table.named(name) for name in named] or table.hypothesis_columns(besides=said)
    if not named and heard[1:]:
        raise unclear_hypotheses(table, heard)
    reference = said[0] if said else table.reference_column(besides=heard)
    if not heard or not reference or reference in heard:
        raise InputError(
            f"{path}: has no two columns for references and hypotheses among {table.listed()}; "
            "name them with --ref-column and --hyp-column, or give a second file"
        )
    if not (said and named):
        columns = table.listed(heard), table.listed([reference])
        logger.info("%s: scoring %s against the references in %s", path, *columns)
    return [
        Source(path, "", "table", table=table, columns=[column], is_named=True)
        for column in (reference, *heard)
    ]


def settle_column(source: Source, reference: Source) -> None:
    """A column that repeats the references does not hold the hypotheses, if another might."""
    if not (table := source.table) or source.is_named or not source.columns[0]:
        return
    said = {plain_id(key): text for key, text in parsed(reference).texts.items()}

    def is_copy(column: str) -> bool:
        heard = _read_column(table, column).texts
        pairs = [(said[plain_id(k)], text) for k, text in heard.items() if plain_id(k) in said]
        return bool(pairs) and all(_plain_words(a) == _plain_words(b) for a, b in pairs)

    columns = [column for column in source.columns if column]
    if not says_hypothesis(columns[0]):
        columns += [c for c in table.spare if c not in table.word_columns and table.has_phrases(c)]
    others = [column for column in columns if not is_copy(column)] if columns[1:] else columns
    if not others or columns[0] in others:
        others = [column for column in source.columns if column]
    if others[1:] or others[0] not in table.word_columns:
        raise unclear_hypotheses(table, columns if others[0] != columns[0] else others)
    tell_column(table, others[0], hypotheses=True)
    if others[0] != source.columns[0]:
        source.columns, source.read = others, None


def _plain_words(text: Text) -> list[str]:
    return split_words(every_word(text))


def _read_column(table: Table, column: str | None) -> Transcripts:
    return Transcripts.of(utterances_of(table, column, needs_audio=False))


def settle_documents(sources: Sequence[Source]) -> None:
    """Beside subtitles, or the segments of one recording, a text with no ids is one transcript."""
    names = {
        plain_id(recording_name(source.path)) for source in sources if source.format == "document"
    }
    recordings = {plain_id(u.recording or u.id) for s in sources for u in s.utterances}
    if not names and (len(recordings) != 1 or not any(s.format == "stm" for s in sources)):
        return
    names |= recordings | {plain_id(one.id) for source in sources for one in source.utterances}
    for source in sources:
        if source.format in WITHOUT_IDS or (
            source.format is None and not formats.has_ids(source.path, source.text, names)
        ):
            source.format = "document"
        elif source.format is None:
            source.format = formats.format_matching(source.path, source.text, names)


def settle_formats(sources: Sequence[Source]) -> None:
    reference = sources[0]
    if not any(source.format for source in sources):
        for source in sources:
            if format := formats.own_format(source.path, source.text):
                source.format = format
                break
        else:
            for source in sources[1:] or sources:
                reference.format = formats.kaldi_or_lines(
                    reference.path, reference.text, source.text
                )
            if reference.format == "lines":
                logger.info("%s: found no ids, so lines are paired in order", reference.path)
    known = next(source for source in sources if source.format)
    for source in sources:
        if source.format is None and known.format in WITHOUT_IDS:
            source.format = known.format
        elif source.format is None:
            if not (ids := {plain_id(key) for key in parsed(known).ids}):
                raise InputError(f"{known.path}: holds no transcripts; check the path")
            source.format = formats.format_matching(source.path, source.text, ids)


def parsed(source: Source) -> Transcripts:
    if source.read is not None:
        return source.read
    path = source.path
    if source.format == "document":
        source.read = Transcripts.from_texts({recording_name(path): source.text})
    elif source.table:
        source.read = _read_column(source.table, source.columns[0])
    else:
        entries = formats.entries_of(path, source.text, str(source.format))
        remedy = f", or pass --format if the file is not in {source.format} form"
        table = by_id(path, entries, remedy)
        marked = trn_markup(path, table.values()) if source.format == "trn" else None
        lines: Sequence[Text] = marked or [entry.value for entry in table.values()]
        utt2spk = path.parent / "utt2spk"
        speakers = read_speakers(utt2spk) if path.name == "text" and utt2spk.is_file() else {}
        columns = read_columns(path.parent, speakers) if path.name == "text" else {}
        texts = dict(zip(table, lines, strict=True))
        source.read = Transcripts(texts, speakers, ids=list(table), columns=columns)
    return source.read
