"""`harpynet grammar`: works on a grammar without audio.

Scripts call `accepts` in loops, so whatever needs numpy is imported by the command that uses it.
"""

import json
import random
from pathlib import Path

import click

from harpynet.cli.shared.options import flags, pronouncer_for
from harpynet.errors import InputError
from harpynet.language.grammar.grammar import Grammar, Mismatch, read_grammar
from harpynet.language.grammar.graph import FREE_WORDS
from harpynet.models.catalogue import GRANITE
from harpynet.recognition.options import Options
from harpynet.text.number_words import ENGLISH

_grammar_argument = click.argument("path", type=Path, metavar="GRAMMAR")


def _read(path: Path, lists: dict[str, str], language: str | None) -> Grammar:
    return read_grammar(path, lists, Options(language=language).language_code)


@click.group()
def command() -> None:
    """Check, test, sample or draw a grammar.

    It may be JSGF, Sphinx FSG, one phrase a line, or a file of Rhasspy, Home Assistant or Vosk.

    \b
    Example:
      harpynet grammar check lexicons/coffee/coffee.jsgf
    """


@command.command()
@_grammar_argument
@flags("lists", "language", "model", "lexicon")
@click.option(
    "--pairs",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    help="The most pairs of sentences that sound alike to list.",
)
def check(
    path: Path,
    lists: dict[str, str],
    language: str | None,
    model: str | None,
    lexicon: tuple[str, ...],
    pairs: int,
) -> None:
    """Report errors, size, guessed words and sentences that sound alike.

    \b
    Example:
      harpynet grammar check commands.jsgf --lexicon names.dict
    """
    from harpynet.language.grammar.sentences import describe_size, find_sound_alikes

    grammar = _read(path, lists, language)
    model = model or (None if grammar.language == ENGLISH else GRANITE)
    automaton = grammar.automaton
    pronouncer = pronouncer_for(model, lexicon).for_phrases(grammar.language)
    pronunciations, guessed, missing = pronouncer.pronounce_spelled(
        [word for word in automaton.words if word not in FREE_WORDS], grammar.spelled
    )
    click.echo(f"{path}: {describe_size(automaton)}")
    click.echo(f"guessed words: {len(guessed) or 'none'}")
    for word in guessed:
        click.echo(f"  {word}: {' | '.join(map(' '.join, pronunciations[word]))}")
    if spelled := sorted(grammar.spelled.keys() & pronunciations.keys()):
        click.echo(f"also spelled out: {', '.join(spelled)}")
    found, complete = find_sound_alikes(
        automaton, pronunciations, pairs, grammar.differ_in_a_built_in
    )
    count = (len(found) or "none") if complete else f"{len(found)} before the search stopped"
    click.echo(f"pairs that sound alike: {count}")
    for first, second, phones_apart in found:
        likeness = "one phone apart" if phones_apart else "the same phones"
        click.echo(f'  {likeness}: "{first}" and "{second}"')
    if missing:
        raise InputError(
            f"{path}: cannot tell how to say {', '.join(map(repr, missing))}; "
            "give the phones in a file passed with --lexicon"
        )


@command.command()
@_grammar_argument
@click.argument("text", nargs=-1, required=True)
@flags("lists", "language")
@click.option("--json", "as_json", is_flag=True, help="Print the intent, slots and values as JSON.")
def accepts(
    path: Path, lists: dict[str, str], language: str | None, text: tuple[str, ...], as_json: bool
) -> None:
    """Exit 0 if TEXT is a sentence of the grammar, and 1 if not.

    Prints the sentence's slots, or where the text leaves the grammar.

    \b
    Example:
      harpynet grammar accepts lexicons/coffee/coffee.jsgf "Can I have a large latte?"
    """
    match = _read(path, lists, language).match(" ".join(text))
    if isinstance(match, Mismatch):
        record: dict[str, object] = {
            "accepted": False,
            "intent": None,
            "slots": {},
            "values": {},
            "message": str(match),
        }
        click.echo(json.dumps(record) if as_json else f"not accepted: {match}")
        raise SystemExit(1)
    slots = match.slots
    if as_json:
        record = {"accepted": True, "intent": match.intent, "slots": slots, "values": match.values}
        click.echo(json.dumps(record))
    else:
        click.echo(f"accepted: {json.dumps(slots, ensure_ascii=False)}" if slots else "accepted")


@command.command()
@_grammar_argument
@flags("lists", "language")
@click.option(
    "-n", "--count", type=click.IntRange(min=0), default=10, show_default=True, help="How many."
)
@click.option("--seed", type=int, help="Gives the same sentences each time.")
def sample(
    path: Path, lists: dict[str, str], language: str | None, count: int, seed: int | None
) -> None:
    """Print random sentences, drawn by their weights.

    \b
    Example:
      harpynet grammar sample lexicons/retrieval/retrieval.jsgf -n 5
    """
    grammar, rng = _read(path, lists, language), random.Random(seed)
    for _ in range(count):
        click.echo(grammar.sample(rng))


@command.command()
@_grammar_argument
@flags("lists", "language")
@click.option("--phones", is_flag=True, help="Draw the compiled phone network, not the words.")
@flags("model", "lexicon")
def draw(
    path: Path,
    lists: dict[str, str],
    language: str | None,
    phones: bool,
    model: str | None,
    lexicon: tuple[str, ...],
) -> None:
    """Print the grammar's automaton in Graphviz's DOT language.

    \b
    Example:
      harpynet grammar draw lexicons/digits/digits.jsgf | dot -Tsvg > digits.svg
    """
    from harpynet.output.dot import phones_to_dot, words_to_dot

    if phones:
        from harpynet.recognition.recognizer import Recognizer

        drawing = phones_to_dot(
            Recognizer(model, lexicon=lexicon, grammar=path, lists=lists, language=language).network
        )
    else:
        drawing = words_to_dot(_read(path, lists, language).automaton)
    click.echo(drawing.encode(), nl=False)
