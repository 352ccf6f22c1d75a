"""What a recogniser's options say of its job, by which the default model is chosen.

This reads the files that they name, so a fault in one is found before any model is downloaded.
"""

import os
from pathlib import Path

import numpy as np

from harpynet.errors import InputError
from harpynet.language.grammar.grammar import read_grammar
from harpynet.models.catalogue import CHOOSING, OWN_NAMES, Job, is_path, name_stored
from harpynet.models.hub import is_hub_name
from harpynet.models.onnx_runtime import check_device
from harpynet.models.registry import DefaultModels, known_abilities, with_frames
from harpynet.network.sources import is_arpabet
from harpynet.network.storage import read_origin
from harpynet.recognition.options import LANGUAGES, Options
from harpynet.storage.archive import Arrays
from harpynet.storage.bundled import BUNDLED_HYBRID, BUNDLED_MODEL
from harpynet.storage.cache import cached_arrays, fingerprint
from harpynet.storage.files import PathLike

# With a change to one of these, the model is chosen afresh.
JOB_OPTIONS = CHOOSING | {"model", "language", "settings", *LANGUAGES}


def job_of(options: Options, models: DefaultModels) -> Job:
    involves = options.given & CHOOSING
    if options.lm not in (None, BUNDLED_MODEL) and _is_of_phones(options.lm):
        involves |= {"phones"}
    made_for = None
    if options.network is not None:
        made_for = _model_of_network(options.network, models)
    elif options.settings is not None:
        made_for = _present(options.saved_for or BUNDLED_MODEL, options.settings)
    return Job(involves, options.language_code, made_for)


def check_before_loading(options: Options, name: object) -> None:
    """What can be checked without a large model is, since that may be long in coming."""
    if abilities := known_abilities(name):
        options.fitted_to(abilities)
        if options.device != "cpu":
            check_device(options.device)


def check_files(options: Options) -> None:
    """For a recogniser that puts off loading its model. `job_of` has read the other files."""
    for path in (*options.lexicon, *options.sample_files):
        fingerprint(path)
    grammar = options.grammar
    if isinstance(grammar, str | os.PathLike) and not Path(grammar).is_fifo():
        read_grammar(grammar, options.lists, options.grammar_language)


def _is_of_phones(path: PathLike) -> bool:
    def read() -> Arrays:
        from harpynet.language.ngram.reader import read_ngram

        return {"phones": np.array(is_arpabet(read_ngram(path).words))}

    return bool(cached_arrays("ngram", fingerprint(path), read)["phones"])


def _model_of_network(path: PathLike, models: DefaultModels) -> str:
    """An older network has only the digest of its model's units."""
    name, digest = read_origin(path)
    if name is not None:
        return _present(name_stored(name, path), path)
    for bundled in BUNDLED_MODEL, BUNDLED_HYBRID:
        if with_frames(models.load(Job(made_for=bundled), "cpu")).units.digest == digest:
            return bundled
    raise InputError(f"{path}: was compiled for another model; give that --model")


def _present(name: str, file: PathLike) -> str:
    if name in OWN_NAMES or is_path(name) or is_hub_name(name):
        return name
    raise InputError(f"{file}: was made for the model {name:.200}, which is not here; give --model")
