"""Where results go: standard output, one file, or a folder with a file for each result."""

import re
import sys
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harpynet.corpus.ids import made_distinct
from harpynet.errors import OptionError
from harpynet.files import check_unread, is_taken, writing, written_whole
from harpynet.output import lines
from harpynet.output.layout import DEFAULT_LAYOUT, Layout
from harpynet.output.prose import paragraphs
from harpynet.output.subtitles import srt_document, vtt_document
from harpynet.output.textgrid import textgrid_document
from harpynet.results import Result

_PLAIN: dict[str, Callable[[Result], str]] = {
    "json": lines.json_line,
    "kaldi": lines.kaldi_line,
    "trn": lines.trn_line,
    "ctm": lines.ctm_lines,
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


@dataclass(frozen=True)
class Output:
    format: str
    bare: bool
    _store: Callable[[str, bytes], None]  # takes a result's id and what to write for it
    layout: Layout
    file_each: bool = False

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
    return lines.text_lines(result, bare)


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
    formats: str | None, destination: Path | None, ids: Sequence[str], bare: bool, layout: Layout
) -> Iterator[list[Output]]:
    """As `open_output`, for any number of formats with commas between them."""
    if formats is None or "," not in formats:
        with open_output(formats, destination, ids, bare, layout) as output:
            yield [output]
    elif destination is None or str(destination) == "-" or _names_a_file(destination):
        raise OptionError(f"-f {formats} writes a file for each format; name a folder with -o")
    else:
        names = [choose_format(name, None) for name in formats.split(",")]
        yield [_in_folder(name, destination, ids, layout) for name in names]


@contextmanager
def open_output(
    format: str | None,
    destination: Path | None,
    ids: Sequence[str],
    bare: bool = False,
    layout: Layout = DEFAULT_LAYOUT,
) -> Iterator[Output]:
    """Get ready to write the results that will have `ids`, or say at once why they cannot be.

    A file appears when it is complete. After Ctrl-C it holds the results written so far; after
    any other exception, or when every input failed, an older file of that name is left as it was.
    """
    format = choose_format(format, destination)
    several_files = format in _DOCUMENTS and len(ids) > 1
    needs_folder = f"{format} holds one recording a file, and there are {len(ids)}"
    if format == "text" and layout.paragraphs and not bare:
        several_files, needs_folder = True, "paragraphs need a file for each recording"
    if destination is None or str(destination) == "-":
        if several_files:
            raise OptionError(f"{needs_folder}; name a folder with -o")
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
        yield _in_folder(format, destination, ids, layout)
    else:
        with _one_file(destination) as store:
            yield Output(format, bare, store, layout)


def _names_a_file(path: Path) -> bool:
    if is_taken(path):
        return not path.is_dir()
    return bool(_format_named_by(path)) or path.suffix.lower() == _SUFFIXES["text"]


def _in_folder(format: str, folder: Path, ids: Sequence[str], layout: Layout) -> Output:
    store = folder_of_files(folder, ids, _SUFFIXES[format])
    return Output(format, True, store, layout._replace(paragraphs=True), file_each=True)


def file_names(ids: Sequence[str]) -> list[str]:
    """A name for each id that is safe, and distinct, on Linux, macOS and Windows."""
    names = []
    for key in ids:
        name = re.sub(r'[\x00-\x1f\x7f\ud800-\udfff/\\:*?"<>|]|^[-. ]', "_", key)
        name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        reserved = re.match(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)|$", name, re.IGNORECASE)
        names.append(f"_{name}" if reserved else name)
    return made_distinct(names, lambda name: unicodedata.normalize("NFD", name).casefold())


def _print(_: str, data: bytes) -> None:
    if hasattr(sys.stdout, "buffer"):  # UTF-8, as in files, whatever the console's encoding
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data.decode())
    sys.stdout.flush()


def folder_of_files(folder: Path, ids: Sequence[str], suffix: str) -> Callable[[str, bytes], None]:
    paths = {key: folder / (name + suffix) for key, name in zip(ids, file_names(ids), strict=True)}
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    for path in paths.values():
        check_unread(path)

    def store(key: str, data: bytes) -> None:
        check_unread(paths[key])  # a grammar or a list is read after the output is opened
        with written_whole(paths[key]) as file:
            file.write(data)

    return store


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
