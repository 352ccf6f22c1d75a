"""Word errors, orders and rejection, for docs/accuracy.md."""

import random
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np

from common import speech_sets as sets
from common.speech_sets import CHUNK, accepted, errors, wer
from harpynet import Recognizer
from harpynet.text.words import split_words
from harpynet.threads import count_jobs, ordered_map


def whole(recognizer, clip):
    return recognizer.transcribe(clip.samples, sets.RATE)


def streamed(recognizer, clip):
    stream = recognizer.stream(sets.RATE)
    for start in range(0, len(clip.samples), CHUNK):
        stream.feed(clip.samples[start : start + CHUNK])
    return stream.finish()


def decode_clips(clips, how=whole, **options):
    recognizer = Recognizer(jobs=1, **options)
    return list(ordered_map(lambda clip: how(recognizer, clip), clips, count_jobs(None)))


def texts_of(results):
    return [result.text for result in results]


def right(clips, results):
    return np.array(
        [sets.is_right(c, r.text, r.slots) for c, r in zip(clips, results, strict=True)]
    )


def confidences(results):
    return np.array([result.confidence or 0 for result in results])


def words(data, model="en-us", step=1):
    decode = partial(decode_clips, model=model)
    grammars = data / "grammars"
    an4 = {"lm": grammars / "an4.arpa"}
    own = {**an4, "lexicon": grammars / "an4.dic"}
    for name, options in [
        ("libri-dev", {}),
        ("libri-other-dev", {}),
        ("voice-dev", {}),
        ("an4-test", an4),
        ("an4-test", {**own, "model": data / "sphinx-models" / "an4_ci_cont"}),
        ("an4-test", {**own, "model": data / "sphinx-models" / "hub4wsj_sc_8k"}),
        ("commands-dev", {"grammar": grammars / "commands.jsgf", "min_confidence": 0}),
        ("commands-dev", {"grammar": grammars / "commands.jsgf"}),
        ("digits-test", {"grammar": grammars / "digit.jsgf", "min_confidence": 0}),
        ("digits-test", {"grammar": grammars / "digit.jsgf"}),
    ]:
        clips = sets.load(data, name, step)
        shown = " ".join(f"{key}={Path(str(value)).name}" for key, value in options.items())
        yield f"{name} {shown}: WER {wer(clips, texts_of(decode(clips, **options))):.2%}"


def orders(data, model="en-us", step=1):
    decode = partial(decode_clips, model=model)
    grammar, clean = data / "grammars" / "coffee.jsgf", sets.load(data, "coffee-dev", step)
    for name, clips in ("clean", clean), ("in noise", sets.in_kitchen_noise(data, clean)):
        forced = right(clips, decode(clips, grammar=grammar, min_confidence=0)).mean()
        default = right(clips, decode(clips, grammar=grammar)).mean()
        yield f"coffee-dev {name}: {forced:.1%} right, and {default:.1%} with rejection on"


def rejection(data, model="en-us", step=1):
    decode = partial(decode_clips, model=model)
    grammar, commands = data / "grammars" / "coffee.jsgf", sets.load(data, "commands-dev", step)
    for name, clips in (
        ("libri-dev", sets.load(data, "libri-dev", step)),
        ("commands-dev", commands),
    ):
        yield f"coffee grammar rejects {1 - accepted(decode(clips, grammar=grammar)):.1%} of {name}"
    noise = decode(sets.kitchen_clips(data)[::step], grammar=data / "grammars" / "commands.jsgf")
    yield f"{accepted(noise):.1%} of {len(noise)} clips of kitchen noise are one of the commands"
    with tempfile.TemporaryDirectory() as folder:
        for half in sets.COMMANDS[:4], sets.COMMANDS[4:]:
            path = sets.phrase_list(Path(folder), half)
            scores = confidences(decode(commands, grammar=path, min_confidence=0))
            inside = np.array([clip.utterance.text.lower() in half for clip in commands])
            curve = {
                threshold: (
                    (scores[~inside] >= threshold).mean(),
                    (scores[inside] < threshold).mean(),
                )
                for threshold in np.arange(101) / 100
            }
            yield f"{', '.join(half)}: equal error rate {min(map(max, curve.values())):.1%}"
            for threshold in 0.1, 0.25, 0.5, 0.7, 0.9:
                yield "  at {}: {:.1%} false accepts, {:.1%} false rejects".format(
                    threshold, *curve[threshold]
                )
        coffee = sets.load(data, "coffee-dev", step)
        results = [
            result
            for drink in sets.DRINKS
            for result in decode(
                [clip for clip in coffee if sets.drink_of(clip) == drink],
                grammar=sets.coffee_without(data, Path(folder), drink),
            )
        ]
    yield f"orders accepted with their drink taken out of the grammar: {accepted(results):.1%}"


def long(data, model="en-us", step=1):
    decode = partial(decode_clips, model=model)
    clips = sets.load(data, "libri-dev", step)
    (result,) = decode([sets.Clip(None, np.concatenate([clip.samples for clip in clips]))])
    reference = " ".join(clip.utterance.text for clip in clips)
    rate = errors(reference, result.text) / len(split_words(reference))
    yield f"libri-dev as one recording, cut into {len(result.utterances)}: WER {rate:.2%}"


def live(data, model="en-us", step=1):
    decode = partial(decode_clips, model=model)
    clips = sets.load(data, "libri-dev", step)
    yield f"libri-dev streamed: WER {wer(clips, texts_of(decode(clips, streamed))):.2%}"
    clips = sets.load(data, "coffee-dev", step)
    results = decode(clips, streamed, grammar=data / "grammars" / "coffee.jsgf", min_confidence=0)
    yield f"coffee-dev streamed: {right(clips, results).mean():.1%} right"


def alternatives(data, model="en-us", step=1):
    decode = partial(decode_clips, model=model)
    clips = sets.load(data, "libri-dev", step)
    results = decode(clips, nbest=10)
    oracle = [
        min(texts_of(result.alternatives), key=lambda t: errors(clip.utterance.text, t), default="")
        for clip, result in zip(clips, results, strict=True)
    ]
    yield f"libri-dev: {wer(clips, texts_of(results)):.2%}, best of ten {wer(clips, oracle):.2%}"


def hotwords(data, model="en-us", step=1):
    decode = partial(decode_clips, model=model)
    clips, plain = sets.load(data, "libri-dev", step), Recognizer()
    references = [split_words(clip.utterance.text) for clip in clips]
    said = set().union(*references)
    lacking = said - set(plain.network.words)
    others = [word for word in plain.model.pronouncer().words() if word not in said]
    for name, given in [
        ("no hotwords", []),
        (f"the {len(lacking)} words that the trigram lacks", lacking),
        ("1,000 words that nobody says", random.Random(0).sample(others, 1000)),
    ]:
        texts = texts_of(decode(clips, hotwords=given))
        wanted = [Counter(word for word in words if word in lacking) for words in references]
        found = sum(
            (w & Counter(split_words(t))).total() for w, t in zip(wanted, texts, strict=True)
        )
        share = found / sum(map(Counter.total, wanted))
        yield f"libri-dev, {name}: WER {wer(clips, texts):.2%}; {share:.0%} of those lacking found"
