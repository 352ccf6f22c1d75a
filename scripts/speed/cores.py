"""The parts of benchmark.py that use two cores. They are in wall time."""

import contextlib
import json
import statistics
import subprocess
import time

import psutil
import soundfile

import harpynet
from common import speech_sets as sets
from harpynet.corpus.sets import read_set
from speed.processes import HARPYNET, MODELS, medians, moment, run, speech_file

TASKS = 2000  # that do nearly nothing, to time the scheduler


def cores(data, scratch, model="granite", step=1):
    """The recording is the same for every step: five minutes."""
    recording = speech_file(data, 7, scratch)
    run(*_transcribe(model, _files(data, 1000)))  # fills the cache
    start_up = medians({1: _transcribe(model, [moment(scratch)])}, 3)[1].seconds
    for name, paths in {"files": _files(data, step), "one recording": [recording]}.items():
        runs = medians({jobs: _transcribe(model, paths, "-j", jobs) for jobs in (1, 2)}, 3)
        one, two = runs[1].seconds, runs[2].seconds
        yield (
            f"{model}, {name}: -j 1 {runs[1]}; -j 2 {runs[2]}; {one / two:.2f} times as fast, "
            f"or {(one - start_up) / (two - start_up):.2f} without the start-up; "
            f"same output: {runs[1].output == runs[2].output}"
        )


def utterance(data, model="granite"):
    clip = min(sets.load(data, "libri-dev"), key=lambda one: abs(len(one.samples) - 10 * sets.RATE))
    loaded, seconds, results = harpynet.load_model(model), {1: [], 2: []}, {}
    recognizers = {jobs: harpynet.Recognizer(loaded, jobs=jobs) for jobs in seconds}
    for jobs in [1, 2] * 15:
        began = time.perf_counter()
        results[jobs] = recognizers[jobs].transcribe(clip.samples, sets.RATE)
        seconds[jobs].append(time.perf_counter() - began)
    one, two = map(statistics.median, seconds.values())
    yield (
        f"{model}: {one:.3f} s and {two:.3f} s; {one / two:.2f} times as fast; "
        f"same result: {results[1] == results[2]}"
    )


def dask(data, scratch, step=1):
    paths = _files(data, step)
    with _cluster() as (cluster, scheduler):
        remote, busy = ("--scheduler", cluster.scheduler_address), {}
        for model in MODELS:
            run(*_transcribe(model, paths[:4], *remote))  # the workers load the kernels
            ways = {"threads": ("-j", 2), "workers": remote}
            runs = medians({way: _transcribe(model, paths, *ways[way]) for way in ways}, 3)
            threads, workers = runs["threads"], runs["workers"]
            busy[model] = 2 * workers.seconds / len(paths)
            yield (
                f"{model}: two workers {workers.seconds:.1f} s, -j 2 {threads.seconds:.1f} s: "
                f"{workers.seconds / threads.seconds:.2f} of the time; "
                f"same output: {workers.output == threads.output}"
            )

        each = _cost_of_a_task(scheduler, remote, scratch)
        yield f"the scheduler's processor time for each task: {1e3 * each:.2f} ms"
        for model, seconds in busy.items():
            yield f"{model}: a file takes {seconds:.3f} s, so at most {seconds / each:.0f} workers"

        command = list(map(str, _transcribe(MODELS[-1], paths, *remote)))
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as running:
            output = running.stdout.readline()
            psutil.Process(cluster.workers[0].pid).kill()
            began, output = time.perf_counter(), output + running.stdout.read()
        done = [json.loads(line)["status"] != "error" for line in output.splitlines()]
        yield (
            f"a worker killed {time.perf_counter() - began:.1f} s before the end: "
            f"{sum(done)} of {len(paths)} done; same output: {output == threads.output}"
        )


def _cost_of_a_task(scheduler, remote, scratch):
    """Beyond what the scheduler spends when it is idle."""

    def spent_on(work):
        began, before = time.perf_counter(), sum(scheduler.cpu_times()[:2])
        work()
        return sum(scheduler.cpu_times()[:2]) - before, time.perf_counter() - began

    listing, silence = scratch / "silences", scratch / "silence.wav"
    listing.mkdir()
    soundfile.write(silence, [0.0] * 1600, 16000)
    (listing / "wav.scp").write_text("".join(f"{n} {silence}\n" for n in range(TASKS)))
    busy, seconds = spent_on(lambda: run(*_transcribe(MODELS[0], [listing], *remote)))
    idle, rested = spent_on(lambda: time.sleep(5))
    return (busy - idle * seconds / rested) / TASKS


@contextlib.contextmanager
def _cluster():
    """Two workers of one thread each. The scheduler is in this process, which is otherwise idle."""
    import distributed

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": "CRITICAL"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster, psutil.Process()


def _files(data, step):
    return [utterance.path for utterance in read_set(data / "speech" / "libri-dev")[::step]]


def _transcribe(model, paths, *options):
    return [*HARPYNET, "transcribe", *paths, "--model", model, "-f", "json", *options]
