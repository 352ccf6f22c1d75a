"""The part of benchmark.py that shows where the time goes, and what is left to gain.

A stage's limit is the time of the one piece of work that it cannot do without, at the best rate
that this processor reaches for such work.
"""

import time

import numba
import numpy as np
from onnx import TensorProto, helper, numpy_helper

import harpynet
from common import speech_sets as sets
from harpynet.models.hybrid.encoder import POSITIONS, count_layers
from harpynet.models.hybrid.model import LONGEST_BLOCK
from harpynet.models.onnx_runtime import session
from harpynet.search.paths import step_hmms
from harpynet.segmentation.segmenter import open_audio, segments
from speed.decoding import HYBRID, Stopwatch

SIDE = 1024  # of the matrices whose product gives the best rate


def stages(data, step=1):
    floats, integers = _float_rate(), _integer_rate()
    yield f"multiply-adds a second: {floats / 1e9:.0f} G in float32, {integers / 1e9:.0f} G in int8"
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


def _least_seconds(work):
    spent = []
    for _ in range(8):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return min(spent)


def _float_rate():
    square = np.ones((SIDE, SIDE), np.float32)
    return SIDE**3 / _least_seconds(lambda: square @ square)


def _integer_rate():
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [SIDE, SIDE])],
        [helper.make_tensor_value_info("y", TensorProto.INT32, [SIDE, SIDE])],
        [numpy_helper.from_array(np.ones((SIDE, SIDE), np.int8), "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    product, given = session(model.SerializeToString()), {"x": np.ones((SIDE, SIDE), np.uint8)}
    return SIDE**3 / _least_seconds(lambda: product.run(None, given))


def _fft_limit(front_end):
    """For a second of audio."""
    rows = np.ones((128, front_end.fft_length), np.float32)
    each = _least_seconds(lambda: np.fft.rfft(rows, norm="forward")) / len(rows)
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
    return _least_seconds(lambda: _step(hmms, work, 1000)) / 1000 / work.tally["n_live"]


@numba.njit(_nrt=False)
def _step(hmms, work, times):
    for _ in range(times):
        step_hmms(hmms, work)
