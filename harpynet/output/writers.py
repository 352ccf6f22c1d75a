"""Where results go: standard output, one file, or a folder with a file for each result."""

import json
import logging
import os
import re
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harpynet.corpus.nist import Track, tracks_of
from harpynet.corpus.utterance import Utterance, made_distinct, some_of
from harpynet.errors import OptionError
from harpynet.output import formats
from harpynet.output.formats import (
    DEFAULT_LAYOUT,
    Layout,
    ctm_line,
    paragraphs,
    textgrid_document,
    words_by_channel,
)
from harpynet.output.subtitles import srt_document, vtt_document
from harpynet.results.result import Result
from harpynet.storage.file_watch import check_unread
from harpynet.storage.files import is_taken, writing, written_whole

logger = logging.getLogger(__name__)

_PLAIN: dict[str, Callable[[Result], str]] = {
    "json": formats.json_line,
    "kaldi": formats.kaldi_line,
    "trn": formats.trn_line,
    "ctm": formats.ctm_lines,
    "textgrid": textgrid_document,
}
_SUBTITLES = {"srt": srt_document, "vtt": vtt_document}
FORMATS = ("text", "json", "kaldi", "trn", "ctm", "srt", "vtt", "textgrid")
_DOCUMENTS = {"srt", "vtt", "textgrid"}  # the formats whose files hold one recording each
_SUFFIXES = {name: f".{name}" for name in FORMATS} | {"text": ".txt", "textgrid": ".TextGrid"}
# A name that ends so asks for a format, which plain text would only pass for.
_OTHER_FORMATS = {
    *("csv", "tsv", "xls", "xlsx", "ods", "doc", "docx", "odt", "rtf", "pdf", "htm", "html"),
    *("xml", "yaml", "yml", "ass", "ssa", "sbv", "sub", "ttml", "lrc", "eaf", "stm", "gz", "zip"),
}
_MAX_NAME_BYTES = 200  # file systems allow 255, and a number and a suffix follow
_LONGEST_FAILURE = 1 << 14  # bytes in the JSON record of an input that failed

Stems = Mapping[str, Path]  # for each id, the path of its files without their suffixes


class FileEach:
    """A file for each id. Nobody chose these names, so what already has one may be precious."""

    def __init__(self, stems: Stems, suffix: str, overwrite: bool) -> None:
        self.paths = {key: Path(f"{stem}{suffix}") for key, stem in stems.items()}
        self._overwrite = overwrite

    def is_taken(self, key: str) -> bool:
        path = self.paths.get(key)
        return path is not None and os.path.lexists(path) and not _records_a_failure(path)

    def lacks(self, key: str) -> bool:
        return key in self.paths and not self.is_taken(key)

    def prepare(self, ids: Iterable[str]) -> None:
        """Say now if the files of these ids cannot be written."""
        paths = [self.paths[key] for key in ids if key in self.paths]
        for folder in dict.fromkeys(path.parent for path in paths):
            with writing(folder):
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
        for path in paths:
            check_unread(path)

    def __call__(self, key: str, data: bytes) -> None:
        if not (path := self.paths.get(key)):
            return
        check_unread(path)  # a grammar or a list is read after the output is opened
        if self._overwrite or not self.is_taken(key):
            with written_whole(path) as file:
                file.write(data)
        elif not path.is_file() or path.read_bytes() != data:
            logger.warning("%r was kept, though it differs from the result", str(path))


