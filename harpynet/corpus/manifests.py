"""Manifests: a row for each utterance, as Common Voice, NeMo, SpeechBrain, Hugging Face and
spreadsheets write them.
"""

import contextlib
import functools
import logging
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from harpynet.audio.formats import AUDIO_SUFFIXES
from harpynet.corpus.columns import Row, Table, TimeColumn, Unit
from harpynet.corpus.entries import (
    as_slots,
    check_span,
    locate_audio,
    numbered_lines,
    parse_seconds,
)
from harpynet.corpus.parquet import COLUMNAR_SUFFIXES, AudioCell, read_records
from harpynet.corpus.tables import (
    JSON_SUFFIXES,
    Record,
    find_fleurs,
    find_header,
    is_json,
    parse_table,
    table_of,
)
from harpynet.corpus.utterance import Utterance, ids_for_paths, made_distinct, some_of
from harpynet.errors import InputError
from harpynet.storage.files import CONTROLS, read_text

logger = logging.getLogger(__name__)

MANIFEST_SUFFIXES = JSON_SUFFIXES | COLUMNAR_SUFFIXES | {".csv", ".tsv"}
SPLIT_WORD = re.compile(r"(?<![a-z])(train|training|dev|val|valid|validation|test|eval)(?![a-z])")

_DATA_ROOT = re.compile(r"(?:\$\w+|\$?\{\w+\})[/\\]")  # SpeechBrain fills it in as it loads
_CLIP_TOLERANCE = 0.25  # seconds


class Selection(NamedTuple):
    """What is wanted of a data set."""

    split: str | None = None
    column: str | None = None  # that of the words
    hypotheses: bool = False  # and not references
    to_score: bool = False  # so no audio is needed


def read_table(paths: Sequence[Path], named: Sequence[str] = (), text: str | None = None) -> Table:
    """The rows of a file, or of its shards. `named` are headings that the user says it has."""
    first, *others = (_read_one(path, named, text) for path in paths)
    for table in others:
        first.headings |= table.headings
        first.rows += table.rows
    return first


def _read_one(path: Path, named: Sequence[str], text: str | None) -> Table:
    if path.suffix.lower() in COLUMNAR_SUFFIXES:
        return table_of(path, read_records(path))
    text = read_text(path) if text is None else text
    is_other = is_json(text) or path.suffix.lower() in JSON_SUFFIXES or find_fleurs(text)
    if not is_other and _is_ljspeech(text, named):
        return table_of(path, _ljspeech_records(path, text))
    return parse_table(path, text, named)


def splits_in(table: Table) -> list[str]:
    return sorted(set(filter(None, map(_split_of, table.rows))))


def _split_of(row: Row) -> str | None:
    """Hugging Face's one metadata.csv may list the files of a train and a test folder."""
    if split := row.get("split"):
        return str(split)
    folders = PurePosixPath(_audio_of(row)[0]).parts[:-1] if row.file.stem == "metadata" else ()
    return next((name for name in folders if SPLIT_WORD.fullmatch(name)), None)


def only_split(table: Table, split: str) -> Table:
    rows = [row for row in table.rows if (_split_of(row) or "").casefold() == split.casefold()]
    if not rows:
        known = some_of(splits_in(table), 20)
        raise InputError(f"{table.path}: has no split {split!r}; give --split one of {known}")
    return replace(table, rows=rows)


def words_column(table: Table, wanted: Selection) -> str | None:
    """The column to take the words from. The user is told which, where there was a choice."""
    if wanted.column:
        return table.named(wanted.column)
    if not wanted.hypotheses:
        column = table.reference_column()
    elif len(columns := table.hypothesis_columns()) > 1:
        raise unclear_hypotheses(table, columns)
    else:
        column = columns[0] if columns else None
    tell_column(table, column, wanted.hypotheses)
    return column


def unclear_hypotheses(table: Table, columns: Sequence[str]) -> InputError:
    return InputError(
        f"{table.path}: any of {table.listed(columns)} may hold the hypotheses; "
        "name the column with --hyp-column"
    )


def tell_column(table: Table, column: str | None, hypotheses: bool) -> None:
    if column and (others := [other for other in table.word_columns if other != column]):
        side = "hypotheses" if hypotheses else "references"
        taken, left = table.listed([column]), table.listed(others)
        logger.info("%s: took the %s from %s, not from %s", table.path, side, taken, left)


