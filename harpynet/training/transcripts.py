"""The words of a data set and their pronunciations, and the lexicon that its model keeps."""

import itertools
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import InputError
from harpynet.language.automaton import WordAutomaton
from harpynet.lexicon.pronouncer import Pronouncer, describe_guesses
from harpynet.lexicon.reader import Lexicon, format_entries, read_lexicon
from harpynet.models.base import AcousticModel
from harpynet.storage.files import PathLike, written_whole
from harpynet.text.words import fold, split_words

_MARKER = re.compile(r"<.*>|\[.*\]|\+\+.*\+\+")  # such as [noise], which a pause can stand for

logger = logging.getLogger(__name__)


class Script:
    """The words of each utterance, and how they are pronounced."""

    def __init__(self, utterances: Sequence[Utterance], pronouncer: Pronouncer, silence: str):
        self._pronouncer, self._silence = pronouncer, silence
        vocabulary = {word for one in utterances for word in self._tokens(one.text or "")}
        pronounced = pronouncer.pronounce(sorted(vocabulary))
        if pronounced.guessed:
            logger.warning("%s", describe_guesses(pronounced))
        self.pronunciations: Lexicon = pronounced.pronunciations
        self.guesses = {word: self.pronunciations[word] for word in pronounced.guessed}

    def words(self, utterance: Utterance) -> list[str]:
        if utterance.text is None:
            raise InputError("it has no transcript; add one")
        words = self._tokens(utterance.text)
        if missing := [word for word in words if word not in self.pronunciations]:
            raise InputError(f"{missing[0][:80]!r} has no pronunciation; add it to the lexicon")
        return [word for word in words if self.pronunciations[word] != [(self._silence,)]]

    def warn_of_unheard(self, phones: Sequence[str]) -> None:
        heard = {phone for ways in self.pronunciations.values() for way in ways for phone in way}
        if unheard := [phone for phone in phones if phone not in heard and phone != self._silence]:
            logger.warning(
                "no transcript uses the phones %s, so words that have them will be heard poorly",
                some_of(unheard, 20),
            )

    def _tokens(self, text: str) -> list[str]:
        """A token that the lexicon lists stays whole, whatever signs it is written with."""
        words = []
        for token in text.split():
            if self._pronouncer.knows(token):
                words.append(fold(token))
            elif not _MARKER.fullmatch(token):
                words += split_words(token)
        return words


def side_by_side(transcripts: Sequence[Sequence[str]]) -> tuple[WordAutomaton, list[int]]:
    """One automaton for several transcripts, and the state in which each starts."""
    *starts, _ = itertools.accumulate((len(words) + 1 for words in transcripts), initial=0)
    arcs, finals = [], {}
    for start, words in zip(starts, transcripts, strict=True):
        arcs += [(state, word, state + 1, 0.0) for state, word in enumerate(words, start)]
        finals[start + len(words)] = 0.0
    return WordAutomaton.from_arcs(arcs, finals), starts


def merged_lexicon(paths: Sequence[PathLike], base: AcousticModel | None = None) -> Lexicon:
    phones, lexicon = base.units.phones if base else None, {}
    if base and isinstance(base.lexicon, Path):
        lexicon = read_lexicon(base.lexicon, phones, skip_misfits=True)
    for path in paths:
        for word, variants in read_lexicon(path, phones).items():
            lexicon[word] = list(dict.fromkeys(lexicon.get(word, []) + variants))
    return lexicon


def write_lexicon(lexicon: Lexicon, path: Path, guesses: Lexicon | None = None) -> Path:
    with written_whole(path) as file:
        for entries, note in (lexicon, ""), (guesses or {}, "guessed"):
            for word, variants in entries.items():
                file.write("\n".join([*format_entries(word, variants, note), ""]).encode())
    return path
