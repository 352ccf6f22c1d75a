"""`harpynet explain`: finds the cause of each error on a data set."""

import contextlib
import json
import shlex
import sys
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harpynet.cli.shared.batches import progress_bar
from harpynet.cli.shared.error_rates import (
    BY_CHARACTER,
    Scoring,
    normaliser_options,
    provenance,
)
from harpynet.cli.shared.options import OutputPath, recognition_options, set_options
from harpynet.cli.shared.terminal import printable
from harpynet.errors import OptionError
from harpynet.evaluation.wer.measures import has_markup, read_test_set
from harpynet.evaluation.wer.score import counted
from harpynet.storage.files import written_whole

if TYPE_CHECKING:
    from harpynet.evaluation.explain.explanation import Explanation

WIDTH = 100
_SOURCES = {"lm": "n-gram", "code": "--language"}


@click.command("explain")
@click.argument("data_set", metavar="SET")
@set_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--html", type=OutputPath(), metavar="FILE", help="Also write a page, with audio and plots."
)
@click.option(
    "--pictures",
    type=click.IntRange(0),
    metavar="N",
    help="The worst utterances that get audio and plots on the page. Default: 12.",
)
@click.option(
    "--worst",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    help="Wrong utterances to print. Default: 10.",
)
@normaliser_options
@recognition_options("wake", "sensitivity", "numerals")
def command(
    data_set: str,
    split: str | None,
    ref_column: str | None,
    as_json: bool,
    html: Path | None,
    pictures: int | None,
    worst: int,
    scoring: Scoring,
    **options: Any,
) -> None:
    """Decode a data SET, and find the cause of each error: search, model, vocabulary, grammar
    or rejected.

    \b
    Example:
      harpynet explain data/test --lm test.arpa --html errors.html
    """
    from harpynet.evaluation.explain.explanation import (
        explain_set,  # these load numba
        with_transcripts,  # these load numba
    )
    from harpynet.recognition.recognizer import Recognizer

    if pictures is not None and not html:
        raise OptionError("--pictures is for the page; give --html too")
    listed = read_test_set(data_set, split, ref_column)
    utterances = with_transcripts(listed)
    recognizer = Recognizer(**options)
    with written_whole(html) if html else contextlib.nullcontext() as page:
        with progress_bar(len(utterances)) as advance:
            explanation = explain_set(
                recognizer,
                utterances,
                normaliser=scoring.normaliser,
                common_ids=scoring.common_ids,
                tracing=bool(html),
                progress=advance,
            )
        if page:
            from harpynet.evaluation.explain.page.errors_page import errors_page

            about = _about(provenance(recognizer, options), scoring)
            if left_out := len(listed) - len(explanation.findings):
                why = "no transcript" + ", or cannot be read" * scoring.common_ids
                about["Left out"] = [f"{counted(left_out, 'utterance')} ({why})"]
            page.write(errors_page(explanation, data_set, about, pictures))
    scoring.advise([(one.utterance.reference, one.result.text) for one in explanation.findings])
    if as_json:
        record = explanation.to_dict() | provenance(recognizer, options)
        click.echo(json.dumps(record | scoring.to_dict(has_markup(utterances))))
    else:
        for line in _lines(explanation, worst):
            click.echo(printable(line))
    if explanation.n_unread:
        sys.exit(1)


def _about(record: Mapping[str, Any], scoring: Scoring) -> dict[str, list[str]]:
    """What gave the figures, from the `provenance`, with options as they are typed."""
    language = record["language"]
    shown = {*record["settings"], *language, "language", "jobs"}
    others = {name: value for name, value in record["options"].items() if name not in shown}
    if others.get("device") == "cpu":
        del others["device"]
    counting = {"normaliser": scoring.normaliser.name, "map": scoring.map_path}
    return {
        "Model": [f"{record['model']}, in harpynet {record['harpynet_version']}"],
        "Language": [f"{value} ({_SOURCES.get(key, key)})" for key, value in language.items()],
        "Settings": _typed(record["settings"]),
        "Options": _typed(others | counting | {"common_ids": scoring.common_ids}),
    }


def _typed(options: Mapping[str, Any]) -> list[str]:
    typed = []
    for name, given in options.items():
        flag = "--list" if name == "lists" else f"--{name.replace('_', '-')}"
        if isinstance(given, dict):
            given = [f"{key}={value}" for key, value in given.items()]
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                typed.append(flag)
            elif isinstance(value, float):
                typed.append(f"{flag} {value:g}")
            elif value is not None and value is not False:
                typed.append(f"{flag} {shlex.quote(str(value))}")
    return typed


def _lines(explanation: "Explanation", worst: int) -> Iterator[str]:
    for found in [found for found in explanation.worst_first if found.reason][:worst]:
        reason = found.reason
        yield f"{found.utterance.id}  {reason and reason.cause}: {reason}"
        for stretch in found.stretches:
            words = f"{stretch.said or '(nothing)'} -> {stretch.heard or '(nothing)'}"
            yield f"  {stretch.reason.cause:<11}{textwrap.shorten(words, 2 * WIDTH)}"
            if len(found.stretches) > 1:
                yield f"  {'':<11}{stretch.reason}"
        yield ""

    counts, errors = explanation.score.counts, explanation.word_errors
    yield (
        f"WER {counts.wer:.2%}: {counts.errors:,} errors in {counts.words:,} words; "
        f"{counts.wrong_utterances:,} of {counts.utterances:,} utterances are wrong"
    )
    if explanation.score.by_character:
        yield BY_CHARACTER
    if counts.errors:
        yield ""
        yield "Cause       Utterances  Word errors"
        for cause, count in explanation.causes.items():
            yield f"{cause:<12}{count:>10,}{errors[cause]:>13,}"
        if (unread := explanation.unreadable).utterances:
            yield f"{'unreadable':<12}{unread.utterances:>10,}{unread.errors:>13,}"
    for advice in explanation.advice:
        yield ""
        yield from textwrap.wrap(advice, WIDTH, break_on_hyphens=False)
