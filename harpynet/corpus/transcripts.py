"""Reads a reference and the hypotheses that are to be scored against it, keyed by the same ids."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from harpynet.corpus import formats
from harpynet.corpus.columns import Table, says_hypothesis
from harpynet.corpus.entries import by_id, trn_markup
from harpynet.corpus.kaldi import read_speakers
from harpynet.corpus.manifests import (
    Selection,
    read_table,
    tell_column,
    unclear_hypotheses,
    utterances_of,
    with_row_numbers,
    words_column,
)
from harpynet.corpus.markup import Text, every_word, has_alternatives, joined, word_part
from harpynet.corpus.nist import parse_stm, words_by_segment, words_by_utterance
from harpynet.corpus.parquet import COLUMNAR_SUFFIXES
from harpynet.corpus.sets import check_no_table, read_selection, read_set, selected_rows, table_in
from harpynet.corpus.tables import is_json
from harpynet.corpus.text_files import (
    engine_words,
    recording_name,
    subtitle_words,
    without_printed_times,
    words_in,
)
from harpynet.corpus.utterance import Utterance, plain_id, some_of
from harpynet.corpus.whole_recordings import by_recording
from harpynet.errors import InputError, OptionError
from harpynet.storage.files import PathLike, read_text, reading
from harpynet.text.subtitles import subtitle_format
from harpynet.text.words import split_words

logger = logging.getLogger(__name__)

Value = TypeVar("Value")
_WITHOUT_IDS = ("lines", "whole")


@dataclass(frozen=True)
class Transcripts:
    """What one file or data set says of each id."""

    texts: Mapping[str, Text]
    speakers: Mapping[str, str] = field(default_factory=dict)
    slots: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    ids: Sequence[str] = ()  # all of them, with or without a text

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> "Transcripts":
        return cls(
            {one.id: one.reference for one in utterances if one.text is not None},
            {one.id: one.speaker for one in utterances if one.speaker},
            {one.id: one.slots for one in utterances if one.slots is not None},
            [one.id for one in utterances],
        )

    @classmethod
    def from_texts(cls, texts: Mapping[str, Text]) -> "Transcripts":
        return cls(texts, ids=list(texts))

    @property
    def is_marked(self) -> bool:
        return not all(isinstance(text, str) for text in self.texts.values())


@dataclass
class _Source:
    """Besides the named formats there are "set", "table", and "document": one recording's words."""

    path: Path
    text: str = ""
    format: str | None = None
    read: Transcripts | None = None
    utterances: list[Utterance] = field(default_factory=list)  # of a data set or an stm file
    table: Table | None = None
    columns: Sequence[str | None] = ()  # those of the table that may hold its words
    is_named: bool = False  # its column or its format, by the user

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


def read_transcripts(
    reference: PathLike,
    *hypotheses: PathLike,
    format: str | None = None,
    hypothesis_format: str | None = None,
    common_ids: bool = False,
    split: str | None = None,
    reference_column: str | None = None,
    hypothesis_columns: Sequence[str] = (),
) -> list[Transcripts]:
    """The reference and then each file of hypotheses, under the reference's spelling of the ids.

    `format` is one of TRANSCRIPT_FORMATS, for the reference, and `hypothesis_format` for the
    others. Where none is named, a file that could be read in two ways is an InputError. With
    `common_ids`, only the ids that every file has are kept.

    With no `hypotheses`, the reference is a table that holds them too. Each of the
    `hypothesis_columns` of each table is a system of its own.
    """
    side = Selection(split, reference_column, to_score=True)
    other = Selection(split, hypotheses=True, to_score=True)
    sides = [other._replace(column=name) for name in hypothesis_columns] or [other]
    if hypotheses:
        sources = [_open(Path(reference), format, side)]
        sources += [_open(Path(p), hypothesis_format, one) for p in hypotheses for one in sides]
    else:
        sources = _both_sides(Path(reference), side, hypothesis_columns)
    _settle_documents(sources)
    _settle_formats(sources)
    if any(source.format in _WITHOUT_IDS for source in sources):
        files = _paired_by_position(sources)
    else:
        files = _paired_by_id(sources, common_ids)
    for source, heard in zip(sources[1:], files[1:], strict=True):
        if heard.texts and all(text == files[0].texts[key] for key, text in heard.texts.items()):
            logger.warning(
                "%s: is the reference, letter for letter; check that it holds the hypotheses",
                source.path,
            )
    return files


