"""`harpynet lm`: builds n-gram language models and measures their perplexity."""

import dataclasses
import itertools
import json
import logging
from pathlib import Path

import click

from harpynet.cli.shared.options import OutputPath
from harpynet.errors import OptionError, shortened
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import DEFAULT_WEIGHT, build_ngram, mix_ngrams
from harpynet.language.ngram.model import MAX_ORDER, NgramModel
from harpynet.language.ngram.reader import read_ngram
from harpynet.language.ngram.sentences import perplexity, read_lines
from harpynet.storage.bundled import bundled_ngram_path

_UNKNOWN_WORDS_SHOWN = 10


@click.group("lm")
def command() -> None:
    """Build and measure n-gram language models.

    \b
    Example:
      harpynet lm build notes.txt --mix en-us -o notes.arpa.gz
      harpynet transcribe --lm notes.arpa.gz memo.wav
    """


@command.command("build")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=Path)
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    type=OutputPath(),
    help="The ARPA file to write; gzipped if the name ends in .gz.",
)
@click.option(
    "--order",
    type=click.IntRange(1, MAX_ORDER),
    default=3,
    show_default=True,
    help="Words in the longest n-grams.",
)
@click.option("--mix", metavar="LM", help="Mix the result into this model: en-us, or a file.")
@click.option(
    "--weight",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help=f"Your text's share of the mixture.  [default: {DEFAULT_WEIGHT}]",
)
def build(
    texts: tuple[Path, ...], output: Path, order: int, mix: str | None, weight: float | None
) -> None:
    """Build a Kneser-Ney model from text files, with a sentence or a paragraph on each line.

    Alone, the model knows only the words of the text. With --mix en-us it adds your names and
    jargon to general English.

    \b
    Example:
      harpynet lm build notes.txt --mix en-us -o notes.arpa.gz
    """
    if weight is not None and mix is None:
        raise OptionError("--weight needs a model to mix into; add --mix en-us")
    if output.suffix.lower() in (".bin", ".dmp"):
        raise OptionError(f"{output}: models are written as ARPA; name it .arpa or .arpa.gz")
    base = None if mix is None else _named_model(mix)
    model = build_ngram(read_lines(texts), order)
    if base is not None:
        model = mix_ngrams(base, model, DEFAULT_WEIGHT if weight is None else weight)
    write_arpa(model, output)
    sizes = ", ".join(f"{count:,} {length}-grams" for length, count in enumerate(model.counts, 1))
    logging.getLogger(__name__).info("wrote %s: %s", output, sizes)


@command.command("perplexity")
@click.argument("lm")
@click.argument("texts", metavar="TEXT...", nargs=-1, required=True, type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def measure(lm: str, texts: tuple[Path, ...], as_json: bool) -> None:
    """Measure how well LM (en-us, or a file) predicts a text. Lower is better.

    Words that the model does not know are listed, and left out of the figure.

    \b
    Example:
      harpynet lm perplexity en-us notes.txt
    """
    result = perplexity(_named_model(lm), read_lines(texts))
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(result), ensure_ascii=False))
        return
    click.echo(f"perplexity  {result.perplexity:.2f}")
    click.echo(f"sentences   {result.sentences:,}")
    click.echo(f"words       {result.words:,}")
    click.echo(f"unknown     {result.unknown:,} ({result.unknown / result.words:.1%})")
    for word, count in itertools.islice(result.unknown_words.items(), _UNKNOWN_WORDS_SHOWN):
        click.echo(f"{count:>13,} {shortened(word)}")
    if (more := len(result.unknown_words) - _UNKNOWN_WORDS_SHOWN) > 0:
        click.echo(f"            and {more:,} more, which --json lists")
    if result.impossible:
        click.echo(f"impossible  {result.impossible:,} (no probability, so not scored)")


def _named_model(name: str) -> NgramModel:
    return read_ngram(bundled_ngram_path() if name == "en-us" else name)