def _records_a_failure(path: Path) -> bool:
    """Such a file of ours holds no work, and must not stop its input from being tried again."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if path.suffix == ".json" and path.is_file() and path.stat().st_size < _LONGEST_FAILURE:
            record = json.loads(path.read_bytes())
            return record["status"] == "error" and record["words"] == [] and "version" in record
    return False


def refuse_taken(files: Sequence[FileEach], ids: Iterable[str], remedy: str) -> None:
    if taken := [str(one.paths[key]) for key in ids for one in files if one.is_taken(key)]:
        exist = "exists" if len(taken) == 1 else "exist"
        raise OptionError(f"{some_of(taken)} already {exist}; {remedy}")


@dataclass(frozen=True)
class Output:
    format: str
    bare: bool
    _store: Callable[[str, bytes], None]  # takes a result's id and what to write for it
    layout: Layout

    @property
    def files(self) -> FileEach | None:
        """None if all the results go to one place."""
        return self._store if isinstance(self._store, FileEach) else None

    def write(self, result: Result) -> None:
        if result.status != "error" or self.format == "json":
            self.write_text(result.id, _laid_out(result, self.format, self.bare, self.layout))

    def write_text(self, key: str, text: str) -> None:
        # A file's name, and so an id, can hold bytes that are not UTF-8.
        self._store(key, text.encode(errors="backslashreplace"))


def render(result: Result, format: str, *, bare: bool = False) -> str:
    """One result in one of FORMATS. `bare` leaves the id out of the text format."""
    if format not in FORMATS:
        raise OptionError(f"there is no format {format!r}; give one of {', '.join(FORMATS)}")
    return _laid_out(result, format, bare, DEFAULT_LAYOUT)


def _laid_out(result: Result, format: str, bare: bool, layout: Layout) -> str:
    if format in _SUBTITLES:
        return _SUBTITLES[format](result, layout)
    if format != "text":
        return _PLAIN[format](result)
    if bare and layout.paragraphs:
        return "\n\n".join(paragraphs(result)) + "\n"
    return formats.text_lines(result, bare)


def choose_format(format: str | None, destination: Path | None) -> str:
    """The format that is named, or else the one that the destination's suffix names, or text."""
    if format is None:
        format = (destination and _format_named_by(destination)) or "text"
    if format not in FORMATS:
        raise OptionError(f"there is no format {format!r}; give -f one of {', '.join(FORMATS)}")
    return format


def _format_named_by(path: Path) -> str | None:
    suffix = path.suffix.lower()[1:].replace("jsonl", "json")
    return suffix if suffix in FORMATS or suffix in _OTHER_FORMATS else None


@contextmanager
def open_outputs(
    formats: str | None,
    destination: Path | Stems | None,
    ids: Sequence[str],
    bare: bool,
    layout: Layout,
    overwrite: bool,
) -> Iterator[list[Output]]:
    """As `open_output`, for any number of formats with commas between them.

    The caller decides what to do about the names that are taken, and prepares the `files`.
    """
    if not isinstance(destination, Mapping):
        if formats is None or "," not in formats:
            with _opened(formats, destination, ids, bare, layout, overwrite) as output:
                yield [output]
            return
        if destination is None or str(destination) == "-" or _names_a_file(destination):
            raise OptionError(
                f"-f {formats} writes a file for each format; name a folder with -o, "
                "or give --beside"
            )
        destination = stems_in(destination, ids)
    names = [choose_format(name, None) for name in (formats or "text").split(",")]
    yield [_in_files(name, destination, layout, overwrite) for name in names]


@contextmanager
def open_output(
    format: str | None, destination: Path | None, ids: Sequence[str], bare: bool = False
) -> Iterator[Output]:
    """Get ready to write the results that will have `ids`, or say at once why they cannot be.

    A file appears when it is complete. After Ctrl-C it holds the results written so far; after
    any other exception, or when every input failed, an older file of that name is left as it was.
    """
    with _opened(format, destination, ids, bare, DEFAULT_LAYOUT, overwrite=False) as output:
        if output.files:
            output.files.prepare(ids)
            refuse_taken([output.files], ids, "name another folder")
        yield output


@contextmanager
def _opened(
    format: str | None,
    destination: Path | None,
    ids: Sequence[str],
    bare: bool,
    layout: Layout,
    overwrite: bool,
) -> Iterator[Output]:
    format = choose_format(format, destination)
    several_files = format in _DOCUMENTS and len(ids) > 1
    needs_folder = f"{format} holds one recording a file, and there are {len(ids)}"
    if format == "text" and layout.paragraphs and not bare:
        several_files, needs_folder = True, "paragraphs need a file for each recording"
    if destination is None or str(destination) == "-":
        if several_files:
            raise OptionError(f"{needs_folder}; name a folder with -o, or give --beside")
        _print("", b"")  # fails now, if standard output is closed
        yield Output(format, bare, _print, layout)
        return
    with writing(destination):
        is_folder, exists = destination.is_dir(), is_taken(destination)
    if several_files and _names_a_file(destination):
        raise OptionError(f"{destination}: {needs_folder}; name a folder with -o")
    # A folder of recordings gets a folder of results, even if it holds only one.
    names_no_file = format in _DOCUMENTS and not (bare or exists or destination.suffix)
    if is_folder or several_files or names_no_file:
        yield _in_files(format, stems_in(destination, ids), layout, overwrite)
    else:
        with _one_file(destination) as store:
            yield Output(format, bare, store, layout)