def _paired_by_id(sources: Sequence[_Source], common_ids: bool) -> list[Transcripts]:
    first, *others = sources
    if not _parsed(first).texts and not _parsed(first).slots:
        raise InputError(f"{first.path}: holds no transcripts; check the path")
    for source in others:
        _settle_column(source, first)
        source.read = _hypotheses(source, first)
    if any(_is_cut_otherwise(source, first) for source in others):
        _join_segments(sources)
    wanted = _parsed(first)
    heard = [_matched(wanted, _named_like(s, first), s.path, common_ids) for s in others]
    return _in_common([wanted, *heard]) if common_ids else [wanted, *heard]


def _open(path: Path, format: str | None, wanted: Selection) -> _Source:
    if format not in (None, *formats.TRANSCRIPT_FORMATS):
        choices = ", ".join(formats.TRANSCRIPT_FORMATS)
        raise OptionError(f"there is no transcript format {format!r}; choose from {choices}")
    path = _path_of(path)
    with reading(path):
        if path.is_dir() or path.suffix.lower() in (".scp", ".fileids"):
            utterances = read_selection(path, wanted)
            return _Source(path, "", "set", Transcripts.of(utterances), utterances)
    named = [wanted.column] if wanted.column else []
    if named or path.suffix.lower() in COLUMNAR_SUFFIXES:
        return _from_table(read_table([path], named), wanted)
    source = _open_text(path, format)
    if source.format in ("json", "csv"):
        return _from_table(read_table([path], text=source.text), wanted)
    check_no_table(path, wanted)
    return source


def _path_of(path: Path) -> Path:
    return Path("/dev/stdin") if path == Path("-") else path


def _open_text(path: Path, format: str | None) -> _Source:
    if path.suffix.lower() == ".textgrid":
        return _Source(path, words_in(path), "document")
    text, is_named = read_text(path), bool(format)
    if (words := engine_words(path, text, own=format == "whole")) is not None:
        return _Source(path, words, "document")
    if (words := without_printed_times(text)) != text:
        return _Source(path, words, "document")
    if format is None or (format in _WITHOUT_IDS and (subtitle_format(text) or is_json(text))):
        format = formats.evident_format(path, text)
    if format in formats.SUBTITLES:
        return _Source(path, subtitle_words(path, text), "document")
    if format == "stm":
        utterances = parse_stm(path, text)
        return _Source(path, text, format, Transcripts.of(utterances), utterances)
    return _Source(path, text, format, is_named=is_named)


def _from_table(table: Table, wanted: Selection) -> _Source:
    table = selected_rows(table, wanted)
    columns: Sequence[str | None]
    if wanted.hypotheses and not wanted.column:  # `_settle_column` chooses among them
        columns = table.hypothesis_columns() or [None]
    else:
        columns = [words_column(table, wanted)]
    return _Source(
        table.path, "", "table", table=table, columns=columns, is_named=bool(wanted.column)
    )


def _both_sides(path: Path, wanted: Selection, named: Sequence[str]) -> list[_Source]:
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
        _Source(path, "", "table", table=table, columns=[column], is_named=True)
        for column in (reference, *heard)
    ]


def _settle_column(source: _Source, reference: _Source) -> None:
    """A column that repeats the references does not hold the hypotheses, if another might."""
    if not (table := source.table) or source.is_named or not source.columns[0]:
        return
    said = {plain_id(key): text for key, text in _parsed(reference).texts.items()}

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


def _settle_documents(sources: Sequence[_Source]) -> None:
    """Beside subtitles, or the segments of one recording, a text with no ids is one transcript."""
    names = {
        plain_id(recording_name(source.path)) for source in sources if source.format == "document"
    }
    recordings = {plain_id(u.recording or u.id) for s in sources for u in s.utterances}
    if not names and (len(recordings) != 1 or not any(s.format == "stm" for s in sources)):
        return
    names |= recordings | {plain_id(one.id) for source in sources for one in source.utterances}
    for source in sources:
        if source.format in _WITHOUT_IDS or (
            source.format is None and not formats.has_ids(source.path, source.text, names)
        ):
            source.format = "document"
        elif source.format is None:
            source.format = formats.format_matching(source.path, source.text, names)


