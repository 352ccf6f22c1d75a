"""The parts of benchmark.py that time live audio."""

import collections
import json

import numpy as np
import soundfile

import harpynet
from common import speech_sets as sets
from speed.decoding import Stopwatch
from speed.processes import HARPYNET, MODELS, PYTHON, moment, released, run, speech_file

# It uses only what every release has. The first stream loads the kernels.
SLOWEST_FEED = """
import json, sys, time, harpynet, soundfile
samples, rate = soundfile.read(sys.argv[1], dtype="float32")
recognizer = harpynet.Recognizer(**json.loads(sys.argv[2]))
for audio in samples[: 8 * rate], samples:
    stream, slowest = recognizer.stream(rate), 0
    for start in range(0, len(audio), rate // 10):
        began = time.process_time()
        stream.feed(audio[start : start + rate // 10])
        slowest = max(slowest, time.process_time() - began)
    stream.finish()
print(slowest)
"""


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


def feed(data, scratch, step=1):
    """Two talkers at once, so that the speech never pauses."""
    one, other = (
        np.concatenate([clip.samples for clip in sets.load(data, name)])
        for name in ("libri-dev", "libri-other-dev")
    )
    size, path = max(len(other) // step, 200 * sets.RATE), scratch / "talkers.wav"
    soundfile.write(path, (one[:size] + other[:size]) / 2, sets.RATE)
    grammar = {"grammar": str(data / "grammars" / "coffee.jsgf")}
    for name, options in ("dictation", {}), ("coffee.jsgf", grammar):
        command = [*PYTHON, "-c", SLOWEST_FEED, path, json.dumps(options)]
        now, then = (float(run(*command, **tree).output) for tree in ({}, released(scratch)))
        yield f"{name}: {now:.2f} s against the release's {then:.2f} s, {now / then:.2f} of it"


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
