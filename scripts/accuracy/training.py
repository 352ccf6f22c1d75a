"""Word errors of trained and adapted models, for docs/accuracy.md."""

import tempfile
import time
from pathlib import Path

import numpy as np

from common import CLONE
from harpynet import Recognizer, adapt, evaluate, read_set, train


def both_ways(utterances, jobs, **options):
    """The errors without and with --adapt, and the number of words."""
    recognizers = (Recognizer(jobs=jobs, adapt=on, **options) for on in (False, True))
    plain, adapted = (evaluate(utterances, one, normaliser="basic") for one in recognizers)
    return np.array([plain.errors, adapted.errors, plain.words])


def rates(counts):
    plain, adapted, words = counts
    return f"WER {plain / words:.2%}, and {adapted / words:.2%} with --adapt, of {words} words"


def an4(data, scratch, jobs=None):
    model = Path(tempfile.mkdtemp(dir=scratch))
    began = time.perf_counter()
    train(data / "speech/an4-train", data / "grammars/an4.dic", model, jobs=jobs)
    yield f"trained on an4-train in {time.perf_counter() - began:.0f} s"
    test = read_set(data / "speech/an4-test")
    yield f"an4-test: {rates(both_ways(test, jobs, model=model, lm=data / 'grammars/an4.arpa'))}"


def hybrid(data, scratch, jobs=None):
    model = Path(tempfile.mkdtemp(dir=scratch))
    began = time.perf_counter()
    train(data / "speech/an4-train", data / "grammars/an4.dic", model, jobs=jobs, hybrid=True)
    yield f"trained a hybrid on an4-train in {time.perf_counter() - began:.0f} s"
    test = read_set(data / "speech/an4-test")
    recognizer = Recognizer(model, lm=data / "grammars/an4.arpa", jobs=jobs)
    yield f"an4-test: WER {evaluate(test, recognizer, normaliser='basic').wer:.2%}"


def held_back(data, scratch, step=1, jobs=None):
    """The split on which the trainer's constants were chosen."""
    model = Path(tempfile.mkdtemp(dir=scratch))
    utterances = read_set(data / "speech/an4-train")[::step]
    speakers = sorted({one.speaker for one in utterances})[2::4]
    test = [one for one in utterances if one.speaker in speakers]
    rest = [one for one in utterances if one.speaker not in speakers]
    train(rest, data / "grammars/an4.dic", model, jobs=jobs)
    found = both_ways(test, jobs, model=model, lm=data / "grammars/an4.arpa")
    yield f"{len(speakers)} held-back speakers of an4-train: {rates(found)}"


def adapted(data, scratch, step=1, jobs=None):
    model = Path(tempfile.mkdtemp(dir=scratch))
    test, lm = read_set(data / "speech/an4-test")[::step], data / "grammars/an4.arpa"
    yield f"an4-test, en-us: {rates(both_ways(test, jobs, lm=lm))}"
    utterances = read_set(data / "speech/an4-train")[::step]
    for share in 1, 14:
        adapt(utterances[::share], model, jobs=jobs)
        found = both_ways(test, jobs, model=model, lm=lm)
        yield f"an4-test, en-us adapted on 1/{share} of an4-train: {rates(found)}"


def voice(data, scratch, step=1, jobs=None):
    """Each speaker's own model: every other utterance adapts it, and the rest test it."""
    model = Path(tempfile.mkdtemp(dir=scratch))
    utterances, before, after = read_set(data / "speech/libri-other-dev")[::step], 0, 0
    for speaker in sorted({one.speaker for one in utterances})[::3]:
        own = [one for one in utterances if one.speaker == speaker]
        adapt(own[::2], model, jobs=jobs)
        before += both_ways(own[1::2], jobs)
        after += both_ways(own[1::2], jobs, model=model)
    yield f"libri-other-dev, en-us: {rates(before)}"
    yield f"libri-other-dev, adapted to each voice: {rates(after)}"


def speakers(data, step=1, jobs=None):
    utterances = read_set(data / "speech/libri-dev")[::step]
    yield f"libri-dev, en-us: {rates(both_ways(utterances, jobs))}"


def digits(data, scratch, step=1, jobs=None):
    model = Path(tempfile.mkdtemp(dir=scratch))
    utterances = read_set(data / "speech/digits-test")[::step]
    options = {"grammar": data / "grammars/digit.jsgf", "min_confidence": 0}
    total = 0
    for speaker in sorted({one.speaker for one in utterances}):
        test = [one for one in utterances if one.speaker == speaker]
        rest = [one for one in utterances if one.speaker != speaker]
        train(rest, CLONE / "lexicons/digits/digits.dict", model, jobs=jobs)
        total += both_ways(test, jobs, model=model, **options)
    yield f"digits-test, each speaker trained on the others: {rates(total)}"
    yield f"digits-test, en-us: {rates(both_ways(utterances, jobs, **options))}"