def _settle_formats(sources: Sequence[_Source]) -> None:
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
        if source.format is None and known.format in _WITHOUT_IDS:
            source.format = known.format
        elif source.format is None:
            if not (ids := {plain_id(key) for key in _parsed(known).ids}):
                raise InputError(f"{known.path}: holds no transcripts; check the path")
            source.format = formats.format_matching(source.path, source.text, ids)


def _parsed(source: _Source) -> Transcripts:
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
        source.read = Transcripts(dict(zip(table, lines, strict=True)), speakers, ids=list(table))
    return source.read


def _hypotheses(source: _Source, reference: _Source) -> Transcripts:
    """A CTM file names only recordings, so its words are shared among the reference's segments."""
    is_marked = _parsed(reference).is_marked
    if source.format == "ctm" and (segments := reference.segments):
        share = words_by_segment if is_marked else words_by_utterance
        entries = share(formats.ctm_words(source.path, source.text), segments)
        source.read = Transcripts.from_texts({entry.id: entry.value for entry in entries})
    read = _paired_by_time(source, reference) or _parsed(source)
    if source.table and source.table.reference_column(besides=[str(source.columns[0])]):
        return replace(read, slots={})  # they came with the references
    # Parentheses make a hypothesis's word optional only where other markup is in use.
    if source.format == "ctm" and is_marked:
        words = {key: str(text).split() for key, text in read.texts.items()}
        return replace(read, texts={k: joined(map(word_part, w)) for k, w in words.items()})
    if source.format == "trn" and not is_marked and not has_alternatives(source.text):
        entries = list(formats.entries_of(source.path, source.text, "trn"))
        return replace(read, texts={entry.id: entry.value for entry in entries})
    return read


def _paired_by_time(source: _Source, reference: _Source) -> Transcripts | None:
    """Segments with no ids are numbered in order, and an engine may sort them, or drop some."""
    table = source.table
    if not table or any(row.get("id") for row in table.rows) or not reference.segments:
        return None

    def place(one: Utterance) -> tuple[str | None, int | None, float]:
        return one.recording or one.id, one.channel, round(one.start, 2)

    ids = {place(one): one.id for one in reference.segments}
    places = {place(one) for one in source.segments}
    is_clear = len(ids) == len(reference.segments) and len(places) == len(table.rows)
    if not is_clear or not places <= ids.keys():
        return None
    return Transcripts.of([replace(one, id=ids[place(one)]) for one in source.segments])


def _is_cut_otherwise(source: _Source, reference: _Source) -> bool:
    """Whether they are about the same recordings, and not the same segments of those."""
    heard, wanted = (set(map(plain_id, _parsed(one).ids)) for one in (source, reference))
    if heard <= wanted or (source.format == "ctm" and reference.segments):
        return False
    own = source.segments if source.utterances else []
    if not own and (heard & wanted or not reference.segments):
        return False
    heard = {plain_id(one.recording or one.id) for one in own} or heard
    wanted = {plain_id(one.recording or one.id) for one in reference.segments} or wanted
    is_document = "document" in (source.format, reference.format)
    return bool(heard & wanted) or (is_document and len(heard) == len(wanted) == 1)


def _join_segments(sources: Sequence[_Source]) -> None:
    reference = sources[0]
    logger.info("the files do not share their segments, so each recording is scored as a whole")
    if any(one.text is None and one.marked is not None for one in reference.segments):
        logger.warning(
            "%s: words in its ignored stretches count as insertions; write the hypotheses as ctm",
            reference.path,
        )
    for source in sources:
        segments = source.segments if source.utterances else reference.segments
        source.read = Transcripts.from_texts(by_recording(_parsed(source).texts, segments))


