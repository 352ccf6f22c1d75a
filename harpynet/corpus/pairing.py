"""Pairs a reference with the hypotheses that are to be scored against it, under the same ids."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harpynet.corpus import formats
from harpynet.corpus.manifests import Selection
from harpynet.corpus.markup import Text, has_alternatives, joined, word_part
from harpynet.corpus.nist import words_by_segment, words_by_utterance
from harpynet.corpus.runs import Run
from harpynet.corpus.transcripts import (
    WITHOUT_IDS,
    Source,
    Transcripts,
    both_sides,
    open_source,
    parsed,
    settle_column,
    settle_documents,
    settle_formats,
)
from harpynet.corpus.utterance import Utterance, plain_id, some_of
from harpynet.errors import InputError
from harpynet.storage.files import PathLike

logger = logging.getLogger(__name__)

Value = TypeVar("Value")


def read_transcripts(
    reference: PathLike | Transcripts | Source,
    *hypotheses: PathLike | Transcripts,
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
    `hypothesis_columns` of each table is a system of its own, as is each model in a report.
    """
    side = Selection(split, reference_column, to_score=True)
    other = Selection(split, hypotheses=True, to_score=True)
    sides = [other._replace(column=name) for name in hypothesis_columns] or [other]
    if hypotheses or not isinstance(reference, str | os.PathLike):
        sources = [_opened(reference, format, side)]
        opened = [_opened(given, hypothesis_format, one) for given in hypotheses for one in sides]
        sources += [system for source in opened for system in source.systems()]
    else:
        sources = both_sides(Path(reference), side, hypothesis_columns)
    origins = [_origin(one, bool(hypothesis_columns[1:]), len(hypotheses)) for one in sources[1:]]
    settle_documents(sources)
    settle_formats(sources)
    if any(source.format in WITHOUT_IDS for source in sources):
        files = _paired_by_position(sources)
    else:
        files = _paired_by_id(sources, common_ids)
    for source, heard in zip(sources[1:], files[1:], strict=True):
        is_copy = all(text == files[0].texts[key] for key, text in heard.texts.items())
        if heard.texts and is_copy and not (source.read and source.read.run):
            logger.warning(
                "%s: is the reference, letter for letter; check that it holds the hypotheses",
                source.path,
            )
    named = zip(files[1:], origins, strict=True)
    return [files[0], *(replace(heard, name=name, run=run) for heard, (name, run) in named)]


def _opened(given: PathLike | Transcripts | Source, format: str | None, side: Selection) -> Source:
    if isinstance(given, Transcripts):
        return Source.of(given)
    return given if isinstance(given, Source) else open_source(Path(given), format, side)


def _origin(source: Source, by_column: bool, n_files: int) -> tuple[str, Run | None]:
    """A system's name, and its run if it has one."""
    if source.read and source.read.name:
        return source.read.name, source.read.run
    path = "-" if source.path == Path("/dev/stdin") else str(source.path)
    if not (by_column and source.table):
        return path, None
    column = source.table.headings[str(source.columns[0])]
    return f"{path}:{column}" if n_files > 1 else column, None


def paired_like(
    wanted: Transcripts, heard: Transcripts, segments: Sequence[Utterance]
) -> Transcripts:
    """What was decoded from a set's segments, for a reference that another file made whole."""
    if set(heard.ids) <= set(wanted.ids):
        return heard
    texts = _by_recording(heard.texts, segments)
    return replace(heard, texts=texts, slots={}, ids=list(texts))


# ── By id ─────────────────────────────────────────────────────────────────────────────────────────


def _paired_by_id(sources: Sequence[Source], common_ids: bool) -> list[Transcripts]:
    first, *others = sources
    if not parsed(first).texts and not parsed(first).slots:
        raise InputError(f"{first.path}: holds no transcripts; check the path")
    for source in others:
        settle_column(source, first)
        source.read = _hypotheses(source, first)
    if any(_is_cut_otherwise(source, first) for source in others):
        _join_segments(sources)
    wanted = parsed(first)
    heard = [_matched(wanted, _named_like(s, first), s.path, common_ids) for s in others]
    return in_common([wanted, *heard]) if common_ids else [wanted, *heard]


