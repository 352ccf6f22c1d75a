"""Tells which kind of data set a path is, finds its splits, and reads one."""

import contextlib
import logging
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from harpynet.audio.formats import AUDIO_SUFFIXES
from harpynet.corpus.columns import Table, roles_of
from harpynet.corpus.folders import (
    files_under,
    is_mls_list,
    read_fileids,
    read_mls,
    recordings_among,
    without_pipes,
)
from harpynet.corpus.kaldi import (
    is_script_of_matrices,
    list_archive,
    list_script,
    read_kaldi_folder,
)
from harpynet.corpus.manifests import (
    MANIFEST_SUFFIXES,
    SPLIT_WORD,
    Selection,
    only_split,
    read_table,
    splits_in,
    utterances_of,
    words_column,
)
from harpynet.corpus.nist import read_stm_files
from harpynet.corpus.parquet import COLUMNAR_SUFFIXES
from harpynet.corpus.text_files import (
    PLAIN_SUFFIXES,
    TIMED_SUFFIXES,
    engine_outputs,
    texts_among,
    with_parallel_texts,
    with_texts_beside,
)
from harpynet.corpus.utterance import (
    Utterance,
    Utterances,
    escape_id,
    ids_for_paths,
    made_distinct,
    plain_id,
    some_of,
)
from harpynet.errors import InputError
from harpynet.storage.files import MB, PathLike, reading

logger = logging.getLogger(__name__)

# The files that stand for a whole data set.
_SET_SUFFIXES = MANIFEST_SUFFIXES | {".scp", ".fileids", ".transcription", ".stm"}
_NOT_AUDIO = "holds Kaldi matrices, which only `transcribe` reads; give the recordings instead"


# How a shard's name ends: test-00000-of-00002-3fa9.parquet, test_0.parquet, part-00000-x.parquet
_ONE_OF = re.compile(r"[-_.]?\d+-of-\d+.*")
_SHARD = re.compile(r"(?:^|[-_.])(?:\d{1,2}|0\d+|\d{4,})$|^(?:part|shard|chunk)[-_.]?\d.*")
_NO_NAMES = ("", "data", "metadata", "manifest", "wav", "transcripts", "etc", "default")

Splits = dict[str, list[Path]]  # each one's list, or the shards of it


def read_set(
    path: PathLike, split: str | None = None, *, ref_column: str | None = None
) -> Utterances:
    """The utterances of a data set in any layout, with distinct ids, in the set's own order.

    A set with several splits needs the name of one. `ref_column` names a table's column of words.
    A fault in one entry becomes that utterance's `problem`. A fault that puts the whole set in
    doubt, such as a repeated id, is an InputError.
    """
    return Utterances(read_selection(Path(path), Selection(split, ref_column)), str(path))


def read_selection(path: Path, wanted: Selection) -> list[Utterance]:
    """To score, a folder may hold texts alone, and the stretches that an STM file ignores are
    kept, with no text."""
    with reading(path):
        path.stat()
        utterances = _read_folder(path, wanted) if path.is_dir() else _read_files([path], wanted)
    if not wanted.to_score:
        utterances = [one for one in utterances if one.text is not None or one.marked is None]
    if not utterances:
        raise InputError(f"{path}: holds no utterances; check the path")
    if path.is_dir() or path.suffix.lower() not in AUDIO_SUFFIXES:
        utterances = without_pipes(utterances)
    # "a b" and "a%20b" would be written alike.
    ids = made_distinct([one.id for one in utterances], lambda key: escape_id(key, also="()"))
    return [replace(one, id=key) for one, key in zip(utterances, ids, strict=True)]


def table_in(path: Path, wanted: Selection, named: Sequence[str]) -> Table:
    """The table that a file is, or that a folder holds. `named` are headings that it has."""
    paths = [path]
    with reading(path):
        if path.is_dir() and (splits := _splits_among(files_under(path)[0], path)):
            paths, wanted = _chosen(path, splits, wanted)
    try:
        table = read_table(paths, named)
    except InputError as error:
        if paths[0].suffix.lower() in MANIFEST_SUFFIXES or not path.exists():
            raise
        raise InputError(f"{path}: is no table of both sides; name the hypotheses too") from error
    return selected_rows(table, wanted)


def selected_rows(table: Table, wanted: Selection) -> Table:
    """Those of the split, if the table has several."""
    splits = splits_in(table)
    if splits and wanted.split:
        return only_split(table, wanted.split)
    check_split(table.path, wanted)
    if splits[1:] and not wanted.hypotheses:
        logger.info("%s: using all of %s; --split takes one", table.path, some_of(splits, 12))
    return table


def check_split(path: Path, wanted: Selection) -> None:
    """A set of one split may be asked for by its name. Hypotheses have any name."""
    own = "/".join(path.absolute().parts[-3:])
    if wanted.split and not wanted.hypotheses and not _matching(wanted.split, [own]):
        raise InputError(f"{path}: has no split {wanted.split!r}; leave out --split to use it all")


def check_no_table(path: Path, wanted: Selection) -> None:
    check_split(path, wanted)
    if wanted.column:
        raise InputError(f"{path}: is no table, so it has no column {wanted.column[:80]!r}")