def _named_like(source: _Source, reference: _Source) -> Transcripts:
    """A document's id is only its file's name, so it pairs with any lone transcript."""
    heard, wanted = _parsed(source), _parsed(reference)
    if "document" in (source.format, reference.format) and len(wanted.ids) == len(heard.ids) == 1:
        texts = dict(zip(wanted.ids, heard.texts.values(), strict=False))
        return Transcripts(texts, ids=wanted.ids)
    return heard


def _matched(wanted: Transcripts, heard: Transcripts, path: Path, lenient: bool) -> Transcripts:
    """The hypotheses under the reference's ids, without those that it has no answer for."""
    names = {plain_id(key): key for key in wanted.ids} | {key: key for key in wanted.ids}
    renamed = {key: names.get(key) or names.get(plain_id(key)) for key in heard.ids}
    if unknown := [key for key, name in renamed.items() if name is None]:
        lack = f"{path}: the reference has no utterance {some_of(unknown)}"
        if not lenient or len(unknown) == len(renamed):
            remedy = "" if len(unknown) == len(renamed) else ", or pass --common-ids"
            raise InputError(
                f"{lack}; its ids are like {wanted.ids[0][:80]!r}; correct the ids{remedy}"
            )
        logger.info("%s, so left out", lack)
    owners: dict[str, str] = {}
    for key, name in renamed.items():
        if name and owners.setdefault(name, key) != key:
            raise InputError(f"{path}: the id {name!r} is repeated as {key!r}; keep one")

    def answered(found: Mapping[str, Value], answers: Mapping[str, object]) -> dict[str, Value]:
        return {
            name: found[key] for name, key in owners.items() if key in found and name in answers
        }

    texts = answered(heard.texts, wanted.texts)
    unscored = sum(key in heard.texts for key in owners.values()) - len(texts)
    if wanted.texts and unscored:
        logger.warning("%s: %d utterances have no reference text and are left out", path, unscored)
    return replace(heard, texts=texts, slots=answered(heard.slots, wanted.slots))


def _in_common(files: Sequence[Transcripts]) -> list[Transcripts]:
    wanted, *others = ({**one.texts, **one.slots} for one in files)
    kept = set(wanted).intersection(*others)
    if not kept:
        raise InputError("no id is in all of the files; check that they are of one data set")
    if lost := [key for key in wanted if key not in kept]:
        counts = f"{len(kept):,} of the reference's {len(wanted):,}"
        logger.info("scoring the %s utterances that all files have, not %s", counts, some_of(lost))

    def common(found: Mapping[str, Value]) -> dict[str, Value]:
        return {key: value for key, value in found.items() if key in kept}

    return [replace(one, texts=common(one.texts), slots=common(one.slots)) for one in files]


def _paired_by_position(sources: Sequence[_Source]) -> list[Transcripts]:
    """Ids are line numbers. An empty line is an empty transcript, unless it is empty in all."""
    columns = []
    if formats.is_wrapped([source.text for source in sources]) and not any(
        s.is_named for s in sources
    ):
        logger.info("one file has a single line, so each is scored as one transcript")
        sources = [replace(s, format="whole") if s.format == "lines" else s for s in sources]
    for source in sources:
        if source.format not in _WITHOUT_IDS:
            raise InputError(f"{source.path}: has ids, and the other file has none; use ids in all")
        whole = source.format == "whole"
        columns.append([source.text] if whole else source.text.removesuffix("\n").split("\n"))
    rows = sorted({at for lines in columns for at, line in enumerate(lines) if line.strip()})
    if not rows:
        raise InputError(f"{sources[0].path}: holds no transcripts; check the path")
    for source, lines in zip(sources, columns, strict=True):
        if source is not sources[0] and not source.text.strip():
            lines += [""] * rows[-1]
        if len(lines) <= rows[-1]:
            raise InputError(
                f"{source.path}: ends at line {len(lines)}, and the other file at line "
                f"{rows[-1] + 1}; give each utterance a line in both, or start each line with an "
                "id, or pass --format whole to score each file as one transcript"
            )
    ids = [str(at + 1) for at in rows]
    return [Transcripts({str(at + 1): lines[at] for at in rows}, ids=ids) for lines in columns]
