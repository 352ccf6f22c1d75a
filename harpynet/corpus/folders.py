"""Folders of recordings, and the lists of transcripts that LibriSpeech, MLS and Sphinx have."""

import contextlib
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from harpynet.audio.formats import (
    AUDIO_SUFFIXES,
    HEADERLESS_SUFFIXES,
    HOW_TO_GIVE_THE_RATE,
    OPENING_BYTES,
    OTHER_SOUND_SUFFIXES,
    SOUNDLESS_SUFFIXES,
    format_named_by,
)
from harpynet.corpus.entries import (
    as_file_name,
    kaldi_entries,
    read_kaldi_table,
    trn_entries,
    trn_markup,
)
from harpynet.corpus.markup import first_reading
from harpynet.corpus.utterance import Utterance, ids_for_paths, made_distinct, some_of
from harpynet.errors import InputError
from harpynet.storage.files import read_text

logger = logging.getLogger(__name__)


def files_under(folder: Path) -> tuple[list[Path], list[Utterance]]:
    """Every file that is not hidden, sorted by path, and a problem for each unreadable folder."""
    files: list[Path] = []
    problems: list[Utterance] = []

    def unreadable(error: OSError) -> None:
        problem = f"{error.filename}: cannot be read ({error.strerror})"
        problems.append(Utterance(Path(error.filename).name, error.filename, problem=problem))

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # a link back to a folder above
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    # Opening a pipe waits for a writer. Those named as audio stay, for `without_pipes` to report.
    files = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES or not _is_pipe(file)]
    if bare := [file.name for file in files if file.suffix.lower() in HEADERLESS_SUFFIXES]:
        skipped = f"{folder}: skipped {some_of(sorted(bare))}, with no header to give a sample rate"
        logger.warning("%s; %s", skipped, HOW_TO_GIVE_THE_RATE)
    if others := sorted(file.name for file in files if _is_misnamed_sound(file)):
        skipped = f"{folder}: skipped {some_of(others)}, which may be sound"
        logger.warning("%s; name each in the command, or convert it to WAV", skipped)
    return sorted(files, key=lambda file: file.parts), problems


def _is_misnamed_sound(file: Path) -> bool:
    """It is not taken for a recording, since it may be a backup or half a download."""
    suffix = file.suffix.lower()
    if any(suffix in known for known in (AUDIO_SUFFIXES, HEADERLESS_SUFFIXES, SOUNDLESS_SUFFIXES)):
        return False
    with contextlib.suppress(OSError):
        if suffix not in OTHER_SOUND_SUFFIXES and file.is_file():
            with file.open("rb") as opened:
                return format_named_by(opened.read(OPENING_BYTES)) is not None
    return suffix in OTHER_SOUND_SUFFIXES


def without_pipes(utterances: Sequence[Utterance]) -> list[Utterance]:
    """A pipe that was found, not asked for, becomes a problem: nobody may ever write to it."""
    problem = "{}: is a named pipe, not a file; to read it, name it in the command".format
    return [
        replace(one, problem=problem(one.path)) if _is_pipe(Path(one.path)) else one
        for one in utterances
    ]


def _is_pipe(path: Path) -> bool:
    with contextlib.suppress(OSError):  # it is reported when it is read
        return path.is_fifo()
    return False


def recordings_among(files: Sequence[Path]) -> list[Utterance]:
    """The audio files. Those in a LibriSpeech chapter get their words and speaker from its list."""
    paths = [as_file_name(file) for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
    listed = {
        (file.parent, key): (f"{file}:{entry.line}", entry.value)
        for file in files
        if re.fullmatch(r"\d+-\d+\.trans\.txt", file.name)
        for key, entry in read_kaldi_table(file).items()
    }
    unheard = dict(listed)
    utterances = []
    for key, path in zip(made_distinct(ids_for_paths(paths)), paths, strict=True):
        utterance, where = Utterance(key, path), (Path(path).parent, Path(path).stem)
        if where in listed:
            utterance = replace(utterance, text=listed[where][1], speaker=where[1].split("-")[0])
            unheard.pop(where, None)
        utterances.append(utterance)
    for (folder, key), (place, text) in unheard.items():
        problem = f"{place}: there is no audio file for {key[:80]!r}; restore it or drop the line"
        utterances.append(Utterance(key, str(folder / key), text, problem=problem))
    return utterances


def is_mls_list(file: Path) -> bool:
    return file.name == "transcripts.txt" and file.with_name("audio").is_dir()


def read_mls(listed: Path) -> list[Utterance]:
    """In Multilingual LibriSpeech, the id 12_34_5 is audio/12/34/12_34_5.flac, and 12 speaks."""
    files, unreadable = files_under(listed.with_name("audio"))
    audio = {file.stem: file for file in files if file.suffix.lower() in AUDIO_SUFFIXES}
    utterances = []
    for key, entry in read_kaldi_table(listed).items():
        speaker = key.split("_")[0] if "_" in key else None
        utterance = Utterance(key, str(audio.get(key, listed)), entry.value, speaker)
        if key not in audio:
            problem = f"{listed}:{entry.line}: there is no audio file for {key[:80]!r}; unpack it"
            utterance = replace(utterance, problem=problem)
        utterances.append(utterance)
    return utterances + unreadable


# ── Sphinx data sets ──────────────────────────────────────────────────────────────────────────────
# Sphinx data sets: NAME.fileids lists the recordings, and NAME.transcription holds their words.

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
