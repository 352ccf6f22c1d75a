"""Manifests: a row for each utterance, as Common Voice, NeMo and spreadsheets write them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from harpynet.corpus.entries import Entry, as_slots, by_id, check_span, locate_audio, parse_seconds
from harpynet.corpus.ids import ids_for_paths, made_distinct
from harpynet.corpus.ljspeech import is_ljspeech, parse_ljspeech
from harpynet.corpus.tables import find_header, is_json, json_rows, separated_rows
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".json", ".jsonl", ".ndjson"})


def parse_manifest(path: Path, text: str, *, needs_audio: bool = True) -> list[Utterance]:
    """The rows in the `text` of the file `path`. Without `needs_audio`, ids and words will do."""
    separator = None
    if is_json(text) or path.suffix.lower() in MANIFEST_SUFFIXES - {".csv", ".tsv"}:
        rows = list(json_rows(path, text))
    elif is_ljspeech(text):
        return parse_ljspeech(path, text)
    elif header := find_header(text):
        separator = header[1]
        rows = list(separated_rows(path, text, *header))
    else:
        raise InputError(f"{path}: found no header; start with a row such as: id,path,text")
    if needs_audio and rows and not any("audio" in row for _, row in rows):
        raise InputError(f"{path}: no column names the audio files; head one with 'path'")
    if not needs_audio and rows and not any({"text", "slots"} & row.keys() for _, row in rows):
        raise InputError(f"{path}: has no 'text' column; give the transcripts that name")
    utterances = [
        _utterance(path, f"{path}:{number}", row, separator == ";", needs_audio)
        for number, row in rows
    ]
    by_id(path, (Entry(n, u.id, "") for (n, _), u in zip(rows, utterances, strict=True) if u.id))
    named = [utterance.id for utterance in utterances if utterance.id]
    made = ids_for_paths([utterance.path for utterance in utterances if not utterance.id])
    new_ids = iter(made_distinct(named + made)[len(named) :])
    utterances = [one if one.id else replace(one, id=next(new_ids)) for one in utterances]
    cut = list({one.path: None for one in utterances if one.start or one.end or one.channel})
    recordings = dict(zip(cut, ids_for_paths(cut), strict=True))
    return [
        replace(one, recording=recordings[one.path]) if one.path in recordings else one
        for one in utterances
    ]


def _utterance(
    manifest: Path, place: str, row: dict[str, Any], decimal_comma: bool, needs_audio: bool
) -> Utterance:
    if isinstance(row.get("audio"), dict):  # as Hugging Face's datasets library writes it
        row["audio"] = row["audio"].get("path")
    slots = row.pop("slots", None)
    for role, value in row.items():
        if isinstance(value, dict | list):
            raise InputError(f"{place}: the {role} must be one string or number")
    cells = {role: str(value).strip() for role, value in row.items() if value is not None}
    key, audio = cells.get("id", ""), cells.get("audio", "")
    if not (key or audio or needs_audio):
        raise InputError(f"{place}: the row has neither an id nor an audio file; add one")
    if audio and (needs_audio or not key):
        audio = locate_audio(audio, manifest.parent, manifest.parent / "clips")
    failed = cells.get("status") == "error"  # in harpynet's own output, where text is then ""
    utterance = Utterance(
        key,
        audio or str(manifest),
        text=None if failed and not cells.get("text") else cells.get("text"),
        speaker=cells.get("speaker") or None,
        slots=None if slots is None or isinstance(slots, str) else as_slots(place, slots),
    )
    if not needs_audio:
        return utterance
    try:
        if not audio:
            raise InputError(f"{place}: the row names no audio file; add one")
        return _with_span(utterance, place, cells, decimal_comma)
    except InputError as error:
        return replace(utterance, problem=str(error))


def _with_span(
    utterance: Utterance, place: str, cells: dict[str, str], decimal_comma: bool
) -> Utterance:
    def seconds(role: str) -> float | None:
        return parse_seconds(place, cells[role], decimal_comma) if cells.get(role) else None

    start, end = seconds("start"), seconds("end")
    # A duration with no start is the whole file's, rounded: cutting to it could lose a word's end.
    if end is None and start is not None and (duration := seconds("duration")):
        end = start + duration
    check_span(place, start or 0.0, end)
    channel = re.fullmatch(r"([1-9]\d{0,2})(?:[.,]0+)?|", cells.get("channel", ""))
    if not channel:
        raise InputError(f"{place}: {cells['channel'][:40]!r} is no channel; count them from 1")
    number = int(channel[1]) if channel[1] else None
    return replace(utterance, start=start or 0.0, end=end, channel=number)
