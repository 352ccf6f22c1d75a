"""The parts of benchmark.py that time voice control."""

import resource
import time

import numpy as np

from common import speech_sets as sets
from common.speech_sets import CHUNK, RATE
from common.voice_bench import Bench, home_lists, home_sentences, made_up_names
from harpynet import Grammar, read_grammar


def listening(data, model="en-us", step=1, hours=1.0):
    """Speech without a break, which is the most work."""
    bench = Bench(data, model, step)
    clips = bench.load("libri-dev")
    phrases = sets.cut_phrases(sets.load(data, "voice-dev"), 100, seed=2)
    samples = np.concatenate([clip.samples for clip in clips])
    with bench.recognizer(keywords=phrases).stream(RATE) as stream:
        stream.feed(samples[: 10 * RATE])  # loads the kernels
        began, n_chunks = time.process_time(), round(hours * 3600 * RATE / CHUNK)
        for index in range(1, n_chunks + 1):
            stream.feed(samples[index * CHUNK % (len(samples) - CHUNK) :][:CHUNK])
            stream.take_utterances()
            if index % (n_chunks // 5) == 0:
                seconds, usage = index * CHUNK / RATE, resource.getrusage(resource.RUSAGE_SELF)
                yield (
                    f"{len(phrases)} keywords, {seconds / 3600:.2f} hours: "
                    f"{(time.process_time() - began) / seconds:.4f} of a core, "
                    f"peak memory {usage.ru_maxrss / 1024:.0f} MB"
                )


def lists(data, model="en-us"):
    bench = Bench(data, model)
    grammar = Grammar.from_text("#JSGF V1.0; grammar g; public <g> = call $name {name};")
    recognizer, seconds = bench.recognizer(grammar=grammar, lists={"name": ["sam"]}), []
    for _ in range(5):
        names, began = made_up_names(recognizer, 1000), time.process_time()
        recognizer.with_options(lists={"name": names}).stream(RATE).close()
        seconds.append(time.process_time() - began)
    yield f"changing a list of 1,000 names: {np.median(seconds):.2f} s"


def home_assistant(data, model="en-us"):
    bench, path = Bench(data, model), home_sentences()
    _, given = home_lists(bench.recognizer())
    began = time.process_time()
    bench.recognizer(grammar=read_grammar(path, given)).stream(RATE).close()
    yield f"speech_to_phrase with 200 names: ready in {time.process_time() - began:.1f} s"
