"""Tells which kind of data set a path is, and reads it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harpynet.audio.suffixes import AUDIO_SUFFIXES
from harpynet.corpus.folders import files_under, recordings_among, without_pipes
from harpynet.corpus.ids import escape_id, made_distinct, some_of
from harpynet.corpus.kaldi import read_kaldi_folder
from harpynet.corpus.manifests import MANIFEST_SUFFIXES, parse_manifest
from harpynet.corpus.sphinx import read_fileids
from harpynet.corpus.stm import read_stm_files
from harpynet.corpus.text_files import (
    PLAIN_SUFFIXES,
    TIMED_SUFFIXES,
    texts_among,
    with_parallel_texts,
    with_texts_beside,
)
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.files import PathLike, read_text, reading

logger = logging.getLogger(__name__)

# The files that stand for a whole data set.
SET_SUFFIXES = MANIFEST_SUFFIXES | {".scp", ".fileids", ".transcription", ".stm"}
_NOT_AUDIO = "holds Kaldi matrices, which only `transcribe` reads; give the recordings instead"


def read_set(path: PathLike, *, to_score: bool = False) -> list[Utterance]:
    """The utterances of a data set, with distinct ids, in the set's own order.

    A fault in one entry becomes that utterance's `problem`. A fault that puts the whole set in
    doubt, such as a repeated id, is an InputError. With `to_score`, a folder may hold texts alone,
    and the stretches that an STM file ignores are kept, with no text.
    """
    path = Path(path)
    with reading(path):
        path.stat()
        utterances = _read_folder(path, to_score) if path.is_dir() else _read_file(path)
    if not to_score:
        utterances = [one for one in utterances if one.text is not None or one.marked is None]
    if not utterances:
        raise InputError(f"{path}: holds no utterances; check the path")
    if path.is_dir() or path.suffix.lower() not in AUDIO_SUFFIXES:
        utterances = without_pipes(utterances)
    # "a b" and "a%20b" would be written alike.
    ids = made_distinct([one.id for one in utterances], lambda key: escape_id(key, also="()"))
    return [replace(one, id=key) for one, key in zip(utterances, ids, strict=True)]


def _read_file(path: Path) -> list[Utterance]:
    suffix = path.suffix.lower()
    if suffix == ".ark" or path.name == "feats.scp":
        raise InputError(f"{path}: {_NOT_AUDIO}")
    if suffix == ".scp":
        return read_kaldi_folder(path)
    if suffix == ".fileids":
        return read_fileids(path)
    if suffix == ".transcription":
        return read_fileids(path.with_suffix(".fileids"))
    if suffix == ".stm":
        return read_stm_files([path])
    if suffix in AUDIO_SUFFIXES:
        texts = (path.with_suffix(s) for s in (*PLAIN_SUFFIXES, ".TextGrid", *TIMED_SUFFIXES))
        files = [path, *(text for text in texts if text.exists())]
        return with_texts_beside(recordings_among(files), files)
    if path.name == "text" and path.with_name("wav.scp").exists():
        return read_kaldi_folder(path.with_name("wav.scp"))
    return parse_manifest(path, read_text(path))


def _read_folder(folder: Path, to_score: bool) -> list[Utterance]:
    """TextGrids and subtitles come after any list, since they may be a recogniser's output."""
    if (folder / "wav.scp").exists():
        return read_kaldi_folder(folder / "wav.scp")
    files, unreadable = files_under(folder)
    utterances = with_texts_beside(recordings_among(files), files, PLAIN_SUFFIXES)
    if not (utterances or to_score) and folder / "feats.scp" in files:
        raise InputError(f"{folder}: {_NOT_AUDIO}")
    if not _has_texts(utterances):
        if lists := _lists_among(files, folder):
            if len(lists) == 1:
                return _read_file(lists[0])
            names = some_of(str(file) for file in lists)
            raise InputError(f"{folder}: holds several data sets; name one of {names}")
        if stm_files := [file for file in files if file.suffix.lower() == ".stm"]:
            return read_stm_files(stm_files)
        if to_score and not utterances:
            return texts_among(files) + unreadable
        utterances = with_parallel_texts(utterances)
    utterances = with_texts_beside(utterances, files, TIMED_SUFFIXES)
    if _has_texts(utterances) and (unlabelled := [u.id for u in utterances if u.text is None]):
        logger.warning("%s: found no transcript for %s", folder, some_of(unlabelled))
    return utterances + unreadable


def _has_texts(utterances: Sequence[Utterance]) -> bool:
    return any(utterance.text is not None for utterance in utterances)


def _lists_among(files: Sequence[Path], folder: Path) -> list[Path]:
    """A JSON file with the name of a recording, or of its subtitles, is about that alone."""
    of_one = AUDIO_SUFFIXES.union(TIMED_SUFFIXES)
    recorded = {file.with_suffix("") for file in files if file.suffix.lower() in of_one}
    return [
        file
        for file in files
        if file.name == "wav.scp"
        or file.suffix == ".fileids"
        or (
            file.suffix.lower() in MANIFEST_SUFFIXES
            and file.parent == folder
            and file.with_suffix("") not in recorded
        )
    ]
