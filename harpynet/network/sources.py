"""Builds the network of a grammar or an n-gram file, or fetches it from the cache."""

import dataclasses
import logging
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from harpynet.errors import InputError, OptionError, shortened
from harpynet.language.automaton import WordAutomaton
from harpynet.language.figure_arcs import clipped_arcs, figure_arcs
from harpynet.language.grammar.grammar import Grammar, read_grammar
from harpynet.language.grammar.graph import FREE_WORDS
from harpynet.language.grammar.lists import CheckedLists
from harpynet.language.grammar.rivals import RIVALS_VERSION
from harpynet.lexicon.pronouncer import Pronouncer, describe_guesses
from harpynet.lexicon.reader import Lexicon
from harpynet.models.base import AcousticModel, SpellingCosts
from harpynet.models.catalogue import name_stored
from harpynet.models.registry import Model, name_of, with_frames
from harpynet.models.units import MAX_PHONES, Units
from harpynet.network.compiler import compile_network
from harpynet.network.filler import any_speech
from harpynet.network.network import Network
from harpynet.network.open_vocabulary import USUAL_COSTS, spelling_alone, with_spelling
from harpynet.network.storage import (
    FORMAT_VERSION,
    from_arrays,
    read_network,
    read_origin,
    to_arrays,
    write_network,
)
from harpynet.storage.archive import Arrays, pack_strings, unpack_strings
from harpynet.storage.bundled import (
    BUNDLED_MODEL,
    BUNDLED_NGRAM,
    SMALL_NGRAM,
    bundled_ngram_path,
    command_to_get_data,
)
from harpynet.storage.cache import bypassing, cached_arrays, fingerprint
from harpynet.storage.files import PathLike
from harpynet.text.number_words import ENGLISH
from harpynet.text.words import fold

logger = logging.getLogger(__name__)

_VERSION = (FORMAT_VERSION, 5)  # the second number is of the readers and the compiler
_SLOW_NGRAM = 2**20  # bytes
_LISTED = 20


def network_for(
    model: AcousticModel,
    pronouncer: Pronouncer,
    grammar: PathLike | Grammar | None = None,
    lm: PathLike | None = None,
    network: PathLike | None = None,
    lists: CheckedLists = (),
    hotwords: Collection[str] = (),
    language: str | None = None,
) -> tuple[Network, Grammar | None]:
    """The network of whichever file is given, or of the model's own n-gram, and its grammar.
    `hotwords` will be added later, so there is no warning that it lacks them."""
    parsed, letters = None, model.letters
    if network is not None:
        result = read_network(network)
        if result.units_digest != model.units.digest or result.columns[-1] >= model.units.n_columns:
            made_for = read_origin(network)[0]
            remedy = f"--model {name_stored(made_for, network)}" if made_for else "that --model"
            raise InputError(f"{network}: was compiled for another model; give {remedy}")
        parsed = Grammar.from_json(result.grammar, str(network)) if result.grammar else None
    elif grammar is not None:
        parsed = (
            grammar.with_lists(lists).in_language(language)
            if isinstance(grammar, Grammar)
            else read_grammar(grammar, lists, language)
        )
        result = _grammar_network(parsed, pronouncer, model.units)
    elif path := bundled_ngram_path() if lm == BUNDLED_MODEL else lm or model.ngram_path:
        if path == SMALL_NGRAM:
            logger.warning(
                "pocketsphinx's trigram is not installed, so a small n-gram is used, which makes "
                "more errors; to get it, run: %s",
                command_to_get_data(),
            )
        result = ngram_network(Path(path), pronouncer, model, hotwords)
    elif letters:
        logger.info("the model's letters are not those of English, so no n-gram is used; see --lm")
        result = compile_network(*spelling_alone(letters), model.units)
    else:
        raise OptionError(f"the model has no n-gram; give --grammar, --lm, or --lm {BUNDLED_MODEL}")
    if result.guesses:
        logger.warning("%s", result.guesses)
    if result.left_out:
        logger.warning("left out %s, for which there is no pronunciation", listed(result.left_out))
    units = model.units
    return dataclasses.replace(result, look_ahead=units.look_ahead, unit_kind=units.kind), parsed


def _grammar_network(grammar: Grammar, pronouncer: Pronouncer, units: Units) -> Network:
    """Every word of a grammar must be speakable."""
    source, pronouncer = grammar.to_json(), pronouncer.for_phrases(grammar.language)

    def is_speakable(word: str) -> bool:
        return not pronouncer.pronounce([word], guess=False).missing

    def build() -> Arrays:
        automaton = grammar.searched_automaton(is_speakable)
        figures = figure_arcs(automaton.arcs(), automaton.n_states, pronouncer)
        if grammar.language == ENGLISH:
            clipped = clipped_arcs(automaton, pronouncer)
            figures.arcs.extend(clipped.arcs)
            figures.pronunciations.update(clipped.pronunciations)
        given = {word: [any_speech(units)] for word in FREE_WORDS} | figures.pronunciations
        automaton = automaton.with_arcs(figures.arcs)
        network = pronounced_network(automaton, pronouncer, units, (), grammar.spelled, given)
        if network.left_out:
            raise InputError(
                f"{grammar.source}: no pronunciation can be found or guessed for "
                f"{listed(network.left_out)}; give one with --lexicon"
            )
        return to_arrays(dataclasses.replace(network, grammar=source))

    key = (_VERSION, source, grammar.ranges, RIVALS_VERSION, pronouncer.key, units.digest)
    return from_arrays(cached_arrays("network", key, build))


