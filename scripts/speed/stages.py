"""The part of benchmark.py that shows where the time goes, and what is left to gain.

A stage's limit is the time of the one piece of work that it cannot do without, at the best rate
that this processor reaches for such work.
"""

import collections
from unittest.mock import patch

import numba
import numpy as np

import harpynet
from common import speech_sets as sets
from harpynet.models.hybrid.encoder import POSITIONS, count_layers
from harpynet.models.hybrid.model import LONGEST_BLOCK
from harpynet.models.x86 import layers, products
from harpynet.search.paths import step_hmms
from harpynet.segmentation.segmenter import open_audio, segments
from speed.decoding import HYBRID, Stopwatch
from speed.rates import float_rate, int8_rates, least_seconds


def stages(data, step=1):
    floats, rates = float_rate(), int8_rates()
    yield f"multiply-adds a second in float32: {floats / 1e9:.0f} G"
    for whose, rate in rates.items():
        yield f"in int8, by {whose}: {rate / 1e9:.0f} G"
    integers = max(rates.values())
    yield from _granite_stages(sets.load(data, "libri-dev", 2 * step), floats, integers)
    for name, model, options in [
        ("libri-dev", "en-us", {}),
        ("libri-dev", HYBRID, {}),
        ("coffee-dev", "en-us", {"grammar": data / "grammars" / "coffee.jsgf"}),
    ]:
        clips = sets.load(data, name, 2 * step)
        transcriber = harpynet.Recognizer(model, **options).parts.transcriber
        _timed(transcriber, clips[-1:])  # loads the kernels
        watch, active = _timed(transcriber, clips)
        lengths, seconds = np.array([*map(len, active)]), sets.seconds(clips)
        if model == HYBRID:
            scoring = _encoder_limit(transcriber.model, lengths, floats, integers)
        else:
            scoring = lengths.sum() * 2 * transcriber.model.mixtures.means.size / floats
        limits = {
            "front end": seconds * _fft_limit(transcriber.model.front_end),
            "scoring": scoring,
            "search": sum(map(np.sum, active)) * _step_limit(transcriber, clips[0]),
        }
        yield f"{name}, {model}: {np.concatenate(active).mean():.0f} active paths; µs for 10 ms"
        yield from _lines(watch, limits, seconds)


def _granite_stages(clips, floats, integers):
    """Its scoring is broken down further, where our own kernels do it."""

    def timed(stage, function, count):
        def run(*arguments):
            with inner(stage):
                answer = function(*arguments)
            counts[stage] += count(*arguments)
            return answer

        return run

    def in_products(codes, quads, *_):
        return 4 * len(codes) * quads.size / integers

    def in_attention(projected, _, window, *__):
        """A row has a query, a key and a value, and each pair of frames takes three products."""
        whole, rest = divmod(len(projected), window)
        return (whole * window**2 + rest**2) * projected.shape[1] / floats

    transcriber = harpynet.Recognizer("granite").parts.transcriber
    _timed(transcriber, clips[-1:])  # loads the kernels
    inner, counts = Stopwatch(), collections.Counter()
    multiply = timed("int8 products", products._multiply_quads, in_products)
    attend = timed("attention", layers.attend, in_attention)
    with (
        patch.object(products, "_multiply_quads", multiply),
        patch.object(layers, "attend", attend),
    ):
        watch, _ = _timed(transcriber, clips)
    watch["the rest of scoring"] = watch.pop("scoring") - inner.total()
    yield "libri-dev, granite: µs for 10 ms"
    yield from _lines(watch + inner, counts, sets.seconds(clips))


def _lines(watch, limits, seconds):
    for stage, spent in watch.items():
        limit = f", limit {1e4 * limits[stage] / seconds:.1f}" if stage in limits else ""
        yield f"  {stage}: {1e4 * spent / seconds:.1f} ({spent / watch.total():.0%}){limit}"


def _timed(transcriber, clips):
    """The seconds of each stage, and each segment's counts of active paths."""
    watch, active = Stopwatch(), []
    for clip in clips:
        with watch("front end"):
            parts = _segments(transcriber, clip)
        for part in parts:
            with watch("scoring"):
                blocks = transcriber.scorer.score(part).for_rereading()
            with watch("search"):
                decoded = transcriber.task.search(transcriber.engine, blocks)
            with watch("confidence and result"):
                transcriber.conclude(part, decoded, blocks)
            active.append(decoded.outcome.log["active"])
    return watch, active


def _segments(transcriber, clip):
    front_end = transcriber.model.front_end
    with open_audio(clip.samples, front_end, sets.RATE) as recording:
        return list(segments(recording.blocks(), front_end, transcriber.cutting()))


def _fft_limit(front_end):
    """For a second of audio."""
    rows = np.ones((128, front_end.fft_length), np.float32)
    each = least_seconds(lambda: np.fft.rfft(rows, norm="forward")) / len(rows)
    return each * front_end.frame_rate


def _encoder_limit(model, lengths, floats, integers):
    """Each weight once a frame in int8, and attention's two products in float32."""
    weights = model.files.read_weights()
    n_weights = sum(w.size for name, w in weights.items() if w.ndim > 1 and name != POSITIONS)
    pairs = (lengths * np.minimum(lengths, LONGEST_BLOCK)).sum()
    attention = 2 * count_layers(weights) * weights[POSITIONS].shape[1] * pairs
    return lengths.sum() * n_weights / integers + attention / floats


def _step_limit(transcriber, clip):
    """The Viterbi step of one path, on a real table that is in the processor's cache."""
    engine = transcriber.engine
    search = engine.decoder.start(engine.settings.pruning)
    costs = transcriber.scorer.score(_segments(transcriber, clip)[0]).matrix()
    search.advance(costs[: len(costs) // 2])
    hmms, work = engine.decoder.hmms, search._work
    return least_seconds(lambda: _step(hmms, work, 1000)) / 1000 / work.tally["n_live"]


@numba.njit(_nrt=False)
def _step(hmms, work, times):
    for _ in range(times):
        step_hmms(hmms, work)
