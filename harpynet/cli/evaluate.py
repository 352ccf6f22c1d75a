"""`harpynet evaluate`: decodes a data set with one model or several, and scores each."""

import collections
import contextlib
import csv
import io
import json
import logging
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from harpynet.cli.shared.batches import on_channel, recognizer_for, reported_batch
from harpynet.cli.shared.error_rates import (
    Scoring,
    check_table,
    print_score,
    print_systems,
    provenance,
    scoring_options,
    systems_record,
)
from harpynet.cli.shared.options import OutputPath, batch_options, recognition_options, set_options
from harpynet.cli.shared.terminal import printable
from harpynet.corpus.utterance import Utterance
from harpynet.errors import OptionError
from harpynet.evaluation.wer.measures import Measures, has_markup, measure, read_test_set
from harpynet.evaluation.wer.systems import as_cell, compare_systems
from harpynet.output.writers import choose_format, ctm_writer, open_output
from harpynet.results.result import Result

if TYPE_CHECKING:
    from harpynet.recognition.recognizer import Recognizer

_TABLES = {".csv": ",", ".tsv": "\t"}
_TOO_GOOD = 100  # words of dictation with no difference at all

logger = logging.getLogger(__name__)

Save = Callable[[Result], None]


class Run(NamedTuple):
    """One model's pass over the set."""

    name: str
    measures: Measures
    record: dict[str, Any]  # its times and statuses, and what gave the figures


@click.command("evaluate")
@click.argument("data_set", metavar="SET")
@set_options
@click.option(
    "-m",
    "--model",
    "models",
    metavar="NAME",
    multiple=True,
    help="A name that `harpynet models` lists, a model's folder, or a Hugging Face name. "
    "Repeat it to compare models. Default: as for `transcribe`.",
)
@click.option(
    "--save-hyp",
    type=OutputPath(),
    metavar="FILE",
    multiple=True,
    help="Keep the hypotheses, in the format that the suffix names, or else as Kaldi text. "
    "Give it once for each model.",
)
@scoring_options
@recognition_options("model")
@batch_options()
def command(
    data_set: str,
    split: str | None,
    ref_column: str | None,
    models: tuple[str, ...],
    save_hyp: tuple[Path, ...],
    as_json: bool,
    details: bool,
    alignments: bool,
    table: str | None,
    sclite: bool,
    scoring: Scoring,
    **options: Any,
) -> None:
    """Decode a data SET and measure its word error rate, and its slots if it has them.

    \b
    Examples:
      harpynet evaluate data/test --lm test.arpa --details
      harpynet evaluate my-set --split test --model granite --model granite-fast
    """
    check_table(table, as_json, details or alignments)
    systems = [options | {"model": name} for name in models] or [options]
    if save_hyp and not len(save_hyp) == len({p.resolve() for p in save_hyp}) == len(systems):
        raise OptionError("give --save-hyp once for each --model, with a file of its own")
    listed = read_test_set(data_set, split, ref_column)
    utterances = on_channel(options["channel"], options["track"], listed)
    runs = []
    with contextlib.ExitStack() as stack:
        saves = [stack.enter_context(_saving(path, utterances)) for path in save_hyp]
        # All are loaded first, so that a mistake in the last does not waste the first's work.
        loaded = [_timed_loading(one, utterances) for one in systems]
        for index, own in enumerate(systems):
            recognizer, seconds = loaded.pop(0)
            name, began = str(recognizer.parts.model_name), time.perf_counter()
            results = _decoded(recognizer, utterances, own, saves[index] if saves else None)
            record = {
                "audio_seconds": sum(result.duration for result in results),
                "decode_seconds": seconds + time.perf_counter() - began,
                "statuses": collections.Counter(result.status for result in results),
            }
            measures = measure(utterances, results, scoring.normaliser, sclite, scoring.common_ids)
            _advise(utterances, results, scoring, name if systems[1:] else "", own)
            runs.append(
                Run(name, measures, record | (provenance(recognizer, own) if as_json else {}))
            )

    if as_json:
        counting = scoring.to_dict(sclite or has_markup(utterances))
        click.echo(json.dumps(_record(runs, alignments) | counting))
    else:
        _print(runs, table, details, alignments)
    if any(run.record["statuses"]["error"] for run in runs):
        sys.exit(1)


def _timed_loading(
    options: dict[str, Any], utterances: Sequence[Utterance]
) -> tuple["Recognizer", float]:
    began = time.perf_counter()
    return recognizer_for(options, utterances, "transcribe"), time.perf_counter() - began


def _decoded(
    recognizer: "Recognizer",
    utterances: Sequence[Utterance],
    options: dict[str, Any],
    save: Save | None,
) -> list[Result]:
    results = []
    batch = reported_batch(
        "transcribe", utterances, options, explain_silence=False, recognizer=recognizer
    )
    with contextlib.closing(batch):
        for result in batch:
            results.append(result)
            if save:
                save(result)
    return results


def _advise(
    utterances: Sequence[Utterance],
    results: Sequence[Result],
    scoring: Scoring,
    name: str,
    options: dict[str, Any],
) -> None:
    heard = {result.id: result.text for result in results if result.status != "error"}
    pairs = [(u.reference, heard[u.id]) for u in utterances if u.text is not None and u.id in heard]
    scoring.advise(pairs, printable(name))
    is_dictation = not any(options[source] for source in ("grammar", "lm", "network"))
    n_words = sum(len(text.split()) for _, text in pairs)
    if is_dictation and n_words >= _TOO_GOOD and all(said == text for said, text in pairs):
        logger.warning(
            "the references are this model's words, letter for letter; "
            "check that they are not its earlier output"
        )


@contextlib.contextmanager
def _saving(path: Path, utterances: Sequence[Utterance]) -> Iterator[Save]:
    """In a form that `score` reads under that name."""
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
        waiting.append((key, as_cell(result.text)))
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows(waiting)
        store(result.id, text.getvalue())
        waiting.clear()

    return write


def _record(runs: Sequence[Run], alignments: bool) -> dict[str, Any]:
    systems = compare_systems([run.name for run in runs], [run.measures for run in runs])
    return systems_record(systems, alignments, [run.record for run in runs])


def _print(runs: Sequence[Run], table: str | None, details: bool, alignments: bool) -> None:
    names = [printable(run.name) for run in runs]
    if table or runs[1:]:
        systems = compare_systems(names, [run.measures for run in runs])
        print_systems(systems, table or "text", details, alignments)
    else:
        print_score(*runs[0].measures, details=details, alignments=alignments)
    if table not in (None, "text"):
        return
    for name, run in zip(names, runs, strict=True):
        if table or runs[1:]:
            click.echo()
        click.echo(f"Model        {name}")
        statuses = run.record["statuses"].items()
        if others := [f"{count} {status}" for status, count in statuses if status != "ok"]:
            click.echo(f"No words     {', '.join(others)}")
        seconds, audio = run.record["decode_seconds"], run.record["audio_seconds"]
        click.echo(f"Time         {seconds:.1f} s for {audio:.1f} s of audio")
