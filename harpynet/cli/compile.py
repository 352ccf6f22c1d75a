"""`harpynet compile`: a recognition network, to a file."""

from pathlib import Path

import click
from rich import filesize

from harpynet.cli.shared.options import OutputPath, flags


@click.command("compile")
@click.option(
    "-o", "--output", type=OutputPath(), metavar="NETWORK", required=True, help="File to write."
)
@flags("model", "language", "lexicon", "grammar", "lists", "lm")
def command(
    output: Path,
    model: str | None,
    language: str | None,
    lexicon: tuple[str, ...],
    grammar: str | None,
    lists: dict[str, str],
    lm: str | None,
) -> None:
    """Compile a lexicon and a grammar or n-gram into a network, for --network.

    Other commands compile and cache by themselves. A file is for shipping one to other machines.

    \b
    Example:
      harpynet compile --grammar coffee.jsgf -o coffee.net
    """
    from harpynet.language.figure_arcs import words_in
    from harpynet.network.storage import write_network
    from harpynet.recognition.recognizer import Recognizer

    recognizer = Recognizer(
        model, language=language, lexicon=lexicon, grammar=grammar, lists=lists, lm=lm
    )
    write_network(network := recognizer.network, output, recognizer.parts.model_name)
    n_words = len({word for name in network.words for word in words_in(name)} - {*network.left_out})
    click.echo(
        f"{output}: {n_words:,} words, {len(network.tables.states):,} states, "
        f"{len(network.tables.arcs):,} arcs, {len(network.columns):,} senones, "
        f"{filesize.decimal(network.n_bytes)}"
    )
