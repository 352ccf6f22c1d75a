"""Writes the files that the package holds for machines without pocketsphinx: the en-us lexicon,
and the en-us trigram pruned to a small bigram (Seymore and Rosenfeld, 1996)."""

import argparse
import lzma
import re
import tempfile
from pathlib import Path

import numpy as np

from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.model import END, START, NgramModel, NgramTable, normalise
from harpynet.language.ngram.reader import read_ngram
from harpynet.storage.bundled import (
    LEXICON_COPY,
    SMALL_NGRAM,
    bundled_lexicon_path,
    bundled_ngram_path,
)

BIGRAMS = 150_000


def pruned(whole):
    """Keeps the bigrams that back-off would get most wrong, each weighted by its frequency."""
    unigrams, bigrams = whole.level(1), whole.level(2)
    rows, cost, alone = whole.rows(2, bigrams), whole.cost[bigrams], whole.cost[unigrams].copy()
    alone[whole.word_index[START]] = alone[whole.word_index[END]]  # as many begin as end
    first, second = rows.T
    backed_off = whole.backoff[unigrams][first] + alone[second]
    gain = np.exp(-alone[first] - cost) * np.abs(backed_off - cost)
    kept = np.argsort(-np.nan_to_num(gain), kind="stable")[:BIGRAMS]
    tables = [
        NgramTable(whole.rows(1, unigrams), whole.cost[unigrams], whole.backoff[unigrams]),
        NgramTable(rows[kept], cost[kept], np.zeros(BIGRAMS, np.float32)),
    ]
    normalise(small := NgramModel.from_tables(whole.words, tables))
    return small


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_arpa(pruned(read_ngram(bundled_ngram_path())), path := Path(folder, "small.arpa"))
        text = path.read_text("utf-8")
    rounded = re.sub(r"-?\d+\.\d{6}", lambda number: f"{float(number[0]):.1f}", text)
    SMALL_NGRAM.write_bytes(lzma.compress(rounded.encode()))
    LEXICON_COPY.write_bytes(lzma.compress(bundled_lexicon_path().read_bytes()))


if __name__ == "__main__":
    main()
