"""Compiles grammars for a model without holding its weights."""

from collections.abc import Sequence
from pathlib import Path

from harpynet.language.grammar.grammar import Grammar
from harpynet.models.registry import Model, name_of, with_frames
from harpynet.network.sources import grammar_network
from harpynet.network.storage import write_network
from harpynet.storage.cache import bypassing
from harpynet.storage.files import PathLike


class GrammarCompiler:
    """It can be pickled, and so sent to a process that can be stopped if it takes too long.

    `lexicon` is files of pronunciations to add to the model's.
    """

    def __init__(self, model: Model, lexicon: Sequence[PathLike] = ()) -> None:
        model, self._name = with_frames(model), name_of(model)
        self._units, self._pronouncer = model.units, model.pronouncer([*map(Path, lexicon)])

    def compile(self, grammar: Grammar, path: PathLike) -> None:
        """Write the file that `Recognizer` takes as its `network`. The cache keeps no copy."""
        with bypassing("network"):
            write_network(grammar_network(grammar, self._pronouncer, self._units), path, self._name)
