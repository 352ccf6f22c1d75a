"""What evaluations write: hypotheses as they come, and never anything over an input."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harpynet.corpus.utterance import Utterance, Utterances
from harpynet.errors import OptionError
from harpynet.evaluation.provenance import files_in
from harpynet.evaluation.wer.measures import DataSet
from harpynet.output.formats import spreadsheet_cell
from harpynet.output.writers import choose_format, ctm_writer, open_output
from harpynet.results.result import Result
from harpynet.storage.file_watch import note_reading, reserved_for_output
from harpynet.storage.files import PathLike, writing

_TABLES = {".csv": ",", ".tsv": "\t"}

Save = Callable[[Result], None]


@contextlib.contextmanager
def sparing_inputs(
    outputs: Iterable[PathLike | None], data: DataSet, options: Mapping[str, Any]
) -> Iterator[None]:
    """It is an error if an output is read meanwhile, or was the source of the set or an option."""
    with contextlib.ExitStack() as stack:
        for output in filter(None, outputs):
            stack.enter_context(reserved_for_output(Path(output)))
        for path in files_in([options, data.path if isinstance(data, Utterances) else None]):
            note_reading(path)
        yield


@contextlib.contextmanager
def saving(name: PathLike, utterances: Sequence[Utterance]) -> Iterator[Save]:
    """In a form that `score` reads under that name."""
    path = Path(name)
    if str(name).endswith("/"):
        with writing(path):
            path.mkdir(parents=True, exist_ok=True)
    suffix, ids = path.suffix.lower(), [utterance.id for utterance in utterances]
    if suffix in _TABLES:
        with open_output("kaldi", path, ids) as output:
            yield _table_writer(output.write_text, _TABLES[suffix])
        return
    if suffix in (".parquet", ".arrow"):
        raise OptionError(f"{path}: hypotheses are saved as text; name a .jsonl or .csv file")
    format = "json" if suffix == ".ndjson" else choose_format(None, path)
    if format == "text" and not path.is_dir():
        format = "kaldi"
    with open_output(format, path, ids) as output:
        if format == "ctm":
            with ctm_writer(output, utterances) as write:
                yield write
        else:
            yield output.write


def _table_writer(store: Callable[[str, str], None], separator: str) -> Save:
    waiting = [("id", "hypothesis")]  # an older file is kept until there is a result

    def write(result: Result) -> None:
        if result.status == "error":
            return
        # A spreadsheet would run a cell that starts like a formula. Readers undo the id's escape.
        key = re.sub(r"^[-=+@]", lambda match: f"%{ord(match[0]):02X}", result.id)
        waiting.append((key, spreadsheet_cell(result.text)))
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows(waiting)
        store(result.id, text.getvalue())
        waiting.clear()

    return write