def utterances_of(table: Table, column: str | None, *, needs_audio: bool = True) -> list[Utterance]:
    """With the words of `column`. Without `needs_audio`, ids and words will do."""
    rows = table.rows
    if needs_audio and rows and not any(any(_audio_of(row)) for row in rows):
        raise InputError(f"{table.path}: no column names the audio files; head one with 'path'")
    if not needs_audio and rows and not column and "slots" not in table.headings:
        raise InputError(
            f"{table.path}: has no 'text' column, only {table.listed()}; "
            "name the one that holds the words with --ref-column or --hyp-column"
        )
    pairs = zip(rows, table.words_of(column), strict=True)
    listed = [_utterance(row, words, table.plain_cells(row), needs_audio) for row, words in pairs]
    utterances = _with_ids(table, listed)
    if not needs_audio:
        return utterances
    utterances = _with_spans(table, utterances)
    cut = {u.path: None for u in utterances if (u.start or u.end or u.channel) and not u.cell}
    recordings = dict(zip(cut, ids_for_paths(list(cut)), strict=True))
    return [
        replace(one, recording=recordings[one.path]) if one.path in recordings else one
        for one in utterances
    ]


def _audio_of(row: Row) -> tuple[str, AudioCell | None]:
    """The file that the row names, and where the audio lies if the row holds it."""
    written, held = row.get("audio"), row.cells.get("audio")
    cell = held.get("cell") if isinstance(held, dict) else None
    if isinstance(written, dict):  # as Hugging Face's datasets library writes it
        written = written.get("path")
    return _cell_text(row, "audio", written) or "", cell if isinstance(cell, AudioCell) else None


