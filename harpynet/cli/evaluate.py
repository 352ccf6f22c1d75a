"""`harpynet evaluate`: decodes a data set and scores it."""

import collections
import contextlib
import sys
import time
from pathlib import Path
from typing import Any

import click

from harpynet.cli.batches import recognizer_for, reported_batch
from harpynet.cli.options import OutputPath, batch_options, recognition_options
from harpynet.cli.provenance import provenance
from harpynet.cli.scoring import Scoring, print_score, scoring_options
from harpynet.output.writers import open_output
from harpynet.wer.measures import has_markup, measure, read_test_set


@click.command("evaluate")
@click.argument("data_set", metavar="SET")
@click.option(
    "--save-hyp", type=OutputPath(), metavar="FILE", help="Keep the hypotheses, as Kaldi text."
)
@scoring_options
@recognition_options
@batch_options
def command(
    data_set: str,
    save_hyp: Path | None,
    as_json: bool,
    details: bool,
    alignments: bool,
    sclite: bool,
    scoring: Scoring,
    **options: Any,
) -> None:
    """Decode a data SET and measure its word error rate, and its slots if it has them.

    \b
    Example:
      harpynet evaluate data/test --lm test.arpa --details
    """
    utterances, results = read_test_set(data_set), []
    with contextlib.ExitStack() as stack:
        ids = [utterance.id for utterance in utterances]
        saved = stack.enter_context(open_output("kaldi", save_hyp, ids)) if save_hyp else None
        began, recognizer = time.perf_counter(), recognizer_for(options)
        batch = reported_batch(
            "transcribe", utterances, options, explain_silence=False, recognizer=recognizer
        )
        for result in stack.enter_context(contextlib.closing(batch)):
            results.append(result)
            if saved:
                saved.write(result)
        seconds = time.perf_counter() - began

    audio = sum(result.duration for result in results)
    statuses = collections.Counter(result.status for result in results)
    extra = {"audio_seconds": audio, "decode_seconds": seconds, "statuses": statuses}
    measures = measure(utterances, results, scoring.normaliser, sclite, scoring.common_ids)
    heard = {result.id: result.text for result in results if result.status != "error"}
    scored = [one for one in utterances if one.text is not None and one.id in heard]
    scoring.advise([(one.reference, heard[one.id]) for one in scored])
    if as_json:
        extra |= provenance(recognizer, options) | scoring.to_dict(sclite or has_markup(utterances))
    print_score(*measures, as_json=as_json, details=details, alignments=alignments, extra=extra)
    if not as_json:
        if others := [f"{count} {status}" for status, count in statuses.items() if status != "ok"]:
            click.echo(f"No words     {', '.join(others)}")
        click.echo(f"Time         {seconds:.1f} s for {audio:.1f} s of audio")
    if statuses["error"]:
        sys.exit(1)
