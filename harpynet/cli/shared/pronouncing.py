"""Finds the pronunciations for commands that work on words, with no audio."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harpynet.models.catalogue import model_for
from harpynet.storage.bundled import BUNDLED_HYBRID, BUNDLED_MODEL, bundled_lexicon_path

if TYPE_CHECKING:
    from harpynet.lexicon.pronouncer import Pronouncer

# Those of the bundled models, which are slow to load for so little.
BUNDLED_PHONES = (
    "+NSN+ +SPN+ AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH "
    "SIL T TH UH UW V W Y Z ZH"
)


def pronouncer_for(model: str | None, lexicons: Sequence[str]) -> "Pronouncer":
    from harpynet.lexicon.pronouncer import Pronouncer

    extras = [Path(path) for path in lexicons]
    if (name := model_for("lexicon", model)) in (BUNDLED_MODEL, BUNDLED_HYBRID):
        return Pronouncer(bundled_lexicon_path(), extras, BUNDLED_PHONES.split())
    from harpynet.models.registry import load_model, with_frames

    return with_frames(load_model(name)).pronouncer(extras)
