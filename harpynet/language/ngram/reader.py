"""Opens a language model file of any supported kind, told by its contents and not its name."""

import io

from harpynet.errors import InputError
from harpynet.language.ngram.arpa import read_arpa
from harpynet.language.ngram.folding import fold_words
from harpynet.language.ngram.model import NgramModel
from harpynet.language.ngram.sphinx_trie import MAGIC, read_sphinx_trie
from harpynet.storage.files import NGRAM, PathLike, opened_unpacked

_HEAD_BYTES = 32
_UNSUPPORTED = {
    b"Darpa Trigram LM": "an old Sphinx .DMP model; convert it to ARPA with sphinx_lm_convert",
    b"mmap lm http": "a KenLM binary model; give the ARPA file that it was built from",
}


def read_ngram(path: PathLike) -> NgramModel:
    """An ARPA or Sphinx .lm.bin file, plain or compressed, with its words case-folded."""
    with opened_unpacked(path, NGRAM) as file:
        return _read(file, path)


def _read(file: io.BufferedReader, path: PathLike) -> NgramModel:
    head = file.peek(_HEAD_BYTES)[:_HEAD_BYTES]
    for signature, advice in _UNSUPPORTED.items():
        if signature in head:
            raise InputError(f"{path}: is {advice}")
    return fold_words((read_sphinx_trie if head.startswith(MAGIC) else read_arpa)(file, path))