def _read_files(paths: Sequence[Path], wanted: Selection) -> list[Utterance]:
    if (utterances := _read_list(paths[0])) is not None:
        check_no_table(paths[0], wanted)
        return utterances
    table = selected_rows(read_table(paths, [wanted.column] if wanted.column else []), wanted)
    needs_audio = not wanted.to_score or "audio" in roles_of(tuple(table.headings))
    utterances = utterances_of(table, words_column(table, wanted), needs_audio=needs_audio)
    if not wanted.hypotheses:
        _warn_of_unlabelled(table.path, utterances)
    return utterances


def _read_list(path: Path) -> list[Utterance] | None:
    """None for a table."""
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
    return read_mls(path) if is_mls_list(path) else None


def _read_folder(folder: Path, wanted: Selection) -> list[Utterance]:
    """TextGrids and subtitles come after any list, since they may be a recogniser's output."""
    if (folder / "wav.scp").exists():
        return _read_files([folder / "wav.scp"], wanted)
    files, unreadable = files_under(folder)
    utterances = recordings_among(files)
    outputs = (
        engine_outputs(files) if wanted.hypotheses or (wanted.to_score and not utterances) else []
    )
    if utterances and outputs:  # a text beside its recording is likely to be the reference
        return texts_among([], outputs)
    utterances = with_texts_beside(utterances, files, PLAIN_SUFFIXES)
    if not (utterances or wanted.to_score) and folder / "feats.scp" in files:
        raise InputError(f"{folder}: {_NOT_AUDIO}")
    lists = sorted(set(files).difference(outputs))
    if (wanted.column or not _has_texts(utterances)) and (splits := _splits_among(lists, folder)):
        return _read_files(*_chosen(folder, splits, wanted))
    if wanted.split and (parts := _folders_named(wanted.split, files, folder)):
        return _read_folder(
            parts[_one_named(folder, wanted.split, parts)], wanted._replace(split=None)
        )
    check_no_table(folder, wanted)
    if not _has_texts(utterances):
        if stm_files := [file for file in files if file.suffix.lower() == ".stm"]:
            return read_stm_files(stm_files)
        if wanted.to_score and not utterances:
            return texts_among(files, outputs) + unreadable
        utterances = with_parallel_texts(utterances)
    utterances = with_texts_beside(utterances, files, TIMED_SUFFIXES)
    _warn_of_unlabelled(folder, utterances)
    return utterances + unreadable


def _warn_of_unlabelled(path: Path, utterances: Sequence[Utterance]) -> None:
    unlabelled = [one.id for one in utterances if one.text is None and one.slots is None]
    if unlabelled and _has_texts(utterances):
        logger.warning("%s: found no transcript for %s", path, some_of(unlabelled))


def _has_texts(utterances: Sequence[Utterance]) -> bool:
    return any(utterance.text is not None for utterance in utterances)


def _chosen(folder: Path, splits: Splits, wanted: Selection) -> tuple[list[Path], Selection]:
    """The split's files, and what is still to be chosen within them."""
    if len(splits) == 1 and not (wanted.split and _matching(wanted.split, splits)):
        return next(iter(splits.values())), wanted
    if not wanted.split:
        raise InputError(
            f"{folder}: holds several data sets or splits: {some_of(splits, 20)}; "
            "choose one with --split, or name its own file or folder"
        )
    return splits[_one_named(folder, wanted.split, splits)], wanted._replace(split=None)


def _one_named(folder: Path, split: str, names: Collection[str]) -> str:
    if len(found := _matching(split, names)) == 1:
        return found[0]
    cause = f"has several splits like {split!r}" if found else f"has no split {split!r}"
    raise InputError(f"{folder}: {cause}; give --split one of {some_of(found or names, 20)}")


def _matching(split: str, names: Collection[str]) -> list[str]:
    """`test` is the split of that name, or else `clean/test`, or else `an4_test`."""
    name = re.escape(split)
    for pattern in (f"^{name}$", f"/{name}$", rf"(?<![^\W_]){name}(?![^\W_])"):
        if found := [one for one in names if re.search(pattern, one, re.IGNORECASE)]:
            return found
    return []


def _folders_named(split: str, files: Sequence[Path], folder: Path) -> dict[str, Path]:
    """The splits of a tree with no lists, such as LibriSpeech's, are its upper folders."""
    if _matching(split, [folder.absolute().name]):
        return {}
    paths = {
        Path(*file.parent.relative_to(folder).parts[:depth]) for file in files for depth in (1, 2)
    }
    named = {path.as_posix(): folder / path for path in sorted(paths) if path.name}
    likely = {name: path for name, path in named.items() if _matching(split, [path.name])}
    return likely or {name: path for name, path in named.items() if "/" not in name}


