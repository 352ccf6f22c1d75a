"""`harpynet evaluate`: decodes a data set with one model or several, and scores each."""

import sys
from pathlib import Path
from typing import Any

import click

from harpynet.cli.shared.batches import progress_bar
from harpynet.cli.shared.error_rates import Report, scoring_options
from harpynet.cli.shared.options import OutputPath, batch_options, recognition_options, set_options
from harpynet.evaluation.wer.measures import read_test_set


@click.command("evaluate")
@click.argument("data_set", metavar="SET")
@click.argument("others", metavar="[HYP]...", nargs=-1)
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
    others: tuple[str, ...],
    split: str | None,
    ref_column: str | None,
    models: tuple[str, ...],
    save_hyp: tuple[Path, ...],
    report: Report,
    counting: dict[str, Any],
    **options: Any,
) -> None:
    """Decode a data SET and measure its word error rate, and its slots if it has them.

    Each HYP joins the models' table, ahead of them. It is an earlier report of `evaluate --json`,
    or any file of hypotheses that `score` reads.

    \b
    Examples:
      harpynet evaluate data/test --lm test.arpa --max-wer 10
      harpynet evaluate my-set --split test --model granite --model granite-fast --by accent
      harpynet evaluate my-set last-week.json whisper-output/ --model granite
    """
    utterances = read_test_set(data_set, split, ref_column)
    report.check(utterances)
    from harpynet.evaluation.evaluate import evaluate_models  # it loads numba

    with progress_bar(len(utterances) * max(len(models), 1)) as advance:
        systems = evaluate_models(
            utterances,
            models or [None],
            others=others,
            save_hyp=save_hyp,
            progress=advance,
            apart=False,
            **counting,
            **options,
        )
    report.show(systems, as_table=len(systems) > 1)
    if any(
        one.run and one.run.statuses.get("error") for one in systems.scores[-len(models) or -1 :]
    ):
        sys.exit(1)