def _cell_text(row: Row, role: str, value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise InputError(f"{row.place}: the {role} must be one string or number")
    return None if value is None else str(value).strip()


def _utterance(row: Row, words: Any, columns: dict[str, Any], needs_audio: bool) -> Utterance:
    """Its id is empty unless the row gives one."""
    key, speaker, status = (_cell_text(row, r, row.get(r)) for r in ("id", "speaker", "status"))
    text, slots = _cell_text(row, "text", words), row.get("slots")
    if text and not text.isprintable():  # JSON can spell what a text file would have lost
        text = CONTROLS.sub("", text)
    written, cell = _audio_of(row)
    path, problem = str(row.file), None
    if written and not cell and (needs_audio or not key):
        path = _locate(written, row.file)
    if needs_audio and not (written or cell):
        problem = f"{row.place}: the row names no audio file; add one"
    return Utterance(
        key or "",
        path,
        text=None if status == "error" and not text else text,  # as harpynet writes a failure
        speaker=speaker or None,
        slots=None if slots is None or isinstance(slots, str) else as_slots(row.place, slots),
        problem=problem,
        cell=cell,
        columns=columns,
    )


def _locate(written: str, manifest: Path) -> str:
    folder = manifest.parent
    if root := _DATA_ROOT.match(written):
        found = locate_audio(written[root.end() :], folder, folder / "..", folder / "../..")
        return found if Path(found).exists() else locate_audio(written, folder)
    below = ("clips", f"audio/{manifest.stem}", manifest.stem, "audio")  # Common Voice, FLEURS
    return locate_audio(written, folder, *(folder / name for name in below))


def _with_ids(table: Table, utterances: list[Utterance]) -> list[Utterance]:
    """A row with no id is called after its audio, or else after its place."""
    given = [one.id for one in utterances if one.id]
    is_ready_made = table.path.suffix.lower() in COLUMNAR_SUFFIXES
    if len(set(given)) < len(given) and (is_ready_made or "rawtranscription" in table.headings):
        given, utterances = [], [replace(one, id="") for one in utterances]  # FLEURS's sentences
    firsts: dict[str, Row] = {}
    paths, names = [], []
    for row, one in zip(table.rows, utterances, strict=True):
        if one.id and (first := firsts.setdefault(one.id, row)) is not row:
            raise InputError(
                f"{row.place}: the id {one.id[:80]!r} is repeated from line {first.line}; "
                "give each utterance its own id"
            )
        if not one.id:
            written = _audio_of(row)[0]
            paths += [written if one.cell else one.path] if written else []
            names.append("" if written else _name_of(row, one))
    of_files = iter(ids_for_paths(paths))
    made = iter(made_distinct(given + [name or next(of_files) for name in names])[len(given) :])
    return [one if one.id else replace(one, id=next(made)) for one in utterances]


def _name_of(row: Row, utterance: Utterance) -> str:
    if name := _cell_text(row, "name", row.get("name")):
        return name
    if not (utterance.cell or utterance.problem):
        raise InputError(f"{row.place}: the row has neither an id nor an audio file; add one")
    return f"{row.file.stem}-{row.line}"


def with_row_numbers(table: Table) -> Table:
    """A table that holds both sides needs no ids."""
    ids = [row.get("id") or _audio_of(row)[0] or row.get("name") for row in table.rows]
    if all(ids):
        return table
    pairs = zip(table.rows, ids, strict=True)
    rows = [r if key else r._replace(cells=r.cells | {"id": f"row-{r.line}"}) for r, key in pairs]
    return replace(table, rows=rows)


def _with_spans(table: Table, utterances: list[Utterance]) -> list[Utterance]:
    files = [(one.path, one.cell) for one in utterances if not one.problem]
    has_segments = len(set(files)) < len(files)
    times = _with_true_units(table, table.time_columns(has_segments))
    rate_of = functools.cache(_sample_rate)
    spanned = []
    for row, one in zip(table.rows, utterances, strict=True):
        try:
            if not one.problem:
                start, end = _span(row, times, table, functools.partial(rate_of, _whole(one)))
                one = replace(one, start=start, end=end, channel=_channel(row))
        except InputError as error:
            one = replace(one, problem=str(error))
        spanned.append(one)
    if not has_segments and _are_cut_already(spanned):
        logger.info("%s: its audio is cut to its times already, so each is used whole", table.path)
        return [replace(one, start=0.0, end=None) for one in spanned]
    return spanned


def _whole(utterance: Utterance) -> Utterance:
    return Utterance("", utterance.path, cell=utterance.cell)


def _number(row: Row, time: TimeColumn | None, table: Table) -> float | None:
    cell = _cell_text(row, "time", row.cells.get(time.column)) if time else None
    if not cell or re.fullmatch(r"-1(\.0*)?", cell):  # Kaldi's and SpeechBrain's "none"
        return None
    return parse_seconds(row.place, cell, table.decimal_comma)


def _with_true_units(table: Table, times: dict[str, TimeColumn]) -> dict[str, TimeColumn]:
    """SpeechBrain's `start` and `stop` count samples. The duration beside them shows it."""
    if [time.unit for time in times.values()] != ["seconds"] * 3:
        return times
    for row in table.sample:
        with contextlib.suppress(InputError):  # it is reported with its row
            start, end, duration = (_number(row, time, table) for time in times.values())
            if start is None or not end or not duration:
                continue
            if (per_second := (end - start) / duration) < 500:
                break
            unit: Unit = "ms" if per_second < 2000 else "samples"
            return times | {role: times[role]._replace(unit=unit) for role in ("start", "end")}
    return times


def _span(
    row: Row, times: dict[str, TimeColumn], table: Table, rate_of_audio: Callable[[], int]
) -> tuple[float, float | None]:
    def seconds(role: str) -> float | None:
        if not (number := _number(row, times.get(role), table)):
            return number
        if times[role].unit == "samples":
            return number / rate_of_audio()
        return number / 1000 if times[role].unit == "ms" else number

    start, end = seconds("start"), seconds("end")
    options = str(row.cells.get("wavopts") or "")  # in SpeechBrain's first manifests
    if samples := re.search(r"start:(\d{1,12})\s+stop:(\d{1,12})", options):
        start, end = (int(count) / rate_of_audio() for count in samples.groups())
    # A duration with no start is the whole file's, rounded: cutting to it could lose a word's end.
    if end is None and start is not None and (duration := seconds("duration")):
        end = start + duration
    check_span(row.place, start or 0.0, end)
    return start or 0.0, end


def _channel(row: Row) -> int | None:
    cell = _cell_text(row, "channel", row.get("channel")) or ""
    if cell in ("A", "B"):  # as NIST calls them
        return "AB".index(cell) + 1
    if not (channel := re.fullmatch(r"([1-9]\d{0,2})(?:[.,]0+)?|", cell)):
        raise InputError(f"{row.place}: {cell[:40]!r} is no channel; count them from 1")
    return int(channel[1]) if channel[1] else None


def _sample_rate(utterance: Utterance) -> int:
    from harpynet.audio.recording import open_recording  # scoring does without it

    with open_recording(utterance.audio(), 16000) as recording:
        return recording.source_rate


def _are_cut_already(utterances: Sequence[Utterance]) -> bool:
    """AMI, GigaSpeech and others give each clip the times that it had in its long recording."""
    late = [one for one in utterances if one.start > 2 * _CLIP_TOLERANCE and one.end]
    for one in late[:5]:
        from harpynet.audio.recording import open_recording

        length = (one.end or 0) - one.start
        with contextlib.suppress(InputError):  # it is reported when its turn comes
            if one.cell or Path(one.path).is_file():  # a pipe can be read only once
                with open_recording(one.audio(), 16000, end=length + 1) as recording:
                    seconds = sum(map(len, recording.blocks())) / recording.sample_rate
                return math.isclose(seconds, length, abs_tol=_CLIP_TOLERANCE)
    return False


# ── LJSpeech's metadata.csv, and the lists that others have modelled on it ────────────────────────
# There is no header, and nothing is quoted. A row is `id|text|normalised text`, `id|text`,
# `id|speaker|text` or `id|text|speaker's number`, and the audio is wavs/ID.wav.

_AUDIO_FOLDERS = ("wavs", "wav", "", "audio")
_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".WAV")


