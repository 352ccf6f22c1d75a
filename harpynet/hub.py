"""Names and single files on the Hugging Face hub. Unlike pretrained.py, this needs no torch."""

import re
from pathlib import Path

from harpynet.errors import InputError
from harpynet.files import PathLike

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


class UnreachableError(InputError):
    """The hub did not give a file. The caller knows what else the user can do."""


def is_hub_name(name: PathLike) -> bool:
    return bool(_NAME.fullmatch(str(name)))


def download(repository: str, name: str, revision: str | None) -> Path:
    """The hub is not asked about a file that its cache holds. It draws the progress bar."""
    import huggingface_hub

    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # its transports' errors have no base in common
        raise UnreachableError(
            f"{repository}: {name} could not be downloaded ({type(error).__name__})"
        ) from error
