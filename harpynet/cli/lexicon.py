"""`harpynet lexicon`: prints pronunciations as lines of a lexicon."""

import click

from harpynet.cli.shared.options import flags, pronouncer_for
from harpynet.errors import InputError
from harpynet.lexicon.reader import format_entries
from harpynet.text.words import fold


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="WORD...")
@flags("model", "lexicon")
def command(words: tuple[str, ...], model: str | None, lexicon: tuple[str, ...]) -> None:
    """Show how words are pronounced, whether known or guessed.

    The output is a lexicon: save it, correct it and pass it to any command with --lexicon.
    Put -- before words that begin with a minus sign.

    \b
    Example:
      harpynet lexicon tomato 21 frappuccino > mine.dict
    """
    pronouncer = pronouncer_for(model, lexicon)
    pronunciations, guessed, missing = pronouncer.pronounce(map(fold, words))
    notes = dict.fromkeys(guessed, "guessed")
    for word, variants in pronunciations.items():
        click.echo("\n".join(format_entries(word, variants, notes.get(word, ""))))
    if missing:
        raise InputError(
            f"cannot tell how to say {', '.join(map(repr, missing))}; "
            "give the phones in a file passed with --lexicon"
        )
