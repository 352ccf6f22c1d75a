"""The parts of benchmark.py that time live audio."""

import collections
import itertools
import subprocess
import time

import numpy as np
import soundfile

import harpynet
from common import speech_sets as sets
from speed.decoding import Stopwatch
from speed.processes import HARPYNET, MODELS, moment, run, speech_file

REPORTS = 6  # of a long run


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
    jobs = [("en-us", "dictation", {}), *((model, "coffee.jsgf", grammar) for model in MODELS)]
    for model, name, options in jobs:
        recognizer = harpynet.Recognizer(model, **options)
        for audio in samples[: 8 * sets.RATE], samples:  # the first stream loads the kernels
            stream, watch = recognizer.stream(sets.RATE), Stopwatch()
            for start in range(0, len(audio), sets.CHUNK):
                with watch(start):
                    stream.feed(audio[start : start + sets.CHUNK])
            stream.finish()
        slowest = max(watch.values())
        ratio = slowest * sets.RATE / sets.CHUNK
        yield f"{model}, {name}: {slowest:.2f} s, {ratio:.1f} times the chunk's length"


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


def listen(data, scratch, model="granite", hours=0.1):
    """A whole process, to which libri-dev is played over and over. The start-up does not count."""
    import psutil  # which the other parts can do without

    speech = np.concatenate([clip.samples for clip in sets.load(data, "libri-dev", 4)])
    pcm, size = sets.pcm(speech), round(hours * 3600 / REPORTS) * 2 * sets.RATE
    command = [*HARPYNET, "listen", "-f", "json", "--partial", "--model", model]
    run(*command, speech_file(data, 301, scratch))  # fills the cache
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
        process, looped = psutil.Process(child.pid), itertools.cycle(_slices(pcm))

        def play(n_bytes):
            """Returns when it has caught up."""
            child.stdin.writelines(itertools.islice(looped, n_bytes // (2 * sets.CHUNK)))
            child.stdin.flush()
            while process.cpu_percent(interval=1):
                pass
            return sum(process.cpu_times()[:2])

        began = play(20 * 2 * sets.RATE)
        for number in range(1, REPORTS + 1):
            seconds = number * size / 2 / sets.RATE
            yield (
                f"{seconds / 60:.1f} minutes: {(play(size) - began) / seconds:.3f} of a core, "
                f"{process.memory_info().rss / 1e6:.0f} MB"
            )


def _slices(pcm):
    size = 2 * sets.CHUNK
    return [pcm[at : at + size] for at in range(0, len(pcm) - size, size)]


def final(data, model="granite", step=1):
    """From the last word's end, by forced alignment, to the result. Decoding is processor time."""
    recognizer, aligner = harpynet.Recognizer(model), harpynet.Recognizer("en-us-hybrid")
    clips = sets.load(data, "libri-dev", step)
    clips = [clip for clip in clips if abs(len(clip.samples) / sets.RATE - 5) <= 0.5]
    recognizer.stream(sets.RATE).feed(np.append(clips[0].samples, sets.room_tone(clips[0], 3)))
    waits, decodings = [], []
    for clip in clips:
        end = aligner.align(clip.samples, clip.utterance.text, sets.RATE).words[-1].end
        with recognizer.stream(sets.RATE) as stream:
            for chunk in sets.chunks(np.append(clip.samples, sets.room_tone(clip, 3))):
                began, heard = time.process_time(), stream.feed(chunk).duration
                if stream.take_utterances() and heard > end:
                    waits.append(heard - end)
                    decodings.append(time.process_time() - began)
                    break
    totals = np.add(waits, decodings)
    yield (
        f"{len(totals)} of {len(clips)} utterances: median {np.median(totals):.2f} s, "
        f"90% {np.quantile(totals, 0.9):.2f} s; the pause {np.median(waits):.2f} s, "
        f"decoding {np.median(decodings):.2f} s"
    )
