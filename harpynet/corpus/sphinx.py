"""Sphinx data sets: NAME.fileids lists the recordings, and NAME.transcription holds their words."""

import os
from dataclasses import replace
from pathlib import Path, PurePosixPath

from harpynet.corpus.entries import as_file_name, kaldi_entries, trn_entries, trn_markup
from harpynet.corpus.ids import ids_for_paths, made_distinct
from harpynet.corpus.markup import first_reading
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.storage.files import read_text

_AUDIO_SUFFIXES = ("", ".wav", ".sph", ".flac", ".WAV", ".SPH", ".nist", ".mp3", ".ogg")


def read_fileids(fileids: Path) -> list[Utterance]:
    """SphinxTrain keeps the lists in etc/ and the audio in wav/, and pairs the lists by line."""
    here = fileids.parent
    above = here.parent if here.name not in ("", "..") else here / ".."
    folders = (above / "wav", here / "wav", here, above, Path())
    entries = list(kaldi_entries(read_text(fileids)))
    names = [f"{entry.id} {entry.value}".strip().replace("\\", "/") for entry in entries]
    found = [_find_audio(name, folders) for name in names]
    paths = [path or f"{name}.wav" for name, path in zip(names, found, strict=True)]
    ids = made_distinct(ids_for_paths(paths))
    utterances = []
    for entry, name, path, key in zip(entries, names, found, ids, strict=True):
        problem = f"{fileids}:{entry.line}: no audio file {name[:200]!r}; put it in {folders[0]}"
        speaker = PurePosixPath(name).parent.name or None
        utterances.append(
            Utterance(key, path or name, speaker=speaker, problem=None if path else problem)
        )
    transcription = fileids.with_suffix(".transcription")
    if not transcription.exists():
        return utterances
    lines = list(trn_entries(transcription, read_text(transcription)))
    if len(lines) != len(names):
        raise InputError(
            f"{transcription}: has {len(lines)} transcripts for the {len(names)} files of "
            f"{fileids.name}; give each file one, in the same order"
        )
    for line, name in zip(lines, names, strict=True):
        wanted = PurePosixPath(name.casefold())
        if PurePosixPath(line.id.casefold()).name not in (wanted.name, wanted.stem):
            raise InputError(
                f"{transcription}:{line.line}: this is {line.id[:80]!r}, where {fileids.name} "
                f"has {name[:80]!r}; put the two lists in the same order"
            )
    if marked := trn_markup(transcription, lines):
        pairs = zip(utterances, marked, strict=True)
        return [replace(one, text=first_reading(text), marked=text) for one, text in pairs]
    return [replace(one, text=line.value) for one, line in zip(utterances, lines, strict=True)]


def _find_audio(name: str, folders: tuple[Path, ...]) -> str | None:
    for folder in folders:
        for suffix in _AUDIO_SUFFIXES:
            if os.path.isfile(path := folder / (name + suffix)):  # noqa: PTH113 - never raises
                return as_file_name(path)
    return None
