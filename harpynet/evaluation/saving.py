"""Keeps an evaluation's hypotheses as they come, in a form that `score` reads under that name."""

import contextlib
import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harpynet.corpus.utterance import Utterance
from harpynet.errors import OptionError
from harpynet.output.formats import spreadsheet_cell
from harpynet.output.writers import choose_format, ctm_writer, open_output
from harpynet.results.result import Result

_TABLES = {".csv": ",", ".tsv": "\t"}

Save = Callable[[Result], None]


@contextlib.contextmanager
def saving(path: Path, utterances: Sequence[Utterance]) -> Iterator[Save]:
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