def _hypotheses(source: Source, reference: Source) -> Transcripts:
    """A CTM file names only recordings, so its words are shared among the reference's segments."""
    is_marked = parsed(reference).is_marked
    if source.format == "ctm" and (segments := reference.segments):
        share = words_by_segment if is_marked else words_by_utterance
        entries = share(formats.ctm_words(source.path, source.text), segments)
        source.read = Transcripts.from_texts({entry.id: entry.value for entry in entries})
    read = _paired_by_time(source, reference) or parsed(source)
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


def _paired_by_time(source: Source, reference: Source) -> Transcripts | None:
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


def _is_cut_otherwise(source: Source, reference: Source) -> bool:
    """Whether they are about the same recordings, and not the same segments of those."""
    heard, wanted = (set(map(plain_id, parsed(one).ids)) for one in (source, reference))
    if source.format == "ctm" and reference.segments:
        return False
    own = source.segments if source.utterances else []
    if heard <= wanted:  # where segments have no ids, each recording's first is named after it
        cut = [] if heard == wanted or own else reference.segments
        recordings = [plain_id(one.recording or one.id) for one in cut]
        return heard <= set(recordings) and sum(name in heard for name in recordings) > len(heard)
    if not own and (heard & wanted or not reference.segments):
        return False
    heard = {plain_id(one.recording or one.id) for one in own} or heard
    wanted = {plain_id(one.recording or one.id) for one in reference.segments} or wanted
    is_document = "document" in (source.format, reference.format)
    return bool(heard & wanted) or (is_document and len(heard) == len(wanted) == 1)


def _join_segments(sources: Sequence[Source]) -> None:
    reference = sources[0]
    logger.info("the files do not share their segments, so each recording is scored as a whole")
    if any(one.text is None and one.marked is not None for one in reference.segments):
        logger.warning(
            "%s: words in its ignored stretches count as insertions; write the hypotheses as ctm",
            reference.path,
        )
    for source in sources:
        segments = source.segments if source.utterances else reference.segments
        source.read = Transcripts.from_texts(_by_recording(parsed(source).texts, segments))


def _by_recording(texts: Mapping[str, Text], segments: Sequence[Utterance]) -> dict[str, Text]:
    """Each recording's texts in order of time, which is the only way to compare two files that do
    not cut their recordings alike. Ids that are no segment's stay as they are."""
    groups = defaultdict(list)
    for one in sorted(segments, key=lambda one: one.start):
        if one.id in texts:
            groups[one.recording or one.id].append(texts[one.id])
    cut = {one.id for one in segments}
    others = {key: text for key, text in texts.items() if key not in cut}
    return {key: _end_to_end(group) for key, group in groups.items()} | others


def _end_to_end(texts: Sequence[Text]) -> Text:
    if all(isinstance(text, str) for text in texts):
        return " ".join(map(str, texts))
    return joined(part for text in texts for part in ([text] if isinstance(text, str) else text))


def _named_like(source: Source, reference: Source) -> Transcripts:
    """A document's id is only its file's name, so it pairs with any lone transcript."""
    heard, wanted = parsed(source), parsed(reference)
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


def in_common(files: Sequence[Transcripts]) -> list[Transcripts]:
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


# ── By position ───────────────────────────────────────────────────────────────────────────────────


def _paired_by_position(sources: Sequence[Source]) -> list[Transcripts]:
    """Ids are line numbers. An empty line is an empty transcript, unless it is empty in all."""
    columns = []
    if formats.is_wrapped([source.text for source in sources]) and not any(
        s.is_named for s in sources
    ):
        logger.info("one file has a single line, so each is scored as one transcript")
        sources = [replace(s, format="whole") if s.format == "lines" else s for s in sources]
    for source in sources:
        if source.format not in WITHOUT_IDS:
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
