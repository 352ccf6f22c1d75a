"""The models that have names, and the rule by which a job chooses among them.

Commands that decode nothing use this too, so it imports nothing slow.
"""

import difflib
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from harpynet.errors import InputError
from harpynet.storage.bundled import BUNDLED_HYBRID, BUNDLED_MODEL
from harpynet.storage.files import PathLike

GRANITE, GRANITE_FAST = "granite", "granite-fast"
OWN_NAMES = GRANITE, GRANITE_FAST, BUNDLED_HYBRID, BUNDLED_MODEL  # no folder can take these over
WHISPER = "openai/whisper-small"  # the size that messages suggest
ENGLISH = "en"

# What a job may involve beyond dictation: options by their names, and uses.
_FOR_THE_GMM = frozenset({"adapt", "archives"})
_FOR_THE_HYBRID = frozenset(
    {"grammar", "keywords", "wake", "lexicon", "pause_cost", "phones", "align", "trace"}
)
_FOR_GRANITE = frozenset({"speakers", "speaker"})
CHOOSING = _FOR_THE_GMM | _FOR_THE_HYBRID | _FOR_GRANITE


class Job(NamedTuple):
    involves: Collection[str] = ()  # of CHOOSING
    language: str | None = None  # a code
    made_for: str | None = None  # the model of its stored network or settings

    @property
    def needs_granite(self) -> str | None:
        """The option for which no bundled model will do, and why."""
        if self.language not in (None, ENGLISH):
            reason = "the models that come with harpynet know only English"
            return f"--language {self.language} needs it, since {reason}"
        if _FOR_GRANITE.intersection(self.involves):
            return "--speakers needs it, since no other model tells voices apart"
        return None


def default_model(job: Job) -> str:
    """For a user who has named none."""
    if job.made_for:
        return job.made_for
    if _FOR_THE_GMM.intersection(job.involves):
        return BUNDLED_MODEL
    if not job.needs_granite and _FOR_THE_HYBRID.intersection(job.involves):
        return BUNDLED_HYBRID
    return GRANITE


def model_of_environment() -> str | None:
    """It counts as named."""
    return os.environ.get("HARPYNET_MODEL", "").strip() or None


def model_for(use: str, named: PathLike | None) -> PathLike:
    """For a command that has one use of a model, and no recogniser."""
    return (model_of_environment() or default_model(Job([use]))) if named is None else named


def is_path(name: PathLike) -> bool:
    return name not in OWN_NAMES and os.path.exists(name)  # noqa: PTH110 - it never raises


def name_to_store(name: str | None, file: PathLike) -> str | None:
    """How a file names its model. A folder is found from the file, so the two can move together."""
    if name is None or not is_path(name) or Path(name).is_absolute():
        return name
    try:
        return f"./{Path(os.path.relpath(name, Path(file).parent)).as_posix()}"
    except ValueError:  # they are on two of Windows's drives
        return str(Path(name).absolute())


def name_stored(name: object, file: PathLike) -> str:
    """The inverse of `name_to_store`."""
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise InputError(f"{file}: its model must be a name, not {name!r:.60}")
    if not name.startswith("./"):
        return name
    folder = os.path.normpath(Path(file).parent / name)
    is_ambiguous = folder in OWN_NAMES or not is_path(folder)  # the hub has names like a/b
    return f"./{folder}" if is_ambiguous and not Path(folder).is_absolute() else folder


class Listing(NamedTuple):
    name: str
    purpose: str
    megabytes: int  # with what is downloaded for it
    licence: str
    needs_extra: bool = False

    @property
    def is_here(self) -> bool:
        from harpynet.models.ctc.granite.checkpoint import PUBLISHED
        from harpynet.models.hub import Snapshot

        if self.name in (GRANITE, GRANITE_FAST):
            return PUBLISHED.is_here
        if self.name in OWN_NAMES:
            return True
        snapshot = Snapshot.cached(self.name)
        return snapshot is not None and (snapshot.folder / "model.safetensors").is_file()


CATALOGUE = [
    Listing(
        GRANITE,
        "The default for dictation: seven languages, with capitals and punctuation",
        948,
        "Apache 2.0",
    ),
    Listing(
        GRANITE_FAST,
        "Granite's lower half, from the same download: faster, with more errors",
        948,
        "Apache 2.0",
    ),
    Listing(
        BUNDLED_HYBRID,
        "The default for English commands, keywords and aligning",
        8,
        "Apache 2.0 encoder; CC BY 4.0 and CC0 data",
    ),
    Listing(BUNDLED_MODEL, "A GMM for US English, for --adapt and archives", 37, "BSD 2-Clause"),
    Listing("nvidia/parakeet-ctc-0.6b", "English; CTC over word pieces", 2436, "CC BY 4.0", True),
    Listing("facebook/wav2vec2-base-960h", "Clearly read English; CTC", 378, "Apache 2.0", True),
    Listing("openai/whisper-tiny", "Many more languages", 151, "Apache 2.0", True),
]

_WHISPER = re.compile(
    r"(?:(?:openai-)?whisper-)?"
    r"((?:tiny|base|small|medium)(?:[.-]en)?|large(?:-v[23])?|(?:large-v3-)?turbo)"
)
_NICKNAMES = {"gmm": BUNDLED_MODEL, "sphinx": BUNDLED_MODEL, "pocketsphinx": BUNDLED_MODEL}


def name_meant(typed: str) -> str | None:
    """The model that a user had in mind, who typed something that is none."""
    plain = re.sub(r"[\s_]+", "-", typed.strip().lower())
    if size := _WHISPER.fullmatch(plain):
        whole = "large-v3-turbo" if size[1] == "turbo" else size[1].replace("-en", ".en")
        return f"openai/whisper-{whole}"
    names = {one.name.rpartition("/")[2]: one.name for one in CATALOGUE} | _NICKNAMES
    # The shortest first, so that "granite" is not taken for a part of "granite-fast".
    holding = sorted((name for name in names if f"-{plain}-" in f"-{name}-"), key=len)
    alike = difflib.get_close_matches(plain, names, cutoff=0.75)
    family = [name for name in names if plain.startswith(name.partition("-")[0] + "-")]
    family = [name for name in family if not name.startswith(BUNDLED_MODEL)]  # en-gb is not en-us
    return next((names[name] for name in (*holding, *alike, *family)), None)
