"""The parts of benchmark.py that time live audio."""

import collections

import numpy as np
import soundfile

import harpynet
from common import speech_sets as sets
from speed.decoding import Stopwatch
from speed.processes import HARPYNET, MODELS, moment, run, speech_file


def partial(data, scratch, step=1):
    speech, raw = speech_file(data, 2 * step, scratch), scratch / "speech.raw"
    raw.write_bytes(soundfile.read(speech, dtype="<i2")[0].tobytes())
    for model in MODELS:
        transcribe = [*HARPYNET, "transcribe", "-j", 1, "--model", model]
        run(*transcribe, moment(scratch))  # fills the cache
        start_up, whole = (run(*transcribe, path).cpu for path in (moment(scratch), speech))
        with raw.open("rb") as piped:
            listen = [*HARPYNET, "listen", "-f", "json", "--partial", "--model", model]
            live = run(*listen, stdin=piped).cpu
        yield (
            f"{model}: listen {live:.1f} s, transcribe {whole:.1f} s: {live / whole:.2f} times the "
            f"cost, or {(live - start_up) / (whole - start_up):.2f} without the start-up"
        )


def feed(data, step=1):
    """Two talkers at once, so that the speech never pauses."""
    one, other = (
        np.concatenate([clip.samples for clip in sets.load(data, name)])
        for name in ("libri-dev", "libri-other-dev")
    )
    size = max(len(other) // step, 200 * sets.RATE)
    samples = (one[:size] + other[:size]) / 2
    grammar = {"grammar": data / "grammars" / "coffee.jsgf"}
    for name, options in ("dictation", {}), ("coffee.jsgf", grammar):
        recognizer = harpynet.Recognizer("en-us", **options)
        for audio in samples[: 8 * sets.RATE], samples:  # the first stream loads the kernels
            stream, watch = recognizer.stream(sets.RATE), Stopwatch()
            for start in range(0, len(audio), sets.CHUNK):
                with watch(start):
                    stream.feed(audio[start : start + sets.CHUNK])
            stream.finish()
        yield f"{name}: {max(watch.values()):.2f} s"


def live(data, step=1):
    grammar = {"grammar": data / "grammars" / "coffee.jsgf"}
    for name, options in ("libri-dev", {}), ("coffee-dev", grammar):
        recognizer, clips = harpynet.Recognizer(**options), sets.load(data, name, 3 * step)
        recognizer.transcribe(clips[-1].samples, sets.RATE)
        watch, slowest = Stopwatch(), collections.Counter()
        for clip in clips:
            stream, own = recognizer.stream(sets.RATE), Stopwatch()
            with watch("all"):
                for start in range(0, len(clip.samples), sets.CHUNK):
                    with own(start):
                        stream.feed(clip.samples[start : start + sets.CHUNK])
                with own("finish"):
                    stream.finish()
            slowest |= {"finish": own.pop("finish"), "chunk": max(own.values())}
        yield (
            f"{name}: {watch['all'] / sets.seconds(clips):.3f} of real time; "
            f"slowest chunk {slowest['chunk']:.2f} s, slowest finish {slowest['finish']:.2f} s"
        )
