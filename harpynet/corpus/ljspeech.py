"""LJSpeech's metadata.csv, and the lists that others have modelled on it.

There is no header, and nothing is quoted. A row is `id|text|normalised text`, `id|text`,
`id|speaker|text` or `id|text|speaker's number`, and the audio is wavs/ID.wav.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harpynet.audio.suffixes import AUDIO_SUFFIXES
from harpynet.corpus.entries import locate_audio, numbered_lines
from harpynet.corpus.ids import ids_for_paths
from harpynet.corpus.tables import Record, find_header
from harpynet.errors import InputError

_AUDIO_FOLDERS = ("wavs", "wav", "", "audio")
_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".WAV")


def is_ljspeech(text: str, named: Sequence[str] = ()) -> bool:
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


def ljspeech_records(path: Path, text: str) -> Iterator[Record]:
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
