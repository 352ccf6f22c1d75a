"""What `transcribe INPUT...` is asked to decode."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harpynet.corpus.archives import is_script_of_matrices, list_archive, list_script
from harpynet.corpus.folders import files_under, recordings_among, without_pipes
from harpynet.corpus.ids import ids_for_paths, made_distinct, plain_id
from harpynet.corpus.parquet import COLUMNAR_SUFFIXES
from harpynet.corpus.sets import SET_SUFFIXES, read_set
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.storage.files import PathLike, reading

_KALDI_TABLE = re.compile(r"(ark|scp)(?:,[a-z]+)*:(.+)")  # as in "ark,t:feats.txt"


def gather_inputs(arguments: Iterable[PathLike], split: str | None = None) -> list[Utterance]:
    """The utterances of audio files, folders, data sets, Kaldi archives and "-", in order.

    Their ids are distinct. Nothing is raised for a bad argument: it becomes an utterance with a
    `problem`. With `split`, each folder is taken for a data set.
    """
    utterances: list[Utterance] = []
    for argument in map(str, arguments):
        if argument == "-":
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
            return read_set(path, split) if suffix in SET_SUFFIXES else [Utterance("", argument)]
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
