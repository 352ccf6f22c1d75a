"""Writes the English words that Granite's dictation prefers: the unigrams of the en-us trigram."""

import argparse
import gzip
import math
import re

from harpynet.language.ngram.reader import read_ngram
from harpynet.models.ctc.granite.model import WORD_LIST
from harpynet.storage.bundled import bundled_ngram_path


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    ngram = read_ngram(bundled_ngram_path())
    words = sorted(word for word in ngram.words if re.fullmatch("[a-z][a-z']*|</s>", word))
    lines = [f"{-ngram.cost_of(word) / math.log(10):.1f} {word}" for word in words]
    header = ["\\data\\", f"ngram 1={len(lines) + 1}", "", "\\1-grams:", "-99 <s>"]
    text = "\n".join([*header, *lines, "", "\\end\\", ""])
    WORD_LIST.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
