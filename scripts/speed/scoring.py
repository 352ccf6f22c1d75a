"""Times error counting against jiwer, and the `score` command against `import numpy`.

Transcripts are random: Zipf's law over 10,000 words, with a fifth of the words wrong. Times are
CPU seconds, the least of several runs. The part fails if a ratio is over its limit.
"""

import itertools
import os
import random
import resource
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import jiwer

import harpynet
from common.parts import CheckFailedError
from harpynet.corpus.markup import parse_markup
from harpynet.evaluation.wer.score import score_transcripts


def random_transcripts(utterances: int, words: int) -> tuple[dict[str, str], dict[str, str]]:
    rng = random.Random(0)
    vocabulary = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 7))) for _ in range(10_000)
    ]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    references, hypotheses = {}, {}
    for number in range(utterances):
        said, others = (rng.choices(vocabulary, cum_weights=zipf, k=words) for _ in range(2))
        heard = []
        for word, other in zip(said, others, strict=True):
            heard += rng.choices([[word], [other], [], [word, other]], [80, 14, 3, 3])[0]
        references[f"u{number}"], hypotheses[f"u{number}"] = " ".join(said), " ".join(heard)
    return references, hypotheses


def with_markup(text: str) -> str:
    """One word in ten becomes optional, or gets alternatives."""
    forms = 9 * ["{}"] + ["({})"] + 9 * ["{}"] + ["{{ {} / um / @ }}"]
    return " ".join(map(str.format, itertools.cycle(forms), text.split()))


def as_sentence(text: str) -> str:
    return text.replace(" ", ", ", 1).capitalize() + "."


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def least_time(job: Callable[[], object], runs: int = 2) -> float:
    times = []
    for _ in range(runs):
        start = cpu_seconds()
        job()
        times.append(cpu_seconds() - start)
    return min(times)


class Row(NamedTuple):
    name: str
    ours: float
    theirs: float
    limit: float | None

    @property
    def is_over(self) -> bool:
        return self.limit is not None and self.ours > self.limit * self.theirs

    def __str__(self) -> str:
        name, ours, theirs, limit = self
        verdict = "" if limit is None else f"{'OVER' if self.is_over else 'within'} {limit}"
        return f"{name:<46}{ours:8.3f}{theirs:8.3f}{ours / theirs:8.2f}  {verdict}"


def against_jiwer(utterances: int, words: int) -> Iterator[Row]:
    references, hypotheses = random_transcripts(utterances, words)
    lists = list(references.values()), list(hypotheses.values())
    name, runs = f"{utterances:,} x {words:,} words", 2 if utterances > 1 else 5
    theirs = least_time(lambda: jiwer.process_words(*lists), runs)
    theirs_with_cer = theirs + least_time(lambda: jiwer.process_characters(*lists), 1)
    wer = least_time(lambda: harpynet.score(*lists).wer, runs)
    sentences = [list(map(as_sentence, texts)) for texts in lists]
    punctuated = least_time(lambda: harpynet.score(*sentences).wer, runs)
    everything = least_time(lambda: harpynet.score(*lists).to_dict(), runs)
    sclite = least_time(lambda: harpynet.score(*lists, sclite=True).wer, runs)
    yield Row(f"{name}, WER", wer, theirs, 0.5 if utterances > 1 else 1.5)
    yield Row(f"{name}, WER, punctuated", punctuated, theirs, None)
    yield Row(f"{name}, all (jiwer: WER, CER)", everything, theirs_with_cer, 1.5)
    yield Row(f"{name}, sclite (jiwer: WER)", sclite, theirs, None)
    forgiving = least_time(lambda: harpynet.score(*lists, normaliser="english"), 1)
    marked = {key: parse_markup(key, with_markup(text)) for key, text in references.items()}
    choosing = least_time(lambda: score_transcripts(marked, hypotheses), 1)
    yield Row(f"{name}, English normaliser", forgiving, theirs, None)
    yield Row(f"{name}, alternatives", choosing, theirs, None)


def against_importing_numpy() -> Row:
    def process(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # idle threads would count as work
        return least_time(
            lambda: subprocess.run(command, env=one_thread, capture_output=True, check=True), 10
        )

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "ref"), Path(folder, "hyp")]
        for path, texts in zip(paths, random_transcripts(100, 15), strict=True):
            path.write_text("".join(f"{key} {text}\n" for key, text in texts.items()))
        ours = process("-m", "harpynet", "score", *map(str, paths))
    return Row("`harpynet score` (peer: import numpy)", ours, process("-c", "import numpy"), 3)


def scoring() -> Iterator[str]:
    yield f"{'':<46}{'ours':>8}{'peer':>8}{'ratio':>8}"
    rows = [against_importing_numpy(), *against_jiwer(1, 20_000), *against_jiwer(100_000, 15)]
    yield from map(str, rows)
    if any(row.is_over for row in rows):
        raise CheckFailedError("a ratio is over its limit")