def _names_a_file(path: Path) -> bool:
    if is_taken(path):
        return not path.is_dir()
    return bool(_format_named_by(path)) or path.suffix.lower() == _SUFFIXES["text"]


def _in_files(format: str, stems: Stems, layout: Layout, overwrite: bool) -> Output:
    files = FileEach(stems, _SUFFIXES[format], overwrite)
    return Output(format, True, files, layout._replace(paragraphs=True))


def stems_in(folder: Path, ids: Sequence[str]) -> Stems:
    return {key: folder / name for key, name in zip(ids, file_names(ids), strict=True)}


def stems_beside(utterances: Sequence[Utterance]) -> Stems:
    """Players look for subtitles under the video's own name. A part of a file goes by its id.

    An input that is not there gets none.
    """
    names, paths = file_names([one.id for one in utterances]), {}
    for one, name in zip(utterances, names, strict=True):
        path = Path(one.path)
        if os.path.isfile(path):  # noqa: PTH113 - Path raises if it may not look
            is_part = one.recording or one.cell or one.offset is not None
            paths[one.id] = path.with_name(name + path.suffix) if is_part else path
        elif not one.problem and (one.path == "-" or os.path.exists(path)):  # noqa: PTH110
            raise OptionError(f"{one.path}: is no file, so nothing lies beside it; give -o")
    counts = Counter(_folded(str(path.with_suffix(""))) for path in paths.values())
    stems = []
    for path in paths.values():
        stem = str(path.with_suffix(""))
        stems.append(stem if counts[_folded(stem)] == 1 else str(path))
    return dict(zip(paths, map(Path, made_distinct(stems, _folded)), strict=True))


def file_names(ids: Sequence[str]) -> list[str]:
    """A name for each id that is safe, and distinct, on Linux, macOS and Windows."""
    names = []
    for key in ids:
        name = re.sub(r'[\x00-\x1f\x7f\ud800-\udfff/\\:*?"<>|]|^[-. ]', "_", key)
        name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        reserved = re.match(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)|$", name, re.IGNORECASE)
        names.append(f"_{name}" if reserved else name)
    return made_distinct(names, _folded)


def _folded(name: str) -> str:
    """Some file systems take names for the same if these are."""
    return unicodedata.normalize("NFD", name).casefold()


def _print(_: str, data: bytes) -> None:
    if hasattr(sys.stdout, "buffer"):  # UTF-8, as in files, whatever the console's encoding
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data.decode())
    sys.stdout.flush()


class _Discard(Exception):
    """Leaves `written_whole` without putting its draft in place."""


@contextmanager
def _one_file(path: Path) -> Iterator[Callable[[str, bytes], None]]:
    stored = False

    def store(_: str, data: bytes) -> None:
        nonlocal stored
        with writing(path):
            file.write(data)
            file.flush()
        stored = True

    # The caller's exceptions stay out of written_whole, which would blame an OSError on the path.
    draft = ExitStack()
    file = draft.enter_context(written_whole(path))
    finished = False
    try:
        yield store
        finished = True
    except KeyboardInterrupt:
        finished = True
        raise
    finally:
        with suppress(_Discard), draft:
            if not (finished and stored):
                raise _Discard


# ── A batch in NIST's CTM, which names recordings and channels, and never their segments ──────────


@contextmanager
def ctm_writer(
    output: Output, utterances: Sequence[Utterance]
) -> Iterator[Callable[[Result], None]]:
    """Segments may overlap and come in any order, and sclite misreads words that are not sorted.
    So where there are segments, the lines wait for the end of the batch."""
    tracks = tracks_of(utterances)
    must_sort = not output.files and any(one.recording for one in utterances)
    waiting: list[tuple[Track, float, str]] = []

    def write(result: Result) -> None:
        if result.status != "error":
            own, lines = tracks[result.id], []
            for channel, words in words_by_channel(result).items():
                track = own._replace(channel=str(channel)) if channel else own
                lines += [(track, word.start, ctm_line(*track, word)) for word in words]
            if must_sort:
                waiting.extend(lines)
            output.write_text(result.id, "" if must_sort else "".join(line for *_, line in lines))

    try:
        yield write
    finally:
        if waiting:
            output.write_text("", "".join(line for *_, line in sorted(waiting)))
