"""Measures the figures in docs/training.md.

python scripts/measure_training.py DATA [an4 hybrid adapted voice speakers digits held_back] [-j N]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from harpynet import Recognizer, adapt, train
from harpynet.batch.run import run_batch
from harpynet.corpus.sets import read_set
from harpynet.wer.measures import measure

ROOT = Path(__file__).resolve().parents[1]


def both_ways(utterances, jobs, **options):
    """The errors without and with --adapt, and the number of words."""
    runs = (
        run_batch(Recognizer(jobs=jobs, adapt=on, **options), utterances) for on in (False, True)
    )
    plain, adapted = (measure(utterances, results).words.counts for results in runs)
    return np.array([plain.errors, adapted.errors, plain.words])


def rates(counts):
    plain, adapted, words = counts
    return f"WER {plain / words:.2%}, and {adapted / words:.2%} with --adapt, of {words} words"


def an4(data, model, jobs):
    began = time.perf_counter()
    train(data / "speech/an4-train", data / "grammars/an4.dic", model, jobs=jobs)
    yield f"trained on an4-train in {time.perf_counter() - began:.0f} s"
    test = read_set(data / "speech/an4-test")
    yield f"an4-test: {rates(both_ways(test, jobs, model=model, lm=data / 'grammars/an4.arpa'))}"


def hybrid(data, model, jobs):
    began = time.perf_counter()
    train(data / "speech/an4-train", data / "grammars/an4.dic", model, jobs=jobs, hybrid=True)
    yield f"trained a hybrid on an4-train in {time.perf_counter() - began:.0f} s"
    test = read_set(data / "speech/an4-test")
    results = run_batch(Recognizer(model, lm=data / "grammars/an4.arpa", jobs=jobs), test)
    counts = measure(test, results).words.counts
    yield f"an4-test: WER {counts.errors / counts.words:.2%}"


def held_back(data, model, jobs):
    """The split on which the trainer's constants were chosen."""
    utterances = read_set(data / "speech/an4-train")
    speakers = sorted({one.speaker for one in utterances})[2::4]
    test = [one for one in utterances if one.speaker in speakers]
    rest = [one for one in utterances if one.speaker not in speakers]
    train(rest, data / "grammars/an4.dic", model, jobs=jobs)
    found = both_ways(test, jobs, model=model, lm=data / "grammars/an4.arpa")
    yield f"{len(speakers)} held-back speakers of an4-train: {rates(found)}"


def adapted(data, model, jobs):
    test, lm = read_set(data / "speech/an4-test"), data / "grammars/an4.arpa"
    yield f"an4-test, en-us: {rates(both_ways(test, jobs, lm=lm))}"
    utterances = read_set(data / "speech/an4-train")
    for share in 1, 14:
        adapt(utterances[::share], model, jobs=jobs)
        found = both_ways(test, jobs, model=model, lm=lm)
        yield f"an4-test, en-us adapted on 1/{share} of an4-train: {rates(found)}"


def voice(data, model, jobs):
    """Each speaker's own model: every other utterance adapts it, and the rest test it."""
    utterances, before, after = read_set(data / "speech/libri-other-dev"), 0, 0
    for speaker in sorted({one.speaker for one in utterances})[::3]:
        own = [one for one in utterances if one.speaker == speaker]
        adapt(own[::2], model, jobs=jobs)
        before += both_ways(own[1::2], jobs)
        after += both_ways(own[1::2], jobs, model=model)
    yield f"libri-other-dev, en-us: {rates(before)}"
    yield f"libri-other-dev, adapted to each voice: {rates(after)}"


def speakers(data, model, jobs):
    yield f"libri-dev, en-us: {rates(both_ways(read_set(data / 'speech/libri-dev'), jobs))}"


def digits(data, model, jobs):
    utterances = read_set(data / "speech/digits-test")
    options = {"grammar": data / "grammars/digit.jsgf", "min_confidence": 0}
    total = 0
    for speaker in sorted({one.speaker for one in utterances}):
        test = [one for one in utterances if one.speaker == speaker]
        rest = [one for one in utterances if one.speaker != speaker]
        train(rest, ROOT / "lexicons/digits/digits.dict", model, jobs=jobs)
        total += both_ways(test, jobs, model=model, **options)
    yield f"digits-test, each speaker trained on the others: {rates(total)}"
    yield f"digits-test, en-us: {rates(both_ways(utterances, jobs, **options))}"


def main():
    every = an4, hybrid, adapted, voice, speakers, digits, held_back
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("-j", "--jobs", type=int)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            for line in parts[name](arguments.data, Path(folder), arguments.jobs):
                print(line, flush=True)


if __name__ == "__main__":
    main()
