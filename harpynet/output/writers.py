"""Where results go: standard output, one file, or a folder with a file for each result."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harpynet.corpus.nist import Track, tracks_of
from harpynet.corpus.utterance import Utterance
from harpynet.errors import OptionError
from harpynet.output import formats
from harpynet.output.documents import (
    markdown_document,
    text_document,
    text_paragraph,
    wants_paragraphs,
)
from harpynet.output.file_names import FileEach, Stems, refuse_taken, stems_in
from harpynet.output.layout import DEFAULT_LAYOUT, Layout
from harpynet.output.paragraphs import Paragraph
from harpynet.output.partial import note_partial, remove_partial, write_partial
from harpynet.output.subtitles import srt_document, vtt_document
from harpynet.results.result import Result
from harpynet.storage.files import is_device, is_taken, writing, written_whole
from harpynet.text.documents import TSV_HEADER

_PLAIN: dict[str, Callable[[Result], str]] = {
    "json": formats.json_line,
    "kaldi": formats.kaldi_line,
    "trn": formats.trn_line,
    "ctm": formats.ctm_lines,
    "rttm": formats.rttm_lines,
    "tsv": formats.tsv_table,
    "textgrid": formats.textgrid_document,
}
_LAID_OUT = {"md": markdown_document, "srt": srt_document, "vtt": vtt_document}
FORMATS = ("text", "json", "md", "tsv", "srt", "vtt", "textgrid", "rttm", "ctm", "kaldi", "trn")
_DOCUMENTS = {"md", "srt", "vtt", "textgrid"}  # the formats whose files hold one recording each
_MARKS_A_PART = {"text", "md", "json", "srt", "vtt"}
_SUFFIXES = {name: f".{name}" for name in FORMATS} | {"text": ".txt", "textgrid": ".TextGrid"}
# A name that ends so asks for a format, which plain text would only pass for.
_OTHER_FORMATS = {
    *("csv", "xls", "xlsx", "ods", "doc", "docx", "odt", "rtf", "pdf", "htm", "html"),
    *("xml", "yaml", "yml", "ass", "ssa", "sbv", "sub", "ttml", "lrc", "eaf", "stm", "gz", "zip"),
}


@dataclass
class Output:
    format: str
    bare: bool
    _store: Callable[[str, bytes], None]  # takes a result's id and what to write for it
    layout: Layout
    _file: Path | None = None  # that all the results go to
    _is_begun: bool = False
    _ahead: str = ""  # the beginning of the next result, which is written already

    @property
    def files(self) -> FileEach | None:
        """None if all the results go to one place."""
        return self._store if isinstance(self._store, FileEach) else None

    def write(self, result: Result) -> None:
        if result.status != "error" or self.format == "json":
            text = _laid_out(result, self.format, self.bare, self.layout)
            if self.format == "tsv" and self._is_begun and not self.files:
                text = text.removeprefix(TSV_HEADER)
            self.write_text(result.id, text.removeprefix(self._ahead))
            self._is_begun = True

    @property
    def is_printed(self) -> bool:
        return self._store is _print

    def write_ahead(self, paragraphs: Iterable[Paragraph]) -> None:
        """The first paragraphs of the only result, before the rest are decoded."""
        text = "".join(f"{text_paragraph(one, self.layout)}\n\n" for one in paragraphs)
        self._ahead += text
        self.write_text("", text)

    def write_partial(self, results: Sequence[Result]) -> list[Path]:
        """Keeps the results that an interruption left unfinished, and gives the files of those."""
        texts = {one.id: _laid_out(one, self.format, self.bare, self.layout) for one in results}
        if self.files:
            paths = self.files.paths
            return [write_partial(paths[key], _encoded(texts[key])) for key in texts.keys() & paths]
        if self._file and texts:
            first, *rest = texts.values()
            text = first + "".join(one.removeprefix(TSV_HEADER) for one in rest)
            return [write_partial(self._file, _encoded(text))]
        # With no name to mark them, they are written only where the format has a mark.
        if self.format in _MARKS_A_PART and (self.bare or self.format in _DOCUMENTS):
            for result in results:
                self.write(result)
        return []

    def write_text(self, key: str, text: str) -> None:
        self._store(key, _encoded(text))


def _encoded(text: str) -> bytes:
    """A file's name, and so an id, can hold bytes that are not UTF-8."""
    return text.encode(errors="backslashreplace")


def render(
    result: Result,
    format: str,
    *,
    bare: bool = False,
    paragraphs: bool | None = None,
    timestamps: bool = False,
    line_length: int = DEFAULT_LAYOUT.line_length,
    line_count: int = DEFAULT_LAYOUT.line_count,
    hotwords: Iterable[str] = (),
) -> str:
    """One result in one of FORMATS. `bare` leaves the id out of the text format, as `paragraphs`
    does. The other arguments are the command line's options of those names."""
    if format not in FORMATS:
        raise OptionError(f"there is no format {format!r}; give one of {', '.join(FORMATS)}")
    for name, number in ("line_length", line_length), ("line_count", line_count):
        if not isinstance(number, int) or number < 1:
            raise OptionError(f"{name} must be a whole number from 1, not {number!r}")
    if isinstance(hotwords, str):
        raise OptionError("hotwords must be a list of phrases, not one string")
    layout = Layout(line_length, line_count, tuple(hotwords), paragraphs, timestamps)
    return _laid_out(result, format, bare or bool(paragraphs), layout)


def _laid_out(result: Result, format: str, bare: bool, layout: Layout) -> str:
    if format in _LAID_OUT:
        return _LAID_OUT[format](result, layout)
    if format != "text":
        return _PLAIN[format](result)
    if bare and wants_paragraphs(result, layout):
        return text_document(result, layout)
    return formats.text_lines(result, bare, layout)


def choose_format(format: str | None, destination: Path | None) -> str:
    """The format that is named, or else the one that the destination's suffix names, or text."""
    if format is None:
        format = (destination and _format_named_by(destination)) or "text"
    if format not in FORMATS:
        raise OptionError(f"there is no format {format!r}; give -f one of {', '.join(FORMATS)}")
    return format


def _format_named_by(path: Path) -> str | None:
    suffix = path.suffix.lower()[1:].replace("jsonl", "json").replace("markdown", "md")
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
            file = None if exists and is_device(destination) else destination
            yield Output(format, bare, store, layout, file)


def _names_a_file(path: Path) -> bool:
    if is_taken(path):
        return not path.is_dir()
    return bool(_format_named_by(path)) or path.suffix.lower() == _SUFFIXES["text"]


def _in_files(format: str, stems: Stems, layout: Layout, overwrite: bool) -> Output:
    files = FileEach(stems, _SUFFIXES[format], overwrite)
    return Output(format, True, files, layout._replace(paragraphs=layout.paragraphs is not False))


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
    ending: Callable[[Path], None] | None = None  # what is left to do, once the file is in place
    try:
        yield store
        ending = remove_partial
    except KeyboardInterrupt:
        ending = note_partial
        raise
    finally:
        with suppress(_Discard):
            with draft:
                if ending is None or not stored:
                    raise _Discard
            ending(path)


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
            lines = list(formats.ctm_rows(result, tracks[result.id]))
            if must_sort:
                waiting.extend(lines)
            output.write_text(result.id, "" if must_sort else "".join(line for *_, line in lines))

    try:
        yield write
    finally:
        if waiting:
            output.write_text("", "".join(line for *_, line in sorted(waiting)))