def _is_ljspeech(text: str, named: Sequence[str] = ()) -> bool:
    lines = [line for _, line in numbered_lines(text[:20_000])]
    if 2 * sum("|" in line for line in lines) <= len(lines):
        return False
    if not (header := find_header(text, named=named)):
        return True
    # A row that happens to say "file" or "audio" is no header, if it is split otherwise or
    # comes after other rows.
    *above, line = text.split("\n", header[0] + 1)[: header[0] + 1]
    if header[1] != "|":
        return "|" in line
    return any("|" in row.strip("| ") for row in above) and not find_header(text, 2, named)


def _ljspeech_records(path: Path, text: str) -> Iterator[Record]:
    rows: list[tuple[int, list[str]]] = []
    for number, line in numbered_lines(text):
        cells = [cell.strip() for cell in line.split("|")]
        cells = [_unquoted(cell, all_are_quoted=cells[0].startswith('"')) for cell in cells]
        if not any(cells) or (not rows and not any(cells[1:])):  # an empty row, or a title
            continue
        if len(cells) < 2 or any(cells[3:]) or not cells[0]:
            raise InputError(f"{path}:{number}: write an id, a | and the words, as LJSpeech does")
        rows.append((number, [*cells, ""][:3]))
    middles, lasts = ([cells[column] for _, cells in rows if cells[2]] for column in (1, 2))
    ends_with_speaker = all(last.isdecimal() for last in lasts)
    has_speaker_first = all(len(middle.split()) == 1 for middle in middles) and (
        2 * len(set(middles)) <= len(middles) or any(len(last.split()) > 4 for last in lasts)
    )
    audio = [_find_audio(cells[0], path.parent) for _, cells in rows]
    for (number, cells), file, key in zip(rows, audio, ids_for_paths(audio), strict=True):
        name, middle, last = cells
        words, speaker = last or middle, middle if last and has_speaker_first else None
        if last and ends_with_speaker:
            words, speaker = middle, last
        is_path = Path(name).suffix.lower() in AUDIO_SUFFIXES
        if Path(file).is_relative_to(path.parent):  # as a manifest would name it
            file = str(Path(file).relative_to(path.parent))
        record = {"id": key if is_path else name, "path": file, "text": words, "speaker": speaker}
        yield number, record


def _unquoted(cell: str, all_are_quoted: bool) -> str:
    """A spreadsheet quotes every cell, or those that hold quotation marks, which it doubles."""
    if re.fullmatch('"(?:[^"]|"")*"', cell) and (all_are_quoted or '""' in cell):
        return cell[1:-1].replace('""', '"')
    return cell


def _find_audio(name: str, folder: Path) -> str:
    """A missing file is left for the audio reader to report."""
    folders = [folder / sub for sub in _AUDIO_FOLDERS]
    if Path(name).suffix.lower() in AUDIO_SUFFIXES:
        return locate_audio(name, folder, *folders)
    paths = (str(place / f"{name}{suffix}") for place in folders for suffix in _SUFFIXES)
    return next(filter(os.path.isfile, paths), str(folders[0] / f"{name}.wav"))
