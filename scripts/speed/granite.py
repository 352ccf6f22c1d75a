"""The parts of benchmark.py that time Granite. Each figure is of a whole process, on one core."""

import collections
import compileall
import json
from pathlib import Path

import numpy as np
import soundfile

import harpynet
from accuracy.speakers import Readers
from common import granite_peers
from common import speech_sets as sets
from speed.processes import HARPYNET, PYTHON, REPEATS, medians, run
from speed.rates import int8_rates

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# The command line, which also saves the seconds spent in the network, and its int8 multiply-adds.
TIMED = """
import atexit, os, time
from harpynet.models.ctc.granite import compiled, network
from harpynet.cli.main import run
inside, counts, through, product = [], [], network._through, compiled.int8_product
def timed(*arguments):
    began, rows = time.thread_time(), through(*arguments)
    inside.append(time.thread_time() - began)
    return rows
def counted(x, panels):
    counts.append(x.size * int(panels.size[1]))
    return product(x, panels)
network._through, compiled.int8_product = timed, counted
atexit.register(lambda: print(sum(inside), sum(counts), file=open(os.environ["SECONDS_FILE"], "w")))
run()
"""


def has_instruction(*flags):
    return any(flag in Path("/proc/cpuinfo").read_text().split() for flag in flags)


def quickest_precision():
    """Without instructions for it, bfloat16 is slower than float32."""
    return "bfloat16" if has_instruction("avx512_bf16", "amx_bf16") else "float32"


def peers(data, scratch, step=1, gguf=None):
    clips, folder = sets.load(data, "libri-dev", step), scratch / "granite"
    folder.mkdir()
    for clip in clips:
        soundfile.write(folder / f"{clip.utterance.id}.flac", clip.samples, sets.RATE)
    _warm_up()
    has_vnni = has_instruction("avx512_vnni", "avx_vnni")
    yield f"{sets.seconds(clips) / 60:.1f} minutes, {'with' if has_vnni else 'without'} VNNI"

    seconds_file = scratch / "seconds"
    ours = [*PYTHON, "-c", TIMED, "transcribe", folder, "-j", 1, "-f", "kaldi", "--model"]
    theirs = [*PYTHON, granite_peers.__file__, folder]
    commands = {model: [*ours, model] for model in ("granite", "granite-fast")}
    if gguf:
        commands["transcribe.cpp"] = [*theirs, "transcribe.cpp", gguf]
    else:
        yield "transcribe.cpp is not measured; give --gguf"
    precision = quickest_precision()
    commands[f"transformers, {precision}"] = [*theirs, "transformers", precision]

    references, cpu = {clip.utterance.id: clip.utterance.text for clip in clips}, {}
    for name, command in commands.items():
        seconds_file.unlink(missing_ok=True)
        done = run(*command, SECONDS_FILE=str(seconds_file), **ONE_THREAD)
        texts = dict(line.partition(" ")[::2] for line in done.output.splitlines())
        wer, cpu[name] = harpynet.score(references, texts, normaliser="english").wer, done.cpu
        line = f"{name}: WER {wer:.2%}, {done.cpu / sets.seconds(clips):.4f} of real time, "
        line += f"{done.cpu / cpu['granite']:.2f} times granite's, {done.megabytes:.0f} MB"
        yield line
        if seconds_file.exists():
            inside, n_products = map(float, seconds_file.read_text().split())
            yield f"  {1 - inside / done.cpu:.1%} outside the network"
            for whose, rate in int8_rates().items() if n_products else ():
                yield f"  {done.cpu * rate / n_products:.2f} times one large product by {whose}"


def silence(data, scratch, hours=1.0):
    """Each utterance is followed by as long a stretch of faint noise."""
    _warm_up()
    clips = [clip.samples for clip in sets.load(data, "libri-dev")]
    ends = np.cumsum([len(samples) for samples in clips])
    clips = clips[: ends.searchsorted(hours * 1800 * sets.RATE)]
    hiss = np.random.default_rng(0).normal(0, 3e-4, max(map(len, clips)))
    spent = {}
    for name, pieces in {
        "speech alone": clips,
        "half silence": [piece for one in clips for piece in (one, hiss[: len(one)])],
    }.items():
        soundfile.write(path := scratch / "long.wav", np.concatenate(pieces), sets.RATE)
        done = run(*HARPYNET, "transcribe", "--model", "granite", path, "-j", 1, **ONE_THREAD)
        spent[name] = done.cpu
        yield f"{name}: {done.cpu:.1f} s, {done.megabytes:.0f} MB, {len(done.output.split())} words"
    yield f"{spent['half silence'] / spent['speech alone']:.2f} times as long"


def footprint(data, scratch, hours=1.0):
    _warm_up()
    speech = np.concatenate([clip.samples for clip in sets.load(data, "libri-dev")])
    short, long = scratch / "short.wav", scratch / "long.wav"
    soundfile.write(short, speech[: 3 * sets.RATE], sets.RATE)
    soundfile.write(long, np.resize(speech, round(hours * 3600 * sets.RATE)), sets.RATE)
    command = [*HARPYNET, "transcribe", "--model", "granite"]
    yield f"a warm start on 3 s: {medians({0: [*command, short]}, REPEATS)[0]}"
    yield f"{hours * 60:.0f} minutes, on every core: {run(*command, long)}"


def speakers(data, scratch, hours=1.0):
    """The long recording is the short one, again and again."""
    _warm_up()
    readers = Readers(data, "libri-dev")
    talk = np.resize(readers.conversation(3, 0).samples, 360 * sets.RATE)
    command = [*HARPYNET, "transcribe", path := scratch / "talk.wav", "-f", "json", "-m", "granite"]
    soundfile.write(path, talk, sets.RATE)
    run(*command, "--speakers", "auto", "--end", 5)
    yield f"6 minutes: {run(*command)}"
    for minutes in 6, round(60 * hours):
        soundfile.write(path, np.resize(talk, 60 * minutes * sets.RATE), sets.RATE)
        done = run(*command, "--speakers", "auto")
        words = json.loads(done.output)["words"]
        first, last = (
            collections.Counter(w["speaker"] for w in words if 0 <= w["start"] - start < 360)
            for start in (0, 60 * minutes - 360)
        )
        yield f"{minutes} minutes with speakers: {done}"
        yield f"  words in its first six minutes: {dict(first)}; in its last: {dict(last)}"


def _warm_up():
    compileall.compile_dir(Path(harpynet.__file__).parent, quiet=1)  # as pip does
    sample = Path(harpynet.__file__).parents[1] / "samples" / "dictation.wav"
    run(*HARPYNET, "transcribe", "--model", "granite", sample)