def _splits_among(files: Sequence[Path], folder: Path) -> Splits:
    """A JSON file with the name of a recording, or of its subtitles, is about that alone."""
    of_one = AUDIO_SUFFIXES.union(TIMED_SUFFIXES)
    recorded = {file.with_suffix("") for file in files if file.suffix.lower() in of_one}
    sure, unsure = [], []
    for file in files:
        suffix = file.suffix.lower()
        is_list = file.name == "wav.scp" or suffix == ".fileids" or is_mls_list(file)
        if is_list or suffix in COLUMNAR_SUFFIXES:
            if not file.name.startswith("cache-"):  # what `datasets` has worked out from a set
                sure.append(file)
        elif suffix in MANIFEST_SUFFIXES and recorded.isdisjoint(_names_of_audio(file)):
            stem, is_on_top = file.stem.lower(), file.parent == folder
            is_split = SPLIT_WORD.search(stem) and (is_on_top or _names_audio(file))
            if is_split or stem in ("metadata", "manifest"):
                sure.append(file)
            elif is_on_top:
                unsure.append(file)
    if len(sure) + len(unsure) > 1:  # such as dataset_info.json, or a table of speakers
        unsure = list(filter(_names_audio, unsure)) or ([] if sure else unsure)
    splits: Splits = {}
    for file in sorted(sure + unsure):
        name = _split_name(file.relative_to(folder))
        if name in splits and not (_is_shard(file) and file.suffix == splits[name][0].suffix):
            name = file.relative_to(folder).as_posix()
        splits.setdefault(name, []).append(file)
    return splits


def _names_of_audio(file: Path) -> tuple[Path, Path]:
    """talk.json and talk.wav.json are both about talk.wav."""
    return file.with_suffix(""), file.parent / Path(file.stem).stem


def _names_audio(file: Path) -> bool:
    if file.stat().st_size > MB:  # it would be slow to find out
        return True
    with contextlib.suppress(InputError):
        return "audio" in roles_of(tuple(read_table([file]).headings))
    return False


def _is_shard(file: Path) -> bool:
    return _without_shard(file) != file.stem


def _without_shard(file: Path) -> str:
    stem = _ONE_OF.sub("", file.stem)
    is_numbered = stem == file.stem and file.suffix.lower() in COLUMNAR_SUFFIXES
    return _SHARD.sub("", stem) if is_numbered else stem


def _split_name(file: Path) -> str:
    """`test` for data/test-00000-of-00002.parquet, test/metadata.csv and test/wav.scp."""
    parts = [*file.parts[:-1], _without_shard(file)]
    return "/".join(part for part in parts if part.lower() not in _NO_NAMES) or parts[-1] or "data"


# ── What `transcribe INPUT...` is asked to decode ─────────────────────────────────────────────────

_KALDI_TABLE = re.compile(r"(ark|scp)(?:,[a-z]+)*:(.+)")  # as in "ark,t:feats.txt"


def gather_inputs(
    arguments: Iterable[PathLike | Utterance], split: str | None = None
) -> list[Utterance]:
    """The utterances of audio files, folders, data sets, Kaldi archives and "-", in order.

    Their ids are distinct. Nothing is raised for a bad argument: it becomes an utterance with a
    `problem`. With `split`, each folder is taken for a data set.
    """
    utterances: list[Utterance] = []
    for given in arguments:
        if isinstance(given, Utterance):
            utterances.append(given)
            continue
        if (argument := str(given)) == "-":
            again = any(utterance.path == "-" for utterance in utterances)
            problem = "-: standard input can be read only once" if again else None
            utterances.append(Utterance("stdin", "-", problem=problem))
            continue
        try:
            utterances += _expand(argument, split)
        except InputError as error:
            utterances.append(Utterance("", argument, problem=str(error)))
    # Files are named last, since an id's length depends on all the other files.
    file_ids = iter(ids_for_paths([one.path for one in utterances if not one.id]))
    ids = made_distinct([one.id or next(file_ids) or "input" for one in utterances], plain_id)
    return [replace(one, id=key) for one, key in zip(utterances, ids, strict=True)]


def _expand(argument: str, split: str | None) -> list[Utterance]:
    """One argument's utterances. Those that no data set names have an empty id."""
    if not argument or "\0" in argument:
        raise InputError(f"{argument!r}: is not a file name; check the command")
    path = Path(argument)
    suffix = path.suffix.lower()
    with reading(argument):
        if (table := _KALDI_TABLE.fullmatch(argument)) and not path.exists():
            path, suffix = Path(table[2]), f".{table[1]}"
        path.stat()
        if not path.is_dir():
            if suffix == ".ark":
                return list_archive(path)
            if suffix == ".scp" and is_script_of_matrices(path):
                return list_script(path)
            return read_set(path, split) if suffix in _SET_SUFFIXES else [Utterance("", argument)]
        if split or (path / "wav.scp").exists():
            return read_set(path, split)
        if (path / "feats.scp").exists():
            return list_script(path / "feats.scp")
        files, unreadable = files_under(path)
    found = [one if one.problem else replace(one, id="") for one in recordings_among(files)]
    if not found and any(file.suffix.lower() in COLUMNAR_SUFFIXES for file in files):
        return read_set(path)
    if not found and not unreadable:
        raise InputError(f"{argument}: holds no audio files; name the files, or a data set's list")
    return without_pipes(found) + unreadable
