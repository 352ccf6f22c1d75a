"""The parts of benchmark.py that time whole commands, and take their peak memory. Linux only."""

import compileall
import functools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import harpynet
from common import CLONE
from common import pocketsphinx_peer as peer
from common import speech_sets as sets
from harpynet.models.ctc.granite.checkpoint import PUBLISHED

PYTHON = [sys.executable]
HARPYNET = [*PYTHON, "-m", "harpynet"]
REPEATS = 7
MODELS = "en-us", "en-us-hybrid"

# A child's peak memory starts at its parent's, so a small parent stands between.
LAUNCHER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True).stdout
seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, output]))
"""
BARE_NUMBA = "import numba\n@numba.njit(cache=True)\ndef add(a, b):\n    return a + b\nadd(1, 2)\n"


class Run(NamedTuple):
    seconds: float
    cpu: float  # seconds
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run(*command, stdin=None, **environment):
    launch = [*PYTHON, "-S", "-c", LAUNCHER, *map(str, command)]
    # Python would otherwise import harpynet from the working folder, whichever was asked for.
    environment = os.environ | {"PYTHONSAFEPATH": "1"} | environment
    done = subprocess.run(launch, stdin=stdin, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return Run(*json.loads(done.stdout))


def medians(commands, repeats):
    rounds = [{name: run(*words) for name, words in commands.items()} for _ in range(repeats)]
    return {name: sorted(each[name] for each in rounds)[repeats // 2] for name in commands}


@functools.cache
def speech_file(data, step, scratch):
    """Utterances of libri-dev, end to end."""
    path = scratch / f"speech-{step}.wav"
    clips = sets.load(data, "libri-dev", step)
    soundfile.write(path, np.concatenate([clip.samples for clip in clips]), sets.RATE)
    return path


@functools.cache
def moment(scratch):
    """Enough speech to load everything, and too little to take any more time."""
    samples, rate = soundfile.read(CLONE / "samples" / "dictation.wav")
    loudest = np.abs(samples).argmax()
    soundfile.write(path := scratch / "moment.wav", samples[loudest:][: rate // 2], rate)
    return path


def first(scratch):
    compileall.compile_dir(Path(harpynet.__file__).parent, quiet=1)  # as pip does
    command = [*HARPYNET, "transcribe", CLONE / "samples" / "dictation.wav", "--model"]
    for model in "granite", *MODELS:
        cache = str(scratch / f"first-{model}")
        if model == "granite":
            PUBLISHED.fetch()
            rehearsal = run(*HARPYNET, "models", "rehearse", PUBLISHED.folder, HARPYNET_CACHE=cache)
            yield f"{model}, while it downloads: {rehearsal.cpu:.1f} s"
        cold, warm = (run(*command, model, HARPYNET_CACHE=cache) for _ in range(2))
        yield f"{model}: {cold.cpu:.1f} s, {cold.megabytes:.0f} MB; then {warm.cpu:.1f} s"


def start(data, scratch):
    compileall.compile_dir(Path(harpynet.__file__).parent, quiet=1)  # as pip does
    grammar, clips = data / "grammars" / "coffee.jsgf", sets.load(data, "libri-dev")
    speech, order = scratch / "speech.wav", scratch / "order.wav"
    for path, among in (speech, clips), (order, sets.load(data, "coffee-dev")):
        clip = min(among, key=lambda clip: abs(len(clip.samples) - 6 * sets.RATE))
        soundfile.write(path, clip.samples, sets.RATE)
    (scratch / "bare.py").write_text(BARE_NUMBA)
    (scratch / "lines.trn").write_text("a large latte (u1)\n")
    commands = {
        **{
            model: [*HARPYNET, "transcribe", speech, "--model", model]
            for model in ("granite", *MODELS)
        },
        "PocketSphinx script": [*PYTHON, peer.__file__, speech],
        "PocketSphinx script, fast setting": [*PYTHON, peer.__file__, speech, "fast"],
        "harpynet transcribe --grammar": [*HARPYNET, "transcribe", order, "--grammar", grammar],
        "numba and one cached kernel": [*PYTHON, scratch / "bare.py"],
        "import numpy": [*PYTHON, "-c", "import numpy"],
        "harpynet --help": [*HARPYNET, "--help"],
        "harpynet score": [*HARPYNET, "score", scratch / "lines.trn", scratch / "lines.trn"],
        "harpynet grammar accepts": [*HARPYNET, "grammar", "accepts", grammar, "brew a latte"],
    }
    for name, median in medians(commands, REPEATS).items():
        yield f"{name}: {median}"


def length(data, scratch):
    speech = np.concatenate([clip.samples for clip in sets.load(data, "libri-dev", 10)])
    for times in 1, 10:
        path = Path(scratch, f"{times}.wav")
        soundfile.write(path, np.tile(speech, times), sets.RATE)
        minutes = times * len(speech) / sets.RATE / 60
        for model in MODELS:
            whole = run(*HARPYNET, "transcribe", path, "-j", 1, "--model", model)
            yield f"{minutes:.1f} minutes, {model}: {whole}"