def ngram_network(
    path: Path,
    pronouncer: Pronouncer,
    model: AcousticModel,
    hotwords: Collection[str] = (),
) -> Network:
    """An n-gram's unspeakable words, such as punctuation, are left out. Words that it lacks can
    be spelled with the model's letters, if it has any."""
    units, letters, prices = model.units, model.letters, model.spelling_costs

    def build() -> Arrays:
        from harpynet.language.ngram.model import ngram_automaton
        from harpynet.language.ngram.reader import read_ngram

        if path.stat().st_size > _SLOW_NGRAM:
            logger.info("compiling the network for %s with this model and lexicon", path.name)
        automaton = ngram_automaton(read_ngram(path))
        if named := phones_named(automaton.words, units, path):
            return to_arrays(_phone_network(automaton, named, units))
        network = pronounced_network(automaton, pronouncer, units, letters, prices=prices)
        if len(network.left_out) == len(automaton.words):
            raise InputError(f"{path}: none of its words has a pronunciation; give a --lexicon")
        known = set(automaton.words)
        unheard = [word for word in pronouncer.extra_words() if word not in known]
        return to_arrays(network) | ({"unheard": pack_strings(unheard)} if unheard else {})

    key = (_VERSION, fingerprint(path), pronouncer.key, units.digest, letters and prices)
    arrays = cached_arrays("network", key, build)
    listed_only = unpack_strings(arrays["unheard"]) if "unheard" in arrays else []
    if unheard := tuple(word for word in listed_only if word not in hotwords):
        logger.warning(
            "%s lacks %s, and --lexicon adds no word to an n-gram; to hear new words, give them as "
            "--hotwords too, or mix them in with `harpynet lm build TEXT --mix %s -o new.arpa`",
            path.name,
            listed(unheard),
            BUNDLED_MODEL if path.name in (BUNDLED_NGRAM, SMALL_NGRAM.name) else path,
        )
    return from_arrays(arrays)


def pronounced_network(
    automaton: WordAutomaton,
    pronouncer: Pronouncer,
    units: Units,
    letters: Sequence[str] = (),
    spelled: Mapping[str, Sequence[str]] | None = None,
    given: Lexicon | None = None,
    prices: SpellingCosts = USUAL_COSTS,
) -> Network:
    words = [word for word in automaton.words if word not in given] if given else automaton.words
    pronounced = pronouncer.pronounce_spelled(words, spelled or {})
    pronounced.pronunciations.update(given or {})
    if letters:
        opened = with_spelling(automaton, pronounced.pronunciations, letters, prices)
        return compile_network(*opened, units)
    network = compile_network(automaton, pronounced.pronunciations, units)
    guesses = describe_guesses(pronounced) if pronounced.guessed else ""
    return dataclasses.replace(network, guesses=guesses)


def listed(words: tuple[str, ...]) -> str:
    rest = f" and {len(words) - _LISTED:,} more" if len(words) > _LISTED else ""
    return ", ".join(shortened(repr(word)) for word in words[:_LISTED]) + rest


# ── An n-gram of the model's phones, with which speech is written down as it sounds ───────────────

_PAUSE = re.compile(r"sil|sp|\+.*\+")
_ONLY_ARPABET = frozenset({"dh", "hh", "iy", "uw"})


def is_arpabet(words: Sequence[str]) -> bool:
    """Whether these are the phones of en-us, with or without marks of stress."""
    return len(words) <= MAX_PHONES and _ONLY_ARPABET.issubset(w.rstrip("012") for w in words)


def phones_named(words: Sequence[str], units: Units, path: Path) -> dict[str, str]:
    """The phone of each word, if these are an n-gram of phones, and otherwise nothing.

    The letters "b" and "d" are words too, so the two sets must be nearly the same.
    """
    if len(words) > MAX_PHONES:
        return {}
    phones = units.phones if units.kind == "phones" else ()
    by_name = {fold(phone): phone for phone in phones}
    named = {
        word: phone
        for word in words
        if (phone := by_name.get(word) or by_name.get(word.rstrip("012")))
    }
    is_most = 4 * len(named) > 3 * len(words) and 4 * len(set(named.values())) > 3 * len(phones)
    if not is_most and is_arpabet(words):
        raise InputError(f"{path}: is an n-gram of phones that the model lacks; use --model en-us")
    return named if is_most else {}


def _phone_network(automaton: WordAutomaton, named: dict[str, str], units: Units) -> Network:
    """Silence and noises are left to the search's own pauses."""
    spoken = {word: [(phone,)] for word, phone in named.items() if not _PAUSE.fullmatch(word)}
    network = compile_network(automaton, spoken, units)
    left_out = tuple(word for word in network.left_out if not _PAUSE.fullmatch(word))
    return dataclasses.replace(network, left_out=left_out)


# ── Compiling grammars for a model without holding its weights ────────────────────────────────────


class GrammarCompiler:
    """It can be pickled, and so sent to a process that can be stopped if it takes too long.

    `lexicon` is files of pronunciations to add to the model's. `language` is a code such as de.
    """

    def __init__(
        self, model: Model, lexicon: Sequence[PathLike] = (), language: str | None = None
    ) -> None:
        self.language = language
        model, self._name = with_frames(model), name_of(model)
        self._units, self._pronouncer = model.units, model.pronouncer([*map(Path, lexicon)])

    def compile(self, grammar: Grammar, path: PathLike) -> None:
        """Write the file that `Recognizer` takes as its `network`. The cache keeps no copy."""
        grammar = grammar.in_language(self.language)
        with bypassing("network"):
            write_network(
                _grammar_network(grammar, self._pronouncer, self._units), path, self._name
            )
